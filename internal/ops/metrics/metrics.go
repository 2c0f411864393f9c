// Package metrics answers Prometheus. Everything is read at the scrape, so the streams do no work for it.
//
// catalog.go lists every metric. Start with collector.Collect, which fills in those of the process and its streams,
// and then those from the state database (stored.go).
package metrics

import (
	"context"
	"maps"
	"math"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/tally"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/internal/state"
)

// Process is what is measured. It reports on the pipelines that it holds, so a sum over replicas counts each once.
type Process struct {
	Version    string
	Pipelines  *pipeline.Set
	Store      *state.Store
	JobSummary *state.Cache[state.JobSummary]
	Config     func() *config.Config
	// HookUp reports whether an alert hook took its last message.
	HookUp func(name string) bool
}

// Handler serves the metrics.
func (p Process) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	own := &collector{process: p, rejects: state.Cache[[]state.RejectCount]{Load: p.Store.Rejects.Counts}}
	registry.MustRegister(own, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// stateTimeout is well within the 10 s that Prometheus gives a scrape.
const stateTimeout = 3 * time.Second

type collector struct {
	process Process
	rejects state.Cache[[]state.RejectCount]
}

// Describe names nothing, since what there is depends on the moment.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	s := scrape{out: out, held: map[string]*pipeline.Pipeline{}}
	settings := c.process.Config()
	s.put(buildInfo, 1, c.process.Version)
	for _, hook := range settings.Alerts.Hooks {
		s.put(hookUp, boolValue(c.process.HookUp(hook.Name)), hook.Name)
	}
	for _, p := range c.process.Pipelines.Held() {
		s.held[p.Name] = p
		for _, stream := range p.Streams() {
			s.stream(p, stream)
		}
	}
	for _, p := range c.process.Pipelines.All() {
		s.put(held, boolValue(s.held[p.Name] != nil), p.Name)
	}

	// What the state database does not return in time is left out, rather than shown as 0.
	ctx, cancel := context.WithTimeout(context.Background(), stateTimeout)
	defer cancel()
	depths, err := c.process.Store.Chunks.Depths(ctx)
	s.put(stateUp, boolValue(err == nil))
	if err != nil || len(s.held) == 0 {
		return
	}
	s.queues(depths)
	s.incompleteTables(ctx)
	s.driftedTables(ctx)
	if summary, err := c.process.JobSummary.Get(ctx); err == nil {
		s.jobs(summary)
		s.verifyResults(summary.VerifyResults)
		s.schedules(settings.Schedules, summary.Schedules)
	}
	if counts, err := c.rejects.Get(ctx); err == nil {
		s.rejects(counts)
	}
}

// scrape collects the metrics of one answer.
type scrape struct {
	out  chan<- prometheus.Metric
	held map[string]*pipeline.Pipeline
}

func (s scrape) put(m metric, value float64, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.desc, m.kind, value, labels...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(m.desc, err)
	}
	s.out <- sample
}

func (s scrape) stream(p *pipeline.Pipeline, stream *pipeline.Stream) {
	name, status := p.Name, stream.Status()
	s.put(lag, status.LagSeconds, name, status.Name)
	s.put(workers, float64(status.Workers), name, status.Name)
	if period, known := stream.PurgeWatch().Retention(); known {
		kept := period.Seconds()
		if period == binlog.Forever {
			kept = math.Inf(1)
		}
		s.put(retention, kept, name, status.Name)
		s.put(headroom, kept-status.LagSeconds, name, status.Name)
	}
	states := []pipeline.State{
		pipeline.Running, pipeline.Starting, pipeline.Paused, pipeline.Retrying, pipeline.Stopped, pipeline.Finished,
	}
	for _, state := range states {
		s.put(streamState, boolValue(status.State == state), name, status.Name, string(state))
	}
	checked, failed := stream.SpotChecks().Read()
	s.put(spotFailures, float64(failed), name, status.Name)
	for table, count := range checked {
		s.put(spotChecked, float64(count), name, status.Name, table.Schema, table.Name)
	}
	// A counter must be seen at 0, or rate() misses its first rows.
	tallies := map[change.TableName]tally.Counts{}
	copied, _ := stream.Copied()
	for _, table := range copied {
		tallies[table] = tally.Counts{}
	}
	maps.Copy(tallies, stream.Tallies())
	for table, t := range tallies {
		byOrigin := map[string]int64{
			"live":     t.Live,
			"door":     t.Requested,
			"backfill": t.Backfilled,
			"repair":   t.Repaired,
		}
		for origin, count := range byOrigin {
			s.put(rows, float64(count), name, status.Name, table.Schema, table.Name, origin)
		}
		if p.TwoWay.On() {
			s.put(conflicts, float64(t.Conflicts), name, status.Name, table.Schema, table.Name)
		}
		if !t.LastChange.IsZero() {
			s.put(lastChange, seconds(t.LastChange), name, status.Name, table.Schema, table.Name)
		}
	}
}

func boolValue(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func seconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
