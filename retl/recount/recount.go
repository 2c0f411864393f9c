// Package recount compares and corrects the copy of a table that has no key, while both sides are written to.
// A whole row takes the place of the key, and the number of its copies takes the place of the value.
//
// No index finds a row on the source, so a pass reads the whole table, from one snapshot:
//
//  1. It takes the snapshot between two marks, as the door's window does.
//  2. It reads the source's rows, and then the target's, and sorts them by a hash of their values.
//  3. It goes through them in steps. The source has a row as often as the snapshot has it, plus its inserts and less
//     its deletes since the high mark. While a step compares that with the target, changes to its rows wait.
//
// A count, unlike a keyed row, cannot have a change replayed twice. So a row that changed between the marks, which the
// snapshot may or may not show, is left for another pass. So is a row that a cascade may have changed, and a
// changed row whose copies differ in generated columns. If the changes outgrow their memory, the pass keeps to the
// lower hashes, and the next pass goes on from there.
//
// Nothing is stored. After a crash a recount begins again, and finds that much less to correct.
// Start at Recount.Run. Stage is the applier's side.
package recount

import (
	"context"
	"errors"
	"math"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
	"github.com/freedoor/freedoor/internal/sink"
)

// Difference is a row of which the source and the target have different numbers, at one place in the stream.
type Difference struct {
	Sum multiset.Sum
	// Variant is described at multiset.Hasher.
	Variant uint64
	Row     change.Row
	// Missing is how many copies the target lacks. It is negative if the target has too many.
	Missing int64
}

// Order is what a job wants of a recount.
type Order struct {
	Table *change.Table
	// Where is an SQL condition for the rows of both sides, or empty.
	Where string
	Pacer Pacer
	// Writes says that missing rows are to be written. IgnoresExtra says that rows which only the target has are of
	// no interest.
	Writes, IgnoresExtra bool
	// MaxDeletes is the most extra rows to delete. KeepDeleted, unless it is nil, gets them first.
	MaxDeletes  int64
	KeepDeleted func(ctx context.Context, rows []sink.Place) error
	// OnlyDoubles keeps the extra rows of which the source has no copy at all.
	OnlyDoubles bool
	// Report is called after each step.
	Report func(ctx context.Context, step Step) error
}

// Step is what one step has done.
type Step struct {
	// Rows counts those of the source that it has compared.
	Rows int64
	// Found has the differences as they were, and Corrected what was done about them.
	Found, Corrected []Difference
}

// Pacer holds a job back. Package pace describes each method.
type Pacer interface {
	Wait(ctx context.Context) error
	Step() int
	Took(rows int)
	Explain(reason string) (done func())
}

// Stream is what a recount needs of the stream that copies its table.
type Stream interface {
	// NewMarks returns two tokens that the stream has never had.
	NewMarks() (low, high string)
	// Snapshot puts the low mark, takes a snapshot, puts the high mark, and calls read.
	Snapshot(ctx context.Context, low, high string, read ReadFunc) error
	// RecoverTypes is described at multiset.Table.
	RecoverTypes(ctx context.Context, rows []change.Row) ([]change.Row, error)
	// Await waits for something that the applier does, and fails if the stream ends first.
	Await(ctx context.Context, event <-chan struct{}) error
	// CheckTable fails if the stream has another definition of the table by now, or has set it aside.
	CheckTable() error
	// Write commits rows to the target, in a transaction of their own.
	Write(ctx context.Context, rows sink.SnapshotRows) error
}

// ReadFunc gets a context that ends with the snapshot.
type ReadFunc func(ctx context.Context, snapshot Snapshot) error

// Snapshot is a table of the source at one moment.
type Snapshot interface {
	Scan(ctx context.Context, where string, visit multiset.Visitor) error
	// Early reports whether the moment has come already. For an engine without snapshots it comes with Scan.
	Early() bool
}

// Recount is one order at work.
type Recount struct {
	Order  Order
	Stage  *Stage
	Stream Stream
	// Target is nil if it cannot be read back. It then counts as empty.
	Target    sink.CountedRows
	LooseJSON bool
}

// Run returns when it has compared each row once.
func (r Recount) Run(ctx context.Context) error { return r.run(ctx, defaultLimits) }

func (r Recount) run(ctx context.Context, limits limits) error {
	resume := r.Order.Pacer.Explain("another job is at work on " + r.Order.Table.Name.String())
	unlock, err := r.Stage.lock(ctx, r.Order.Table.Name)
	resume()
	if err != nil {
		return err
	}
	defer unlock()
	left := &scope{again: map[multiset.Sum]bool{}}
	corrector := &corrector{recount: r, deletesLeft: r.Order.MaxDeletes}
	for !left.empty() {
		if err := r.Order.Pacer.Wait(ctx); err != nil {
			return err
		}
		left.limit = math.MaxUint64
		p := pass{recount: r, limits: limits, left: left, corrector: corrector}
		if err := p.run(ctx); err != nil && !errors.Is(err, errPassEnded) {
			return err
		}
	}
	return nil
}

func (r Recount) newHasher() multiset.Hasher {
	return multiset.Hasher{Table: r.Order.Table, LooseJSON: r.LooseJSON}
}
