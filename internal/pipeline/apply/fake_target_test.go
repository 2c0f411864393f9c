package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
)

// memoryTarget is a transactional sink. It refuses each row whose value is badValue.
type memoryTarget struct {
	// The applier must not call the methods that only these have.
	sink.Sink
	sink.Publisher

	t     *testing.T
	calls *callLog
	// afterCommit may be nil.
	afterCommit func()

	rows  map[rowID]change.Row
	saved change.Checkpoint
	// history has each committed change and statement. commits has them by commit, as "offset: change, change".
	history []string
	commits []string
	// open counts the transactions that have not ended.
	open int
}

type rowID struct {
	table change.TableName
	key   change.Key
}

func idOf(table *change.Table, row change.Row) rowID {
	return rowID{table: table.Name, key: table.KeyOf(row)}
}

func newMemoryTarget(t *testing.T, calls *callLog) *memoryTarget {
	return &memoryTarget{t: t, calls: calls, rows: map[rowID]change.Row{}, saved: *checkpointAt(0)}
}

func (m *memoryTarget) Saved(context.Context) (*change.Checkpoint, error) {
	return new(m.saved), m.calls.add("Saved")
}

func (m *memoryTarget) Flush(context.Context) error { return m.calls.add("Flush") }

func (m *memoryTarget) Begin(_ context.Context, onReject sink.RejectHandler) (sink.Tx, error) {
	if err := m.calls.add("Begin"); err != nil {
		return nil, err
	}
	m.open++
	return &memoryTx{target: m, onReject: onReject, rows: maps.Clone(m.rows)}, nil
}

func (m *memoryTarget) Finish(context.Context, sink.DDLPolicy) error { return nil }

func (m *memoryTarget) Alter(ctx context.Context, a sink.Alteration, policy sink.DDLPolicy) error {
	if m.open != 0 {
		m.t.Error("a schema change would wait for the applier's own transaction")
	}
	statements := []string{a.Logged.Text}
	approved, err := policy.Approve(ctx, statements, nil)
	if err != nil || !approved {
		return err
	}
	return m.calls.write("Alter", func() { m.save(statements, *a.Checkpoint) })
}

func (m *memoryTarget) save(written []string, at change.Checkpoint) {
	if at.Serial != m.saved.Serial+1 {
		m.t.Errorf("the checkpoint with serial %d follows that with %d", at.Serial, m.saved.Serial)
	}
	m.saved = at
	m.history = append(m.history, written...)
	commit := fmt.Sprintf("%d: %s", at.Position.Offset, strings.Join(written, ", "))
	m.commits = append(m.commits, strings.TrimSpace(commit))
	if m.afterCommit != nil {
		m.afterCommit()
	}
}

// memoryTx works on its own copy of the rows.
type memoryTx struct {
	// Only look-ups call the other methods.
	sink.Tx

	target   *memoryTarget
	onReject sink.RejectHandler
	rows     map[rowID]change.Row
	written  []string
	ended    bool
	// hurried says that a refusal is left for the commit, and refused that there was one.
	hurried, refused bool
}

func (tx *memoryTx) Hurry() { tx.hurried = true }

// Apply can fail before each change, so that a failure leaves a part of the changes in the transaction.
func (tx *memoryTx) Apply(_ context.Context, changes []change.Change) ([]sink.Refetch, error) {
	for _, c := range changes {
		if err := tx.target.calls.add("Apply"); err != nil {
			return nil, err
		}
		if err := tx.apply(c); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (tx *memoryTx) apply(c change.Change) error {
	if c.After != nil && c.After[valueColumn].Text == badValue {
		if tx.hurried {
			tx.refused = true
			return nil
		}
		refusal := fault.TargetRefusedRow.Cause("the value is too long").Cure("widen the column").In(c.Table.Name)
		return tx.onReject.Refuse(refusal, c)
	}
	if c.Before != nil {
		delete(tx.rows, idOf(c.Table, c.Before))
	}
	if c.After != nil {
		tx.rows[idOf(c.Table, c.After)] = c.After
	}
	tx.written = append(tx.written, describe(c))
	return nil
}

func (tx *memoryTx) Children(_ context.Context, of change.Reference, _ []int, _ int) ([]change.Row, error) {
	var children []change.Row
	for id, row := range tx.rows {
		if id.table == of.Table.Name && slices.Contains(of.Values, change.NewKey(row[of.Columns[0]].Text)) {
			children = append(children, row)
		}
	}
	slices.SortFunc(children, func(a, b change.Row) int { return strings.Compare(a[0].Text, b[0].Text) })
	return children, tx.target.calls.add("Children")
}

func (tx *memoryTx) Commit(_ context.Context, at *change.Checkpoint) error {
	if tx.ended {
		tx.target.t.Error("a transaction that has ended is committed")
	}
	if tx.refused {
		return sink.ErrRefusedLate
	}
	return tx.target.calls.write("Commit", func() {
		tx.end()
		tx.target.rows = tx.rows
		tx.target.save(tx.written, *at)
	})
}

func (tx *memoryTx) Rollback() { tx.end() }

func (tx *memoryTx) end() {
	if !tx.ended {
		tx.ended = true
		tx.target.open--
	}
}
