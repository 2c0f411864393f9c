package verify

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/retl"
)

const (
	// stepsPerRound share one confirmation of their suspects, and one save.
	stepsPerRound = 10
	// roundsAtOnce have begun and are not yet saved. That bounds the suspects in memory.
	roundsAtOnce = 3
	// At least nearSteps run together, so that neither server waits for the other. A step that is on its way through
	// the network costs no server anything, so there is one more for each roundTripPerStep, up to farSteps.
	nearSteps, farSteps = 3, 8
	roundTripPerStep    = 6 * time.Millisecond
)

// scanner runs a job's scans one after another. The next round, of the same table or of the next, is hashed while
// the last is confirmed and saved. Its methods belong to the goroutine of Find.
type scanner struct {
	pacer         *pace.Pacer
	steps, rounds *semaphore.Weighted
	// scans are by their unit's lead.
	scans map[*shard]*scan
	// latest is the scan that was started last, or nil.
	latest *scan
}

func newScanner(pacer *pace.Pacer, roundTrip time.Duration) *scanner {
	return &scanner{
		pacer:  pacer,
		steps:  semaphore.NewWeighted(min(nearSteps+int64(roundTrip/roundTripPerStep), farSteps)),
		rounds: semaphore.NewWeighted(roundsAtOnce),
		scans:  map[*shard]*scan{},
	}
}

// start returns the scan of a unit's keys above after, which an earlier call may have started.
// Scans must be read, or stopped, in the order in which they were started.
func (all *scanner) start(ctx context.Context, u *unit, after *[]byte) *scan {
	if started := all.scans[u.lead()]; started != nil {
		return started
	}
	ctx, cancel := context.WithCancel(ctx)
	s := &scan{
		scanner: all,
		unit:    u,
		cancel:  cancel,
		begun:   make(chan *round, roundsAtOnce),
		ended:   make(chan struct{}),
		share:   1 / float64(len(u.shards)),
	}
	s.chained.Store(u.digests.sameOrder && len(u.shards) == 1 && !u.digests.listed)
	go s.run(ctx, all.latest, after)
	all.scans[u.lead()] = s
	all.latest = s
	return s
}

// stop ends a shard's scan, if it has one, and waits for its steps.
func (all *scanner) stop(lead *shard) {
	s := all.scans[lead]
	if s == nil {
		return
	}
	delete(all.scans, lead)
	s.cancel()
	for r := range s.begun {
		_ = r.steps.Wait()
		all.rounds.Release(r.weight)
	}
}

func (all *scanner) stopAll() {
	for lead := range all.scans {
		all.stop(lead)
	}
}

// scan compares the digests of a unit's steps. It leaves the job's progress alone, so it may run ahead of that.
type scan struct {
	scanner *scanner
	unit    *unit
	cancel  context.CancelFunc
	// begun has the rounds whose steps have all started. It and ended are closed when no more will.
	begun chan *round
	ended chan struct{}
	// err is why a round could not begin. It may be read once begun is closed.
	err error
	// chained says that the next round's digests are chains rather than sums.
	chained atomic.Bool

	// mu guards what the steps share, which includes their round's comparison.
	mu sync.Mutex
	// share is the part of a step's rows that one shard is expected to hold.
	share float64
}

// round is steps that follow one another in the keys.
type round struct {
	steps   fault.Group
	chained bool
	// weight is how many of roundsAtOnce it counts for.
	weight int64
	seen   *comparison
	// end is nil in a table's last round, so that it covers the target's rows beyond the source's highest key.
	end *[]byte
	// startErr is why not all its steps have started.
	startErr error
}

// each hands over the rounds in the order of their keys, up to the first that fails.
func (s *scan) each(use func(seen *comparison, end *[]byte) error) error {
	for r := range s.begun {
		if err := s.finish(r, use); err != nil {
			return err
		}
	}
	return s.err
}

func (s *scan) finish(r *round, use func(seen *comparison, end *[]byte) error) error {
	defer s.scanner.rounds.Release(r.weight)
	// A step that fails cancels the start of the others, so its error is the cause.
	if err := cmp.Or(r.steps.Wait(), r.startErr); err != nil {
		return err
	}
	// Chains differ for equal rows if the two sides read them in different orders, or the rows are too wide.
	if 2*r.seen.falseAlarms > r.seen.slices {
		s.chained.Store(false)
	}
	return use(r.seen, r.end)
}

