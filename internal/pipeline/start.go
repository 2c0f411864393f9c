package pipeline

import (
	"context"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/pipeline/apply"
	"github.com/freedoor/freedoor/internal/pipeline/tableset"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/source/binlog"
)

// This file takes a session from nothing to a follower at the saved checkpoint, or at the place of a first start.

// openFollower claims the target, and returns a follower at the checkpoint that it finds there.
func openFollower(ctx context.Context, s *session) (*binlog.Follower, error) {
	// A rename may just have brought the record of that.
	if err := checkFollowsAgain(ctx, s.stream); err != nil {
		return nil, err
	}
	saved, err := s.claimTarget(ctx)
	if err != nil {
		return nil, err
	}
	saved, err = finishSchemaChange(ctx, s, saved, false)
	if err != nil {
		return nil, err
	}
	if err := s.connectSource(ctx); err != nil {
		return nil, err
	}
	unfollowed, err := s.stream.store.Progress.Unfollowed(ctx)
	if err != nil {
		return nil, err
	}
	if s.stream.pipeline.NoFollow && (!unfollowed || saved == nil) {
		return beginUnfollowed(ctx, s, saved)
	}
	if saved == nil {
		return firstStart(ctx, s)
	}
	s.witness, err = openWitness(ctx, s, saved, nil)
	if err != nil {
		return nil, err
	}
	if s.stream.memory.hasAllTables {
		return binlog.Reconnect(ctx, followerConfig(s), *saved)
	}
	return binlog.Resume(ctx, followerConfig(s), *saved)
}

// finishSchemaChange completes a schema change that was cut short, and returns the checkpoint after that.
func finishSchemaChange(
	ctx context.Context, s *session, before *change.Checkpoint, seeking bool,
) (*change.Checkpoint, error) {
	if before == nil {
		return nil, nil
	}
	err := apply.FinishSchemaChange(ctx, s.stream.forApplier(), s.target.Alterer, before.Position, seeking)
	if err != nil {
		return nil, err
	}
	saved, err := s.target.Sink.Saved(ctx)
	if err != nil {
		return nil, err
	}
	if saved == nil {
		return nil, sink.ErrRestored
	}
	s.stream.serial.Store(saved.Serial)
	s.stream.progress.setPosition(saved.Position)
	return saved, nil
}

func firstStart(ctx context.Context, s *session) (*binlog.Follower, error) {
	stream := s.stream
	if err := s.rosterStream().CheckRenamed(ctx, stream.pipeline.set.configs()); err != nil {
		return nil, err
	}
	at, err := locate(ctx, s.source.binlog, s.source.binlog.Locator(), stream.source.Start)
	if err != nil {
		return nil, err
	}
	settings := followerConfig(s)
	if stream.source.EqualAtStart {
		settings.Known, err = stream.pipeline.store.Cutovers.Tables(ctx, stream.pipeline.Name)
		if err != nil {
			return nil, err
		}
	}
	follower, err := binlog.Begin(ctx, settings, at, nil)
	if err != nil {
		return nil, err
	}
	if err := checkUnfenced(ctx, s, follower.Tables()); err != nil {
		return nil, err
	}
	message := "first start: changes are copied from here on, and rows that exist already need a backfill"
	if stream.source.EqualAtStart {
		message = "changes are copied from the position of the cutover on"
		if err := tableset.ListAsEqual(ctx, stream.pipeline.Pipeline, stream.store, follower.Tables()); err != nil {
			return nil, err
		}
	}
	if err := saveStart(ctx, s, follower); err != nil {
		return nil, err
	}
	s.witness, err = openWitness(ctx, s, nil, follower.Tables())
	if err != nil {
		return nil, err
	}
	if err := s.restoreCheck().recordSerial(ctx, stream.serial.Load()); err != nil {
		return nil, err
	}
	stream.log.Info(message, "position", at)
	return follower, nil
}

func followerConfig(s *session) binlog.Config {
	stream := s.stream
	return binlog.Config{
		Source:       s.source.binlog,
		Store:        stream.store.History,
		Follows:      tableset.Follows(stream.pipeline.Pipeline, stream.source),
		Sensitive:    tableset.Sensitive(stream.pipeline.Router),
		Resyncable:   tableset.Resyncable(stream.pipeline.Pipeline),
		SharesWrites: tableset.SharesWrites(stream.pipeline.Pipeline),
		// Only a MySQL target can undo the parts of a transaction.
		LookAhead: stream.memory.rollsBack || !stream.pipeline.CheckpointOnTarget(),
		Recheck:   stream.memory.rechecks.due,
		AtFence:   stream.atFence,
	}
}

// locate returns the position that a user means. The zero start is the end of the binlog.
func locate(
	ctx context.Context, source *binlog.Source, locator binlog.Locator, start config.Start,
) (change.Position, error) {
	switch {
	case start.GTID != "":
		return locator.AtGTID(ctx, start.GTID)
	case start.File != "":
		return locator.AtOffset(ctx, start.File, start.Position)
	case !start.Time.IsZero():
		return locator.AtTime(ctx, start.Time)
	default:
		return source.Present(ctx)
	}
}

// saveStart saves the checkpoint of a follower that has begun afresh.
func saveStart(ctx context.Context, s *session, follower *binlog.Follower) error {
	tx, err := s.target.Sink.Begin(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return s.stream.serial.Commit(ctx, tx, follower.Checkpoint())
}
