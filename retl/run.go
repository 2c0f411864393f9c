package retl

import (
	"context"
	"errors"
	"time"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
)

const (
	// inspectors have windows beside the turns, and writers look-ups use the target at once.
	inspectors, writers = 4, 8
	// Connections is the most that a stream uses of its target, and that its door uses of its source.
	Connections = 12
	// pollPeriod is how soon a chunk is noticed if nobody calls Wake.
	pollPeriod = 2 * time.Second
)

// unwritable wraps a fault of the target, as opposed to one of the source.
type unwritable struct{ error }

func (u unwritable) Unwrap() error { return u.error }

// Run serves the chunk queue until ctx ends, or a row cannot be written.
func (d *Door) Run(ctx context.Context) error {
	defer close(d.closed)
	group, ctx := fault.NewGroup(ctx)
	for ctx.Err() == nil {
		if t := d.next(ctx); t != nil {
			group.Go(func() error { return d.take(ctx, t) })
			continue
		}
		pause := slowTurn
		if d.scheduler.idle() {
			pause = pollPeriod
		}
		select {
		case <-d.wake:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return group.Wait()
}

// next begins a turn, or returns nil if none can begin now.
func (d *Door) next(ctx context.Context) *turn {
	choice, open := d.scheduler.choose(time.Now())
	if !open {
		return nil
	}
	waiting, err := d.Store.Next(ctx, choice)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil || len(waiting) == 0 {
		if d.scheduler.foundNone(choice, err) {
			d.Log.Warn("the chunk queue cannot be read, and will be tried again", "error", err)
		}
		if err == nil && choice.Only != nil { // the other lanes were not looked at
			d.Wake()
		}
		return nil
	}
	t := &turn{rank: waiting[0].Rank(), retried: choice.Only, began: time.Now()}
	t.chunks = merge(waiting, d.deletesRegardless)
	d.scheduler.begin(t)
	return t
}

// deletesRegardless reports whether a chunk may delete a row that the source has. It would
// hide that row from another request for the same key.
func (d *Door) deletesRegardless(c *Chunk) bool {
	return d.DeleteAlways && c.Purpose == Request && c.Shape != ""
}

// take serves a turn. Its error stops the stream.
func (d *Door) take(ctx context.Context, t *turn) (fatal error) {
	slot := <-d.turnSlots
	outcomes := d.serve(ctx, slot, t.chunks)
	d.turnSlots <- slot

	var served []Served
	failures := map[Lane]error{}
	for _, o := range outcomes {
		switch {
		case o.err == nil:
			served = append(served, o.Served)
		case o.stopsStream():
			fatal = o.err
		case fault.Is(o.err) && o.Chunk.Rank() == JobRank:
			d.Log.Error("a job failed", "job", o.Chunk.Job, "error", o.err)
			if err := d.Store.FailJob(ctx, o.Chunk.Job, o.err.Error()); err != nil {
				failures[o.Chunk.lane()] = err
			}
		case fault.Is(o.err) && o.Chunk.Job != 0: // a row that the job pushed out, and cannot put back
			reject := Reject{Job: o.Chunk.Job, Table: o.Chunk.Table.String(), Reason: Refused, Message: o.err.Error()}
			served = append(served, Served{Chunk: o.Chunk, Rejects: []Reject{reject}})
		default:
			failures[o.Chunk.lane()] = o.err
		}
	}
	if err := d.Store.Finish(ctx, served); err != nil {
		for _, s := range served {
			failures[s.Chunk.lane()] = err
		}
	}
	if fatal != nil || ctx.Err() != nil {
		return fatal
	}
	for _, err := range d.scheduler.end(t, failures, time.Now()) {
		d.Log.Warn("a look-up failed and will be tried again", "error", err)
	}
	d.Wake()
	return nil
}

// stopsStream is true of a requested row that the target refuses, as it is of a live change.
// A job's fault ends only the job. Anything else is tried again while live changes go on.
func (o *outcome) stopsStream() bool {
	_, refused := errors.AsType[unwritable](o.err)
	return refused && o.Chunk.Job == 0 || errors.Is(o.err, sink.ErrFenced) || errors.Is(o.err, sink.ErrRestored)
}
