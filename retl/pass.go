package retl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/semaphore"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
)

const (
	// snapshotTime is about the longest that a snapshot stays open to read more tables.
	snapshotTime = 250 * time.Millisecond
	// maxLockConflicts is how many lock conflicts on the target, one after another, end a task.
	maxLockConflicts = 3
	// spareWriters is how many look-ups may use the target at once beside the workers.
	spareWriters = 4
)

// work is what a task does in each window. It is a rangeCopy, a keyCopy or an inspection.
type work interface {
	// read reads the next part of the rows from a snapshot. If use does not follow or fails,
	// the next call reads the same part again.
	read(ctx context.Context, source sqlx.QueryerContext, m sink.Mapping) (readResult, error)
	// use is called while the target is at the rows' position for the keys that were read.
	use(ctx context.Context, l *lookUp) (done bool, err error)
}

// task is work on one table that takes one window or several.
type task struct {
	outcome *outcome
	work    work
	// sharedWriter is set if the task's rows may be written in one transaction with those of other tasks.
	sharedWriter *rowWriter

	ended         bool
	lockConflicts int
}

func (t *task) end(err error) {
	t.ended = true
	t.outcome.err = err
}

// attempt is a task's part in one pass.
type attempt struct {
	task    *task
	lookUp  *lookUp
	mapping sink.Mapping
	result  readResult
	// err is the read's error. The source may be past DDL that the stream has not
	// reached yet. If so the window will be void, and the error means nothing.
	err error
}

// passRunner takes tasks through windows. A pass is one low mark, one snapshot and one high mark.
// It is safe for concurrent use, with a different slot for each caller.
type passRunner struct {
	source  *sqlx.DB
	marker  *marker
	splicer *splicer
	shards  *shardSearch
	aside   asideCheck
	writers *semaphore.Weighted
}

func newPassRunner(config Config, marker *marker, splicer *splicer, shards *shardSearch) *passRunner {
	return &passRunner{
		source:  config.Source,
		marker:  marker,
		splicer: splicer,
		shards:  shards,
		aside:   config.SetAside,
		writers: semaphore.NewWeighted(int64(max(config.MaxWorkers, FirstWorkers) + spareWriters)),
	}
}

// run makes passes until each task has ended. The tasks share the marks, and nothing else: if one fails, or
// its window is void, the others go on.
func (r *passRunner) run(ctx context.Context, slot int, tasks []*task) {
	for len(tasks) > 0 {
		err := r.pass(ctx, slot, tasks)
		tasks = slices.Concat(tasks[1:], tasks[:1]) // so that no task is always read last
		tasks = slices.DeleteFunc(tasks, func(t *task) bool { return t.ended })
		if err != nil {
			for _, t := range tasks {
				t.end(err)
			}
			return
		}
	}
}

// pass takes tasks through one pair of marks. Its error applies to all of them.
func (r *passRunner) pass(ctx context.Context, slot int, tasks []*task) error {
	low := r.marker.newToken()
	high := r.marker.newToken()
	// Each window begins partly full, so that together they keep to the budget of one.
	template := window{low: low, high: high, size: windowBytes - windowBytes/len(tasks)}
	var attempts []*attempt
	for _, t := range tasks {
		if err := r.aside.of(t.outcome.chunk.Table); err != nil {
			t.end(err)
			continue
		}
		l, m, err := r.splicer.begin(t.outcome.chunk, template)
		if err != nil {
			t.end(err)
			continue
		}
		defer r.splicer.release(l)
		if m.Source.Keyless() {
			t.end(noKeyError{m.Source.Name})
			continue
		}
		attempts = append(attempts, &attempt{task: t, lookUp: l, mapping: m})
	}
	if len(attempts) == 0 {
		return nil
	}

	if err := r.marker.marks.Put(ctx, slot, low); err != nil {
		return err
	}
	read, err := r.readSnapshot(ctx, slot, low, attempts)
	if err != nil {
		return mysqlconn.Explain(err, doctorCure)
	}
	for _, a := range attempts[read:] { // these wait for the next pass
		r.splicer.release(a.lookUp)
	}
	attempts = attempts[:read]
	for _, a := range attempts {
		r.fill(ctx, a)
	}
	if err := r.marker.marks.Put(ctx, slot, high); err != nil {
		return err
	}

	r.writeTogether(ctx, attempts)

	// A panic in one attempt ends the waits of the others, but not a write that has begun.
	group, waitCtx := fault.NewGroup(ctx)
	for _, a := range attempts {
		group.Go(func() error {
			defer r.splicer.release(a.lookUp)
			r.finish(ctx, waitCtx, a)
			return nil
		})
	}
	return group.Wait()
}

