package lag

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
	"github.com/freedoor/freedoor/internal/sink"
)

// One reading has at most so many keys, and about so many bytes of the source's rows.
const readKeys, readBytes = 1000, 2 << 20

// readSource returns the rows that the shards have for the first n of some keys. A key has several if several shards
// hold it, and one version without a row if none does.
func readSource(ctx context.Context, table *Table, keys []change.Key) (rows map[change.Key][]version, n int, _ error) {
	rows = map[change.Key][]version{}
	n = min(len(keys), readKeys)
	for i, shard := range table.Shards {
		definition := shard.Mapping.Source
		seen, size := 0, 0
		keep := func(key change.Key, row change.Row) {
			if size > readBytes {
				return
			}
			seen++
			// The server also finds a row under another spelling of its key, which is another key here.
			if row != nil && definition.KeyOf(row) == key {
				size += row.Size()
				rows[key] = append(rows[key], version{shard: i, row: row})
			}
		}
		if err := lookup.New(definition, definition).Each(ctx, shard.Source.db, keys[:n], keep); err != nil {
			return nil, 0, err
		}
		n = seen
	}
	for _, key := range keys[:n] {
		if rows[key] == nil {
			rows[key] = []version{{}}
		}
	}
	return rows, n, nil
}

// compareRows reads the first n of some keys on the source and then on the target, and returns those that differ.
func compareRows(ctx context.Context, table *Table, keys []change.Key) (map[change.Key]Outcome, int, error) {
	inSource, n, err := readSource(ctx, table, keys)
	if err != nil {
		return nil, 0, err
	}
	differing := map[change.Key]Outcome{}
	for i, shard := range table.Shards {
		var own []change.Key
		var rows []change.Row
		rowOf := map[change.Key]change.Row{}
		for _, key := range keys[:n] {
			if at := slices.IndexFunc(inSource[key], func(v version) bool { return v.shard == i }); at >= 0 {
				rowOf[key] = inSource[key][at].row
				own, rows = append(own, key), append(rows, rowOf[key])
			}
		}
		if len(own) == 0 {
			continue
		}
		err := shard.Copy.Compare(ctx, own, rows, func(m sink.Mismatch) {
			differing[m.Key] = Outcome{Table: table, Shard: i, Mismatch: clipped(m), Row: rowOf[m.Key], Copies: 1}
		})
		if err != nil {
			return nil, 0, err
		}
	}
	return differing, n, nil
}

// clipped cuts the target's values a little past the length of the source's, since nothing else bounds them.
func clipped(m sink.Mismatch) sink.Mismatch {
	const beyond = 1 << 10
	for i, field := range m.Fields {
		if field.Have != nil {
			kept := min(len(*field.Have), len(*cmp.Or(field.Want, new("")))+beyond)
			m.Fields[i].Have = new(strings.Clone((*field.Have)[:kept]))
		}
	}
	return m
}

// keylessRows are the suspects of a table that has no key. Their sums and variants stand in for keys.
type keylessRows map[change.Key]change.Row

// NewHasher returns what tells the rows of a table without a key apart, on both sides.
func (s Shard) NewHasher() *multiset.Hasher {
	loose := s.Source.variables.PrintsJSONLoosely() || s.Counted.LooseJSON()
	return &multiset.Hasher{Table: s.Mapping.Source, LooseJSON: loose}
}

// ScanSource reads those of the source's rows that count, of a table without a key.
func (s Shard) ScanSource(ctx context.Context, visit multiset.Visitor) error {
	return multiset.New(s.Mapping.Source, s.Mapping.Source, "").Scan(ctx, s.Source.db, s.Where, visit)
}

func keyOfGroup(g multiset.Group) change.Key {
	key := binary.BigEndian.AppendUint64(nil, g.Sum.High)
	key = binary.BigEndian.AppendUint64(key, g.Sum.Low)
	return change.Key(binary.BigEndian.AppendUint64(key, g.Variant))
}

// count scans both sides, since no index need find such rows. It returns those whose numbers of copies differ.
func (k keylessRows) count(ctx context.Context, table *Table, keys []change.Key) (map[change.Key]Outcome, error) {
	shard := table.Shards[0]
	hasher := shard.NewHasher()
	missing := make(map[change.Key]int64, len(keys))
	counting := func(sign int64) multiset.Visitor {
		return func(row change.Row, _ bool) error {
			key := keyOfGroup(hasher.Group(row))
			if k[key] != nil {
				missing[key] += sign
			}
			return nil
		}
	}
	if err := shard.ScanSource(ctx, counting(1)); err != nil {
		return nil, err
	}
	if err := shard.Counted.Scan(ctx, shard.Where, counting(-1)); err != nil {
		return nil, err
	}
	differing := map[change.Key]Outcome{}
	for _, key := range keys {
		if n := missing[key]; n != 0 {
			mismatch := sink.Mismatch{Key: key, Missing: n > 0, Extra: n < 0}
			differing[key] = Outcome{Table: table, Mismatch: mismatch, Row: k[key], Copies: max(n, -n)}
		}
	}
	return differing, nil
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint changes with any value that was read on either side.
func (o Outcome) fingerprint() uint64 {
	var h maphash.Hash
	h.SetSeed(fingerprintSeed)
	maphash.WriteComparable(&h, [2]bool{o.Mismatch.Missing, o.Mismatch.Extra})
	maphash.WriteComparable(&h, o.Copies)
	for _, value := range o.Row {
		maphash.WriteComparable(&h, value)
	}
	for _, field := range o.Mismatch.Fields {
		maphash.WriteComparable(&h, field.Name)
		for _, text := range []*string{field.Want, field.Have} {
			maphash.WriteComparable(&h, text == nil)
			if text != nil {
				maphash.WriteComparable(&h, *text)
			}
		}
	}
	return h.Sum64()
}
