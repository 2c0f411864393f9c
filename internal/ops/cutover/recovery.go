package cutover

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/objects"
	"github.com/freedoor/freedoor/internal/mysql/retlschema"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/state"
)

const (
	// recoveryTimeout is how long one try may take. A signal does not cut it short, since both sides may be fenced.
	recoveryTimeout = 15 * time.Second
	// farewellTimeout is how long the end of a cutover waits for the side that it leaves behind.
	farewellTimeout = 2 * time.Second
)

var errInterrupted = errors.New("freedoor ended or lost a server, or another process took the pipeline over")

// recovery takes a journal from any step to none. Each part may be repeated.
type recovery struct {
	pipeline *pipeline.Pipeline
	log      *slog.Logger
}

// run ends with a restart of the pipeline. cause is why this process has given up its attempt, or nil.
func (r recovery) run(life context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(life), recoveryTimeout)
	defer cancel()
	err := r.advance(ctx, cause)
	if err == nil {
		r.pipeline.Restart(ctx)
		return nil
	}
	if !errors.Is(err, job.ErrPipelineReplaced) {
		r.report(life, err)
	}
	return err
}

func (r recovery) advance(ctx context.Context, cause error) error {
	p := r.pipeline
	// This reads the journal, after any write whose outcome is not known.
	if err := p.EditJournal(ctx, func(*journal.Journal) error { return nil }); err != nil {
		return err
	}
	p.EndStreams()
	if p.Journal().Undecided() {
		if err := r.decide(ctx, cause); err != nil {
			return err
		}
	}
	if p.Journal().Step == journal.Tidying {
		return r.tidy(ctx)
	}
	return nil
}

// decide completes a switch that has opened the new side, and undoes any other.
func (r recovery) decide(ctx context.Context, cause error) error {
	j := r.pipeline.Journal()
	opened, err := r.completeOpening(ctx, j)
	if err != nil {
		return err
	}
	outcome := "the switch was completed"
	edit := markSwitched
	if !opened {
		if err := r.undo(ctx, j); err != nil {
			return err
		}
		why := errInterrupted
		if cause != nil {
			why = cause
		}
		outcome = "the switch was undone: " + why.Error()
		edit = func(j *journal.Journal) { markUndone(j, why) }
	}
	err = r.pipeline.EditJournal(ctx, func(j *journal.Journal) error {
		edit(j)
		return nil
	})
	if err != nil {
		return err
	}
	r.log.Warn(outcome, "live", r.pipeline.Journal().Live())
	if cause == nil { // Otherwise the order's own entry has the outcome.
		r.audit(ctx, outcome)
	}
	return nil
}

// completeOpening reports whether the new side was opened. Before MySQL 8 a crash can leave a RENAME half done.
func (r recovery) completeOpening(ctx context.Context, j journal.Journal) (opened bool, err error) {
	if j.Step != journal.Opening {
		return false, nil
	}
	s, err := r.own(ctx, j.Live().Other(), j.Next.To.Server)
	defer s.close()
	if err != nil {
		return false, err
	}
	tables := newNames(j.Next)
	fenced, err := s.stillFenced(ctx, tables)
	if err != nil || len(fenced) == len(tables) {
		return false, err
	}
	return true, s.unfence(ctx, fenced)
}

// undo gives the application each old server back, even if another server does not answer.
func (r recovery) undo(ctx context.Context, j journal.Journal) error {
	var failures []error
	for _, old := range j.Next.From {
		failures = append(failures, r.on(ctx, j.Live(), old.Server, func(s *server) error {
			if j.Next.Fence == journal.NoFence { // A frozen process may have had the tables locked.
				return nil
			}
			return s.unfenceRest(ctx, oldNames(old))
		}))
	}
	failures = append(failures, r.on(ctx, j.Live().Other(), j.Next.To.Server, func(s *server) error {
		return objects.DropTriggers(ctx, s.changes, j.Next.To.Triggers)
	}))
	return errors.Join(failures...)
}

