package pipeline

import (
	"cmp"
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/pipeline/apply"
	"github.com/freedoor/freedoor/internal/pipeline/isolate"
	"github.com/freedoor/freedoor/internal/pipeline/roster"
	"github.com/freedoor/freedoor/internal/pipeline/tableset"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/retl"
	"github.com/freedoor/freedoor/retl/receipt"
)

// This file has the part of a session in which it follows its source.

// provenAfter is how long a session must last before an earlier fault counts as cured.
const provenAfter = 3 * time.Second

// liveSession is what other goroutines may use of a session that is following its source.
type liveSession struct {
	began    time.Time
	door     *retl.Door
	target   *sink.Connection
	checker  *binlog.Checker
	receipts *receipt.Publisher
	// indexer is nil if the target has none.
	indexer sink.Indexer
	// source gives up soon on a lock.
	source *sqlx.DB
	conn   *sourceConn
}

// flush returns once all that the source has committed so far is durable on the target.
func (l *liveSession) flush(ctx context.Context) error {
	if err := l.door.Flush(ctx); err != nil {
		return err
	}
	return l.target.Flush(ctx)
}

// follow wires the parts together, and runs each in a goroutine until one fails.
func (s *session) follow(sessionCtx context.Context, follower *binlog.Follower) error {
	stream := s.stream
	group, ctx := fault.NewGroup(sessionCtx)
	from := follower.Checkpoint()
	queue := apply.NewQueue(ctx)
	emit := s.openDoor(from.Position, queue)
	if err := stream.isolated.Rewind(ctx, from); err != nil {
		return err
	}
	tables, err := s.openTables(ctx, follower.Tables())
	if err != nil {
		return err
	}
	publisher := s.target.Publisher
	if publisher != nil {
		if err := publisher.Connect(ctx); err != nil {
			return err
		}
		group.Go(func() error { return publisher.Run(ctx) })
	}
	applier := apply.New(stream.forApplier(), apply.Session{
		From:        from,
		Batches:     queue,
		Target:      s.target,
		Stage:       s.applierStage(),
		Door:        s.door,
		Tables:      tables,
		Isolated:    s.newReviewer(tables),
		CheckTarget: s.restoreCheck().whileRunning,
		CheckLoops:  s.servers.checkLoopsAgain,
	})
	live := &liveSession{door: s.door, target: s.target, checker: follower.Checker(), source: s.source.lookups}
	live.conn = new(s.source)
	live.receipts = s.newReceiptPublisher(live)
	var indexes *indexKeeper
	if s.target.Indexer != nil {
		indexes = newIndexKeeper(s.target.Indexer, stream.store.Jobs, stream.log)
		live.indexer = indexes
	}
	definitions := definitionCheck{stream: stream, live: live}
	suspect := stream.memory.rechecks.takeDue()
	stream.memory.hasAllTables = true
	stream.progress.following(publisher, from.Position)
	stream.health.following(live)
	defer time.AfterFunc(provenAfter, stream.health.proven).Stop()

	group.Go(func() error {
		queue.End(follower.Run(ctx, emit))
		return nil
	})
	group.Go(func() error { return applier.Run(ctx) })
	group.Go(func() error {
		// A look-up in a suspected table might stop the stream again, so the door waits for its check.
		definitions.checkSuspect(ctx, suspect)
		return s.door.Run(ctx)
	})
	group.Go(func() error {
		live.receipts.Run(ctx)
		return nil
	})
	group.Go(func() error {
		takeOverRejects(ctx, stream)
		s.door.ClearRejects(ctx)
		return nil
	})
	group.Go(func() error {
		s.runSpotChecks(ctx, live)
		return nil
	})
	group.Go(func() error { return newWatcher(s, tables).run(ctx) })
	group.Go(func() error { return definitions.run(ctx) })
	if indexes != nil {
		group.Go(func() error { return indexes.run(ctx) })
	}
	return s.finish(sessionCtx, group.Wait())
}

