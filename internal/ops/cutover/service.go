// Package cutover moves an application's writes from the servers that a pipeline reads to the one that it writes, and
// turns the pipeline round. Going back is the same switch again.
//
// Start reading at attempt.run in attempt.go, which has the steps. The journal says how far they have come, and
// recovery.go undoes or completes a switch from that alone. An error, kill -9 and a takeover all end there.
//
// At most one side takes writes, because the new side is opened only after the old one is fenced and drained, and a
// fence is lifted only once nothing can open the new side any more. server.go says how a process that has died or
// frozen is kept from running a statement late.
package cutover

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// watchPeriod is how soon a pipeline that this process gains is recovered. Its application may be waiting.
	watchPeriod = 50 * time.Millisecond
	// retryDelay is the time between two tries of a recovery or a hook.
	retryDelay = time.Second
)

// Service makes and recovers the cutovers of the pipelines that a process holds.
type Service struct {
	pipelines *pipeline.Set
	alerts    func() config.Alerts
	log       *slog.Logger
	// life ends a switch that is under way, which is then undone.
	life context.Context

	mu sync.Mutex
	// busy has what a goroutine is working on: a pipeline's switch, its message to a hook, or a look at its fence.
	busy map[task]bool
}

// task has a pipeline's name in lower case. The other fields are zero for its switch.
type task struct {
	pipeline, hook string
	watches        bool
}

func switchOf(p *pipeline.Pipeline) task { return task{pipeline: strings.ToLower(p.Name)} }

// New returns a service that works until life ends.
func New(life context.Context, pipelines *pipeline.Set, alerts func() config.Alerts, log *slog.Logger) *Service {
	return &Service{pipelines: pipelines, alerts: alerts, log: log, life: life, busy: map[task]bool{}}
}

// Run recovers switches, tells hooks and watches fences until ctx ends. It returns when no switch is under way.
func (s *Service) Run(ctx context.Context) {
	wait.Every(ctx, watchPeriod, func() {
		for _, p := range s.pipelines.Held() {
			s.tellHooks(p)
			s.recoverIfDue(p)
			s.watchFence(p)
		}
	})
	_ = wait.Poll(context.WithoutCancel(ctx), s.isIdle) // Neither can fail.
}

func (s *Service) recoverIfDue(p *pipeline.Pipeline) {
	if p.Journal().Step == "" {
		return
	}
	s.startUnlessBusy(switchOf(p), func() {
		err := recovery{pipeline: p, log: s.logOf(p)}.run(s.life, nil)
		if err != nil && !errors.Is(err, job.ErrPipelineReplaced) {
			_ = wait.Sleep(s.life, retryDelay)
		}
	})
}

func (s *Service) logOf(p *pipeline.Pipeline) *slog.Logger { return s.log.With("pipeline", p.Name) }

func (s *Service) startUnlessBusy(t task, do func()) {
	if !s.take(t) {
		return
	}
	go func() {
		defer s.release(t)
		fault.Contain(s.log, "cutover", do)
	}()
}

// awaitTurn takes a pipeline's switch for an order.
func (s *Service) awaitTurn(ctx context.Context, p *pipeline.Pipeline) (release func(), err error) {
	t := switchOf(p)
	if err := wait.Poll(ctx, func() (bool, error) { return s.take(t), nil }); err != nil {
		return nil, err
	}
	// A recovery comes first, and ends with a new pipeline.
	if p.Journal().Step != "" || errors.Is(p.Halted(), job.ErrPipelineReplaced) {
		s.release(t)
		return nil, job.ErrPipelineReplaced
	}
	return func() { s.release(t) }, nil
}

func (s *Service) take(t task) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy[t] {
		return false
	}
	s.busy[t] = true
	return true
}

func (s *Service) release(t task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.busy, t)
}

func (s *Service) isIdle() (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.busy) == 0, nil
}

// statusOf is for a pipeline whose journal is not empty.
func statusOf(p *pipeline.Pipeline) journal.CutoverStatus {
	j := p.Journal()
	status := *j.Status()
	if j.Finished {
		status.DropSQL = dropSQL(j.Last)
	}
	return status
}
