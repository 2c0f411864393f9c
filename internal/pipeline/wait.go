package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/account"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/wait"
)

// Wait returns once the target has all that the sources have committed so far, requests and resyncs included,
// the sources have the receipts, and the rejects that all this has put right are gone.
// A stopped stream is tried again at once, and if it stops again that fault is returned. So is the failure of a
// resync or a recovery that nothing has made up for. Tables that are set aside are tried again at once too, and
// if one stays so, that is an error as well.
func (p *Pipeline) Wait(ctx context.Context) error {
	if p.Journal().Finished {
		return nil
	}
	w := waiter{pipeline: p, began: time.Now(), owed: newOwedJobs(p)}
	for _, s := range p.streams {
		s.isolated.Hurry()
		s.hurry()
		w.sources = append(w.sources, s.Name())
	}
	for _, s := range p.streams {
		if err := wait.Poll(ctx, func() (bool, error) { return w.flushed(ctx, s) }); err != nil {
			return err
		}
	}
	if err := wait.Poll(ctx, func() (bool, error) { return w.caughtUp(ctx) }); err != nil {
		return err
	}
	for _, s := range p.streams {
		s.health.proven()
		if err := awaitReceipts(ctx, s); err != nil {
			return err
		}
		if live := s.health.present(); live != nil {
			_ = live.door.Settle(ctx) // the target has everything, even if the session has just ended
		}
	}
	return checkNoneAside(ctx, p)
}

// checkNoneAside returns an error if a table is set aside.
func checkNoneAside(ctx context.Context, p *Pipeline) error {
	reading, err := p.account.read(ctx)
	if err != nil {
		return err
	}
	tables := slices.DeleteFunc(slices.Clone(reading.tables), func(t account.IncompleteTable) bool {
		return t.Refusal == nil
	})
	if len(tables) == 0 {
		return nil
	}
	const format = "pipeline %s has caught up, except for what is set aside: %s. In %s, %s. Cure: %s"
	first := tables[0]
	return job.Refuse(job.ErrConflict, format, p.Name, NameTables(tables), first.Table, first.Message, first.Cure)
}

// waiter is one call of Wait. Its checks return false and no error for a server that is down: the streams report
// that, and the wait goes on.
type waiter struct {
	pipeline *Pipeline
	sources  []string
	began    time.Time
	owed     *owedJobs
	// ticket is the highest of the requests to wait for, once hasTicket is set.
	ticket    int64
	hasTicket bool
}

// flushed reports whether a stream has passed all that its source has done so far, including changes to table
// definitions that were not logged.
func (w *waiter) flushed(ctx context.Context, s *Stream) (bool, error) {
	// The flush comes first, so that no logged change can hide one that was not logged.
	if err := s.flush(ctx, w.began); err != nil {
		return false, err
	}
	live := s.health.present()
	if live == nil {
		return false, nil
	}
	if _, err := (definitionCheck{stream: s, live: live}).checkAll(ctx); err != nil {
		return false, onlyRefusal(err)
	}
	// This flush is also for what a regular check has just adopted.
	err := s.flush(ctx, w.began)
	// If the session has ended meanwhile, what the check found may not have reached the target.
	return s.health.present() == live, err
}

// caughtUp reports whether all requests, resyncs and recoveries are done.
func (w *waiter) caughtUp(ctx context.Context) (bool, error) {
	for _, s := range w.pipeline.streams {
		if _, err := s.health.current(w.began); err != nil {
			return false, err
		}
	}
	// A request that is served may order a resync, so the resyncs are looked at afterwards.
	if !w.requestsServed(ctx) {
		return false, nil
	}
	if ended, err := w.owed.ended(ctx); !ended || err != nil {
		return false, err
	}
	// The target is looked at once all is written. What is found there may order a resync too.
	if unchanged, err := w.targetUnchanged(ctx); !unchanged {
		return false, err
	}
	return w.owed.ended(ctx)
}

func (w *waiter) requestsServed(ctx context.Context) bool {
	chunks := w.pipeline.store.Chunks
	if !w.hasTicket {
		ticket, err := chunks.Ticket(ctx)
		if err != nil {
			return false
		}
		w.ticket = ticket
		w.hasTicket = true
	}
	served, _ := chunks.Served(ctx, w.pipeline.Name, w.sources, w.ticket)
	return served
}

// targetUnchanged is false until the streams have dealt with what others have done to the target's tables.
func (w *waiter) targetUnchanged(ctx context.Context) (bool, error) {
	// Only a MySQL target's tables are watched. For any other, a stream that has lost its session is no reason to wait.
	if !w.pipeline.CheckpointOnTarget() {
		return true, nil
	}
	for _, s := range w.pipeline.streams {
		live := s.health.present()
		if live == nil {
			return false, nil
		}
		unchanged, err := live.target.Tables.Unchanged(ctx)
		if !unchanged {
			return false, onlyRefusal(err)
		}
	}
	return true, nil
}

// onlyRefusal returns a fault if a server has refused a statement, and nil for any other error.
func onlyRefusal(err error) error {
	if !mysqlconn.Refused(err) {
		return nil
	}
	return mysqlconn.Explain(err, "run `freedoor doctor`")
}
