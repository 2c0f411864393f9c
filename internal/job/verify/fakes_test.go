package verify

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/digest"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
	"github.com/freedoor/freedoor/retl/recount"
)

func keyOf(id int) change.Key { return change.Key(strconv.Itoa(id)) }

func idOf(key change.Key) int {
	id, _ := strconv.Atoi(string(key))
	return id
}

// memTable is a table (id, v), in a source or in the target. It holds v at the index id, or "" for no row.
type memTable []string

func (t memTable) row(id int) change.Row {
	if t[id] == "" {
		return nil
	}
	return change.Row{{Text: strconv.Itoa(id)}, {Text: t[id]}}
}

func (t memTable) ids(keys change.Range) iter.Seq[int] {
	first, last := 0, len(t)-1
	if keys.After != nil {
		first = idOf(change.Key(*keys.After)) + 1
	}
	if keys.UpTo != nil {
		last = idOf(change.Key(*keys.UpTo))
	}
	return func(yield func(int) bool) {
		for id := first; id <= last; id++ {
			if t[id] != "" && !yield(id) {
				return
			}
		}
	}
}

func (t memTable) hash(id int) uint64 {
	h := fnv.New64a()
	fmt.Fprint(h, id, " ", t[id])
	return h.Sum64()
}

func (t memTable) Step(_ context.Context, keys change.Range, n int) (change.Range, error) {
	for id := range t.ids(keys) {
		n--
		if n == 0 {
			return change.Range{After: keys.After, UpTo: keyOf(id).Bound()}, nil
		}
	}
	return keys, nil
}

func (t memTable) Digests(_ context.Context, ranges []change.Range, chained bool) ([]digest.Digest, error) {
	digests := make([]digest.Digest, len(ranges))
	for i, keys := range ranges {
		var d digest.Digest
		for id := range t.ids(keys) {
			d.Rows++
			d.Sum ^= t.hash(id)
		}
		if chained {
			d = digest.Digest{Rows: d.Rows, Chain: fmt.Sprint(d.Sum)}
		}
		digests[i] = d
	}
	return digests, nil
}

func (t memTable) Hashes(_ context.Context, ranges []change.Range, visit func(change.Key, uint64)) error {
	for _, keys := range ranges {
		for id := range t.ids(keys) {
			visit(keyOf(id), t.hash(id))
		}
	}
	return nil
}

func (t memTable) Hasher(string, []change.Column) sink.Hasher { return t }

func (t memTable) UseIndex(context.Context, lookup.Narrow, *[]byte) (lookup.Access, error) {
	return lookup.Access{}, nil
}

func (t memTable) Cut(ctx context.Context, keys change.Range, n int) (parts []change.Range, _ error) {
	for {
		part, _ := t.Step(ctx, keys, n)
		parts = append(parts, part)
		if part.UpTo == keys.UpTo {
			return parts, nil
		}
		keys.After = part.UpTo
	}
}

func (t memTable) Rows(_ context.Context, after *[]byte, limit, _ int) (rows []change.Row, next *[]byte, _ error) {
	for id := range t.ids(change.Range{After: after}) {
		rows = append(rows, t.row(id))
		if len(rows) == limit {
			return rows, change.Key(strconv.Itoa(id)).Bound(), nil
		}
	}
	return rows, nil, nil
}

func (t memTable) Found(_ context.Context, keys []change.Key) (map[change.Key]bool, error) {
	found := map[change.Key]bool{}
	for _, key := range keys {
		found[key] = t[idOf(key)] != ""
	}
	return found, nil
}

// memCopy is the target's table as a sink.Copy. It has no hidden columns, so it leaves out their methods.
type memCopy struct {
	sink.Copy
	rows memTable
}

func (c memCopy) Compare(_ context.Context, keys []change.Key, rows []change.Row, visit func(sink.Mismatch)) error {
	for i, key := range keys {
		want, have := rows[i], c.rows.row(idOf(key))
		if slices.Equal(want, have) {
			continue
		}
		field := sink.Field{Name: "v"}
		if want != nil {
			field.Want = &want[1].Text
		}
		if have != nil {
			field.Have = &have[1].Text
		}
		visit(sink.Mismatch{Key: key, Missing: have == nil, Extra: want == nil, Fields: []sink.Field{field}})
	}
	return nil
}

