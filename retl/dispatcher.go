package retl

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl/receipt"
)

const (
	// pollPeriod is how soon a chunk is noticed if nobody calls Wake.
	pollPeriod = 2 * time.Second
	// harmfulLag is a lag of the live changes at which the workers back off.
	harmfulLag = time.Second
)

// chunkServer is what the dispatcher needs to have chunks looked up.
type chunkServer interface {
	// serve returns an outcome for each chunk. It puts its marks in the given slot.
	serve(ctx context.Context, slot int, chunks []*Chunk) []*outcome
	// mustNotMerge reports whether a chunk must stay separate from similar ones.
	mustNotMerge(c *Chunk) bool
}

// outcome is the result of serving a chunk.
type outcome struct {
	chunk    *Chunk
	rows     int
	rejects  []Reject
	receipts []receipt.Receipt
	err      error
	// bytes is the size of the rows that were read.
	bytes int
	// lag is the longest that a high mark took to reach the target. Live changes took as long.
	lag time.Duration
}

// stopsStream is true for a requested row that the target refuses, as it is for a live change.
// A job's fault ends only the job. Anything else is tried again while live changes go on.
func (o *outcome) stopsStream() bool {
	_, refused := errors.AsType[targetFault](o.err)
	return refused && o.chunk.Job == 0 || errors.Is(o.err, sink.ErrFenced) || errors.Is(o.err, sink.ErrRestored)
}

// dispatcher carries out the scheduler's choices. It reads chunks from the queue, serves each turn in a
// goroutine of its own, and stores the outcomes.
type dispatcher struct {
	queue     *queue
	server    chunkServer
	log       *slog.Logger
	scheduler scheduler
	slots     chan int
	// askedForLarge is when the queue was last asked for a large chunk.
	askedForLarge time.Time
}

func newDispatcher(queue *queue, server chunkServer, workers *workerLimit, log *slog.Logger) *dispatcher {
	return &dispatcher{
		queue: queue, server: server, log: log, scheduler: scheduler{workers: workers}, slots: newSlots(0, maxTurns),
	}
}

// run returns when ctx ends or a turn stops the stream, and only after all turns have ended.
func (d *dispatcher) run(ctx context.Context) error {
	group, ctx := fault.NewGroup(ctx)
	for ctx.Err() == nil {
		t := d.nextTurn(ctx)
		if t == nil {
			d.awaitWork(ctx)
			continue
		}
		group.Go(func() error { return d.runTurn(ctx, t) })
	}
	return group.Wait()
}

// awaitWork waits until the queue or the scheduler's choice may have changed.
func (d *dispatcher) awaitWork(ctx context.Context) {
	timeout := slowTurn
	if d.scheduler.idle() {
		timeout = pollPeriod
	}
	select {
	case <-d.queue.woken:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
}

// nextTurn begins a turn, or returns nil if none can begin now.
func (d *dispatcher) nextTurn(ctx context.Context) *turn {
	choice, ok := d.scheduler.choose(time.Now())
	if !ok || !d.narrow(&choice) {
		return nil
	}
	waiting, err := d.queue.store.Next(ctx, choice)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil || len(waiting) == 0 {
		isNew := d.scheduler.foundNone(choice, err)
		if isNew {
			d.log.Warn("the chunk queue cannot be read, and will be tried again", "error", err)
		}
		if err == nil && choice.Only != nil { // the other lanes were not looked at
			d.queue.wake()
		}
		return nil
	}
	if choice.hasLargeRanks() { // they have not been found empty
		d.queue.large.Store(true)
	}
	t := &turn{rank: waiting[0].Rank(), retried: choice.Only, began: time.Now()}
	t.chunks = merge(waiting, d.server.mustNotMerge)
	d.scheduler.begin(t)
	return t
}

// narrow takes the ranks of large chunks out of a choice if they were empty a moment ago, and nothing has been added.
// It reports whether any rank is left.
func (d *dispatcher) narrow(choice *Choice) bool {
	if choice.Only != nil || !choice.hasLargeRanks() {
		return true
	}
	if d.queue.large.Swap(false) || time.Since(d.askedForLarge) >= slowTurn {
		d.askedForLarge = time.Now()
		return true
	}
	choice.Ranks = slices.DeleteFunc(choice.Ranks, func(rank Rank) bool { return rank != smallRank })
	return len(choice.Ranks) > 0
}

// runTurn serves a turn. Its error stops the stream.
func (d *dispatcher) runTurn(ctx context.Context, t *turn) error {
	slot := <-d.slots
	outcomes := d.server.serve(ctx, slot, t.chunks)
	d.slots <- slot
	// The lane of a failure is set aside only at the end. Until then, a new turn would take more of its chunks.
	if !slices.ContainsFunc(outcomes, func(o *outcome) bool { return o.err != nil }) {
		d.scheduler.beginStoring(t)
		d.queue.wakeForSmall()
	}

	failures, fatal := d.finish(ctx, outcomes)
	if fatal != nil || ctx.Err() != nil {
		return fatal
	}
	d.measure(t, outcomes)
	for _, err := range d.scheduler.end(t, failures, time.Now()) {
		d.log.Warn("a look-up failed and will be tried again", "error", err)
	}
	if t.rank == smallRank && t.retried == nil {
		d.queue.wakeForSmall()
	} else {
		d.queue.wake()
	}
	return nil
}

// measure tells the workers' limit how a turn has gone. Only jobs' turns are alike enough to be compared.
func (d *dispatcher) measure(t *turn, outcomes []*outcome) {
	sample := turnSample{began: t.began, ended: time.Now(), running: t.running}
	for _, o := range outcomes {
		if o.lag >= harmfulLag || mysqlconn.OverLimit(o.err) {
			d.scheduler.workers.backOff(sample.ended)
		}
		if o.err != nil {
			return
		}
		sample.bytes += o.bytes
	}
	if t.isWorker() && t.rank == JobRank && sample.bytes > 0 {
		d.scheduler.workers.record(sample)
	}
}

// finish stores a turn's outcomes. It returns the lanes to try again, and any error that stops the stream.
func (d *dispatcher) finish(ctx context.Context, outcomes []*outcome) (failures map[Lane]error, fatal error) {
	var served []Served
	failures = map[Lane]error{}
	for _, o := range outcomes {
		chunk := o.chunk
		switch {
		case o.err == nil:
			served = append(served, Served{Chunk: chunk, Rows: o.rows, Rejects: o.rejects, Receipts: o.receipts})
		case o.stopsStream():
			fatal = o.err
		case fault.Is(o.err) && chunk.Rank() == JobRank:
			d.log.Error("a job failed", "job", chunk.Job, "error", o.err)
			if err := d.queue.store.FailJob(ctx, chunk.Job, o.err.Error()); err != nil {
				failures[chunk.lane()] = err
			}
		case fault.Is(o.err) && chunk.Job != 0: // the job displaced a row on the target, and cannot refetch it
			reject := Reject{Job: chunk.Job, Table: chunk.Table.String(), Reason: Refused, Message: o.err.Error()}
			served = append(served, Served{Chunk: chunk, Rejects: []Reject{reject}})
		default:
			failures[chunk.lane()] = o.err
		}
	}
	if err := d.queue.store.Finish(ctx, served); err != nil {
		for _, s := range served {
			failures[s.Chunk.lane()] = err
		}
	}
	return failures, fatal
}
