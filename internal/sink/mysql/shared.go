package mysql

import (
	"context"
	"math"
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
	for list := range p.reader.Lists(keys) {
		stored, err := t.storedRows(ctx, p, list)
		if err != nil {
			return err
		}
		for _, o := range outcomes[:len(list)] {
			row, exists := stored[o.key]
			if !exists {
				fresh = append(fresh, o.row)
				continue
			}
			// With disjoint keys promised, finding the very same row is taken for a second backfill.
			if known = append(known, o.row); !slices.Equal(row, o.was) && (!p.DisjointKeys || !slices.Equal(row, o.row)) {
				t.ask(p, true, o.key)
			}
		}
		outcomes = outcomes[len(list):]
	}
	if err := t.upsert(ctx, p, &p.whole, p.whole.tail, known); err != nil {
		return err
	}
	return t.upsert(ctx, p, &p.whole, "", fresh)
}

// storedRows returns the target's row for each key that has one.
func (t *tx) storedRows(ctx context.Context, p *plan, keys []change.Key) (map[change.Key]change.Row, error) {
	rows, _, err := p.reader.Rows(ctx, t.conn, p.reader.In(keys...), math.MaxInt)
	if err != nil {
		return nil, err
	}
	stored := make(map[change.Key]change.Row, len(rows))
	for _, row := range rows {
		stored[p.Source.KeyOf(row)] = row
	}
	if len(rows) == 0 || !p.Source.CollatedKey() {
		return stored, nil
	}
	matches, err := p.reader.Match(ctx, t.conn, slices.DeleteFunc(slices.Clone(keys), func(key change.Key) bool { return stored[key] != nil }))
	for key, match := range matches {
		stored[key] = stored[match]
	}
	return stored, err
}
