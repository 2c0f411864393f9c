package retl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/lookup"
	"github.com/freedoor/freedoor/internal/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sqlvalue"
)

// Shard is a source table, with the door of its source.
type Shard struct {
	Door *Door
	sink.Mapping
}

// Shards returns every table of the pipeline that goes into the same target table as m, m among them.
func (d *Door) Shards(m sink.Mapping) ([]Shard, error) {
	doors, err := d.Peers()
	var shards []Shard
	for _, door := range doors {
		for _, other := range door.Tables() {
			if other.Meets(m.Route) {
				shards = append(shards, Shard{door, other})
			}
		}
	}
	return shards, err
}

// Holders returns, for each of m's keys, the shards that have a row of it now.
// A stream can be ahead of what a read sees, so each source first gets a mark.
func (d *Door) Holders(ctx context.Context, m sink.Mapping, keys []change.Key) (map[change.Key][]Shard, error) {
	shards, err := d.Shards(m)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	marked := map[*Door]bool{}
	for _, shard := range shards {
		if door := shard.Door; !marked[door] {
			if err := door.Marks.Put(ctx, flushSlot, door.token()); err != nil {
				return nil, err
			}
			marked[door] = true
		}
	}
	return search(ctx, shards, m, keys)
}

func search(ctx context.Context, shards []Shard, m sink.Mapping, keys []change.Key) (map[change.Key][]Shard, error) {
	holders := map[change.Key][]Shard{}
	for _, shard := range shards {
		held, err := shard.holds(ctx, m.Source.KeysOnly(), keys)
		if err != nil {
			return nil, mysqlconn.Explain(fmt.Errorf("looking for keys in %s: %w", shard.Shard, err), "give every shard the same primary key")
		}
		for _, key := range held {
			holders[key] = append(holders[key], shard)
		}
	}
	return holders, nil
}

func (s Shard) holds(ctx context.Context, of *change.Table, keys []change.Key) (held []change.Key, err error) {
	if slices.ContainsFunc(of.Columns, func(c change.Column) bool { return s.Source.ColumnIndex(c.Name) < 0 }) {
		return nil, nil // it has another key, and the sink takes none of its rows
	}
	reader := lookup.New(of, s.Source)
	for list := range reader.Lists(keys) {
		found, err := reader.Keys(ctx, s.Door.Source, reader.In(list...))
		if err != nil {
			return nil, err
		}
		if len(found) > 0 && of.CollatedKey() {
			matches, err := reader.Match(ctx, s.Door.Source, list)
			if err != nil {
				return nil, err
			}
			found = slices.DeleteFunc(slices.Clone(list), func(key change.Key) bool { _, ok := matches[key]; return !ok })
		}
		held = append(held, found...)
	}
	return held, nil
}

// heldByNoOther leaves out the keys whose row on the target may be another shard's.
// It runs in a snapshot, which must not wait for a mark. One that it misses is settled after the delete.
func (d *Door) heldByNoOther(ctx context.Context, m sink.Mapping, keys []change.Key) ([]change.Key, error) {
	shards, err := d.Shards(m)
	if err != nil {
		return nil, err
	}
	holders, err := search(ctx, shards, m, keys)
	return slices.DeleteFunc(keys, func(key change.Key) bool {
		return slices.ContainsFunc(holders[key], func(s Shard) bool { return s.Shard != m.Shard })
	}), err
}

// settle looks into keys for which this table overwrote or deleted a row that
// may have been another shard's. A key that several shards hold is reported. One
// that has only moved is asked for from the shard that has it now.
func (d *Door) settle(ctx context.Context, chunk *Chunk) (rejects []Reject, err error) {
	m, ok := d.Table(chunk.Table)
	if !ok || m.Source.KeyShape() != chunk.Shape {
		return nil, nil
	}
	var keys []change.Key
	for _, e := range chunk.Entries {
		keys = append(keys, change.Key(e.Key))
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	holders, err := d.Holders(ctx, m, keys)
	if err != nil {
		return nil, err
	}
	moved, byName := map[string][]change.Key{}, map[string]Shard{}
	move := func(key change.Key, to Shard) { moved[to.Shard], byName[to.Shard] = append(moved[to.Shard], key), to }
	for _, key := range keys {
		switch shards := holders[key]; {
		case len(shards) > 1:
			rejects = append(rejects, clash(chunk, m, key, shards))
			if !slices.ContainsFunc(shards, func(s Shard) bool { return s.Shard == m.Shard }) {
				move(key, shards[0])
			}
		case len(shards) == 1 && shards[0].Shard != m.Shard:
			move(key, shards[0])
		}
	}
	for name, keys := range moved {
		shard := byName[name]
		if err := shard.Door.askFor(ctx, []sink.Ask{{Table: shard.Source, Keys: keys}}, chunk); err != nil {
			return nil, err
		}
	}
	return rejects, nil
}

func clash(chunk *Chunk, m sink.Mapping, key change.Key, holders []Shard) Reject {
	names := make([]string, len(holders))
	for i, shard := range holders {
		names[i] = shard.Shard
	}
	return Reject{
		Job: chunk.Job, Table: m.Source.Name.String(), Type: "U", Key: typedKey(m.Source, key), Stored: key, Shape: chunk.Shape, Reason: KeyClash,
		Message: fmt.Sprintf("%s each hold the key %s, and %s can keep only one of their rows: set shard_column, or change one of the keys",
			strings.Join(names, " and "), sqlvalue.DisplayKey(m.Source, key), m.Into),
	}
}
