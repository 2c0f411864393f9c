package integration

import (
	"fmt"
	"testing"
)

// A server before MySQL 8.0 or MariaDB 10.8 forgets DESC, and then passes too.
func TestKeysOfMixedDirectionsAreReadAboutAsOftenAsOthers(t *testing.T) {
	const columns = "(t INT, s VARCHAR(9), n INT, v INT, PRIMARY KEY (%s))"
	// The first table of each schema sets its standard. Those of masked are verified row by row, in smaller steps.
	cases := []struct {
		schema, table, onSource, onTarget, values string
		rows                                      int
	}{
		{"shop", "a", "t, n", "t, n", "n DIV 100, '', n", 42000},
		{"shop", "one_group", "t, n DESC", "t, n DESC", "1, '', n", 42000},
		{"shop", "three", "t, s DESC, n", "t DESC, s DESC, n", "n % 3, ELT(1 + n % 5, 'a', 'A', 'b', 'B', 'c'), n", 42000},
		{"shop", "groups", "t DESC, n", "t, n DESC", "n DIV 3000, '', n", 42000},
		{"masked", "a", "t, n", "t, n", "n DIV 100, '', n", 15000},
		{"masked", "small_groups", "t DESC, n", "t, n DESC", "n DIV 70, '', n", 15000},
	}
	source, target := pair(t)
	for _, side := range []*server{source, target} {
		side.exec("CREATE DATABASE shop; CREATE DATABASE masked")
	}
	for _, c := range cases {
		table := c.schema + "." + c.table
		source.exec("CREATE TABLE %s "+columns+"; INSERT INTO %[1]s SELECT %[3]s, n FROM %[4]s", table, c.onSource, c.values, series(c.rows))
		target.exec("CREATE TABLE %s "+columns, table, c.onTarget)
	}
	s := configured(t, `pipelines: [{name: p, from: [a], to: t, spot_checks: false, tables: [{match: "shop.*"}, {match: "masked.*", filter: "v > 0"}]}]`, target, source).start()
	standard := map[string]int{}
	for _, c := range cases {
		table := c.schema + "." + c.table
		measure := func(what string, args ...string) {
			before := source.rowsRead() + target.rowsRead()
			s.must(append(args, table)...)
			read := source.rowsRead() + target.rowsRead() - before
			t.Logf("%s of %s read %d", what, table, read)
			if c.table == "a" {
				standard[what] = read
			}
			if read > standard[what]*7/4 {
				t.Errorf("%s of %s read %d rows, and of an ascending table %d", what, table, read, standard[what])
			}
		}
		measure("range", "backfill", "--method=range")
		expectEqual(t, source, target, table)
		measure("verify", "verify")
		target.exec("DELETE FROM %s WHERE n %% 7 = 1", table)
		measure("buffer", "backfill", "--method=buffer")
		expectEqual(t, source, target, table)
		target.exec("DELETE FROM %s WHERE n %% 1000 = 1; INSERT INTO %[1]s VALUES (1, 'b', -1, 1), (99999, 'b', 1, 1)", table)
		if j := s.verify(0, table, "--repair"); j.RowsDone != c.rows || j.Repaired != c.rows/1000+2 {
			t.Errorf("of %s, %d rows were compared and %d repaired", table, j.RowsDone, j.Repaired)
		}
	}
}

// Every release has stored the last key of a walk in ascending order, whatever the index's own.
func TestAStoredWalkThroughADescendingKeyGoesOnUpward(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (t INT, n INT, PRIMARY KEY (t, n DESC)); INSERT INTO shop.t SELECT n DIV 100, n FROM %s", series(300))
	s := follow(t, source, target, "shop.*")
	id := s.backfill(`{"schema": "shop", "method": "range", "max_rows_per_second": 1}`).ID
	s.until(id, "has rows", func(j jobStatus) bool { return j.RowsDone > 0 })
	s.stop()
	target.exec("UPDATE retl.retl_job_table SET walk = JSON_SET(walk, '$.after', TO_BASE64(CONCAT(CHAR(1), '1', '150')));" +
		"DELETE FROM retl.retl_chunk; DELETE FROM shop.t; INSERT INTO shop.t VALUES (0, 1)")
	s.start().must("jobs", "pace", fmt.Sprint(id), "--max-rows-per-second", "0")
	s.finished(id)
	target.expect("SELECT MIN(n), MAX(n), COUNT(*) FROM shop.t WHERE n > 1", "151 300 150")
}

// The narrow rows come first, so the read that meets the wide ones asks for too many, and is cut short.
func TestWideRowsUnderADescendingKeyAreAllCopied(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (t INT, n INT, body LONGTEXT, PRIMARY KEY (t, n DESC));"+
		"INSERT INTO shop.t SELECT n DIV 50, n, REPEAT('x', IF(n BETWEEN 70 AND 110, 300000, 1)) FROM %s", series(160))
	s := follow(t, source, target, "shop.*")
	if j := s.finished(s.backfill(`{"schema": "shop", "method": "range"}`).ID); j.RowsDone != 160 {
		t.Errorf("%d rows were copied", j.RowsDone)
	}
	expectEqual(t, source, target, "shop.t")
}
