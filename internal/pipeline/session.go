package pipeline

import (
	"cmp"
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/retlschema"
	"github.com/freedoor/freedoor/internal/pipeline/isolate"
	"github.com/freedoor/freedoor/internal/pipeline/tableset"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
)

// session is a stream from its saved checkpoint until anything fails. Nothing in it outlives that, so a lost
// connection or a failover takes the same path as kill -9.
type session struct {
	stream *Stream

	// These are set in this order, as the session gets further.
	target  *sink.Connection
	guard   *isolate.Guard
	source  sourceConn
	servers servers
	witness *witness
	door    *retl.Door
	// maxWorkers is the door's ceiling.
	maxWorkers int
}

// run follows the source. A session that has an order to seek, or whose pipeline is paused, does only that.
func (s *session) run(ctx context.Context) error {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	defer s.disconnect()
	if order := s.stream.seeks.beginSession(interrupt); order != nil {
		result, err := seek(ctx, s, order)
		s.stream.seeks.answer(order, result, err)
		return cmp.Or(err, errRestart)
	}
	if err := checkFollowsAgain(ctx, s.stream); err != nil {
		return err
	}
	if err := s.loadState(ctx); err != nil {
		return err
	}
	if s.stream.health.halted() != nil {
		return park(ctx, s)
	}
	follower, err := openFollower(ctx, s)
	if err != nil {
		return err
	}
	return s.follow(ctx, follower)
}

// loadState carries renames over, and reads what the status is to say even if no session ever gets further.
// It writes only after the renames, since a row under the new name would take the place of the earlier name's.
func (s *session) loadState(ctx context.Context) error {
	stream := s.stream
	renameErr := stream.pipeline.renames.carryOver(ctx, stream.pipeline)
	if stream.memory.loaded {
		return renameErr
	}
	lag, lagErr := stream.store.Progress.Lag(ctx)
	if lag > 0 {
		stream.progress.restoreLag(lag)
	}
	if err := cmp.Or(renameErr, lagErr); err != nil {
		return err
	}
	if lag == 0 { // The stream has no record yet.
		saveLag(ctx, stream)
	}
	if err := tableset.StartAccount(ctx, stream.pipeline.Pipeline, stream.store, stream.source.Endpoint); err != nil {
		return err
	}
	stream.memory.loaded = true
	return nil
}

// claimTarget fences out all earlier writers of the stream, and returns the checkpoint that they left, or nil.
func (s *session) claimTarget(ctx context.Context) (*change.Checkpoint, error) {
	stream := s.stream
	target, err := stream.pipeline.target.Connect(ctx, sink.Session{
		Stream:            stream.name,
		Epoch:             &stream.memory.epoch,
		ConfirmLease:      stream.pipeline.lease.Confirm,
		Source:            func() *sqlx.DB { return s.source.db },
		Shards:            s.shardsOf,
		Connections:       retl.Connections(stream.pipeline.workerCeiling()),
		Copies:            s.copies,
		Resync:            s.resyncForSink,
		OldestUncommitted: stream.progress.oldestUncommitted,
		OnAdapted:         s.recordAdapted,
		OnConflict:        stream.tallies.AddConflict,
		OnLockWait:        stream.health.waitingForLock,
		Log:               stream.log,
	})
	if err != nil {
		return nil, err
	}
	s.target = target
	if target.MySQL.FoldsCase() {
		stream.pipeline.feeds.FoldCase()
	}
	if err := target.Sink.Claim(ctx); err != nil {
		return nil, err
	}
	s.maxWorkers, err = s.allowedWorkers(ctx)
	if err != nil {
		return nil, err
	}
	s.guard, err = stream.isolated.Guard(ctx, target)
	if err != nil {
		return nil, err
	}
	saved, err := target.Sink.Saved(ctx)
	if err != nil {
		return nil, err
	}
	if saved != nil {
		stream.progress.setPosition(saved.Position)
	}
	return saved, s.restoreCheck().atClaim(ctx, saved)
}

func (s *session) restoreCheck() restoreCheck {
	return restoreCheck{stream: s.stream, target: s.target}
}

func (s *session) copies(table change.TableName) bool {
	_, routed := s.door.Table(table)
	return routed
}

// resyncForSink is for rows that were written before the sink noticed a change to their table on the target.
func (s *session) resyncForSink(ctx context.Context, cause string, table change.TableName) error {
	order := job.Resync{Cause: cause}
	if table == (change.TableName{}) {
		return s.stream.store.Jobs.Resync(ctx, order, 0)
	}
	m, routed := s.door.Table(table)
	if !routed {
		return nil
	}
	return s.stream.resyncs.Table(ctx, order, sink.ResyncRequest{Mapping: m, AllShards: true})
}

func (s *session) recordAdapted(ctx context.Context, table, message string) error {
	return s.stream.store.Rejects.Add(ctx, retl.Reject{Table: table, Reason: retl.TableAdapted, Message: message})
}

// connectSource finds the server to follow, and checks that it may be followed.
func (s *session) connectSource(ctx context.Context) error {
	if err := s.source.connect(ctx, s.stream); err != nil {
		return err
	}
	s.servers = describeServers(s.stream, s.source, s.target)
	if err := s.servers.checkReplicas(ctx); err != nil {
		return err
	}
	if s.stream.source.ReadOnly {
		return nil
	}
	if err := retlschema.Install(ctx, s.source.db, retlschema.Source); err != nil {
		return err
	}
	// The stream can do without this table. The publisher of receipts reports the error.
	_ = retlschema.Install(ctx, s.source.db, retlschema.Receipts)
	if !s.stream.pipeline.TwoWay.On() {
		return nil
	}
	return retlschema.Install(ctx, s.source.db, retlschema.TwoWay)
}

// beginIdlePeriod follows the last write before a pause, or before the process ends. Neither fails with it.
func (s *session) beginIdlePeriod(ctx context.Context) {
	period, watched := tableset.IdlePeriod(s.stream.pipeline.Pipeline, s.stream.name, s.target)
	if !watched {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if err := period.Begin(ctx); err != nil {
		const message = "a dump that is loaded into the target before the stream goes on will not be noticed"
		s.stream.log.Info(message, "cause", err)
	}
}

func (s *session) disconnect() {
	if s.target != nil {
		s.target.Close()
		s.target = nil
	}
	s.servers.close()
	s.source.close()
}
