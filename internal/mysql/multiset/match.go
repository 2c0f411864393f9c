package multiset

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/jsondoc"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
)

const (
	// longValue is the most bytes that a condition spells out where a hash of them will do.
	longValue = 64
	// One statement counts at most so many rows, or has about so many bytes.
	countedRows, countBytes = 200, 1 << 20
)

// Table is a source table's rows in a stored table. That is the same table, or one with the same names of columns.
type Table struct {
	as, stored *change.Table
	// filter is a condition that all the rows meet, or empty.
	filter  string
	columns []column
	// preferred are generated columns that choose among a row's copies.
	preferred []column
	// hash is nil unless the stored table has it.
	hash *rowHash
}

// column is one of the source's, with its stored counterpart.
type column struct {
	index    int
	from, to *change.Column
	encoder  sqlvalue.Encoder
	// digits is nil unless to is known to be a FLOAT(M,D) or DOUBLE(M,D).
	digits *sqlvalue.Digits
}

// New does no I/O.
func New(as, stored *change.Table, filter string) *Table {
	t := &Table{as: as, stored: stored, filter: filter}
	for i, c := range as.Columns {
		if !c.Generated {
			t.columns = append(t.columns, t.column(i))
		}
	}
	hash := newRowHash(as)
	spelledOtherwise := func(i int) bool { return !t.column(i).spelledAlike() }
	if stored.ColumnIndex(hash.name) >= 0 && !slices.ContainsFunc(hash.columns, spelledOtherwise) {
		t.hash = &hash
	}
	return t
}

func (t *Table) column(index int) column {
	from := &t.as.Columns[index]
	to := &t.stored.Columns[t.stored.ColumnIndex(from.Name)]
	return column{index: index, from: from, to: to, encoder: sqlvalue.NewEncoder(from, to)}
}

// Comparing returns a table whose rows must be equal in some further columns too, such as generated ones.
func (t Table) Comparing(columns []int) *Table {
	for _, i := range columns {
		if t.as.Columns[i].Generated {
			t.columns = append(slices.Clip(t.columns), t.column(i))
		}
	}
	return &t
}

// Preferring returns a table that changes first those copies of a row which also have its generated values.
// It goes by the columns that the stored table does not compute at each read.
func (t Table) Preferring(virtual func(column string) bool) *Table {
	t.preferred = nil
	for i, c := range t.as.Columns {
		if c.Generated && !virtual(t.column(i).to.Name) {
			t.preferred = append(t.preferred, t.column(i))
		}
	}
	return &t
}

// WithDigits returns a table that also finds the numbers which exceed the digits of their stored columns.
func (t Table) WithDigits(byName map[string]sqlvalue.Digits) *Table {
	t.columns = slices.Clone(t.columns)
	for i, c := range t.columns {
		digits, scaled := byName[c.to.Name]
		if scaled {
			t.columns[i].digits = &digits
		}
	}
	return &t
}

// spelledAlike reports whether the stored column prints each value as the source's does.
func (c column) spelledAlike() bool {
	if c.from.Kind() == change.JSON {
		return c.to.Kind() == change.JSON || c.to.Charset != ""
	}
	labelled := c.from.Kind() == change.Enum || c.from.Kind() == change.Set
	if labelled {
		return sqlvalue.SameLabels(c.from, c.to)
	}
	return c.from.Kind() == c.to.Kind() && c.from.Scale == c.to.Scale && c.from.Charset == c.to.Charset
}

// Match is the SQL that finds the copies of one row.
type Match struct {
	// Where finds them. It may also find rows whose numbers are equal and spelled otherwise: in a JSON document, or as
	// the two zeros of a FLOAT. Exact, unless it is empty, tells those apart.
	Where, Exact string
	// preferred has a condition for each generated value that some of the copies may lack.
	preferred []string
}

// First returns the end of an UPDATE or a DELETE of at most n copies.
func (m Match) First(n int64) string {
	best := m.preferred
	if m.Exact != "" {
		best = slices.Concat([]string{m.Exact}, best)
	}
	order := ""
	if len(best) > 0 {
		order = " ORDER BY (" + strings.Join(best, ") DESC,(") + ") DESC"
	}
	return fmt.Sprintf(" WHERE %s%s LIMIT %d", m.Where, order, n)
}

// Match takes a row whose values are Known.
func (t *Table) Match(row change.Row) Match {
	var where, exact []string
	if t.filter != "" {
		where = append(where, t.filter)
	}
	unfit := func(v change.Value) bool { return !sqlvalue.Fits(v.Text) }
	hashed := t.hash != nil && !slices.ContainsFunc(row, unfit)
	if hashed {
		where = append(where, fmt.Sprintf("%s=%d", change.QuoteName(t.hash.name), t.hash.of(t.as, row)))
	}
	for _, c := range t.columns {
		m := c.match(row[c.index], hashed)
		where = append(where, m.Where)
		if m.Exact != "" {
			exact = append(exact, m.Exact)
		}
	}
	if len(where) == 0 {
		return Match{Where: "TRUE"}
	}
	var preferred []string
	for _, c := range t.preferred {
		if row[c.index].State <= change.Null {
			preferred = append(preferred, c.match(row[c.index], true).Where)
		}
	}
	return Match{Where: strings.Join(where, " AND "), Exact: strings.Join(exact, " AND "), preferred: preferred}
}

