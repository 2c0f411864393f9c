package nearest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
)

// replacementType returns the type that takes the place of one which the target lacks, or "".
func (t *Target) replacementType(dataType string) string {
	switch {
	case dataType == "uuid" && !t.has(never, 100700), dataType == "inet6" && !t.has(never, 100500):
		return "binary(16)"
	case dataType == "inet4" && !t.has(never, 101000):
		return "binary(4)"
	case dataType == "vector" && !t.has(90000, 110700):
		return "blob"
	case dataType == "json" && t.server.MariaDB():
		return "longtext"
	default:
		return ""
	}
}

func (d *draft) fitColumns() {
	for _, c := range d.all(column) {
		d.fitType(c)
		d.fitAttributes(c)
		d.fitDefault(c)
		d.fitGeneration(c)
	}
	for _, p := range d.all(other) {
		d.fitNewDefault(p)
	}
	if !d.alters && d.source.Engine != "" {
		d.makeRoom(d.target.maxRowBytes())
	}
}

// fitNewDefault leaves out a default that is set for a generated column. MariaDB keeps it and never uses it.
// MySQL 5.7 ignores it, and later ones refuse it.
func (d *draft) fitNewDefault(p *part) {
	generated := d.sourceColumn(unquote(p.rest.after("ALTER COLUMN"))).Generated
	if generated && p.rest.has("SET DEFAULT") && !d.target.server.MariaDB() {
		p.kind = omitted
	}
}

func (d *draft) fitType(c *part) {
	dataType, size := c.dataType()
	replacement := d.target.replacementType(dataType)
	switch {
	case dataType == "year" && size != 0 && size != 4 && !d.target.server.MariaDB():
		replacement = "year"
	case dataType == "geomcollection":
		c.rest[0] = "geometrycollection"
	}
	if replacement == "" {
		return
	}
	d.note("%s becomes %s, since the target lacks %s", c.label(), replacement, strings.ToLower(c.rest[0]))
	if dataType == "json" { // MariaDB takes the word for a checked longtext
		return
	}
	c.rest[0] = replacement
	if dataType != "year" { // the default is text, and the values are bytes
		d.dropDefault(c)
	}
}

var mariaDBTypeOption = regexp.MustCompile(`(?i)^(COMPRESSED|REF_SYSTEM_ID)(=|$)`)

func (d *draft) fitAttributes(c *part) {
	t := d.target
	if !t.has(80023, 100303) && c.rest.remove("INVISIBLE", 0) {
		d.note("%s is visible", c.label())
	}
	if !t.has(80003, never) && c.rest.remove("SRID", 1) {
		d.note("%s has no SRID", c.label())
	}
	if i := slices.IndexFunc(c.rest, mariaDBTypeOption.MatchString); i >= 0 && !t.server.MariaDB() {
		d.note("%s goes without %s", c.label(), c.rest[i])
		c.rest = slices.Delete(c.rest, i, i+1)
	}
	dataType, _ := c.dataType()
	floats := dataType == "float" || dataType == "double"
	if floats && t.has(80400, never) && c.rest.remove("AUTO_INCREMENT", 0) {
		d.note("%s goes without AUTO_INCREMENT", c.label())
	}
	inline := c.rest.after("CHECK")
	if inline != "" && (!t.hasChecks() || d.dependsOnLackingCollation(inline)) {
		d.dropInlineCheck(c)
	}
}

var (
	afterDefault = regexp.MustCompile(
		`(?i)^(ON|AUTO_INCREMENT|COMMENT|INVISIBLE|SRID|CHECK|COLLATE|NOT|NULL|FIRST|AFTER|/\*.*)$`)
	literal = regexp.MustCompile(
		`(?i)^(_\w+ ?)?([bxn]?` + quotedString + `|[-+ ]*\.?\d[\w.+-]*|NULL|TRUE|FALSE)$`)
	currentTime = regexp.MustCompile(`(?i)^(CURRENT_TIMESTAMP|NOW|LOCALTIME|LOCALTIMESTAMP) ?(\( ?\d? ?\))?$`)
)

// defaultValue returns the places of a column's default, which are equal if it has none.
func (p *part) defaultValue() (start, end int) {
	start = p.rest.index("DEFAULT") + 1
	if start == 0 {
		return 0, 0
	}
	end = start + 1
	for end < len(p.rest) && !afterDefault.MatchString(p.rest[end]) {
		end++
	}
	return start, end
}

// computedDefault returns a default that MySQL takes only as an expression, or "".
func (p *part) computedDefault() string {
	start, end := p.defaultValue()
	value := p.rest[start:end].String()
	dataType, _ := p.dataType()
	c := change.Column{Type: dataType}
	isLong := c.Unbounded() && !strings.HasSuffix(dataType, "char") && !strings.HasSuffix(dataType, "binary")
	isTime := c.Kind() == change.DateTime || c.Kind() == change.Timestamp
	isPlain := literal.MatchString(value) && !isLong || currentTime.MatchString(value) && isTime
	if isPlain || strings.EqualFold(value, "NULL") {
		return ""
	}
	return value
}

func (d *draft) fitDefault(c *part) {
	value := c.computedDefault()
	switch {
	case value == "", value[0] != '(' && !d.target.fromMariaDB: // only MariaDB does without parentheses
	case !d.target.has(80013, 100201), d.dependsOnLackingCollation(value):
		d.dropDefault(c)
	case !d.target.server.MariaDB() && (len(splitWords(value)) > 1 || value[0] != '('):
		start, end := c.defaultValue()
		c.rest = slices.Replace(c.rest, start, end, "("+value+")")
	}
}

