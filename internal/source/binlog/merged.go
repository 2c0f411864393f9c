package binlog

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

// maxKnownParts bounds the tables of which a mergeHandler remembers whether they have parts.
const maxKnownParts = 10_000

// SharedWrite is a followed table whose rows were changed under another name, from which the target cannot tell so.
// One of the two is a MERGE table, and the other is its part.
type SharedWrite struct {
	Table change.TableName
	// Inserts says that the changes only added rows.
	Inserts bool
}

// mergeHandler finds SharedWrites. It asks the server only if a followed table has one of those two engines.
type mergeHandler struct {
	source  *Source
	builder *txBuilder
	// shares is Config.SharesWrites.
	shares func(change.TableName) bool

	// merges are the followed MERGE tables, and hasParts says that a followed table may be a part.
	// Both are out of date unless listed is set.
	merges           []change.TableName
	hasParts, listed bool
	parts            map[change.TableName][]change.TableName
}

// noteWrite takes a change to the rows of any table.
func (h *mergeHandler) noteWrite(ctx context.Context, name change.TableName, inserts bool) error {
	if err := h.noteWriteToPart(ctx, name, inserts); err != nil {
		return err
	}
	if !h.hasParts || !h.mayBeMerge(name) {
		return nil
	}
	parts, err := h.partsOf(ctx, name)
	for _, part := range parts {
		h.add(name, SharedWrite{Table: part, Inserts: inserts})
	}
	return err
}

func (h *mergeHandler) noteWriteToPart(ctx context.Context, name change.TableName, inserts bool) error {
	h.list()
	if name.Schema == change.RetlSchema {
		return nil
	}
	for _, merge := range h.merges {
		parts, err := h.partsOf(ctx, merge)
		if err != nil {
			return err
		}
		if slices.Contains(parts, name) {
			h.add(name, SharedWrite{Table: merge, Inserts: inserts})
		}
	}
	return nil
}

// noteStatement takes DDL. Any on a part may change a MERGE table's rows, but only TRUNCATE goes the other way.
func (h *mergeHandler) noteStatement(ctx context.Context, s ddl.Statement) error {
	note := h.noteWriteToPart
	if s.Kind == ddl.Truncate {
		note = h.noteWrite
	}
	for _, name := range s.Tables {
		if err := note(ctx, name, false); err != nil {
			return err
		}
		delete(h.parts, name)
	}
	h.listed = false
	return nil
}

// noteDefined comes after DDL. A MERGE table is made with rows, and may get other parts by any ALTER.
func (h *mergeHandler) noteDefined(s ddl.Statement) {
	for _, name := range s.Tables {
		table := h.builder.history.tables[name]
		if h.shares != nil && s.Kind != ddl.Truncate && table != nil && table.Engine == catalog.MergeEngine {
			h.add(name, SharedWrite{Table: name, Inserts: s.Kind == ddl.CreateTable})
		}
	}
}

// noteStatementWrite takes a change that was logged as a statement.
func (h *mergeHandler) noteStatementWrite(ctx context.Context, s ddl.Statement) error {
	for _, name := range s.Tables {
		if err := h.noteWrite(ctx, name, s.Inserts); err != nil {
			return err
		}
	}
	return nil
}

func (h *mergeHandler) mayBeMerge(name change.TableName) bool {
	isOutside := name.Schema != change.RetlSchema && !h.builder.history.follows(name)
	return isOutside || slices.Contains(h.merges, name)
}

func (h *mergeHandler) list() {
	if h.listed || h.shares == nil {
		return
	}
	h.merges, h.hasParts, h.listed = nil, false, true
	history := h.builder.history
	for name, table := range history.tables {
		if table.Engine == "" || history.ignores(name) {
			continue
		}
		h.hasParts = h.hasParts || table.Engine == catalog.PartEngine
		if table.Engine == catalog.MergeEngine {
			h.merges = append(h.merges, name)
		}
	}
}

func (h *mergeHandler) partsOf(ctx context.Context, name change.TableName) ([]change.TableName, error) {
	parts, known := h.parts[name]
	if known {
		return parts, nil
	}
	parts, err := catalog.MergeParts(ctx, h.source.db, name)
	if err != nil {
		return nil, err
	}
	if h.parts == nil || len(h.parts) >= maxKnownParts {
		h.parts = map[change.TableName][]change.TableName{}
	}
	h.parts[name] = parts
	return parts, nil
}

// add records a change that was logged under a name, unless the target passes it on by itself.
func (h *mergeHandler) add(logged change.TableName, w SharedWrite) {
	tx := &h.builder.tx
	passedOn := h.shares(logged) && h.shares(w.Table)
	if !passedOn && !h.builder.history.ignores(w.Table) && !slices.Contains(tx.SharedWrites, w) {
		tx.SharedWrites = append(tx.SharedWrites, w)
	}
}
