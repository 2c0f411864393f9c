package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/fault"
)

// Wait returns once the target has all that the sources have committed so far,
// requests and resyncs included. A stopped stream is tried again at once, and if it stops
// again that fault is returned.
func (p *Pipeline) Wait(ctx context.Context) error {
	began := time.Now()
	var sources []string
	for _, s := range p.streams {
		s.hurry()
		sources = append(sources, s.source.Name)
	}
	for _, s := range p.streams {
		if err := s.flush(ctx, began); err != nil {
			return err
		}
	}
	ticket, lastResync := int64(-1), int64(-1)
	err := poll(ctx, func() (bool, error) {
		for _, s := range p.streams {
			if _, err := s.progress.current(began); err != nil {
				return false, err
			}
		}
		// The streams report a state database that is down.
		if ticket < 0 {
			latest, err := p.store.Ticket(ctx)
			if err != nil {
				return false, nil //nolint:nilerr // see above
			}
			ticket = latest
		}
		resyncs, err := p.store.Resyncs(ctx, p.Name)
		if err == nil && lastResync < 0 {
			lastResync = slices.Max(append(resyncs, 0))
		}
		served, _ := p.store.Served(ctx, p.Name, sources, ticket)
		return served && err == nil && (len(resyncs) == 0 || resyncs[0] > lastResync), nil
	})
	for _, s := range p.streams {
		if err == nil {
			s.progress.proven()
		}
	}
	return err
}

// flush returns once the stream has passed all that its source has committed so far.
// It waits through passing errors, and through a fault unless that stops the stream after since.
func (s *Stream) flush(ctx context.Context, since time.Time) error {
	return poll(ctx, func() (bool, error) {
		door, err := s.progress.current(since)
		if door == nil {
			return false, err
		}
		publisher := s.progress.publishing()
		if err = door.Flush(ctx); err == nil {
			err = settle(ctx, publisher)
		}
		if err == nil || fault.Is(err) {
			return true, err
		}
		return false, nil
	})
}

// poll asks often at first, so that a short wait is short.
func poll(ctx context.Context, done func() (bool, error)) error {
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, 100*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
