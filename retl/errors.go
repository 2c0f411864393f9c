package retl

import (
	"context"
	"errors"
	"fmt"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

var (
	// ErrClosed says that the stream has ended. A new one has a new door.
	ErrClosed = errors.New("the stream is not following its source")
	// ErrNoTable says that a table has been dropped or renamed.
	ErrNoTable = errors.New("the table is no longer in the source")
	// ErrRedefined says that a table has another definition than the caller's.
	ErrRedefined = errors.New("a table has just changed")
	// ErrLocked says that another session has locked a table of the source or the target.
	ErrLocked = errors.New("is locked")
)

const doctorCure = "run `freedoor doctor`"

// targetFault wraps a fault of the target, as opposed to one of the source.
type targetFault struct{ error }

func (f targetFault) Unwrap() error { return f.error }

// Locked turns a lock timeout on a table of the source into ErrLocked. It returns other errors as they are.
func Locked(table change.TableName, err error) error { return lockedOn("source", table, err) }

// LockedOnTarget is Locked for a table of the target.
func LockedOnTarget(table change.TableName, err error) error { return lockedOn("target", table, err) }

func lockedOn(server string, table change.TableName, err error) error {
	if !mysqlconn.Contended(err) {
		return err
	}
	// The server's error is left out, so that no caller takes it for a lock on another table.
	const cure = "wait, or end the session that holds it; SHOW PROCESSLIST there lists them"
	return fmt.Errorf("%s %w on the %s. Cure: %s", table, ErrLocked, server, cure)
}

// explainError flushes first, so that the stream has seen any DDL that the failed statement met.
func explainError(
	ctx context.Context, f *flusher, r *registry, table *change.Table, err error, cure fault.Phrase,
) error {
	if !mysqlconn.Refused(err) {
		return Locked(table.Name, err)
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	if now, _ := r.get(table.Name); now.Source != table {
		return ErrRedefined
	}
	err = mysqlconn.Explain(err, cure)
	if explained, ok := errors.AsType[*fault.Fault](err); ok {
		explained.Table = table.Name.String()
	}
	return err
}

// noKeyError refuses a request for keys of a table that has none.
type noKeyError struct{ table change.TableName }

func (e noKeyError) Error() string {
	return e.table.String() + " has no primary key, and no unique key whose columns are NOT NULL, so no key names " +
		"its rows: backfill or repair it instead, with a where to choose the rows (in retl_buffer, TYPE B or R)"
}

// NoKeyError refuses a request for keys of a table that has none.
func NoKeyError(table change.TableName) error { return noKeyError{table} }

// hasUnusableKeys reports whether a chunk's keys name no rows, since its table has no key or has another by now.
func hasUnusableKeys(err error) bool {
	_, keyless := errors.AsType[noKeyError](err)
	return keyless || errors.Is(err, errKeyChanged)
}
