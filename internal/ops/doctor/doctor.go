// Package doctor checks settings, grants, keys and targets before they matter,
// and says how to cure each problem. It changes nothing on any server.
//
// Start with Examine, which fixes the order of the checks. A server has the checks that concern one server,
// and a streamCheck those that concern one source of one pipeline. Each kind of check has its own file.
// Where it can, a check first reads its facts and then reports on them in a function that needs no server.
package doctor

import (
	"context"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/retlschema"
	"github.com/freedoor/freedoor/internal/pipeline/topology"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/open"
)

// Examine runs every check that can be run, and goes on after a failure.
func Examine(ctx context.Context, cfg *config.Config) *Report { return examine(ctx, cfg, false) }

// Predict is Examine, and also tries each missing table on its target. A service has no need to: it creates them.
func Predict(ctx context.Context, cfg *config.Config) *Report { return examine(ctx, cfg, true) }

func examine(ctx context.Context, cfg *config.Config, predicts bool) *Report {
	report := &Report{Resumes: true}
	store := connectToWrite(ctx, report.about("state database"), cfg.State)
	defer store.close()
	store.checkOwnTables(ctx, retlschema.State, "retl_chunk", "SELECT", "INSERT", "UPDATE", "DELETE")

	e := examination{
		report: report, predicts: predicts, store: store, pipelines: cfg.Pipelines, feeds: map[string]*sink.Feeds{},
	}
	for _, p := range directed(ctx, report, store, cfg.Pipelines) {
		e.checkPipeline(ctx, p)
	}
	report.about("pipelines").failed(topology.FindLoop(report.links))
	return report
}

// examination is what the checks of all pipelines share.
type examination struct {
	report   *Report
	predicts bool
	// store is the state database, or nil if that did not answer.
	store     *server
	pipelines []config.Pipeline
	// feeds has the tables that are written so far, by the Space of their target.
	feeds map[string]*sink.Feeds
}

func (e examination) checkPipeline(ctx context.Context, p config.Pipeline) {
	connect := connectTarget
	if p.NoFollow {
		connect = connectUnfollowed
	}
	target := connect(ctx, e.report.about("target "+p.To.Name), p.To, e.store)
	defer target.close()
	if e.feeds[p.To.Space()] == nil || p.To.TakesMessages() {
		e.feeds[p.To.Space()] = open.Feeds(p.To)
	}
	matched := make([]bool, len(p.Router.Rules()))
	allAnswered := true
	for _, from := range p.From {
		answered := e.checkStream(ctx, p, from, target, matched)
		allAnswered = allAnswered && answered
	}
	for i, rule := range p.Router.Rules() {
		if allAnswered && !matched[i] {
			const cure = "correct the pattern, or GRANT SELECT on its tables; " +
				"a table that is created later is followed from its first row"
			e.report.about("pipeline "+p.Name).add(Idle, cure, "%s matches no table that the user can see", rule.Match)
		}
	}
}

// checkStream reports whether the source answered. It sets matched for each rule that has a table there.
func (e examination) checkStream(
	ctx context.Context, p config.Pipeline, from config.Source, target *server, matched []bool,
) bool {
	source := connectSource(ctx, e.report.about("source "+from.Name), from)
	defer source.close()
	resumes := from.EqualAtStart || e.store.hasFollowed(ctx, p, from)
	e.report.Resumes = e.report.Resumes && resumes

	stream := streamCheck{
		out:        e.report.about("pipeline " + p.Name),
		pipeline:   p,
		sourceName: from.Name,
		predicts:   e.predicts,
		resumes:    resumes,
		source:     source,
		target:     target,
		feeds:      e.feeds[p.To.Space()],
	}
	stream.checkReplicas(ctx, from)
	if p.NoFollow {
		stream.checkOtherTool(ctx, from, e.store)
	}
	stream.checkRenamed(ctx, from, e.store, e.pipelines)
	// A panic at one table must not keep the other pipelines from starting.
	err := fault.Catch(func() error {
		stream.checkTables(ctx, matched)
		return nil
	})
	stream.out.failed(err)
	return source != nil
}
