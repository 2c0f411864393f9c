package binlog

import (
	"context"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

// PassOverFences makes every read take a RENAME that has a comment for no schema change. A cutover takes tables away
// from the application with those, and gives them back. comment gives "" until then. Call it before any read.
func (s *Source) PassOverFences(comment func() string) { s.fenceComment = comment }

func (s *Source) isFence(statement ddl.Statement, sql string) bool {
	if s.fenceComment == nil || statement.Kind != ddl.RenameTable {
		return false
	}
	comment := s.fenceComment()
	return comment != "" && strings.Contains(sql, comment)
}

// defineKnown adds the Known definitions that the catalog no longer has.
func (f *Follower) defineKnown(ctx context.Context) error {
	var entries []Definition
	for _, table := range f.cfg.Known {
		if f.history.lacksFollowed(table.Name) {
			entries = append(entries, Definition{Name: table.Name, Table: table})
		}
	}
	f.history.put(entries...)
	return f.cfg.Store.Define(ctx, f.start.Version, f.start.Position, entries)
}

// Reached reports whether at is goal or later.
func (s *Source) Reached(at, goal change.Position) (bool, error) { return s.reached(at, goal) }
