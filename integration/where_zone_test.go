package integration

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

// chosenBy returns the ids that the server itself selects in a zone.
func (s *server) chosenBy(zone, where string) string {
	s.t.Helper()
	conn := s.session()
	defer conn.end()
	conn.exec("SET time_zone = '" + zone + "'")
	var ids string
	query := "SELECT COALESCE(GROUP_CONCAT(id ORDER BY id SEPARATOR ', '), '') FROM shop.t WHERE " + where
	if err := conn.QueryRowContext(s.t.Context(), query).Scan(&ids); err != nil || ids == "" {
		s.t.Fatalf("%s selects %q: %v", where, ids, err)
	}
	return ids
}

// script returns the SQL of a dry run.
func (s *service) script(request string) string {
	s.t.Helper()
	return decoded[struct{ SQL string }](s.t, s.call("POST", "/v1/backfills", `{"dry_run": true, `+request+`}`), 200).SQL
}

func TestWhereRunsInTheSourcesZone(t *testing.T) {
	source, target := pair(t) // at +08:00 and -05:00
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, at DATETIME, ts TIMESTAMP(3) NULL, unix INT);
		INSERT INTO shop.t SELECT n, NOW() - INTERVAL n * 60 - 30 MINUTE, NOW() - INTERVAL n * 60 - 30 MINUTE, 1714564800 + n * 3600 FROM %s;
		SET sql_mode = ''; INSERT INTO shop.t VALUES (31, '2024-05-02 03:00', '2024-05-02 03:00:00.5', NULL), (32, NULL, 0, 0), (33, NULL, NULL, 0)`,
		series(30))
	s := follow(t, source, target, "shop.*")
	const ids = "SELECT id FROM shop.t ORDER BY id"
	for i, where := range []string{
		"at >= NOW() - INTERVAL 2 HOUR",
		"ts >= NOW() - INTERVAL 2 HOUR",
		"ts = '2024-05-02 03:00:00.500' OR ts IS NULL",
		"DATE(ts) = '2024-05-02' OR ts = 0",
		"ts = at",
		"UNIX_TIMESTAMP(at) > UNIX_TIMESTAMP() - 7200 AND UNIX_TIMESTAMP(ts) > UNIX_TIMESTAMP() - 3600",
		"FROM_UNIXTIME(unix) BETWEEN '2024-05-02' AND '2024-05-02 02:00' OR FROM_UNIXTIME(unix, '%H') = '08'",
	} {
		target.exec("TRUNCATE shop.t")
		s.must("backfill", "shop.t", "--where", where, "--method", []string{"buffer", "range"}[i%2])
		if got, want := target.text(ids), source.chosenBy("+08:00", where); got != want {
			t.Errorf("%s copies %s, want %s", where, got, want)
		}
	}

	const recent = "at >= NOW() - INTERVAL 2 HOUR"
	target.exec("TRUNCATE shop.t")
	source.exec(s.script(`"schema": "shop", "where": "` + recent + `"`))
	s.wait()
	target.expect(ids, "1, 2")

	target.exec("TRUNCATE shop.t")
	s.must("backfill", "shop.t", "--where", recent, "--time-zone", "Asia/Kathmandu")
	target.expect(ids, source.chosenBy("+05:45", recent))
	s.refused([]string{"verify", "shop.t", "--where", recent, "--time-zone", "Mars/Olympus"}, "time_zone", "+08:00")

	// The target's rows are chosen in the source's zone too, where only the first of these is on May 2.
	s.must("backfill", "shop.t")
	target.exec("SET time_zone = '+08:00'; INSERT INTO shop.t (id, ts) VALUES (41, '2024-05-02 00:30'), (42, '2024-05-03 00:30')")
	target.exec("DELETE FROM shop.t WHERE id IN (5, 31)")
	j := s.verify(1, "shop.t", "--where", "DATE(ts) = '2024-05-02'")
	s.expectDifferences(j.ID, "shop.t 31 missing", "shop.t 41 extra")
}

// The source's zone is its host's, which has daylight saving. No server has zone tables.
func TestWhereIsExactWhenTheClocksGoBack(t *testing.T) {
	target := sharedServer(t, "target")
	t.Setenv("TZ", "PST8PDT,M3.2.0,M11.1.0")
	source := ownServer(t, testserver.Options{Args: thrifty})
	// A row every 20 minutes, from 00:00 of the night in which 01:00 to 02:00 comes twice, and one in summer.
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.t (ts TIMESTAMP NOT NULL DEFAULT '2000-01-01' PRIMARY KEY, id INT);
		SET time_zone = '+00:00'; INSERT INTO shop.t SELECT '2024-11-03 06:40' + INTERVAL n * 20 MINUTE, n FROM %s;
		INSERT INTO shop.t VALUES ('2024-07-01 08:30', 20), ('2024-12-01 08:30', 21)`, series(12))
	const where, ids = "HOUR(ts) = 1", "SELECT id FROM shop.t ORDER BY id"
	s := configured(t, fmt.Sprintf(`pipelines: [{name: p, from: a, to: t, tables: [shop.*]}]
schedules: [{name: east, cron: '@yearly', backfill: {schema: shop, where: %q, time_zone: America/Denver}}]`, where), target, source).start()

	s.must("backfill", "shop.t", "--where", where, "--max-rows-per-second", "20")
	target.expect(ids, source.chosenBy("SYSTEM", where))
	s.verify(0, "shop.t", "--where", where)
	if found := s.verify(1, "shop.t", "--repair=false").Differences; found.Changed+found.Extra > 0 {
		t.Errorf("the copied rows are not exact: %+v", found)
	}

	for _, where := range []string{
		"HOUR(FROM_UNIXTIME(UNIX_TIMESTAMP(ts))) = 1",
		"UNIX_TIMESTAMP(ts) = UNIX_TIMESTAMP(CAST(ts AS DATETIME)) AND HOUR(ts) <> 1",
	} {
		target.exec("TRUNCATE shop.t")
		s.must("backfill", "shop.t", "--where", where)
		target.expect(ids, source.chosenBy("SYSTEM", where))
	}

	target.exec("TRUNCATE shop.t")
	s.finished(decoded[jobStatus](t, s.call("POST", "/v1/schedules/east/run", ""), 202).ID)
	target.expect(ids, "1, 2, 3, 4, 5, 6, 21")
}

