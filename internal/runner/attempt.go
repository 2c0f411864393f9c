package runner

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/freedoor/freedoor/backfill"
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/internal/where"
	"github.com/freedoor/freedoor/retl"
)

// attempt takes a job from where it stands to its end.
func (w *work) attempt(ctx context.Context) error {
	j, err := w.store.Job(ctx, w.id)
	if err != nil {
		return err
	}
	condition, err := where.Parse(j.Request.Where)
	if err != nil {
		return job.Refuse(job.ErrInvalid, "%v", err)
	}
	for _, t := range j.Tables {
		if !slices.ContainsFunc(w.pipeline.Streams(), func(s *pipeline.Stream) bool { return s.Name() == t.Source }) {
			return fault.New("put it back, or start a new job", "the pipeline no longer has the source %s", t.Source)
		}
	}
	for _, stream := range w.pipeline.Streams() {
		if door, err := stream.Door(); err == nil {
			door.Wake() // for the chunks that a pause left
		}
	}
	if err := w.backfill(ctx, &j, condition.SQL); err != nil {
		return err
	}
	return w.conclude(ctx)
}

func (w *work) backfill(ctx context.Context, j *job.Job, condition string) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, stream := range w.pipeline.Streams() {
		store := w.store.Stream(change.Stream{Pipeline: w.pipeline.Name, Source: stream.Name()})
		helper := &backfill.Helper{Job: j, Where: condition, Stream: stream, Store: store, Pacer: w.pacer}
		group.Go(func() error { return helper.Run(ctx) })
	}
	return group.Wait()
}

// conclude waits for the look-ups that the job's own gave rise to, on any
// source, and fails a job that has left rows behind.
func (w *work) conclude(ctx context.Context) error {
	for range 2 { // a settled key may be asked for from a stream that was waited for already
		for _, stream := range w.pipeline.Streams() {
			if err := stream.AwaitChunks(ctx, w.id, 0, func() error { return nil }); err != nil {
				return err
			}
		}
	}
	rejects, err := w.store.Rejects(ctx, state.RejectFilter{Job: w.id, Limit: 1})
	if err != nil || len(rejects) == 0 {
		return err
	}
	cure := fmt.Sprintf("see `freedoor rejects --job %d`, then start a new job", w.id)
	if rejects[0].Reason == string(retl.KeyClash) {
		return fault.New(cure, "shards share keys: %s", rejects[0].Message)
	}
	return fault.New(cure, "keys of %s were rejected: %s", rejects[0].Table, rejects[0].Message)
}
