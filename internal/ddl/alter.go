package ddl

import (
	"strings"

	"github.com/freedoor/freedoor/internal/change"
)

// alteration is the clauses of one ALTER TABLE, sorted by what they do. The
// server does not run them one after another, and apply follows its rules.
type alteration struct {
	name, newName change.TableName

	drops     []columnClause
	renames   []columnClause
	columns   []columnClause // ADD, CHANGE and MODIFY, in order
	indexes   []index
	dropsKey  bool
	collation collationSpec
	convertTo collationSpec

	addsHidden  bool
	removesRows bool
	// partner is the other table of EXCHANGE PARTITION and MariaDB's CONVERT.
	partner     change.TableName
	partnerFate partnerFate
}

type partnerFate uint8

const (
	partnerKept partnerFate = iota
	partnerCreated
	partnerDropped
)

type columnClause struct {
	old  string // empty for ADD
	spec columnSpec
	// conditional is MariaDB's IF EXISTS, or IF NOT EXISTS for ADD.
	conditional bool
}

func newAlteration(name change.TableName) *alteration { return &alteration{name: name, newName: name} }

func (a *alteration) statement() Statement {
	return Statement{
		Kind: AlterTable, Tables: []change.TableName{a.name, a.newName, a.partner},
		RemovesRows: a.removesRows, alteration: a,
	}
}

func (p *parser) alterTable() Statement {
	p.accept("IF EXISTS")
	a := newAlteration(p.tableName())
	p.skipWait()
	// Partitioning ends a statement, with no comma before it.
	p = p.until("PARTITION BY", "REMOVE PARTITIONING")
	for !p.done() && !p.finalClause(a) {
		p.until(",").alterClause(a)
		p.next()
	}
	return a.statement()
}

// finalClause reads a clause that can only be the last, if one comes next.
// These may hold commas.
func (p *parser) finalClause(a *alteration) bool {
	switch {
	case p.accept("ADD PARTITION", "COALESCE PARTITION", "REORGANIZE PARTITION", "ANALYZE PARTITION",
		"CHECK PARTITION", "OPTIMIZE PARTITION", "REBUILD PARTITION", "REPAIR PARTITION", "UPGRADE PARTITIONING",
		"SECONDARY_LOAD", "SECONDARY_UNLOAD", "ORDER BY"):
		return true
	case p.accept("DROP PARTITION", "TRUNCATE PARTITION", "DISCARD", "IMPORT"):
	case p.accept("EXCHANGE PARTITION"):
		p.until("TABLE")
		p.next()
		a.partner = p.tableName()
	case p.accept("CONVERT PARTITION"):
		p.until("TABLE")
		p.next()
		a.partner, a.partnerFate = p.tableName(), partnerCreated
	case p.accept("CONVERT TABLE"):
		a.partner, a.partnerFate = p.tableName(), partnerDropped
	default:
		return false
	}
	a.removesRows = true
	return true
}

func (p *parser) alterClause(a *alteration) {
	switch {
	case p.accept("ADD"):
		p.addClause(a)
	case p.accept("DROP"):
		p.dropClause(a)
	case p.accept("CHANGE COLUMN", "CHANGE"):
		a.columns = append(a.columns, columnClause{conditional: p.accept("IF EXISTS"), old: p.columnName(), spec: p.columnSpec()})
	case p.accept("MODIFY COLUMN", "MODIFY"):
		clause := columnClause{conditional: p.accept("IF EXISTS"), spec: p.columnSpec()}
		clause.old = clause.spec.Name
		a.columns = append(a.columns, clause)
	case p.accept("RENAME COLUMN"):
		clause := columnClause{conditional: p.accept("IF EXISTS"), old: p.name()}
		p.accept("TO")
		clause.spec.Name = p.name()
		a.renames = append(a.renames, clause)
	case p.accept("RENAME INDEX", "RENAME KEY"):
	case p.accept("RENAME TO", "RENAME AS", "RENAME =", "RENAME"):
		a.newName = p.tableName()
	case p.accept("CONVERT TO"):
		for !p.done() {
			if !p.collationOption(&a.convertTo) {
				p.unexpected()
			}
		}
	case p.accept("ALTER"): // a default, visibility or enforcement
	case p.accept("FORCE", "ENABLE KEYS", "DISABLE KEYS", "WITH VALIDATION", "WITHOUT VALIDATION"):
	default:
		p.tableOptions(a)
	}
}

func (p *parser) addClause(a *alteration) {
	if p.accept("SYSTEM VERSIONING") {
		a.addsHidden = true
		return
	}
	p.accept("COLUMN")
	conditional := p.accept("IF NOT EXISTS")
	items := []*parser{p}
	if p.at("(") {
		items = p.list()
		p.expectEnd()
	}
	for _, item := range items {
		if !item.constraint(a) {
			a.columns = append(a.columns, columnClause{conditional: conditional, spec: item.columnSpec()})
		}
	}
}

func (p *parser) dropClause(a *alteration) {
	switch {
	case p.accept("PRIMARY KEY"):
		a.dropsKey = true
	case p.accept("INDEX", "KEY", "CONSTRAINT"):
		p.accept("IF EXISTS")
		a.dropsKey = a.dropsKey || strings.EqualFold(p.next().text, primaryIndex)
	case p.accept("FOREIGN KEY", "CHECK", "SYSTEM VERSIONING", "PERIOD FOR", "PERIOD IF EXISTS"):
	default:
		p.accept("COLUMN")
		a.drops = append(a.drops, columnClause{conditional: p.accept("IF EXISTS"), old: p.columnName()})
		p.accept("RESTRICT", "CASCADE")
		p.expectEnd()
	}
}
