package cascade

import (
	"context"
	"errors"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
)

const (
	// pageRows children are read and written at a time.
	pageRows = 2000
	// maxDepth is the server's own limit.
	maxDepth = 15
)

// ErrRejected is returned by Stream.Children if the target cannot give the children and the stream is to go on
// all the same. Their tables are then resynced.
var ErrRejected = errors.New("the children are left as they are")

// Stream is what a cascade needs of a stream. The stream is in the middle of a transaction, right after the
// parents' changes.
type Stream interface {
	// Copy describes the target's copy of a table. It reports false if the table is not copied.
	Copy(name change.TableName) (Copy, bool)
	// Children returns rows of the target. No look-up that was read before this
	// place in the stream writes such a row afterwards.
	Children(ctx context.Context, of change.Reference, columns []int, limit int) ([]change.Row, error)
	Write(ctx context.Context, changes []change.Change) error
	// HasStaleRows reports whether the target is known to lack rows of a table, or changes to them.
	HasStaleRows(ctx context.Context, table change.TableName) (bool, error)
	// Resync has tables repaired at once. With onlyUnderBackfill, only an unfinished backfill can make them wrong,
	// so they are repaired after it, if there is one.
	Resync(ctx context.Context, tables []change.TableName, onlyUnderBackfill bool) error
}

// Copy is what a cascade must know about how the target keeps a table.
type Copy struct {
	Source *change.Table
	// SharesKeys says that the target's table also has rows of other shards, and no column that tells them apart.
	SharesKeys bool
	// Filtered says that the target may get only some of the rows.
	Filtered bool
}

// Next cuts changes after the first that cascades. Deletes from one table that
// follow each other are taken together, as parents.
func Next(changes []change.Change) (before, parents, rest []change.Change) {
	first := slices.IndexFunc(changes, func(c change.Change) bool { return c.Cascades })
	if first < 0 {
		return changes, nil, nil
	}
	end := first + 1
	for like := changes[first]; like.After == nil && end < len(changes); end++ {
		if c := changes[end]; !c.Cascades || c.After != nil || c.Table != like.Table {
			break
		}
	}
	return changes[:first], changes[first:end], changes[end:]
}

// Follow does to the target's children what the source did to its own.
func (g Graph) Follow(ctx context.Context, s Stream, parents []change.Change) error {
	return g.follow(ctx, s, parents, 0)
}

func (g Graph) follow(ctx context.Context, s Stream, parents []change.Change, depth int) error {
	for len(parents) > 0 && depth < maxDepth {
		// Each update has new values of its own.
		n := 1
		if parents[0].After == nil {
			n = len(parents)
		}
		for _, link := range g[parents[0].Table.Name] {
			if err := g.followLink(ctx, s, link, parents[:n], depth); err != nil {
				return err
			}
		}
		parents = parents[n:]
	}
	return nil
}

func (g Graph) followLink(ctx context.Context, s Stream, link Link, parents []change.Change, depth int) error {
	if link.action(parents[0]) == "" {
		return nil
	}
	resync := func(onlyUnderBackfill bool) error {
		return s.Resync(ctx, append(g.Below(link.Child.Name), link.Child.Name), onlyUnderBackfill)
	}
	of, known := link.reference(parents)
	if !known || link.Doubtful || !link.findable(s) || g.filtersParents(s, link.Child.Name) {
		return resync(false)
	}
	if len(of.Values) == 0 {
		return nil
	}
	// A child that the target still lacks hides its own children, or may move to a
	// key that a backfill has passed.
	rekeys := link.rekeys(parents[0], of.Columns)
	if rekeys || len(g[link.Child.Name]) > 0 {
		if err := resync(true); err != nil {
			return err
		}
		if err := g.resyncIfStale(ctx, s, link.Child.Name, rekeys); err != nil {
			return err
		}
	}
	var previousFirst change.Row
	for {
		rows, err := s.Children(ctx, of, g.neededColumns(of), pageRows)
		if errors.Is(err, ErrRejected) {
			return resync(false)
		}
		if err != nil || len(rows) == 0 {
			return err
		}
		// If the new value is equal to the old one in its collation, the same page would be found for ever.
		// A table without a key may have more than a page of one row, and is then resynced too.
		if slices.Equal(previousFirst, rows[0]) {
			return resync(false)
		}
		previousFirst = rows[0]
		changes := link.childChanges(parents[0], of, rows)
		if err := s.Write(ctx, changes); err != nil {
			return err
		}
		if err := g.follow(ctx, s, changes, depth+1); err != nil || len(rows) < pageRows {
			return err
		}
	}
}

