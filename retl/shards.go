package retl

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
)

// Shard is a source table, with the door of its source.
type Shard struct {
	Door *Door
	sink.Mapping
}

// holderMap has, for each key, the shards that have a row with that key.
type holderMap = map[change.Key][]Shard

// shardSearch finds out which source tables have a key, where several are merged into one target table.
// Those tables may be on other sources, which it reaches through their doors.
type shardSearch struct {
	// source, marker and tables are this door's.
	source *sqlx.DB
	marker *marker
	tables *registry
	peers  func() ([]*Door, error)
}

// shardsOf returns every table of the pipeline that goes into the same target table as m, including m.
// The shards of one source are next to each other.
func (s *shardSearch) shardsOf(m sink.Mapping) ([]Shard, error) {
	doors, err := s.peers()
	if err != nil {
		return nil, err
	}
	var shards []Shard
	for _, door := range doors {
		for _, other := range door.Tables() {
			if other.SharesTarget(m.Route) {
				shards = append(shards, Shard{Door: door, Mapping: other})
			}
		}
	}
	return shards, nil
}

// holders returns the shards that have each of m's keys now.
// A stream can be ahead of what a read sees, so each source first gets a mark.
func (s *shardSearch) holders(ctx context.Context, m sink.Mapping, keys []change.Key) (holderMap, error) {
	shards, err := s.shardsOf(m)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	for _, ofSource := range groupBySource(shards) {
		if err := ofSource[0].Door.shards.marker.putBarrier(ctx, searchSlot); err != nil {
			return nil, err
		}
	}
	holders, err := searchShards(ctx, shards, m, keys)
	if err != nil {
		return nil, err
	}
	return holders, confirmClashes(ctx, shards, m, holders)
}

// notInOtherShards leaves out the keys whose row on the target may be another shard's. It runs inside a window,
// and puts no mark of its own. If it misses a key, the sink reports that key as contested after the delete.
func (s *shardSearch) notInOtherShards(ctx context.Context, m sink.Mapping, keys []change.Key) ([]change.Key, error) {
	shards, err := s.shardsOf(m)
	if err != nil {
		return nil, err
	}
	holders, err := searchShards(ctx, shards, m, keys)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(keys, func(key change.Key) bool {
		return slices.ContainsFunc(holders[key], func(holder Shard) bool { return holder.Shard != m.Shard })
	}), nil
}

// groupBySource cuts the result of shardsOf into a list for each source.
func groupBySource(shards []Shard) (groups [][]Shard) {
	for len(shards) > 0 {
		n := 1
		for n < len(shards) && shards[n].Door == shards[0].Door {
			n++
		}
		groups = append(groups, shards[:n])
		shards = shards[n:]
	}
	return groups
}

func searchShards(ctx context.Context, shards []Shard, m sink.Mapping, keys []change.Key) (holderMap, error) {
	holders := holderMap{}
	for _, shard := range shards {
		if err := shard.addToHolders(ctx, shard.Door.shards.source, m, keys, holders); err != nil {
			return nil, err
		}
	}
	return holders, nil
}

// confirmClashes searches again, in one snapshot of each source, for the keys that several
// shards seemed to hold. A key that moved during the first search was seen in both shards.
func confirmClashes(ctx context.Context, shards []Shard, m sink.Mapping, holders holderMap) error {
	var keys []change.Key
	for key, found := range holders {
		if len(found) > 1 {
			keys = append(keys, key)
			delete(holders, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	for _, ofSource := range groupBySource(shards) {
		err := lookup.Snapshot(ctx, ofSource[0].Door.shards.source, func(snapshot sqlx.QueryerContext) error {
			for _, shard := range ofSource {
				if err := lookup.Hold(ctx, snapshot, shard.Source); err != nil {
					return Locked(shard.Source.Name, err)
				}
			}
			for _, shard := range ofSource {
				if err := shard.addToHolders(ctx, snapshot, m, keys, holders); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addToHolders adds the shard to the holders of each of m's keys that it has.
func (s Shard) addToHolders(
	ctx context.Context, source sqlx.QueryerContext, m sink.Mapping, keys []change.Key, holders holderMap,
) error {
	present, err := s.presentKeys(ctx, source, m.Source.KeysOnly(), keys)
	if err != nil {
		err = fault.Errorf("looking for keys in %s: %w", s.Shard, Locked(s.Source.Name, err))
		return mysqlconn.Explain(err, "give every shard the same primary key")
	}
	for _, key := range present {
		holders[key] = append(holders[key], s)
	}
	return nil
}

// presentKeys returns the keys that the shard has. They are keys of keyTable, which has only key columns.
func (s Shard) presentKeys(
	ctx context.Context, source sqlx.QueryerContext, keyTable *change.Table, keys []change.Key,
) (present []change.Key, err error) {
	lacks := func(c change.Column) bool { return s.Source.ColumnIndex(c.Name) < 0 }
	if slices.ContainsFunc(keyTable.Columns, lacks) {
		return nil, nil // it has another key, since the shards are altered one by one
	}
	query := lookup.New(keyTable, s.Source)
	for list := range query.Lists(keys) {
		found, err := query.Keys(ctx, source, query.In(list...))
		if err != nil {
			return nil, err
		}
		if len(found) > 0 && keyTable.CollatedKey() { // the caller needs its own spellings, not the shard's
			spellings, err := query.Match(ctx, source, list)
			if err != nil {
				return nil, err
			}
			found = slices.DeleteFunc(slices.Clone(list), func(key change.Key) bool {
				_, matched := spellings[key]
				return !matched
			})
		}
		present = append(present, found...)
	}
	return present, nil
}
