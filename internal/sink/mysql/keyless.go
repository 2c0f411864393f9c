package mysql

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/rowimage"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
	"github.com/freedoor/freedoor/internal/sink/sqlerr"
	"github.com/freedoor/freedoor/pkresolver"
)

// keylessWriter writes to tables that have no key. A delete removes one copy of its row, and an insert adds one.
type keylessWriter struct{ rows *sqltx.RowWriter }

// write takes changes to one table. It merges all that it can, and writes each of the others in its place.
func (w keylessWriter) write(ctx context.Context, p *plan.Plan, changes []change.Change, from rowimage.Origin) error {
	start := 0
	for i, c := range changes {
		known := multiset.Known(c.Table, c.Before) && multiset.Known(c.Table, c.After)
		keepsOwnValues := p.OwnColumns && c.Before != nil && c.After != nil
		vague := p.VagueDeletes && from == rowimage.Live && c.After == nil
		if known && !keepsOwnValues && !vague {
			continue
		}
		if err := w.writeMerged(ctx, p, changes[start:i]); err != nil {
			return err
		}
		write := w.update
		switch {
		case !known:
			write = w.writePartial
		case vague:
			write = w.deleteVague
		}
		if err := write(ctx, p, c); err != nil {
			return err
		}
		start = i + 1
	}
	return w.writeMerged(ctx, p, changes[start:])
}

// netChange is what a run of changes does to the copies of one row.
type netChange struct {
	row     change.Row
	variant uint64
	// deleted are copies from before the run, and inserted are those that the run leaves.
	deleted, inserted int64
}

func (w keylessWriter) writeMerged(ctx context.Context, p *plan.Plan, changes []change.Change) error {
	for _, run := range mergeKeyless(changes) {
		if err := w.writeRun(ctx, p, run); err != nil {
			return err
		}
	}
	return nil
}

// writeRun writes all the deletes, and then all the rows.
func (w keylessWriter) writeRun(ctx context.Context, p *plan.Plan, run []netChange) error {
	var rows []change.Row
	for _, net := range run {
		if net.deleted > 0 {
			if err := w.rows.Tx.Add(ctx, p.Multiset.DeleteSQL(net.row, net.deleted)); err != nil {
				return err
			}
		}
		rows = append(rows, slices.Repeat([]change.Row{net.row}, int(net.inserted))...)
	}
	return w.rows.Insert(ctx, p, rows)
}

// mergeKeyless returns the rows in the order in which they first appear. A delete cancels an insert before it.
// An insert does not cancel a delete before it, since the target may lack the row.
// Where a row comes again with other generated values, a new run begins.
func mergeKeyless(changes []change.Change) (runs [][]netChange) {
	if len(changes) == 0 {
		return nil
	}
	hasher := multiset.Hasher{Table: changes[0].Table}
	index := make(map[multiset.Sum]int, len(changes))
	var merged []netChange
	of := func(row change.Row) *netChange {
		sum, variant := hasher.Sum(row), hasher.Variant(row)
		i, seen := index[sum]
		if seen && merged[i].variant != variant {
			runs = append(runs, merged)
			merged, index, seen = nil, map[multiset.Sum]int{}, false
		}
		if !seen {
			i = len(merged)
			index[sum] = i
			merged = append(merged, netChange{variant: variant})
		}
		merged[i].row = row
		return &merged[i]
	}
	for _, c := range changes {
		if c.Before != nil {
			net := of(c.Before)
			if net.inserted > 0 {
				net.inserted--
			} else {
				net.deleted++
			}
		}
		if c.After != nil {
			of(c.After).inserted++
		}
	}
	return append(runs, merged)
}

// update keeps the values of the columns that only the target has.
func (w keylessWriter) update(ctx context.Context, p *plan.Plan, c change.Change) error {
	found, err := w.rows.UpdateCopy(ctx, p, c.Before, c.After)
	if found || err != nil {
		return err
	}
	return w.rows.Insert(ctx, p, []change.Row{c.After})
}

// deleteVague deletes any copy of a row. If that may be the wrong one, a resync follows.
func (w keylessWriter) deleteVague(ctx context.Context, p *plan.Plan, c change.Change) error {
	if err := w.rows.Tx.Flush(ctx); err != nil {
		return err
	}
	several, err := p.Multiset.HasVariants(ctx, w.rows.Tx.Conn(), c.Before)
	if err != nil {
		return err
	}
	if several {
		w.rows.Resync(p)
	}
	return w.rows.Tx.Add(ctx, p.Multiset.DeleteSQL(c.Before, 1))
}

// keylessChildren is tx.Children for a table without a key, whose rows it reads whole.
func keylessChildren(
	ctx context.Context, conn *sqlx.Conn, p *plan.Plan, of change.Reference, limit int,
) (rows []change.Row, _ error) {
	index := pkresolver.NewIndex(of.Referring(), p.Target)
	for list := range index.Lists(of.Values) {
		found, err := p.Multiset.Rows(ctx, conn, index.In(list...), limit-len(rows))
		if err != nil {
			return nil, sqlerr.Classify(err)
		}
		rows = append(rows, found...)
		if len(rows) == limit {
			break
		}
	}
	return rows, nil
}

// writePartial writes what it can of a change whose values are not all in the binlog. No key could fetch the rest.
func (w keylessWriter) writePartial(ctx context.Context, p *plan.Plan, c change.Change) error {
	w.rows.Resync(p)
	if c.Before != nil {
		return nil
	}
	return w.rows.InsertPartial(ctx, p, c.After)
}
