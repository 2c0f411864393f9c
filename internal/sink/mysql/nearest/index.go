package nearest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
)

const (
	// shortKeyBytes is the limit for one column of an index in InnoDB's older formats.
	shortKeyBytes = 767
	maxColumns    = 1017
	// autoIndex is the name of the index that an AUTO_INCREMENT column may need.
	autoIndex = "freedoor_auto"
)

// keyLimits returns the most bytes of one column of an index, and of all its columns.
func (t *Target) keyLimits() (each, all int) {
	all = min(t.pageSize(), 16384) * 3 / 16
	if t.server["innodb_large_prefix"] == "OFF" {
		return shortKeyBytes, all
	}
	return all, all
}

func (t *Target) hasChecks() bool { return t.has(80016, 100201) }

func (d *draft) omit(p *part) {
	d.note("%s is left out", p.label())
	p.kind = omitted
}

// fitIndexes comes before fitCollations, since a unique index may become a plain one.
func (d *draft) fitIndexes() {
	for _, p := range d.all(primaryKey, uniqueKey, plainIndex, fulltextIndex, spatialIndex, vectorIndex) {
		lacking := p.kind == vectorIndex && !d.target.has(never, 110700) ||
			p.functional() && !d.target.has(80013, never) ||
			d.target.has(80000, never) && d.hasCutGeometry(p)
		if lacking {
			d.omit(p)
			continue
		}
		d.fitIndexOptions(p)
		// MariaDB hashes a unique key of any length.
		if p.kind == plainIndex || p.kind == uniqueKey && !d.target.has(never, 100403) {
			d.shorten(p)
		}
	}
	if !d.alters {
		d.indexAutoIncrement()
	}
}

// hasCutGeometry reports whether an index has the first bytes of a geometry. Before MySQL 8, that needs no prefix.
func (d *draft) hasCutGeometry(p *part) bool {
	implied := p.kind != spatialIndex && (d.target.fromMariaDB || d.target.fromVersion < 80000)
	return p.kind != primaryKey && slices.ContainsFunc(p.keyParts(), func(k keyPart) bool {
		c := d.sourceColumn(k.column)
		return c.IsGeometry() && (k.prefix > 0 || implied)
	})
}

func (d *draft) fitIndexOptions(p *part) {
	t := d.target
	if d.source.Engine != "" { // these would mean something else to InnoDB
		p.rest.remove("USING HASH", 0)
		p.rest = slices.DeleteFunc(p.rest, func(word string) bool { return strings.HasPrefix(word, "KEY_BLOCK_SIZE=") })
	}
	if i := max(p.rest.index("INVISIBLE"), p.rest.index("IGNORED")); i >= 0 {
		d.fitInvisibility(p, i)
	}
	parser := unquote(p.rest.after("WITH PARSER"))
	if t.server.MariaDB() && (strings.EqualFold(parser, "ngram") || strings.EqualFold(parser, "mecab")) {
		p.rest.remove("WITH PARSER", 1)
		d.note("%s goes without the parser %s", p.label(), parser)
	}
}

// fitInvisibility takes the place of the word that hides an index from the optimizer.
func (d *draft) fitInvisibility(p *part, at int) {
	var word string
	switch {
	case d.target.has(80000, never):
		word = "INVISIBLE"
	case d.target.has(never, 100600):
		word = "IGNORED"
	}
	if strings.EqualFold(p.rest[at], word) {
		return
	}
	p.rest = slices.Delete(p.rest, at, at+1) // it may be in a comment that the target skips
	if word == "" {
		d.note("%s is visible", p.label())
		return
	}
	p.rest = append(p.rest, word)
}

// partBytes returns the size of a column in an index, and whether a prefix can shorten it.
func (d *draft) partBytes(k keyPart) (size int, isString bool) {
	c := d.sourceColumn(k.column)
	switch {
	case k.prefix > 0:
		return k.prefix * d.characterBytes(c), true
	case c.Unbounded() && (strings.HasSuffix(c.Type, "text") || strings.HasSuffix(c.Type, "blob")):
		return 1 << 16, true
	case d.stringBytes(c) > 0:
		return d.stringBytes(c), true
	default:
		return fixedBytes(c), false
	}
}

// cut returns an index's columns, with prefixes that bring it within the target's limits.
func (d *draft) cut(p *part) []keyPart {
	each, room := d.target.keyLimits()
	parts := p.keyParts()
	total, stringCount := 0, 0
	for _, k := range parts {
		size, isString := d.partBytes(k)
		if isString {
			total += min(size, each)
			stringCount++
		} else {
			room -= size
		}
	}
	if total > room && stringCount > 0 {
		each = min(each, room/stringCount)
	}
	for i, k := range parts {
		if size, isString := d.partBytes(k); isString && size > each {
			parts[i].prefix = each / d.characterBytes(d.sourceColumn(k.column))
		}
	}
	return parts
}

