package pipeline

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/runner"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/pipeline/resync"
	"github.com/freedoor/freedoor/internal/sink"
)

// This file and jobstream.go adapt pipelines to the interfaces in runner/needs.go, so that jobs import no pipeline.

// ForJobs returns the pipelines as jobs see them.
func (set *Set) ForJobs() runner.Pipelines { return jobPipelines{set} }

// ForJobs returns the pipeline as jobs see it.
func (p *Pipeline) ForJobs() runner.Pipeline { return jobPipeline{p} }

type jobPipelines struct{ set *Set }

func (j jobPipelines) All() []runner.Pipeline {
	var all []runner.Pipeline
	for _, p := range j.set.All() {
		all = append(all, p.ForJobs())
	}
	return all
}

func (j jobPipelines) Find(name string) (runner.Pipeline, error) {
	p, err := j.set.Find(name)
	if err != nil {
		return nil, err
	}
	return p.ForJobs(), nil
}

type jobPipeline struct{ p *Pipeline }

func (j jobPipeline) Name() string          { return j.p.Name }
func (j jobPipeline) Router() *route.Router { return j.p.Router }
func (j jobPipeline) Held() bool            { return j.p.Held() }
func (j jobPipeline) Halted() error         { return j.p.Halted() }
func (j jobPipeline) Store() runner.Store   { return runner.StoreOf(j.p.store) }
func (j jobPipeline) Target() runner.Target { return jobTarget(j) }

func (j jobPipeline) Streams() []runner.Stream {
	streams := make([]runner.Stream, len(j.p.streams))
	for i, s := range j.p.streams {
		streams[i] = jobStream{s}
	}
	return streams
}

func (j jobPipeline) Stream(source string) (runner.Stream, error) {
	s, err := j.p.Stream(source)
	if err != nil {
		return nil, err
	}
	return jobStream{s}, nil
}

func (j jobPipeline) AwaitJob(ctx context.Context, id int64) error {
	ignoreProgress := func() error { return nil }
	// A search of the shards may queue a key for a stream that has been waited for already, so several streams
	// take two rounds.
	for range min(len(j.Streams()), 2) {
		for _, s := range j.Streams() {
			if err := s.AwaitChunks(ctx, id, 0, ignoreProgress); err != nil {
				return err
			}
		}
	}
	return nil
}

type jobTarget struct{ p *Pipeline }

func (t jobTarget) Admits(kind job.Kind) error         { return t.p.Admits(kind) }
func (t jobTarget) DeleteLimit(otherwise int64) int64  { return t.p.DeleteLimit(otherwise) }
func (t jobTarget) Digester() sink.Digester            { return t.p.target.Digester }
func (t jobTarget) Structures() sink.StructureComparer { return t.p.target.Structures }

// KeepsDeletesOf is true where freedoor itself chose to delete the rows: in a resync or a recovery.
// A user's own repair is not slowed down by the trash.
func (t jobTarget) KeepsDeletesOf(j *job.Job) bool {
	ownChoice := j.Request.Resync != nil || len(j.Gaps) > 0
	return t.p.target.Trash != nil && t.p.TrashRetention > 0 && ownChoice
}

func (t jobTarget) KeepDeleted(ctx context.Context, j *job.Job, source *sqlx.DB, rows []sink.Place) error {
	deletion := sink.Deletion{
		Job:   j.ID,
		Token: fmt.Sprintf("%s %d %d", t.p.Name, j.ID, j.CreatedAt.UnixMicro()),
		Cause: fmt.Sprint("recovery ", j.ID),
		Part:  fmt.Sprint("job ", j.ID),
		Rows:  rows,
	}
	if order := j.Request.Resync; order != nil {
		deletion.Cause = fmt.Sprintf("resync %d, after %s", j.ID, order.Cause)
		// Cascades come without end, so each of their entries replaces the last.
		if order.Cause == resync.CascadeCause {
			deletion.Part = "cascades"
		}
	}
	return t.p.target.Trash.KeepDeleted(ctx, source, deletion)
}