// readSnapshot reads for the first attempts in one snapshot, and returns for how many.
func (r *passRunner) readSnapshot(ctx context.Context, slot int, low string, attempts []*attempt) (int, error) {
	var read int
	err := lookup.Snapshot(ctx, r.source, func(source sqlx.QueryerContext) error {
		held, err := holdTables(ctx, source, attempts)
		if held == 0 && err != nil {
			attempts[0].err = err
			read = 1
			return nil //nolint:nilerr // it is the attempt's error, and the others go on
		}
		if err := r.marker.marks.See(ctx, source, slot, low); err != nil {
			return err
		}
		read = readInOrder(ctx, source, attempts[:held])
		return nil
	})
	return read, err
}

// holdTables holds the tables of the first attempts, and returns for how many. err is that of the next.
func holdTables(ctx context.Context, source sqlx.QueryerContext, attempts []*attempt) (held int, err error) {
	for i, a := range attempts {
		if err := lookup.Hold(ctx, source, a.mapping.Source); err != nil {
			return i, err
		}
	}
	return len(attempts), nil
}

// readInOrder stops after an error, and once it has enough rows or has taken too long.
func readInOrder(ctx context.Context, source sqlx.QueryerContext, attempts []*attempt) (read int) {
	began := time.Now()
	size := 0
	for _, a := range attempts {
		a.result, a.err = a.task.work.read(ctx, source, a.mapping)
		read++
		if a.err != nil {
			break
		}
		bytes := a.result.set.size()
		a.task.outcome.bytes += bytes
		size += bytes
		if size >= readBytes || time.Since(began) >= snapshotTime {
			break
		}
	}
	return read
}

// fill gives an attempt's window its rows. After an error the window is empty, and only shows whether DDL came.
func (r *passRunner) fill(ctx context.Context, a *attempt) {
	if a.err == nil && a.mapping.SharesKeys() && len(a.result.deleteKeys) > 0 {
		a.result.deleteKeys, a.err = r.shards.notInOtherShards(ctx, a.mapping, a.result.deleteKeys)
	}
	if a.err != nil {
		a.result = readResult{set: newRowSet(0)}
	}
	r.splicer.fill(a.lookUp, a.result)
}

// finish waits until an attempt's rows have entered the stream, and has its task use them.
// A task that it does not end is in the next pass again.
func (r *passRunner) finish(ctx, waitCtx context.Context, a *attempt) {
	t := a.task
	began := time.Now()
	if err := r.splicer.awaitEntered(waitCtx, a.lookUp); err != nil {
		t.end(err)
		return
	}
	t.outcome.lag = max(t.outcome.lag, time.Since(began))
	if a.lookUp.window.void {
		return
	}
	table := a.mapping.Source.Name
	if a.err != nil {
		t.end(mysqlconn.Explain(Locked(table, a.err), doctorCure))
		return
	}
	done, err := r.use(ctx, waitCtx, a)
	if errors.Is(err, sink.ErrContended) {
		t.lockConflicts++
		if t.lockConflicts == maxLockConflicts {
			t.end(LockedOnTarget(a.mapping.Into, fmt.Errorf("writing rows of %s: %w", table, err)))
		}
		return
	}
	t.lockConflicts = 0
	if done || err != nil {
		t.end(err)
	}
}

func (r *passRunner) use(ctx, waitCtx context.Context, a *attempt) (done bool, err error) {
	if a.mapping.Transformed() {
		if err := r.splicer.awaitEarlier(waitCtx, a.lookUp); err != nil {
			return false, err
		}
	}
	if err := r.writers.Acquire(waitCtx, 1); err != nil {
		return false, err
	}
	defer r.writers.Release(1)
	return a.task.work.use(ctx, a.lookUp)
}