// dropDefault loses no value, since every row is written whole.
func (d *draft) dropDefault(c *part) {
	start, end := c.defaultValue()
	if start == end || strings.EqualFold(c.rest[start], "NULL") {
		return
	}
	c.rest = slices.Delete(c.rest, start-1, end)
	d.note("%s has no default", c.label())
	d.resync = d.resync || d.alters && c.oldName == ""
}

func (d *draft) dropInlineCheck(c *part) {
	c.rest.remove("CHECK", 1)
	d.note("%s has no check", c.label())
}

func (d *draft) fitGeneration(c *part) {
	if c.expression() == "" {
		return
	}
	switch {
	case d.dependsOnLackingCollation(c.expression()), d.target.server.MariaDB() && d.inNewPrimaryKey(c):
		d.makeOrdinary(c)
	case d.target.server.MariaDB() && c.rest.remove("NOT NULL", 0):
		d.note("generated %s may be NULL", c.label())
	}
}

// makeOrdinary has a generated column take the source's values.
func (d *draft) makeOrdinary(c *part) {
	c.rest.remove("GENERATED ALWAYS AS", 1)
	c.rest.remove("VIRTUAL", 0)
	c.rest.remove("STORED", 0)
	d.note("%s is not generated, and takes the source's values", c.label())
	d.resync = d.resync || d.alters
	// No server stores a virtual column in place.
	if old := d.present.find(c.oldName, column); old != nil && old.rest.has("VIRTUAL") {
		d.parts = slices.Insert(d.parts, 0, parsePart("DROP COLUMN "+change.QuoteName(c.oldName)))
		c.head = words{"ADD", "COLUMN", change.QuoteName(c.name)}
		c.oldName = ""
	}
}

// fitRenames is for a target without RENAME COLUMN. The column is spelled out as it is there, with its default.
func (d *draft) fitRenames() {
	for _, p := range d.all(other) {
		old := p.rest.after("RENAME COLUMN")
		present := d.present.find(unquote(old), column)
		if present != nil && !d.target.has(80000, 100502) {
			*p = *parsePart("CHANGE COLUMN " + old + " " + p.rest.after("TO") + " " + present.rest.String())
		}
	}
}

// InnoDB keeps a row within half a page. It moves only a value that may pass 255 bytes out of that, and even then
// leaves one of up to 40 bytes, with its length.
const maxUnmovable, movableBytes = 255, 41

func (t *Target) maxRowBytes() int {
	const overhead = 200
	return min(t.pageSize(), 32768)/2 - overhead
}

// rowBytes returns the most that a column takes of its row.
func (d *draft) rowBytes(c *part) int {
	from := d.sourceColumn(c.name)
	size := d.stringBytes(from)
	switch {
	case from.Unbounded(), size > maxUnmovable:
		return movableBytes
	case size > 0:
		return size + 1
	default:
		return fixedBytes(from)
	}
}

var typeBytes = map[string]int{
	"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "bigint": 8, "float": 4, "double": 8,
	"year": 1, "date": 3, "time": 3, "timestamp": 4, "datetime": 5, "enum": 1, "uuid": 16, "inet6": 16, "inet4": 4,
}

// fixedBytes returns the size of a column that is no string. It is never too large.
func fixedBytes(c change.Column) int {
	digitBytes := func(digits int) int { return digits/9*4 + (digits%9+1)/2 }
	switch c.Kind() {
	case change.Decimal:
		return digitBytes(c.Length-c.Scale) + digitBytes(c.Scale)
	case change.Bit, change.Set:
		return (c.Length + len(c.Labels) + 7) / 8
	default:
		return typeBytes[c.Type] + digitBytes(c.Scale)
	}
}

// makeRoom turns short strings that have no index into long ones, the largest first, until every row fits a limit.
func (d *draft) makeRoom(limit int) {
	columns := d.all(column)
	total := 0
	for _, c := range columns {
		total += d.rowBytes(c)
	}
	slices.SortStableFunc(columns, func(a, b *part) int { return d.rowBytes(b) - d.rowBytes(a) })
	longTypes := map[string]string{"char": "text", "varchar": "text", "binary": "blob", "varbinary": "blob"}
	for _, c := range columns {
		dataType, _ := c.dataType()
		saved := d.rowBytes(c) - movableBytes
		if total <= limit || saved <= 0 || longTypes[dataType] == "" || d.indexed(c) {
			continue
		}
		total -= saved
		c.rest[0] = longTypes[dataType]
		d.note("%s becomes %s, so that every row fits InnoDB", c.label(), c.rest[0])
		d.fitDefault(c)
	}
}

func (d *draft) indexed(c *part) bool {
	keys := []kind{primaryKey, uniqueKey, plainIndex, foreignKey}
	covers := func(key *part) bool { return key.covers(c.name) || c.oldName != "" && key.covers(c.oldName) }
	return slices.ContainsFunc(slices.Concat(d.all(keys...), d.present.all(keys...)), covers)
}

// sourceColumn takes a column that only the target has for an INT.
func (d *draft) sourceColumn(name string) change.Column {
	if i := d.source.ColumnIndex(name); i >= 0 {
		return d.source.Columns[i]
	}
	return change.Column{Type: "int"}
}

// stringBytes returns the most bytes of a CHAR, a BINARY or a varying one, and 0 for any other type.
func (d *draft) stringBytes(c change.Column) int {
	if c.Kind() != change.Text && c.Kind() != change.Binary {
		return 0
	}
	return c.Length * d.characterBytes(c)
}

func (d *draft) characterBytes(c change.Column) int {
	return max(d.target.charsets.MaxBytes[c.Charset], 1)
}
