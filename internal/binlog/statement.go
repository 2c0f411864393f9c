package binlog

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/ddl"
	"github.com/freedoor/freedoor/internal/fault"
)

// statement handles what the binlog holds as SQL text.
func (f *Follower) statement(ctx context.Context, s ddl.Statement, sql string) error {
	switch s.Kind {
	case ddl.Other, ddl.Begin, ddl.Commit, ddl.XAEnd:
		return nil
	case ddl.Savepoint:
		if f.tx.savepoints == nil {
			f.tx.savepoints = map[string]int{}
		}
		f.tx.savepoints[s.Name] = f.tx.sent + len(f.tx.Changes)
		return nil
	case ddl.RollbackTo:
		return f.rollBack(f.tx.savepoints[s.Name])
	case ddl.Rollback:
		return f.rollBack(0)
	case ddl.XAStart:
		f.tx.xa = true
		return nil
	case ddl.XACommit, ddl.XARollback:
		return f.resolve(ctx, s.Name, s.Kind == ddl.XACommit, sql)
	case ddl.Write:
		if i := slices.IndexFunc(s.Tables, f.history.follows); i >= 0 {
			return fault.New("have every connection use binlog_format=ROW, and "+cureGap,
				"a change was logged as a statement, which does not say what became of the rows").In(s.Tables[i])
		}
		if len(s.Tables) == 0 { // a stored function, which may have written anywhere
			f.tx.Omission = &Omission{SQL: sql}
		}
		return nil
	default:
		f.redefine(s, sql)
		return nil
	}
}

// rollBack keeps the first n changes of the transaction. The binlog holds rows
// that were rolled back if their transaction also wrote to a table that cannot be.
func (f *Follower) rollBack(n int) error {
	if n < f.tx.sent {
		return fault.New(cureGap, "a transaction after %s rolled back more than %d bytes of logged rows", f.at.Position, partBytes)
	}
	f.tx.Changes = f.tx.Changes[:n-f.tx.sent]
	return nil
}

func (f *Follower) redefine(s ddl.Statement, sql string) {
	entries, doubtful := f.history.apply(s)
	f.tx.defined, f.tx.doubtful = append(f.tx.defined, entries...), append(f.tx.doubtful, doubtful...)
	f.announce(sql, entries)
	var emptied []change.TableName
	for _, entry := range entries {
		if entry.Table == nil && entry.Name.Name != "" && !slices.Contains(doubtful, entry.Name) {
			emptied = append(emptied, entry.Name)
		}
	}
	if s.RemovesRows && len(s.Tables) > 0 || s.Kind == ddl.RenameTable {
		emptied = s.Tables
	}
	emptied = slices.DeleteFunc(slices.Clone(emptied), func(name change.TableName) bool {
		return name.Schema == change.RetlSchema || !f.history.follows(name)
	})
	if len(emptied) > 0 {
		f.tx.Omission = &Omission{Tables: emptied, SQL: sql}
	}
}

// announce adds the followed tables among the entries to the transaction's Event.
func (f *Follower) announce(sql string, entries []Definition) {
	for _, entry := range entries {
		if entry.Name.Name == "" || !f.history.follows(entry.Name) {
			continue
		}
		if f.tx.Schema == nil {
			f.tx.Schema = &SchemaChange{SQL: sql}
		}
		delete(f.layouts, entry.Name)
		f.tx.Schema.Tables = append(f.tx.Schema.Tables, entry)
	}
}

// define stores the definitions that the transaction made, before any
// checkpoint can pass it.
func (f *Follower) define(ctx context.Context, at change.Position) error {
	if len(f.tx.defined) == 0 {
		return nil
	}
	adopted, _, err := f.history.adopt(ctx, f.tx.doubtful, at)
	if err != nil {
		return err
	}
	f.announce("", adopted)
	f.at.Version++
	return f.store.Define(ctx, f.at.Version, at, append(f.tx.defined, adopted...))
}
