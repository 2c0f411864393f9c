// Package apply is the ordered loop of a stream. One goroutine takes batches of binlog events from a Queue, shows
// them to the door, writes them to the target, and commits them with a checkpoint.
//
// Start at Applier.applyBatch, which has the steps of a batch, and then observer.observe, which has those of an event.
// What is not a plain row change is left to a stage, each in a file of its own:
//
//	schemaChanges  takes DDL to the target
//	omissions      deals with changes that the binlog does not hold
//	cascades       repeats what foreign keys did on the source
//	lookupJoins    refreshes redundant columns; only in a pipeline with transforms
//	twoWay         drops changes that came from the target; only in a two-way pair
//	cacheEviction  evicts keys after a cascade; only in a pipeline that evicts
//
// A stage that a pipeline does not have is nil, and its methods then do nothing. Any error ends the applier.
// Connecting and trying again are left to package pipeline.
package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/internal/wait"
	"github.com/freedoor/freedoor/retl"
)

// ErrRetrySingly ends an applier whose batch of several transactions met a fault. The next session applies them one
// at a time, so that all before the faulty one reach the target.
var ErrRetrySingly = errors.New("a batch met a fault")

// A batch that loses a lock conflict is written again after a delay that grows up to about this.
const firstRetryDelay, maxRetryDelay = 100 * time.Millisecond, 5 * time.Second

// hurriedChanges are the most of a batch that is sent together with its commit. Beside a larger one
// a round trip counts for little, and it would be costly to write twice.
const hurriedChanges = 1000

// Applier puts one session's events in order on its target.
type Applier struct {
	stream  Stream
	session Session

	position *position
	rejecter *rejecter
	writer   *writer
	observer *observer
}

// New returns an applier whose tables have been defined for the target and the door.
func New(stream Stream, session Session) *Applier {
	position := newPosition(session.From)
	rejecter := &rejecter{policy: stream.Skips, applied: session.From.Position}
	writer := &writer{
		target:   session.Target,
		stage:    session.Stage,
		position: position,
		rejecter: rejecter,
		serial:   stream.Serial,
		purge:    stream.Store.History.Purge,
	}
	shared := parts{
		stream:    stream,
		session:   session,
		position:  position,
		rejecter:  rejecter,
		writer:    writer,
		refresher: refresher{door: session.Door, position: position},
	}
	return &Applier{
		stream:   stream,
		session:  session,
		position: position,
		rejecter: rejecter,
		writer:   writer,
		observer: newObserver(shared),
	}
}

// parts is what New builds the stages from. Each stage keeps only those that it uses.
type parts struct {
	stream    Stream
	session   Session
	position  *position
	rejecter  *rejecter
	writer    *writer
	refresher refresher
}

// Run applies batches until ctx ends or anything fails. It always returns an error.
func (a *Applier) Run(ctx context.Context) error {
	// A panic is caught here, so that its transaction is rolled back too.
	err := fault.Catch(func() error { return a.applyAll(ctx) })
	a.writer.rollBack()
	if fault.Is(err) || errors.Is(err, ErrRetrySingly) {
		// Without this, each later try would send again what came before the fault.
		if flushErr := a.session.Target.Flush(ctx); flushErr != nil {
			return flushErr
		}
	}
	return err
}

func (a *Applier) applyAll(ctx context.Context) error {
	betweenTransactions := true
	for ctx.Err() == nil {
		batch, err := a.session.Batches.take(*a.stream.Singly > 0)
		if err != nil {
			return err
		}
		if betweenTransactions {
			if err := a.reviewIsolated(ctx); err != nil {
				return err
			}
		}
		betweenTransactions = batch[len(batch)-1].Ends()
		a.rejecter.severalTransactions = slices.ContainsFunc(batch[:len(batch)-1], binlog.Event.Ends)
		a.stream.Progress.Applying(oldestIn(batch))
		a.position.unsavedEvents += len(batch)
		replayedEvents := a.position.unsavedEvents
		if err := a.applyBatch(ctx, batch); err != nil {
			return a.explain(ctx, err, replayedEvents)
		}
		if betweenTransactions {
			*a.stream.Singly--
		}
		if *a.stream.Singly <= 0 { // Otherwise the next batch is one transaction, however many have gathered.
			a.session.Batches.gatherAfter(batch)
		}
	}
	return ctx.Err()
}

// reviewIsolated lets tables that are set aside return. Nothing from before that may be replayed after it.
func (a *Applier) reviewIsolated(ctx context.Context) error {
	isolated := a.session.Isolated
	if isolated == nil || !isolated.Due() {
		return nil
	}
	read, saved := a.position.read, a.position.saved
	if read.Position != saved.Position || read.Version != saved.Version {
		if err := a.writer.commit(ctx); err != nil {
			return err
		}
	}
	if err := a.session.Target.Flush(ctx); err != nil {
		return err
	}
	return isolated.Review(ctx)
}

