package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/pipeline/apply"
	"github.com/freedoor/freedoor/internal/pipeline/isolate"
	"github.com/freedoor/freedoor/internal/pipeline/resync"
	"github.com/freedoor/freedoor/internal/pipeline/skip"
	"github.com/freedoor/freedoor/internal/pipeline/spot"
	"github.com/freedoor/freedoor/internal/pipeline/tableset"
	"github.com/freedoor/freedoor/internal/pipeline/tally"
	"github.com/freedoor/freedoor/internal/pipeline/topology"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/checkpoint"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// After a temporary error, a stream tries again after a delay that doubles between these two.
	firstRetryDelay, maxRetryDelay = 100 * time.Millisecond, 5 * time.Second
	// faultRetryDelay is how often a stopped stream tries whether its fault is cured.
	faultRetryDelay = 10 * time.Second
	// queryTimeout is how long a server may take to answer a simple question.
	queryTimeout = 20 * time.Second
	// closingTimeout is how long a session that has ended may take to record how far it came.
	closingTimeout = 300 * time.Millisecond
)

// errRestart ends a session that is to be followed by the next at once.
var errRestart = errors.New("the session is to start again")

// Stream copies one source into its pipeline's target, one session after another.
type Stream struct {
	name     change.Stream
	pipeline *Pipeline
	source   config.Source
	store    *state.Stream
	log      *slog.Logger

	health     *health
	progress   *progress
	tallies    tally.Board
	serial     checkpoint.Serial
	skips      *skip.Policy
	resyncs    *resync.Orders
	isolated   *isolate.List
	seeks      seekOrders
	purgeWatch *PurgeWatch
	sampler    spot.Sampler
	spotCounts spot.Counts
	// retryNow cuts the delay between two sessions short.
	retryNow chan struct{}
	// fenceTokens is set once the stream is to stop at its cutover's RENAME. It brings the mark to emit there.
	fenceTokens atomic.Pointer[chan string]

	memory memory
}

// memory is what one session leaves for the next. It has no lock: the stream's goroutine writes it before and after
// the session's goroutines run, and meanwhile only the applier changes singly. The one exception is renames, which
// may raise any stream's epoch before the first claim. None of it needs to outlive the process.
type memory struct {
	// epoch is the last claim on the target.
	epoch int64
	// address is that of the server that was followed last.
	address string
	// singly counts the transactions that are yet to be applied one at a time.
	singly int
	// loaded says that the stored lag has been read, and the account started.
	loaded bool
	// hasAllTables says that a session has had the definitions of all the tables that the rules match.
	hasAllTables bool
	// rollsBack says that the source has logged a large transaction and then rolled it back.
	rollsBack bool
	// restoreNoticed says that a resync is ordered for a restored target, and the witness has yet to hear of that.
	restoreNoticed bool
	// unloggedAt is the position at which a resync was last ordered for changes that the binlog left out.
	unloggedAt change.Position
	rechecks   rechecks
}

func newStream(p *Pipeline, source config.Source) *Stream {
	name := change.Stream{Pipeline: p.Name, Source: source.Name}
	log := p.set.log.With("stream", name)
	store := p.store.Stream(name)
	progress := newProgress()
	resyncStore := resync.Store{
		Resync:            store.Jobs.Resync,
		AddRejects:        store.Rejects.Add,
		AddRepeatedReject: store.Account.AddRepeatedReject,
	}
	if p.NoFollow { // What the binlog leaves out is the other tool's concern.
		resyncStore.Resync = func(context.Context, job.Resync, int64) error { return nil }
	}
	s := &Stream{
		name:     name,
		pipeline: p,
		source:   source,
		store:    store,
		log:      log,
		health:   &health{log: log, position: progress.position},
		progress: progress,
		skips:    skip.NewPolicy(p.OnError == config.RejectOnError || p.NoFollow),
		isolated: isolate.NewList(p.Pipeline, source.Name, store.Isolated, log),
		resyncs:  resync.New(p.Pipeline, resyncStore, log),
		retryNow: make(chan struct{}, 1),
	}
	s.purgeWatch = &PurgeWatch{source: source, status: s.Status, log: log}
	return s
}

// succeed takes over what a stream that has ended knew of its servers. Without the epoch it would take the stream
// back from another process. Without the serial it would miss a target that has just been restored.
func (s *Stream) succeed(old *Stream) {
	s.memory.epoch = old.memory.epoch
	if old.source.Endpoint.Addr == s.source.Endpoint.Addr {
		s.memory.address = old.memory.address
	}
	s.serial.Store(old.serial.Load())
	s.progress.setPosition(old.progress.position())
}

