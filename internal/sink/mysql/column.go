package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/ddl"
	"github.com/freedoor/freedoor/internal/sqlvalue"
)

// bareTableSQL stands in for SHOW CREATE TABLE, with columns and primary key only.
func bareTableSQL(table *change.Table) string {
	var lines []string
	for _, c := range table.Columns {
		lines = append(lines, columnSQL(c))
	}
	return "CREATE TABLE t (\n  " + strings.Join(append(lines, primaryKeySQL(table)), ",\n  ") + "\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
}

func primaryKeySQL(table *change.Table) string {
	var key []string
	for _, c := range table.KeyColumns() {
		part := change.QuoteName(c.Name)
		if strings.HasSuffix(c.Type, "text") || strings.HasSuffix(c.Type, "blob") {
			part += "(255)"
		}
		key = append(key, part)
	}
	return "PRIMARY KEY (" + strings.Join(key, ",") + ")"
}

func columnSQL(c change.Column) string { return definitionSQL(c, ddl.Clause{}) }

// definitionSQL spells out a column, with what only its clause knows.
func definitionSQL(c change.Column, clause ddl.Clause) string {
	parts := []string{change.QuoteName(c.Name), clause.Type, "", clause.Generation, "NOT NULL", clause.Attributes}
	// The size of text and bytes may follow from a character set that the clause leaves out.
	if clause.Type == "" || c.Charset != "" || strings.HasSuffix(c.Type, "binary") || strings.HasSuffix(c.Type, "blob") {
		parts[1] = typeSQL(c)
	}
	if c.Collation != "" {
		parts[2] = "COLLATE " + portable(c.Collation)
	}
	if c.Nullable {
		if parts[4] = "NULL"; clause.Generation != "" { // which MariaDB would refuse
			parts[4] = ""
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

func typeSQL(c change.Column) string {
	sql := c.Type
	switch {
	case c.Labels != nil:
		labels := make([]string, len(c.Labels))
		for i, label := range c.Labels {
			labels[i] = sqlvalue.String(label)
		}
		sql += "(" + strings.Join(labels, ",") + ")"
	case c.Kind() == change.Decimal:
		sql += fmt.Sprintf("(%d,%d)", c.Length, c.Scale)
	case c.Length+c.Scale > 0 || strings.HasPrefix(c.Type, "var"):
		sql += fmt.Sprintf("(%d)", c.Length+c.Scale)
	}
	if c.Unsigned {
		sql += " unsigned"
	}
	return sql
}

func sameType(a, b change.Column) bool { return typeSQL(a) == typeSQL(b) && a.Collation == b.Collation }

// sizeBits are the bits of an integer, and of the length of long text or bytes.
var sizeBits = map[string]int{
	"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64,
	"tinytext": 8, "text": 16, "mediumtext": 24, "longtext": 32, "tinyblob": 8, "blob": 16, "mediumblob": 24, "longblob": 32,
}

// holds reports whether a column keeps every value of another as it is, NULL aside.
func holds(to, from change.Column) bool {
	if to.Kind() != from.Kind() || to.Charset != from.Charset && to.Charset != "utf8mb4" {
		return false
	}
	switch to.Kind() {
	case change.Int:
		return sizeBits[to.Type] >= sizeBits[from.Type] && to.Unsigned == from.Unsigned || sizeBits[to.Type] > sizeBits[from.Type] && from.Unsigned
	case change.Decimal:
		return to.Scale >= from.Scale && to.Length-to.Scale >= from.Length-from.Scale && (!to.Unsigned || from.Unsigned)
	case change.Float:
		return to.Type == "double" || from.Type == "float"
	case change.Enum, change.Set:
		return !slices.ContainsFunc(from.Labels, func(label string) bool { return !slices.Contains(to.Labels, label) })
	case change.Text, change.Binary:
		return holdsString(to, from)
	default:
		return to.Length >= from.Length && to.Scale >= from.Scale
	}
}

func holdsString(to, from change.Column) bool {
	const widestCharacter = 4
	switch long := sizeBits[to.Type]; {
	case long > 0 && sizeBits[from.Type] > 0:
		return long > sizeBits[from.Type] || long == sizeBits[from.Type] && to.Charset == from.Charset
	case from.Length == 0:
		return to.Type == from.Type
	case long > 0:
		return from.Length*widestCharacter < 1<<long
	case to.Type == "binary": // which pads
		return from.Type == to.Type && to.Length == from.Length
	default: // CHAR drops trailing spaces
		return to.Length >= from.Length && (to.Type != "char" || from.Type == "char")
	}
}
