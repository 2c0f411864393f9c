// Package lookup reads rows by their key's index, with every value in the form
// that the binlog gives it. Package pkresolver writes the conditions on keys.
//
// Start reading at [New] and [Table.Rows]. [Table.Open] finds keys by another index.
package lookup

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/jsondoc"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/pkresolver"
)

// Table reads one table.
type Table struct {
	pkresolver.Index
	as, stored *change.Table
	// hint names the index to use, and filters is the WHERE clause, ready for one more condition.
	hint, filters string
	// ending closes each read of rows.
	ending string
	known  *knownDirections
}

// New returns a reader of stored that gives rows of as. That is the same table,
// or one whose columns stored has by the same names. Every row must meet
// those of the filters that are not empty.
func New(as, stored *change.Table, filters ...string) *Table {
	if stored.NoPrimary || stored.Keyless() {
		return ByAnyIndex(as, stored, filters...)
	}
	return newTable(as, stored, " FORCE INDEX (PRIMARY)", filters)
}

// ByAnyIndex is New for a key that is not the stored table's primary one.
func ByAnyIndex(as, stored *change.Table, filters ...string) *Table {
	return newTable(as, stored, "", filters)
}

func newTable(as, stored *change.Table, hint string, filters []string) *Table {
	where := " WHERE "
	for _, filter := range filters {
		if filter != "" {
			where += "(" + filter + ") AND "
		}
	}
	index := pkresolver.NewIndex(as, stored)
	return &Table{Index: index, as: as, stored: stored, hint: hint, filters: where, known: new(knownDirections)}
}

// Locking returns a reader that locks the rows which it reads.
func (t Table) Locking() *Table {
	t.ending = " FOR UPDATE"
	return &t
}

// From returns the FROM and WHERE of a statement on the rows that meet a condition.
func (t *Table) From(condition string) string {
	return " FROM " + t.stored.Name.Quoted() + t.hint + t.filters + condition
}

// Stored returns the column that holds one of the rows' columns.
func (t *Table) Stored(c *change.Column) *change.Column {
	return &t.stored.Columns[t.stored.ColumnIndex(c.Name)]
}

func (t *Table) selectList(columns []change.Column) string {
	list := make([]string, len(columns))
	for i := range columns {
		list[i] = sqlvalue.Select(t.Stored(&columns[i]), &columns[i])
	}
	return strings.Join(list, ",")
}

// KeyList returns the expressions that read the key.
func (t *Table) KeyList() string { return t.selectList(t.as.KeyColumns()) }

// Rows reads the rows that meet a condition, which ORDER BY and LIMIT may
// follow. It stops after the row that passes budget bytes. If the table has JSON
// columns, q must keep one snapshot.
func (t *Table) Rows(
	ctx context.Context, q sqlx.QueryerContext, condition string, budget int,
) (rows []change.Row, size int, err error) {
	query := "SELECT " + t.selectList(t.as.Columns) + t.From(condition) + t.ending
	err = sqlvalue.Scan(ctx, q, query, func(row change.Row) bool {
		rows = append(rows, row)
		size += row.Size()
		return size <= budget
	})
	for i := range t.as.Columns {
		if c := &t.as.Columns[i]; err == nil && c.Kind() == change.JSON && t.Stored(c).Kind() == change.JSON {
			err = t.recoverTypes(ctx, q, rows, i)
		}
	}
	return rows, size, err
}

// Keys reads the keys of the rows that meet a condition, which ORDER BY and LIMIT may follow.
func (t *Table) Keys(ctx context.Context, q sqlx.QueryerContext, condition string) ([]change.Key, error) {
	var keys []change.Key
	err := sqlvalue.Scan(ctx, q, "SELECT "+t.KeyList()+t.From(condition), func(row change.Row) bool {
		keys = append(keys, KeyOf(row))
		return true
	})
	return keys, err
}

// Found returns the keys, as they are stored, of the rows that any of keys names.
func (t *Table) Found(ctx context.Context, q sqlx.QueryerContext, keys []change.Key) (map[change.Key]bool, error) {
	found := map[change.Key]bool{}
	for list := range t.Lists(keys) {
		stored, err := t.Keys(ctx, q, t.In(list...))
		if err != nil {
			return nil, err
		}
		for _, key := range stored {
			found[key] = true
		}
	}
	return found, nil
}

// KeyOf packs values that KeyList read.
func KeyOf(values change.Row) change.Key {
	key, _ := change.KeyOfValues(values)
	return key
}

// Match asks the server which stored key each of the keys names, for only it
// knows that ABC is abc. A key that names no row is left out.
func (t *Table) Match(
	ctx context.Context, q sqlx.QueryerContext, keys []change.Key,
) (map[change.Key]change.Key, error) {
	matches, list := map[change.Key]change.Key{}, t.KeyList()
	for batch := range slices.Chunk(keys, 100) {
		selects := make([]string, len(batch))
		for i, key := range batch {
			selects[i] = fmt.Sprintf("SELECT %d,%s%s", i, list, t.From(t.In(key)))
		}
		err := sqlvalue.Scan(ctx, q, strings.Join(selects, " UNION ALL "), func(row change.Row) bool {
			i, _ := strconv.Atoi(row[0].Text)
			matches[batch[i]] = KeyOf(row[1:])
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return matches, nil
}

// recoverTypes gives the documents in one column the types that their text hides.
func (t *Table) recoverTypes(ctx context.Context, q sqlx.QueryerContext, rows []change.Row, column int) error {
	docs := make([]string, len(rows))
	for i, row := range rows {
		docs[i] = row[column].Text
	}
	evaluate := func(ctx context.Context, indexes []int, expression string) ([]string, error) {
		keys := make([]change.Key, len(indexes))
		for i, n := range indexes {
			keys[i] = t.as.KeyOf(rows[n])
		}
		return t.evaluate(ctx, q, keys, expression)
	}
	if err := jsondoc.Recover(ctx, change.QuoteName(t.as.Columns[column].Name), docs, evaluate); err != nil {
		return err
	}
	for i, row := range rows {
		row[column].Text = docs[i]
	}
	return nil
}

// evaluate returns an expression's value for the row of each key.
func (t *Table) evaluate(
	ctx context.Context, q sqlx.QueryerContext, keys []change.Key, expression string,
) ([]string, error) {
	byKey := make(map[change.Key]string, len(keys))
	for list := range t.Lists(keys) {
		query := "SELECT " + expression + "," + t.KeyList() + t.From(t.In(list...))
		err := sqlvalue.Scan(ctx, q, query, func(row change.Row) bool {
			byKey[KeyOf(row[1:])] = row[0].Text
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	values := make([]string, len(keys))
	for i, key := range keys {
		values[i] = byKey[key]
	}
	return values, nil
}

// Hold keeps a table from being rebuilt until a snapshot ends. Call it before the snapshot's first read, if that is
// of another table. MySQL 5.5 shows an older snapshot no rows of a table that an ALTER or OPTIMIZE has copied, where
// later servers give an error.
func Hold(ctx context.Context, snapshot sqlx.QueryerContext, table *change.Table) error {
	if !table.Legacy {
		return nil
	}
	var none []int
	return sqlx.SelectContext(ctx, snapshot, &none, "SELECT 1 FROM "+table.Name.Quoted()+" LIMIT 0")
}

// Snapshot runs read in one fresh snapshot, which takes no locks.
func Snapshot(ctx context.Context, db *sqlx.DB, read func(sqlx.QueryerContext) error) error {
	return mysqlconn.InReadOnlyTx(ctx, db, mysqlconn.RepeatableRead, func(tx *sqlx.Tx) error { return read(tx) })
}
