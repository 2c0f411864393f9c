// Package pace holds a job back, and says why. A job waits to stay within its rows per second,
// and while a source is busy or its live changes lag. Outside its hours it is told to stop.
//
// The package only decides when. A job calls Wait before each step, Step for that step's size,
// and Took after it. Package job has the settings, and package runner shows the reasons to users.
package pace

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// stepRows is the most rows of one step, and so of one statement on a source.
	stepRows = 10_000
	// Under a limit, a second's rows take this many steps, so that a new limit soon applies.
	stepsPerSecond = 4

	// checkPeriod is how often a source's load is measured.
	checkPeriod = 250 * time.Millisecond

	// ownReason stands in place of a source's name for the reason that Explain gives.
	ownReason = ""
)

// ErrOutsideHours ends a job's work until its hours begin, so that it keeps no other job waiting.
var ErrOutsideHours = errors.New("it is outside the hours")

// Source is a source whose load a job must not add to while that is high.
type Source interface {
	Name() string
	// LagSeconds returns how far its live changes are behind. It fails if they are not being copied.
	LagSeconds() (float64, error)
	// ThreadsRunning asks the server how busy it is.
	ThreadsRunning(ctx context.Context) (int, error)
}

// Pacer paces one job, over all its sources. It is safe for concurrent use.
type Pacer struct {
	mu    sync.Mutex
	pace  job.Pace
	hours job.Hours
	// next is the earliest time at which the limit of rows allows another step.
	next time.Time
	// passedAt is when each source last gave no reason to wait. reasons has those that are given now.
	passedAt map[string]time.Time
	reasons  map[string]string
	// strained has the sources that have come near to a limit since Strained was last asked.
	strained map[string]bool
}

// New returns a pacer for a pace that has been checked.
func New(pace job.Pace) *Pacer {
	p := &Pacer{passedAt: map[string]time.Time{}, reasons: map[string]string{}, strained: map[string]bool{}}
	p.Set(pace)
	return p
}

// Set changes the pace. Rows that were taken under another pace no longer count.
func (p *Pacer) Set(pace job.Pace) {
	hours, _ := job.ParseHours(pace.Hours) // they were checked when they were given
	p.mu.Lock()
	defer p.mu.Unlock()
	if pace == p.pace {
		return
	}
	p.pace = pace
	p.hours = hours
	p.next = time.Now()
}

// Step returns how many rows the next step should take.
func (p *Pacer) Step() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pace.MaxRowsPerSecond == 0 {
		return stepRows
	}
	return min(max(p.pace.MaxRowsPerSecond/stepsPerSecond, 1), stepRows)
}

// Limited reports whether the job has a limit of rows a second, or hours to keep to.
func (p *Pacer) Limited() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pace.MaxRowsPerSecond > 0 || p.pace.Hours != ""
}

// Took counts the rows of a step against the limit.
func (p *Pacer) Took(rows int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	limit := p.pace.MaxRowsPerSecond
	if limit <= 0 {
		return
	}
	// The time that the step itself took counts. A longer idle time does not, or a burst would follow it.
	earliest := time.Now().Add(-time.Second / stepsPerSecond)
	if p.next.Before(earliest) {
		p.next = earliest
	}
	p.next = p.next.Add(time.Duration(rows) * time.Second / time.Duration(limit))
}

// Wait returns when the next step may be taken on these sources, or ErrOutsideHours.
func (p *Pacer) Wait(ctx context.Context, sources ...Source) error {
	for ctx.Err() == nil {
		delay, err := p.delay(ctx, sources)
		if err != nil || delay <= 0 {
			return err
		}
		if err := wait.Sleep(ctx, delay); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// delay returns how long to sleep before it is called again, or 0 if a step may be taken now.
func (p *Pacer) delay(ctx context.Context, sources []Source) (time.Duration, error) {
	p.mu.Lock()
	untilNext := time.Until(p.next)
	p.mu.Unlock()
	if untilNext > 0 {
		return min(untilNext, checkPeriod), nil
	}
	for _, source := range sources {
		mustWait, err := p.check(ctx, source)
		if err != nil {
			return 0, err
		}
		if mustWait {
			return checkPeriod, nil
		}
	}
	return 0, nil
}

// check reports whether a source gives a reason to wait, and records that.
func (p *Pacer) check(ctx context.Context, source Source) (bool, error) {
	name := source.Name()
	p.mu.Lock()
	pace, hours := p.pace, p.hours
	justPassed := time.Since(p.passedAt[name]) < checkPeriod
	p.mu.Unlock()
	if justPassed {
		return false, nil
	}
	if !hours.Include(time.Now()) {
		return false, ErrOutsideHours
	}
	load, err := measure(ctx, source)
	if err != nil {
		return false, err
	}
	reason := load.reasonToWait(name, pace)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.strained[name] = p.strained[name] || reason != "" || load.nearlyBusy(pace)
	if reason != "" {
		p.reasons[name] = reason
		return true, nil
	}
	delete(p.reasons, name)
	p.passedAt[name] = time.Now()
	return false, nil
}

// Strained reports whether a source has been busy or nearly so, or has lagged, since the last call.
func (p *Pacer) Strained(source Source) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	strained := p.strained[source.Name()]
	delete(p.strained, source.Name())
	return strained
}

// Explain gives a reason of the job's own for waiting, until done is called.
func (p *Pacer) Explain(reason string) (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reasons[ownReason] = reason
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.reasons, ownReason)
	}
}

// Waiting returns why the job is held back, or "".
func (p *Pacer) Waiting() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(slices.Compact(slices.Sorted(maps.Values(p.reasons))), "; ")
}
