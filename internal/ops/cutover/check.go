package cutover

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/verify"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/ops/readiness"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/wait"
)

// Check returns the checklist of a pipeline's next switch, whichever way that goes. It changes nothing.
func (s *Service) Check(ctx context.Context, p *pipeline.Pipeline, o Options) (readiness.Report, error) {
	if p.Journal().Finished {
		return readiness.Report{}, p.Halted()
	}
	// A stream is starting for a moment after each switch. The check names one that stays so.
	limited, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	_ = awaitReady(limited, p)
	connected, err := connectSides(ctx, p)
	defer connected.close()
	if err := p.Halted(); errors.Is(err, job.ErrPipelineReplaced) {
		return readiness.Report{}, err
	}
	return s.check(ctx, p, connected, err, o.withDefaults(p.Journal()))
}

func awaitReady(ctx context.Context, p *pipeline.Pipeline) error {
	return wait.Poll(ctx, func() (bool, error) { return p.Ready(), p.Halted() })
}

func awaitPresent(ctx context.Context, p *pipeline.Pipeline) error {
	for _, stream := range p.Streams() {
		if err := stream.AwaitPresent(ctx); err != nil {
			return err
		}
	}
	return nil
}

// lagOf tries whether a stream is less behind than its status says, as one that has just started may be.
func lagOf(ctx context.Context, stream *pipeline.Stream) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	began := time.Now()
	if stream.AwaitPresent(ctx) == nil {
		return time.Since(began)
	}
	return time.Duration(stream.Status().LagSeconds * float64(time.Second))
}

// check takes the error of connectSides, and returns it unless the checklist tells of it.
func (s *Service) check(
	ctx context.Context, p *pipeline.Pipeline, connected *sides, connectErr error, o Options,
) (readiness.Report, error) {
	in, err := s.inputOf(ctx, p, connected, o)
	if err != nil {
		return readiness.Report{}, err
	}
	report := readiness.Check(ctx, in)
	names := readiness.Result{Name: "names", State: readiness.Skipped}
	switch {
	case connectErr != nil && report.Ready:
		return report, connectErr
	case connectErr == nil && connected.new != nil:
		names, err = checkNames(ctx, p, connected, o)
	}
	report.Checks = append(report.Checks, names)
	report.Ready = report.Ready && names.State != readiness.Failed
	return report, err
}

func (s *Service) inputOf(
	ctx context.Context, p *pipeline.Pipeline, connected *sides, o Options,
) (in readiness.Input, err error) {
	in = readiness.Input{
		Pipeline: p.Pipeline,
		Store:    p.Store(),
		Fence:    o.Fence == journal.ByRename,
		Reverse:  !o.NoReverse,
		Back:     p.Journal().Switches > 0,
		MaxPause: o.MaxPause,
	}
	for _, other := range s.pipelines.All() {
		if other.Name != p.Name && !other.Journal().Finished {
			in.Others = append(in.Others, other.Pipeline)
		}
	}
	if connected.new != nil {
		in.Target = connected.new.reads
	}
	var tables []sink.SourceTable
	for i, stream := range p.Streams() {
		status := stream.Status()
		lag := lagOf(ctx, stream)
		source := readiness.Source{Name: stream.Name(), State: string(status.State), Error: status.Error, Lag: lag}
		if connected.old[i] != nil {
			source.DB = connected.old[i].reads
			source.Tables, err = stream.Tables(ctx)
			if err != nil {
				return in, err
			}
		}
		for _, m := range source.Tables {
			tables = append(tables, sink.SourceTable{Mapping: m, SourceName: source.Name, DB: source.DB})
		}
		in.Sources = append(in.Sources, source)
	}
	in.Structure = func(ctx context.Context) (*job.Structure, error) { return compareStructure(ctx, p, tables) }
	in.Incomplete, err = p.Incomplete(ctx)
	if err != nil {
		return in, err
	}
	in.Drifted, err = p.Drifted(ctx)
	return in, err
}

func compareStructure(ctx context.Context, p *pipeline.Pipeline, tables []sink.SourceTable) (*job.Structure, error) {
	comparer := p.ForJobs().Target().Structures()
	if comparer == nil {
		return nil, nil
	}
	awaitStreams := func(ctx context.Context, _ []sink.SourceTable) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
		defer cancel()
		return true, awaitPresent(ctx, p)
	}
	return verify.CompareStructure(ctx, comparer, tables, awaitStreams)
}

// checkNames wants the names free that the switch is to give. A recovery tells by them how far a switch has come.
func checkNames(ctx context.Context, p *pipeline.Pipeline, connected *sides, o Options) (readiness.Result, error) {
	result := readiness.Result{Name: "names", State: readiness.OK}
	planned, err := planMoves(ctx, p, connected, o)
	if err != nil {
		return result, err
	}
	needed := map[*server][]change.TableName{}
	for i, old := range planned.From {
		if o.Fence == journal.ByRename {
			needed[connected.old[i]] = fencedNames(oldNames(old))
		}
	}
	if planned.To.Fenced {
		needed[connected.new] = newNames(planned)
	}
	for _, s := range append(slices.Clone(connected.old), connected.new) {
		exists, err := lookup.Existing(ctx, s.reads, s.variables, needed[s])
		if err != nil {
			return result, err
		}
		taken := slices.DeleteFunc(needed[s], func(table change.TableName) bool { return !exists(table) })
		if len(taken) == 0 {
			continue
		}
		result.State = readiness.Failed
		result.Problems = append(result.Problems, readiness.NamesTaken(s.at.Addr, nameSome(taken)))
	}
	return result, nil
}
