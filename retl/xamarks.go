package retl

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/wait"
)

// xaWait is how long a mark waits for XA transactions, as a look-up does for a table's lock.
const xaWait = time.Second

// XAMarks are the marks of a source that keeps no XA COMMIT in order with other commits, as MySQL 5.5 does not.
// Such a transaction may be before a mark in the binlog and not yet visible, or visible and not yet logged.
// XA RECOVER lists it until both have happened, so a mark waits for those that it lists, on either side.
type XAMarks struct {
	Marks
	Source *sqlx.DB
}

// Put fails with ErrLocked if an XA transaction that may be committing does not end.
func (m XAMarks) Put(ctx context.Context, slot int, token string) error {
	if slot == flushSlot { // no read depends on it
		return m.Marks.Put(ctx, slot, token)
	}
	if err := m.awaitCommits(ctx); err != nil {
		return err
	}
	if err := m.Marks.Put(ctx, slot, token); err != nil {
		return err
	}
	return m.awaitCommits(ctx)
}

// xid is a row of XA RECOVER.
type xid struct {
	Format       int64  `db:"formatID"`
	GlobalLength int    `db:"gtrid_length"`
	BranchLength int    `db:"bqual_length"`
	Data         string `db:"data"`
}

func (m XAMarks) prepared(ctx context.Context) (xids []xid, _ error) {
	err := m.Source.SelectContext(ctx, &xids, "XA RECOVER")
	return xids, err
}

// awaitCommits returns once each XA COMMIT that had begun before the call has ended.
func (m XAMarks) awaitCommits(ctx context.Context) error {
	open, err := m.prepared(ctx)
	if err != nil {
		return err
	}
	backoff := wait.Backoff{First: time.Millisecond, Max: 100 * time.Millisecond}
	for began := time.Now(); len(open) > 0; {
		committing, err := m.mayBeCommitting(ctx)
		if !committing || err != nil {
			return err
		}
		if time.Since(began) > xaWait {
			return preparedError{open[0]}
		}
		if err := backoff.Sleep(ctx); err != nil {
			return err
		}
		now, err := m.prepared(ctx)
		if err != nil {
			return err
		}
		open = slices.DeleteFunc(open, func(x xid) bool { return !slices.Contains(now, x) })
	}
	return nil
}

// mayBeCommitting is false only if the user can see all sessions, and none is running XA COMMIT.
func (m XAMarks) mayBeCommitting(ctx context.Context) (may bool, _ error) {
	// innodb_cmp needs the grant PROCESS, without which the list would silently have only our own sessions.
	// The brackets keep the pattern from matching this query.
	const query = "SELECT NOT EXISTS (SELECT 1 FROM information_schema.innodb_cmp) OR EXISTS" +
		" (SELECT 1 FROM information_schema.processlist WHERE info REGEXP '[X]A[[:>:]].*[C]OMMIT')"
	err := m.Source.GetContext(ctx, &may, query)
	if mysqlconn.Refused(err) {
		return true, nil
	}
	return may, err
}

// preparedError is an ErrLocked for an XA transaction that holds up a mark.
type preparedError struct{ xid xid }

func (e preparedError) Error() string {
	return fmt.Sprintf("the XA transaction %q is prepared on the source, and MySQL 5.5 could commit it unseen by a "+
		"look-up. Cure: commit it or roll it back; or grant the source's user PROCESS ON *.* and restart freedoor, "+
		"which then waits only while an XA COMMIT runs", e.xid.Data)
}

func (preparedError) Is(target error) bool { return target == ErrLocked }
