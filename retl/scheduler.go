package retl

import (
	"slices"
	"sync"
	"time"

	"github.com/freedoor/freedoor/internal/change"
)

const (
	// smallTurns are the small rank's own. The ranks of large chunks share the workers,
	// and one more turn is for the lanes that have failed.
	smallTurns = 2
	maxTurns   = MaxWorkers + smallTurns + 1
	// slowTurn is how long small chunks wait for the turn before theirs. Meanwhile they
	// gather, so a flood of them takes one turn at a time.
	slowTurn = 250 * time.Millisecond
	// A lane that has failed is not tried for laneRetryDelay. After a retry that fails, no lane is for retryPause.
	laneRetryDelay, retryPause = time.Second, 100 * time.Millisecond
)

// Lane is the chunks that are likely to fail together, as they do while their table is locked.
type Lane struct {
	Job     int64
	Table   change.TableName
	Purpose Purpose
}

func (c *Chunk) lane() Lane { return Lane{Job: c.Job, Table: c.Table, Purpose: c.Purpose} }

// Choice is the chunks that may be served next.
type Choice struct {
	// Ranks are in the order of preference.
	Ranks []Rank
	// Busy are the IDs of the chunks that are being served.
	Busy []int64
	// Only is the one lane to choose from. If it is nil, any but those of Avoid will do.
	Only  *Lane
	Avoid []Lane
}

func (c Choice) hasLargeRanks() bool {
	return slices.ContainsFunc(c.Ranks, func(rank Rank) bool { return rank != smallRank })
}

// turn is chunks that are served together, and share their windows' marks.
type turn struct {
	chunks []*Chunk
	rank   Rank
	// retried is the lane, if the turn is a retry of one that has failed.
	retried *Lane
	began   time.Time
	// running is how many large turns ran at its beginning, itself included.
	running int
	// storing says that only its outcomes are left to store. The next small turn need not wait for that.
	storing bool
}

func (t *turn) isWorker() bool { return t.retried == nil && t.rank != smallRank }

// failedLane is why a lane has failed, and when it is to be tried again.
type failedLane struct {
	lane Lane
	err  error
	due  time.Time
}

// scheduler decides whose turn it is. It does no I/O, and is told the time.
//
// Small chunks have turns of their own, and the other ranks take theirs in
// rotation, so none waits for another to run empty. A lane that has failed is set
// aside, and such lanes are tried one at a time beside all other work.
type scheduler struct {
	mu    sync.Mutex
	turns []*turn
	// served are the ranks of large chunks that have had a turn, the latest last.
	served  []Rank
	flood   floodMeter
	workers *workerLimit
	// failed lanes are in the order in which they are due.
	failed    []failedLane
	nextRetry time.Time
	// queueErr is why the queue could not be read, the last time that was tried.
	queueErr error
}

// choose returns what may begin now, if anything may.
func (s *scheduler) choose(now time.Time) (choice Choice, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var small, bulk, retries int
	smallMayBegin := true
	for _, t := range s.turns {
		for _, c := range t.chunks {
			choice.Busy = append(choice.Busy, c.IDs()...)
		}
		switch {
		case t.retried != nil:
			retries++
		case t.rank == smallRank:
			small++
			smallMayBegin = smallMayBegin && (t.storing || now.Sub(t.began) >= slowTurn)
		default:
			bulk++
		}
	}
	if retries == 0 && s.retryDue(now) {
		choice.Only = new(s.failed[0].lane)
		choice.Ranks = append(s.rotation(), smallRank)
		return choice, true
	}
	for _, failed := range s.failed {
		choice.Avoid = append(choice.Avoid, failed.lane)
	}
	if bulk < s.bulkLimit(now) {
		choice.Ranks = s.rotation()
	}
	if small < smallTurns && smallMayBegin {
		choice.Ranks = slices.Insert(choice.Ranks, 0, smallRank)
	}
	return choice, len(choice.Ranks) > 0
}

// bulkLimit is how many turns the ranks of large chunks may have. Under a flood of small chunks they have one, or their
// writes would keep the servers so busy that each small turn takes several times as long.
func (s *scheduler) bulkLimit(now time.Time) int {
	if s.flood.flooded(now) {
		return 1
	}
	return s.workers.level(now)
}

func (s *scheduler) flooded(now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.flood.flooded(now)
}

func (s *scheduler) retryDue(now time.Time) bool {
	return len(s.failed) > 0 && !now.Before(s.failed[0].due) && !now.Before(s.nextRetry)
}

// rotation returns the ranks of large chunks, beginning with the one that has waited longest.
func (s *scheduler) rotation() []Rank {
	ranks := []Rank{followUpRank, bulkRank, JobRank}
	slices.SortStableFunc(ranks, func(a, b Rank) int {
		return slices.Index(s.served, a) - slices.Index(s.served, b)
	})
	return ranks
}

// begin records that the queue has answered a choice with a turn.
func (s *scheduler) begin(t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queueErr = nil
	s.turns = append(s.turns, t)
	s.flood.add(t)
	if !t.isWorker() {
		return
	}
	s.served = slices.DeleteFunc(s.served, func(rank Rank) bool { return rank == t.rank })
	s.served = append(s.served, t.rank)
	for _, other := range s.turns {
		if other.isWorker() {
			t.running++
		}
	}
}

// beginStoring records that a turn's look-ups have ended.
func (s *scheduler) beginStoring(t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.storing = true
}

// foundNone records that the queue has no chunk for a choice or, given an error, has not answered.
// It reports whether that error differs from the last one.
func (s *scheduler) foundNone(choice Choice, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && choice.Only != nil {
		s.clear(*choice.Only)
	}
	before := s.queueErr
	s.queueErr = err
	return isNewError(err, before)
}

// end records that a turn is over, and which of its lanes have failed.
// It returns the errors that no failed lane had before, so that each is logged once.
func (s *scheduler) end(t *turn, failures map[Lane]error, now time.Time) (newErrors []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turns = slices.DeleteFunc(s.turns, func(other *turn) bool { return other == t })
	if t.retried != nil && len(failures) == 0 {
		s.clear(*t.retried)
	} else if t.retried != nil {
		s.nextRetry = now.Add(retryPause)
	}
	for lane, err := range failures {
		if !slices.ContainsFunc(s.failed, func(other failedLane) bool { return !isNewError(err, other.err) }) {
			newErrors = append(newErrors, err)
		}
		s.clear(lane)
		s.failed = append(s.failed, failedLane{lane: lane, err: err, due: now.Add(laneRetryDelay)})
	}
	return newErrors
}

func isNewError(err, before error) bool {
	return err != nil && (before == nil || before.Error() != err.Error())
}

func (s *scheduler) clear(lane Lane) {
	s.failed = slices.DeleteFunc(s.failed, func(failed failedLane) bool { return failed.lane == lane })
}

// idle reports whether the passing of time alone cannot change the choice.
func (s *scheduler) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.turns)+len(s.failed) == 0
}

func (s *scheduler) firstError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queueErr != nil || len(s.failed) == 0 {
		return s.queueErr
	}
	return s.failed[0].err
}

func (s *scheduler) failuresOf(job int64) map[change.TableName]error {
	s.mu.Lock()
	defer s.mu.Unlock()
	causes := map[change.TableName]error{}
	for _, failed := range s.failed {
		if failed.lane.Job == job {
			causes[failed.lane.Table] = failed.err
		}
	}
	return causes
}
