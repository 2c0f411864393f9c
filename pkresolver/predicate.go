package pkresolver

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
)

// A list of keys must be short enough for the optimizer, which turns to a full
// scan with only a warning. Some servers also compare each row found with every
// composite key of the list.
const (
	simpleKeysPerList    = 1000
	compositeKeysPerList = 200
	keyBytesPerList      = 256 << 10
)

// Index writes predicates on the key columns of one table.
type Index struct {
	parts []part
	// tuples says whether (a, b) IN (...) gives the right rows. It compares ENUMs as strings
	// and converts no character sets; the longer form with OR does both right. Before MySQL 5.7 it also uses no index.
	tuples bool
}

type part struct {
	name    string
	encoder sqlvalue.Encoder
	labels  int // of an ENUM
}

// NewIndex returns predicates that find keys of source in stored. That is source
// itself, or a table that has columns of the same names.
func NewIndex(source, stored *change.Table) Index {
	index := Index{tuples: !stored.Legacy}
	for _, i := range source.Key {
		from := &source.Columns[i]
		to := &stored.Columns[stored.ColumnIndex(from.Name)]
		p := part{name: change.QuoteName(to.Name), encoder: sqlvalue.NewEncoder(from, to)}
		if to.TwoDigitYear() { // its index has another order than its comparisons
			p.name = sqlvalue.Select(to, from)
		}
		kind := from.Kind()
		if kind == change.Enum && sqlvalue.SameLabels(from, to) {
			p.labels = len(to.Labels)
		}
		bytes := kind == change.Binary && strings.HasSuffix(to.Type, "binary")
		plain := kind == change.Int || kind == change.Text || bytes
		index.tuples = index.tuples && plain && kind == to.Kind() && from.Charset == to.Charset
		index.parts = append(index.parts, p)
	}
	return index
}

// Columns returns the key's columns, quoted, as for ORDER BY.
func (x Index) Columns() string { return x.Order("") }

// Order returns the key's columns, each followed by suffix.
func (x Index) Order(suffix string) string {
	names := make([]string, len(x.parts))
	for i, p := range x.parts {
		names[i] = p.name + suffix
	}
	return strings.Join(names, ",")
}

// OrderBy returns the key's columns, each in its own direction.
func (x Index) OrderBy(descending []bool) string {
	names := make([]string, len(x.parts))
	for i, p := range x.parts {
		names[i] = p.name
		if descending[i] {
			names[i] += " DESC"
		}
	}
	return strings.Join(names, ",")
}

// Lists cuts keys into lists that are short enough for In.
func (x Index) Lists(keys []change.Key) iter.Seq[[]change.Key] {
	return func(yield func([]change.Key) bool) {
		for rest := keys; len(rest) > 0; {
			list := x.FirstList(rest)
			if !yield(list) {
				return
			}
			rest = rest[len(list):]
		}
	}
}

// FirstList returns as many of the keys as In should take at once.
func (x Index) FirstList(keys []change.Key) []change.Key {
	most := simpleKeysPerList
	if len(x.parts) > 1 {
		most = compositeKeysPerList
	}
	n, size := 0, 0
	for ; n < min(len(keys), most) && size < keyBytesPerList; n++ {
		size += len(keys[n])
	}
	return keys[:n]
}

// In returns the predicate for the rows that have one of the keys.
func (x Index) In(keys ...change.Key) string {
	sql := []byte{'('}
	listed := len(x.parts) == 1 || x.tuples && len(keys) > 1
	if listed {
		sql = append(sql, "("+x.Columns()+") IN ("...)
	}
	var values []string
	for n, key := range keys {
		values = key.Parts(values[:0], len(x.parts))
		switch {
		case !listed:
			sql = x.appendEqual(separate(sql, n, " OR "), values)
		case len(values) == 1:
			sql = x.parts[0].appendValue(separate(sql, n, ","), values[0])
		default:
			sql = append(separate(sql, n, ","), '(')
			for i, value := range values {
				sql = x.parts[i].appendValue(separate(sql, i, ","), value)
			}
			sql = append(sql, ')')
		}
	}
	if listed {
		sql = append(sql, ')')
	}
	return string(append(sql, ')'))
}

// Within returns the predicate for the rows of a range.
func (x Index) Within(r change.Range) string {
	var bounds []string
	if r.After != nil {
		bounds = append(bounds, x.Above(change.Key(*r.After), 0, len(x.parts)))
	}
	if r.UpTo != nil {
		last := change.Key(*r.UpTo)
		bounds = append(bounds, "("+x.compareKey(last, '<', 0, len(x.parts))+" OR "+x.In(last)+")")
	}
	if len(bounds) == 0 {
		return "TRUE"
	}
	return strings.Join(bounds, " AND ")
}

// Above returns the predicate for the higher keys that first differ from one in its columns from and up to two places.
func (x Index) Above(key change.Key, from, to int) string { return x.compareKey(key, '>', from, to) }

// Alike returns the predicate for the keys that share their first n values with one.
func (x Index) Alike(key change.Key, n int) string {
	return string(x.appendEqual(nil, key.Parts(nil, len(x.parts))[:n]))
}

// compareKey writes the long form of (a, b) > (1, 2), for which the server would use no index.
func (x Index) compareKey(key change.Key, op byte, from, to int) string {
	values := key.Parts(nil, len(x.parts))
	sql := []byte{'('}
	for i := from; i < to; i++ {
		sql = x.appendEqual(separate(sql, i-from, " OR "), values[:i])
		sql = x.parts[i].appendCompare(separate(sql, i, " AND "), op, values[i])
	}
	return string(append(sql, ')'))
}

func (x Index) appendEqual(sql []byte, values []string) []byte {
	for i, value := range values {
		sql = append(append(separate(sql, i, " AND "), x.parts[i].name...), '=')
		sql = x.parts[i].appendValue(sql, value)
	}
	return sql
}

func (p part) appendValue(sql []byte, text string) []byte {
	return p.encoder.Append(sql, change.Value{Text: text})
}

func (p part) appendCompare(sql []byte, op byte, text string) []byte {
	if p.labels == 0 {
		return p.appendValue(append(append(sql, p.name...), op), text)
	}
	// An ENUM's index is used only for equality.
	numbers := make([]string, p.labels+1)
	for n := range numbers {
		numbers[n] = strconv.Itoa(n)
	}
	at := slices.Index(numbers, text)
	if op == '<' {
		numbers = numbers[:max(at, 0)]
	} else {
		numbers = numbers[at+1:]
	}
	if len(numbers) == 0 {
		return append(sql, "FALSE"...)
	}
	return append(sql, p.name+" IN ("+strings.Join(numbers, ",")+")"...)
}

// separate puts a separator before every item but the first.
func separate(sql []byte, item int, separator string) []byte {
	if item > 0 {
		return append(sql, separator...)
	}
	return sql
}
