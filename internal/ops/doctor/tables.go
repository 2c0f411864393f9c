package doctor

import (
	"context"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/retlschema"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/open"
)

// streamCheck checks one source of one pipeline: its tables, and their targets.
type streamCheck struct {
	out        reporter
	pipeline   config.Pipeline
	sourceName string
	// resumes says that the stream has been followed before.
	resumes bool
	// predicts says that missing tables are tried on the target.
	predicts bool
	// source and target are nil if they did not answer. target is also nil if it is no MySQL server.
	source, target *server
	feeds          *sink.Feeds
}

// checkTables also sets matched for each rule that has a table here.
func (t streamCheck) checkTables(ctx context.Context, matched []bool) {
	if t.source == nil {
		return
	}
	t.out.pipeline = t.pipeline
	t.checkVisible(ctx)
	entries, err := catalog.Tables(ctx, t.source.db)
	var names []change.TableName
	for _, entry := range entries {
		for i, rule := range t.pipeline.Router.Rules() {
			matched[i] = matched[i] || rule.Match.Matches(entry.Name)
		}
		if _, routed := t.pipeline.Router.Route(entry.Name); routed {
			names = append(names, entry.Name)
			checkSourceEngine(t.out, entry.Name, entry.Engine)
		}
	}
	if t.out.failed(err) {
		return
	}
	definitions, err := catalog.Load(ctx, t.source.db, names)
	if t.out.failed(err) {
		return
	}
	var mappings []sink.Mapping
	for _, name := range names {
		to, _ := t.pipeline.Router.Route(name)
		if table := definitions[name]; table != nil && t.checkSourceTable(ctx, table, to) {
			mappings = append(mappings, sink.NewMapping(table, to, t.sourceName))
		}
	}
	t.checkCascades(ctx, mappings)
	if t.pipeline.TwoWay.On() {
		for _, side := range []*server{t.source, t.target} {
			side.checkOwnTables(ctx, retlschema.TwoWay, "retl_mark", "SELECT", "INSERT", "UPDATE", "DELETE")
		}
	}
	local := t.target != nil && t.source.variables.Same(t.target.variables)
	if t.target != nil && t.target.variables.FoldsCase() {
		t.feeds.FoldCase()
		t.out.failed(sink.CheckCases(mappings))
	}
	var fed []sink.Mapping
	for _, m := range mappings {
		if !t.out.failed(t.addFeed(m, local)) {
			fed = append(fed, m)
		}
	}
	t.checkLoops(ctx, fed)
	outputs := t.checkTransforms(ctx, fed)
	if t.target != nil {
		t.checkTargets(ctx, outputs)
	} else {
		for _, refusal := range open.ValidateTables(t.pipeline.To, outputs) {
			t.out.failed(refusal)
		}
	}
	if len(mappings) > 0 {
		t.out.add(OK, "", "%s of source %s can be read", fault.Count(len(mappings), "table", "tables"), t.sourceName)
	}
}

// checkSourceTable reports whether a table can be copied.
func (t streamCheck) checkSourceTable(ctx context.Context, table *change.Table, to route.Route) bool {
	t.source.checkLogged(table.Name.Schema)
	if !t.source.checkPrivileges(ctx, Failure, "to look rows up", table.Name, "SELECT") {
		return false
	}
	if _, err := catalog.ReadLabels(ctx, t.source.db, table); t.out.failed(err) {
		return false
	}
	checkKey(t.out, table, to.ColumnOrder)
	return true
}

func (t streamCheck) addFeed(m sink.Mapping, local bool) error {
	return t.feeds.Add(change.Stream{Pipeline: t.pipeline.Name, Source: t.sourceName}, t.pipeline.Router, m, local)
}

func checkSourceEngine(out reporter, table change.TableName, engine string) {
	if engine != "InnoDB" {
		out.add(Warning, "ALTER TABLE "+table.Quoted()+" ENGINE=InnoDB;",
			"table %s uses %s, so a look-up locks it, and a change that is rolled back may stay", table, engine)
	}
}
