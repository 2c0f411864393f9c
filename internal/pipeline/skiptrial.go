package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/freedoor/freedoor/internal/state"
)

// skipTrial is the order to find out what a skip would leave out. A stream stops at a transaction's
// first refused row, so it takes another run through that transaction to count them all.
type skipTrial struct {
	place  string
	result atomic.Pointer[[]state.SkippedTable]
}

// trialRun is the applier's part of a trial. It counts the refused rows, and then stops the stream before the commit.
type trialRun struct {
	trial *skipTrial
	// stop is the first refusal, and rows counts by table.
	stop error
	rows map[string]int64
}

// count reports whether a refusal is one that the trial is about, in which case the transaction goes on.
func (r *trialRun) count(trial *skipTrial, stop error, table string, rows int) bool {
	refusal, ok := errors.AsType[skippable](stop)
	if !ok || trial == nil || trial.place != refusal.place {
		return false
	}
	if r.stop == nil {
		*r = trialRun{trial: trial, stop: stop, rows: map[string]int64{}}
	}
	r.rows[table] += int64(rows)
	return true
}

// end hands the counts over, and returns the error that keeps the transaction from being committed.
func (r *trialRun) end() error {
	if r.stop == nil {
		return nil
	}
	var tables []state.SkippedTable
	for _, table := range slices.Sorted(maps.Keys(r.rows)) {
		tables = append(tables, state.SkippedTable{Table: table, Rows: r.rows[table]})
	}
	r.trial.result.Store(&tables)
	return r.stop
}

// trySkip returns the rows that a skip would leave out, or nil if they cannot be counted.
// Only a MySQL target can take back the transaction's other rows afterwards.
func (s *Stream) trySkip(ctx context.Context, stop skippable) []state.SkippedTable {
	if !s.pipeline.To.KeepsPosition() {
		return nil
	}
	trial := &skipTrial{place: stop.place}
	s.skips.trial.Store(trial)
	defer s.skips.trial.CompareAndSwap(trial, nil)
	// A try that is under way may have missed the order, so the one after it decides.
	for range 2 {
		began := time.Now()
		s.hurry()
		_ = poll(ctx, func() (bool, error) { // whatever ends the wait, the result tells
			_, err := s.progress.current(began)
			return !s.Faulty(), err
		})
		if tables := trial.result.Load(); tables != nil {
			return *tables
		}
	}
	return nil
}
