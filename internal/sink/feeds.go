package sink

import (
	"sync"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/route"
)

// Feeds checks the mappings into one target against each other, as its streams come to know them.
type Feeds struct {
	mu    sync.Mutex
	first map[change.TableName]feed
}

type feed struct {
	change.Stream
	Mapping
}

// Add refuses a mapping under which rows would be lost, or copied without end.
// local says that the source is the target's own server.
func (f *Feeds) Add(stream change.Stream, router *route.Router, m Mapping, local bool) error {
	refuse := func(cure, format string, args ...any) error {
		return fault.New(cure, format, args...).In(m.Source.Name)
	}
	if err := m.Check(); err != nil {
		return refuse("change the rule's into, or leave the table out with except", "%w", err)
	}
	if _, followed := router.Route(m.Into); followed && local {
		return refuse("use another server as the target, or an into that the patterns do not match",
			"its target %s is on the source's own server, and is itself followed", m.Into)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	other, fed := f.first[m.Into]
	switch {
	case !fed || other.Stream == stream && other.Shard == m.Shard:
		if f.first == nil {
			f.first = map[change.TableName]feed{}
		}
		f.first[m.Into] = feed{stream, m}
	case other.ShardColumn != m.ShardColumn:
		return refuse("give both rules the same shard_column", "it and %s both go into %s, with different shard columns", other.Shard, m.Into)
	case other.Pipeline != stream.Pipeline && (m.ShardColumn == "" || other.Shard == m.Shard):
		return refuse("put both in one pipeline, or give them a shard_column", "pipelines %s and %s both write to %s, and each would take the other's rows for extra",
			other.Pipeline, stream.Pipeline, m.Into)
	case other.Stream != stream && m.ShardColumn == "" && (!m.DisjointKeys || !other.DisjointKeys):
		return refuse("set shard_column, or disjoint_keys: true if no key repeats or moves between them",
			"it and %s both go into %s, and different servers have no order among themselves", other.Shard, m.Into)
	case !m.Merges && other.Stream == stream:
		return refuse("give one of them another into", "it and %s both go into %s", other.Shard, m.Into)
	}
	return nil
}
