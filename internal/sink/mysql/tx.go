package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/conflict"
	"github.com/freedoor/freedoor/internal/sink/mysql/drift"
	"github.com/freedoor/freedoor/internal/sink/mysql/history"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/rowimage"
	"github.com/freedoor/freedoor/internal/sink/mysql/schema"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
	"github.com/freedoor/freedoor/internal/sink/sqlerr"
)

// tx is a sink.Tx. It chooses the writer for each change, and hands both to the bisector.
type tx struct {
	rows     *sqltx.RowWriter
	plans    *plan.Cache
	bisector bisector
	mirror   mirrorWriter
	// conflicts is nil unless the target is a side of a two-way pair. It then writes all rows.
	conflicts *conflict.Resolver
	drift     *drift.Monitor
	indexes   *schema.Indexes
	merges    *mergeTables
	// used are the plans of the tables that the transaction has had rows for.
	used map[*plan.Plan]bool
	// hurried says that the next Apply need not send its last statements.
	hurried bool
}

// writeFunc queues or runs the statements for some changes.
type writeFunc func(ctx context.Context, changes []change.Change) error

// dropFullText is for a write that has failed because of its FTS_DOC_IDs. No writer can keep their order: rows are
// looked up in any order, and commit in another than they were numbered in. It ends the transaction, and takes the
// FULLTEXT indexes off until they are built again, so that the next try succeeds. It returns any other error as is.
func (t *tx) dropFullText(ctx context.Context, cause error) error {
	if !sqlerr.DocIDOutOfOrder(cause) && !errors.Is(cause, sqltx.ErrFullText) {
		return cause
	}
	t.Rollback()
	for p := range t.used {
		if !p.HasDocID() {
			continue
		}
		if err := t.indexes.DeferFullText(ctx, p.Mapping); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %w", sink.ErrContended, sqltx.ErrFullText)
}

// writerOf returns the writer of a table that must see each change. For any other table it returns mirror.
func (t *tx) writerOf(p *plan.Plan, from rowimage.Origin, mirror writeFunc) writeFunc {
	var write func(context.Context, *plan.Plan, []change.Change, rowimage.Origin) error
	switch {
	case t.conflicts != nil:
		write = t.conflicts.Write
	case p.Multiset != nil:
		write = keylessWriter{rows: t.rows}.write
	case p.Mode == route.History:
		write = history.VersionWriter{Rows: t.rows}.Write
	case p.Mode == route.Audit:
		write = history.AuditWriter{Rows: t.rows}.Write
	default:
		return mirror
	}
	return func(ctx context.Context, changes []change.Change) error {
		// An earlier call may have replaced the plan.
		return write(ctx, t.plans.Of(changes[0].Table), changes, from)
	}
}

// use returns a table's plan, and notes that the transaction uses it.
func (t *tx) use(ctx context.Context, table *change.Table) (*plan.Plan, error) {
	p, err := t.plans.Ready(ctx, table)
	if err != nil || t.used[p] {
		return p, err
	}
	t.used[p] = true
	t.bisector.looseKeys.watch(p)
	return p, nil
}

// Commit saves the checkpoint with the rows. It may also check that their tables have no new trigger.
// That check is exact, since the transaction's locks have kept the tables as they were when it wrote to them.
func (t *tx) Commit(ctx context.Context, at *change.Checkpoint) error {
	toCheck, err := t.drift.BeforeCommit(slices.Collect(maps.Keys(t.used)))
	if err != nil {
		return err
	}
	err = t.rows.Tx.CommitChecked(ctx, plan.NoTriggersSQL(toCheck), at)
	if mysqlconn.Number(err) == gomysql.ER_SUBQUERY_NO_1_ROW {
		t.Rollback()
		if err := t.drift.Review(ctx); err != nil { // it names the table
			return err
		}
		return errors.New("a table of the target has a new trigger")
	}
	if err == nil && t.conflicts != nil {
		t.conflicts.Report()
	}
	return err
}

// Rollback does nothing after Commit.
func (t *tx) Rollback() {
	if t.rows.Tx.Ended() {
		return
	}
	t.drift.NoteRollback(slices.Collect(maps.Keys(t.used)))
	t.rows.Tx.Rollback()
}
