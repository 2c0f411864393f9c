// Package pipeline keeps streams running. A Set has a process's pipelines, a Pipeline has a Stream for each of its
// sources, and a Stream runs one session after another. A session connects, wires the follower, the door and the
// applier together, and lasts until anything fails.
//
// Start at Stream.run in stream.go, and then session.run in session.go. The files pause.go, skip.go, move.go,
// wait.go, shards.go, cutover.go and status.go each have one of the things that a user can ask of a pipeline. The rest
// is left to the packages below:
//
//	apply     the ordered loop that writes batches to the target
//	tableset  keeps a session's tables in step with schema changes
//	resync    orders repairs
//	skip      decides whether a fault stops the stream
//	tally     counts rows
//	roster    records which tables a checkpoint is for
//	journal   records which side of a cutover is live
//	topology  checks how servers are related
//	replica   shares pipelines out among processes
//
// The package imports no target's code. It gets a sink.Target from the function that NewSet is given.
package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
)

// Pipeline is one stream for each of its sources, into one target. A reload or a change of holder makes a new one.
type Pipeline struct {
	config.Pipeline
	set *Set
	// lease is nil unless this process holds the pipeline. Then store writes only under that lease.
	lease   *state.Lease
	store   *state.Store
	target  *sink.Target
	feeds   *sink.Feeds
	streams []*Stream
	log     *slog.Logger

	renames renames
	account accountReader
	cutover cutover

	cancel  context.CancelFunc
	running sync.WaitGroup
}

// newPipeline returns one that does nothing until start. old is the stopped one of the same name, or nil.
func newPipeline(set *Set, configured config.Pipeline, journals map[string]string, old *Pipeline) *Pipeline {
	p := &Pipeline{
		set:   set,
		lease: set.leases[strings.ToLower(configured.Name)],
		store: set.store,
		log:   set.log.With("pipeline", configured.Name),
	}
	c := p.cutover.direct(configured, journals)
	p.Pipeline = c
	halted := haltedByCutover(p)
	if !p.Held() {
		halted = job.ErrPipelineReplaced
	}
	p.cutover.idle = halted != nil
	if p.Held() {
		p.store = p.lease.Store
	}
	p.account.pipeline = p
	p.target = set.openTarget(c, sink.Host{
		CheckpointServer: checkpointServer(p),
		OnRestore:        trashKeeper{p}.recordRestore,
		Log:              p.log,
	})
	p.feeds = set.feedsOf(c.To, p.target)
	for _, source := range c.From {
		s := newStream(p, source)
		p.streams = append(p.streams, s)
		if halted != nil {
			s.health.halt(halted)
			s.seeks.close(halted)
		}
		// What a stream knew is no longer true once another process has had it, or its checkpoint is elsewhere.
		if old == nil || old.lease != p.lease || old.NoFollow != p.NoFollow || switchedSince(old, p) {
			continue
		}
		if before, err := streamsNamed(old, source.Name); err == nil {
			s.succeed(before[0])
		}
	}
	return p
}

func (p *Pipeline) start(ctx context.Context) {
	ctx, p.cancel = context.WithCancel(ctx)
	if !p.Held() {
		return
	}
	p.running.Go(func() { fault.Supervise(ctx, p.set.log, "purging the trash", trashKeeper{p}.expire) })
	if p.cutover.idle {
		p.running.Go(func() { fault.Contain(p.log, "renames", func() { carryRenames(ctx, p) }) })
		return
	}
	for _, s := range p.streams {
		p.running.Go(func() { s.run(ctx) })
	}
}

// stop ends the pipeline for good.
func (p *Pipeline) stop() {
	p.EndStreams()
	p.target.Close()
	p.feeds.Forget(p.Name)
}

// Held reports whether this process runs the pipeline. Of any other it has only the settings.
func (p *Pipeline) Held() bool { return p.lease != nil }

// Store returns the state database for writes that only the pipeline's holder may make.
func (p *Pipeline) Store() *state.Store { return p.store }

// Streams returns a stream for each source, in the configuration's order.
func (p *Pipeline) Streams() []*Stream { return p.streams }

// Stream returns the stream of a source whose name has been stored, as in a job.
func (p *Pipeline) Stream(source string) (*Stream, error) {
	for _, s := range p.streams {
		if s.Name() == source {
			return s, nil
		}
		if strings.EqualFold(s.source.RenamedFrom, source) {
			return nil, fmt.Errorf("the source %s is being renamed to %s", source, s.Name())
		}
	}
	return nil, fault.JobFailed.
		Cause("the pipeline no longer has the source %s", source).
		Cure("put it back, or start a new job")
}

// Copies reports whether a source's table is copied or, between sessions, would be if it exists.
func (p *Pipeline) Copies(source string, table change.TableName) bool {
	s, err := p.Stream(source)
	if err != nil {
		return false
	}
	if live, err := s.live(); err == nil {
		_, copied := live.door.Table(table)
		return copied
	}
	_, routed := p.Router.Route(table)
	return routed
}

// doors returns the door of every stream, or an error if one is between sessions.
func (p *Pipeline) doors() ([]*retl.Door, error) {
	doors := make([]*retl.Door, len(p.streams))
	for i, s := range p.streams {
		live, err := s.live()
		if err != nil {
			return nil, err
		}
		doors[i] = live.door
	}
	return doors, nil
}

// checkpointServer returns the server that keeps a pipeline's checkpoints.
func checkpointServer(p *Pipeline) endpoint.Endpoint {
	if p.CheckpointOnTarget() {
		return p.To.Endpoint
	}
	return p.set.store.Endpoint()
}

// openCheckpointDB returns a way to write to that server outside any session.
func openCheckpointDB(ctx context.Context, p *Pipeline) (*sqlx.DB, error) {
	at := checkpointServer(p)
	server, err := mysqlconn.Probe(ctx, at)
	if err != nil {
		return nil, err
	}
	return mysqlconn.OpenWriter(at, server, 1), nil
}

// streamsNamed returns the stream of a source that a user has named or, given no name, all streams.
func streamsNamed(p *Pipeline, source string) ([]*Stream, error) {
	if source == "" {
		return p.streams, nil
	}
	i := slices.IndexFunc(p.streams, func(s *Stream) bool { return strings.EqualFold(s.Name(), source) })
	if i < 0 {
		const format = "pipeline %s has no source %.64q; it has %s"
		return nil, job.Refuse(job.ErrInvalid, format, p.Name, source, namesOf(p.streams))
	}
	return p.streams[i : i+1], nil
}

func namesOf(streams []*Stream) string {
	names := make([]string, len(streams))
	for i, s := range streams {
		names[i] = s.Name()
	}
	return strings.Join(names, ", ")
}
