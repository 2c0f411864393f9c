package runner

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/where"
)

// due reports whether a job may start. A pipeline's resyncs go one at a time, so
// that those which are ordered meanwhile fold into one.
func (r *Runner) due(ctx context.Context, j job.Job, active []job.Job, working map[int64]*work) bool {
	resync := j.Request.Resync
	if resync == nil {
		return len(working) < maxRunning || len(j.Gaps) > 0 // the others may be waiting for a recovery
	}
	if resync.AfterBackfills {
		if backfilling, err := r.store.Stream(change.Stream{Pipeline: j.Pipeline}).Backfilling(ctx); backfilling || err != nil {
			return false
		}
	}
	return !slices.ContainsFunc(active, func(other job.Job) bool {
		return working[other.ID] != nil && other.Pipeline == j.Pipeline && other.Request.Resync != nil
	})
}

// resyncTables returns those of a resync's tables that are still there, once
// their streams have passed its cause.
func (w *work) resyncTables(ctx context.Context, resync job.Resync) (tables []job.Table, err error) {
	for _, stream := range w.pipeline.Streams() {
		door, err := stream.Door()
		if err == nil {
			err = door.Flush(ctx)
		}
		if err != nil {
			return nil, err
		}
		for _, m := range door.Tables() {
			if resync.Into != "" && resync.Into != m.Into.String() || resync.Shard != "" && resync.Shard != m.Shard {
				continue
			}
			// A table that the source refuses may have just been dropped, which the comparing finds out.
			t, _ := plan(ctx, candidate{w.pipeline, stream.Name(), door}, m, where.Condition{})
			tables = append(tables, t)
		}
	}
	return tables, ctx.Err()
}
