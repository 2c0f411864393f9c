// Package document takes a stream to a target that keeps a document for each row,
// such as a search index or a cache. Such a target has no transactions and keeps no
// position, so the position is kept apart, and is saved after the writes that it follows.
package document

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
)

// leasePeriod is how long a lease that was confirmed is taken on trust. It is far
// shorter than a lease lasts, so a process that wakes from a freeze begins no write.
const leasePeriod = time.Second

// Config is what a Sink works with.
type Config struct {
	Store Store
	// Ledger keeps the checkpoint, and is given no rows.
	Ledger sink.Sink
	// Held fails unless the process has the pipeline's lease.
	Held func(context.Context) error
	Log  *slog.Logger
}

// Sink is one session's hold on a target that keeps documents.
type Sink struct {
	Config

	mu sync.Mutex
	// plans may have several definitions of one name, each made for another collection.
	plans     map[*change.Table]*plan
	confirmed time.Time
}

// New returns a sink that has yet to claim its ledger.
func New(config Config) *Sink { return &Sink{Config: config, plans: map[*change.Table]*plan{}} }

// Claim shuts earlier holders out of the ledger. Only versions can shut them out of the target.
func (s *Sink) Claim(ctx context.Context) error { return s.Ledger.Claim(ctx) }

// Saved reads the ledger.
func (s *Sink) Saved(ctx context.Context) (*change.Checkpoint, error) { return s.Ledger.Saved(ctx) }

// Prepare replaces the plans of the tables' names. A table that does not fit fails when a row arrives for it.
func (s *Sink) Prepare(ctx context.Context, tables []sink.Mapping) error {
	if len(s.all()) == 0 {
		if err := s.Store.Check(ctx); err != nil {
			return err
		}
	}
	s.forget(tables)
	plans := newPlans(s.Store, s.all(), tables)
	for _, p := range plans {
		if err := p.ready(ctx); fault.Is(err) {
			s.Log.Warn("the pipeline will stop at this table's next change", "error", err)
		} else if err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range plans {
		s.plans[p.Source] = p
	}
	return nil
}

func (s *Sink) forget(tables []sink.Mapping) {
	names := map[change.TableName]bool{}
	for _, m := range tables {
		names[m.Source.Name] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.plans, func(table *change.Table, _ *plan) bool { return names[table.Name] })
}

func (s *Sink) all() []*plan {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.plans))
}

func (s *Sink) plan(table *change.Table) (*plan, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.plans[table]; p != nil {
		return p, nil
	}
	return nil, errors.New("the target was not prepared for this definition of " + table.Name.String())
}

// Begin starts writes, which take effect at once and cannot be rolled back.
func (s *Sink) Begin(_ context.Context, excuse sink.Excuse) (sink.Tx, error) {
	return &tx{Sink: s, excuse: excuse}, nil
}

// confirm fails unless the process had the lease within so long.
func (s *Sink) confirm(ctx context.Context, within time.Duration) error {
	s.mu.Lock()
	last, asked := s.confirmed, time.Now()
	s.mu.Unlock()
	if asked.Sub(last) < within {
		return nil
	}
	if err := s.Held(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.confirmed = asked
	return nil
}

func (s *Sink) save(ctx context.Context, at *change.Checkpoint) error {
	if at == nil {
		return nil
	}
	tx, err := s.Ledger.Begin(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return tx.Commit(ctx, at)
}
