package state

import (
	"context"
	"sync"
	"time"

	"github.com/freedoor/freedoor/internal/fault"
)

// An answer serves for reuse times as long as it took, up to longestReuse.
const (
	reuse        = 20
	longestReuse = 2 * time.Minute
)

// Memo keeps the answer to a question whose cost grows with the years. While
// that is cheap the answer is fresh, and when it is not, the database is spared.
type Memo[T any] struct {
	Ask func(context.Context) (T, error)

	mu   sync.Mutex
	last *asking[T]
}

// asking may be read once done is closed.
type asking[T any] struct {
	done    chan struct{}
	answer  T
	err     error
	expires time.Time
}

// Get returns the answer. If ctx ends first the question goes on, for the next caller.
func (m *Memo[T]) Get(ctx context.Context) (answer T, err error) {
	a := m.current(context.WithoutCancel(ctx))
	select {
	case <-a.done:
		return a.answer, a.err
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}

func (m *Memo[T]) current(ctx context.Context) *asking[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last != nil {
		select {
		case <-m.last.done:
			if time.Now().Before(m.last.expires) {
				return m.last
			}
		default:
			return m.last
		}
	}
	a := &asking[T]{done: make(chan struct{})}
	go func() {
		defer close(a.done)
		began := time.Now()
		a.err = fault.Catch(func() (err error) {
			a.answer, err = m.Ask(ctx)
			return err
		})
		if a.err == nil {
			a.expires = time.Now().Add(min(reuse*time.Since(began), longestReuse))
		}
	}()
	m.last = a
	return a
}
