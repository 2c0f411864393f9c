package backfill

import (
	"context"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/pkresolver"
	"github.com/freedoor/freedoor/retl"
)

// MySQLSource is a Source on a server.
type MySQLSource struct {
	db *sqlx.DB
	// pkData is that column of retl_buffer, which may be Otter's or ours. It is nil if the source is read-only.
	pkData *change.Column
}

// OpenSource reads the definition of retl_buffer, unless nothing may be written to the source.
func OpenSource(ctx context.Context, db *sqlx.DB, readOnly bool) (MySQLSource, error) {
	if readOnly {
		return MySQLSource{db: db}, nil
	}
	pkData, err := loadPKData(ctx, db)
	return MySQLSource{db: db, pkData: pkData}, err
}

func loadPKData(ctx context.Context, db *sqlx.DB) (*change.Column, error) {
	loaded, err := catalog.Load(ctx, db, []change.TableName{retl.BufferTable})
	if err != nil {
		return nil, err
	}
	if buffer := loaded[retl.BufferTable]; buffer != nil && buffer.ColumnIndex("PK_DATA") >= 0 {
		return &buffer.Columns[buffer.ColumnIndex("PK_DATA")], nil
	}
	// The catalog also leaves out a table that is locked. A SELECT tells that from one that is missing.
	_, err = db.ExecContext(ctx, "SELECT PK_DATA FROM retl.retl_buffer LIMIT 0")
	if err == nil {
		return nil, retl.ErrRedefined
	}
	if !mysqlconn.Refused(err) {
		return nil, retl.Locked(retl.BufferTable, err)
	}
	return nil, fault.JobFailed.
		Cause("the source has no %s", retl.BufferTable).
		Cure("run the SQL of `freedoor schema` on it")
}

// ReadOnly reports whether nothing may be written to the source.
func (s MySQLSource) ReadOnly() bool { return s.pkData == nil }

// Table returns one definition of a table.
func (s MySQLSource) Table(m sink.Mapping, where string) SourceTable { return s.table(m, where) }

func (s MySQLSource) table(m sink.Mapping, where string) *mysqlTable {
	t := &mysqlTable{
		db:       s.db,
		name:     m.Source.Name,
		resolver: pkresolver.New(m.Source, m.ColumnOrder),
		all:      lookup.New(m.Source, m.Source),
		selected: lookup.New(m.Source, m.Source, where),
	}
	if s.pkData != nil {
		t.fits = t.resolver.Fits(s.pkData)
	}
	return t
}

type mysqlTable struct {
	db       *sqlx.DB
	name     change.TableName
	resolver *pkresolver.Resolver
	// all reads every row, and selected reads those that meet the job's condition.
	all, selected *lookup.Table
	// fits is the condition for a key that PK_DATA can hold, or "" if it holds all.
	fits string
}

func (t *mysqlTable) Open(ctx context.Context, narrow lookup.Narrow, after *[]byte) (lookup.Access, error) {
	return t.all.Open(ctx, t.db, narrow, after)
}

func (t *mysqlTable) Last(ctx context.Context) (*[]byte, error) { return t.all.Last(ctx, t.db) }

func (t *mysqlTable) Step(ctx context.Context, keys change.Range, n int) (Step, error) {
	keys, full, err := t.all.Step(ctx, t.db, keys, n)
	if err != nil {
		return Step{}, err
	}
	if full {
		return Step{Keys: keys, Rows: n, More: true}, nil
	}
	rows, err := t.all.Count(ctx, t.db, t.all.Within(keys))
	return Step{Keys: keys, Rows: rows}, err
}

// conditions returns SQL for each part of a step that one statement can take.
func (t *mysqlTable) conditions(step Step) (parts []string) {
	if len(step.Listed) == 0 {
		return []string{t.all.Within(step.Keys)}
	}
	for list := range t.all.Lists(step.Listed) {
		parts = append(parts, t.all.Among(list))
	}
	return parts
}

func (t *mysqlTable) FitsBuffer(ctx context.Context, step Step) (bool, error) {
	return t.fitsBuffer(ctx, t.conditions(step)...)
}

func (t *mysqlTable) fitsBuffer(ctx context.Context, conditions ...string) (bool, error) {
	if t.fits == "" {
		return true, nil
	}
	for _, condition := range conditions {
		unfit, err := t.selected.Count(ctx, t.db, condition+" AND NOT ("+t.fits+")")
		if err != nil || unfit > 0 {
			return false, err
		}
	}
	return true, nil
}

// InsertIntoBuffer deletes its rows again in the same transaction. The binlog keeps them, and no crash
// leaves any behind. It skips a key that does not fit: that has appeared since FitsBuffer, so it arrives live.
func (t *mysqlTable) InsertIntoBuffer(ctx context.Context, tag int, step Step) (int, error) {
	var rows int
	for _, condition := range t.conditions(step) {
		inserted, err := t.insert(ctx, tag, condition)
		if err != nil {
			return 0, err
		}
		rows += inserted
	}
	return rows, nil
}

func (t *mysqlTable) insert(ctx context.Context, tag int, condition string) (int, error) {
	if t.fits != "" {
		condition += " AND " + t.fits
	}
	inserted, err := passThroughBuffer(ctx, t.db, tag, t.insertSQL(tag, condition))
	if mysqlconn.Contended(err) { // the lock is on retl_buffer, since the table itself was read a moment ago
		return 0, retl.Locked(retl.BufferTable, err)
	}
	return inserted, err
}

// insertSQL is Otter's statement for the rows that meet a condition. Under READ
// COMMITTED it locks none of them.
func (t *mysqlTable) insertSQL(tableID int, condition string) string {
	return insertRequests + t.requestsSQL(tableID, t.resolver.PKData(), condition)
}

// requestsSQL selects the rows that insertRequests takes.
func (t *mysqlTable) requestsSQL(tableID int, pkData, condition string) string {
	name := t.name.String()
	if strings.ContainsAny(t.name.Schema+t.name.Name, ".` ") {
		name = t.name.Quoted()
	}
	const requests = "SELECT %d, %s, 'I', %s, NOW(), NOW()%s"
	return fmt.Sprintf(requests, tableID, sqlvalue.String(name), pkData, t.selected.From(condition))
}
