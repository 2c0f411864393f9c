// Package sink is the contract between a stream and its target. Each kind of target is a package below this one,
// and everything specific to a target is left to that package.
//
// Start with Sink and Tx here, and Alterer in alter.go, which every target implements. target.go lists what a target
// may be able to do besides. Mapping says where a source table goes. Package open opens a target of any kind.
package sink

import (
	"context"
	"errors"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
)

// ErrContended says that a transaction lost a lock conflict and wrote nothing.
var ErrContended = errors.New("the target gave way to another transaction")

// ErrRefusedLate says that the target has refused something after Tx.Hurry, and that the transaction wrote nothing.
// The same writes without Hurry find out what.
var ErrRefusedLate = errors.New("the target has refused a transaction that was sent at once")

// ErrFenced says that another process has taken the stream over.
var ErrFenced = fault.Errorf("another process has taken this stream over")

// ErrRestored says that the target no longer holds the checkpoint that was last saved.
var ErrRestored = errors.New("the target has gone back to an older state")

// Sink is one session's writer to its target. It is safe for concurrent use.
type Sink interface {
	// Claim fences out every process that wrote for this stream before.
	Claim(ctx context.Context) error
	// Saved returns the checkpoint, or nil before the first.
	Saved(ctx context.Context) (*change.Checkpoint, error)
	// Prepare makes the target ready for rows of these definitions. No transaction on the same tables may be open.
	Prepare(ctx context.Context, tables []Mapping) error
	Writer
}

// Writer makes transactions.
type Writer interface {
	Begin(ctx context.Context, onReject RejectHandler) (Tx, error)
}

// RejectHandler is called for a change that the target rejects. If it returns nil, the transaction goes on without
// that change. A nil handler accepts no rejection.
type RejectHandler func(c change.Change, rejection *fault.Fault) error

// Refuse passes each change to the handler. It returns nil only if the rejection is a fault, and the handler
// accepts it for every change.
func (h RejectHandler) Refuse(rejection error, changes ...change.Change) error {
	f, ok := errors.AsType[*fault.Fault](rejection)
	if !ok || h == nil {
		return rejection
	}
	for _, c := range changes {
		if err := h(c, f); err != nil {
			return err
		}
	}
	return nil
}

// Tx is a group of writes that become visible together. The keys that its methods return for a refetch must be
// durable in the chunk queue before Commit.
type Tx interface {
	// Hurry lets the next Apply leave its rows to be sent with the commit. If the target refuses any, a later call
	// returns ErrRefusedLate, and the handler hears nothing. A target may ignore it.
	Hurry()
	// Apply writes live changes, with the effect of writing them in order.
	Apply(ctx context.Context, changes []change.Change) ([]Refetch, error)
	// Load writes rows that were looked up.
	Load(ctx context.Context, snapshot SnapshotRows) ([]Refetch, error)
	// Erase deletes rows that a look-up did not find. It uses the given handler instead of the transaction's.
	Erase(ctx context.Context, missing MissingKeys, onReject RejectHandler) ([]Refetch, error)
	// Children reads some columns of at most limit rows, and leaves the others Unchanged.
	Children(ctx context.Context, of change.Reference, columns []int, limit int) ([]change.Row, error)
	// Commit saves the checkpoint together with the writes, unless it is nil. Its Serial must be one more than
	// that of the last checkpoint.
	Commit(ctx context.Context, at *change.Checkpoint) error
	// Rollback does nothing after Commit.
	Rollback()
}

// SnapshotRows is rows as the source had them at one point in time.
type SnapshotRows struct {
	Table *change.Table
	Rows  []change.Row
	At    change.CommitTime
	// Surplus are copies to delete first, from a table that has no key.
	Surplus []change.Row
	// Updates are the keys that a user asked for with TYPE U.
	Updates []change.Key
	// Backfill says that the rows are a backfill's, which removes nothing.
	Backfill bool
	// AllOrNothing says that the caller gives up the transaction at any error, and needs no cause.
	// So the rows may be sent later, and their error may come from any later call.
	AllOrNothing bool
}

// Inserts returns the rows as changes.
func (s SnapshotRows) Inserts() []change.Change {
	inserts := make([]change.Change, len(s.Rows))
	for i, row := range s.Rows {
		inserts[i] = change.Change{Table: s.Table, After: row, At: s.At}
	}
	return inserts
}

// Deletes returns the surplus copies as changes.
func (s SnapshotRows) Deletes() []change.Change {
	deletes := make([]change.Change, len(s.Surplus))
	for i, row := range s.Surplus {
		deletes[i] = change.Change{Table: s.Table, Before: row, At: s.At}
	}
	return deletes
}

// MissingKeys is keys that had no row in the source at one point in time.
type MissingKeys struct {
	Table *change.Table
	Keys  []change.Key
	At    change.CommitTime
	// KeepKeys has keys whose rows must not be deleted. The target compares keys in its own way, for example ignoring
	// case, so one of Keys may equal one of these.
	KeepKeys []change.Key
}

// Deletes returns the keys as changes.
func (m MissingKeys) Deletes() []change.Change {
	deletes := make([]change.Change, len(m.Keys))
	for i, key := range m.Keys {
		deletes[i] = change.Change{Table: m.Table, Before: m.Table.KeyRow(key), At: m.At}
	}
	return deletes
}

// Refetch is keys whose rows a sink wants read from the source again.
type Refetch struct {
	Table *change.Table
	Keys  []change.Key
	// Contested asks which shards have the keys, instead of asking for their rows.
	Contested bool
	// Erases asks that a key be deleted from the target if the source has no such row.
	Erases bool
}
