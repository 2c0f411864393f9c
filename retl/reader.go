package retl

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
)

const (
	// readBytes is about the most that one look-up holds. A chunk of wide rows takes several.
	readBytes = 4 << 20
	// allWorkersBytes is about the most that the workers hold together, however many they are.
	allWorkersBytes = FirstWorkers * readBytes
)

// rowReader reads rows from the source. It remembers how large each table's rows were, so that a
// query asks for about as many as fit in its budget. It is safe for concurrent use.
type rowReader struct {
	workers *workerLimit

	mu          sync.Mutex
	averageSize map[change.TableName]int
}

func newRowReader(workers *workerLimit) *rowReader {
	return &rowReader{workers: workers, averageSize: map[change.TableName]int{}}
}

// budget returns about how many bytes one look-up may hold. A query's result is cut off at twice that.
func (r *rowReader) budget() int { return min(readBytes, allWorkersBytes/r.workers.level(time.Now())) }

func (r *rowReader) rowsThatFit(table *change.Table, budget int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if average, ok := r.averageSize[table.Name]; ok {
		return max(budget/average, 1)
	}
	if slices.ContainsFunc(table.Columns, func(c change.Column) bool { return c.Unbounded() }) {
		return 32
	}
	return 1000
}

func (r *rowReader) recordSize(table *change.Table, rows, size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rows > 0 {
		r.averageSize[table.Name] = size / rows
	}
}

// readKeys reads as many of the keys as fit, from the first on. For each of those, stored has
// the key as the source spells it or, if the source has no such row, as it was given.
func (r *rowReader) readKeys(
	ctx context.Context, source sqlx.QueryerContext, table *change.Table, keys []change.Key,
) (set *rowSet, stored []change.Key, err error) {
	return r.readKeysWhere(ctx, source, table, keys, "")
}

// readKeysWhere is readKeys for a source that lacks every row which does not meet a condition.
func (r *rowReader) readKeysWhere(
	ctx context.Context, source sqlx.QueryerContext, table *change.Table, keys []change.Key, where string,
) (set *rowSet, stored []change.Key, err error) {
	query := lookup.New(table, table, where)
	set = newRowSet(len(keys))
	stored = make([]change.Key, 0, len(keys))
	budget := r.budget()
	for total := 0; len(stored) < len(keys) && total < budget; {
		list := query.FirstList(keys[len(stored):])
		list = list[:min(len(list), r.rowsThatFit(table, budget))]
		rows, size, err := query.Rows(ctx, source, query.Among(list), 2*budget)
		if err != nil {
			return nil, nil, err
		}
		r.recordSize(table, len(rows), size)
		if size > 2*budget && len(rows) < len(list) {
			continue // The result was cut off. The recorded size makes the next list shorter.
		}
		total += size
		for _, row := range rows {
			set.add(table.KeyOf(row), row)
		}
		var spellings map[change.Key]change.Key
		if table.CollatedKey() && len(rows) > 0 {
			unmatched := slices.DeleteFunc(slices.Clone(list), func(key change.Key) bool { return set.row(key) != nil })
			spellings, err = query.Match(ctx, source, unmatched)
			if err != nil {
				return nil, nil, err
			}
		}
		for _, key := range list {
			if spelling, ok := spellings[key]; ok {
				set.add(key, nil) // a target with a stricter collation may have a row under each spelling
				key = spelling
			}
			set.add(key, nil)
			stored = append(stored, key)
		}
	}
	return set, stored, nil
}

// readListed is readRange for a range of which only some keys are wanted. rest has those that did not fit.
func (r *rowReader) readListed(
	ctx context.Context, source sqlx.QueryerContext, table *change.Table, keys []change.Key, where string,
) (set *rowSet, rest []change.Key, err error) {
	all, read, err := r.readKeysWhere(ctx, source, table, keys, where)
	if err != nil {
		return nil, nil, err
	}
	set = newRowSet(len(read))
	for _, key := range read {
		if row := all.row(key); row != nil {
			set.add(key, row)
		}
	}
	return set, keys[len(read):], nil
}

// readRange reads as much of a range as fits. rest is nil if that was all of it. expected is Chunk.Rows.
func (r *rowReader) readRange(
	ctx context.Context, source sqlx.QueryerContext, table *change.Table, keys change.Range, where string, expected int,
) (set *rowSet, rest *change.Range, err error) {
	query := lookup.New(table, table, where)
	budget := r.budget()
	most := lookup.Portion{Rows: r.rowsThatFit(table, budget), Bytes: 2 * budget, Expected: expected}
	rows, size, rest, err := query.FirstRows(ctx, source, keys, most)
	if err != nil {
		return nil, nil, err
	}
	r.recordSize(table, len(rows), size)
	set = newRowSet(len(rows))
	for _, row := range rows {
		set.add(table.KeyOf(row), row)
	}
	return set, rest, nil
}
