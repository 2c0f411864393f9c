package document

import (
	"context"
	"errors"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/source/cascade"
)

// maxParallelTables is how many tables of a batch are written at the same time.
const maxParallelTables = 8

// tx is a batch of the stream, or the rows of one look-up.
type tx struct {
	sink     *Sink
	onReject sink.RejectHandler
}

// Apply writes changes, and refetches the rows whose changes lack some values.
func (t *tx) Apply(ctx context.Context, changes []change.Change) ([]sink.Refetch, error) {
	return t.write(ctx, changes, false, t.onReject)
}

// Load writes rows, even over documents with a higher version.
func (t *tx) Load(ctx context.Context, snapshot sink.SnapshotRows) ([]sink.Refetch, error) {
	return t.write(ctx, snapshot.Inserts(), true, t.onReject)
}

// Erase compares keys by their bytes, as the target does.
func (t *tx) Erase(ctx context.Context, missing sink.MissingKeys, onReject sink.RejectHandler) ([]sink.Refetch, error) {
	spared := make(map[change.Key]bool, len(missing.KeepKeys))
	for _, key := range missing.KeepKeys {
		spared[key] = true
	}
	missing.Keys = slices.DeleteFunc(slices.Clone(missing.Keys), func(key change.Key) bool { return spared[key] })
	return t.write(ctx, missing.Deletes(), true, onReject)
}

// Children returns cascade.ErrRejected, since documents can be found only by their key.
func (*tx) Children(context.Context, change.Reference, []int, int) ([]change.Row, error) {
	return nil, cascade.ErrRejected
}

// Commit has only the checkpoint left to save.
func (t *tx) Commit(ctx context.Context, at *change.Checkpoint) error { return t.sink.save(ctx, at) }

// Hurry does nothing, since the rows are written apart from the checkpoint.
func (*tx) Hurry() {}

// Rollback cannot take a write back. The session ends, and the next writes the same again.
func (*tx) Rollback() {}

func (t *tx) write(
	ctx context.Context, changes []change.Change, lookedUp bool, onReject sink.RejectHandler,
) ([]sink.Refetch, error) {
	b, err := t.merge(ctx, changes, lookedUp, onReject)
	if err != nil {
		return nil, err
	}
	tables := b.byTable()
	failures := make([][]WriteFailure, len(tables))
	send := t.sink.writer.write
	if lookedUp {
		send = t.sink.writer.overwrite
	}
	group, writing := fault.NewGroup(ctx)
	group.SetLimit(maxParallelTables)
	for i, table := range tables {
		group.Go(func() (err error) {
			failures[i], err = send(writing, table.plan.collection, table.writes)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, table := range tables {
		for _, failure := range failures[i] {
			if failure.Rejection == nil {
				// The document has a higher version. Either the change is being replayed, or the
				// source's clock has gone back. A refetch gives the right row in both cases.
				key, _ := table.plan.sourceKey(table.writes[failure.Index].Key)
				b.addRefetch(refetchKey{table: table.plan.mapping.Source, key: key, erases: true})
			} else if err := reject(table.causes[failure.Index], failure.Rejection, onReject); err != nil {
				return nil, err
			}
		}
	}
	return b.refetches, nil
}

// merge makes a batch of the changes. It leaves out one that cannot be written, if onReject accepts that.
func (t *tx) merge(
	ctx context.Context, changes []change.Change, lookedUp bool, onReject sink.RejectHandler,
) (b *batch, err error) {
	b = newBatch(len(changes), lookedUp)
	var p *plan
	var tableFault *fault.Fault
	for _, c := range changes {
		if p == nil || p.mapping.Source != c.Table {
			p, err = t.sink.readyPlan(ctx, c.Table)
			tableFault, _ = errors.AsType[*fault.Fault](err)
			if err != nil && tableFault == nil {
				return nil, err
			}
		}
		rejection := tableFault
		if rejection == nil {
			rejection = p.checkText(c.After)
		}
		if rejection == nil {
			b.add(p, c)
		} else if err := reject(c, rejection, onReject); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func reject(c change.Change, rejection *fault.Fault, onReject sink.RejectHandler) error {
	row := c.After
	if row == nil {
		row = c.Before
	}
	f := new(*rejection).In(c.Table.Name)
	f.Key = sqlvalue.DisplayKey(c.Table, c.Table.KeyOf(row))
	return onReject.Refuse(f, c)
}
