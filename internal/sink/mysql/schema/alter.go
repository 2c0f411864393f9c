package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/nearest"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/trashbin"
)

// Alterer is a sink.Alterer: it follows the source's schema changes on the target.
type Alterer struct {
	config  Config
	indexes *Indexes
	// target is read for the first change.
	target *nearest.Target
}

// NewAlterer does no I/O.
func NewAlterer(config Config) *Alterer { return &Alterer{config: config, indexes: NewIndexes(config)} }

// Alter runs a change exactly once. It plans by what the target has now,
// so a column that a DBA has added or dropped there first is no obstacle.
func (a *Alterer) Alter(ctx context.Context, alteration sink.Alteration, policy sink.DDLPolicy) error {
	alteration.Edits = asWritten(alteration.Edits)
	edited, models := mappingsOf(alteration.Edits)
	for _, m := range slices.Concat(edited, models) { // the change may name an index that was deferred
		if err := a.indexes.Build(ctx, m.Into); err != nil {
			return err
		}
	}
	session, err := openDDLSession(ctx, a.config, policy)
	if err != nil {
		return err
	}
	defer session.close()
	if a.target == nil {
		a.target, err = nearest.ReadTarget(ctx, a.config.Source(), a.config.Target.DB)
		if err != nil {
			return err
		}
	}
	session.adapter, err = newAdapter(ctx, a.config, a.target, alteration.Edits)
	if err != nil {
		return err
	}
	p, err := a.planSteps(ctx, alteration, session.adapter)
	if err != nil {
		return err
	}
	settings, err := a.settingsFor(ctx, alteration.Logged, p.recomputes)
	if err != nil {
		return err
	}
	approved, err := policy.Approve(ctx, p.statements(), p.resyncs)
	if err != nil {
		return err
	}
	if err := a.config.Shards.Edit(ctx, alteration.Edits); err != nil {
		return err
	}
	if !approved || len(p.steps) == 0 {
		return nil
	}
	// ALTER IGNORE, which may remove rows, also cuts values to fit, whatever its mode.
	lax := alteration.NonStrict || alteration.Logged.RemovesRows
	j := &journal{
		Steps: p.steps, Lax: lax, Then: alteration.Checkpoint, Settings: settings,
	}
	return session.run(ctx, j)
}

// settingsFor returns the settings for a statement's steps. If those may compute stored columns anew, and the statement
// used no zone, they run in the source's default zone. Most rows were written in that one.
func (a *Alterer) settingsFor(ctx context.Context, logged ddl.Logged, recomputes bool) (*ddl.Settings, error) {
	// Clauses that are not the statement's own may have a TIMESTAMP's default in UTC.
	if !recomputes || logged.Settings == nil || logged.Settings.TimeZone != "" || len(logged.Clauses()) == 0 {
		return logged.Settings, nil
	}
	offset, err := plan.DefaultOffset(ctx, a.config.Source())
	settings := *logged.Settings
	settings.Offset = mysqlconn.TimeZone(offset)
	return &settings, err
}

// Finish runs what is left of a change that an earlier holder began. The claim has made its journal final.
func (a *Alterer) Finish(ctx context.Context, policy sink.DDLPolicy) error {
	j, err := loadJournal(ctx, a.config.Target)
	if err != nil || j == nil {
		return err
	}
	session, err := openDDLSession(ctx, a.config, policy)
	if err != nil {
		return err
	}
	defer session.close()
	return session.run(ctx, j)
}

// asWritten returns a copy of edits in which the old and new tables are as the target has them.
func asWritten(edits []sink.Edit) []sink.Edit {
	edits = slices.Clone(edits)
	for i, e := range edits {
		if e.Old != nil {
			edits[i].Old = new(plan.Written(*e.Old))
		}
		if e.New != nil {
			edits[i].New = new(plan.Written(*e.New))
		}
	}
	return edits
}

// mappingsOf returns the old and new tables of edits, and the models of CREATE TABLE … LIKE.
func mappingsOf(edits []sink.Edit) (edited, models []sink.Mapping) {
	for _, e := range edits {
		if e.Old != nil {
			edited = append(edited, *e.Old)
		}
		if e.New != nil {
			edited = append(edited, *e.New)
		}
		if e.Like != nil {
			models = append(models, *e.Like)
		}
	}
	return edited, models
}

