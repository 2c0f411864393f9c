package pipeline

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freedoor/freedoor/internal/binlog"
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysqlconn"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
)

// provenAfter is how long a session must last before an earlier fault counts as cured.
const provenAfter = 3 * time.Second

// session runs the stream from its saved checkpoint until anything fails. Nothing
// in memory outlives it, so a lost connection takes the same path as kill -9.
func (s *Stream) session(ctx context.Context) error {
	follower, from, err := s.open(ctx)
	if err != nil {
		return err
	}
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

// open claims the target, and returns a follower at the checkpoint found there.
func (s *Stream) open(ctx context.Context) (*binlog.Follower, change.Checkpoint, error) {
	var none change.Checkpoint
	source, err := s.connect(ctx)
	if err != nil {
		return nil, none, err
	}
	saved, err := s.sink.Claim(ctx)
	if err != nil {
		return nil, none, err
	}
	if saved != nil {
		s.progress.resuming(saved.Position)
		follower, err := binlog.Resume(ctx, source, s.store, s.follows(), *saved)
		return follower, *saved, err
	}
	first, err := s.firstPosition(ctx, source)
	if err != nil {
		return nil, none, err
	}
	follower, err := s.begin(ctx, source, first)
	if err == nil {
		s.log.Info("first start: changes are copied from here on, and rows that exist already need a backfill", "position", first)
	}
	return follower, change.Checkpoint{Position: first}, err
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

func (s *Stream) firstPosition(ctx context.Context, source *binlog.Source) (change.Position, error) {
	switch start := s.source.Start; {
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

// begin starts a new schema history at a position, and saves the position.
func (s *Stream) begin(ctx context.Context, source *binlog.Source, at change.Position) (*binlog.Follower, error) {
	follower, err := binlog.Begin(ctx, source, s.store, s.follows(), at)
	if err != nil {
		return nil, err
	}
	tx, err := s.sink.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	return follower, tx.Commit(ctx, &change.Checkpoint{Position: at})
}
