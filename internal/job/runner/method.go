package runner

import (
	"context"

	"github.com/freedoor/freedoor/backfill"
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
)

const (
	// bufferRows is the largest job that method auto sends through retl_buffer. Each of its rows costs
	// the source an insert and a delete, and every replica replays both.
	bufferRows = 100_000
	// surelyLarge is an estimate that needs no count.
	surelyLarge = 10 * bufferRows
)

// plannedTable is a table's part of a new job, and what is known of it besides.
type plannedTable struct {
	job.Table
	mapping sink.Mapping
	extent  lookup.Extent
	// counted says that RowsTotal is no estimate.
	counted bool
}

// planTables plans one source's tables. Where there are many, it counts the small ones together, which takes far
// fewer statements than an estimate for each.
func (c candidate) planTables(
	ctx context.Context, tables []sink.Mapping, condition where.Condition,
) (planned []plannedTable, err error) {
	var names []change.TableName
	if len(tables) >= backfill.FewTables && condition.SQL == "" {
		for _, m := range tables {
			names = append(names, m.Source.Name)
		}
	}
	counts, err := lookup.CountSmall(ctx, c.session.Source, names, backfill.SmallRows)
	if err != nil {
		return nil, err
	}
	for _, m := range tables {
		t := c.newTable(m)
		t.RowsTotal, t.counted = counts[m.Source.Name]
		if !t.counted {
			t, err = c.planTable(ctx, m, condition)
			if err != nil {
				return nil, err
			}
		}
		planned = append(planned, t)
	}
	return planned, nil
}

func (c candidate) newTable(m sink.Mapping) plannedTable {
	name := m.Source.Name
	t := plannedTable{mapping: m, extent: lookup.Extent{Table: name}}
	t.Table = job.Table{Source: c.source, Name: name, Table: name.String(), Into: m.Into.String(), State: job.Queued}
	return t
}

// chooseMethods gives each table of a backfill its method. planned has the tables of each of the sources.
func chooseMethods(ctx context.Context, requested job.Method, sources []candidate, planned [][]plannedTable) error {
	auto := requested != job.Buffer && requested != job.Range
	if auto {
		var err error
		requested, err = methodBySize(ctx, sources, planned)
		if err != nil {
			return err
		}
	}
	for i, c := range sources {
		for n := range planned[i] {
			t := &planned[i][n]
			method := requested
			if auto && t.mapping.ColumnOrder { // Otter is near, and may need to see the keys
				method = job.Buffer
			}
			backfill.ChooseMethod(&t.Table, t.mapping, method, c.session.ReadOnly)
		}
	}
	return nil
}

// methodBySize counts the rows of a job that seems small, since statistics can be stale or missing.
func methodBySize(ctx context.Context, sources []candidate, planned [][]plannedTable) (job.Method, error) {
	var estimate, left int64 = 0, bufferRows
	extents := make([][]lookup.Extent, len(sources))
	for i, tables := range planned {
		for _, t := range tables {
			estimate += t.RowsTotal
			if t.counted {
				left -= t.RowsTotal
			} else {
				extents[i] = append(extents[i], t.extent)
			}
		}
	}
	if estimate > surelyLarge {
		return job.Range, nil
	}
	for i, c := range sources {
		rows, err := lookup.CountUpTo(ctx, c.session.Source, extents[i], left+1)
		left -= rows
		switch {
		case mysqlconn.Contended(err), mysqlconn.Refused(err): // a table is locked or gone, and range suits any size
			return job.Range, nil
		case err != nil:
			return "", err
		case left < 0:
			return job.Range, nil
		}
	}
	return job.Buffer, nil
}
