package pipeline

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job/lag"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/pipeline/topology"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/checkpoint"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
)

// This file has what differs in a pipeline with follow: false. Its streams still read the binlog, for the door's
// requests and marks and for the tables' definitions. So its position says how far the requests have been read, and
// nothing about the target.

// withoutLiveChanges leaves of each event what such a stream needs. It only notes when each table has changed, for
// the alert about quiet tables.
func (s *session) withoutLiveChanges(put func(binlog.Event) error) func(binlog.Event) error {
	return func(e binlog.Event) error {
		for i, c := range e.Changes {
			if (i == 0 || c.Table != e.Changes[i-1].Table) && s.copies(c.Table.Name) {
				s.stream.tallies.AddLive(c.Table.Name, 0, 0, e.Time)
			}
		}
		forDoor := func(c change.Change) bool {
			return c.Table.Name == retl.BufferTable || c.Table.Name == retl.WatermarkTable
		}
		e.Changes = slices.DeleteFunc(slices.Clone(e.Changes), func(c change.Change) bool { return !forDoor(c) })
		e.Faults = slices.DeleteFunc(slices.Clone(e.Faults), func(f binlog.Fault) bool {
			return f.Table.Schema != change.RetlSchema
		})
		e.Stale, e.Omission, e.Unkeyed, e.SharedWrites = nil, nil, nil, nil
		if e.Schema != nil {
			e.Schema = new(*e.Schema)
			e.Schema.Edits = nil
		}
		return put(e)
	}
}

// checkFollowsAgain stops a stream whose follow has been switched on. Any position of its own would skip what the
// other tool had yet to write, or repeat what it has written. It comes before anything is written to the target.
func checkFollowsAgain(ctx context.Context, s *Stream) error {
	if s.pipeline.NoFollow {
		return nil
	}
	unfollowed, err := s.store.Progress.Unfollowed(ctx)
	if err != nil || !unfollowed {
		return err
	}
	return fault.StartInvalid.
		Cause("the pipeline has had follow: false, so it does not know how far the other tool has brought the target").
		Cure("stop that tool, and give the place where it stopped with `freedoor position PLACE`; "+
			"or have %s go on from the present. Either repairs every table", fault.Recover)
}

// beginUnfollowed is the first session after follow was switched off, or of a new pipeline. saved may be from an
// earlier time without following, so it is not resumed.
func beginUnfollowed(ctx context.Context, s *session, saved *change.Checkpoint) (*binlog.Follower, error) {
	stream := s.stream
	followed, err := stopFeeding(ctx, s)
	if err != nil {
		return nil, err
	}
	var follower *binlog.Follower
	if followed != nil { // so that no request is missed
		follower, err = binlog.Begin(ctx, followerConfig(s), followed.Position, saved)
	}
	if followed != nil && fault.Is(err) {
		stream.log.Warn("the requests since the pipeline last followed are not served", "cause", err)
	}
	if followed == nil || fault.Is(err) {
		follower, err = beginAtStart(ctx, s, saved)
	}
	if err != nil {
		return nil, err
	}
	if err := saveStart(ctx, s, follower); err != nil {
		return nil, err
	}
	stream.log.Info("follow is false: no live changes are copied", "position", follower.Checkpoint().Position)
	return follower, stream.store.Progress.SetUnfollowed(ctx, true)
}

func beginAtStart(ctx context.Context, s *session, saved *change.Checkpoint) (*binlog.Follower, error) {
	if err := s.rosterStream().CheckRenamed(ctx, s.stream.pipeline.set.configs()); err != nil {
		return nil, err
	}
	at, err := locate(ctx, s.source.binlog, s.source.binlog.Locator(), s.stream.source.Start)
	if err != nil {
		return nil, err
	}
	return binlog.Begin(ctx, followerConfig(s), at, saved)
}

// stopFeeding returns the checkpoint that the stream left on its target when it last followed, or nil. It withdraws
// the record that the stream fills the target's tables, by which it would itself be taken for the tool to wait for.
func stopFeeding(ctx context.Context, s *session) (*change.Checkpoint, error) {
	stream, target := s.stream, s.target.Unfollowed
	serial, err := stream.store.Progress.Serial(ctx)
	if err != nil || serial == 0 {
		return nil, err
	}
	followed, err := checkpoint.New(checkpoint.Config{DB: target.DB, Stream: stream.name}).Saved(ctx)
	if fault.Is(err) { // it is another server by now
		return nil, nil
	}
	if err != nil || followed == nil {
		return nil, err
	}
	server := topology.Server{DB: target.DB, Variables: target.Server}
	isReplica, err := topology.IsReplica(ctx, server, []topology.Server{s.servers.source})
	if err != nil || isReplica {
		return followed, err
	}
	_, err = target.DB.ExecContext(ctx, "DELETE FROM retl.retl_feed"+state.Where(stream.name))
	return followed, mysqlconn.Explain(err, "run `freedoor doctor`")
}

// shardsOf returns a table of this session, and after it those of any source that share its keys on the target.
func (s *session) shardsOf(table *change.Table) ([]sink.SourceShard, error) {
	own, routed := s.door.Table(table.Name)
	if !routed || own.Source != table {
		return nil, retl.ErrRedefined
	}
	shards := []sink.SourceShard{sourceShard(s.stream, &s.source, s.target, own)}
	if !own.SharesKeys() {
		return shards, nil
	}
	for _, stream := range s.stream.pipeline.streams {
		live, err := stream.live()
		if err != nil {
			return nil, err
		}
		for _, m := range live.door.Tables() {
			if m.Shard != own.Shard && m.SharesTarget(own.Route) {
				shards = append(shards, sourceShard(stream, live.conn, live.target, m))
			}
		}
	}
	return shards, nil
}

func sourceShard(s *Stream, source *sourceConn, target *sink.Connection, m sink.Mapping) sink.SourceShard {
	return sink.SourceShard{
		Mapping:  m,
		Source:   s.Name(),
		Endpoint: source.endpoint,
		Server:   source.binlog.Server(),
		DB:       source.db,
		Comparer: target.Comparer,
	}
}

// Judge is described at runner.Target.
func (t jobTarget) Judge(ctx context.Context, pacer *pace.Pacer) (*lag.Judge, map[string]*lag.Source, error) {
	p := t.p
	if !p.NoFollow {
		return nil, nil, nil
	}
	var judge *lag.Judge
	sources := map[string]*lag.Source{}
	for _, s := range p.streams {
		live, err := s.live()
		if err != nil {
			return nil, nil, err
		}
		if judge == nil {
			target := live.target.Unfollowed.DB
			judge = lag.NewJudge(lag.Config{Target: target, Wait: p.Patience(), AssumedLag: p.AssumedLag, Pacer: pacer})
		}
		sources[s.Name()], err = judge.AddSource(ctx, s.Name(), live.conn.endpoint, live.conn.db)
		if err != nil {
			return nil, nil, err
		}
	}
	return judge, sources, nil
}
