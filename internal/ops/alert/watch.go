package alert

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/state"
)

// findings are what one check of a pipeline showed. An alert that is neither
// firing nor known to be over stays as it is: a stream that has
// only just started looks well, and that is no recovery.
type findings struct {
	pipeline *pipeline.Pipeline
	// firing and resolved have a message for each topic.
	firing, resolved map[state.Topic]string
	// complete has the kinds whose firing alerts were all found for a source, as topics without a subject.
	complete map[state.Topic]bool
	// undecided are exceptions from complete.
	undecided map[state.Topic]bool
}

// outcome tells how an open alert has ended, and is empty if it has not, or is another pipeline's.
func (f findings) outcome(t state.Topic) string {
	if t.Pipeline != f.pipeline.Name || f.firing[t] != "" || f.undecided[t] {
		return ""
	}
	_, err := f.pipeline.Stream(t.Source)
	switch all := (state.Topic{Pipeline: t.Pipeline, Source: t.Source, Kind: t.Kind}); {
	case f.resolved[t] != "":
		return f.resolved[t]
	case t.Source != "" && err != nil:
		return streamName(t) + " is no longer configured."
	case !f.complete[all]:
		return ""
	case t.Kind == drift:
		return fmt.Sprintf("%s: %s is no longer listed as drifted.", streamName(t), t.Subject)
	case t.Kind == jobFailed:
		return fmt.Sprintf("%s: job %s was resumed or cancelled, or a later one has done its work.", streamName(t),
			t.Subject)
	default:
		return fmt.Sprintf("%s: %s is no longer watched.", streamName(t), t.Subject)
	}
}

// streamName names a topic's stream or pipeline.
func streamName(t state.Topic) string {
	if t.Source == "" {
		return t.Pipeline
	}
	return t.Pipeline + "/" + t.Source
}

// pipelineWatch is what is remembered of a pipeline while this process holds it.
type pipelineWatch struct {
	pipeline *pipeline.Pipeline
	// store refuses a process that has lost the pipeline, and so what it saw before a freeze.
	store   *state.Store
	began   time.Time
	streams []*streamWatch
	// lastEnded has the last verification that had ended for each table. It is nil until jobs have been read.
	lastEnded map[state.Topic]int64
}

func newPipelineWatch(p *pipeline.Pipeline) *pipelineWatch {
	w := &pipelineWatch{pipeline: p, store: p.Store(), began: time.Now()}
	for _, s := range p.Streams() {
		w.streams = append(w.streams, newStreamWatch(p.Name, s, w.store))
	}
	return w
}

func (w *pipelineWatch) check(ctx context.Context, settings config.Alerts, summary state.JobSummary) (findings, error) {
	f := findings{
		pipeline:  w.pipeline,
		firing:    map[state.Topic]string{},
		resolved:  map[state.Topic]string{},
		complete:  map[state.Topic]bool{},
		undecided: map[state.Topic]bool{},
	}
	for _, s := range w.streams {
		if err := s.check(ctx, settings, f); err != nil {
			return f, err
		}
	}
	// An older reading may be behind what the last holder knew.
	if summary.At.After(w.began) {
		w.checkFailedJobs(summary.Failures, f)
		w.checkVerifyResults(summary.VerifyResults, f)
	}
	w.checkFence(f)
	if err := w.checkDrift(ctx, f); err != nil {
		return f, err
	}
	return f, w.checkIncomplete(ctx, f)
}

func (w *pipelineWatch) checkFailedJobs(failures []state.FailedJob, f findings) {
	name := w.pipeline.Name
	f.complete[state.Topic{Pipeline: name, Kind: jobFailed}] = true
	for _, j := range failures {
		if j.Pipeline == name {
			t := state.Topic{Pipeline: name, Kind: jobFailed, Subject: strconv.FormatInt(j.Job, 10)}
			f.firing[t] = fmt.Sprintf("%s: job %d, a %s, has failed: %s", name, j.Job, j.Kind, j.Error)
		}
	}
}

func (w *pipelineWatch) checkVerifyResults(results []state.VerifyResult, f findings) {
	for _, s := range w.streams {
		f.complete[s.topic(differences, "")] = true
	}
	lastEnded := map[state.Topic]int64{}
	for _, v := range results {
		if v.Pipeline != w.pipeline.Name || !w.pipeline.Copies(v.Source, v.TableName) {
			continue
		}
		t := state.Topic{Pipeline: v.Pipeline, Source: v.Source, Kind: differences, Subject: v.String()}
		d := v.Differences
		about := fmt.Sprintf("%s: verification %d found differences in %s (%d missing, %d extra, %d changed)",
			streamName(t), v.Job, t.Subject, d.Missing, d.Extra, d.Changed)
		lastEnded[t] = v.Job
		switch {
		case v.Active:
			lastEnded[t] = w.lastEnded[t]
			f.undecided[t] = true
		case v.Remaining() > 0:
			f.firing[t] = fmt.Sprintf("%s, and has left %d unrepaired. See `freedoor jobs differences %d`.", about,
				v.Remaining(), v.Job)
		case d.Total() > 0 && !v.Resync && w.lastEnded != nil && w.lastEnded[t] != v.Job:
			// Rows that drift are reported even when they are mended at once. The next check ends this alert.
			f.firing[t] = about + ", and repaired them."
		case d.Total() > 0:
			f.resolved[t] = fmt.Sprintf("%s: the differences in %s are repaired.", streamName(t), t.Subject)
		default:
			f.resolved[t] = fmt.Sprintf("%s: verification %d found no differences in %s.", streamName(t), v.Job,
				t.Subject)
		}
	}
	w.lastEnded = lastEnded
}
