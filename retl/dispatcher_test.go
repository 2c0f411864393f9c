package retl

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/wait"
)

// These tests run the real dispatcher and scheduler on synctest's clock, so their times are exact.

// timedServer takes the same time for every turn, and records when each chunk began.
type timedServer struct {
	duration time.Duration
	// errOf, if set, gives a chunk's error.
	errOf func(*Chunk) error

	mu     sync.Mutex
	starts []chunkStart
}

type chunkStart struct {
	chunk *Chunk
	at    time.Time
}

func (s *timedServer) mustNotMerge(*Chunk) bool { return false }

func (s *timedServer) serve(ctx context.Context, _ int, chunks []*Chunk) []*outcome {
	o := &outcome{chunk: chunks[0]}
	s.mu.Lock()
	s.starts = append(s.starts, chunkStart{chunk: o.chunk, at: time.Now()})
	s.mu.Unlock()
	o.err = wait.Sleep(ctx, s.duration)
	if o.err == nil && s.errOf != nil {
		o.err = s.errOf(o.chunk)
	}
	return []*outcome{o}
}

// dispatch is one run of a dispatcher, on chunks that are stored before it starts.
type dispatch struct {
	dispatcher *dispatcher
	store      *memoryStore
	server     *timedServer
	began      time.Time
	result     chan error
}

func startDispatch(t *testing.T, server *timedServer, chunks ...Chunk) *dispatch {
	d := &dispatch{store: &memoryStore{}, server: server, began: time.Now(), result: make(chan error, 1)}
	must(t, d.store.Enqueue(t.Context(), chunks, nil))
	d.dispatcher = newDispatcher(newQueue(d.store), server, &workerLimit{}, discardLog)
	go func() { d.result <- d.dispatcher.run(t.Context()) }()
	return d
}

// runUntil lets time pass, up to a duration after the start.
func (d *dispatch) runUntil(after time.Duration) {
	time.Sleep(time.Until(d.began.Add(after)))
	synctest.Wait()
}

// startsOf returns when a table's chunks began.
func (d *dispatch) startsOf(table change.TableName) (starts []time.Duration) {
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	for _, s := range d.server.starts {
		if s.chunk.Table == table {
			starts = append(starts, s.at.Sub(d.began))
		}
	}
	return starts
}

func (d *dispatch) expectStarts(t *testing.T, table change.TableName, want ...time.Duration) {
	t.Helper()
	if got := d.startsOf(table); !slices.Equal(got, want) {
		t.Errorf("the chunks of %s began at %v, want %v", table, got, want)
	}
}

func smallChunk(table change.TableName) Chunk {
	return Chunk{Table: table, Purpose: Request, Entries: []Entry{{Type: 'U', Key: "a"}}}
}

func TestRanksShareTheTurnsEqually(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var chunks []Chunk
		purposes := []Purpose{Copy, Request, Refetch}
		for _, purpose := range purposes {
			large := Chunk{Table: change.TableName{Name: string(purpose)}, Purpose: purpose, Range: &change.Range{}}
			chunks = append(chunks, slices.Repeat([]Chunk{large}, 100)...)
		}
		d := startDispatch(t, &timedServer{duration: time.Second}, chunks...)
		d.runUntil(8500 * time.Millisecond) // nine rounds of four turns
		for _, purpose := range purposes {
			if turns := len(d.startsOf(change.TableName{Name: string(purpose)})); turns != 12 {
				t.Errorf("%s had %d turns, want 12", purpose, turns)
			}
		}
		must(t, d.dispatcher.queue.submit(t.Context(), []Chunk{smallChunk(itemsName)}, nil))
		synctest.Wait()
		d.expectStarts(t, itemsName, 8500*time.Millisecond) // it does not wait for a large turn to end
	})
}