// run runs sessions until ctx ends.
func (s *Stream) run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { fault.Supervise(ctx, s.log, "binlog retention", s.purgeWatch.run) })
	defer s.seeks.close(job.ErrPipelineReplaced)

	backoff := wait.Backoff{First: firstRetryDelay, Max: maxRetryDelay}
	for {
		began := time.Now()
		s.health.beginSession()
		err := fault.Catch(func() error { return s.runSession(ctx) })
		delay := faultRetryDelay
		switch {
		case ctx.Err() != nil:
			return
		// Without the lease it is an ordinary takeover, of which the set is about to hear.
		case errors.Is(err, sink.ErrFenced) && s.pipeline.lease.Confirm(ctx) == nil:
			s.giveUp(err)
			<-ctx.Done()
			return
		case s.endedOnPurpose(err):
			s.health.ended(nil)
			continue
		case !fault.Is(err):
			if time.Since(began) > maxRetryDelay {
				backoff.Reset()
			}
			delay = backoff.Next()
		}
		s.health.ended(err)
		select {
		case <-time.After(delay):
		case <-s.retryNow:
		case <-ctx.Done():
			return
		}
	}
}

// runSession returns why the session has ended.
func (s *Stream) runSession(ctx context.Context) error {
	ended := (&session{stream: s}).run(ctx)
	// The cure of this fault does not bring back the changes that the binlog has left out, so they need a resync.
	// The positions are equal if that has been ordered, or if the stream has yet to begin.
	if errors.Is(ended, binlog.ErrRolledBack) {
		s.log.Info(ended.Error())
		s.memory.rollsBack = true
		return errRestart
	}
	at := s.progress.position()
	if errors.Is(ended, topology.ErrNotLogged) && s.memory.unloggedAt != at {
		if err := s.resyncs.All(ctx, "changes that the binlog left out"); err != nil {
			return err
		}
		s.memory.unloggedAt = at
	}
	return ended
}

func (s *Stream) endedOnPurpose(err error) bool {
	return errors.Is(err, apply.ErrRetrySingly) ||
		errors.Is(err, errRestart) ||
		errors.Is(err, isolate.ErrInterrupted) ||
		errors.Is(err, context.Canceled) ||
		s.seeks.takeInterrupted() ||
		s.skips.Ordered(err)
}

// giveUp is for a stream that a process with another state database has taken. If this one tried again, the two
// would take the stream from each other for ever.
func (s *Stream) giveUp(fenced error) {
	err := fault.NameConflict.Wrap(fenced).
		Cure("give both the same state database, or their pipelines different names, or stop one; " +
			"then restart this one")
	s.health.ended(err)
	s.health.giveUp()
	s.seeks.close(err)
}

// hurry makes a stream that is between two sessions try again now.
func (s *Stream) hurry() {
	select {
	case s.retryNow <- struct{}{}:
	default:
	}
}

// live returns the present session. Its error is never a fault, since a job waits for a stream that is stopped.
func (s *Stream) live() (*liveSession, error) {
	if live, _ := s.health.current(time.Now()); live != nil {
		return live, nil
	}
	if err := s.health.halted(); err != nil {
		return nil, err
	}
	status := s.Status()
	if status.Error != "" {
		return nil, fmt.Errorf("%s is %s: %s", s.name, status.State, status.Error)
	}
	return nil, fmt.Errorf("%s is %s", s.name, status.State)
}

// flush returns once the stream has passed all that its source has committed so far. It waits through temporary
// errors, and through a fault unless that stops a session which began at since or later.
func (s *Stream) flush(ctx context.Context, since time.Time) error {
	return wait.Poll(ctx, func() (bool, error) {
		live, err := s.health.current(since)
		if live == nil {
			return false, err
		}
		err = live.flush(ctx)
		if err != nil && !fault.Is(err) {
			return false, nil
		}
		return true, err
	})
}

// forApplier returns the stream as package apply sees it.
func (s *Stream) forApplier() apply.Stream {
	return apply.Stream{
		Pipeline: s.pipeline.Pipeline,
		Store: apply.Store{
			Account: s.store.Account,
			Jobs:    s.store.Jobs,
			History: s.store.History,
			Rejects: s.store.Rejects,
		},
		Resyncs:  s.resyncs,
		Skips:    s.skips,
		Serial:   &s.serial,
		Tallies:  &s.tallies,
		Progress: applierProgress{health: s.health, progress: s.progress},
		Singly:   &s.memory.singly,
		Log:      s.log,
	}
}

// Name is that of the stream's source.
func (s *Stream) Name() string { return s.source.Name }

// Tallies returns the counts of each table that has had a row in this process.
func (s *Stream) Tallies() map[change.TableName]tally.Counts { return s.tallies.All() }

// PurgeWatch returns the watch over the source's binlog retention.
func (s *Stream) PurgeWatch() *PurgeWatch { return s.purgeWatch }

// Copied returns the tables that the stream copies. Between sessions that is not known.
func (s *Stream) Copied() (tables []change.TableName, known bool) {
	live, err := s.live()
	if err != nil {
		return nil, false
	}
	for _, m := range live.door.Tables() {
		tables = append(tables, m.Source.Name)
	}
	return tables, true
}

// Tables returns the tables that the stream copies. Between sessions they are those of its stored history.
func (s *Stream) Tables(ctx context.Context) ([]sink.Mapping, error) {
	if live, err := s.live(); err == nil {
		return live.door.Tables(), nil
	}
	followed, err := s.store.History.Tables(ctx)
	return tableset.Mappings(s.pipeline.Router, s.Name(), followed), err
}
