package runner

import (
	"context"
	"log/slog"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/retl"
)

// attempt takes a job from what the state database holds to its end. It keeps nothing in memory
// for the next attempt, so an error and a restart of the process are handled alike.
type attempt struct {
	pipeline Pipeline
	store    Store
	selector selector
	rejects  *jobRejects
	pacer    *pace.Pacer
	log      *slog.Logger
}

// run returns what a job that is done has left undone, if anything.
func (a attempt) run(ctx context.Context, id int64) (undone string, err error) {
	if err := a.pipeline.Halted(); err != nil {
		return "", err
	}
	j, err := a.load(ctx, id)
	if err != nil {
		return "", err
	}
	if err := a.pipeline.Target().Admits(j.Kind); err != nil { // a reload may have given it another target
		return "", fault.JobFailed.Wrap(err).
			Cure("cancel the job, or put the pipeline's earlier target back and resume it")
	}
	conditions, err := storedConditions(ctx, a.pipeline, &j)
	if err != nil {
		return "", err
	}
	if err := a.prepareStreams(ctx, &j); err != nil {
		return "", err
	}
	if err := a.rejects.retry(ctx); err != nil {
		return "", err
	}
	if j.Kind == job.Verification {
		undone, err = a.verify(ctx, &j, conditions)
	} else {
		err = a.backfill(ctx, &j, conditions)
	}
	if err != nil {
		return "", err
	}
	// The job's look-ups may have led to others.
	if err := a.pipeline.AwaitJob(ctx, id); err != nil {
		return "", err
	}
	return undone, a.rejects.check(ctx)
}

// load returns the job with its tables. Those of a scheduled job, a resync or a recovery
// are chosen only now, since its pipeline may not have been running before.
func (a attempt) load(ctx context.Context, id int64) (job.Job, error) {
	j, err := a.store.Jobs.Get(ctx, id)
	if err != nil {
		return j, err
	}
	if err := a.makeGaps(ctx, &j); err != nil {
		return j, err
	}
	for _, t := range j.Tables {
		if _, err := a.pipeline.Stream(t.Source); err != nil {
			return j, err
		}
	}
	if len(j.Tables) > 0 {
		return j, nil
	}
	if err := a.addTables(ctx, &j); err != nil {
		return j, err
	}
	return a.store.Jobs.Get(ctx, id)
}

func (a attempt) addTables(ctx context.Context, j *job.Job) error {
	var selected selection
	var err error
	if j.Request.Resync != nil {
		selected.tables, err = resyncTables(ctx, a.pipeline, *j.Request.Resync)
	} else {
		j.Request.Pipeline = j.Pipeline
		selected, err = a.selector.selectTables(ctx, j.Kind, j.Request)
	}
	if err != nil {
		return err
	}
	// The clocks are saved first, since a job with tables and no clocks is read as one of an older release.
	j.Scope = selected.scope
	if err := a.store.Jobs.SaveSpans(ctx, j); err != nil {
		return err
	}
	return a.store.Tables.AddTables(ctx, j.ID, selected.tables)
}

// resyncTables returns those of a resync's tables that are still there and not set aside, once
// their streams have passed its cause.
func resyncTables(ctx context.Context, p Pipeline, resync job.Resync) ([]job.Table, error) {
	var tables []job.Table
	for _, stream := range p.Streams() {
		session, err := flush(ctx, stream)
		if err != nil {
			return nil, err
		}
		source := candidate{pipeline: p, source: stream.Name(), session: session}
		for _, m := range session.Door.Tables() {
			if !resync.Covers(m.Into.String(), m.Shard) || retl.IsAside(session.Door.SetAside(m.Source.Name)) {
				continue
			}
			// A table that the source refuses may have just been dropped, which the verification finds out.
			t, _ := source.planTable(ctx, m, where.Condition{})
			tables = append(tables, t.Table)
		}
	}
	return tables, ctx.Err()
}

func (a attempt) prepareStreams(ctx context.Context, j *job.Job) error {
	for _, stream := range a.pipeline.Streams() {
		if session, err := stream.Session(); err == nil {
			session.Door.Wake() // for the chunks that a pause left
		}
		if err := stream.CheckDefinitions(ctx, tablesOf(j, stream.Name())); err != nil {
			return err
		}
	}
	return nil
}

// tablesOf returns a job's tables of one source.
func tablesOf(j *job.Job, source string) (names []change.TableName) {
	for _, t := range j.Tables {
		if t.Source == source {
			names = append(names, t.Name)
		}
	}
	return names
}