func TestAJobKeepsItsClockAndAnOlderOneStaysInUTC(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, ts TIMESTAMP NULL);
		INSERT INTO shop.t VALUES (1, '2024-05-02 03:00'), (2, '2024-05-03 03:00'), (3, NOW())`)
	s := follow(t, source, target, "shop.*")
	// again runs a job anew from what is stored of it, after an edit.
	again := func(where, edit string) string {
		id := s.finished(s.backfill(`{"schema": "shop", "where": ` + strconv.Quote(where) + `}`).ID).ID
		target.exec(`TRUNCATE shop.t; UPDATE retl.retl_job_table SET state = 'queued', walk = '{}', walked = 0 WHERE job_id = %d;
			UPDATE retl.retl_job SET state = 'queued', spans = %s WHERE id = %[1]d`, id, edit)
		s.finished(id)
		return target.text("SELECT id FROM shop.t")
	}
	if got := again("DATE(ts) = '2024-05-02'", "'{}'"); got != "2" { // as the last release stored it
		t.Errorf("a job with no clock copies %q, want the row of May 2 in UTC", got)
	}
	const then = `'{"clocks": [{"source": "source", "time_zone": "+08:00", "now": "2024-05-01T20:00:00Z"}]}'`
	if got := again("DATE(ts) = CURDATE()", then); got != "1" {
		t.Errorf("a job that was ordered on May 2 copies %q, want that day's row", got)
	}
}
