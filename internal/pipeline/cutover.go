package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/internal/wait"
)

// This file has what a cutover needs of a pipeline. Package ops/cutover has the steps.

// cutover is a pipeline's place in its cutover.
type cutover struct {
	// configured are the user's settings. The pipeline's own are those, as the journal directs them.
	configured config.Pipeline
	journal    atomic.Pointer[journal.Journal]
	// unfit says why the journal does not suit the settings.
	unfit error
	// idle says that the streams are never started. switches is the number that the settings go by.
	idle     bool
	switches int
}

// direct returns the settings that a pipeline is to run under.
func (c *cutover) direct(configured config.Pipeline, stored map[string]string) config.Pipeline {
	c.configured = configured
	j, err := journal.Of(configured, stored)
	c.journal.Store(&j)
	c.switches = j.Switches
	directed := configured
	if err == nil && j.Switches == 0 {
		err = journal.CheckOthers(configured, stored)
	}
	if err == nil {
		directed, err = j.Direct(configured)
	}
	c.unfit = err
	return directed
}

func switchedSince(old, p *Pipeline) bool { return old.cutover.switches != p.cutover.switches }

// journalsOf returns what state.Cutovers.All has of a pipeline.
func journalsOf(p *Pipeline) map[string]string {
	return map[string]string{strings.ToLower(p.Name): p.Journal().Text()}
}

// haltedByCutover returns why a pipeline's streams must not start, or nil.
func haltedByCutover(p *Pipeline) error {
	j := p.Journal()
	switch {
	case p.cutover.unfit != nil:
		return job.Refuse(job.ErrConflict, "%v", p.cutover.unfit)
	case j.Step != "": // Its recovery ends with a restart.
		return job.ErrPipelineReplaced
	case j.Finished:
		const format = "pipeline %s copies nothing, since its cutover is finished. " +
			"Cure: remove it from the settings, or give it another name to begin anew"
		return job.Refuse(job.ErrConflict, format, p.Name)
	default:
		return nil
	}
}

// checkUnfenced keeps a first start from making tables that a cutover has fenced, which would take writes again.
// It needs no journal, since settings that are turned round by hand also lead to another state database.
func checkUnfenced(ctx context.Context, s *session, tables []*change.Table) error {
	p := s.stream.pipeline
	if s.target.MySQL == nil || p.Journal().Switches > 0 {
		return nil
	}
	var fenced []change.TableName
	for _, table := range tables {
		to, routed := p.Router.Route(table.Name)
		if routed {
			fenced = append(fenced, route.Fenced(to.Into))
		}
	}
	exists, err := lookup.Existing(ctx, s.target.CheckpointDB, s.target.MySQL, fenced)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(fenced, exists)
	if at < 0 {
		return nil
	}
	return fault.NameConflict.
		Cause("the target has %s, which a cutover has fenced, and a new copy would take writes beside it", fenced[at]).
		Cure("if you have swapped the two addresses, put them back, since freedoor turns the pipeline round " +
			"by itself. To begin a new copy, finish that cutover and drop its fenced tables")
}

// carryRenames does for a pipeline with no sessions what those would do. Its journal must follow its name.
func carryRenames(ctx context.Context, p *Pipeline) {
	for p.renames.carryOver(ctx, p) != nil && wait.Sleep(ctx, maxRetryDelay) == nil {
		p.log.Warn("its earlier name is yet to be replaced in the state")
	}
}

// idleStatus describes a stream that its cutover keeps from running.
func (s *Stream) idleStatus() (status SourceStatus, idle bool) {
	if unfit := s.pipeline.cutover.unfit; unfit != nil {
		return SourceStatus{Name: s.Name(), State: Stopped, Error: unfit.Error()}, true
	}
	return SourceStatus{Name: s.Name(), State: Finished}, s.pipeline.Journal().Finished
}

// storedCutover describes the cutover of a pipeline that this process does not hold, or is nil if that is not known.
func storedCutover(ctx context.Context, p *Pipeline) *journal.CutoverStatus {
	stored, _ := p.store.Cutovers.All(ctx)
	j, _ := journal.Of(p.Configured(), stored)
	return j.Status()
}

// Configured returns the user's settings, which a cutover does not change.
func (p *Pipeline) Configured() config.Pipeline { return p.cutover.configured }

