package transformed

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mapping/transform"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/source/cascade"
)

// tx transforms the writes of one transaction of the inner sink.
type tx struct {
	inner    sink.Tx
	sink     *Sink
	onReject sink.RejectHandler
}

func (t *tx) Commit(ctx context.Context, at *change.Checkpoint) error { return t.inner.Commit(ctx, at) }

// Hurry does nothing: the rows that a transform rejects would be rejected again by the second try.
func (t *tx) Hurry() {}

func (t *tx) Rollback() { t.inner.Rollback() }

// withSourceKeys wraps a handler so that it gets the source's table and key instead of the output's, because a
// reject is retried by that key.
func (s *Sink) withSourceKeys(onReject sink.RejectHandler) sink.RejectHandler {
	if onReject == nil {
		return nil
	}
	return func(c change.Change, rejection *fault.Fault) error {
		if t := s.table(c.Table.Name); t != nil {
			for _, row := range []*change.Row{&c.Before, &c.After} {
				if *row != nil {
					*row = t.mapping.Source.KeyRow(c.Table.KeyOf(*row))
				}
			}
			c.Table = t.mapping.Source
		}
		return onReject(c, rejection)
	}
}

// Load also deletes each row from the outputs in which it does not belong, unless the rows come from a backfill.
func (t *tx) Load(ctx context.Context, snapshot sink.SnapshotRows) (refetches []sink.Refetch, err error) {
	source := t.sink.table(snapshot.Table.Name)
	if source == nil {
		return t.inner.Load(ctx, snapshot)
	}
	if source.rejection != nil {
		return nil, t.onReject.Refuse(source.rejection, snapshot.Inserts()...)
	}
	for _, tc := range source.copies {
		placed, err := t.sink.placeRows(ctx, source, tc, snapshot.Rows, t.onReject)
		if err != nil {
			return nil, err
		}
		for place, output := range tc.outputs {
			more, err := t.loadOutput(ctx, snapshot, placed, transform.Place(place), output.Source)
			if err != nil {
				return nil, err
			}
			refetches = t.sink.merged(refetches, more...)
		}
	}
	return refetches, nil
}

// loadOutput loads the rows that belong in one output, and deletes the other rows from it.
func (t *tx) loadOutput(
	ctx context.Context, snapshot sink.SnapshotRows, placed []placement, place transform.Place, output *change.Table,
) (refetches []sink.Refetch, err error) {
	here := snapshot
	here.Table = output
	here.Rows = nil
	missing := sink.MissingKeys{Table: output, At: snapshot.At}
	for i, p := range placed {
		if p.place == place {
			here.Rows = append(here.Rows, p.row)
		} else if p.place != transform.Undecided && !snapshot.Backfill {
			missing.Keys = append(missing.Keys, snapshot.Table.KeyOf(snapshot.Rows[i]))
		}
	}
	if len(here.Rows) > 0 {
		refetches, err = t.inner.Load(ctx, here)
		if err != nil {
			return nil, err
		}
	}
	if len(missing.Keys) == 0 {
		return refetches, nil
	}
	erased, err := t.inner.Erase(ctx, missing, t.sink.withSourceKeys(t.onReject))
	return slices.Concat(refetches, erased), err
}

// placement is a whole row as a copy has it, and the output that it goes to.
type placement struct {
	place transform.Place
	row   change.Row
}

// placeRows transforms whole rows for one copy. A nil row goes Nowhere. A row on which an expression fails
// is Undecided, if onReject accepts that.
func (s *Sink) placeRows(
	ctx context.Context, t *table, tc tableCopy, rows []change.Row, onReject sink.RejectHandler,
) ([]placement, error) {
	joined, err := readJoined(ctx, s.config.Source(), t, tc, rows)
	if err != nil {
		return nil, err
	}
	placed := make([]placement, len(rows))
	for i, row := range rows {
		p := &placed[i]
		if row == nil {
			p.place = transform.Nowhere
			continue
		}
		p.place, p.row, err = tc.transformRow(joined.appendTo(tc, row))
		if err != nil {
			p.place = transform.Undecided
			err := onReject.Refuse(t.expressionFault(row, err), change.Change{Table: t.mapping.Source, After: row})
			if err != nil {
				return nil, err
			}
		}
	}
	return placed, nil
}

// Erase deletes from every output, except those that keep deleted rows.
func (t *tx) Erase(
	ctx context.Context, missing sink.MissingKeys, onReject sink.RejectHandler,
) (refetches []sink.Refetch, err error) {
	source := t.sink.table(missing.Table.Name)
	if source == nil {
		return t.inner.Erase(ctx, missing, onReject)
	}
	if source.rejection != nil {
		return nil, onReject.Refuse(source.rejection, missing.Deletes()...)
	}
	for _, output := range source.outputs() {
		if output.Transform.Skip.Has(transform.Deletes) {
			continue
		}
		missing.Table = output.Source
		more, err := t.inner.Erase(ctx, missing, t.sink.withSourceKeys(onReject))
		refetches = t.sink.merged(refetches, more...)
		if err != nil {
			return nil, err
		}
	}
	return refetches, nil
}

// FiltersBy reports whether the table's filter uses a reference's columns. A change to those can then bring in
// rows that no copy has.
func (s *Sink) FiltersBy(ref change.Reference) bool {
	t := s.table(ref.Table.Name)
	return t != nil && len(t.copies) == 1 && slices.ContainsFunc(ref.Columns, t.copies[0].plan.FiltersBy)
}

// Children reads from a copy that has the columns, and that has every row that any copy has.
func (t *tx) Children(
	ctx context.Context, ref change.Reference, columns []int, limit int,
) (rows []change.Row, err error) {
	source := t.sink.table(ref.Table.Name)
	if source == nil {
		return t.inner.Children(ctx, ref, columns, limit)
	}
	i := slices.IndexFunc(source.copies, func(tc tableCopy) bool {
		hasAllRows := tc.plan.Skip == 0 && (!tc.plan.Filters() || len(source.copies) == 1)
		lacksColumn := slices.ContainsFunc(columns, func(column int) bool { return tc.plan.Kept(column) < 0 })
		return hasAllRows && !lacksColumn && tc.outputs[0].Mode != route.Audit
	})
	if i < 0 {
		return nil, cascade.ErrRejected
	}
	kept := func(columns []int) (outputColumns []int) {
		for _, column := range columns {
			outputColumns = append(outputColumns, source.copies[i].plan.Kept(column))
		}
		return outputColumns
	}
	outputColumns := kept(columns)
	for _, output := range source.copies[i].outputs {
		inOutput := change.Reference{Table: output.Source, Columns: kept(ref.Columns), Values: ref.Values}
		children, err := t.inner.Children(ctx, inOutput, outputColumns, limit-len(rows))
		for _, values := range children {
			row := slices.Repeat(change.Row{{State: change.Unchanged}}, len(ref.Table.Columns))
			for n, column := range columns {
				row[column] = values[outputColumns[n]]
			}
			rows = append(rows, row)
		}
		if err != nil || len(rows) == limit {
			return rows, err
		}
	}
	return rows, nil
}
