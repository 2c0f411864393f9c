package verify

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/digest"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/sink"
)

// MySQLSource is a Source on a server. It only reads.
type MySQLSource struct{ DB *sqlx.DB }

// Table returns a reader of a table.
func (s MySQLSource) Table(table *change.Table, where string) SourceTable {
	return &mysqlTable{db: s.DB, table: table, all: lookup.New(table, table), selected: lookup.New(table, table, where)}
}

type mysqlTable struct {
	db    *sqlx.DB
	table *change.Table
	// all reads every row, and selected reads those that meet the job's condition.
	all, selected *lookup.Table
	// listed is nil unless UseIndex has found an index.
	listed *lookup.List
}

func (t *mysqlTable) Hasher(salt string, target []change.Column) sink.Hasher {
	row := digest.NewRowSQL(salt, t.table.Columns, target)
	return &digest.Table{DB: t.db, All: t.all, Selected: t.selected, Row: row, Legacy: t.table.Legacy}
}

func (t *mysqlTable) Cut(ctx context.Context, keys change.Range, n int) ([]change.Range, error) {
	return t.all.Cut(ctx, t.db, keys, n)
}

func (t *mysqlTable) UseIndex(ctx context.Context, narrow lookup.Narrow, after *[]byte) (lookup.Access, error) {
	access, err := t.all.Open(ctx, t.db, narrow, after)
	t.listed = access.List
	return access, err
}

func (t *mysqlTable) Rows(ctx context.Context, after *[]byte, limit, maxBytes int) ([]change.Row, *[]byte, error) {
	if t.listed != nil {
		return t.listedRows(ctx, after, limit, maxBytes)
	}
	var rows []change.Row
	var rest *change.Range
	most := lookup.Portion{Rows: limit, Bytes: maxBytes}
	err := lookup.Snapshot(ctx, t.db, func(snapshot sqlx.QueryerContext) (err error) {
		rows, _, rest, err = t.selected.FirstRows(ctx, snapshot, change.Range{After: after}, most)
		return err
	})
	if rest == nil {
		return rows, nil, err
	}
	return rows, rest.After, err
}

// firstRows reads rows in key order. If it stops at a limit, next is the last one's key.
func (t *mysqlTable) firstRows(
	ctx context.Context, condition string, limit, maxBytes int,
) (rows []change.Row, next *[]byte, err error) {
	first := fmt.Sprintf("%s ORDER BY %s LIMIT %d", condition, t.all.Columns(), limit)
	var size int
	err = lookup.Snapshot(ctx, t.db, func(snapshot sqlx.QueryerContext) (err error) {
		rows, size, err = t.selected.Rows(ctx, snapshot, first, maxBytes)
		return err
	})
	if len(rows) == limit || size > maxBytes {
		next = t.table.KeyOf(rows[len(rows)-1]).Bound()
	}
	return rows, next, err
}

// listedRows reads the rows of as many listed keys as one statement takes.
func (t *mysqlTable) listedRows(
	ctx context.Context, after *[]byte, limit, maxBytes int,
) ([]change.Row, *[]byte, error) {
	if after != nil {
		if err := t.listed.Forget(ctx, after); err != nil {
			return nil, nil, err
		}
	}
	step, err := t.listed.Step(ctx, change.Range{After: after}, limit)
	if err != nil {
		return nil, nil, err
	}
	keys, err := t.listed.Within(ctx, step)
	if err != nil || len(keys) == 0 {
		return nil, nil, err
	}
	keys = t.all.FirstList(keys)
	rows, next, err := t.firstRows(ctx, t.all.Among(keys), limit, maxBytes)
	if next == nil && len(keys) < t.listed.Len() {
		next = keys[len(keys)-1].Bound()
	}
	return rows, next, err
}

func (t *mysqlTable) Found(ctx context.Context, keys []change.Key) (map[change.Key]bool, error) {
	return t.all.Found(ctx, t.db, keys)
}
