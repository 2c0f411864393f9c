package pipeline

import (
	"context"
	"fmt"
	"sync"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/job"
)

// leap is the order to give up a stream's position for another.
type leap struct {
	to config.Start
	// describe returns the message of the reject that records it. It is nil if a job does.
	describe func(from, to change.Position) string
	// recovery is that job, or 0.
	recovery int64
	landed   chan landing
}

type landing struct {
	// from is zero if no position had been saved.
	from, to change.Position
	err      error
}

// leaps passes orders to a stream's goroutine, which takes them between two sessions.
type leaps struct {
	mu    sync.Mutex
	order *leap
	// interrupt ends the present session, and interrupted says that it was called.
	interrupt   context.CancelFunc
	interrupted bool
	// closed is why there will be no other session.
	closed error
}

// sessionBegins returns the standing order, if there is one.
func (l *leaps) sessionBegins(interrupt context.CancelFunc) *leap {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.interrupt, l.interrupted = interrupt, false
	return l.order
}

// sessionEnded reports whether that was on purpose, in which case its error means nothing.
func (l *leaps) sessionEnded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	was := l.interrupted
	l.interrupted = false
	return was
}

// restart ends the session, unless an order is about to.
func (l *leaps) restart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.order == nil {
		l.replace(nil)
	}
}

// replace ends the session, and leaves an order for the next.
func (l *leaps) replace(order *leap) {
	if l.order, l.interrupted = order, true; l.interrupt != nil {
		l.interrupt()
	}
}

func (l *leaps) give(order *leap) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed != nil:
		return l.closed
	case l.order != nil:
		return job.Refuse(job.ErrConflict, "the source is being moved already: look at `freedoor position` when that is done")
	}
	l.replace(order)
	return nil
}

// settle answers an order that still stands, and ends the session that has it.
func (l *leaps) settle(order *leap, answer landing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.order == order {
		l.replace(nil)
		order.landed <- answer
	}
}

func (l *leaps) close(why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = why; l.order != nil {
		l.order.landed <- landing{err: why}
		l.order = nil
	}
}

func (s *Stream) leap(ctx context.Context, order leap) landing {
	order.landed = make(chan landing, 1)
	if err := s.leaps.give(&order); err != nil {
		return landing{err: err}
	}
	s.hurry()
	defer context.AfterFunc(ctx, func() { s.leaps.settle(&order, landing{err: ctx.Err()}) })()
	return <-order.landed
}

// Leap moves the stream to the source's present, with the tables' present
// definitions, and returns that position. The changes in between never reach
// the target, so the caller names the job that is to repair them. Like Door's, its error
// is one for a job to wait out.
func (s *Stream) Leap(ctx context.Context, recovery int64) (change.Position, error) {
	landed := s.leap(ctx, leap{recovery: recovery})
	if landed.err != nil {
		return landed.to, fmt.Errorf("%s: %s", s.name, landed.err.Error())
	}
	return landed.to, nil
}
