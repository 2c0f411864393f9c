package pipeline

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freedoor/freedoor/internal/binlog"
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/mysqlconn"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
)

// provenAfter is how long a session must last before an earlier fault counts as cured.
const provenAfter = 3 * time.Second

// session runs the stream from its saved checkpoint until anything fails. Nothing
// in memory outlives it, so a lost connection takes the same path as kill -9.
func (s *Stream) session(ctx context.Context) error {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	follower, err := s.open(ctx, s.leaps.sessionBegins(interrupt))
	if err != nil {
		return err
	}
	from := follower.Checkpoint()
	marker := sha256.Sum256([]byte(s.name.String() + "@" + s.pipeline.To.Endpoint.Addr))
	door := retl.New(retl.Config{
		Source: s.db, Marker: hex.EncodeToString(marker[:12]), Store: s.store, Sink: s.sink, Log: s.log,
		DeleteAlways: s.pipeline.DoorDeleteAlways, Neighbours: s.neighbours, Peers: s.pipeline.doors,
	})
	if err := s.define(ctx, door, follower.Tables()); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	queue := newQueue(ctx)
	s.progress.following(door, from.Position)
	defer time.AfterFunc(provenAfter, s.progress.proven).Stop()
	group.Go(func() error {
		queue.end(follower.Run(ctx, queue.put))
		return nil
	})
	group.Go(func() error {
		return (&applier{Stream: s, door: door, queue: queue, at: from, saved: from}).run(ctx)
	})
	group.Go(func() error { return door.Run(ctx) })
	return group.Wait()
}

// open claims the target, and returns a follower at the checkpoint found there
// or, if there is an order to leap, at the present.
func (s *Stream) open(ctx context.Context, leap chan<- change.Position) (*binlog.Follower, error) {
	source, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	saved, err := s.sink.Claim(ctx)
	if err != nil {
		return nil, err
	}
	if saved != nil && leap == nil {
		s.progress.resuming(saved.Position)
		return binlog.Resume(ctx, source, s.store, s.follows(), *saved)
	}
	start := s.source.Start
	if leap != nil {
		start = config.Start{}
	}
	at, err := locate(ctx, source, start)
	if err != nil {
		return nil, err
	}
	follower, err := s.begin(ctx, source, at, saved)
	switch {
	case err != nil:
	case leap != nil:
		s.leaps.settle(leap)
		s.progress.leapt(at)
		leap <- at
	default:
		s.log.Info("first start: changes are copied from here on, and rows that exist already need a backfill", "position", at)
	}
	return follower, err
}

func (s *Stream) connect(ctx context.Context) (*binlog.Source, error) {
	source, err := binlog.Connect(ctx, s.source.Endpoint, s.db)
	if err != nil {
		return nil, err
	}
	target, err := mysqlconn.Describe(ctx, s.target)
	if err != nil {
		return nil, err
	}
	s.local = source.Server().Same(target)
	return source, state.Install(ctx, s.db, state.Source)
}

func locate(ctx context.Context, source *binlog.Source, start config.Start) (change.Position, error) {
	switch {
	case start.GTID != "":
		return source.AtGTID(ctx, start.GTID)
	case start.File != "":
		return source.AtOffset(ctx, start.File, start.Position)
	case !start.Time.IsZero():
		return source.AtTime(ctx, start.Time)
	default:
		return source.Present(ctx)
	}
}

// begin takes the tables' definitions afresh at a position, and saves it.
func (s *Stream) begin(ctx context.Context, source *binlog.Source, at change.Position, old *change.Checkpoint) (*binlog.Follower, error) {
	follower, err := binlog.Begin(ctx, source, s.store, s.follows(), at, old)
	if err != nil {
		return nil, err
	}
	tx, err := s.sink.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	return follower, tx.Commit(ctx, new(follower.Checkpoint()))
}
