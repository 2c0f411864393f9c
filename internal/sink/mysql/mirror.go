package mysql

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/rowimage"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
)

// mirrorWriter writes to tables that hold one row for each row of the source.
type mirrorWriter struct {
	rows  *sqltx.RowWriter
	plans *plan.Cache
}

// writeMerged takes changes with whole rows. It merges them, and writes all the deletes and then all the rows.
func (w *mirrorWriter) writeMerged(ctx context.Context, changes []change.Change) error {
	tables := merge(changes)
	plans := make([]*plan.Plan, len(tables))
	for i, m := range tables {
		plans[i] = w.plans.Of(m.table)
		if err := w.delete(ctx, plans[i], m.outcomes); err != nil {
			return err
		}
	}
	for i, m := range tables {
		outcomes := m.outcomes
		if plans[i].Fields {
			var err error
			outcomes, err = fieldWriter{rows: w.rows}.write(ctx, plans[i], m, changes)
			if err != nil {
				return err
			}
		}
		if err := w.put(ctx, plans[i], outcomes); err != nil {
			return err
		}
	}
	return nil
}

// writeSnapshot is a faster writeMerged, for inserts of distinct keys into one table.
func (w *mirrorWriter) writeSnapshot(ctx context.Context, inserts []change.Change) error {
	p := w.plans.Of(inserts[0].Table)
	if p.SharesKeys() {
		return w.writeMerged(ctx, inserts)
	}
	rows := make([]change.Row, len(inserts))
	for i, c := range inserts {
		rows[i] = c.After
	}
	return w.rows.Backfill(ctx, p, rows)
}

// delete deletes the keys that end with no row. A row that was deleted and inserted again is
// simply overwritten, unless that would keep the old row's values in the target's own columns.
func (w *mirrorWriter) delete(ctx context.Context, p *plan.Plan, outcomes []outcome) error {
	var keys []change.Key
	for _, o := range outcomes {
		if o.removed && (o.row == nil || p.OwnColumns) {
			keys = append(keys, o.key)
		}
	}
	if p.SharesKeys() && !p.DisjointKeys {
		w.rows.RefetchContested(p, keys...) // the row may have moved to another shard first
	}
	return w.rows.Delete(ctx, p, keys)
}

// put writes the outcomes that end with a row.
func (w *mirrorWriter) put(ctx context.Context, p *plan.Plan, outcomes []outcome) error {
	outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return o.row == nil })
	if p.SharesKeys() {
		return sharedKeyWriter{rows: w.rows}.write(ctx, p, outcomes)
	}
	rows := make([]change.Row, len(outcomes))
	for i, o := range outcomes {
		rows[i] = o.row
	}
	return w.rows.Upsert(ctx, p, rows)
}

// writeAlone writes one change that cannot be merged. It refetches the row if the change does not tell all of it.
func (w *mirrorWriter) writeAlone(ctx context.Context, changes []change.Change) error {
	c := changes[0]
	p := w.plans.Of(c.Table)
	to := c.Table.KeyOf(c.After)
	if c.Before == nil {
		w.rows.Refetch(p, to)
		return w.rows.UpsertPartial(ctx, p, c.After)
	}
	from := c.Table.KeyOf(c.Before)
	values := c.After
	if c.After.Whole() { // the UPDATE only moves the row, and an upsert follows
		values = c.Table.KeyRow(to)
	} else if p.Fields && from == to {
		values = rowimage.ChangedValues(c)
	}
	if from != to {
		w.rows.Tx.Queue(p.DeleteSQL(p.Reader.In(to) + " AND NOT " + p.Reader.In(from)))
	}
	if p.SharesKeys() {
		w.rows.RefetchContested(p, from, to)
	}
	found, err := w.rows.Update(ctx, p, from, values)
	if err != nil {
		return err
	}
	if c.After.Whole() {
		return w.rows.Upsert(ctx, p, []change.Row{c.After})
	}
	// A row that moves may be stale, with a look-up pending under its old key. In a table with
	// zones, the generated columns have been worked out again, perhaps in the wrong zone.
	if !found || from != to || c.After.HasUnknown() || p.Zones != nil {
		w.rows.Refetch(p, to)
	}
	return nil
}
