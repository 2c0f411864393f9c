package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
)

// State is how a stream is doing. A pipeline has the worst state of its streams.
type State string

// The states, from best to worst.
const (
	Running  State = "running"
	Starting State = "starting"
	// Paused is by a user's order.
	Paused State = "paused"
	// Retrying follows a passing error, such as a server that is down.
	Retrying State = "retrying"
	// Stopped follows a fault. The stream goes on by itself once that is cured.
	Stopped State = "stopped"
)

var states = []State{Running, Starting, Paused, Retrying, Stopped}

// Status describes a pipeline.
type Status struct {
	Name       string         `json:"name"`
	State      State          `json:"state" enum:"running,starting,paused,retrying,stopped"`
	LagSeconds float64        `json:"lag_seconds" doc:"The greatest of its sources'."`
	Error      string         `json:"error,omitempty"`
	Sources    []SourceStatus `json:"sources"`
}

// SourceStatus describes one stream.
type SourceStatus struct {
	Name        string          `json:"name"`
	State       State           `json:"state" enum:"running,starting,paused,retrying,stopped"`
	LagSeconds  float64         `json:"lag_seconds" doc:"How old the oldest change is that the target lacks."`
	Error       string          `json:"error,omitempty" doc:"Why it is not running or, if it is, why a look-up is being retried."`
	Position    change.Position `json:"position" doc:"The target has every change before it."`
	WaitingKeys int64           `json:"waiting_keys" doc:"Keys that were asked for and are yet to be looked up; -1 if the state database does not answer."`
}

// Status describes the stream now, without WaitingKeys.
func (s *Stream) Status() SourceStatus {
	status := s.progress.status()
	status.Name = s.source.Name
	return status
}

// Faulty reports whether the stream is stopped, or was when it was paused.
func (s *Stream) Faulty() bool { return fault.Is(s.progress.failure()) }

// Ready reports whether every stream is following its source, or is paused.
func (p *Pipeline) Ready() bool {
	return !slices.ContainsFunc(p.streams, func(s *Stream) bool {
		state := s.Status().State
		return state != Running && state != Paused
	})
}

// Status describes the pipeline now.
func (p *Pipeline) Status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status := Status{Name: p.Name, State: Running}
	for _, s := range p.streams {
		source := s.Status()
		var err error
		if source.WaitingKeys, err = s.store.Waiting(ctx); err != nil {
			source.WaitingKeys = -1
		}
		worse := slices.Index(states, source.State) > slices.Index(states, status.State)
		if worse {
			status.State = source.State
		}
		if source.Error != "" && (worse || status.Error == "") {
			status.Error = source.Error
		}
		status.LagSeconds = max(status.LagSeconds, source.LagSeconds)
		status.Sources = append(status.Sources, source)
	}
	return status
}