// match is for one value. hashed says that the index does not need the column's strings.
func (c column) match(v change.Value, hashed bool) Match {
	name := change.QuoteName(c.to.Name)
	read := sqlvalue.Select(c.to, c.from)
	kind := c.from.Kind()
	switch {
	case v.State == change.Null: // IS NULL would find a zero date too
		return Match{Where: name + "<=>NULL"}
	case !sqlvalue.Fits(v.Text):
		return Match{Where: sameBytes(read, v.Text)}
	case kind == change.JSON:
		return c.matchJSON(v)
	case kind == change.Float:
		return c.matchFloat(v)
	case kind != c.to.Kind() || !indexable(c.to) || hashed && isString(c.to):
		return Match{Where: sameBytes(read, v.Text)}
	}
	equal := name + "=" + c.literal(v)
	if kind == change.Text || kind == change.Binary || kind == change.Enum { // = follows the collation
		equal += " AND " + sameBytes(read, v.Text)
	}
	return Match{Where: equal}
}

func (c column) literal(v change.Value) string { return string(c.encoder.Append(nil, v)) }

func (c column) matchFloat(v change.Value) Match {
	name := change.QuoteName(c.to.Name)
	m := Match{Where: name + "*1e0=" + c.literal(v)}
	// The plain comparison is for the index, where a server looks for the number as the column would store it.
	if c.to.Kind() == change.Float && (c.digits == nil || c.digits.Keep(c.to, v.Text)) {
		m.Where = name + "=" + c.literal(v) + " AND " + m.Where
	}
	switch v.Text {
	case "0":
		m.Exact = "ATAN2(" + name + ",-1)>0"
	case "-0":
		m.Exact = "ATAN2(" + name + ",-1)<0"
	}
	return m
}

// matchJSON allows for a document that has been read from MySQL 5.7, or is stored there. See LooseJSON.
func (c column) matchJSON(v change.Value) Match {
	name := change.QuoteName(c.to.Name)
	stored := "CONVERT(" + name + " USING utf8mb4)"
	text := jsondoc.Text(v.Text)
	exact := sameBytes(stored, text)
	equal := sameBytes(stored, jsondoc.AsIn57(text))
	if c.to.Kind() == change.JSON && json.Valid([]byte(text)) {
		equal = name + "=" + c.literal(v)
	}
	return Match{Where: "(" + exact + " OR " + equal + ")", Exact: exact}
}

func sameBytes(expression, text string) string {
	if len(text) > longValue {
		return fmt.Sprintf("SHA2(%s,256)='%x'", expression, sha256.Sum256([]byte(text)))
	}
	return fmt.Sprintf("CAST(%s AS BINARY)=X'%x'", expression, text)
}

// DeleteSQL deletes at most n copies of a row.
func (t *Table) DeleteSQL(row change.Row, n int64) string {
	return "DELETE " + t.Hint() + " FROM " + t.stored.Name.Quoted() + t.Match(row).First(n)
}

// Hint keeps a server from scanning for a row that has many copies. One that lacks the index or the hint ignores it.
func (t *Table) Hint() string {
	if strings.Contains(t.stored.Name.Name, "*/") {
		return ""
	}
	return "/*+ INDEX(" + change.QuoteName(t.stored.Name.Name) + " " + IndexName + ") */"
}

// HasVariants reports whether a row's copies differ in the columns that Preferring has chosen.
func (t *Table) HasVariants(ctx context.Context, q sqlx.QueryerContext, row change.Row) (has bool, _ error) {
	list := []string{"1"}
	for _, c := range t.preferred {
		name := change.QuoteName(c.to.Name)
		list = append(list, "CAST("+name+" AS BINARY) AS "+name)
	}
	variants := "SELECT DISTINCT " + strings.Join(list, ",") + " FROM " + t.stored.Name.Quoted()
	query := "SELECT COUNT(*)>1 FROM (" + variants + " WHERE " + t.Match(row).Where + ") AS variants"
	err := sqlx.GetContext(ctx, q, &has, query)
	return has, err
}

// Count returns how many copies of each row there are.
func (t *Table) Count(ctx context.Context, q sqlx.QueryerContext, rows []change.Row, looseJSON bool) ([]int64, error) {
	counts := make([]int64, len(rows))
	var selects []string
	size := 0
	for i, row := range rows {
		m := t.Match(row)
		if m.Exact != "" && !looseJSON {
			m.Where += " AND " + m.Exact
		}
		from := " FROM " + t.stored.Name.Quoted() + " WHERE " + m.Where
		if t.stored.HasGeometry() {
			from = " FROM (SELECT 1" + from + sqlvalue.Materialized + ") AS copies"
		}
		selects = append(selects, fmt.Sprintf("SELECT %d,COUNT(*)%s", i, from))
		size += len(from)
		if i < len(rows)-1 && len(selects) < countedRows && size < countBytes {
			continue
		}
		err := sqlvalue.Scan(ctx, q, strings.Join(selects, " UNION ALL "), func(result change.Row) bool {
			index, _ := strconv.Atoi(result[0].Text)
			counts[index], _ = strconv.ParseInt(result[1].Text, 10, 64)
			return true
		})
		if err != nil {
			return nil, err
		}
		selects = selects[:0]
		size = 0
	}
	return counts, nil
}
