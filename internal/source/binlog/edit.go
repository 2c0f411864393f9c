package binlog

import (
	"cmp"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

// SchemaChange is a statement that concerns followed tables.
type SchemaChange struct {
	SQL string
	// Tables are their definitions from here on.
	Tables []Definition
	Edits  []Edit
	// Created are those of them that began here, with no rows.
	Created []change.TableName
	// Logged is set with Edits, unless the change is not in the binlog.
	Logged ddl.Logged
	// Lax says that the statement may have cut values to fit.
	Lax bool
}

// Edit is what became of one followed table. Old is nil if it is new among them,
// and New if it has left. A definition that is unknown has only its name.
type Edit struct {
	Old, New *change.Table
	// Like is the followed table of which New is an empty copy, if there is one.
	Like    *change.Table
	Clauses []ddl.Clause
	// Emptied is a TRUNCATE, and Unlogged says that New may have any rows.
	Emptied, Unlogged bool
	// Partitions are those whose rows have left the table.
	Partitions []string
	// Rebuilt says that New was the shadow table of an online schema change, and Exchanged that
	// all the rows of Old have gone into a partition of another table.
	Rebuilt, Exchanged bool
	// Swapped says that New has taken the place of Old, and was not named as its shadow.
	Swapped bool
	// Rewritten says that an Unlogged edit can have changed dates and generated columns, and nothing else.
	Rewritten bool
	// RenamedTo is the name under which a table that has left lives on. It is zero if the table was dropped.
	RenamedTo change.TableName
}

// edits returns what a statement is about to do. Each New has only its name.
func (h *history) edits(s ddl.Statement) (edits []Edit) {
	if len(s.Renames()) > 0 {
		return h.renameEdits(s)
	}
	names := s.Tables
	if dropsSchema(s) {
		for _, d := range h.dropAll(s.Schema) {
			names = append(names, d.Name)
		}
	}
	if s.Kind != ddl.AlterTable && s.Kind != ddl.Truncate {
		edits = h.replacedEdits(names, s.Kind == ddl.CreateTable)
	}
	for _, name := range slices.DeleteFunc(slices.Clone(names), h.ignores) {
		old, named := h.known(name), &change.Table{Name: name}
		switch {
		case s.Kind == ddl.Truncate:
			edits = append(edits, Edit{Old: old, New: named, Emptied: true})
		case s.Kind == ddl.AlterTable && name == s.Subject():
			e := Edit{Old: old, New: named, Clauses: s.Clauses(), Unlogged: s.RemovesRows}
			e.Emptied, e.Partitions = s.RemovedRows().All, s.RemovedRows().Partitions
			if !s.RemovesRows && (s.MayClearDates(old) || s.MayRecompute(old)) {
				e.Unlogged, e.Rewritten = true, true
			}
			// Without a key, a resync would have to delete each row that it mends, so the copy computes them too.
			if s.MayRecompute(old) && s.ForcesCopy() && old.Keyless() && e.Clauses != nil {
				e.Clauses = append(e.Clauses, ddl.Clause{Op: ddl.Option, SQL: ddl.AlgorithmCopy})
			}
			edits = append(edits, e)
		case s.Kind == ddl.AlterTable: // the other side of a partition
			edits = append(edits, Edit{Old: old, New: named, Unlogged: true, Exchanged: true})
		case h.tables[name] == nil: // a DROP IF EXISTS must not take a table of the target's own
		case s.Kind != ddl.CreateTable || s.RemovesRows:
			edits = append(edits, Edit{Old: old})
		}
		if s.Kind == ddl.CreateTable && (s.RemovesRows || h.tables[name] == nil) {
			created := Edit{New: named, Clauses: s.Clauses()}
			if !h.ignores(s.Like()) {
				created.Like = h.tables[s.Like()]
			}
			edits = append(edits, created)
		}
	}
	return edits
}

// replacedEdits is for an online schema change that renamed a table away, and then never renamed its shadow into
// place. That shows when the table is dropped under its new name, or its old name is created again. The followed
// table is dropped at that point.
func (h *history) replacedEdits(names []change.TableName, created bool) (edits []Edit) {
	for oldName, table := range h.tables {
		name, replaced := route.Replaced(oldName)
		if !replaced || !h.ignores(oldName) || h.ignores(name) || h.tables[name] != nil {
			continue
		}
		if created && slices.Contains(names, name) || !created && slices.Contains(names, oldName) {
			old := *table
			old.Name = name
			edits = append(edits, Edit{Old: &old})
		}
	}
	return edits
}

// renameEdits goes by where each table ends up, whatever names it has on the way.
func (h *history) renameEdits(s ddl.Statement) (edits []Edit) {
	var none change.TableName
	// origins maps a name to the one that its table had before the statement, and ends maps the other way.
	origins, ends := map[change.TableName]change.TableName{}, map[change.TableName]change.TableName{}
	for _, r := range s.Renames() {
		origin := cmp.Or(origins[r.From], r.From)
		origins[r.From] = none
		origins[r.To] = origin
		ends[origin] = r.To
	}
	for _, name := range slices.DeleteFunc(slices.Clone(s.Tables), h.ignores) {
		origin, named := origins[name], &change.Table{Name: name}
		leaves := ends[name] != none && h.ignores(ends[name])
		if origin != none && h.ignores(origin) { // as an online schema change ends
			e := Edit{New: named, Clauses: slices.Concat(h.pending[origin].Pending, s.Clauses()), Unlogged: true}
			e.Rebuilt = len(h.pending[origin].Pending) > 0
			if leaves {
				shadowed, _ := route.Shadowed(origin)
				e.Old, e.Swapped = h.known(name), shadowed != name
			}
			edits = append(edits, e)
			continue
		}
		// A table may be renamed away in one statement, and its shadow renamed into place in the next. It is kept.
		if _, replaced := route.Replaced(ends[name]); leaves && (!replaced || origin != none) {
			e := Edit{Old: h.known(name)}
			if ends[name].Schema != change.RetlSchema { // which is how a freedoor that writes here drops a table
				e.RenamedTo = ends[name]
			}
			edits = append(edits, e)
		}
		if origin != none {
			edits = append(edits, Edit{Old: h.known(origin), New: named, Clauses: s.Clauses()})
		}
	}
	return edits
}

// ignores reports whether a table is not copied. The retl schema is followed, but never copied.
func (h *history) ignores(name change.TableName) bool {
	return name.Schema == change.RetlSchema || !h.follows(name)
}

// known returns a table's definition, or one that has only its name.
func (h *history) known(name change.TableName) *change.Table {
	return cmp.Or(h.tables[name], &change.Table{Name: name})
}

// completeEdits gives the edits the definitions that their statement has made, as far as they are known.
func (h *history) completeEdits(edits []Edit, unknown []change.TableName) {
	for i, e := range edits {
		switch {
		case e.New == nil:
		case h.tables[e.New.Name] != nil || slices.Contains(unknown, e.New.Name) || e.Emptied:
			edits[i].New = h.known(e.New.Name)
			edits[i].Unlogged = e.Unlogged || e.Old != nil && slices.Contains(unknown, e.New.Name)
		default: // it has become a partition
			edits[i].New = nil
		}
	}
}
