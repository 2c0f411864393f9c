package retl

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
)

// target is a sink, and each of its transactions, whose writes show at once.
// It watches every write for a row that goes back.
type target struct {
	sink.Tx
	m    *model
	rows contents
	// newest is, by name, the lowest version that may still be written.
	newest map[string]int
	// late are deletes that wait outside the stream, if that step is taken out.
	late []func()
}

func (t *target) Begin(context.Context, sink.RejectHandler) (sink.Tx, error) { return t, nil }
func (t *target) Commit(context.Context, *change.Checkpoint) error           { return nil }
func (t *target) Hurry()                                                     {}
func (t *target) Rollback()                                                  {}

func (t *target) put(it item) {
	name := nameOf(it.key)
	if it.version < t.newest[name] {
		const format = "%v is written over %v, and the target has had version %d"
		t.m.breaks(neverGoesBack, format, it, t.rows[name], t.newest[name])
	}
	t.rows[name], t.newest[name] = it, it.version
}

// remove deletes a row that the source had in this version.
func (t *target) remove(it item) {
	name := nameOf(it.key)
	if t.rows[name].version > it.version {
		t.m.breaks(neverGoesBack, "the delete of %v removes the newer %v", it, t.rows[name])
	}
	delete(t.rows, name)
	t.newest[name] = max(t.newest[name], it.version+1)
}

// Apply asks for each row that it cannot know to be right.
func (t *target) Apply(_ context.Context, changes []change.Change) (refetches []sink.Refetch, _ error) {
	for _, c := range changes {
		if c.Table == otherTable {
			continue
		}
		from, to := itemOf(c.Before), itemOf(c.After)
		old, moves := t.rows[nameOf(from.key)], from.key != to.key
		if from.exists() && moves {
			t.remove(from)
		}
		if !to.exists() {
			continue
		}
		if c.After.Whole() {
			t.put(to)
			continue
		}
		to.doc = old.doc
		if old.exists() {
			t.put(to)
		} else {
			delete(t.rows, nameOf(to.key))
		}
		// A row that moves may be stale, and a request for its old key will miss it.
		if !old.exists() && t.m.does(refetchMissingRow) ||
			c.After[docColumn].State == change.Unknown && t.m.does(refetchDiffedRow) ||
			moves && t.m.does(refetchMovedRow) {
			refetches = append(refetches, sink.Refetch{Table: c.Table, Keys: []change.Key{change.Key(to.key)}})
		}
	}
	return refetches, nil
}

func (t *target) Load(_ context.Context, found sink.SnapshotRows) ([]sink.Refetch, error) {
	rows := found.Rows
	for _, row := range rows {
		if row == nil || !row.Whole() {
			t.m.breaks(converges, "a look-up writes %v, which is no whole row", itemOf(row))
		}
		t.put(itemOf(row))
	}
	return nil, nil
}

func (t *target) Erase(_ context.Context, gone sink.MissingKeys, _ sink.RejectHandler) ([]sink.Refetch, error) {
	keys, spare := gone.Keys, gone.KeepKeys
	erase := func() {
		for _, key := range keys {
			name := nameOf(key)
			sameName := func(kept change.Key) bool { return nameOf(kept) == name }
			if t.m.does(keepNewKeys) && slices.ContainsFunc(spare, sameName) {
				continue
			}
			if t.rows[name].exists() && t.m.applied().rows[name].exists() {
				t.m.breaks(neverGoesBack, "D for %s deletes %v, which the source has", key, t.rows[name])
			}
			delete(t.rows, name)
		}
	}
	if t.m.does(eraseInStreamOrder) {
		erase()
	} else {
		t.late = append(t.late, erase)
	}
	return nil, nil
}

// chunkQueue is the part of a Store that the door's writes reach. It outlasts a reconnect.
type chunkQueue struct {
	Store
	chunks []*Chunk
}

func (q *chunkQueue) Enqueue(_ context.Context, chunks []Chunk, _ []Reject) error {
	for _, chunk := range chunks {
		// Keys come in a map's order, and a seed must give the same run every time.
		slices.SortFunc(chunk.Entries, func(a, b Entry) int { return slices.Compare([]byte(a.Key), []byte(b.Key)) })
		q.chunks = append(q.chunks, &chunk)
	}
	return nil
}

func (q *chunkQueue) has(ticket int64, key change.Key) bool {
	return slices.ContainsFunc(q.chunks, func(c *Chunk) bool {
		return c.Ticket == ticket && slices.Contains(c.Entries, Entry{Type: 'U', Key: string(key)})
	})
}
