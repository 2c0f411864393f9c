package retl

import (
	"context"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/transform"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/pkresolver"
)

// refresher keeps redundant columns right. When a row changes that other rows take values from, it stores a
// Refresh chunk with the values that refer to that row. To serve the chunk, it finds the keys of the rows that
// have those values, and refetches them.
type refresher struct {
	source  *sqlx.DB
	marker  *marker
	tables  *registry
	queue   *queue
	watcher refreshWatcher
}

func (r *refresher) request(ctx context.Context, stale []change.Reference) error {
	var chunks []Chunk
	for _, rows := range stale {
		r.watcher.note(rows)
		if len(rows.Columns) == 0 {
			chunks = append(chunks, wholeTable(rows.Table, 0))
			continue
		}
		template := Chunk{Purpose: Refresh}
		for _, i := range rows.Columns {
			template.By = append(template.By, rows.Table.Columns[i].Name)
		}
		values := rows.Values
		if r.mustEncrypt(rows.Table.Name, template.By) {
			template.Encrypted = true
			values = encrypt(values)
		}
		chunks = append(chunks, ChunksOf(template, rows.Referring(), 'U', values)...)
	}
	return r.queue.submit(ctx, chunks, nil)
}

func (r *refresher) requestNulls(ctx context.Context, table *change.Table, columns []int) error {
	var chunks []Chunk
	for _, i := range columns {
		shape := change.Reference{Table: table, Columns: []int{i}}.Referring().KeyShape()
		by := []string{table.Columns[i].Name}
		chunks = append(chunks, Chunk{Table: table.Name, Purpose: Refresh, Shape: shape, By: by, Null: true})
	}
	return r.queue.submit(ctx, chunks, nil)
}

// mustEncrypt reports whether a rule hides one of the columns by which a table refers to another. That does not
// matter if all rows of the other table are copied, since the same values are then on the target as its keys.
func (r *refresher) mustEncrypt(table change.TableName, by []string) bool {
	m, _ := r.tables.get(table)
	partlyCopied := func(column transform.Redundant) bool {
		referred, routed := r.tables.get(column.LookupTable(table))
		return !routed || referred.Transform.Filter != ""
	}
	var hidden, unknownToTarget bool
	for _, c := range m.Copies() {
		hidden = hidden || slices.ContainsFunc(by, c.Transform.Hides)
		unknownToTarget = unknownToTarget || slices.ContainsFunc(c.Transform.Redundant, partlyCopied)
	}
	return hidden && unknownToTarget
}

// wholeTable returns the chunk that refetches every row of a table.
func wholeTable(table *change.Table, ticket int64) Chunk {
	return Chunk{Table: table.Name, Ticket: ticket, Purpose: Refetch, Shape: table.KeyShape(), Range: &change.Range{}}
}

// serve serves Refresh chunks, and sets the error of each outcome.
func (r *refresher) serve(ctx context.Context, slot int, refreshes []*outcome) {
	if len(refreshes) == 0 {
		return
	}
	err := r.putBarriers(ctx, slot)
	for _, o := range refreshes {
		if err != nil {
			o.err = err
			continue
		}
		o.err = Locked(o.chunk.Table, r.serveChunk(ctx, o.chunk))
	}
}

// putBarriers puts two marks. After the first, every read sees the changes that caused the refresh. A row that
// was written before that may have old values. It is in the binlog before the second mark, so the search finds it.
func (r *refresher) putBarriers(ctx context.Context, slot int) error {
	if err := r.marker.putBarrier(ctx, slot); err != nil {
		return err
	}
	return r.marker.putBarrier(ctx, slot)
}

func (r *refresher) serveChunk(ctx context.Context, chunk *Chunk) error {
	m, ok := r.tables.get(chunk.Table)
	if !ok {
		return ErrNoTable
	}
	reference := change.Reference{Table: m.Source}
	for _, name := range chunk.By {
		reference.Columns = append(reference.Columns, m.Source.ColumnIndex(name))
	}
	values, readable := chunk.referredValues()
	if !readable || slices.Contains(reference.Columns, -1) || reference.Referring().KeyShape() != chunk.Shape {
		// The values cannot be decrypted, or their columns have changed. Any row may be stale.
		return r.queue.submit(ctx, []Chunk{wholeTable(m.Source, chunk.Ticket)}, nil)
	}
	if chunk.Null {
		return r.refetchWhere(ctx, m.Source, change.QuoteName(chunk.By[0])+" IS NULL", chunk)
	}
	index := pkresolver.NewIndex(reference.Referring(), m.Source)
	for list := range index.Lists(values) {
		if err := r.refetchWhere(ctx, m.Source, index.In(list...), chunk); err != nil {
			return err
		}
	}
	return nil
}

// refetchWhere refetches the rows that meet a condition, in one chunk after another.
func (r *refresher) refetchWhere(ctx context.Context, table *change.Table, condition string, refresh *Chunk) error {
	query := lookup.ByAnyIndex(table.KeysOnly(), table, condition)
	var rest change.Range
	for {
		first := fmt.Sprintf("%s ORDER BY %s LIMIT %d", query.Within(rest), query.Columns(), chunkEntries)
		keys, err := query.Keys(ctx, r.source, first)
		if err != nil {
			return err
		}
		if err := r.queue.refetchKeys(ctx, table, keys, cause{chunk: refresh}); err != nil {
			return err
		}
		if len(keys) < chunkEntries {
			return nil
		}
		rest.After = keys[len(keys)-1].Bound()
	}
}
