package sqlvalue

import (
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/jsondoc"
)

// InfileFormat is the clause of LOAD DATA for the fields that AppendField writes. They keep their own bytes,
// which the server checks against each column's character set, and does not convert.
const InfileFormat = ` CHARACTER SET binary FIELDS TERMINATED BY '\t' ESCAPED BY '\\' LINES TERMINATED BY '\n'`

// InfileConversion returns the SQL that makes a column's value of a field, with %s for the field. It is empty if the
// column takes the field as it is. ok is false unless LOAD DATA is known to store what the literal would.
func InfileConversion(from, to *change.Column) (conversion string, ok bool) {
	if from.Type != to.Type || from.Charset != to.Charset {
		return "", false
	}
	switch from.Kind() {
	case change.Enum, change.Set: // as text, the number would be taken for a label
		return "CAST(%s AS UNSIGNED)", SameLabels(from, to)
	case change.Bit, change.Year: // and here for bytes, or 0 for the year 2000
		return "CAST(%s AS UNSIGNED)", true
	case change.JSON:
		return "CONVERT(%s USING utf8mb4)", true
	case change.Binary:
		return "", strings.HasSuffix(from.Type, "binary") || strings.HasSuffix(from.Type, "blob")
	default:
		return "", true
	}
}

// FitsInfile reports whether a field can spell a value. The types inside a JSON document may need SQL.
func (e Encoder) FitsInfile(v change.Value) bool {
	return e.form != document || jsondoc.IsPlain(v.Text)
}

// fieldEscapes has the letter that follows a backslash in place of a byte, or 0.
var fieldEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n'}

// AppendField appends a value that is present or NULL, in InfileFormat.
func AppendField(dst []byte, v change.Value) []byte {
	if v.State == change.Null {
		return append(dst, `\N`...)
	}
	start := 0
	for i := range len(v.Text) {
		if escape := fieldEscapes[v.Text[i]]; escape != 0 {
			dst = append(dst, v.Text[start:i]...)
			dst = append(dst, '\\', escape)
			start = i + 1
		}
	}
	return append(dst, v.Text[start:]...)
}