func (c memCopy) Scan(_ context.Context, cursor []byte, limit int) (keys []change.Key, next []byte, _ error) {
	var rest change.Range
	if cursor != nil {
		rest.After = &cursor
	}
	for id := range c.rows.ids(rest) {
		keys = append(keys, keyOf(id))
		if len(keys) == limit {
			return keys, []byte(keyOf(id)), nil
		}
	}
	return keys, nil, nil
}

func (c memCopy) Locate(keys []change.Key) (places []sink.Place) {
	for _, key := range keys {
		places = append(places, sink.Place{Where: string(key)})
	}
	return places
}

// memComparer is all that a new kind of target needs in order to be verified.
type memComparer struct{ rows memTable }

func (c memComparer) Copy(context.Context, *change.Table) (sink.Copy, error) {
	return memCopy{rows: c.rows}, nil
}

type memDigester struct{ rows memTable }

func (d memDigester) Tables(context.Context, []sink.Mapping) (sink.DigestTables, error) {
	return d, nil
}

func (d memDigester) Copy(sink.Mapping) (sink.Copy, error) { return memCopy{rows: d.rows}, nil }

func (d memDigester) Hashed(m sink.Mapping, _, _ string) sink.HashedTable {
	return sink.HashedTable{Hasher: d.rows, Name: m.Into, Columns: m.Source.Columns}
}

func (memDigester) RoundTrip() time.Duration { return 0 }

func (memDigester) RowsOfOtherShards(context.Context, sink.Mapping, []string) (int, error) {
	return 0, nil
}

// memStream is a stream with its source and its door. All its tables go into one target table.
type memStream struct {
	mappings []sink.Mapping
	source   map[change.TableName]memTable
	target   memTable
	comparer sink.Comparer

	// lagging are the ids whose last change has yet to reach the target.
	lagging map[int]bool
	// echoing are those that were written on the target of a two-way pair, and have yet to reach the source.
	echoing map[int]bool
	// refused are those that the door cannot write.
	refused map[int]bool

	inspected int
	// trash has the value that each kept row had in the target.
	trash map[int]string
}

func (s *memStream) Name() string                                { return "a" }
func (s *memStream) LagSeconds() (float64, error)                { return 0, nil }
func (s *memStream) ThreadsRunning(context.Context) (int, error) { return 1, nil }
func (s *memStream) Refreshed(context.Context) error             { return nil }
func (s *memStream) TwoWay() bool                                { return len(s.echoing) > 0 }

func (s *memStream) RoundTrip(context.Context) error {
	for id := range s.echoing {
		s.source[s.mappings[0].Source.Name][id] = s.target[id]
	}
	return nil
}

func (s *memStream) Session() (Session, error) {
	keep := func(_ context.Context, rows []sink.Place) error {
		for _, place := range rows {
			id := idOf(change.Key(place.Where))
			s.trash[id] = s.target[id]
		}
		return nil
	}
	return Session{Door: memDoor{s}, Source: memSource(s.source), Comparer: s.comparer, KeepDeleted: keep}, nil
}

// apply gives the target the row of whichever shard has one.
func (s *memStream) apply(id int) {
	s.target[id] = ""
	for _, table := range s.source {
		s.target[id] += table[id]
	}
	delete(s.lagging, id)
}

// catchUp applies the lagging changes to some keys, as a window does before they are compared.
func (s *memStream) catchUp(keys []change.Key) {
	for _, key := range keys {
		if s.lagging[idOf(key)] {
			s.apply(idOf(key))
		}
	}
}

type memSource map[change.TableName]memTable

func (s memSource) Table(table *change.Table, _ string) SourceTable { return s[table.Name] }

type memDoor struct{ stream *memStream }

func (d memDoor) Tables() []sink.Mapping      { return d.stream.mappings }
func (d memDoor) Flush(context.Context) error { return nil }

func (d memDoor) SetAside(change.TableName) error { return nil }

func (d memDoor) Table(name change.TableName) (sink.Mapping, bool) {
	for _, m := range d.stream.mappings {
		if m.Source.Name == name {
			return m, true
		}
	}
	return sink.Mapping{}, false
}

func (d memDoor) ExplainError(_ context.Context, _ *change.Table, err error, _ fault.Phrase) error {
	return err
}

