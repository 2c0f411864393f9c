package backfill

import (
	"context"
	"fmt"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
)

// A script's statements take scriptRows each, or more where a table would
// otherwise need over scriptStatements of them.
const (
	scriptRows       = 50_000
	scriptStatements = 1000
	// indexStatements is that limit for statements that go by an index, since each reads all the matching entries.
	indexStatements = 10
)

var scriptHead = `SET NAMES utf8mb4;
SET SESSION time_zone = '+00:00', sql_mode = ` + mysqlconn.ModeSQL(mysqlconn.StrictMode) + `, autocommit = 1;
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
`

// Script makes SQL that a DBA can run on one source in place of a job.
type Script struct {
	SourceName string
	Source     MySQLSource
	Door       Door
	Where      where.Condition
	// Method is the one that was asked for. Unless that is range, the script has all tables that suit retl_buffer.
	Method job.Method
}

// SQL returns the script for those of the tables that are the source's. It reads each table's keys
// once, to bound the statements, and corrects the method of a table whose keys turn out not to fit.
func (s Script) SQL(ctx context.Context, tables []job.Table) (string, error) {
	var script strings.Builder
	fmt.Fprintf(&script, "-- Run on source %s.\n%s", s.SourceName, scriptHead)
	for i := range tables {
		t := &tables[i]
		m, exists := s.Door.Table(t.Name)
		if t.Source != s.SourceName || !exists {
			continue
		}
		inserts, err := s.inserts(ctx, t, m)
		switch {
		case err != nil:
			return "", err
		case inserts == "":
			fmt.Fprintf(&script, "-- %q goes by range, for which there is no SQL.\n", t.Table)
		case t.Method == job.Range:
			fmt.Fprintf(&script, "-- A job would copy %q by range, which is faster than this SQL.\n", t.Table)
		}
		script.WriteString(inserts)
	}
	return script.String(), nil
}

// inserts returns the statements for one table, or "" if that can go only by range.
func (s Script) inserts(ctx context.Context, t *job.Table, m sink.Mapping) (string, error) {
	var trial job.Table
	ChooseMethod(&trial, m, s.Method, s.Source.ReadOnly())
	if trial.Method == job.Range {
		t.SetNote(trial.Note)
		return "", nil
	}
	condition, err := conditionFor(s.Where, m.Source)
	if err != nil {
		return "", err
	}
	table := s.Source.table(m, condition)
	parts, err := s.parts(ctx, t, m, table)
	if err != nil {
		return "", err
	}
	var inserts strings.Builder
	for _, part := range parts {
		fits, err := table.fitsBuffer(ctx, part)
		if err != nil {
			return "", err
		}
		if !fits {
			switchToRange(t, unfitKeys)
			return "", nil
		}
		inserts.WriteString(table.insertSQL(0, part) + ";\n")
	}
	return inserts.String(), nil
}

// parts returns the condition of each of a table's statements. It may set the index by which the table is read.
func (s Script) parts(ctx context.Context, t *job.Table, m sink.Mapping, table *mysqlTable) ([]string, error) {
	if s.Where.SQL == "" {
		return partsByKey(ctx, t, table)
	}
	entries, err := table.all.ChooseIndex(ctx, table.db, s.Where.Narrow(m.Source), nil)
	if err != nil {
		return nil, err
	}
	if entries == nil {
		return partsByKey(ctx, t, table)
	}
	access, err := table.all.OpenIndex(ctx, table.db, *entries, nil)
	if err != nil {
		return nil, err
	}
	defer access.Close()
	t.NoteAccess("the source "+access.String(), true)
	if access.List == nil {
		return partsByKey(ctx, t, table)
	}
	table.selected = table.selected.Using(entries.Index)
	return partsByIndex(table, access.List, entries.Condition)
}

func partsByKey(ctx context.Context, t *job.Table, table *mysqlTable) (parts []string, err error) {
	rows := max(scriptRows, int(t.RowsTotal/scriptStatements))
	var rest change.Range
	for {
		keys, more, err := table.all.Step(ctx, table.db, rest, rows)
		parts = append(parts, table.all.Within(keys))
		if err != nil || !more {
			return parts, err
		}
		rest.After = keys.UpTo
	}
}

// partsByIndex divides the entries of an index by their keys. If it divided them by their values, a row
// that changed between two statements could be in neither.
func partsByIndex(table *mysqlTable, list *lookup.List, entries string) (parts []string, err error) {
	rows := max(scriptRows, list.Len()/indexStatements+1)
	var keys change.Range
	for list.Len() > rows {
		for wanted := rows; wanted > 0; {
			taken, err := list.Take(wanted)
			if err != nil {
				return nil, err
			}
			wanted -= len(taken)
			keys.UpTo = taken[len(taken)-1].Bound()
		}
		parts = append(parts, entries+" AND "+table.all.Within(keys))
		keys = change.Range{After: keys.UpTo}
	}
	return append(parts, entries+" AND "+table.all.Within(keys)), nil
}
