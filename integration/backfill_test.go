package integration

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestAWholeSchemaIntoAnEmptyTarget(t *testing.T) {
	for _, method := range []string{"buffer", "range"} {
		t.Run(method, func(t *testing.T) {
			source, target := pair(t)
			source.exec(`CREATE DATABASE shop; USE shop; SET foreign_key_checks = 0;
				CREATE TABLE staff (id INT PRIMARY KEY, team INT NOT NULL, boss INT, FOREIGN KEY (team) REFERENCES team (id), FOREIGN KEY (boss) REFERENCES staff (id));
				CREATE TABLE team (id INT PRIMARY KEY, head INT NOT NULL, name VARCHAR(9), loud VARCHAR(9) AS (UPPER(name)), size INT AS (LENGTH(name)) STORED,
					FOREIGN KEY (head) REFERENCES staff (id));
				CREATE TABLE nothing (id INT PRIMARY KEY); CREATE TABLE sparse (id BIGINT PRIMARY KEY); CREATE TABLE `+"`a.b c`"+` (id INT PRIMARY KEY);
				CREATE VIEW heads AS SELECT head FROM team;
				CREATE TRIGGER exclaim BEFORE INSERT ON team FOR EACH ROW SET NEW.name = CONCAT(NEW.name, '!');
				INSERT INTO staff VALUES (1, 2, 2), (2, 1, 1); INSERT INTO team (id, head, name) VALUES (1, 1, 'a'), (2, 2, 'b');
				INSERT INTO `+"`a.b c`"+` VALUES (1); INSERT INTO sparse SELECT (n - 12500) * 700000000000000 FROM %s`, series(25000))
			s := follow(t, source, target, "shop.*")
			if j := s.finished(s.backfill(fmt.Sprintf(`{"schema": "shop", "method": %q}`, method)).ID); j.RowsDone != 25005 || len(j.Tables) != 5 {
				t.Errorf("the job ended as %+v", j)
			}
			// No wait: done means on the target.
			expectEqual(t, source, target, "shop.staff", "shop.team", "shop.nothing", "shop.sparse", "shop.a.b c")
			target.expect("SELECT COUNT(*) FROM information_schema.referential_constraints WHERE constraint_schema = 'shop'", "3")
		})
	}
}

