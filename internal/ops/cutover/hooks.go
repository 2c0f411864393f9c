package cutover

import (
	"slices"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/ops/alert"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/wait"
)

// hookRetryDelay suits the chat services, which take 20 messages a minute.
const hookRetryDelay = 4 * retryDelay

func (s *Service) hookNames() (names []string) {
	for _, hook := range s.alerts().Hooks {
		names = append(names, hook.Name)
	}
	return names
}

// tellHooks sends the last switch to each hook that has yet to hear of it. A hook has one message under way at a
// time, so it never hears of an earlier switch after a later one.
func (s *Service) tellHooks(p *pipeline.Pipeline) {
	for _, hook := range s.alerts().Hooks {
		if !isUntold(p.Journal(), hook) {
			continue
		}
		t := switchOf(p)
		t.hook = hook.Name
		s.startUnlessBusy(t, func() {
			if err := s.tell(p.Name, hook); err != nil {
				const message = "a hook was not told of the cutover, and is tried again"
				s.logOf(p).Warn(message, "hook", hook.Name, "error", err)
				_ = wait.Sleep(s.life, hookRetryDelay)
			}
		})
	}
}

func isUntold(j journal.Journal, hook config.Hook) bool {
	return !j.Undecided() && slices.Contains(j.Untold, hook.Name)
}

func (s *Service) tell(name string, hook config.Hook) error {
	p, err := s.pipelines.Find(name)
	if err != nil {
		return err
	}
	told := p.Journal()
	if !isUntold(told, hook) {
		return nil
	}
	if err := alert.TellSwitched(s.life, s.alerts().Label, hook, p.Name, told); err != nil {
		return err
	}
	return editCurrent(s.life, s.pipelines, name, func(j *journal.Journal) error {
		if j.Switches == told.Switches {
			j.Untold = slices.DeleteFunc(slices.Clone(j.Untold), func(other string) bool { return other == hook.Name })
		}
		return nil
	})
}
