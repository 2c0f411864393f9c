package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// samples are freedoor's own, each as its name without the prefix and then the values of its labels, in their names' order.
type samples map[string]float64

// scrape also returns the labels that each metric has.
func (s *service) scrape() (samples, map[string][]string) {
	s.t.Helper()
	a := s.call("GET", "/metrics", "")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(a.body))
	if err != nil || a.status != 200 {
		s.t.Fatalf("status %d, %v:\n%s", a.status, err, a.body)
	}
	all, labels := samples{}, map[string][]string{}
	for name, family := range families {
		labels[name] = nil
		for _, m := range family.GetMetric() {
			key := strings.TrimPrefix(name, "freedoor_")
			for _, label := range m.GetLabel() {
				key, labels[name] = key+" "+label.GetValue(), append(labels[name], label.GetName())
			}
			all[key] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return all, labels
}

func (s *service) sample(key string) float64 {
	s.t.Helper()
	all, _ := s.scrape()
	value, found := all[key]
	if !found {
		s.t.Fatalf("there is no sample %q among %q", key, slices.Sorted(maps.Keys(all)))
	}
	return value
}

// expectSamples waits for them, since what is stored may be reported from a moment ago.
func (s *service) expectSamples(want samples) {
	s.t.Helper()
	var got samples
	reached := poll(time.Minute, 50*time.Millisecond, func() bool {
		got, _ = s.scrape()
		maps.DeleteFunc(got, func(key string, _ float64) bool { _, wanted := want[key]; return !wanted })
		return maps.Equal(got, want)
	})
	if !reached {
		s.t.Fatalf("samples\n got: %v\nwant: %v", got, want)
	}
}

func TestMetricsCountRowsByOriginAndAllThatIsStored(t *testing.T) {
	const odd = "a\"b\\\n{é}"
	source, target := pair(t)
	source.exec(plainTable+"INSERT INTO shop.t SELECT n, n FROM %s; CREATE TABLE shop.%s (id INT PRIMARY KEY)", series(100), quote(odd))
	s := configured(t, `pipelines: [{name: p, from: a, to: t, tables: [shop.*]}]
schedules: [{name: nightly, cron: "@every 10h", verify: {schema: shop}}]
alerts: {hooks: {dba: {format: json, url: "`+newInbox(t, "json").url+`"}}}
log_format: json`, target, source)
	s.token = "t0ken-of-the-test"
	s.start().call("GET", "/metrics", "", "Authorization", "").problem(t, 401)
	s.expectSamples(samples{
		"pipeline_held p": 1, "state_up": 1, "stream_state p a running": 1, "stream_state p a stopped": 0, "alert_hook_up dba": 1,
		"rows_total live p shop a t": 0, "queue_keys p a": 0, "schedule_last_success_timestamp_seconds p nightly": 0,
	})

	s.must("backfill", "shop.t", "--where", "id <= 60")
	s.must("backfill", "shop.t", "--where", "id > 60", "--method", "range")
	began := float64(time.Now().Unix())
	source.exec("UPDATE shop.t SET v = 0 WHERE id <= 5; DELETE FROM shop.t WHERE id = 5; INSERT INTO shop.%s VALUES (1), (2)", quote(odd))
	source.ask("shop.t", "U", "'7'")
	source.ask("shop.t", "D", "'500'")
	source.ask("shop.t", "I", "'501'")
	source.ask("shop.none", "I", "'1'")
	s.wait()
	target.exec("DELETE FROM shop.t WHERE id IN (10, 11); INSERT INTO shop.t VALUES (900, 0)")
	s.cli("schedules", "run", "nightly")
	s.verify(0, "shop.t", "--where", "id > 20 AND id < 30") // which says nothing of the other rows
	s.expectSamples(samples{"differences p shop a t": 3, "differences_found p shop a t": 3, "jobs verification p done": 2})
	s.must("jobs", "repair", "3")
	s.expectSamples(samples{
		"rows_total backfill p shop a t": 100, "rows_total live p shop a t": 6, "rows_total door p shop a t": 2, "rows_total repair p shop a t": 3,
		"rows_total live p shop a " + odd: 2, "rejects p not_in_source a": 1, "rejects p unknown_table a": 1,
		"differences p shop a t": 0, "jobs backfill p done": 2, "job_failures p": 0,
	})
	eventually(t, "the schedule's success is reported", func() bool { return s.sample("schedule_last_success_timestamp_seconds p nightly") > 0 })
	for key, later := range map[string]float64{
		"table_last_change_timestamp_seconds p shop a t": 0, "schedule_last_success_timestamp_seconds p nightly": 0,
		"schedule_overdue_timestamp_seconds p nightly": 20 * 3600,
	} {
		if at := s.sample(key) - later; at < began-1 || at > float64(time.Now().Unix()+1) {
			t.Errorf("%s is %.0f s after the changes", key, at+later-began)
		}
	}

	lock := target.session()
	defer lock.end()
	lock.exec("LOCK TABLES shop.t WRITE")
	source.exec(askSQL("shop.t", "U", "id", "shop.t WHERE id > 90"))
	s.expectSamples(samples{"queue_keys p a": 10, "queue_chunks p a": 1})
	lock.exec("UNLOCK TABLES")
	s.expectSamples(samples{"queue_keys p a": 0, "rows_total door p shop a t": 12})

	target.exec("DELETE FROM shop.t WHERE id = 1")
	s.verify(1, "shop.t")
	s.expectSamples(samples{"table_incomplete p differences shop a t": 1})

	_, labels := s.scrape()
	labels["freedoor_conflicts_total"] = nil // only a two-way pair has it, and its tests read it
	// The tests of spot checks read these two.
	labels["freedoor_table_drifted"] = labels["freedoor_differences"]
	labels["freedoor_spot_checked_rows_total"] = labels["freedoor_differences"]
	expectOnlyRealMetrics(t, labels)
	for typed, want := range map[string]string{
		"status --pipeline ": "p", "verify --source ": "a", "backfill sh": "shop.t", "schedules run ": "nightly", "jobs repair 3": "3\tverification, done",
		"jobs --state f": "queued running paused done failed cancelled", "run --log-format ": "text json", "run --state ": "", "alerts test -c " + s.args[1] + " ": "dba",
	} {
		offered, _, _ := strings.Cut(s.must(append([]string{"__complete"}, strings.Split(typed, " ")...)...), ":4\n")
		if offered = strings.TrimSpace(strings.ReplaceAll(offered, "\n", " ")); offered != want {
			t.Errorf("after %q the shell offers %q, want %q", typed, offered, want)
		}
	}
	mentions(t, s.edit("dba:", "ops:").must("reload"), "alerts")
	s.expectSamples(samples{"alert_hook_up ops": 1})
	s.stop()
	mentions(t, logOf(t, s), "INFO following p/a\n", "INFO ended")
}

// logOf expects every line of the log to be JSON, and returns the level, message and stream of each.
func logOf(t *testing.T, s *service) (text string) {
	t.Helper()
	for line := range strings.Lines(s.log.String()) {
		var record struct {
			Time               time.Time
			Level, Msg, Stream string
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Time.IsZero() {
			t.Errorf("a line of the log is no record (%v): %s", err, line)
		}
		text += fmt.Sprintln(record.Level, record.Msg, record.Stream)
	}
	return text
}

func TestARefusedStartIsLoggedAsJSON(t *testing.T) {
	source, target := pair(t)
	s := withURLs(t, "mysql://nobody:wrong@"+source.Addr(), target.URL(), "--tables", "shop.*", "--log-format", "json")
	s.refusesToRun(`"cure":"`, "not started")
	mentions(t, logOf(t, s), "ERROR cannot run")
	s.refused([]string{"run", "--log-format", "xml"}, "--log-format", "json, text")
}

var (
	metricUse = regexp.MustCompile(`\b((?:freedoor|process|go)_\w+)(?:\{([^}]*)\})?`)
	labelUse  = regexp.MustCompile(`(\w+)=~?\\?"`)
)

// expectOnlyRealMetrics holds the rules, the dashboard and the manual to a scrape that has every metric.
func expectOnlyRealMetrics(t *testing.T, labels map[string][]string) {
	t.Helper()
	for _, path := range []string{"deploy/prometheus/rules.yml", "deploy/prometheus/rules_test.yml", "deploy/grafana/dashboard.json", "docs/reference/monitoring.md"} {
		text, err := os.ReadFile("../" + path)
		uses := metricUse.FindAllStringSubmatch(string(text), -1)
		if len(uses) == 0 {
			t.Errorf("%s names no metric: %v", path, err)
		}
		for _, use := range uses {
			have, exists := labels[use[1]]
			if !exists {
				t.Errorf("%s names %s, which is no metric", path, use[1])
			}
			for _, label := range labelUse.FindAllStringSubmatch(use[2], -1) {
				if !slices.Contains(append(have, "job", "instance"), label[1]) {
					t.Errorf("%s gives %s the label %s, which it does not have", path, use[1], label[1])
				}
			}
		}
		for name := range labels {
			if strings.HasPrefix(path, "docs") && strings.HasPrefix(name, "freedoor_") && !strings.Contains(string(text), "`"+name+"`") {
				t.Errorf("%s lacks %s", path, name)
			}
		}
	}
}

func TestLagIsTrueWhenIdleInAHugeTransactionAndBehindANewFile(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE shop.wide (id INT PRIMARY KEY, pad MEDIUMTEXT); INSERT INTO shop.t VALUES (1, 1)")
	way := networkTo(t, source)
	s := followOver(t, way.url(), target.URL(), "shop.*")
	lag := func() float64 { return s.sample("lag_seconds default source") }
	expectLag := func(when string, committed time.Time) {
		t.Helper()
		least, got, most := time.Since(committed).Seconds()-0.3, lag(), time.Since(committed).Seconds()+2
		if got < least || got > most {
			t.Errorf("%s, the lag is %.1f s, want %.1f to %.1f", when, got, least, most)
		}
	}
	source.exec("UPDATE shop.t SET v = 2")
	s.wait()
	letClockAdvance(3500 * time.Millisecond)
	if got := lag(); got > 1 {
		t.Errorf("with an idle source, the lag is %.1f s", got)
	}

	// The first parts of the transaction are written, and the rest does not come.
	huge := source.session()
	defer huge.end()
	huge.exec("BEGIN; INSERT INTO shop.wide SELECT n, REPEAT('x', 100000) FROM %s", series(160))
	way.stallAfter(10 << 20)
	huge.exec("COMMIT")
	committed := time.Now()
	eventually(t, "the stream stalls", way.stalled)
	letClockAdvance(1500 * time.Millisecond)
	expectLag("inside a huge transaction", committed)
	s.expectSamples(samples{"rows_total live default shop source wide": 0})
	way.release()
	s.wait()
	s.expectSamples(samples{"rows_total live default shop source wide": 160, "lag_seconds default source": 0})

	// The head of a file has no time of its own, and comes first in the batch that waits.
	// The marks of the last wait are read again in that batch, but they are no change that the target lacks.
	s.wait()
	s.must("pause")
	letClockAdvance(2500 * time.Millisecond)
	source.exec("FLUSH BINARY LOGS; FLUSH BINARY LOGS; DELETE FROM shop.wide WHERE id = 1")
	committed = time.Now()
	lock := target.session()
	defer lock.end()
	lock.exec("BEGIN; SELECT id FROM shop.wide WHERE id = 1 FOR UPDATE")
	letClockAdvance(2 * time.Second)
	s.must("resume")
	eventually(t, "the delete waits", func() bool {
		return target.number("SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'DELETE%wide%'") > 0
	})
	expectLag("behind a new file", committed)
}
