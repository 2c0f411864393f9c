package verify

import (
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/jsondoc"
	"github.com/freedoor/freedoor/internal/sqlvalue"
)

// finding is a key that differs. It keeps excerpts of its rows, not the rows.
type finding struct {
	shard   *shard
	key     change.Key
	kind    job.DifferenceKind
	columns []job.ColumnValues
}

// differ compares two rows, of which one may be nil.
func (s *shard) differ(key change.Key, source, target change.Row) (finding, bool) {
	f := finding{shard: s, key: key.Clone(), kind: job.Changed}
	switch {
	case source == nil:
		f.kind = job.Extra
	case target == nil:
		f.kind = job.Missing
	}
	for i := range s.Source.Columns {
		c := &s.Source.Columns[i]
		if f.kind != job.Changed || !equal(c, s.onTarget.Stored(c), source[i], target[i]) {
			want, have := excerpts(shown(c, source, i), shown(c, target, i))
			f.columns = append(f.columns, job.ColumnValues{Name: c.Name, Source: want, Target: have})
		}
	}
	return f, len(f.columns) > 0
}

// equal compares bytes, except where only one side's column is JSON: that side
// has rewritten the text, or lost the types, and the documents are compared.
func equal(from, to *change.Column, source, target change.Value) bool {
	if source == target || source.State != target.State || (from.Kind() == change.JSON) == (to.Kind() == change.JSON) {
		return source == target
	}
	var a, b any // as encoding/json gives a document
	return decode(source.Text, &a) && decode(target.Text, &b) && reflect.DeepEqual(a, b)
}

func decode(doc string, into *any) bool {
	decoder := json.NewDecoder(strings.NewReader(jsondoc.Text(doc)))
	decoder.UseNumber()
	return decoder.Decode(into) == nil
}

func shown(c *change.Column, row change.Row, i int) *string {
	if row == nil || row[i].State == change.Null {
		return nil
	}
	return new(sqlvalue.Display(c, row[i].Text))
}

// excerpts cuts long values to the part around their first difference.
func excerpts(a, b *string) (*string, *string) {
	same := 0
	for a != nil && b != nil && same < min(len(*a), len(*b)) && (*a)[same] == (*b)[same] {
		same++
	}
	from := max(same-job.MaxValueBytes/2, 0)
	return excerpt(a, from), excerpt(b, from)
}

func excerpt(value *string, from int) *string {
	if value == nil {
		return nil
	}
	text := *value
	if len(text) <= job.MaxValueBytes {
		return new(strings.Clone(text))
	}
	to := min(from+job.MaxValueBytes, len(text))
	for from > 0 && !utf8.RuneStart(text[from]) {
		from--
	}
	for to < len(text) && !utf8.RuneStart(text[to]) {
		to--
	}
	return new(strings.Repeat("…", min(from, 1)) + strings.Clone(text[from:to]) + strings.Repeat("…", min(len(text)-to, 1)))
}

func (f finding) difference() job.Difference {
	table := f.shard.Source
	d := job.Difference{Kind: f.kind, Key: map[string]string{}, Columns: append([]job.ColumnValues{}, f.columns...)}
	parts := f.key.Parts(nil, len(table.Key))
	for i, c := range table.KeyColumns() {
		d.Key[c.Name] = sqlvalue.Display(&c, parts[i])
	}
	return d
}
