package publish

import (
	"context"
	"errors"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/message"
	"github.com/freedoor/freedoor/internal/source/cascade"
)

// tx is a batch of the stream, or the rows of one look-up.
type tx struct {
	sink     *Sink
	onReject sink.RejectHandler
	ack      message.AckFuture
	// erased is set by Erase. A chunk counts as done once this transaction is committed, so Commit must flush.
	erased bool
}

// Apply sends every change.
func (t *tx) Apply(ctx context.Context, changes []change.Change) ([]sink.Refetch, error) {
	return t.send(ctx, changes, t.onReject)
}

// Load first flushes the stream's checkpoint. Otherwise a restart could send older changes after these rows.
func (t *tx) Load(ctx context.Context, snapshot sink.SnapshotRows) ([]sink.Refetch, error) {
	updated := make(map[change.Key]bool, len(snapshot.Updates))
	for _, key := range snapshot.Updates {
		updated[key] = true
	}
	changes := snapshot.Inserts()
	for i, row := range snapshot.Rows {
		if len(updated) > 0 && updated[snapshot.Table.KeyOf(row)] {
			changes[i].Before = row
		}
	}
	if err := t.sink.Flush(ctx); err != nil {
		return nil, err
	}
	return t.send(ctx, changes, t.onReject)
}

// Erase sends deletes. It cannot know how a consumer compares keys, so a key to delete might be in KeepKeys.
// If there is any such key, Erase therefore skips the keys that match a row in the source now. A row of KeepKeys that
// the source does not show yet is refetched, so that it is sent after the deletes.
func (t *tx) Erase(ctx context.Context, missing sink.MissingKeys, onReject sink.RejectHandler) ([]sink.Refetch, error) {
	var changes []change.Change
	table := missing.Table
	keys := missing.Keys
	spare := missing.KeepKeys
	source := t.sink.plans.Of(table).mapping.InSource()
	reader := lookup.New(source.KeysOnly(), source)
	seen, err := reader.Found(ctx, t.sink.config.Source(), spare)
	if err != nil {
		return nil, err
	}
	for list := range reader.Lists(keys) {
		var matches map[change.Key]change.Key
		if len(spare) > 0 {
			matches, err = reader.Match(ctx, t.sink.config.Source(), list)
			if err != nil {
				return nil, err
			}
		}
		for _, key := range list {
			if _, spared := matches[key]; !spared {
				changes = append(changes, change.Change{Table: table, Before: table.KeyRow(key)})
			}
		}
	}
	t.erased = true
	refetches, err := t.send(ctx, changes, onReject)
	unseen := slices.DeleteFunc(slices.Clone(spare), func(key change.Key) bool { return seen[key] })
	if len(changes) > 0 && len(unseen) > 0 {
		refetches = append(refetches, sink.Refetch{Table: table, Keys: unseen})
	}
	return refetches, err
}

// Children returns cascade.ErrRejected, since a topic cannot be queried.
func (*tx) Children(context.Context, change.Reference, []int, int) ([]change.Row, error) {
	return nil, cascade.ErrRejected
}

// Commit waits for the target only if a chunk depends on it.
func (t *tx) Commit(ctx context.Context, at *change.Checkpoint) error {
	if at == nil {
		return t.waitAck(ctx)
	}
	if err := t.sink.commit(ctx, *at); err != nil || !t.erased {
		return err
	}
	return t.sink.Flush(ctx)
}

func (t *tx) waitAck(ctx context.Context) error {
	if t.ack == nil {
		return nil
	}
	err := t.ack(ctx)
	if err != nil && ctx.Err() == nil {
		t.sink.acks.fail(err)
		return errEnded
	}
	return err
}

// Hurry does nothing, since no message waits for an answer.
func (*tx) Hurry() {}

// Rollback cannot take a message back. The session ends, and the next sends the same again.
func (*tx) Rollback() {}

// send sends changes. If the target rejects one and onReject accepts that, it sends the others again without it.
func (t *tx) send(ctx context.Context, changes []change.Change, onReject sink.RejectHandler) ([]sink.Refetch, error) {
	for len(changes) > 0 {
		entries, refetches := t.entries(changes)
		ack, err := t.sink.sender.send(ctx, entries)
		rowErr, isRowError := errors.AsType[*message.RowError](err)
		if fault.Is(err) && !isRowError {
			// The fault is the target's and not a row's, so it must not fail a job. Sink.Err reports it.
			return nil, errEnded
		}
		if !isRowError {
			t.ack = ack
			return refetches, err
		}
		i := indexOf(entries, rowErr.Change)
		if err := reject(changes[i], rowErr, onReject); err != nil {
			return nil, err
		}
		changes = slices.Concat(changes[:i], changes[i+1:])
	}
	return nil, nil
}

func (t *tx) entries(changes []change.Change) (entries []message.Entry, refetches []sink.Refetch) {
	var p *plan
	entries = make([]message.Entry, 0, countEntries(changes))
	for len(changes) > 0 {
		if p == nil || p.mapping.Source != changes[0].Table {
			p = t.sink.plans.Of(changes[0].Table)
		}
		n := entryLength(changes)
		entries = append(entries, p.entry(changes[:n:n]))
		refetches = sink.MergeRefetches(refetches, p.refetches(changes[:n])...)
		changes = changes[n:]
	}
	return entries, refetches
}

// countEntries counts the entries that changes make.
func countEntries(changes []change.Change) (n int) {
	for ; len(changes) > 0; n++ {
		changes = changes[entryLength(changes):]
	}
	return n
}

// indexOf returns the index of a change among all the changes of the entries.
func indexOf(entries []message.Entry, sought change.Change) (n int) {
	for _, e := range entries {
		for _, c := range e.Changes {
			sameEvent := c.Table == sought.Table && c.Origin == sought.Origin
			if sameEvent && slices.Equal(c.After, sought.After) && slices.Equal(c.Before, sought.Before) {
				return n
			}
			n++
		}
	}
	panic("a producer has refused a change that it was not given")
}

func reject(c change.Change, rowErr *message.RowError, onReject sink.RejectHandler) error {
	row := c.After
	if row == nil {
		row = c.Before
	}
	f := rowErr.Code.Wrap(rowErr.Cause).Cure(rowErr.Cure).In(c.Table.Name)
	f.Key = sqlvalue.DisplayKey(c.Table, c.Table.KeyOf(row))
	if onReject == nil {
		return f
	}
	return onReject(c, f)
}
