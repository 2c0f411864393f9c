package mysql

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
)

// putShared writes to a table that other shards write to as well, with nothing
// to tell their rows apart. A key is contested if the target has a row for it
// other than the one that this shard's change started from. Keys that have no
// row are inserted plainly, which fails if another writer gets there first.
func (t *tx) putShared(ctx context.Context, p *plan, outcomes []outcome) error {
	if len(outcomes) == 0 {
		return nil
	}
	if err := t.send(ctx); err != nil {
		return err
	}
	keys := make([]change.Key, len(outcomes))
	for i, o := range outcomes {
		keys[i] = o.key
	}
	var fresh, known []change.Row
	err := p.reader.Visit(ctx, t.conn, keys, func(key change.Key, stored change.Row) {
		o := outcomes[len(fresh)+len(known)]
		if stored == nil {
			fresh = append(fresh, o.row)
			return
		}
		// With disjoint keys promised, finding the very same row is taken for a second backfill.
		if known = append(known, o.row); !slices.Equal(stored, o.was) && (!p.DisjointKeys || !slices.Equal(stored, o.row)) {
			t.ask(p, true, key)
		}
	})
	if err != nil {
		return err
	}
	if err := t.upsert(ctx, p, &p.whole, p.whole.tail, known); err != nil {
		return err
	}
	return t.upsert(ctx, p, &p.whole, "", fresh)
}
