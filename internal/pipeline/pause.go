package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/wait"
)

// Pause returns once nothing more is being written to the target. It holds across restarts.
func (p *Pipeline) Pause(ctx context.Context) error {
	if err := setPaused(ctx, p, true); err != nil {
		return err
	}
	for _, s := range p.streams {
		if err := wait.Poll(ctx, s.health.isParked); err != nil {
			return err
		}
	}
	return nil
}

// Resume undoes Pause.
func (p *Pipeline) Resume(ctx context.Context) error { return setPaused(ctx, p, false) }

// Halted returns an error if the pipeline is paused, or does not run in this process any more.
func (p *Pipeline) Halted() error { return p.streams[0].health.halted() }

func setPaused(ctx context.Context, p *Pipeline, paused bool) error {
	p.set.changing.Lock()
	defer p.set.changing.Unlock()
	halted := p.Halted()
	if errors.Is(halted, job.ErrPipelineReplaced) || p.cutover.idle {
		return halted
	}
	// If the client leaves now, what is stored and what is done must still agree.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
	defer cancel()
	if err := p.store.Pipelines.SetPaused(ctx, p.Name, paused); err != nil {
		return fmt.Errorf("the state database cannot record it: %w. Cure: try again when that is up", err)
	}
	switch {
	case paused && halted == nil:
		haltStreams(p, pausedError(p))
	case !paused && halted != nil:
		haltStreams(p, nil)
	}
	return nil
}

func pausedError(p *Pipeline) error {
	return fmt.Errorf("pipeline %s is %w", p.Name, job.ErrPipelinePaused)
}

// haltStreams pauses a pipeline's streams or, given nil, resumes them.
func haltStreams(p *Pipeline, paused error) {
	message := "resumed"
	if paused != nil {
		message = "paused"
	}
	for _, s := range p.streams {
		s.log.Info(message)
		s.health.halt(paused)
		s.seeks.restartSession()
		s.hurry()
	}
}

// parking is the outcome of a paused stream's claim on its target.
type parking struct{ err error }

// park is the whole of a paused stream's session. Ending the last session was not enough, because the target may
// still have one of its commits under way. A new claim waits for that.
func park(ctx context.Context, s *session) error {
	health := s.stream.health
	defer health.setParking(nil)
	for {
		_, err := s.claimTarget(ctx)
		if err == nil {
			s.beginIdlePeriod(ctx)
		}
		s.disconnect()
		if errors.Is(err, sink.ErrFenced) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if err == nil {
			health.setParking(&parking{})
			<-ctx.Done()
			return ctx.Err()
		}
		const format = "%s is paused, but cannot make sure that its last write has ended: %w"
		health.setParking(&parking{err: fmt.Errorf(format, s.stream.name, err)})
		if err := wait.Sleep(ctx, maxRetryDelay); err != nil {
			return err
		}
	}
}
