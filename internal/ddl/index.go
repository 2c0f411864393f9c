package ddl

import (
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
)

const primaryIndex = "PRIMARY"

// index is a new index. One that is not the primary key matters only because
// it may bring a hidden column.
type index struct {
	primary, unique, hash bool
	ifNotExists           bool
	parts                 []indexPart
}

type indexPart struct {
	column string // empty for an expression
	prefix int
}

// constraint takes an index or a constraint, if one comes next.
func (p *parser) constraint(a *alteration) bool {
	if p.accept("CONSTRAINT") {
		p.accept("IF NOT EXISTS")
		p.skipConstraintName()
	}
	switch {
	case p.at("PERIOD FOR"), p.contains("WITHOUT OVERLAPS"):
		p.fail("a PERIOD is not understood")
	case p.at("FOREIGN KEY", "CHECK", "FULLTEXT", "SPATIAL", "VECTOR INDEX", "VECTOR KEY"):
	case p.at("PRIMARY KEY", "UNIQUE", "INDEX", "KEY"):
		i := index{
			primary: p.at("PRIMARY KEY"), unique: p.at("UNIQUE"),
			hash: p.contains("USING HASH", "TYPE HASH"), ifNotExists: p.contains("IF NOT EXISTS"),
		}
		p.until("(")
		i.parts = p.indexParts()
		a.indexes = append(a.indexes, i)
	default:
		return false
	}
	return true
}

func (p *parser) skipConstraintName() {
	if !p.at("PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "REFERENCES") {
		p.next()
	}
}

func (p *parser) indexParts() []indexPart {
	var parts []indexPart
	for _, item := range p.list() {
		var part indexPart
		if !item.at("(") {
			part.column = item.name()
			if item.accept("(") {
				part.prefix = item.number()
			}
		}
		parts = append(parts, part)
	}
	return parts
}

// MariaDB keeps a unique index as a hash in a hidden column when it is too long
// for the engine and row format. Neither is known here, so this is the lowest limit.
const maxPlainIndex = 767

func (d *dialect) hashesLongIndexes() bool { return d.server.MariaDB && d.server.Version >= 100400 }

// mayHide reports whether the index may bring a hidden column.
func (d *dialect) mayHide(i index, table *change.Table) bool {
	if slices.ContainsFunc(i.parts, func(part indexPart) bool { return part.column == "" }) {
		return true
	}
	if !i.unique || !d.hashesLongIndexes() {
		return false
	}
	bytes := 0
	for _, part := range i.parts {
		if at := table.ColumnIndex(part.column); at >= 0 {
			bytes += d.indexBytes(&table.Columns[at], part.prefix)
		}
	}
	return i.hash || bytes > maxPlainIndex
}

// indexBytes is at least what a column takes in an index, or is over the limit.
func (d *dialect) indexBytes(c *change.Column, prefix int) int {
	const widestNumber = 32
	switch kind := c.Kind(); {
	case kind != change.Text && kind != change.Binary, c.Type == "uuid", strings.HasPrefix(c.Type, "inet"):
		return widestNumber
	case prefix > 0:
		return prefix * d.maxBytes(c.Charset)
	case c.Length > 0:
		return c.Length * d.maxBytes(c.Charset)
	default:
		return maxPlainIndex + 1
	}
}

// mayOutgrowIndex reports whether changing a column may turn a unique index
// that is already there, and unknown to us, into a hash.
func (d *dialect) mayOutgrowIndex(before, after *change.Column) bool {
	return d.hashesLongIndexes() && d.indexBytes(after, 0) != d.indexBytes(before, 0) &&
		(after.Kind() == change.Text || after.Kind() == change.Binary)
}
