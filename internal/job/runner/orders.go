package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/freedoor/freedoor/backfill"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/internal/wait"
)

// Submit makes a job, or returns the one that the order's key has made.
func (r *Runner) Submit(ctx context.Context, order state.Order) (job.Job, error) {
	id, err := r.store.Orders.FindByKey(ctx, order)
	if err != nil {
		return job.Job{}, err
	}
	if id != 0 {
		return r.changed(ctx, id)
	}
	selected, err := r.selector.selectTables(ctx, order.Kind, order.Request)
	if err == nil {
		order.Scope = selected.scope
		return r.create(ctx, order, selected.pipeline(), selected.tables)
	}
	p := r.selector.onlyPipeline(order.Request.Pipeline)
	if p != nil && errors.Is(err, job.ErrPipelinePaused) {
		return r.create(ctx, order, p, nil) // its tables are chosen after the pause
	}
	return job.Job{}, err
}

func (r *Runner) create(ctx context.Context, order state.Order, p Pipeline, tables []job.Table) (job.Job, error) {
	id, err := r.store.Orders.Create(ctx, order, p.Name(), tables)
	if err != nil {
		return job.Job{}, err
	}
	return r.changed(ctx, id)
}

// changed returns a job that has just been changed, and has the runner act on that.
func (r *Runner) changed(ctx context.Context, id int64) (job.Job, error) {
	defer r.Wake()
	return r.store.Jobs.Get(ctx, id)
}

// Plan is what a backfill would do.
type Plan struct {
	Pipeline  string      `json:"pipeline"`
	RowsTotal int64       `json:"rows_total" doc:"An estimate."`
	Tables    []job.Table `json:"tables"`
	SQL       string      `json:"sql" doc:"A script for each source in turn. Name a source to get only that one's."`
	job.Scope
}

// Plan works out a backfill, and writes none of it.
func (r *Runner) Plan(ctx context.Context, request job.Request) (Plan, error) {
	selected, err := r.selector.selectTables(ctx, job.Backfill, request)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Pipeline: selected.pipeline().Name(), Tables: selected.tables, Scope: selected.scope}
	for _, c := range selected.sources {
		source, err := backfill.OpenSource(ctx, c.session.Source, c.session.ReadOnly)
		if err != nil {
			return Plan{}, err
		}
		script := backfill.Script{
			SourceName: c.source,
			Source:     source,
			Door:       c.session.Door,
			Method:     request.Method,
			Where:      selected.conditions[c.source],
		}
		sql, err := script.SQL(ctx, selected.tables)
		if err != nil {
			return Plan{}, err
		}
		plan.SQL += sql
	}
	for _, t := range selected.tables {
		plan.RowsTotal += t.RowsTotal
	}
	return plan, nil
}

// Pause stops a job after the look-ups that are under way.
func (r *Runner) Pause(ctx context.Context, id int64) (job.Job, error) {
	from := []job.State{job.Queued, job.Running, job.Paused}
	return r.move(ctx, id, from, job.Paused)
}

// Resume has a paused or failed job go on from its last step.
func (r *Runner) Resume(ctx context.Context, id int64) (job.Job, error) {
	from := []job.State{job.Paused, job.Failed, job.Queued, job.Running}
	return r.move(ctx, id, from, job.Queued)
}

// Cancel ends a job for good. What it has written stays.
func (r *Runner) Cancel(ctx context.Context, id int64) (job.Job, error) {
	from := []job.State{job.Queued, job.Running, job.Paused, job.Failed, job.Cancelled}
	return r.move(ctx, id, from, job.Cancelled)
}

func (r *Runner) move(ctx context.Context, id int64, from []job.State, to job.State) (job.Job, error) {
	if err := r.store.Jobs.Move(ctx, id, from, to, ""); err != nil {
		return job.Job{}, err
	}
	return r.changed(ctx, id)
}

// Repair has a verification that is done go on, to repair what it found.
func (r *Runner) Repair(ctx context.Context, id int64, how job.Mending) (job.Job, error) {
	if err := r.store.Orders.OrderRepair(ctx, id, how); err != nil {
		return job.Job{}, err
	}
	return r.changed(ctx, id)
}

// SetPace changes a job's pace.
func (r *Runner) SetPace(ctx context.Context, id int64, change job.PaceChange) (job.Job, error) {
	if err := r.store.Orders.SetPace(ctx, id, change); err != nil {
		return job.Job{}, err
	}
	return r.changed(ctx, id)
}

// BackfillOnce orders a backfill of each whole pipeline that has never had one
// ordered in this way. It waits for each pipeline to run, or for ctx to end.
func (r *Runner) BackfillOnce(ctx context.Context) {
	waiting := slices.Clone(r.pipelines.All())
	for len(waiting) > 0 && ctx.Err() == nil {
		p := waiting[0]
		waiting = waiting[1:]
		request := job.Request{Selection: wholePipeline(p)}
		order := state.Order{Kind: job.Backfill, Request: request, Key: state.FirstBackfillKey(p.Name())}
		j, err := r.Submit(ctx, order)
		switch {
		case err == nil:
			r.log.Info("the pipeline's first backfill", "pipeline", p.Name(), "job", j.ID, "state", j.State)
		case errors.Is(err, job.ErrInvalid):
			r.log.Warn("nothing to backfill", "pipeline", p.Name(), "error", err)
		default:
			waiting = append(waiting, p)
		}
		_ = wait.Sleep(ctx, retryDelay)
	}
}

func wholePipeline(p Pipeline) job.Selection {
	return job.Selection{Pipeline: p.Name(), Tables: []string{"*.*"}}
}
