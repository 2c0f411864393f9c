package runner

import (
	"context"
	"time"

	"github.com/freedoor/freedoor/backfill"
	"github.com/freedoor/freedoor/internal/pipeline"
)

// purge keeps a source's retl_buffer within its retention, until ctx ends.
func (r *Runner) purge(ctx context.Context, stream *pipeline.Stream, retention time.Duration) {
	for ctx.Err() == nil {
		door, err := stream.Door()
		if err != nil {
			sleep(ctx, tick)
			continue
		}
		if err := backfill.Purge(ctx, door.Source, retention); err != nil && ctx.Err() == nil {
			r.log.Warn("cannot purge retl_buffer", "source", stream.Name(), "error", err)
		}
		sleep(ctx, min(max(retention/4, tick), time.Hour))
	}
}

// expire keeps verifications' differences within their retention, until ctx ends.
func (r *Runner) expire(ctx context.Context) {
	for ; ctx.Err() == nil; sleep(ctx, time.Hour) {
		if err := r.store.ExpireFindings(ctx); err != nil && ctx.Err() == nil {
			r.log.Warn("cannot delete old differences", "error", err)
		}
	}
}
