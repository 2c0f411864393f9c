package cutover

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/retlschema"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// DefaultMaxPause is how long the application may be kept from writing, unless the user says otherwise.
	DefaultMaxPause = 5 * time.Second
	// catchUpTimeout is how long a pipeline may take to catch up, before it is checked and before the pause.
	catchUpTimeout = 10 * time.Second
	// warmUpTimeout bounds the work that is done ahead of the pause.
	warmUpTimeout = time.Minute
)

// Options are a user's choices for a switch.
type Options struct {
	// Fence is by default that of the last switch, or else ByRename.
	Fence     journal.Fence `json:"Fence"`
	NoReverse bool          `json:"NoReverse"`
	MaxPause  time.Duration `json:"MaxPause"`
}

func (o Options) withDefaults(j journal.Journal) Options {
	o.Fence = cmp.Or(o.Fence, j.Last.Fence, journal.ByRename)
	o.MaxPause = cmp.Or(o.MaxPause, DefaultMaxPause)
	return o
}

// Switch makes a side the live one. It returns as soon as the application may write there, or all has been undone.
// Once the pause has begun, it does not matter whether the caller stays.
func (s *Service) Switch(
	ctx context.Context, p *pipeline.Pipeline, to journal.Side, o Options,
) (status journal.CutoverStatus, err error) {
	release, err := s.awaitTurn(ctx, p)
	if err != nil {
		return status, err
	}
	defer release()
	before := p.Journal()
	if err := checkOrder(p, to); err != nil {
		return status, err
	}
	a, err := s.prepare(ctx, p, o.withDefaults(before))
	defer a.sides.close()
	if err != nil {
		return status, refuse("nothing was changed: %v", err)
	}
	if err := begin(s.life, a); err != nil {
		return status, s.giveUp(a, before, err)
	}
	s.logOf(p).Info("cutting over", "to", to)
	if err := a.run(s.life); err != nil {
		a.liftFences(s.life)
		if err := s.giveUp(a, before, err); err != nil {
			return status, err
		}
	}
	s.tellHooks(p)
	status = statusOf(p)
	s.logOf(p).Info("cut over", "live", status.Live, "address", status.Address, "pause", status.PauseSeconds,
		"steps", strings.Join(a.took, ", "))
	return status, nil
}

func checkOrder(p *pipeline.Pipeline, to journal.Side) error {
	j := p.Journal()
	switch {
	case j.Finished:
		return refuse("the cutover of pipeline %s is finished, and its %s is live for good", p.Name, j.Live())
	case j.Live() != to:
		return nil
	case to == journal.Target:
		const format = "pipeline %s has been cut over already, and its target is live. " +
			"`freedoor cutover --back` goes back, and `--finish` ends the way back"
		return refuse(format, p.Name)
	default:
		return refuse("the source of pipeline %s is live, so there is nothing to go back from", p.Name)
	}
}

// prepare checks and plans a switch. It returns an attempt with sides to close, even with an error.
func (s *Service) prepare(ctx context.Context, p *pipeline.Pipeline, o Options) (*attempt, error) {
	// A stream may be starting, or serving requests. The check names what keeps it from catching up.
	_ = catchUp(ctx, p, o)
	connected, connectErr := connectSides(ctx, p)
	a := &attempt{pipeline: p, sides: connected, maxPause: o.MaxPause}
	report, err := s.check(ctx, p, connected, connectErr, o)
	if err != nil {
		return a, err
	}
	if !report.Ready {
		return a, report.Err()
	}
	a.definitions, err = definitionsOf(ctx, p)
	if err != nil {
		return a, err
	}
	a.planned, err = plan(ctx, p, connected, o)
	a.planned.Hooks = s.hookNames()
	if err != nil || o.NoReverse {
		return a, err
	}
	return a, prepareWayBack(ctx, a)
}

func prepareWayBack(ctx context.Context, a *attempt) error {
	// If the way back could not make its tables, that must show while the old side is still live.
	if err := retlschema.Install(ctx, a.sides.old[0].reads, retlschema.Target); err != nil {
		return err
	}
	if err := retlschema.Install(ctx, a.sides.new.reads, retlschema.Source); err != nil {
		return err
	}
	tables, err := newDefinitions(ctx, a.sides.new, a.planned)
	if err != nil {
		return err
	}
	a.hashColumns = a.takeHashColumns(tables)
	if err := a.pipeline.Store().Cutovers.SaveTables(ctx, a.pipeline.Name, tables); err != nil {
		return err
	}
	a.newBinlog, err = binlog.Connect(ctx, a.sides.new.at, a.sides.new.reads)
	return err
}

func catchUp(ctx context.Context, p *pipeline.Pipeline, o Options) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	if o.Fence == journal.ByRename {
		return p.Wait(ctx)
	}
	// Wait writes to the source, which may be read-only by now.
	if err := awaitReady(ctx, p); err != nil {
		return err
	}
	return awaitPresent(ctx, p)
}

