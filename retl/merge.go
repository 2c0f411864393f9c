package retl

import (
	"reflect"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
)

const (
	// SmallChunk is the most keys of a chunk that is served together with others.
	SmallChunk = 1000
	// mergedChunks bounds the stored chunks of one turn, and turnTables those that are left after merging.
	mergedChunks, turnTables = 500, 32
)

// Room returns about how many other chunks could be served in one turn with this one.
func (c *Chunk) Room() int {
	size := c.Size()
	if size > SmallChunk || size == 0 && c.Job != 0 {
		return 0
	}
	return min(2*chunkEntries/max(size, 1), mergedChunks)
}

// merge returns the chunks of one turn: the first of waiting, and as many of the others as fit
// beside it. Those that differ only in their keys become one, unless apart says otherwise.
func merge(waiting []Chunk, apart func(*Chunk) bool) []*Chunk {
	var mergers []*merger
	var keys, bytes int
	for i := range waiting {
		c := &waiting[i]
		at := slices.IndexFunc(mergers, func(m *merger) bool { return m.isLike(c) && !apart(c) })
		moreKeys, moreBytes := c.weight()
		if at >= 0 && len(c.Entries) == 0 { // the same range again
			moreKeys = 0
		}
		full := keys+moreKeys > chunkEntries || bytes+moreBytes > chunkBytes || at < 0 && len(mergers) == turnTables
		if full && i > 0 {
			continue
		}
		keys += moreKeys
		bytes += moreBytes
		if at < 0 {
			mergers = append(mergers, &merger{Chunk: c})
		} else {
			mergers[at].absorb(c)
		}
	}
	chunks := make([]*Chunk, len(mergers))
	for i, m := range mergers {
		chunks[i] = m.Chunk
	}
	return chunks
}

// weight takes a chunk of unknown size for a full one.
func (c *Chunk) weight() (keys, bytes int) {
	if c.Size() == 0 {
		return chunkEntries, 0
	}
	for _, e := range c.Entries {
		bytes += len(e.Key)
	}
	return c.Size(), bytes
}

func (c *Chunk) isLike(other *Chunk) bool {
	return c.lane() == other.lane() && c.Shape == other.Shape && c.Where == other.Where && c.Null == other.Null &&
		slices.Equal(c.By, other.By) && c.Sealed == other.Sealed && reflect.DeepEqual(c.Range, other.Range)
}

// merger is a chunk that absorbs others.
type merger struct {
	*Chunk
	// places has the index of each entry, by the entry without its origin. It is nil until the first absorb.
	places map[Entry]int
}

func (m *merger) absorb(other *Chunk) {
	if m.places == nil {
		own := *m.Chunk
		m.Entries, m.places = nil, map[Entry]int{}
		m.addEntries(&own)
	}
	m.addEntries(other)
	m.Absorbed = append(m.Absorbed, other.ID)
	m.Ticket = min(m.Ticket, other.Ticket)
}

func (m *merger) addEntries(from *Chunk) {
	for _, e := range from.Entries {
		if at, has := m.places[e]; has {
			m.Entries[at].origin.ticket = min(m.Entries[at].origin.ticket, from.Ticket)
			continue
		}
		m.places[e] = len(m.Entries)
		e.origin = origin{from.ID, from.Ticket}
		m.Entries = append(m.Entries, e)
	}
}

// origin is the stored chunk that an entry came in.
type origin struct{ id, ticket int64 }

// origins are those of the keys of a merged chunk. Any other chunk has none.
type origins map[change.Key]origin

// add notes that an entry names a key. Of several, the key has the first chunk and the oldest ticket.
func (o origins) add(key change.Key, e Entry) {
	if e.origin == (origin{}) {
		return
	}
	first, known := o[key]
	if !known {
		first = e.origin
	}
	o[key] = origin{first.id, min(first.ticket, e.origin.ticket)}
}

// of returns the origin of a key that was looked up for a chunk, or that its look-up met.
func (o origins) of(key change.Key, chunk *Chunk) origin {
	if from, known := o[key]; known {
		return from
	}
	return origin{chunk.ID, chunk.Ticket}
}
