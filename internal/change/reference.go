package change

import (
	"slices"
	"strings"
)

// Reference is the rows of a table that refer to some parents.
type Reference struct {
	Table *Table
	// Columns are those of the foreign key, and Values the parents', packed as Keys are.
	Columns []int
	Values  []Key
}

// Referring returns the table cut down to the reference's columns, which are its key.
func (r Reference) Referring() *Table {
	return (&Table{Name: r.Table.Name, Columns: r.Table.Columns, Key: r.Columns}).KeysOnly()
}

// KeyOfValues packs values. It reports false if one is NULL, and so refers to nothing.
func KeyOfValues(values Row) (Key, bool) {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = v.Text
	}
	return NewKey(parts...), !slices.ContainsFunc(values, func(v Value) bool { return v.State != Present })
}

// Matcher returns a test that passes every row which a server would find for the
// reference. Only a server knows its collations, so the test also passes any text but printable ASCII.
func (r Reference) Matcher() func(Row) bool {
	loose := func(parts []string) (key Key, sure bool) {
		for i, column := range r.Columns {
			if c := &r.Table.Columns[column]; c.Kind() == Text {
				if strings.ContainsFunc(parts[i], func(r rune) bool { return r < ' ' || r > '~' }) || strings.Contains(c.Collation, "_roman_") {
					return "", false
				}
				parts[i] = strings.ToLower(strings.TrimRight(parts[i], " "))
			}
		}
		return NewKey(parts...), true
	}
	keys, unsure := make(map[Key]bool, len(r.Values)), false
	for _, value := range r.Values {
		key, sure := loose(value.Parts(nil, len(r.Columns)))
		keys[key], unsure = true, unsure || !sure
	}
	return func(row Row) bool {
		parts := make([]string, len(r.Columns))
		for i, column := range r.Columns {
			if parts[i] = row[column].Text; row[column].State == Null {
				return false
			}
		}
		key, sure := loose(parts)
		return unsure || !sure || keys[key]
	}
}
