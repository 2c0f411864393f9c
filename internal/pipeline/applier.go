package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/freedoor/freedoor/internal/binlog"
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
)

// idleSavePeriod is how often the position is saved while only other tables change.
const idleSavePeriod = 2 * time.Second

// errNarrow ends a session whose batch of several transactions met a fault. The
// next takes them one at a time, so that all before the faulty one is applied.
var errNarrow = errors.New("a batch met a fault")

// applier is the one goroutine that puts a stream in order on its target.
type applier struct {
	*session
	queue *queue
	// tx is open between batches only in the middle of a source transaction.
	tx sink.Tx

	// at is the end of the last transaction that was read, and saved the last
	// that the target knows of.
	at, saved change.Checkpoint
	savedAt   time.Time
	// mustSave says that at is past requests; shouldSave, past something that is
	// not our own. Marks alone are no reason to save: reading them again does
	// nothing, and a source that is also the target would never fall silent.
	mustSave, shouldSave bool
}

func (a *applier) run(ctx context.Context) error {
	defer a.rollBack()
	for ctx.Err() == nil {
		batch, err := a.queue.take(a.singly > 0)
		if err != nil {
			return err
		}
		a.singly--
		a.progress.taking(batch[0].Time)
		err = a.apply(ctx, batch)
		if cause, ok := errors.AsType[*fault.Fault](err); ok {
			if a.singly < 0 && len(batch) > 1 {
				a.singly = len(batch) + 1 // one more, for the head of a file
				return errNarrow
			}
			cause.Position = a.progress.position().String()
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (a *applier) apply(ctx context.Context, batch []binlog.Event) error {
	var live []change.Change
	for _, e := range batch {
		err := a.redefine(ctx, e.Schema)
		if len(e.Faults) > 0 {
			return e.Faults[0].Cause
		}
		if err == nil && e.Omission != nil {
			err = a.door.Submit(ctx, nil, omitted(e.Omission, a.at.Position, a.log))
		}
		if err == nil {
			live, err = a.door.Observe(ctx, live, e.Changes)
		}
		if err != nil {
			return err
		}
		if e.End != nil {
			a.at, a.shouldSave = *e.End, a.shouldSave || !e.Own
		}
	}
	requests, err := a.door.Record(ctx)
	if err != nil {
		return err
	}
	a.mustSave = a.mustSave || requests
	if err := a.door.Await(ctx, live); err != nil {
		return err
	}
	last := batch[len(batch)-1]
	ends := last.End != nil || last.Heartbeat()
	// Losing a race for locks costs only the batch, if that is all there is to lose.
	whole := a.tx == nil
	for err = a.write(ctx, live, ends); whole && errors.Is(err, sink.ErrContended); err = a.write(ctx, live, ends) {
		a.log.Info("writing a batch again", "cause", err)
		a.rollBack()
	}
	if err == nil && ends {
		a.door.Committed()
		a.progress.applied(a.at.Position, last.Time)
	}
	return err
}

// write applies live changes and, if a source transaction ends with them, commits.
func (a *applier) write(ctx context.Context, live []change.Change, ends bool) error {
	if len(live) > 0 {
		tx, err := a.begin(ctx)
		if err != nil {
			return err
		}
		asks, err := tx.Apply(ctx, live)
		if err == nil {
			err = a.door.AskFor(ctx, asks)
		}
		if err != nil {
			return err
		}
	}
	if !ends {
		return nil
	}
	if err := a.door.Splice(ctx, a.begin); err != nil {
		return err
	}
	if a.tx == nil && !a.mustSave && (!a.shouldSave || time.Since(a.savedAt) < idleSavePeriod) {
		return nil
	}
	return a.commit(ctx)
}

func (a *applier) commit(ctx context.Context) error {
	tx, err := a.begin(ctx)
	if err == nil {
		err = a.save(ctx, tx, a.at)
	}
	if err != nil {
		return err
	}
	newVersion := a.saved.Version != a.at.Version
	a.tx, a.saved, a.savedAt, a.mustSave, a.shouldSave = nil, a.at, time.Now(), false, false
	if newVersion {
		return a.store.Passed(ctx, a.at.Version)
	}
	return nil
}

func (a *applier) begin(ctx context.Context) (tx sink.Tx, err error) {
	if a.tx == nil {
		a.tx, err = a.sink.Begin(ctx, nil)
	}
	return a.tx, err
}

func (a *applier) rollBack() {
	if a.tx != nil {
		a.tx.Rollback()
		a.tx = nil
	}
}
