package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mapping/twoway"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/conflict"
	"github.com/freedoor/freedoor/internal/sink/mysql/drift"
	"github.com/freedoor/freedoor/internal/sink/mysql/history"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/rowimage"
	"github.com/freedoor/freedoor/internal/sink/mysql/schema"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
	"github.com/freedoor/freedoor/internal/sink/sqlerr"
	"github.com/freedoor/freedoor/internal/source/cascade"
)

// tx is a sink.Tx. It chooses the writer for each change, and hands both to the bisector.
type tx struct {
	rows     *sqltx.RowWriter
	plans    *plan.Cache
	bisector bisector
	mirror   mirrorWriter
	// conflicts is nil unless the target is a side of a two-way pair. It then writes all rows.
	conflicts *conflict.Resolver
	drift     *drift.Monitor
	indexes   *schema.Indexes
	merges    *mergeTables
	// used are the plans of the tables that the transaction has had rows for.
	used map[*plan.Plan]bool
	// hurried says that the next Apply need not send its last statements.
	hurried bool
}

// writeFunc queues or runs the statements for some changes.
type writeFunc func(ctx context.Context, changes []change.Change) error

// Hurry saves a round trip, except in a two-way pair, whose writers read what they have written.
func (t *tx) Hurry() { t.hurried = t.conflicts == nil }

// Apply writes live changes. The notes of a two-way pair are handled in their place among them.
func (t *tx) Apply(ctx context.Context, changes []change.Change) ([]sink.Refetch, error) {
	t.rows.Refetches = nil
	if err := t.merges.refetchShared(ctx, t.rows, changes); err != nil {
		return nil, err
	}
	for t.conflicts != nil {
		note := slices.IndexFunc(changes, twoway.IsNote)
		if note < 0 {
			break
		}
		if err := t.apply(ctx, changes[:note]); err != nil {
			return t.rows.Refetches, t.dropFullText(ctx, err)
		}
		if err := t.conflicts.HandleNote(ctx, changes[note]); err != nil {
			return nil, sqlerr.Classify(err)
		}
		changes = changes[note+1:]
	}
	err := t.apply(ctx, changes)
	return t.rows.Refetches, t.dropFullText(ctx, err)
}

// dropFullText is for a write that has failed because of its FTS_DOC_IDs. No writer can keep their order: rows are
// looked up in any order, and commit in another than they were numbered in. It ends the transaction, and takes the
// FULLTEXT indexes off until they are built again, so that the next try succeeds. It returns any other error as is.
func (t *tx) dropFullText(ctx context.Context, cause error) error {
	if !sqlerr.DocIDOutOfOrder(cause) && !errors.Is(cause, sqltx.ErrFullText) {
		return cause
	}
	t.Rollback()
	for p := range t.used {
		if !p.HasDocID() {
			continue
		}
		if err := t.indexes.DeferFullText(ctx, p.Mapping); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %w", sink.ErrContended, sqltx.ErrFullText)
}

// apply merges all that it can. A change that must be an UPDATE is written by itself, in its place.
func (t *tx) apply(ctx context.Context, changes []change.Change) error {
	all := len(changes)
	hurried := t.hurried && all > 0
	t.hurried = false
	changes, err := t.skipRefusedTables(ctx, changes)
	if err != nil {
		return err
	}
	changes, err = t.applyUnmergeable(ctx, changes)
	if err != nil {
		return err
	}
	var p *plan.Plan
	start := 0
	for i, c := range changes {
		if p == nil || p.Source != c.Table {
			p = t.plans.Of(c.Table)
		}
		// A partial row needs an UPDATE, and so does a new key for a row with columns of the target's own.
		if c.After == nil || c.After.Whole() && (!p.OwnColumns || !c.Rekeys()) {
			continue
		}
		if err := t.bisector.write(ctx, changes[start:i], t.mirror.writeMerged, nil); err != nil {
			return err
		}
		if err := t.bisector.write(ctx, changes[i:i+1], t.mirror.writeAlone, nil); err != nil {
			return err
		}
		start = i + 1
	}
	if hurried && start == 0 && len(changes) == all { // so no handler has been called
		t.bisector.attempts.postponeNext()
	}
	return t.bisector.write(ctx, changes[start:], t.mirror.writeMerged, nil)
}

// skipRefusedTables rejects the changes to tables that can take no rows, and returns the others.
func (t *tx) skipRefusedTables(ctx context.Context, changes []change.Change) ([]change.Change, error) {
	refusals := map[*change.Table]error{}
	rejected := false
	for i, c := range changes {
		refusal, known := refusals[c.Table]
		if !known {
			_, refusal = t.use(ctx, c.Table)
			refusals[c.Table] = refusal
		}
		if refusal != nil {
			if err := t.bisector.reject(changes[i:i+1], refusal); err != nil {
				return nil, err
			}
			rejected = true
		}
	}
	if !rejected {
		return changes, nil
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c change.Change) bool { return refusals[c.Table] != nil }), nil
}

