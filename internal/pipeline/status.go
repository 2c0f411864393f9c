package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job/account"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/pipeline/skip"
)

// State is how a stream is doing. A pipeline has the worst state of its streams.
type State string

// The states, from best to worst.
const (
	Running  State = "running"
	Starting State = "starting"
	// Paused is by a user's order.
	Paused State = "paused"
	// Retrying follows a temporary error, such as a server that is down.
	Retrying State = "retrying"
	// Stopped follows a fault. The stream goes on by itself once that is cured.
	Stopped State = "stopped"
	// Finished follows the end of a cutover. Nothing is copied any more.
	Finished State = "finished"
)

var states = []State{Running, Starting, Paused, Retrying, Stopped, Finished}

// Status describes a pipeline.
type Status struct {
	Name       string         `json:"name"`
	State      State          `json:"state" enum:"running,starting,paused,retrying,stopped,finished"`
	Holder     string         `json:"holder" doc:"The process that runs it; empty while none does."`
	Rows       int64          `json:"rows" doc:"The sum of its sources'."`
	LagSeconds float64        `json:"lag_seconds" doc:"The greatest of its sources'."`
	Follow     *bool          `json:"follow,omitempty" doc:"False if it copies no live changes, since something else does; otherwise left out. Its lag and position are then about its requests, and say nothing of the target."`
	Conflicts  *int64         `json:"conflicts,omitempty" doc:"How many a pipeline of a two-way pair has found since it last started in a process."`
	Error      string         `json:"error,omitempty"`
	Sources    []SourceStatus `json:"sources"`

	Cutover *journal.CutoverStatus `json:"cutover,omitempty" doc:"Left out until a cutover is tried."`

	IncompleteTables []account.IncompleteTable `json:"incomplete_tables,omitempty" doc:"The tables that are known to be incomplete: the gravest 100. The pipeline's tables have them all."`
	IncompleteCount  int                       `json:"incomplete_count,omitempty" doc:"How many there are; -1 if the state database does not answer."`

	DriftedTables []account.DriftedTable `json:"drifted_tables,omitempty" doc:"The tables in which a spot check has found a difference: the earliest 100."`
	DriftedCount  int                    `json:"drifted_count,omitempty" doc:"How many there are; -1 if the state database does not answer."`
}

const (
	// maxIncomplete keeps the status small, since it is fetched every second and may pass through the state database.
	maxIncomplete = 100
	// statusTimeout is how long the state database may take to add to the status.
	statusTimeout = 2 * time.Second
)

// SourceStatus describes one stream.
type SourceStatus struct {
	Name        string          `json:"name"`
	State       State           `json:"state" enum:"running,starting,paused,retrying,stopped,finished"`
	LagSeconds  float64         `json:"lag_seconds" doc:"How old the oldest change is that the target lacks."`
	Error       string          `json:"error,omitempty" doc:"Why it is not running or, if it is, why a look-up is being retried."`
	Cause       string          `json:"cause,omitempty" doc:"The first part of the error that has stopped it."`
	Cure        string          `json:"cure,omitempty" doc:"The second part."`
	Skippable   bool            `json:"skippable,omitempty" doc:"Whether skip would get it past that."`
	Stop        *fault.Stop     `json:"stop,omitempty" doc:"The facts of that error, and its words in each language."`
	Rows        int64           `json:"rows" doc:"How many it has written, of any origin, since it last started in a process."`
	Position    change.Position `json:"position" doc:"The target has every change before it."`
	Workers     int             `json:"workers,omitempty" doc:"How many large look-ups it may run at once now. It finds that level by itself."`
	WaitingKeys int64           `json:"waiting_keys" doc:"Keys that were asked for and are yet to be looked up; -1 if the state database does not answer."`
}

// Status describes the stream now, without Rows and WaitingKeys.
func (s *Stream) Status() SourceStatus {
	if status, idle := s.idleStatus(); idle {
		return status
	}
	health := s.health.report()
	position, lag := s.progress.report()
	status := SourceStatus{Name: s.Name(), State: health.state, LagSeconds: lag.Seconds(), Position: position}
	status.Workers = s.workers()
	if health.shown != nil {
		status.Error = health.shown.Error()
	}
	if f, isFault := errors.AsType[*fault.Fault](health.failure); isFault {
		status.Cause = f.Summary()
		status.Cure = f.Cure.String()
		status.Stop = f.Stop()
		_, status.Skippable = skip.StopIn(health.failure)
	}
	return status
}

// Ready reports whether every stream is following its source, is paused, or has finished.
func (p *Pipeline) Ready() bool {
	return !slices.ContainsFunc(p.streams, func(s *Stream) bool {
		state := s.Status().State
		return state != Running && state != Paused && state != Finished
	})
}

// Status describes the pipeline now.
func (p *Pipeline) Status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	if !p.Held() {
		return p.Unreached(ctx, "", nil)
	}
	status := Status{Name: p.Name, State: Running, Holder: p.lease.Holder, Follow: p.follow()}
	status.Cutover = p.Journal().Status()
	var conflicts int64
	if p.TwoWay.On() {
		status.Conflicts = &conflicts
	}
	for _, s := range p.streams {
		source := s.Status()
		for _, t := range s.Tallies() {
			conflicts += t.Conflicts
			source.Rows += t.Live + t.LookedUp()
		}
		status.Rows += source.Rows
		source.WaitingKeys = waitingKeys(ctx, s)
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
	addAccount(ctx, p, &status)
	addDrift(ctx, p, &status)
	return status
}

func (p *Pipeline) follow() *bool {
	if p.NoFollow {
		return new(false)
	}
	return nil
}

func waitingKeys(ctx context.Context, s *Stream) int64 {
	keys, err := s.store.Chunks.WaitingKeys(ctx)
	if err != nil {
		return -1
	}
	return keys
}

func addAccount(ctx context.Context, p *Pipeline, status *Status) {
	tables, err := p.Incomplete(ctx)
	if err != nil {
		status.IncompleteCount = -1
		return
	}
	status.IncompleteTables = tables[:min(len(tables), maxIncomplete)]
	status.IncompleteCount = len(tables)
}

func addDrift(ctx context.Context, p *Pipeline, status *Status) {
	tables, err := p.Drifted(ctx)
	if err != nil {
		status.DriftedCount = -1
		return
	}
	status.DriftedTables = tables[:min(len(tables), maxIncomplete)]
	status.DriftedCount = len(tables)
}

// Unreached describes a pipeline whose holder does not answer, or that has no holder.
// why is nil if a process is about to take it.
func (p *Pipeline) Unreached(ctx context.Context, holder string, why error) Status {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status := Status{Name: p.Name, State: Starting, Holder: holder, Follow: p.follow()}
	status.Cutover = storedCutover(ctx, p)
	addAccount(ctx, p, &status)
	addDrift(ctx, p, &status)
	if why != nil {
		status.State = Retrying
		status.Error = why.Error()
	}
	for _, s := range p.streams {
		source := SourceStatus{Name: s.Name(), State: status.State, Error: status.Error, WaitingKeys: -1}
		status.Sources = append(status.Sources, source)
	}
	return status
}
