package runner

import (
	"cmp"
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/lag"
	"github.com/freedoor/freedoor/internal/job/verify"
	"github.com/freedoor/freedoor/internal/sink"
)

const noStructure = "the structure was not compared, since only a MySQL target has one"

// besideStructure calls find, and compares the structure. That is always completed, so a job which cannot compare
// the rows still says what is in the way. Both run at once, unless they would share a judge.
func (a attempt) besideStructure(
	ctx context.Context, j *job.Job, judge *lag.Judge, sources map[string]*lag.Source, find func(context.Context) error,
) error {
	comparer := a.pipeline.Target().Structures()
	if comparer == nil || j.Request.Resync != nil {
		if err := a.warnOfNoStructure(ctx, j); err != nil {
			return err
		}
		return find(ctx)
	}
	tables, err := a.tablesWithSiblings(j)
	if err != nil {
		return err
	}
	catchUp := func(ctx context.Context, suspects []sink.SourceTable) (bool, error) {
		if judge != nil {
			return judge.CatchUp(ctx, sources, suspects)
		}
		return true, a.flushStreams(ctx)
	}
	group, findCtx := fault.NewGroup(ctx)
	group.Go(func() (err error) {
		j.Structure, err = verify.CompareStructure(ctx, comparer, tables, catchUp)
		if err != nil {
			return err
		}
		return a.store.Jobs.SaveSpans(ctx, j)
	})
	if judge != nil {
		if err := group.Wait(); err != nil {
			return err
		}
		return find(ctx)
	}
	findErr := fault.Catch(func() error { return find(findCtx) })
	return cmp.Or(group.Wait(), findErr)
}

func (a attempt) warnOfNoStructure(ctx context.Context, j *job.Job) error {
	if j.Request.Resync != nil || !j.Request.Structure || slices.Contains(j.Warnings, noStructure) {
		return nil
	}
	j.Warnings = append(j.Warnings, noStructure)
	return a.store.Jobs.SaveSpans(ctx, j)
}

// tablesWithSiblings returns a job's tables, and the other shards that go where they do.
func (a attempt) tablesWithSiblings(j *job.Job) (tables []sink.SourceTable, err error) {
	targets := map[string]bool{}
	for _, t := range j.Tables {
		targets[t.Into] = true
	}
	for _, stream := range a.pipeline.Streams() {
		own := map[change.TableName]bool{}
		for _, name := range tablesOf(j, stream.Name()) {
			own[name] = true
		}
		session, err := stream.Session()
		if err != nil {
			return nil, err
		}
		for _, m := range session.Door.Tables() {
			if own[m.Source.Name] || m.Merges && targets[m.Into.String()] {
				tables = append(tables, sink.SourceTable{Mapping: m, SourceName: stream.Name(), DB: session.Source})
			}
		}
	}
	return tables, nil
}

func (a attempt) flushStreams(ctx context.Context) error {
	for _, stream := range a.pipeline.Streams() {
		if _, err := flush(ctx, stream); err != nil {
			return err
		}
	}
	return nil
}
