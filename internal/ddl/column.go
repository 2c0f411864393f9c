package ddl

import "github.com/freedoor/freedoor/internal/change"

// columnSpec is a column as a statement writes it. Its character set, and so
// its exact type, is settled only once the table's default is known. Until
// then Length also holds the n of TEXT(n).
type columnSpec struct {
	change.Column
	collation collationSpec
	primary   bool
	unique    bool
	versioned bool
	first     bool
	after     string
}

// columnSpec takes all that is left, as a column's name and definition.
func (p *parser) columnSpec() columnSpec {
	c := columnSpec{Column: change.Column{Name: p.columnName(), Nullable: true}}
	p.dataType(&c)
	saysNull := false
	for !p.done() {
		switch {
		case p.accept("NULL"):
			c.Nullable, saysNull = true, true
		case p.accept("NOT NULL", "AUTO_INCREMENT"):
			c.Nullable = false
		case p.accept("SERIAL DEFAULT VALUE"):
			c.Nullable, c.unique = false, true
		case p.accept("UNSIGNED", "ZEROFILL"):
			c.Unsigned = c.Kind() != change.Year
		case p.accept("PRIMARY KEY", "KEY"):
			c.primary = true
		case p.accept("UNIQUE KEY", "UNIQUE"):
			c.unique = true
		case p.at("GENERATED ALWAYS AS (", "AS ("):
			p.until("(")
			p.skip()
			c.Generated = true
		case p.accept("WITH SYSTEM VERSIONING"):
			c.versioned = true
		case p.accept("FIRST"):
			c.first = true
		case p.accept("AFTER"):
			c.after = p.name()
		case !p.charsetAttribute(&c.collation) && !p.skipAttribute():
			p.unexpected()
		}
	}
	if c.Type == "timestamp" && !saysNull && !p.nullableTimestamps() && (!c.Generated || !p.server.MariaDB) {
		c.Nullable = false
	}
	return c
}

func (p *parser) charsetAttribute(spec *collationSpec) bool {
	switch {
	case p.accept("BINARY"):
		spec.binary = true
	case p.accept("ASCII"):
		spec.charset = "latin1"
	case p.accept("UNICODE"):
		spec.charset = "ucs2"
	case p.accept("BYTE"):
		spec.charset = binaryCharset
	default:
		return p.collationOption(spec)
	}
	return true
}

// skipAttribute passes an attribute that a change.Column does not hold.
func (p *parser) skipAttribute() bool {
	switch {
	case p.accept("SIGNED", "VIRTUAL", "STORED", "PERSISTENT", "VISIBLE", "INVISIBLE", "ENFORCED", "NOT ENFORCED",
		"NOT SECONDARY", "ENABLE", "WITHOUT SYSTEM VERSIONING", "MATCH FULL", "MATCH PARTIAL", "MATCH SIMPLE"):
	case p.accept("COMMENT", "COLUMN_FORMAT", "STORAGE", "SRID", "CHECK", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
		p.accept("=")
		p.skip()
	case p.accept("DEFAULT"):
		p.skipValue()
	case p.accept("ON UPDATE", "ON DELETE"):
		if !p.accept("SET NULL", "SET DEFAULT", "NO ACTION") {
			p.skipValue()
		}
	case p.accept("CONSTRAINT"):
		p.skipConstraintName()
	case p.accept("REFERENCES"):
		p.tableName()
		if p.at("(") {
			p.skip()
		}
	default:
		return p.engineOption() || p.accept("COMPRESSED")
	}
	return true
}

// skipValue passes a literal, a call or an expression in parentheses. Outside
// parentheses only its first word can be other than a number, as in -1.5e-3,
// _latin1 'a' 'b' and NOW(6).
func (p *parser) skipValue() {
	if p.accept("NEXT VALUE FOR", "PREVIOUS VALUE FOR") {
		p.tableName()
		return
	}
	p.skip()
	for !p.done() && (!p.peek().isName() || p.peek().isNumber()) {
		p.skip()
	}
}
