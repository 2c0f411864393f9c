package readiness

import (
	"slices"
	"strconv"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/sink"
)

// checkReversible wants every write to the target to have exactly one meaning on the source, and to fit there.
func checkReversible(f *facts, r *Result) {
	noReverse := fault.Textf("give --no-reverse, to go without a way back")
	if len(f.Pipeline.From) > 1 {
		r.fail(fault.Textf("the pipeline has several sources, and a way back can lead to only one"), noReverse)
	}
	for _, s := range f.Pipeline.From {
		if s.ReadOnly {
			r.fail(fault.Textf("the source %s is read_only, so the way back may not write to it", s.Name), noReverse)
		}
	}
	for _, s := range f.sources {
		if s.variables.Legacy() {
			const cause = "the source %s is version %s, and the way back can only write to MySQL 5.7 or later"
			r.fail(fault.Textf(cause, s.Name, s.variables["version"]), noReverse)
		}
		filled := map[change.TableName]int{}
		for _, m := range s.Tables {
			filled[m.Into]++
		}
		for _, m := range s.Tables {
			cause := whyOneWay(m, filled[m.Into], f.target.copyOf(m))
			if !cause.IsZero() {
				r.fail(cause, noReverse)
			}
		}
		warnOfWayBack(f, s, r)
	}
}

// whyOneWay takes the number of tables that go into the copy. It returns zero if the copy can be copied back.
func whyOneWay(m sink.Mapping, shards int, copied *change.Table) fault.Text {
	name := m.Source.Name
	switch {
	case shards > 1 || m.ShardColumn != "" || m.DisjointKeys:
		return fault.Textf("%s merges shards, and a new row there belongs to none of them", m.Into)
	case m.Mode != route.Mirror:
		return fault.Textf("the copy of %s has mode: %s, and is no table of the same rows", name, m.Mode)
	case m.Transformed():
		return fault.Textf("%s has transforms, which cannot be undone", name)
	case copied == nil: // checkStructure says so
		return fault.Text{}
	}
	for _, own := range m.Source.Columns {
		cause := whyUnfit(m.Source, own, copied)
		if !cause.IsZero() {
			return cause
		}
	}
	for _, unique := range m.Source.Uniques {
		// The unique index that stands in for a primary key may be the copy's primary key.
		isKey := m.Source.NoPrimary && !copied.NoPrimary
		if !unique.Doubtful && !isKey && !slices.ContainsFunc(copied.Uniques, unique.Like) {
			const cause = "%s lacks the unique index %s, so it takes rows that %s refuses"
			return fault.Textf(cause, m.Into, unique.Name, name)
		}
	}
	return fault.Text{}
}

// whyUnfit is about a column that the target has only in the nearest form, which may hold more than the source's.
func whyUnfit(table *change.Table, own change.Column, copied *change.Table) fault.Text {
	at := copied.ColumnIndex(own.Name)
	if at < 0 {
		return fault.Text{}
	}
	other := copied.Columns[at]
	sameType := own.Type == other.Type && own.Length == other.Length && own.Charset == other.Charset
	switch {
	case !sameType:
		const cause = "the column %s is %s in %s, and takes values there that %s in %s cannot hold"
		return fault.Textf(cause, own.Name, typeOf(other), copied.Name, typeOf(own), table.Name)
	case own.Generated && !other.Generated:
		const cause = "the column %s is generated in %s, and takes any value in %s"
		return fault.Textf(cause, own.Name, table.Name, copied.Name)
	case own.Collation != other.Collation && isUnique(table, own.Name):
		const cause = "the key %s has the collation %s in %s, so two keys there may be one in %s"
		return fault.Textf(cause, own.Name, other.Collation, copied.Name, table.Name)
	default:
		return fault.Text{}
	}
}

func typeOf(c change.Column) string {
	if c.Length == 0 {
		return c.Type
	}
	return c.Type + "(" + strconv.Itoa(c.Length) + ")"
}

// isUnique reports whether a column is in the primary key or a unique index.
func isUnique(table *change.Table, column string) bool {
	isPart := func(part change.IndexPart) bool { return part.Column == column }
	return slices.Contains(table.Key, table.ColumnIndex(column)) ||
		slices.ContainsFunc(table.Uniques, func(u change.Unique) bool { return slices.ContainsFunc(u.Parts, isPart) })
}

// warnOfWayBack names what the way back works with, though not for every write.
func warnOfWayBack(f *facts, s *source, r *Result) {
	const packet = "max_allowed_packet"
	own, _ := strconv.Atoi(s.variables[packet])
	other, _ := strconv.Atoi(f.target.variables[packet])
	hasLargeValues := func(m sink.Mapping) bool {
		return slices.ContainsFunc(m.Source.Columns, func(c change.Column) bool { return c.Unbounded() })
	}
	if own < other && slices.ContainsFunc(s.Tables, hasLargeValues) {
		r.warn(fault.Textf("the target takes larger rows than %s, and such a row would stop the way back", s.title),
			onServer(&s.server, "SET GLOBAL "+packet+" = "+strconv.Itoa(other)+";"))
	}
	for _, m := range s.Tables {
		if m.Source.Engine != "" {
			const cause = "%s uses %s, which has no transactions, so a crash on the way back may leave it different"
			r.warn(fault.Textf(cause, m.Source.Name, m.Source.Engine),
				onServer(&s.server, "ALTER TABLE "+m.Source.Name.Quoted()+" ENGINE=InnoDB;"))
		}
	}
}
