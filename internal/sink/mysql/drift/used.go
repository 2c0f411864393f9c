package drift

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
)

// A commit looks for new triggers on at most maxChecked tables. The next commits then do not look,
// for checkPause per table. If one comes that soon, the load is heavy, and looking would be a large part of the lag.
// The next look then waits until no commit has come for quietTime, or for busyPause at most.
const (
	maxChecked = 8
	checkPause = 10 * time.Millisecond
	quietTime  = 30 * time.Millisecond
	busyPause  = 500 * time.Millisecond
)

// usedPlans are the plans that transactions have used since the last review.
type usedPlans struct {
	mu                   sync.Mutex
	usages               map[*plan.Plan]usage
	lastCheck, nextCheck time.Time
	// owed are the plans of transactions that were rolled back, perhaps by their check. Their next commit looks.
	owed map[*plan.Plan]bool
}

type usage struct {
	// unchecked says that rows were committed without a check for triggers.
	unchecked bool
	// differedAt is when a review first found the table changed, if the last one did.
	differedAt time.Time
}

// noteCommit returns the tables whose triggers the commit is to check.
func (s *usedPlans) noteCommit(plans []*plan.Plan) (toCheck []change.TableName) {
	for _, p := range plans {
		if !p.Allow.Has(route.AllowTriggers) {
			toCheck = append(toCheck, p.Target.Name)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	owed := slices.ContainsFunc(plans, func(p *plan.Plan) bool { return s.owed[p] })
	pauses := now.Before(s.nextCheck) && now.Sub(s.lastCheck) < busyPause
	due := len(toCheck) <= maxChecked && (owed || !pauses)
	s.noteLocked(usage{unchecked: !due}, plans)
	for _, p := range plans {
		delete(s.owed, p)
	}
	switch {
	case len(toCheck) == 0 || len(toCheck) > maxChecked:
		return nil
	case due:
		s.lastCheck = now
		s.nextCheck = now.Add(time.Duration(len(toCheck)) * checkPause)
		return toCheck
	default:
		s.nextCheck = now.Add(quietTime)
		return nil
	}
}

// noteRollback has the plans reviewed, and checked by their next commit.
func (s *usedPlans) noteRollback(plans []*plan.Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteLocked(usage{}, plans)
	if s.owed == nil {
		s.owed = map[*plan.Plan]bool{}
	}
	for _, p := range plans {
		s.owed[p] = true
	}
}

func (s *usedPlans) note(u usage, plans ...*plan.Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteLocked(u, plans)
}

func (s *usedPlans) noteLocked(u usage, plans []*plan.Plan) {
	if s.usages == nil {
		s.usages = map[*plan.Plan]usage{}
	}
	for _, p := range plans {
		was := s.usages[p]
		s.usages[p] = usage{unchecked: was.unchecked || u.unchecked, differedAt: cmp.Or(was.differedAt, u.differedAt)}
	}
}

// take returns what has been noted, and forgets it.
func (s *usedPlans) take() map[*plan.Plan]usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	usages := s.usages
	s.usages = nil
	return usages
}

// anySuspected reports whether the last review has found a table changed.
func (s *usedPlans) anySuspected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.usages {
		if !u.differedAt.IsZero() {
			return true
		}
	}
	return false
}