// shorten is for an index that may be too long. Prefixes of different values may be equal, so it cannot stay unique.
func (d *draft) shorten(p *part) {
	parts := d.cut(p)
	if slices.Equal(parts, p.keyParts()) {
		return
	}
	d.note("%s is too long, and becomes a plain index on prefixes", p.label())
	p.setKeyParts(parts)
	p.rest.remove("UNIQUE", 0)
	p.rest.remove("USING HASH", 0)
	p.kind = plainIndex
}

// obstacle returns why no form of a new table can be made, if that is known without trying.
func (d *draft) obstacle() error {
	if d == nil {
		return nil
	}
	if count := len(d.all(column)); count > maxColumns {
		return fault.Errorf("it has %d columns, and InnoDB takes %d", count, maxColumns)
	}
	for _, key := range d.all(primaryKey) {
		if !slices.Equal(d.cut(key), key.keyParts()) {
			return fault.Errorf("its primary key is longer than the target allows, and a prefix would merge keys")
		}
	}
	return nil
}

// indexAutoIncrement is for a column that is not the first of any key in the statement, which only MyISAM allows.
func (d *draft) indexAutoIncrement() {
	columns := slices.Concat(d.all(column), d.present.all(column))
	i := slices.IndexFunc(columns, func(c *part) bool { return c.rest.has("AUTO_INCREMENT") })
	if i < 0 || d.startsIndex(columns[i].name) {
		return
	}
	d.addIndex("KEY " + change.QuoteName(autoIndex) + " (" + change.QuoteName(columns[i].name) + ")")
	d.note("%s gets an index of its own, and its AUTO_INCREMENT counts over the whole table", columns[i].label())
}

// startsIndex reports whether an index of the statement begins with these columns.
func (s *statement) startsIndex(names ...string) bool {
	is := func(k keyPart, name string) bool { return strings.EqualFold(k.column, name) }
	return slices.ContainsFunc(s.all(primaryKey, uniqueKey, plainIndex), func(p *part) bool {
		parts := p.keyParts()
		return len(parts) >= len(names) && slices.EqualFunc(parts[:len(names)], names, is)
	})
}

// fitConstraints comes after fitCollations, and so knows what has become of the columns.
func (d *draft) fitConstraints() {
	for _, p := range d.all(check) {
		enforcesAnyway := d.target.server.MariaDB() && p.rest.has("NOT ENFORCED")
		if !d.target.hasChecks() || enforcesAnyway || d.dependsOnLackingCollation(p.expression()) {
			d.omit(p)
		}
	}
	for _, p := range d.all(foreignKey) {
		// The two tables' columns would differ, and a child may spell its parent's key in another case.
		lacking := func(k keyPart) bool { return d.target.lacks(d.sourceColumn(k.column).Collation) }
		if slices.ContainsFunc(p.keyParts(), lacking) {
			d.omitForeignKey(p)
		}
	}
	for _, p := range d.all(primaryKey, uniqueKey, plainIndex, fulltextIndex) {
		d.fitToBytes(p)
	}
	for _, p := range d.all(other) {
		d.useStandIn(p)
		d.fitConstraintClause(p)
	}
}

// omitForeignKey keeps an index, by which cascades find their rows.
func (d *draft) omitForeignKey(p *part) {
	var names []string
	for _, k := range p.keyParts() {
		names = append(names, k.column)
	}
	d.omit(p)
	if !d.startsIndex(names...) && !d.present.startsIndex(names...) {
		d.addIndex("KEY " + p.rest[p.group()])
	}
}

// fitToBytes is for an index on text that has become bytes. A prefix then counts those.
func (d *draft) fitToBytes(p *part) {
	parts := p.keyParts()
	for i, k := range parts {
		c := d.sourceColumn(k.column)
		isBytes := d.becomesBytes(c)
		if isBytes && p.kind == fulltextIndex || k.column == "" && d.dependsOnLackingCollation(k.rest) {
			d.omit(p)
			return
		}
		if isBytes && k.prefix > 0 {
			parts[i].prefix *= d.characterBytes(c)
			p.setKeyParts(parts)
		}
	}
}

// fitConstraintClause respells the clauses that end a constraint. One that stayed would refuse the source's rows.
func (d *draft) fitConstraintClause(p *part) {
	t := d.target
	name := cmp.Or(p.rest.after("CHECK"), p.rest.after("CONSTRAINT"))
	ends := p.rest.at(0) == "DROP" || p.rest.has("NOT ENFORCED")
	understood := t.has(80016, never)
	if p.rest.has("CONSTRAINT") {
		understood = t.has(80019, never) || t.server.MariaDB() && p.rest.at(0) == "DROP"
	}
	if name == "" || understood {
		return
	}
	present := d.present.find(unquote(name), check, foreignKey, uniqueKey)
	switch {
	case present == nil || !ends:
		p.kind = omitted
	case present.kind == foreignKey:
		p.rest = words{"DROP", "FOREIGN", "KEY", name}
	case present.kind == uniqueKey:
		p.rest = words{"DROP", "INDEX", name}
	case t.server.MariaDB():
		p.rest = words{"DROP", "CONSTRAINT", name}
	default:
		p.rest = words{"DROP", "CHECK", name}
	}
}