func TestWorkersBackOffWhenAServerAllowsNoMoreConnections(t *testing.T) {
	for number, want := range map[uint16]int{
		gomysql.ER_CON_COUNT_ERROR:    minWorkers,
		gomysql.ER_USER_LIMIT_REACHED: minWorkers,
		gomysql.ER_LOCK_WAIT_TIMEOUT:  FirstWorkers,
	} {
		synctest.Test(t, func(t *testing.T) {
			fails := func(*Chunk) error { return &mysql.MySQLError{Number: number} }
			large := Chunk{Table: itemsName, Purpose: Copy, Range: &change.Range{}}
			d := startDispatch(t, &timedServer{duration: time.Second, errOf: fails}, large)
			d.runUntil(1500 * time.Millisecond)
			if got := d.dispatcher.scheduler.workers.level(time.Now()); got != want {
				t.Errorf("after error %d there are %d workers, want %d", number, got, want)
			}
		})
	}
}

func TestASecondSmallTurnBeginsOnlyIfTheFirstIsSlow(t *testing.T) {
	const ms = time.Millisecond
	for duration, want := range map[time.Duration][]time.Duration{
		200 * ms:  {0, 200 * ms, 400 * ms},
		1000 * ms: {0, 250 * ms, 1000 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			small := smallChunk(itemsName)
			d := startDispatch(t, &timedServer{duration: duration}, small, small, small)
			d.runUntil(time.Minute)
			d.expectStarts(t, itemsName, want...)
		})
	}
}

func TestAChunkIsNoticedWithoutWake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := startDispatch(t, &timedServer{})
		d.runUntil(time.Second)
		must(t, d.store.Enqueue(t.Context(), []Chunk{smallChunk(itemsName)}, nil))
		d.runUntil(time.Minute)
		d.expectStarts(t, itemsName, 2*time.Second)
	})
}

func TestALockedTableIsSetAsideAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unlocked := time.Now().Add(1500 * time.Millisecond)
		server := &timedServer{errOf: func(c *Chunk) error {
			if c.Table == itemsName && time.Now().Before(unlocked) {
				return ErrLocked
			}
			return nil
		}}
		d := startDispatch(t, server, smallChunk(itemsName), smallChunk(itemsName), smallChunk(otherTable.Name))
		d.runUntil(1500 * time.Millisecond)
		d.expectStarts(t, otherTable.Name, 0)
		if err := d.dispatcher.scheduler.firstError(); !errors.Is(err, ErrLocked) {
			t.Errorf("while the table is locked, the error is %v", err)
		}
		d.runUntil(time.Minute)
		d.expectStarts(t, itemsName, 0, time.Second, 2*time.Second, 2*time.Second)
		if err := d.dispatcher.scheduler.firstError(); err != nil || len(d.store.chunks) > 0 {
			t.Errorf("afterwards the error is %v, and %d chunks are left", err, len(d.store.chunks))
		}
	})
}

func TestWhatAnErrorEnds(t *testing.T) {
	refusal := fault.TargetRefusedRow.Cause("the value is too long").Cure("widen the column")
	type effect struct {
		stopsStream, failsJob, rejected, staysQueued bool
	}
	stops := effect{stopsStream: true, staysQueued: true}
	for name, tc := range map[string]struct {
		job     int64
		purpose Purpose
		err     error
		want    effect
	}{
		"the target refuses a request":    {0, Request, targetFault{refusal}, stops},
		"the source refuses a request":    {0, Request, refusal, effect{staysQueued: true}},
		"the target refuses a job's row":  {7, Copy, targetFault{refusal}, effect{failsJob: true, staysQueued: true}},
		"it refuses a job's refetch":      {7, Refetch, targetFault{refusal}, effect{rejected: true}},
		"a job's table is locked":         {7, Copy, ErrLocked, effect{staysQueued: true}},
		"another process has taken over":  {7, Copy, sink.ErrFenced, stops},
		"the target has an older version": {7, Copy, sink.ErrRestored, stops},
	} {
		synctest.Test(t, func(t *testing.T) {
			chunk := smallChunk(itemsName)
			chunk.Job = tc.job
			chunk.Purpose = tc.purpose
			d := startDispatch(t, &timedServer{errOf: func(*Chunk) error { return tc.err }}, chunk)
			synctest.Wait()
			got := effect{
				stopsStream: len(d.result) > 0 && errors.Is(<-d.result, tc.err),
				failsJob:    slices.Contains(d.store.failedJobs, tc.job),
				rejected:    len(d.store.rejects) > 0,
				staysQueued: len(d.store.chunks) > 0,
			}
			if got != tc.want {
				t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
			}
		})
	}
}