// Submit serves chunks at once. As in the real door, only a D request deletes.
func (d memDoor) Submit(_ context.Context, chunks []retl.Chunk, _ []retl.Reject) error {
	for _, chunk := range chunks {
		for _, entry := range chunk.Entries {
			id := idOf(change.Key(entry.Key))
			inSource := d.stream.source[chunk.Table][id] != ""
			if !d.stream.refused[id] && (inSource || entry.Type == 'D') {
				d.stream.apply(id)
			}
		}
	}
	return nil
}

func (d memDoor) Inspect(
	_ context.Context, table *change.Table, keys []change.Key, look func([]retl.SourceRow) error,
) error {
	d.stream.inspected += len(keys)
	d.stream.catchUp(keys)
	var rows []retl.SourceRow
	for _, key := range keys {
		rows = append(rows, retl.SourceRow{Key: key, Row: d.stream.source[table.Name].row(idOf(key))})
	}
	return look(rows)
}

func (d memDoor) Holders(_ context.Context, _ sink.Mapping, keys []change.Key) (map[change.Key][]retl.Shard, error) {
	holders := map[change.Key][]retl.Shard{}
	for _, key := range keys {
		for _, m := range d.stream.mappings {
			if d.stream.source[m.Source.Name][idOf(key)] != "" {
				holders[key] = append(holders[key], retl.Shard{Mapping: m})
			}
		}
	}
	return holders, nil
}

func (d memDoor) Orphans(
	ctx context.Context, m sink.Mapping, keys []change.Key, look func() error,
) ([]change.Key, error) {
	holders, _ := d.Holders(ctx, m, keys)
	d.stream.catchUp(keys)
	held := func(key change.Key) bool { return len(holders[key]) > 0 }
	return slices.DeleteFunc(slices.Clone(keys), held), look()
}

func (d memDoor) ChangedDuring(m sink.Mapping, keys []change.Key, during func() error) (map[change.Key]bool, error) {
	table := d.stream.source[m.Source.Name]
	before := slices.Clone(table)
	err := during()
	changed := map[change.Key]bool{}
	for _, key := range keys {
		changed[key] = table[idOf(key)] != before[idOf(key)]
	}
	return changed, err
}

func (d memDoor) RefreshedDuring(
	_ context.Context, _ *change.Table, during func() error,
) (func(change.Row) bool, error) {
	return func(change.Row) bool { return false }, during()
}

var errStoreDown = errors.New("the state database is down")

// memStore keeps copies of what is saved, so that a job which is loaded again has only that.
type memStore struct {
	request  job.Request
	tables   []job.Table
	evidence []job.Difference
	repairs  []state.Mend
	lastID   int64
	// Each failEvery-th save fails, unless that is 0.
	failEvery, saves int
}

func copyOf(t job.Table) job.Table {
	t.Findings = new(*t.Findings)
	return t
}

func (s *memStore) load() *job.Job {
	j := &job.Job{ID: 7, Kind: job.Verification, Request: s.request}
	for _, t := range s.tables {
		j.Tables = append(j.Tables, copyOf(t))
	}
	j.Sum()
	return j
}

func (s *memStore) SaveStep(_ context.Context, _ int64, step state.Step) error {
	s.saves++
	if s.failEvery > 0 && s.saves%s.failEvery == 0 {
		return errStoreDown
	}
	for _, t := range step.Tables {
		i := slices.IndexFunc(s.tables, func(stored job.Table) bool { return stored.Name == t.Name })
		s.tables[i] = copyOf(*t)
	}
	for _, e := range step.Evidence {
		s.evidence = append(s.evidence, e.Difference)
	}
	for _, tried := range step.Tried {
		s.repairs = slices.DeleteFunc(s.repairs, func(m state.Mend) bool { return m.ID == tried.ID })
	}
	for _, repair := range step.Mends {
		s.lastID++
		repair.ID = s.lastID
		s.repairs = append(s.repairs, repair)
	}
	return nil
}

func (s *memStore) LastMend(context.Context, int64) (int64, error) { return s.lastID, nil }

func (s *memStore) Mends(_ context.Context, _ int64, deletes bool, last int64, keys int) ([]state.Mend, error) {
	var next []state.Mend
	for _, repair := range s.repairs {
		isDelete := repair.Entries[0].Type == 'D'
		if keys > 0 && repair.ID <= last && isDelete == deletes {
			next = append(next, repair)
			keys -= len(repair.Entries)
		}
	}
	return next, nil
}

func (memDoor) Recount(context.Context, int64, recount.Order) error { return errors.ErrUnsupported }