// applyUnmergeable writes the changes to tables that must see each change, table by table, and returns the others.
func (t *tx) applyUnmergeable(ctx context.Context, changes []change.Change) (rest []change.Change, err error) {
	var order []*change.Table
	byTable := map[*change.Table][]change.Change{}
	for i, c := range changes {
		if i > 0 && c.Table == changes[i-1].Table {
			continue
		}
		_, seen := byTable[c.Table]
		if !seen && t.writerOf(t.plans.Of(c.Table), rowimage.Live, nil) != nil {
			order = append(order, c.Table)
			byTable[c.Table] = nil
		}
	}
	if len(order) == 0 {
		return changes, nil
	}
	for _, c := range changes {
		if own, unmergeable := byTable[c.Table]; unmergeable {
			byTable[c.Table] = append(own, c)
		} else {
			rest = append(rest, c)
		}
	}
	for _, table := range order {
		write := t.writerOf(t.plans.Of(table), rowimage.Live, nil)
		if err := t.bisector.write(ctx, byTable[table], write, nil); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// writerOf returns the writer of a table that must see each change. For any other table it returns mirror.
func (t *tx) writerOf(p *plan.Plan, from rowimage.Origin, mirror writeFunc) writeFunc {
	var write func(context.Context, *plan.Plan, []change.Change, rowimage.Origin) error
	switch {
	case t.conflicts != nil:
		write = t.conflicts.Write
	case p.Multiset != nil:
		write = keylessWriter{rows: t.rows}.write
	case p.Mode == route.History:
		write = history.VersionWriter{Rows: t.rows}.Write
	case p.Mode == route.Audit:
		write = history.AuditWriter{Rows: t.rows}.Write
	default:
		return mirror
	}
	return func(ctx context.Context, changes []change.Change) error {
		// An earlier call may have replaced the plan.
		return write(ctx, t.plans.Of(changes[0].Table), changes, from)
	}
}

// use returns a table's plan, and notes that the transaction uses it.
func (t *tx) use(ctx context.Context, table *change.Table) (*plan.Plan, error) {
	p, err := t.plans.Ready(ctx, table)
	if err != nil || t.used[p] {
		return p, err
	}
	t.used[p] = true
	t.bisector.looseKeys.watch(p)
	return p, nil
}

// Load writes rows that were looked up. It gives up soon on a lock: a live change may be waiting for
// these rows while its own transaction holds that lock, and other tables' look-ups wait for their turn.
func (t *tx) Load(ctx context.Context, found sink.SnapshotRows) ([]sink.Refetch, error) {
	t.rows.Refetches = nil
	t.rows.Tx.LimitLockWaits()
	changes := slices.Insert(found.Inserts(), 0, found.Deletes()...)
	p, err := t.use(ctx, found.Table)
	if err != nil {
		return nil, t.bisector.reject(changes, err)
	}
	if found.AllOrNothing && t.isPlain(p) {
		return nil, t.rows.Upsert(ctx, p, found.Rows)
	}
	if found.AllOrNothing { // The bisector must not take the error of an earlier load for one of these rows.
		if err := t.rows.Tx.Flush(ctx); err != nil {
			return nil, err
		}
	}
	from := rowimage.LookedUp
	if found.Backfill {
		from = rowimage.Backfilled
	}
	err = t.bisector.write(ctx, changes, t.writerOf(p, from, t.mirror.writeSnapshot), changes)
	return t.rows.Refetches, t.dropFullText(ctx, err)
}

// isPlain reports whether an upsert is all that a table's looked-up rows need, unless the target refuses it.
func (t *tx) isPlain(p *plan.Plan) bool {
	return t.conflicts == nil && p.Mode == route.Mirror && !p.SharesKeys() && !p.LooseKey && !p.HasDocID()
}

// Erase deletes rows that a look-up did not find.
func (t *tx) Erase(ctx context.Context, missing sink.MissingKeys, onReject sink.RejectHandler) ([]sink.Refetch, error) {
	defer func(own sink.RejectHandler) { t.bisector.onReject = own }(t.bisector.onReject)
	t.bisector.onReject = onReject
	t.rows.Refetches = nil
	p, err := t.use(ctx, missing.Table)
	if err != nil {
		return nil, t.bisector.reject(missing.Deletes(), err)
	}
	if len(missing.KeepKeys) > 0 {
		missing.Keys, err = t.withoutSpared(ctx, p, missing)
		if err != nil {
			return nil, sqlerr.Classify(err)
		}
	}
	if p.SharesKeys() && p.DisjointKeys { // another shard may have gained one of the keys since it was asked
		t.rows.RefetchContested(p, missing.Keys...)
	}
	err = t.bisector.write(ctx, missing.Deletes(), t.writerOf(p, rowimage.LookedUp, t.mirror.writeMerged), nil)
	return t.rows.Refetches, t.dropFullText(ctx, err)
}

// withoutSpared returns the missing keys that name a target row which no key to spare names. The target compares
// the keys. A row that a look-up writes meanwhile is in neither answer or only in the second, so it stays.
func (t *tx) withoutSpared(ctx context.Context, p *plan.Plan, missing sink.MissingKeys) ([]change.Key, error) {
	if err := t.rows.Tx.Flush(ctx); err != nil {
		return nil, err
	}
	matches, err := p.Reader.Match(ctx, t.rows.Tx.Conn(), missing.Keys)
	if err != nil {
		return nil, err
	}
	spared, err := p.Reader.Found(ctx, t.rows.Tx.Conn(), missing.KeepKeys)
	if err != nil {
		return nil, err
	}
	if t.conflicts != nil { // it would not hear of the keys that are left out
		if err := t.conflicts.ProbeAgain(ctx, p, missing.Keys); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(missing.Keys), func(key change.Key) bool {
		stored, exists := matches[key]
		return !exists || spared[stored]
	}), nil
}

// Children reads through the transaction, which sees its own writes.
func (t *tx) Children(ctx context.Context, of change.Reference, columns []int, limit int) ([]change.Row, error) {
	p, err := t.use(ctx, of.Table)
	if err != nil {
		return nil, err
	}
	if err := t.rows.Tx.Flush(ctx); err != nil {
		return nil, sqlerr.Classify(err)
	}
	if p.ComparesOtherwise(of.Columns) { // it would not find the rows that the source found
		return nil, cascade.ErrRejected
	}
	if p.Multiset != nil {
		return keylessChildren(ctx, t.rows.Tx.Conn(), p, of, limit)
	}
	var current string
	if p.Mode == route.History {
		current = plan.CurrentSQL
	}
	projection := plan.ProjectBy(of.Table, of.Columns, columns)
	reader := lookup.ByAnyIndex(projection.Table, p.Target, plan.ShardFilter(p.Mapping), current)
	var rows []change.Row
	for list := range reader.Lists(of.Values) {
		condition := fmt.Sprintf("%s LIMIT %d", reader.In(list...), limit-len(rows))
		found, _, err := reader.Rows(ctx, t.rows.Tx.Conn(), condition, math.MaxInt)
		if err != nil {
			return nil, sqlerr.Classify(err)
		}
		for _, values := range found {
			rows = append(rows, projection.Expand(values))
		}
		if len(rows) == limit {
			break
		}
	}
	return rows, nil
}

// Commit saves the checkpoint with the rows. It may also check that their tables have no new trigger.
// That check is exact, since the transaction's locks have kept the tables as they were when it wrote to them.
func (t *tx) Commit(ctx context.Context, at *change.Checkpoint) error {
	toCheck, err := t.drift.BeforeCommit(slices.Collect(maps.Keys(t.used)))
	if err != nil {
		return err
	}
	err = t.rows.Tx.CommitChecked(ctx, plan.NoTriggersSQL(toCheck), at)
	if mysqlconn.Number(err) == gomysql.ER_SUBQUERY_NO_1_ROW {
		t.Rollback()
		if err := t.drift.Review(ctx); err != nil { // it names the table
			return err
		}
		return errors.New("a table of the target has a new trigger")
	}
	if err == nil && t.conflicts != nil {
		t.conflicts.Report()
	}
	return err
}

// Rollback does nothing after Commit.
func (t *tx) Rollback() {
	if t.rows.Tx.Ended() {
		return
	}
	t.drift.NoteRollback(slices.Collect(maps.Keys(t.used)))
	t.rows.Tx.Rollback()
}
