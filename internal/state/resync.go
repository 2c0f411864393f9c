package state

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysqlconn"
)

const activeJobs = " FROM retl.retl_job WHERE state IN ('queued', 'running') AND pipeline = ?"

// Resync orders a repair, unless the same one has yet to start. One that starts
// later compares only after the stream has passed the cause.
func (s *Stream) Resync(ctx context.Context, resync job.Resync, maxDeletes int64) error {
	order := Order{Kind: job.Verification, Request: job.Request{
		Selection: job.Selection{Pipeline: s.Pipeline, Tables: []string{"*.*"}},
		Repair:    true, Mending: job.Mending{MaxDeletes: &maxDeletes}, Resync: &resync,
	}}
	return mysqlconn.InTx(ctx, s.db, func(tx *sqlx.Tx) error {
		var waiting int
		err := tx.GetContext(ctx, &waiting, "SELECT COUNT(*)"+activeJobs+" AND started_at IS NULL AND fingerprint = ?", s.Pipeline, order.fingerprint())
		if err == nil && waiting == 0 {
			_, err = addJob(ctx, tx, order, s.Pipeline)
		}
		return err
	})
}

// Resyncing reports whether a resync of a target table has yet to end.
func (s *Stream) Resyncing(ctx context.Context, into string) (active bool, err error) {
	err = s.db.GetContext(ctx, &active, "SELECT COUNT(*) > 0"+activeJobs+" AND JSON_EXTRACT(request, '$.resync') IS NOT NULL"+
		" AND COALESCE(JSON_UNQUOTE(JSON_EXTRACT(request, '$.resync.into')), ?) = ?", s.Pipeline, into, into)
	return active, err
}

// Backfilling reports whether the pipeline has a backfill that may still go on.
func (s *Stream) Backfilling(ctx context.Context) (active bool, err error) {
	err = s.db.GetContext(ctx, &active, "SELECT COUNT(*) > 0 FROM retl.retl_job WHERE state IN (?, ?, ?) AND pipeline = ? AND kind = ?",
		job.Queued, job.Running, job.Paused, s.Pipeline, job.Backfill)
	return active, err
}

// Resyncs returns a pipeline's active resyncs that wait for no backfill, oldest first.
func (s *Store) Resyncs(ctx context.Context, pipeline string) (ids []int64, err error) {
	err = s.db.SelectContext(ctx, &ids, "SELECT id"+activeJobs+
		" AND JSON_EXTRACT(request, '$.resync') IS NOT NULL AND JSON_EXTRACT(request, '$.resync.after_backfills') IS NULL ORDER BY id", pipeline)
	return ids, err
}