// tidy readies the old side for the way back, and removes the records of the streams that have ended. So the next
// stream in their direction makes a first start, at the position of its switch.
func (r recovery) tidy(ctx context.Context) error {
	p := r.pipeline
	j := p.Journal()
	// The binlog has what the new side's triggers do, so the old ones must not fire again.
	old := j.Last.From[0]
	if !j.Finished && len(old.Triggers) > 0 {
		err := r.on(ctx, j.Live().Other(), old.Server, func(s *server) error {
			return objects.DropTriggers(ctx, s.changes, old.Triggers)
		})
		if err != nil {
			return err
		}
	}
	for _, source := range j.Ended {
		stream := change.Stream{Pipeline: p.Name, Source: source}
		if err := r.forgetCheckpoint(ctx, j, stream); err != nil {
			return err
		}
		if err := p.Store().Cutovers.Forget(ctx, stream); err != nil {
			return err
		}
	}
	return p.EditJournal(ctx, func(j *journal.Journal) error {
		j.Step = ""
		j.Ended = nil
		j.Error = ""
		return nil
	})
}

// forgetCheckpoint removes a stream's records from the server that it wrote to.
func (r recovery) forgetCheckpoint(ctx context.Context, j journal.Journal, stream change.Stream) error {
	forget := func(s *server) error { return state.ForgetStream(ctx, s.changes, stream, retlschema.Target) }
	if !j.Finished || !j.Last.Reverse {
		return r.on(ctx, j.Live(), j.Last.To.Server, forget)
	}
	// It is the way back that has ended. Its server may have been switched off for good.
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	if err := r.on(ctx, j.Live().Other(), j.Last.From[0].Server, forget); err != nil {
		r.log.Warn("the old side keeps its records in retl, which do no harm", "cause", err)
	}
	return nil
}

func (r recovery) on(ctx context.Context, side journal.Side, named journal.Server, do func(*server) error) error {
	s, err := r.own(ctx, side, named)
	defer s.close()
	if err == nil {
		err = do(s)
	}
	if err != nil {
		return fmt.Errorf("on %s: %w", named.Address, err)
	}
	return nil
}

// own returns a server to close, even with an error.
func (r recovery) own(ctx context.Context, side journal.Side, named journal.Server) (*server, error) {
	at, err := journal.Endpoint(r.pipeline.Configured(), side, named)
	if err != nil {
		return nil, err
	}
	s, err := connect(ctx, at)
	if err != nil {
		return nil, err
	}
	return s, s.own(ctx, r.pipeline, r.pipeline.Journal(), roleOf(side, named))
}

// report puts what holds up the recovery into the status.
func (r recovery) report(life context.Context, trouble error) {
	text := "it cannot be undone or completed yet: " + trouble.Error()
	if r.pipeline.Journal().Error == text {
		return
	}
	r.log.Error("a cutover is held up, and is tried again", "error", trouble)
	ctx, cancel := context.WithTimeout(life, recoveryTimeout)
	defer cancel()
	_ = r.pipeline.EditJournal(ctx, func(j *journal.Journal) error { // The state database may be the trouble.
		j.Error = text
		return nil
	})
}

func (r recovery) audit(ctx context.Context, outcome string) {
	entry := state.AuditEntry{
		Time:    time.Now().UTC(),
		Token:   "none",
		Action:  "cutover-recovery",
		Path:    "/v1/pipelines/" + r.pipeline.Name + "/cutover",
		Status:  http.StatusOK,
		Outcome: outcome,
	}
	if err := r.pipeline.Store().Audit.Save(ctx, &entry); err != nil {
		r.log.Error("the audit log lacks the outcome of a cutover", "error", err)
	}
}

// markSwitched makes the next switch the last one.
func markSwitched(j *journal.Journal) {
	j.Since = time.Now().UTC()
	j.Switches++
	j.Last = j.Next
	j.Last.At = j.Since
	j.Next = journal.Switch{}
	j.Finished = !j.Last.Reverse
	j.Untold = j.Last.Hooks
	j.Breach = ""
	j.Step = journal.Tidying
	j.Ended = nil
	for _, old := range j.Last.From {
		j.Ended = append(j.Ended, old.Name)
	}
	j.Error = ""
}

func markUndone(j *journal.Journal, why error) {
	j.Since = time.Now().UTC()
	j.Step = ""
	j.Error = why.Error()
}
