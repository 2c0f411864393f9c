package integration

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheDefaultMethodGoesByTheJobsSizeAndByOtter(t *testing.T) {
	source, target := pair(t)
	// The statistics of shop.big stay those of an empty table.
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE big (id INT PRIMARY KEY, v INT, KEY (v)) /*!50606 STATS_PERSISTENT = 1 STATS_AUTO_RECALC = 0 */;
		CREATE TABLE one (id INT PRIMARY KEY); CREATE TABLE otter LIKE one; ANALYZE TABLE big;
		INSERT INTO one VALUES (1); INSERT INTO otter VALUES (1); INSERT INTO big SELECT n, n FROM %s; FLUSH TABLES`, series(100_000))
	s := configured(t, "pipelines: [{name: p, from: [a], to: t, tables: [{match: shop.otter, key_order: column}, {match: shop.big}, {match: shop.one}]}]", target, source).start()
	methods := func(j jobStatus) string {
		var all []string
		for _, table := range j.Tables {
			all = append(all, table.Method)
		}
		return strings.Join(all, " ")
	}
	for request, want := range map[string]string{
		`"tables": ["shop.big"]`:               "buffer",
		`"schema": "shop"`:                     "range range buffer",
		`"schema": "shop", "method": "auto"`:   "range range buffer",
		`"schema": "shop", "method": "buffer"`: "buffer buffer buffer",
		`"schema": "shop", "method": "range"`:  "range range range",
	} {
		j := s.backfill(`{"max_rows_per_second": 1, ` + request + "}")
		s.must("jobs", "cancel", fmt.Sprint(j.ID))
		if methods(j) != want {
			t.Errorf("%s goes by %s, want %s", request, methods(j), want)
		}
	}
	mentions(t, s.must("backfill", "shop.*", "--dry-run"), `A job would copy "shop.big" by range`, "'shop.big', 'I'", "'shop.one', 'I'", "'shop.otter', 'I'")

	source.exec("INSERT INTO shop.big VALUES (0, 0); ANALYZE TABLE shop.big")
	if j := s.finished(s.backfill(`{"tables": ["shop.big"], "where": "v < 50"}`).ID); methods(j) != "buffer" {
		t.Errorf("fifty rows of a large table go by %s", methods(j))
	}
	id := s.backfill(`{"tables": ["shop.big"], "max_rows_per_second": 1}`).ID
	s.must("jobs", "pause", fmt.Sprint(id))
	source.exec("TRUNCATE shop.big; INSERT INTO shop.big VALUES (7, 7)")
	s.must("jobs", "pace", fmt.Sprint(id), "--max-rows-per-second", "0")
	s.must("jobs", "resume", fmt.Sprint(id))
	s.finished(id)
	mentions(t, s.must("jobs", fmt.Sprint(id)), "METHOD", "range")
}
