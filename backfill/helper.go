// Package backfill is the helper that sends whole tables through the free door, one bounded
// range of keys at a time. The buffer method inserts a range's keys into retl_buffer, as Otter's
// users do by hand. The range method puts the range itself into the chunk queue. If an index
// suits the job's condition, a range comes with the keys that the index lists, and only those are read.
//
// A table without a key has no ranges, and is left to package recount.
// Small tables take one step together, in small.go.
//
// The package only asks for rows. The door reads and writes them, and package runner tries
// again after an error. needs.go lists all that it needs of a stream, a source and the state
// database, and source.go has the SQL.
//
// Start at Helper.Run.
package backfill

import (
	"context"
	"errors"
	"slices"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/retl"
)

// Helper does one source's part of a backfill.
type Helper struct {
	Job    *job.Job
	Where  where.Condition
	Stream Stream
	Store  Store
	Pacer  *pace.Pacer
}

// Run goes on from each table's last step, and returns when all their rows are
// durable in the target. A step that a crash cut short is taken again, which
// looks some rows up twice and does no harm. A table that is set aside is left unfinished.
func (h *Helper) Run(ctx context.Context) error {
	tables := h.Job.Unfinished(h.Stream.Name())
	if len(tables) == 0 {
		return nil
	}
	session, err := h.Stream.Open(ctx)
	if err != nil {
		return err
	}
	q := newQueue(h, session.Door)
	if err := q.awaitRoom(ctx); err != nil {
		return err
	}
	small := smallTables{helper: h, session: session, queue: q}
	if err := small.run(ctx, tables); err != nil {
		return err
	}
	walks := make([]*tableWalk, len(tables))
	for i := range tables {
		walks[i] = &tableWalk{helper: h, session: session, queue: q, progress: &tables[i]}
		defer walks[i].close()
	}
	locked, err := h.walkInTurn(ctx, session.Door, walks)
	if err != nil {
		return err
	}
	if err := q.awaitAll(ctx); err != nil {
		return err
	}
	return locked
}

// walkInTurn takes a step in each of the first tables in turn, until all have ended. With as many tables as there
// are workers, each table has one writer, in key order. Writers that share an index spend much time on its locks.
// locked is the error of a table that was left unfinished, so that the others could go first.
func (h *Helper) walkInTurn(ctx context.Context, door Door, walks []*tableWalk) (locked, err error) {
	for turn := 0; len(walks) > 0; {
		if turn >= min(len(walks), h.tablesAtOnce(door)) {
			turn = 0
		}
		more, err := walks[turn].advance(ctx)
		switch {
		case errors.Is(err, retl.ErrLocked):
			locked = err
		case err != nil:
			return nil, err
		case more:
			turn++
			continue
		}
		walks[turn].close()
		walks = slices.Delete(walks, turn, turn+1)
	}
	return locked, nil
}

// tablesAtOnce is 1 for a job with a limit, which gains nothing from more.
func (h *Helper) tablesAtOnce(door Door) int {
	if h.Pacer.Limited() {
		return 1
	}
	return door.Workers()
}
