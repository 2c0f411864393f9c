package pipeline

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/retl"
)

// skippable is a fault of one transaction or one chunk, which the stream can go on without.
type skippable struct {
	*fault.Fault
	place string
}

func (s skippable) Unwrap() error { return s.Fault }

func (s skippable) Error() string {
	if strings.Contains(s.Cure, "freedoor skip") {
		return s.Fault.Error()
	}
	return s.Fault.Error() + "\n`freedoor skip` goes on without it"
}

// skips are a user's reasons for going on, by place. They need not be durable: a
// stream that is restarted before it has passed the place stops there again.
type skips struct{ reasons sync.Map }

// Skip has a stopped stream go on without what it cannot apply of one
// transaction or one request. It returns the fault, or nil if the stream is not stopped at such.
func (s *Stream) Skip(reason string) *fault.Fault {
	stop, ok := errors.AsType[skippable](s.progress.failure())
	if !ok {
		return nil
	}
	s.log.Warn("skipping", "reason", reason, "error", stop.Fault)
	s.skips.reasons.Store(stop.place, reason)
	s.hurry()
	return stop.Fault
}

// judge is the stream's retl.Judge.
func (s *Stream) judge(place string, refusal *fault.Fault) (retl.Reject, error) {
	if s.pipeline.RejectErrors {
		return retl.Reject{Table: refusal.Table, Reason: retl.Refused, Message: refusal.Error()}, nil
	}
	return s.skipped(place, refusal)
}

// skipped is judge for what only a user's order gets past.
func (s *Stream) skipped(place string, refusal *fault.Fault) (retl.Reject, error) {
	reason, ordered := s.skips.reasons.Load(place)
	if !ordered {
		return retl.Reject{}, skippable{refusal, place}
	}
	return retl.Reject{Table: refusal.Table, Reason: retl.Skipped, Message: fmt.Sprintf("skipped, because %q: %v", reason, refusal)}, nil
}
