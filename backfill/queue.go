package backfill

import (
	"context"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/retl"
)

const (
	// chunksPerWorker may stay in the queue when the helper goes on: one that is being served, and one that waits.
	chunksPerWorker = 2
	// Waiting for the queue costs some round trips. So the helper waits only once for
	// rowsPerWorker rows of each worker, and counts each step as at least minStepRows.
	rowsPerWorker = 10_000
	minStepRows   = 4000
)

// queue saves a job's steps, and keeps them from running far ahead of the door.
type queue struct {
	job    int64
	stream Stream
	door   Door
	store  Store
	// rows counts those of the steps since the last wait.
	rows int
	// inBinlog says that some steps may be rows of retl_buffer that the stream has yet to read.
	inBinlog bool
}

func newQueue(h *Helper, door Door) *queue {
	return &queue{job: h.Job.ID, stream: h.Stream, door: door, store: h.Store, inBinlog: true}
}

// add saves a step of so many rows together with its chunks. Now and then it waits for the door.
func (q *queue) add(ctx context.Context, progress *job.Table, chunks []retl.Chunk, rows int) error {
	if err := q.store.Advance(ctx, q.job, progress, chunks); err != nil {
		return err
	}
	q.door.Wake()
	q.inBinlog = q.inBinlog || len(chunks) == 0
	q.rows += max(rows, minStepRows)
	if q.rows < rowsPerWorker*q.door.Workers() {
		return nil
	}
	return q.awaitRoom(ctx)
}

// addGroup saves a step through small tables. Many of their chunks share a turn, so more may stay in the queue.
func (q *queue) addGroup(ctx context.Context, tables []*job.Table, chunks []retl.Chunk) error {
	if err := q.store.AdvanceAll(ctx, q.job, tables, chunks); err != nil {
		return err
	}
	q.door.Wake()
	q.inBinlog = q.inBinlog || len(chunks) < len(tables)
	return q.await(ctx, 2*groupTables)
}

func (q *queue) awaitRoom(ctx context.Context) error {
	return q.await(ctx, chunksPerWorker*q.door.Workers())
}

func (q *queue) awaitAll(ctx context.Context) error { return q.await(ctx, 0) }

// await returns when the stream has queued every step so far, and at most so many chunks are left.
// A table whose steps have all been served is then done.
func (q *queue) await(ctx context.Context, most int) error {
	if q.inBinlog || most == 0 {
		if err := q.door.Flush(ctx); err != nil {
			return err
		}
	}
	q.inBinlog = false
	q.rows = 0
	return q.stream.AwaitChunks(ctx, q.job, most, func() error { return q.store.CloseTables(ctx, q.job) })
}