// openDoor makes the session's door, and returns the function to which the follower is to give its events.
func (s *session) openDoor(from change.Position, queue *apply.Queue) (emit func(binlog.Event) error) {
	stream := s.stream
	emit = queue.Put
	if stream.pipeline.NoFollow {
		emit = s.withoutLiveChanges(emit)
	}
	var marks retl.Marks = retl.Watermarks{Source: s.source.lookups, Stream: watermarkName(stream)}
	if !s.source.binlog.Server().OrdersXACommits() {
		marks = retl.XAMarks{Marks: marks, Source: s.source.lookups}
	}
	if stream.source.ReadOnly {
		byPosition := binlog.NewMarks(s.source.binlog, from, emit)
		emit = byPosition.Emit
		marks = byPosition
	}
	s.door = retl.New(retl.Config{
		Source:       s.source.lookups,
		Marks:        marks,
		Store:        stream.store.Chunks,
		Rejects:      stream.store.Rejects,
		Sink:         s.doorSink(),
		Counter:      s.target.Counter,
		Resync:       stream.resyncs.Keyless,
		Durable:      s.target.Flush,
		SetAside:     stream.isolated.Check,
		TwoWay:       stream.pipeline.TwoWay.On(),
		ErrorPolicy:  stream.skips.Decide,
		MaxWorkers:   s.maxWorkers,
		DeleteAlways: stream.pipeline.DoorDeleteAlways,
		ShareWrites:  stream.pipeline.CheckpointOnTarget() && !stream.pipeline.TwoWay.On(),
		Neighbours:   func() retl.Neighbours { return neighbours(stream) },
		Peers:        stream.pipeline.doors,
		Count:        stream.tallies.AddLookedUp,
		Log:          stream.log,
	})
	return emit
}

// openTables prepares the sink and the door for the tables that the session begins with.
func (s *session) openTables(ctx context.Context, followed []*change.Table) (*tableset.Set, error) {
	stream := s.stream
	config := tableset.Config{
		Pipeline:     stream.pipeline.Pipeline,
		Stream:       stream.name,
		Store:        stream.store,
		Resyncs:      stream.resyncs,
		Tallies:      &stream.tallies,
		Feeds:        stream.pipeline.feeds,
		Source:       s.source.db,
		SourceServer: s.source.binlog.Server(),
		Target:       s.target,
		Door:         s.door,
		Roster:       s.rosterStream(),
		CheckLogged:  s.source.checkLogged,
		CheckFeeds:   s.checkFeeds,
		Log:          stream.log,
	}
	return tableset.Open(ctx, config, followed)
}

func (s *session) newReviewer(tables *tableset.Set) isolate.Reviewer {
	return isolate.Reviewer{
		Guard:    s.guard,
		Door:     s.door,
		Source:   s.source.lookups,
		Redefine: tables.Redefine,
		Resync:   s.stream.resyncs.Table,
		Reject:   s.stream.store.Rejects.Add,
	}
}

// checkFeeds comes before anything is written to the mappings' target tables.
func (s *session) checkFeeds(ctx context.Context, mappings []sink.Mapping) error {
	if err := checkOtherProcesses(ctx, s.stream, s.target, mappings); err != nil {
		return err
	}
	return s.servers.checkLoops(ctx, mappings)
}

func (s *session) rosterStream() roster.Stream {
	return roster.Stream{
		Pipeline:     s.stream.pipeline.Pipeline,
		Source:       s.stream.source,
		Server:       s.servers.source.Key(),
		CheckpointDB: s.target.CheckpointDB,
	}
}

// finish takes the error that ended the session's goroutines, and returns the one to report.
func (s *session) finish(ctx context.Context, ended error) error {
	if s.stream.memory.rechecks.order(ctx, ended, s.door.Tables(), s.source.db) {
		ended = errRestart
	}
	processEnds := s.stream.pipeline.set.life.Err() != nil
	if processEnds {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTimeout)
		defer cancel()
		s.beginIdlePeriod(ctx)
	}
	if s.target.Publisher != nil {
		return cmp.Or(s.target.Publisher.Err(), ended)
	}
	return ended
}
