// Package plan works out how the rows of one source table are written to its MySQL target: whether the
// target can take them, the SQL for them, and the checks that keep the server from changing a value silently.
//
// Start at Plan, which needs no connection. Cache reads the target's definitions and keeps a session's plans.
// Running the statements is left to package sqltx.
package plan

import (
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink"
)

// DocIDColumn is InnoDB's name for the column by which FULLTEXT indexes know a row. While a table has such an
// index, each new value must be above all earlier ones, and on MySQL by less than 65,535.
const DocIDColumn = "FTS_DOC_ID"

// Plan is a mapping with what is needed to write its rows. It does not change once it is in use.
type Plan struct {
	sink.Mapping
	// Refusal, if set, is why no row can be written. The fields below may then be zero.
	Refusal error
	Target  *change.Table
	// Shared is Source, without the columns that a two-way target lacks.
	Shared *change.Table
	// Reader finds the source table's rows on the target: in a history
	// the current versions, and in an audit only the keys.
	Reader *lookup.Table
	// Multiset takes the place of Reader if the source table has no key, and is otherwise nil.
	Multiset *multiset.Table
	// VagueDeletes says that a live delete does not tell which variant of such a row it took. MariaDB logs a
	// deleted row's stored columns as computed anew, in the deleting session's time zone.
	VagueDeletes bool
	// Stored has the target's column for each column of Shared, except in an audit.
	Stored []*change.Column
	// Insert is the statement for rows that have every value.
	Insert Insert
	// OwnColumns says that the target has columns which the source does not fill.
	OwnColumns bool
	// Enums are the source's ENUM columns.
	Enums []int

	// BetweenKeys says that the target is merged, and has no primary key while its shards change theirs.
	BetweenKeys bool
	// LooseKey says that the target may take two of the source's keys for one.
	LooseKey bool
	// ReadBack is nil if the target stores every value as it is, or refuses it.
	ReadBack *ReadBack
	// LaxReadBack gives the check of rows that were written outside strict mode. It is nil if none may be.
	LaxReadBack func() *ReadBack
	// Zones are the time zones in which to try a write. They are nil unless the writer's zone matters.
	Zones       []Zone
	floatDigits map[string]sqlvalue.Digits
}

// New returns a plan without the checks that only a writer needs. A target that is nil is missing.
func New(m sink.Mapping, target *change.Table) *Plan {
	p := &Plan{Mapping: m, Shared: m.Source, Target: target, Refusal: Check(m, target)}
	if p.Refusal != nil {
		return p
	}
	if m.Merges { // another shard may renumber the labels at any time, so they are written by name
		p.Target = withoutLabels(target)
	}
	p.BetweenKeys = BetweenKeys(m, target)
	p.Reader = newReader(m, p.Target)
	if m.Source.Keyless() {
		p.Multiset = multiset.New(m.Source, p.Target, ShardFilter(m))
	}
	var columns []insertColumn
	for i, from := range Written(m).Source.Columns {
		to := p.Reader.Stored(&from)
		p.Stored = append(p.Stored, to)
		if to.Generated {
			continue
		}
		encoder := sqlvalue.NewEncoder(&from, to)
		columns = append(columns, insertColumn{source: i, name: change.QuoteName(to.Name), encoder: encoder})
		if from.Kind() == change.Enum {
			p.Enums = append(p.Enums, i)
		}
	}
	_, p.LooseKey = LooseKeyColumn(m, p.Target)
	p.Insert = newInsert(p, columns)
	p.OwnColumns = slices.ContainsFunc(p.Target.Columns, func(c change.Column) bool {
		return !c.Generated && m.Source.ColumnIndex(c.Name) < 0 && !strings.EqualFold(c.Name, m.ShardColumn)
	})
	return p
}

// setDigits is for a plan that is not yet in use.
func (p *Plan) setDigits(digits map[string]sqlvalue.Digits) {
	p.floatDigits = digits
	if p.Multiset != nil {
		p.Multiset = p.Multiset.WithDigits(digits)
	}
}

// HasDocID reports whether the target numbers its rows for FULLTEXT indexes by a column, and not by itself.
func (p *Plan) HasDocID() bool { return p.Target.ColumnIndex(DocIDColumn) >= 0 }

func withoutLabels(table *change.Table) *change.Table {
	table = new(*table)
	table.Columns = slices.Clone(table.Columns)
	for i := range table.Columns {
		table.Columns[i].Labels = nil
	}
	return table
}

func newReader(m sink.Mapping, target *change.Table) *lookup.Table {
	switch m.Mode {
	case route.History:
		return lookup.ByAnyIndex(m.Source, target, ShardFilter(m), CurrentSQL)
	case route.Audit:
		return lookup.New(m.Source.KeysOnly(), target, ShardFilter(m))
	default:
		return lookup.New(m.Source, target, ShardFilter(m))
	}
}

// Same reports whether two whole rows are equal, as far as the target can tell.
// The second is the one that was read from the target.
func (p *Plan) Same(a, b change.Row) bool {
	for i := range a {
		if !p.SameAt(i, a[i], b[i]) {
			return false
		}
	}
	return true
}

// SameAt is Same for one column.
func (p *Plan) SameAt(column int, a, b change.Value) bool {
	if a == b || sqlvalue.Equal(&p.Shared.Columns[column], p.Stored[column], a, b) {
		return true
	}
	return p.MayRound(column) && p.isRounded(column, a, b)
}

// DiffersIn reports whether two rows, which may be partial, are known to differ in one of the columns.
func (p *Plan) DiffersIn(columns []int, a, b change.Row) bool {
	return slices.ContainsFunc(columns, func(i int) bool {
		return a[i].State <= change.Null && b[i].State <= change.Null && !p.SameAt(i, a[i], b[i])
	})
}

// Displayed returns a row with its values as people read them, which is also how an audit stores them.
func (p *Plan) Displayed(row change.Row) change.Row {
	shown := slices.Clone(row)
	for i, v := range row {
		if v.State == change.Present {
			shown[i].Text = sqlvalue.Display(&p.Source.Columns[i], v.Text)
		}
	}
	return shown
}