// Journal returns that of the pipeline's cutover. Only the holder's is up to date.
func (p *Pipeline) Journal() journal.Journal { return *p.cutover.journal.Load() }

// ConfirmLease returns nil only if this process holds the pipeline at some moment during the call.
func (p *Pipeline) ConfirmLease(ctx context.Context) error { return p.lease.Confirm(ctx) }

// EditJournal changes the stored journal. No reload comes between, so every later Pipeline starts from the result.
func (p *Pipeline) EditJournal(ctx context.Context, edit func(*journal.Journal) error) error {
	// A journal under the new name would take the place of the one under the old.
	if err := p.renames.carryOver(ctx, p); err != nil {
		return err
	}
	p.set.changing.Lock()
	defer p.set.changing.Unlock()
	if !p.isCurrent() {
		return job.ErrPipelineReplaced
	}
	var edited journal.Journal
	err := p.store.Cutovers.Update(ctx, p.Name, func(text string) (_ string, err error) {
		edited, err = journal.Parse(text)
		if err != nil {
			return "", err
		}
		err = edit(&edited)
		return edited.Text(), err
	})
	if err == nil {
		p.cutover.journal.Store(&edited)
	}
	return err
}

func (p *Pipeline) isCurrent() bool {
	current, _ := p.set.Find(p.Name)
	return current == p && p.Held()
}

// EndStreams returns once the streams have ended for good.
func (p *Pipeline) EndStreams() {
	for _, s := range p.streams {
		s.health.halt(job.ErrPipelineReplaced)
	}
	p.cancel()
	p.running.Wait()
}

// Restart replaces the pipeline with one that goes by its journal, unless something else has replaced it.
func (p *Pipeline) Restart(ctx context.Context) {
	set := p.set
	set.changing.Lock()
	defer set.changing.Unlock()
	if !p.isCurrent() {
		return
	}
	// A pipeline that is paused cannot be cut over, so only a pause during the switch can be missed here.
	paused, _ := p.store.Pipelines.Paused(ctx)
	set.restart([]*Pipeline{p}, set.configs(), standingOrders{paused: paused, journals: journalsOf(p)})
}

// Following returns the server that the stream follows now.
func (s *Stream) Following() (endpoint.Endpoint, error) {
	live, err := s.live()
	if err != nil {
		return endpoint.Endpoint{}, err
	}
	return live.conn.endpoint, nil
}

// AwaitPresent returns once the stream has passed all that its source has committed so far. Unlike a flush it writes
// nothing there, so the source may have been made read-only.
func (s *Stream) AwaitPresent(ctx context.Context) error {
	live, err := s.live()
	if err != nil {
		return err
	}
	present, err := live.conn.binlog.Present(ctx)
	if err != nil {
		return err
	}
	return wait.Poll(ctx, func() (bool, error) {
		if _, err := s.live(); err != nil {
			return false, err
		}
		return live.conn.binlog.Reached(s.progress.position(), present)
	})
}

// StopAtFence makes the stream go no further than its cutover's next RENAME, for good. So it never finds that its
// tables are gone. The stream must have passed all earlier ones. drain returns once the target has all before it.
func (s *Stream) StopAtFence() (drain func(context.Context) error, err error) {
	live, err := s.live()
	if err != nil {
		return nil, err
	}
	tokens := make(chan string, 1)
	s.fenceTokens.Store(&tokens)
	return func(ctx context.Context) error {
		err := live.door.FlushBy(ctx, func(_ context.Context, token string) error {
			tokens <- token
			return nil
		})
		if err == nil {
			return nil
		}
		status := s.Status()
		why := cmp.Or(status.Error, fmt.Sprintf("it is %.1fs behind", status.LagSeconds))
		return fmt.Errorf("%s has not reached the fence (%w): %s", s.name, err, why)
	}, nil
}

// atFence is called by the follower at each RENAME of the pipeline's cutovers. It passes those that were undone,
// and the one that opened this side.
func (s *Stream) atFence(ctx context.Context, emit func(binlog.Event) error) error {
	tokens := s.fenceTokens.Load()
	if tokens == nil {
		return nil
	}
	select {
	case token := <-*tokens:
		if err := emit(binlog.Event{Mark: token}); err != nil {
			return err
		}
	case <-ctx.Done():
	}
	<-ctx.Done()
	return ctx.Err()
}