// rekeys reports whether a parent's change gives its children other keys. Without a key, any new value does.
func (l Link) rekeys(parent change.Change, columns []int) bool {
	if l.Child.Keyless() {
		return parent.After != nil || l.action(parent) == change.SetNull
	}
	inKey := func(column int) bool { return slices.Contains(l.Child.Key, column) }
	return parent.After != nil && slices.ContainsFunc(columns, inKey)
}

// resyncIfStale has the rows repaired that a stale child would leave wrong, and that its own cure would miss:
// those below it, and the child itself under its new key.
func (g Graph) resyncIfStale(ctx context.Context, s Stream, child change.TableName, rekeys bool) error {
	stale, err := s.HasStaleRows(ctx, child)
	if err != nil || !stale {
		return err
	}
	tables := g.Below(child)
	if rekeys {
		tables = append(tables, child)
	}
	return s.Resync(ctx, tables, false)
}

// reference returns the children's side of the parents' changes, unless a partial row image hides it.
func (l Link) reference(parents []change.Change) (of change.Reference, known bool) {
	of.Table = l.Child
	for _, name := range l.Columns {
		of.Columns = append(of.Columns, l.Child.ColumnIndex(name))
	}
	for _, c := range parents {
		old := l.referenced(c.Table, c.Before)
		if !old.Whole() || c.After != nil && !l.referenced(c.Table, c.After).Whole() {
			return of, false
		}
		if key, refers := change.KeyOfValues(old); refers {
			of.Values = append(of.Values, key)
		}
	}
	return of, !slices.Contains(of.Columns, -1)
}

// findable reports whether the target has the child, and can tell its rows from
// other shards'. Without a shard column that takes a parent whose key is unique among them all.
func (l Link) findable(s Stream) bool {
	child, routed := s.Copy(l.Child.Name)
	if !routed || !child.SharesKeys {
		return routed
	}
	parent, routed := s.Copy(l.Parent)
	if !routed || !parent.SharesKeys {
		return false
	}
	for _, column := range parent.Source.Key {
		namesColumn := func(name string) bool { return parent.Source.ColumnIndex(name) == column }
		if !slices.ContainsFunc(l.ParentColumns, namesColumn) {
			return false
		}
	}
	return true
}

// filtersParents reports whether a filter may keep rows of a table from the target. Their children then cannot
// be found.
func (g Graph) filtersParents(s Stream, table change.TableName) bool {
	m, _ := s.Copy(table)
	return m.Filtered && len(g[table]) > 0
}

// neededColumns returns the columns that change a child, and find its own children.
func (g Graph) neededColumns(of change.Reference) []int {
	columns := slices.Concat(of.Table.Key, of.Columns)
	if of.Table.Keyless() {
		for i := range of.Table.Columns {
			columns = append(columns, i)
		}
	}
	for _, link := range g[of.Table.Name] {
		for _, name := range link.ParentColumns {
			if i := of.Table.ColumnIndex(name); i >= 0 {
				columns = append(columns, i)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(columns)))
}

// childChanges returns the changes that a parent's makes to its children.
func (l Link) childChanges(parent change.Change, of change.Reference, children []change.Row) []change.Change {
	values := slices.Repeat(change.Row{{State: change.Null}}, len(of.Columns))
	action := l.action(parent)
	if action == change.Cascade && parent.After != nil {
		values = l.referenced(parent.Table, parent.After)
	}
	changes := make([]change.Change, len(children))
	for i, row := range children {
		changes[i] = change.Change{Table: l.Child, Before: row, At: parent.At, Inferred: true}
		if action == change.SetNull || parent.After != nil {
			changes[i].After = slices.Clone(row)
			for n, column := range of.Columns {
				changes[i].After[column] = values[n]
			}
		}
	}
	return changes
}
