package pipeline

import (
	"context"
	"sync"

	"github.com/freedoor/freedoor/internal/change"
)

// leaps passes the order to give up a stream's position to its goroutine.
type leaps struct {
	mu sync.Mutex
	// landed is set while an order stands, and gets the new position.
	landed chan change.Position
	// interrupt ends the present session.
	interrupt context.CancelFunc
}

// sessionBegins returns the standing order, if there is one.
func (l *leaps) sessionBegins(interrupt context.CancelFunc) chan<- change.Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.interrupt = interrupt
	return l.landed
}

// settle withdraws an order, unless a newer one has taken its place.
func (l *leaps) settle(order chan<- change.Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.landed == order {
		l.landed = nil
	}
}

// Leap moves the stream to the source's present, with the tables' present
// definitions, and returns that position. The changes in between never reach
// the target, so the caller must have a repair on record.
func (s *Stream) Leap(ctx context.Context) (change.Position, error) {
	order := make(chan change.Position, 1)
	defer s.leaps.settle(order)
	s.leaps.mu.Lock()
	if s.leaps.landed = order; s.leaps.interrupt != nil {
		s.leaps.interrupt()
	}
	s.leaps.mu.Unlock()
	s.hurry()
	select {
	case at := <-order:
		return at, nil
	case <-ctx.Done():
		return change.Position{}, ctx.Err()
	}
}
