package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/internal/mapping/route"
)

// Schedule orders the same job at set times.
type Schedule struct {
	Name   string
	Cron   string
	Timing cron.Schedule
	Kind   job.Kind
	// Request names its pipeline.
	Request job.Request
}

func readSchedules(n *node, pipelines []Pipeline) ([]Schedule, error) {
	if n.kind != list {
		return nil, n.errorf("expected a list of schedules; start each with a dash, as in - name: nightly")
	}
	var schedules []Schedule
	for _, item := range n.children {
		s, err := readSchedule(item, pipelines)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(schedules, func(other Schedule) bool { return strings.EqualFold(other.Name, s.Name) }) {
			return nil, item.get("name").errorf("an earlier schedule is called %s too, ignoring case; rename one",
				s.Name)
		}
		schedules = append(schedules, s)
	}
	return schedules, nil
}

func readSchedule(n *node, pipelines []Pipeline) (s Schedule, err error) {
	parseTiming := func(line string) (cron.Schedule, error) {
		s.Cron = line
		return parseCron(line)
	}
	err = n.read(keys{
		"name":     text(&s.Name, parseName),
		"cron":     text(&s.Timing, parseTiming),
		"verify":   later,
		"backfill": later,
	}, "name", "cron")
	if err != nil {
		return s, err
	}
	if n.count("verify", "backfill") != 1 {
		return s, n.errorf("a schedule does one thing; give it either verify or backfill")
	}
	r := &s.Request
	known := keys{
		"pipeline":            text(&r.Pipeline, parseName),
		"source":              text(&r.Source, parseName),
		"schema":              text(&r.Schema, nonEmpty),
		"tables":              texts(&r.Tables, checked(route.Glob)),
		"where":               text(&r.Where, checked(where.Parse)),
		"time_zone":           text(&r.TimeZone, checked(where.ParseZone)),
		"hours":               text(&r.Hours, checked(job.ParseHours)),
		"max_rows_per_second": text(&r.MaxRowsPerSecond, parseCount),
		"max_threads_running": text(&r.MaxThreadsRunning, parseCount),
		"max_lag_seconds":     text(&r.MaxLagSeconds, parseCount),
	}
	body := n.get("backfill")
	if body != nil {
		s.Kind = job.Backfill
		methods := map[string]job.Method{"auto": job.Auto, "buffer": job.Buffer, "range": job.Range}
		known["method"] = text(&r.Method, oneOf(methods))
	} else {
		s.Kind = job.Verification
		body = n.get("verify")
		known["repair"] = text(&r.Repair, parseBool)
		known["max_deletes"] = text(&r.MaxDeletes, func(value string) (*int64, error) {
			count, err := parseCount(value)
			return new(int64(count)), err
		})
	}
	if err := body.read(known); err != nil {
		return s, err
	}
	if err := r.Check(); err != nil {
		return s, body.errorf("%v", err)
	}
	if err := resolvePipeline(s.Kind, r, pipelines); err != nil {
		return s, body.errorf("%v", err)
	}
	return s, nil
}

// resolvePipeline names the pipeline now, since a run must not depend on which are up.
func resolvePipeline(kind job.Kind, r *job.Request, pipelines []Pipeline) error {
	var names []string
	for _, p := range pipelines {
		names = append(names, p.Name)
		if !strings.EqualFold(p.Name, r.Pipeline) && (r.Pipeline != "" || len(pipelines) > 1) {
			continue
		}
		isSource := func(s Source) bool { return strings.EqualFold(s.Name, r.Source) }
		if r.Source != "" && !slices.ContainsFunc(p.From, isSource) {
			return fmt.Errorf("pipeline %s has no such source; name one of its from, or remove the key", p.Name)
		}
		r.Pipeline = p.Name
		return p.Admits(kind)
	}
	return fmt.Errorf("set pipeline to one of %s", strings.Join(names, ", "))
}

func parseCron(line string) (cron.Schedule, error) {
	const cure = `write five fields, as in "0 3 * * *" or "CRON_TZ=Asia/Shanghai 0 3 * * *", or one such as "@every 6h"`
	if strings.Contains(line, "TZ=") && !strings.Contains(line, " ") { // the library would panic
		return nil, errors.New("there is only a time zone; " + cure)
	}
	timing, err := cron.ParseStandard(line)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, cure)
	}
	if timing.Next(time.Now()).IsZero() {
		return nil, errors.New("this day never comes; " + cure)
	}
	return timing, nil
}

// checked keeps a value as text, once parse has accepted it.
func checked[T any](parse func(string) (T, error)) func(string) (string, error) {
	return func(value string) (string, error) {
		_, err := parse(value)
		return value, err
	}
}

func parseCount(value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return 0, errors.New("this is no count; write a whole number from 0 up")
	}
	return n, nil
}
