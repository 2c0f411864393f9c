package binlog

import (
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/source/cascade"
)

// Event is a transaction, a part of one, or a heartbeat.
type Event struct {
	// Schema comes before Changes, and only in the first part of a transaction.
	Schema  *SchemaChange
	Changes []change.Change
	// Size is the memory that Changes holds.
	Size int
	// Links are the foreign keys in force. A change to a table that is not followed
	// is among Changes only if it cascades.
	Links cascade.Graph
	// Stale are followed tables that a cascade has reached from a parent whose rows cannot be read.
	Stale []change.TableName
	// Omission tells of changes that the binlog implies but does not hold.
	Omission *Omission
	// Faults tell of changes that the binlog holds in a form that cannot be applied.
	Faults []Fault
	// Unkeyed tell of changes that are left out because a partial row image does not say which row they are about.
	Unkeyed []Unkeyed
	// SharedWrites tell of changes that were logged under the name of another table.
	SharedWrites []SharedWrite
	// End is set in a transaction's last part.
	End *change.Checkpoint
	// Own says that the transaction touched the retl schema and nothing else. It is set only in the last part.
	Own bool
	// FeedsChanged says that a pipeline which writes to the source has recorded where its rows come from.
	FeedsChanged bool
	// RestartedIDs are tables of the retl schema that may hand out their AUTO_INCREMENT values again from here on.
	RestartedIDs []change.TableName
	// Time is when the source logged it, by our clock.
	Time time.Time
	// At is when it was committed. It is zero for what is no transaction.
	At change.CommitTime
	// Read is how far the server's present files have been read, at an end or a heartbeat.
	Read change.Position
	// Mark is the token of a mark that was not written to the source.
	Mark string
}

// Fault is a table whose changes an Event lacks.
type Fault struct {
	Table change.TableName
	Cause *fault.Fault
}

// Unkeyed is a table with changes that were logged without their key. A partial image lacks a key column that
// took its default, or finds its row by another unique key than ours.
type Unkeyed struct {
	Table change.TableName
	// Inserts says that the changes only added rows.
	Inserts bool
}

// Fault is for a target that no resync can put right.
func (u Unkeyed) Fault() Fault {
	cause := fault.ChangeNotLogged.
		Cause("a change was logged without its key").
		Cure("use binlog_row_image=FULL, and %s", cureSkip)
	return Fault{u.Table, cause.In(u.Table)}
}

// Heartbeat reports whether the event only says that the source has nothing more to send.
func (e Event) Heartbeat() bool { return e.Time.IsZero() }

// Ends reports whether no transaction is open after the event.
func (e Event) Ends() bool { return e.End != nil || e.Heartbeat() }

// Omission is a statement that may have changed any table's rows without logging them.
type Omission struct {
	SQL string
	// Through, if set in place of SQL, is a table that it names, which may be a view or have triggers.
	Through change.TableName
	// Inserts says that the transaction's statements only add rows to the tables that they name.
	Inserts bool
}
