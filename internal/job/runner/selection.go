package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/grants"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
)

// selection is the tables of a request.
type selection struct {
	// sources all belong to one pipeline.
	sources []candidate
	tables  []job.Table
	// conditions has the where of each of the sources, by name.
	conditions map[string]where.Condition
	scope      job.Scope
}

func (s *selection) pipeline() Pipeline { return s.sources[0].pipeline }

// selectTables checks a request, and returns its tables with an estimate of their rows.
func (s selector) selectTables(ctx context.Context, kind job.Kind, request job.Request) (selection, error) {
	if err := request.Check(); err != nil {
		return selection{}, invalid(err)
	}
	if request.Keys != nil {
		return s.selectForKeys(ctx, request)
	}
	patterns, _ := request.Patterns() // they have just been checked
	all, err := s.candidates(ctx, TableQuery{Selection: request.Selection}, catchUpTimeout)
	if err != nil {
		return selection{}, err
	}
	sources, tables, err := matchTables(ctx, all, patterns)
	if err != nil {
		return selection{}, err
	}
	if err := checkOnePipeline(sources); err != nil {
		return selection{}, err
	}
	selected := selection{sources: sources, conditions: map[string]where.Condition{}}
	if err := selected.pipeline().Target().Admits(kind); err != nil {
		return selection{}, invalid(err)
	}
	planned := make([][]plannedTable, len(sources))
	for i, c := range sources {
		if err := selected.fixCondition(ctx, c, request); err != nil {
			return selection{}, err
		}
		planned[i], err = c.planTables(ctx, tables[i], selected.conditions[c.source])
		if err != nil {
			return selection{}, err
		}
	}
	if kind == job.Backfill {
		if err := chooseMethods(ctx, request.Method, sources, planned); err != nil {
			return selection{}, err
		}
	}
	for _, t := range slices.Concat(planned...) {
		selected.tables = append(selected.tables, t.Table)
	}
	selected.scope.Warnings, err = grantWarnings(ctx, sources, patterns)
	return selected, err
}

// matchTables returns the sources that have a matching table, and those tables for each. It refuses a
// pattern that matches none.
func matchTables(
	ctx context.Context, all []candidate, patterns []route.Pattern,
) (sources []candidate, tables [][]sink.Mapping, err error) {
	used := make([]bool, len(patterns))
	for _, c := range all {
		var matching []sink.Mapping
		for _, m := range c.session.Door.Tables() {
			matches := false
			for i, pattern := range patterns {
				if pattern.Matches(m.Source.Name) {
					matches = true
					used[i] = true
				}
			}
			if matches {
				matching = append(matching, m)
			}
		}
		if len(matching) > 0 {
			sources = append(sources, c)
			tables = append(tables, matching)
		}
	}
	if i := slices.Index(used, false); i >= 0 {
		return nil, nil, nothingMatches(ctx, patterns[i], all)
	}
	return sources, tables, nil
}

// planTable returns a table's part of a new job. With an error, the table only lacks its estimate.
func (c candidate) planTable(ctx context.Context, m sink.Mapping, condition where.Condition) (plannedTable, error) {
	t := c.newTable(m)
	if err := condition.Fits(m.Source); err != nil {
		return t, invalid(err)
	}
	sql, err := condition.For(m.Source)
	if err != nil {
		return t, invalid(err)
	}
	t.RowsTotal, t.extent.Entries, err = c.estimateRows(ctx, m.Source, condition, sql)
	switch {
	case mysqlconn.Refused(err):
		return t, job.Refuse(job.ErrInvalid, "source %s refuses to select from %s: %v", c.source, t.Name, err)
	case mysqlconn.Contended(err): // the job can do without an estimate, and says what it waits for
		return t, nil
	default:
		return t, err
	}
}

// estimateRows also asks the indexes, since a server cannot estimate a condition that hides their columns.
// It returns the entries of the index that suits the condition, if one does.
func (c candidate) estimateRows(
	ctx context.Context, table *change.Table, condition where.Condition, sql string,
) (int64, *lookup.IndexRange, error) {
	rows, err := lookup.Estimate(ctx, c.session.Source, table.Name, sql)
	if err != nil || sql == "" || table.Keyless() {
		return rows, nil, err
	}
	chosen, err := lookup.New(table, table).ChooseIndex(ctx, c.session.Source, condition.Narrow(table), nil)
	if chosen != nil {
		rows = min(rows, chosen.Entries)
	}
	return rows, chosen, err
}

// nothingMatches tells a pattern that is wrong from one whose tables are not copied.
func nothingMatches(ctx context.Context, pattern route.Pattern, all []candidate) error {
	const (
		notCopied = "%s matches only tables that are outside pipeline %s, such as %s:" +
			" add them to the pipeline first"
		noTable = "%s matches no table of %s: patterns name source tables, as schema.table"
	)
	var searched []string
	for _, c := range all {
		entries, _ := catalog.Tables(ctx, c.session.Source) // only for a better message
		i := slices.IndexFunc(entries, func(e catalog.Entry) bool { return pattern.Matches(e.Name) })
		if i >= 0 {
			return job.Refuse(job.ErrInvalid, notCopied, pattern, c.pipeline.Name(), entries[i].Name)
		}
		copied := len(c.session.Door.Tables())
		count := fault.Count(copied, "table", "tables")
		searched = append(searched, fmt.Sprintf("%s/%s (%s)", c.pipeline.Name(), c.source, count))
	}
	return job.Refuse(job.ErrInvalid, noTable, pattern, strings.Join(searched, ", "))
}

// grantWarnings tells of tables that the patterns may match on the sources, but their users cannot see.
func grantWarnings(ctx context.Context, sources []candidate, patterns []route.Pattern) ([]string, error) {
	var warnings []string
	for _, c := range sources {
		gaps, err := grants.Gaps(ctx, c.session.Source, c.pipeline.Router(), patterns)
		if err != nil {
			return nil, err
		}
		for _, gap := range gaps {
			warnings = append(warnings, fmt.Sprintf("on source %s, %s. Cure: %s", c.source, gap.Message, gap.Cure))
		}
	}
	return warnings, nil
}