// explain returns the error that ends the applier after a batch has failed. The next session will read
// replayedEvents events again before it has passed that batch.
func (a *Applier) explain(ctx context.Context, err error, replayedEvents int) error {
	cause, isFault := errors.AsType[*fault.Fault](err)
	if !isFault {
		return err
	}
	a.writer.rollBack()
	// A restore of the target may have taken a column away. That is no fault of this transaction.
	if err := a.session.CheckTarget(ctx); err != nil {
		return err
	}
	if a.rejecter.severalTransactions {
		// One more, for the event at the head of a binlog file.
		*a.stream.Singly = replayedEvents + 1
		return ErrRetrySingly
	}
	cause.Position = a.rejecter.applied.String()
	return err
}

// applyBatch takes whole transactions, or a part of one that is too large for a batch.
func (a *Applier) applyBatch(ctx context.Context, batch []binlog.Event) error {
	live, err := a.observer.observeBatch(ctx, batch)
	if err != nil {
		return err
	}
	recorded, err := a.session.Stage.Record(ctx)
	if err != nil {
		return err
	}
	a.position.noteRecorded(recorded)

	ends := batch[len(batch)-1].Ends()
	spliced, err := a.writeWithRetries(ctx, live, ends)
	if err != nil || !ends {
		return err
	}
	a.observer.uncommitted.moveTo(a.stream.Tallies, a.session.Door, a.rejecter.takeRefusedRows())
	spliced.Committed()
	a.rejecter.applied = a.position.read.Position
	a.stream.Progress.Applied(a.position.read.Position, reachedBy(batch))
	return nil
}

// writeWithRetries writes the batch's changes, and ends its transaction if it has an end.
// After a lost lock conflict it starts over, unless earlier writes were in the same transaction of the target.
func (a *Applier) writeWithRetries(ctx context.Context, live []change.Change, ends bool) (retl.Spliced, error) {
	defer a.stream.Progress.Retrying(nil)
	repeatable := !a.writer.inTransaction()
	backoff := wait.Backoff{First: firstRetryDelay, Max: maxRetryDelay}
	hurries := repeatable && ends && mayHurry(live)
	for {
		a.writer.hurries = hurries
		spliced, err := a.write(ctx, live, ends)
		a.writer.hurries = false
		if hurries && errors.Is(err, sink.ErrRefusedLate) {
			a.writer.rollBack()
			hurries = false
			continue
		}
		if !repeatable || !errors.Is(err, sink.ErrContended) {
			return spliced, err
		}
		a.writer.rollBack()
		a.stream.Log.Info("writing a batch again", "cause", err)
		a.stream.Progress.Retrying(err)
		// The first retry comes at once.
		if err := wait.Sleep(ctx, backoff.Next()-firstRetryDelay); err != nil {
			return spliced, err
		}
	}
}

// mayHurry is false for a batch with a user's request to delete, whose receipt is stored before the commit.
func mayHurry(live []change.Change) bool {
	requested := func(c change.Change) bool { return c.Origin == nil }
	return len(live) <= hurriedChanges && !slices.ContainsFunc(live, requested)
}

func (a *Applier) write(ctx context.Context, live []change.Change, ends bool) (retl.Spliced, error) {
	if err := a.writer.write(ctx, live); err != nil || !ends {
		return retl.Spliced{}, err
	}
	if err := a.rejecter.dryRun.End(); err != nil {
		return retl.Spliced{}, err
	}
	spliced, err := a.splice(ctx)
	if err != nil {
		return retl.Spliced{}, err
	}
	return spliced, a.commitIfDue(ctx, spliced.Flushing)
}

// splice takes the look-ups that are ready into the stream, at this end of a source transaction.
func (a *Applier) splice(ctx context.Context) (retl.Spliced, error) {
	at := cmp.Or(a.observer.commitTime, change.CommitTimeOf(time.Now()))
	spliced, err := a.session.Stage.Splice(ctx, at, a.writer.begin)
	if fault.Is(err) {
		// A look-up's fault belongs to no transaction. Taking those one at a time would only meet it again.
		a.rejecter.severalTransactions = false
	}
	if err != nil {
		return retl.Spliced{}, err
	}
	return spliced, a.writer.storeRejects(ctx)
}

func (a *Applier) commitIfDue(ctx context.Context, flushing bool) error {
	if !a.writer.inTransaction() && !a.position.due(flushing) {
		if flushing {
			// A flush promises that the target has everything, which is false if it has just been restored.
			return a.session.CheckTarget(ctx)
		}
		return nil
	}
	if err := a.writer.commit(ctx); err != nil {
		return err
	}
	if !a.session.Tables.Leaving() {
		return nil
	}
	// A table is forgotten only when no restart can go back to a position at which it was there.
	if err := a.session.Target.Flush(ctx); err != nil {
		return err
	}
	return a.session.Tables.ForgetLeft(ctx)
}