func TestKeysThatPKDataCannotCarryGoByRange(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE retl; CREATE TABLE retl.retl_buffer (ID BIGINT AUTO_INCREMENT PRIMARY KEY, TABLE_ID INT NOT NULL, FULL_NAME VARCHAR(512),
			TYPE CHAR(1) NOT NULL, PK_DATA VARCHAR(256) NOT NULL, GMT_CREATE TIMESTAMP NULL, GMT_MODIFIED TIMESTAMP NULL) CHARSET utf8;
		CREATE DATABASE shop; USE shop;
		CREATE TABLE bin (id BINARY(16) PRIMARY KEY); INSERT INTO bin SELECT UNHEX(LEFT(SHA2(n, 256), 32)) FROM %s;
		CREATE TABLE fits (id VARCHAR(400) PRIMARY KEY); INSERT INTO fits SELECT UUID() FROM %[1]s; INSERT INTO fits VALUES (REPEAT('中', 256));
		CREATE TABLE long_ LIKE fits; INSERT INTO long_ SELECT * FROM fits; INSERT INTO long_ VALUES (REPEAT('z', 257));
		CREATE TABLE one LIKE fits; INSERT INTO one VALUES (CONCAT('a', CHAR(1 USING utf8mb4), 'b')), ('c');
		CREATE TABLE smile LIKE fits; INSERT INTO smile VALUES ('😀'), ('c')`, series(12000))
	s := follow(t, source, target, "shop.*")
	const want = "shop.bin range true, shop.fits buffer false, shop.long_ range true, shop.one range true, shop.smile range true"
	for _, j := range []jobStatus{
		decoded[jobStatus](t, s.call("POST", "/v1/backfills", `{"schema": "shop", "dry_run": true}`), 200), s.finished(s.backfill(`{"schema": "shop"}`).ID),
	} {
		var got []string
		for _, table := range j.Tables {
			got = append(got, fmt.Sprint(table.Table, " ", table.Method, " ", strings.Contains(table.Note, "because")))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
	expectEqual(t, source, target, "shop.bin", "shop.fits", "shop.long_", "shop.one", "shop.smile")
}

func TestADryRunsSQLRunsAsItIs(t *testing.T) {
	const rows = 60000
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (n INT, k VARCHAR(9) CHARSET latin1, PRIMARY KEY (k, n));"+
		"INSERT INTO shop.t SELECT n, 'é''\\\\' FROM %s; ANALYZE TABLE shop.t", series(rows))
	s := follow(t, source, target, "shop.*", "--key-order", "column")
	plan := decoded[struct {
		SQL       string
		RowsTotal int `json:"rows_total"`
	}](t, s.call("POST", "/v1/backfills", `{"schema": "shop", "dry_run": true}`), 200)
	if plan.RowsTotal < rows/2 || plan.RowsTotal > rows*2 || strings.Count(plan.SQL, "INSERT INTO retl.retl_buffer") != 2 {
		t.Errorf("the plan is %+v", plan)
	}
	s.wait()
	target.expect("SELECT (SELECT COUNT(*) FROM shop.t), (SELECT COUNT(*) FROM retl.retl_job)", "0 0")

	source.exec(s.must("backfill", "shop.t", "--dry-run"))
	source.expect("SELECT COUNT(*), MIN(CONCAT_WS(' ', TABLE_ID, FULL_NAME, TYPE, PK_DATA)) FROM retl.retl_buffer WHERE PK_DATA LIKE '77\x01%'", "1 0 shop.t I 77\x01é'\\")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestABackfillTakesNoRowLocks(t *testing.T) {
	const rows = 60000
	source, target, s := filledPair(t, rows)
	waits := func() string { return source.text("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_waits'") }
	before := waits()
	// A backfill that locked rows would wait for this transaction, or the writer for it.
	open := source.session()
	defer open.end()
	open.exec("BEGIN; UPDATE shop.t SET v = -1 WHERE id = %d", rows)
	writer := startLoad(t, source, 1, 0, func(_ int, random *rand.Rand) string {
		return fmt.Sprintf("UPDATE shop.t SET v = v + 1 WHERE id = %d", 1+random.IntN(rows-1))
	})
	s.must("backfill", "shop.t", "--method", "buffer")
	s.must("backfill", "shop.t", "--method", "range")
	writer.stop()
	if after := waits(); after != before || writer.done.Load() < 20 {
		t.Errorf("%s became %s, in %d writes", before, after, writer.done.Load())
	}
	open.exec("COMMIT")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestWhereAndWrongSelections(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, name VARCHAR(9), day DATE); CREATE TABLE shop.outside (id INT PRIMARY KEY);"+
		"INSERT INTO shop.t SELECT n, IF(n = 5, 'it''s ?\\\\', 'x'), '2024-01-01' + INTERVAL n DAY FROM %s", series(100))
	s := follow(t, source, target, "shop.t")
	for _, method := range []string{"buffer", "range"} {
		target.exec("DELETE FROM shop.t")
		s.must("backfill", "shop.t", "--method", method, "--where", `name = 'it''s ?\\' OR (day + INTERVAL 1 DAY BETWEEN DATE '2024-01-09' AND "2024-01-10") -- comment`)
		target.expect("SELECT id FROM shop.t", "5, 7, 8")
	}
	mentions(t, s.call("GET", "/v1/pipelines/default/tables", "").body, `"last_backfilled":null`)

	for body, want := range map[string]string{
		`{"schema": "nosuch"}`:                        "nosuch.* matches no table of default/source (1 table)",
		`{"tables": ["shop.t", "shop.typo"]}`:         "shop.typo matches no table",
		`{"tables": ["shop.outside"]}`:                "outside pipeline default",
		`{"tables": ["shop"]}`:                        "shop.*",
		`{"schema": "shop'; DROP DATABASE shop; --"}`: "matches no table",
		`{}`:                                         "either a schema or tables",
		`{"schema": "shop", "pipeline": "p"}`:        "there is default",
		`{"schema": "shop", "source": "b"}`:          "there is source",
		`{"schema": "shop", "method": "dump"}`:       "method",
		`{"schema": "shop", "metod": "range"}`:       "metod",
		`{"schema": "shop", "hours": "1:00-2:00 X"}`: "time zone",
	} {
		s.call("POST", "/v1/backfills", body).problem(t, 422, want)
	}
	for where, want := range map[string]string{
		"id IN (SELECT 1)": "subquery", "1; DROP TABLE shop.t": "second statement", "SLEEP(9)": "side effects", "1) OR (1": "one SQL expression",
		"nosuch = 1": "shop.t does not have", "LEFT(name) = 1": "refuses", "name COLLATE latin1_bin = 'x'": "refuses",
	} {
		s.call("POST", "/v1/backfills", `{"schema": "shop", "where": `+strconv.Quote(where)+`}`).problem(t, 422, want)
	}
	target.expect("SELECT COUNT(*) FROM retl.retl_job", "2")
}

func TestRequestsForChosenKeys(t *testing.T) {
	source, target := pair(t)
	const table = "CREATE DATABASE shop; CREATE TABLE shop.t (id BINARY(3), name VARCHAR(9) CHARSET latin1, at TIMESTAMP NOT NULL DEFAULT '2000-01-01', PRIMARY KEY (name, id, at));"
	source.exec(table + "INSERT INTO shop.t VALUES (x'AB01', 'é,', '2024-03-01 08:00:00'), (x'01', 'unasked', '2024-03-01 08:00:00')")
	target.exec(table + "INSERT INTO shop.t VALUES (x'FF', 'stale', FROM_UNIXTIME(1709251200))")
	s := follow(t, source, target, "shop.t")
	key := func(id, name string) string {
		return fmt.Sprintf(`{"id": %q, "NAME": %q, "at": "2024-03-01 00:00:00"}`, id, name)
	}
	s.must("request", "shop.t", "--key", `id=qwE=,"name=é,",at=2024-03-01 00:00:00`)
	decoded[struct{}](t, s.call("POST", "/v1/requests", `{"table": "shop.t", "type": "d", "keys": [`+key("/wAA", "STALE")+`]}`), 202)
	decoded[struct{}](t, s.call("POST", "/v1/requests", `{"table": "shop.t", "type": "U", "keys": [`+key("AAAA", "ü")+`]}`), 202)
	for keys, want := range map[string]string{
		key("AQ==", "unasked") + "," + key("!", "x"): "keys[1]", key("AQ==", "中"): "no value of its type", `{"id": "AQ=="}`: "name, id, at", "": "keys",
	} {
		s.call("POST", "/v1/requests", `{"table": "shop.t", "keys": [`+keys+`]}`).problem(t, 422, want)
	}
	s.call("POST", "/v1/requests", `{"table": "shop.x", "keys": [{"id": "1"}]}`).problem(t, 422, "no pipeline has the table shop.x")
	s.wait()
	target.expect("SELECT HEX(id), name FROM shop.t", "AB0100 é,")
	s.expectRejects("not_in_source shop.t ü\x01AAAA\x012024-03-01 00:00:00")
	source.expect("SELECT COUNT(*) FROM retl.retl_buffer", "0")
}

func TestAJobsBufferRowsAreOnlyForItsPipeline(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	s := configured(t, `pipelines:
  - {name: one, from: [a], to: t, tables: [{match: shop.t, into: one.t}]}
  - {name: two, from: [a], to: t, tables: [{match: shop.t, into: two.t}]}`, target, source).start()
	s.refused([]string{"backfill", "shop.t"}, "one and two", "name one as pipeline")
	s.must("backfill", "shop.t", "--pipeline", "two")
	s.wait()
	target.expect("SELECT (SELECT COUNT(*) FROM one.t), (SELECT COUNT(*) FROM two.t)", "0 1")
	s.expectRejects()
}

func TestRowsTypedByHandArePurgedOnlyUnderARetention(t *testing.T) {
	source, target, s := filledPair(t, 2)
	source.exec(askSQL("shop.t", "I", "id", "shop.t") + "; UPDATE retl.retl_buffer SET GMT_MODIFIED = NOW() - INTERVAL 4 DAY WHERE PK_DATA = '1'")
	s.must("backfill", "shop.t")
	s.stop()
	source.expect("SELECT PK_DATA FROM retl.retl_buffer", "1, 2")
	s.withFile(fmt.Sprintf("listen: %s\nsources: {source: {url: %q, buffer_retention: 3d}}\ntargets: {t: {url: %q}}\npipelines: [{name: default, from: source, to: t, tables: [shop.*]}]",
		s.address, source.URL(), target.URL())).start()
	eventually(t, "the old row is purged", func() bool { return source.text("SELECT PK_DATA FROM retl.retl_buffer") == "2" })
}

func TestAKeyThatMovesBehindABackfillArrives(t *testing.T) {
	for _, method := range []string{"buffer", "range"} {
		t.Run(method, func(t *testing.T) {
			source, target, s := filledPair(t, 9000)
			id := s.backfill(fmt.Sprintf(`{"schema": "shop", "method": %q, "max_rows_per_second": 100}`, method)).ID
			s.until(id, "is under way", func(j jobStatus) bool { return j.RowsDone > 0 })
			source.exec("UPDATE shop.t SET id = 0 WHERE id = 9000")
			s.must("jobs", "pace", fmt.Sprint(id), "--max-rows-per-second", "0")
			s.finished(id)
			s.wait()
			expectEqual(t, source, target, "shop.t")
		})
	}
}

func TestABackfillLeavesNoBufferRowWhereIDsGoInSteps(t *testing.T) {
	source, target := pair(t)
	t.Cleanup(func() { source.exec("SET GLOBAL auto_increment_increment = 1") })
	source.exec("SET GLOBAL auto_increment_increment = 3;"+plainTable+"INSERT INTO shop.t SELECT n, n FROM %s", series(500))
	s := follow(t, source, target, "shop.*")
	source.ask("shop.t", "U", "1")
	s.finished(s.backfill(`{"schema": "shop", "method": "buffer"}`).ID)
	expectEqual(t, source, target, "shop.t")
	source.expect("SELECT TABLE_ID, PK_DATA FROM retl.retl_buffer", "0 1")
}
