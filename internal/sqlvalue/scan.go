package sqlvalue

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
)

// Select returns the expression that reads the stored column in the form of the
// column as, which may be itself. A plain SELECT would round a FLOAT, pad a
// ZEROFILL, and give labels and raw bits for ENUM, SET and BIT.
func Select(stored, as *change.Column) string {
	name := change.QuoteName(stored.Name)
	switch as.Kind() {
	case change.Float:
		return name + "*1e0"
	case change.Decimal:
		return fmt.Sprintf("CAST(%s AS DECIMAL(65,%d))", name, as.Scale)
	case change.Enum, change.Set:
		if !SameLabels(as, stored) {
			return labelNumber(name, as)
		}
		return "CAST(" + name + " AS UNSIGNED)"
	case change.Bit, change.Year:
		return "CAST(" + name + " AS UNSIGNED)"
	case change.Text:
		if stored.Charset != as.Charset {
			return "CONVERT(" + name + " USING " + as.Charset + ")"
		}
	case change.DateTime, change.Timestamp:
		if stored.Scale != as.Scale {
			return fmt.Sprintf("CAST(%s AS DATETIME(%d))", name, as.Scale)
		}
	case change.Time:
		if stored.Scale != as.Scale {
			return fmt.Sprintf("CAST(%s AS TIME(%d))", name, as.Scale)
		}
	case change.Binary:
		if stored.Type == "uuid" || stored.Type == "inet4" || stored.Type == "inet6" {
			return "CAST(" + name + " AS BINARY)"
		}
	}
	return name
}

// labelNumber returns the number that the text of a column has among as's labels.
func labelNumber(name string, as *change.Column) string {
	text := "CONVERT(" + name + " USING utf8mb4) COLLATE utf8mb4_bin"
	terms := make([]string, len(as.Labels))
	for i, label := range as.Labels {
		if terms[i] = String(label); as.Kind() == change.Set {
			terms[i] = fmt.Sprintf("((FIND_IN_SET(%s, %s) > 0) << %d)", terms[i], text, i)
		}
	}
	if as.Kind() == change.Set {
		return strings.Join(terms, " | ")
	}
	return fmt.Sprintf("IF(%s IS NULL, NULL, FIELD(%s, %s))", name, text, strings.Join(terms, ", "))
}

// AppendFloat appends a FLOAT or DOUBLE in its one form.
func AppendFloat(dst []byte, f float64) []byte { return strconv.AppendFloat(dst, f, 'g', -1, 64) }

// Scan runs a query and hands each row to take, until take returns false. The
// values of a row share one allocation.
func Scan(ctx context.Context, q sqlx.QueryerContext, query string, take func(change.Row) bool) error {
	rows, err := q.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	var builder RowBuilder
	targets := make([]any, len(names))
	for i := range targets {
		targets[i] = (*scanner)(&builder)
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if !take(builder.Row()) {
			break
		}
	}
	return rows.Err()
}

// scanner takes the values of a row in turn from database/sql.
type scanner RowBuilder

var _ sql.Scanner = (*scanner)(nil)

func (s *scanner) Scan(value any) error {
	state := change.Present
	switch v := value.(type) {
	case nil:
		state = change.Null
	case []byte:
		s.Text = append(s.Text, v...)
	case int64:
		s.Text = strconv.AppendInt(s.Text, v, 10)
	case uint64:
		s.Text = strconv.AppendUint(s.Text, v, 10)
	case float64:
		s.Text = AppendFloat(s.Text, v)
	default:
		return fmt.Errorf("the driver returned a value as %T", value)
	}
	(*RowBuilder)(s).End(state)
	return nil
}