// planSteps reads all that the planner needs to know, and runs it.
func (a *Alterer) planSteps(ctx context.Context, alteration sink.Alteration, adapter *adapter) (*planner, error) {
	edited, models := mappingsOf(alteration.Edits)
	targets, err := plan.LoadTargets(ctx, a.config.Target.DB, slices.Concat(edited, models))
	if err != nil {
		return nil, err
	}
	otherShards, err := a.config.Shards.Others(ctx, edited)
	if err != nil {
		return nil, err
	}
	rowIndexes, err := loadRowIndexes(ctx, a.config.Target.DB, edited)
	if err != nil {
		return nil, err
	}
	keyIndexes, err := loadKeyIndexes(ctx, a.config.Target.DB, edited)
	if err != nil {
		return nil, err
	}
	zoned, err := a.loadZoned(ctx, alteration.Edits, targets)
	if err != nil {
		return nil, err
	}
	p := &planner{
		zoned:       zoned,
		twoWay:      a.config.Channel.On(),
		keyIndexes:  keyIndexes,
		router:      a.config.Router,
		at:          alteration.At,
		statement:   alteration.Logged.Text,
		targets:     targets,
		rowIndexes:  rowIndexes,
		otherShards: otherShards,
	}
	p.emptiesGeometries = adapter.target.OnlySourceEmptiesGeometries()
	for i, e := range alteration.Edits {
		if e.Old != nil && targets[e.Old.Into] != nil { // the target's catalog masks some characters of labels too
			targets[e.Old.Into] = targets[e.Old.Into].WithLabelsOf(e.Old.Source)
		}
		if a.config.Target.Server().MariaDB() {
			alteration.Edits[i].Clauses = withJSONChecks(e.Clauses)
		}
		if err := a.matchPartitions(ctx, &alteration.Edits[i]); err != nil {
			return nil, err
		}
		if e.New == nil {
			continue
		}
		spellZeroDefaults(&alteration.Edits[i], alteration.Logged.Settings)
		shown := adapter.tables[e.New.Source.Name.String()].Shown
		if err := a.freeIndexNames(ctx, &alteration.Edits[i], shown); err != nil {
			return nil, err
		}
		renumbers, err := a.renumbers(ctx, e)
		if err != nil {
			return nil, err
		}
		if renumbers {
			p.resync(sink.ResyncRequest{Mapping: *e.New, Extra: true})
		}
	}
	adapter.disguise(targets)
	p.plan(alteration.Edits)
	if a.config.KeepsMisfits {
		for i := range p.steps {
			p.steps[i].Misfits = nil
		}
	}
	steps, resyncs := adapter.fit(p.steps)
	p.steps = steps
	p.resyncs = append(p.resyncs, resyncs...)
	return p, a.setTrashZones(ctx, p.steps)
}

// loadZoned returns the planner's zoned.
func (a *Alterer) loadZoned(
	ctx context.Context, edits []sink.Edit, targets map[change.TableName]*change.Table,
) (zoned map[change.TableName]bool, err error) {
	zoned = map[change.TableName]bool{}
	for _, e := range edits {
		if e.New == nil {
			continue
		}
		target := targets[e.New.Into]
		if e.Old != nil && !e.Old.Merges && !e.New.Merges {
			target = targets[e.Old.Into]
		}
		if target == nil {
			continue
		}
		zoned[e.New.Into], err = plan.DependsOnZone(ctx, a.config.Target.DB, target)
		if err != nil {
			return nil, err
		}
	}
	return zoned, nil
}

// withJSONChecks is only for MariaDB. On MySQL such a check would outlive its column's definition, and block a rename.
func withJSONChecks(clauses []ddl.Clause) []ddl.Clause {
	clauses = slices.Clone(clauses)
	for i, c := range clauses {
		if c.ChecksJSON {
			check := " CHECK (json_valid(" + change.QuoteName(c.Column) + "))"
			clauses[i].Attributes = strings.TrimSpace(c.Attributes + check)
		}
	}
	return clauses
}

