package mysql

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/rowimage"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
)

// mergeTables keeps the copies of a source's MERGE tables and of their parts in step. On the source they share
// their rows, but the binlog has a change only under the name that its statement used. It is safe for concurrent use.
type mergeTables struct {
	source  func() *sqlx.DB
	plans   *plan.Cache
	resync  func(ctx context.Context, cause string, table change.TableName) error
	follows func(change.TableName) bool

	mu    sync.Mutex
	parts map[change.TableName][]change.TableName
}

// load reads the parts of those tables that are MERGE tables.
func (t *mergeTables) load(ctx context.Context, tables []sink.Mapping) error {
	for _, m := range tables {
		if m.Source.Engine != catalog.MergeEngine {
			continue
		}
		own, err := catalog.MergeParts(ctx, t.source(), m.Source.Name)
		if err != nil {
			return err
		}
		t.mu.Lock()
		// A reader may hold the old map.
		parts := map[change.TableName][]change.TableName{}
		maps.Copy(parts, t.parts)
		parts[m.Source.Name] = own
		t.parts = parts
		t.mu.Unlock()
	}
	return nil
}

// refetchShared has changed rows looked up under their other names.
func (t *mergeTables) refetchShared(ctx context.Context, rows *sqltx.RowWriter, changes []change.Change) error {
	t.mu.Lock()
	all := t.parts
	t.mu.Unlock()
	for merge, parts := range all {
		family := append([]change.TableName{merge}, parts...)
		for _, name := range family {
			// A change to one part is none to another.
			elsewhere := func(c change.Change) bool {
				changed := c.Table.Name
				return changed == name || changed != merge && (name != merge || !slices.Contains(parts, changed))
			}
			if err := t.refetch(ctx, rows, name, slices.DeleteFunc(slices.Clone(changes), elsewhere)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *mergeTables) refetch(
	ctx context.Context, rows *sqltx.RowWriter, table change.TableName, changes []change.Change,
) error {
	p := t.plans.Named(table)
	if p == nil || len(changes) == 0 {
		return nil
	}
	if p.Source.Keyless() {
		rows.Resync(p)
		return nil
	}
	otherKey := func(c change.Change) bool { return c.Table.KeyShape() != p.Source.KeyShape() }
	if slices.ContainsFunc(changes, otherKey) {
		return t.resync(ctx, "a change through a MERGE table or one of its parts", table)
	}
	rows.RefetchOrErase(p, rowimage.Keys(changes...))
	return nil
}

// resyncsAfter returns the tables whose rows a schema change alters under another name. A MERGE table is made with
// rows, and may get other parts by any ALTER.
func (t *mergeTables) resyncsAfter(edits []sink.Edit) (resyncs []sink.ResyncRequest) {
	t.mu.Lock()
	all := t.parts
	t.mu.Unlock()
	resync := func(name change.TableName, emptied bool) {
		p := t.plans.Named(name)
		if p != nil && t.follows(name) && !sink.Departs(edits, name) {
			resyncs = append(resyncs, sink.ResyncRequest{Mapping: p.Mapping, Extra: true, Emptied: emptied})
		}
	}
	for _, e := range edits {
		switch {
		case e.New == nil || e.New.Source.Engine != catalog.MergeEngine:
		case e.Emptied:
			for _, part := range all[e.New.Source.Name] {
				resync(part, true)
			}
		default:
			resyncs = append(resyncs, sink.ResyncRequest{Mapping: *e.New, Extra: e.Old != nil})
		}
	}
	edited := func(name change.TableName) bool { return sink.Arrives(edits, name) || sink.Departs(edits, name) }
	for merge, parts := range all {
		if slices.ContainsFunc(parts, edited) {
			resync(merge, false)
		}
	}
	return resyncs
}

// mergePolicy adds the result of resyncsAfter to what a schema change needs.
type mergePolicy struct {
	sink.DDLPolicy
	resyncs []sink.ResyncRequest
}

func (p mergePolicy) Approve(ctx context.Context, statements []string, resyncs []sink.ResyncRequest) (bool, error) {
	return p.DDLPolicy.Approve(ctx, statements, slices.Concat(resyncs, p.resyncs))
}
