package pipeline

import (
	"context"

	"github.com/freedoor/freedoor/internal/binlog"
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
)

// open claims the target, and returns a follower at the checkpoint found there
// or, if there is an order to leap, at the present.
func (s *session) open(ctx context.Context, leap chan<- change.Position) (*binlog.Follower, error) {
	saved, err := s.connect(ctx, leap != nil)
	if err != nil {
		return nil, err
	}
	if saved != nil && leap == nil {
		return binlog.Resume(ctx, s.binlog, s.store, s.follows(), *saved)
	}
	start := s.source.Start
	if leap != nil {
		start = config.Start{}
	}
	at, err := locate(ctx, s.binlog, start)
	if err != nil {
		return nil, err
	}
	follower, err := s.beginAt(ctx, at, saved)
	switch {
	case err != nil:
	case leap != nil:
		s.leaps.settle(leap)
		s.skips.reasons.Clear()
		s.progress.leapt(at)
		leap <- at
	default:
		s.log.Info("first start: changes are copied from here on, and rows that exist already need a backfill", "position", at)
	}
	return follower, err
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

// beginAt takes the tables' definitions afresh at a position, and saves it.
func (s *session) beginAt(ctx context.Context, at change.Position, old *change.Checkpoint) (*binlog.Follower, error) {
	follower, err := binlog.Begin(ctx, s.binlog, s.store, s.follows(), at, old)
	if err != nil {
		return nil, err
	}
	tx, err := s.sink.Begin(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	return follower, s.save(ctx, tx, follower.Checkpoint())
}