// run begins one round after another, once the previous scan has begun all of its own.
func (s *scan) run(ctx context.Context, previous *scan, after *[]byte) {
	defer close(s.ended)
	defer close(s.begun)
	if previous != nil {
		select {
		case <-previous.ended:
		case <-ctx.Done():
		}
	}
	for {
		r := &round{weight: s.weight(), seen: newComparison()}
		s.err = s.scanner.rounds.Acquire(ctx, r.weight)
		if s.err != nil {
			return
		}
		var stepsCtx context.Context
		r.steps, stepsCtx = fault.NewGroup(ctx)
		r.chained = s.chained.Load()
		r.startErr = fault.Catch(func() error { return s.begin(stepsCtx, r, after) })
		s.begun <- r
		if r.startErr != nil || r.end == nil {
			return
		}
		after = r.end
	}
}

// weight has a round run alone if the job is paced, or if the round needs what the save of the last one does.
func (s *scan) weight() int64 {
	if s.scanner.pacer.Limited() || s.unit.digests.listed || !s.unit.digests.sameOrder {
		return roundsAtOnce
	}
	return 1
}

// begin starts the comparison of each step of a round.
func (s *scan) begin(ctx context.Context, r *round, after *[]byte) error {
	if slices.ContainsFunc(s.unit.shards, (*shard).redefined) {
		return retl.ErrRedefined
	}
	pacer := s.scanner.pacer
	if err := pacer.Wait(ctx, s.unit.sources()...); err != nil {
		return err
	}
	plan, err := s.planRound(ctx, after)
	if err != nil {
		return err
	}
	rest := plan.keys
	for left := plan.steps; left > 0; left-- {
		r.end, err = s.startStep(ctx, r, rest, plan.stepRows)
		if err != nil || left == 1 || r.end == nil || rest.UpTo != nil && slices.Equal(*r.end, *rest.UpTo) {
			return err
		}
		if err := pacer.Wait(ctx, s.unit.sources()...); err != nil {
			return err
		}
		rest.After = r.end
	}
	return nil
}

// roundPlan is the most that one round covers.
type roundPlan struct {
	keys            change.Range
	steps, stepRows int
}

func (s *scan) planRound(ctx context.Context, after *[]byte) (roundPlan, error) {
	target, pacer := s.unit.digests, s.scanner.pacer
	plan := roundPlan{keys: change.Range{After: after}, steps: stepsPerRound, stepRows: pacer.Step()}
	if pacer.Limited() || !target.sameOrder {
		plan.steps = 1
	}
	if !target.sameOrder {
		return plan, nil
	}
	// An end on the target bounds the round's suspects, however many rows are extra.
	var err error
	plan.keys, err = target.hasher.Step(ctx, plan.keys, max(plan.steps, 2)*plan.stepRows)
	return plan, retl.LockedOnTarget(s.unit.lead().mapping.Into, err)
}

// startStep starts the comparison of the first part of a range in which no shard has more than its share of so
// many rows. It returns the end of that part.
func (s *scan) startStep(ctx context.Context, r *round, keys change.Range, stepRows int) (end *[]byte, err error) {
	shardRows := s.rowsPerShard(stepRows)
	for _, shard := range s.unit.shards {
		keys, err = s.unit.readers[shard].hasher.Step(ctx, keys, shardRows)
		if err != nil {
			return nil, err
		}
	}
	if err := s.scanner.steps.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	r.steps.Go(func() error {
		defer s.scanner.steps.Release(1)
		return s.compareStep(ctx, r, keys, shardRows)
	})
	return keys.UpTo, nil
}

func (s *scan) rowsPerShard(stepRows int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(int(float64(stepRows)*s.share), 1)
}

// compareStep adds a step's comparison to the round's, and learns from it how large the next may be.
func (s *scan) compareStep(ctx context.Context, r *round, keys change.Range, shardRows int) error {
	c, err := compareRange(ctx, s.unit, keys, r.chained)
	s.scanner.pacer.Took(c.size)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.share = min(float64(shardRows)/float64(max(c.size, 1)), 2*s.share, 1)
	r.seen.add(c)
	return err
}
