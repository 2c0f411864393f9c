package document

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
)

// Names spells the names of a table's documents, and reads them back.
type Names struct {
	table *change.Table
	// Fixed is the text before, between and after the values of columns.
	Fixed   []string
	columns []int
	// plain says that values are not escaped, since somebody else spells the same names.
	plain bool
}

// NewNames follows a mapping's Layout.Key. Without one, a name is the prefix and the key's values with colons between them.
func NewNames(m sink.Mapping, prefix string) (*Names, *fault.Fault) {
	n := &Names{table: m.Source, plain: m.Layout.Evict}
	if m.Layout.Key == "" {
		n.Fixed, n.columns = slices.Concat([]string{prefix}, slices.Repeat([]string{":"}, len(m.Source.Key)-1), []string{""}), m.Source.Key
		return n, nil
	}
	fixed, columns := m.Layout.Key.Split(m.Into)
	n.Fixed = fixed
	for _, name := range columns {
		i := m.Source.ColumnIndex(name)
		if n.columns = append(n.columns, i); i < 0 {
			return nil, fault.New("correct the rule's key, or give the table a rule of its own", "key names the column %s, which the table does not have", name)
		}
	}
	if n.plain {
		return n, nil
	}
	if !n.OneToOne() {
		var keys []string
		for _, c := range m.Source.KeyColumns() {
			keys = append(keys, "{"+c.Name+"}")
		}
		return nil, fault.New("have it name "+strings.Join(keys, " and ")+" once, and no other column", "key %q does not spell out the table's key", m.Layout.Key)
	}
	for i := range len(n.columns) - 1 {
		if r := n.after(i); r == utf8.RuneError || r == '%' || unicode.IsLetter(r) || unicode.IsDigit(r) {
			return nil, fault.New("put a sign such as : or _ after it", "key %q does not show where the value of %s ends", m.Layout.Key, columns[i])
		}
	}
	return n, nil
}

// OneToOne reports whether a name holds the row's key, and no other value.
func (n *Names) OneToOne() bool {
	return slices.Equal(slices.Sorted(slices.Values(n.columns)), slices.Sorted(slices.Values(n.table.Key)))
}

// Columns returns those that a name is made of.
func (n *Names) Columns() []int { return n.columns }

func (n *Names) after(place int) rune {
	r, _ := utf8.DecodeRuneInString(n.Fixed[place+1])
	return r
}

// OfKey is for names that are OneToOne.
func (n *Names) OfKey(key change.Key) string {
	if name, unfit := unfitName(n.table, key); unfit {
		return name
	}
	parts := key.Parts(nil, len(n.table.Key))
	return n.spell(func(column int) string { return parts[slices.Index(n.table.Key, column)] })
}

// OfRow is for a row that has a value in each of Columns.
func (n *Names) OfRow(row change.Row) string {
	return n.spell(func(column int) string { return row[column].Text })
}

// spell escapes, in every value but the last, the sign that ends it.
func (n *Names) spell(value func(column int) string) string {
	var name strings.Builder
	for place, column := range n.columns {
		name.WriteString(n.Fixed[place])
		text := Text(&n.table.Columns[column], value(column))
		if n.plain || place == len(n.columns)-1 {
			name.WriteString(text)
			continue
		}
		end := n.after(place)
		for _, r := range text {
			if r != end && r != '%' {
				name.WriteRune(r)
				continue
			}
			for _, b := range utf8.AppendRune(nil, r) {
				fmt.Fprintf(&name, "%%%02X", b)
			}
		}
	}
	name.WriteString(n.Fixed[len(n.columns)])
	return name.String()
}

// Key undoes OfKey, and reports false for what is the name of no key.
func (n *Names) Key(name string) (change.Key, bool) {
	if !n.OneToOne() {
		return "", false
	}
	parts, rest := make([]string, len(n.columns)), strings.TrimPrefix(name, n.Fixed[0])
	for place, column := range n.columns {
		var text string
		if place == len(n.columns)-1 {
			text = strings.TrimSuffix(rest, n.Fixed[place+1])
		} else if text, rest, _ = strings.Cut(rest, n.Fixed[place+1]); !n.plain {
			text, _ = url.PathUnescape(text) // the way back shows any error
		}
		value, fits := parse(&n.table.Columns[column], text)
		if !fits {
			return "", false
		}
		parts[slices.Index(n.table.Key, column)] = value
	}
	key := change.NewKey(parts...)
	return key, n.OfKey(key) == name
}