// spellZeroDefaults is for a unique key that becomes the target's primary key. A server gives a TIMESTAMP of a
// primary key no implicit default of zero.
func spellZeroDefaults(e *sink.Edit, settings *ddl.Settings) {
	table := e.New.Source
	if !table.NoPrimary || settings == nil || !settings.ImplicitTimestamps {
		return
	}
	isTimestamp := func(c change.Column) bool { return c.Kind() == change.Timestamp }
	first := slices.IndexFunc(table.Columns, isTimestamp)
	e.Clauses = slices.Clone(e.Clauses)
	for i, c := range e.Clauses {
		at := table.ColumnIndex(c.Column)
		defines := c.Op == ddl.AddColumn || c.Op == ddl.ChangeColumn
		if !defines || c.HasDefault || c.Generation != "" || !slices.Contains(table.Key, at) {
			continue
		}
		defaultsToNow := at == first && !strings.Contains(c.Attributes, "ON UPDATE")
		if isTimestamp(table.Columns[at]) && !defaultsToNow {
			e.Clauses[i].Attributes = strings.TrimSpace("DEFAULT 0 " + c.Attributes)
		}
	}
}

// matchPartitions has an edit's partitions emptied on the target too, if its table has them. Then the resync that
// follows need delete nothing. Otherwise it takes them off the edit, and their rows are left to that resync.
func (a *Alterer) matchPartitions(ctx context.Context, e *sink.Edit) error {
	if len(e.Partitions) == 0 {
		return nil
	}
	if e.Old == nil || e.New == nil || e.New.Merges {
		e.Partitions = nil
		return nil
	}
	list := listSQL(e.Partitions)
	probe := fmt.Sprintf("SELECT 1 FROM %s PARTITION %s LIMIT 0", e.Old.Into.Quoted(), list)
	_, err := a.config.Target.DB.ExecContext(ctx, probe)
	if mysqlconn.Refused(err) {
		e.Partitions = nil
		return nil
	}
	if err != nil {
		return err
	}
	e.Removes = sink.NoRows
	// An exchange is not forwarded, since the target may lack the other table.
	if !hasClause(e.Clauses, ddl.Partition) {
		truncate := ddl.Clause{Op: ddl.Partition, SQL: "TRUNCATE PARTITION " + list[1:len(list)-1]}
		e.Clauses = append(slices.Clip(e.Clauses), truncate)
	}
	return nil
}

// renumbers reports whether an edit adds AUTO_INCREMENT to a column that holds a 0, which the source then replaces.
func (a *Alterer) renumbers(ctx context.Context, e sink.Edit) (found bool, err error) {
	i := slices.IndexFunc(e.Clauses, func(c ddl.Clause) bool { return c.Op == ddl.ChangeColumn && c.AutoIncrement })
	if i < 0 || e.Old == nil || e.New == nil {
		return false, nil
	}
	column := change.QuoteName(e.Clauses[i].Old)
	query := fmt.Sprintf("SELECT EXISTS (SELECT 1 FROM %s WHERE %s = 0)", e.Old.Into.Quoted(), column)
	err = a.config.Target.DB.GetContext(ctx, &found, query)
	if mysqlconn.Refused(err) { // the target has no such column
		return false, nil
	}
	return found, err
}

// setTrashZones gives the steps' removals the source's time zone. It asks the source only if there is a removal.
func (a *Alterer) setTrashZones(ctx context.Context, steps []step) error {
	sourceZone := sync.OnceValues(func() (trashbin.Zone, error) { return trashbin.SourceZone(ctx, a.config.Source()) })
	for _, s := range withMisfitSteps(steps) {
		if s.Keep == nil {
			continue
		}
		zone, err := sourceZone()
		if err != nil {
			return err
		}
		s.Keep.Zone = zone
	}
	return nil
}

func hasClause(clauses []ddl.Clause, op ddl.Op) bool {
	return slices.ContainsFunc(clauses, func(c ddl.Clause) bool { return c.Op == op })
}
