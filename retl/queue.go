package retl

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
)

const (
	// workers chunks are served at once, and inspectors other look-ups beside them.
	workers    = 4
	inspectors = 2
	// Connections is the most that a door uses of its source, and of its target.
	Connections = 2*workers + inspectors + 2

	// pollPeriod is how soon a chunk is noticed if nobody calls Wake.
	pollPeriod = 2 * time.Second
	// A chunk that failed keeps its worker for a pause, so that an outage does
	// not run through the queue, and then lets others go first for a rest.
	failurePause, failureRest = time.Second, 4 * time.Second
)

// unwritable wraps a fault of the target, as opposed to one of the source.
type unwritable struct{ error }

func (u unwritable) Unwrap() error { return u.error }

// Run serves the chunk queue until ctx ends, or a row cannot be written.
func (d *Door) Run(ctx context.Context) error {
	defer close(d.closed)
	group, ctx := errgroup.WithContext(ctx)
	idle := make(chan struct{}, workers)
	for {
		select {
		case idle <- struct{}{}:
		case <-ctx.Done():
			return group.Wait()
		}
		chunk := d.next(ctx)
		if chunk == nil {
			<-idle
			continue
		}
		group.Go(func() error {
			defer d.setBusy(chunk, false)
			err := d.serve(ctx, chunk)
			retry, err := d.sortOut(ctx, chunk, err)
			if retry {
				sleep(ctx, failurePause)
			}
			if <-idle; retry {
				sleep(ctx, failureRest)
				d.Wake()
			}
			return err
		})
	}
}

// next returns a chunk and marks it busy, or waits a while and returns nil.
func (d *Door) next(ctx context.Context) *Chunk {
	d.mu.Lock()
	busy := slices.Collect(maps.Keys(d.busy))
	d.mu.Unlock()
	chunk, err := d.Store.Next(ctx, busy)
	if chunk != nil {
		d.setBusy(chunk, true)
		return chunk
	}
	if err != nil || len(busy) == 0 {
		d.setTrouble(ctx, err)
	}
	select {
	case <-d.wake:
	case <-time.After(pollPeriod):
	case <-ctx.Done():
	}
	return nil
}

// sortOut decides what the end of a chunk means. A job's fault ends only the
// job. A requested row that the target refuses stops the stream, as a live
// change would. Anything else is tried again while live changes go on.
func (d *Door) sortOut(ctx context.Context, chunk *Chunk, err error) (retry bool, fatal error) {
	if errors.Is(err, sink.ErrFenced) || errors.Is(err, sink.ErrRestored) {
		return false, err
	}
	if fault.Is(err) && chunk.Rank() == JobRank {
		d.Log.Error("a job failed", "job", chunk.Job, "error", err)
		err = d.Store.FailJob(ctx, chunk.Job, err.Error())
	}
	if fault.Is(err) && chunk.Job != 0 { // a row that the job pushed out, and cannot put back
		err = d.Store.Finish(ctx, chunk, 0, []Reject{{Job: chunk.Job, Table: chunk.Table.String(), Reason: Refused, Message: err.Error()}})
	}
	if _, ok := errors.AsType[unwritable](err); ok {
		return false, err
	}
	d.setTrouble(ctx, err)
	return err != nil, nil
}

func (d *Door) setBusy(chunk *Chunk, busy bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range chunk.IDs() {
		if d.busy[id] = true; !busy {
			delete(d.busy, id)
		}
	}
}

func (d *Door) setTrouble(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil && (d.trouble == nil || d.trouble.Error() != err.Error()) {
		d.Log.Warn("a look-up failed and will be tried again", "error", err)
	}
	d.trouble = err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
