package state

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/account"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/retl"
)

const fromActiveJobs = " FROM retl.retl_job WHERE state IN ('queued', 'running') AND pipeline = ?"

// StreamJobs is what one stream does with its pipeline's jobs: it saves a backfill's
// progress, orders resyncs, and asks whether a job is still at work on a table.
type StreamJobs struct {
	db      *sqlx.DB
	stream  change.Stream
	ordered signal
}

// Advance records a backfill's step through a table and queues the step's chunks, in one transaction.
func (s *StreamJobs) Advance(ctx context.Context, id int64, t *job.Table, chunks []retl.Chunk) error {
	return s.AdvanceAll(ctx, id, []*job.Table{t}, chunks)
}

// AdvanceAll is Advance for a step through several tables.
func (s *StreamJobs) AdvanceAll(ctx context.Context, id int64, tables []*job.Table, chunks []retl.Chunk) error {
	const update = "UPDATE retl.retl_job_table SET state = ?, method = ?, note = ?, walk = ?, walked = ?" +
		whereJobTable
	return inBatch(ctx, s.db, func(tx sqlx.ExecerContext) error {
		if err := addChunks(ctx, tx, s.stream, chunks); err != nil {
			return err
		}
		for _, t := range tables {
			_, err := tx.ExecContext(ctx, update, job.Running, t.Method, fitText(t.Note), asJSON(t.Walk), t.Walk.Ended,
				id, t.Source, t.Name.Schema, t.Name.Name)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// SaveRowsDone is for a table whose rows are not copied by chunks, which would count them.
func (s *StreamJobs) SaveRowsDone(ctx context.Context, id int64, t *job.Table) error {
	const update = "UPDATE retl.retl_job_table SET rows_done = ?" + whereJobTable
	_, err := s.db.ExecContext(ctx, update, t.RowsDone, id, t.Source, t.Name.Schema, t.Name.Name)
	return err
}

// CloseTables marks a job's tables as done, if they have been walked to their end and have no chunk left.
func (s *StreamJobs) CloseTables(ctx context.Context, id int64) error {
	const query = selectTableName + " FROM retl.retl_job_table t" +
		" WHERE job_id = ? AND source = ? AND state = ? AND walked" +
		" AND NOT EXISTS (SELECT 1 FROM retl.retl_chunk c WHERE c.job_id = t.job_id AND c.source = t.source" +
		" AND c.table_schema = t.table_schema AND c.table_name = t.table_name)"
	const update = "UPDATE retl.retl_job_table SET state = '%s', finished_at = NOW(6)" +
		" WHERE job_id = %d AND source = %s AND %s"
	var served []change.TableName
	err := s.db.SelectContext(ctx, &served, query, id, s.stream.Source, job.Running)
	if err != nil || len(served) == 0 {
		return err
	}
	return inBatch(ctx, s.db, func(tx sqlx.ExecerContext) error {
		for _, tables := range lookup.TableConditions("table_schema", "table_name", served) {
			statement := fmt.Sprintf(update, job.Done, id, sqlvalue.String(s.stream.Source), tables)
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
}

// Resync orders a repair, and marks its tables as incomplete. If the same repair has yet to start, it makes no
// second job. That is safe, because a job compares only after the stream has passed the cause of the resync.
func (s *StreamJobs) Resync(ctx context.Context, resync job.Resync, maxDeletes int64) error {
	const findSame = "SELECT COALESCE(MAX(id), 0)" + fromActiveJobs + " AND started_at IS NULL AND fingerprint = ?"
	order := Order{Kind: job.Verification, Request: job.Request{
		Selection: job.Selection{Pipeline: s.stream.Pipeline, Tables: []string{"*.*"}},
		Repair:    true,
		Mending:   job.Mending{MaxDeletes: &maxDeletes},
		Resync:    &resync,
	}}
	defer s.ordered.send()
	return mysqlconn.InTx(ctx, s.db, func(tx *sqlx.Tx) error {
		var id int64
		err := tx.GetContext(ctx, &id, findSame, s.stream.Pipeline, order.fingerprint())
		if err != nil {
			return err
		}
		if id == 0 {
			id, err = addJob(ctx, tx, order, s.stream.Pipeline)
			if err != nil {
				return err
			}
		}
		return addEntries(ctx, tx, tablesOfResync(s.stream.Pipeline, resync), account.OfResync(id, order.Request))
	})
}

// Backfilling reports whether the pipeline has a backfill that is queued, running or paused.
func (s *StreamJobs) Backfilling(ctx context.Context) (bool, error) {
	return hasBackfill(ctx, s.db, s.stream.Pipeline)
}

// HasPendingRows reports whether rows of a source table, or of its target, may be waiting to be looked up or repaired.
func (s *StreamJobs) HasPendingRows(ctx context.Context, table, into change.TableName) (pending bool, err error) {
	const (
		resyncs = "SELECT 1" + fromActiveJobs + " AND JSON_EXTRACT(request, '$.resync') IS NOT NULL" +
			" AND COALESCE(JSON_UNQUOTE(JSON_EXTRACT(request, '$.resync.into')), ?) = ?"
		chunks    = "SELECT 1 FROM retl.retl_chunk" + whereStreamTable
		backfills = "SELECT 1 FROM retl.retl_job j JOIN retl.retl_job_table t ON job_id = id" +
			" WHERE j.state IN (?, ?, ?) AND kind = ? AND t.state <> ? AND target = ?"
		query = "SELECT EXISTS (" + resyncs + ") OR EXISTS (" + chunks + ") OR EXISTS (" + backfills + ")"
	)
	err = s.db.GetContext(ctx, &pending, query,
		s.stream.Pipeline, into.String(), into.String(),
		s.stream.Pipeline, s.stream.Source, table.Schema, table.Name,
		job.Queued, job.Running, job.Paused, job.Backfill, job.Done, into.String())
	return pending, err
}
