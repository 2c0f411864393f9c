package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
)

// Infile is a table's LOAD DATA.
type Infile struct {
	// Tail is the statement from INTO on.
	Tail string
	// Guard must come before it, in the same transaction. It fails if a column has another character set than was
	// planned for, since that would take a field's bytes for other text. Its lock then keeps the table as it is.
	Guard   string
	columns []insertColumn
}

// Infile returns the table's LOAD DATA, unless that might do anything else than an INSERT of the same rows.
func (p *Plan) Infile() (_ Infile, ok bool) {
	special := p.OwnColumns || p.BetweenKeys || p.LooseKey || p.HasDocID() || p.Zones != nil || p.Shared != p.Source
	if special || p.Allow.Has(route.AllowTriggers) || len(p.Insert.columns) == 0 {
		return Infile{}, false
	}
	var fields, assignments []string
	converted := []string{"FALSE"}
	for i, c := range p.Insert.columns {
		conversion, ok := sqlvalue.InfileConversion(&p.Source.Columns[c.source], p.Stored[c.source])
		if !ok {
			return Infile{}, false
		}
		field := c.name
		if conversion != "" {
			field = fmt.Sprint("@field", i)
			assignments = append(assignments, c.name+"="+fmt.Sprintf(conversion, field))
		} else {
			converted = append(converted, "CHARSET(t."+c.name+")<>"+charsetSQL(p.Stored[c.source]))
		}
		fields = append(fields, field)
	}
	if p.ShardColumn != "" {
		assignments = append(assignments, ShardFilter(p.Mapping))
	}
	tail := " INTO TABLE " + p.Target.Name.Quoted() + sqlvalue.InfileFormat + " (" + strings.Join(fields, ",") + ")"
	if len(assignments) > 0 {
		tail += " SET " + strings.Join(assignments, ",")
	}
	// The sum overflows, which is an error. The join gives it a row, and reads none.
	const overflow = "SELECT ~0 + (%s) FROM (SELECT 1) one LEFT JOIN %s t ON FALSE"
	guard := fmt.Sprintf(overflow, strings.Join(converted, " OR "), p.Target.Name.Quoted())
	return Infile{Tail: tail, Guard: guard, columns: p.Insert.columns}, true
}

// charsetSQL lets the server name a column's character set, since utf8mb3 has two names.
func charsetSQL(c *change.Column) string {
	if c.Kind() != change.Text {
		return "'binary'"
	}
	return "CHARSET(_" + c.Charset + "'')"
}

// Fits reports whether a line can spell a row.
func (f Infile) Fits(row change.Row) bool {
	return !slices.ContainsFunc(f.columns, func(c insertColumn) bool { return !c.encoder.FitsInfile(row[c.source]) })
}

// AppendLine appends a whole row.
func (f Infile) AppendLine(dst []byte, row change.Row) []byte {
	for _, c := range f.columns {
		dst = sqlvalue.AppendField(dst, row[c.source])
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}
