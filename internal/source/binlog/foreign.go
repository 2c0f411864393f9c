package binlog

import (
	"context"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

// ForeignWrites tells visit of each write that another program has made to a target, from a time until now. Times are
// by our clock. whole is false if the binlog does not reach back so far.
//
// freedoor always writes without foreign_key_checks, and the binlog has that setting. So this misses a program that
// does the same, and costs the copy nothing.
func (s *Source) ForeignWrites(
	ctx context.Context, since time.Time, visit func(change.TableName, time.Time),
) (whole bool, err error) {
	present, err := s.Present(ctx)
	if err != nil {
		return false, err
	}
	from, err := s.Locator().AtTime(ctx, since.Add(s.clockOffset))
	whole = err == nil
	if fault.Is(err) {
		from, err = s.oldest(ctx)
	}
	if err != nil {
		return false, err
	}
	if passed, _ := s.reached(from, present); passed {
		return whole, nil
	}
	err = s.read(ctx, from, func(r *reader, it item) error {
		for _, table := range foreignTables(it) {
			visit(table, r.when.Add(-s.clockOffset))
		}
		// MySQL also sends heartbeats while it skips to a GTID position.
		if (it.kind == itemIdle || it.kind == itemEnd) && compareFiles(r.reached(), present) >= 0 {
			return errStopReading
		}
		return nil
	})
	return whole, err
}

// foreignTables returns those whose rows an item changes with foreign_key_checks on.
func foreignTables(it item) []change.TableName {
	s := it.statement
	switch {
	case it.kind == itemRows && it.rows.Flags&replication.NO_FOREIGN_KEY_CHECKS_F == 0:
		return []change.TableName{it.rows.tableName()}
	case it.checksForeignKeys && (s.RemovesRows || s.Kind == ddl.Write || s.Kind == ddl.DropTable):
		return s.Tables
	default:
		return nil
	}
}