// begin journals an attempt, and does what can be done ahead of the pause.
func begin(life context.Context, a *attempt) error {
	// With no deadline, each statement waits only lockWait for its table. The stream would queue behind it.
	ctx, cancel := context.WithCancel(life)
	defer cancel()
	defer time.AfterFunc(warmUpTimeout, cancel).Stop()
	p := a.pipeline
	err := p.EditJournal(ctx, func(j *journal.Journal) error {
		if j.Step != "" {
			return errors.New("an earlier attempt was still in the journal. Cure: try again")
		}
		j.Token = cmp.Or(j.Token, rand.Text())
		j.Step = journal.Fencing
		j.Next = a.planned
		j.Since = time.Now().UTC()
		j.Error = ""
		return nil
	})
	if err != nil {
		return err
	}
	if err := a.sides.own(ctx, p); err != nil {
		return err
	}
	// This leaves the pause only the counters that move in the meantime.
	if err := a.raiseCounters(ctx, func(table change.TableName) change.TableName { return table }); err != nil {
		return fmt.Errorf("while carrying the counters over: %w", err)
	}
	if err := catchUp(ctx, p, Options{Fence: a.planned.Fence}); err != nil {
		return fmt.Errorf("while catching up: %w", err)
	}
	return nil
}

// giveUp recovers an attempt that has failed. It returns nil if the switch turns out to have been made.
func (s *Service) giveUp(a *attempt, before journal.Journal, cause error) error {
	p := a.pipeline
	if blocked, ok := errors.AsType[blockedError](cause); ok {
		ctx, cancel := context.WithTimeout(s.life, catchUpTimeout)
		defer cancel()
		cause = fmt.Errorf("%w. %s", cause, blocked.holders(ctx))
	}
	err := recovery{pipeline: p, log: s.logOf(p)}.run(s.life, cause)
	switch j := p.Journal(); {
	case j.Switches > before.Switches:
		return nil
	case err != nil:
		const format = "the switch has failed: %v. It is yet to be undone or completed: %v. " +
			"freedoor goes on trying, and `freedoor status` shows which side is live"
		return refuse(format, cause, err)
	default:
		return refuse("the switch was undone, and the %s is still live: %v", j.Live(), cause)
	}
}

// Finish ends the way back. The fenced tables stay.
func (s *Service) Finish(ctx context.Context, p *pipeline.Pipeline) (status journal.CutoverStatus, err error) {
	release, err := s.awaitTurn(ctx, p)
	if err != nil {
		return status, err
	}
	defer release()
	if p.Journal().Finished {
		return statusOf(p), nil
	}
	if p.Journal().Switches == 0 {
		return status, refuse("pipeline %s has not been cut over, so there is nothing to finish", p.Name)
	}
	// The fenced tables are left as recent as they can be. Their server may be gone.
	limited, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	_ = p.Wait(limited)
	moves, err := presentMoves(ctx, p)
	if err != nil {
		return status, err
	}
	err = p.EditJournal(ctx, func(j *journal.Journal) error {
		if len(moves) > 0 {
			j.Last.From[0].Moves = moves
		}
		j.Finished = true
		j.Step = journal.Tidying
		j.Ended = []string{p.Streams()[0].Name()}
		j.Since = time.Now().UTC()
		return nil
	})
	if err != nil {
		return status, err
	}
	s.logOf(p).Info("the cutover is finished", "live", p.Journal().Live())
	_ = recovery{pipeline: p, log: s.logOf(p)}.run(s.life, nil) // The status reports it, and Run tries again.
	return statusOf(p), nil
}

// presentMoves returns the last switch's moves as schema changes have left them. There are none if the way back has
// never started.
func presentMoves(ctx context.Context, p *pipeline.Pipeline) (moves []journal.Move, err error) {
	mappings, err := p.Streams()[0].Tables(ctx)
	router := p.Router.Unfenced()
	for _, m := range mappings {
		back, _ := router.Route(m.Source.Name)
		moves = append(moves, journal.Move{From: back.Into, To: m.Source.Name})
	}
	return moves, err
}

// refuse wraps nothing, so that no order is repeated for what has become of the pipeline.
func refuse(format string, args ...any) error { return job.Refuse(job.ErrConflict, format, args...) }

// editCurrent is EditJournal for a pipeline that may be restarted meanwhile.
func editCurrent(ctx context.Context, set *pipeline.Set, name string, edit func(*journal.Journal) error) error {
	return wait.Poll(ctx, func() (bool, error) {
		p, err := set.Find(name)
		if err != nil || !p.Held() {
			return true, err
		}
		err = p.EditJournal(ctx, edit)
		if errors.Is(err, job.ErrPipelineReplaced) {
			return false, nil
		}
		return true, err
	})
}
