package integration

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

type difference struct {
	Table, Kind string
	Key         map[string]string
	Columns     []struct {
		Name           string
		Source, Target *string
	}
	Repaired bool
}

// verify runs the command, expects an exit code, and returns its job.
func (s *service) verify(code int, args ...string) jobStatus {
	s.t.Helper()
	if out, got := s.cli(append([]string{"verify"}, args...)...); got != code {
		s.t.Fatalf("verify %s: exit code %d, want %d\n%s", args, got, code, out)
	}
	return decoded[page[jobStatus]](s.t, s.call("GET", "/v1/jobs?limit=1", ""), 200).Items[0]
}

func (s *service) differences(id int) (all []difference) {
	s.t.Helper()
	for cursor := new("0"); cursor != nil; {
		p := decoded[page[difference]](s.t, s.call("GET", fmt.Sprintf("/v1/jobs/%d/differences?limit=1000&cursor=%s", id, *cursor), ""), 200)
		all, cursor = append(all, p.Items...), p.Next
	}
	return all
}

// expectDifferences compares each difference's table, key values, kind and, if changed, columns.
func (s *service) expectDifferences(id int, want ...string) {
	s.t.Helper()
	var got []string
	for _, d := range s.differences(id) {
		line := d.Table
		for _, column := range slices.Sorted(maps.Keys(d.Key)) {
			line += " " + d.Key[column]
		}
		line += " " + d.Kind
		for _, c := range d.Columns {
			if d.Kind == "changed" {
				line += " " + c.Name
			}
		}
		got = append(got, line)
	}
	slices.Sort(got)
	expectSameRows(s.t, "differences, taking the expected ones as the source", slices.Sorted(slices.Values(want)), got)
}

// damages change a column as little as can be.
var damages = map[string][]string{
	"i": {"i + 1", "NULL"}, "u": {"u - 1"}, "d": {"d + 0.000000000000000001"}, "f": {"16777214"}, "dbl": {"0.30000000000000004e0"},
	"bits": {"bits + 1"}, "y": {"0"}, "day": {"'2024-00-16'"}, "tm": {"'00:00:00.25'"}, "dt": {"dt + INTERVAL 1 MICROSECOND"}, "ts": {"ts + INTERVAL 1 HOUR"},
	"name": {"UPPER(name)", "CONCAT(name, ' ')", "'kít'"}, "blank": {"NULL", "x'00'"}, "none": {"''", "'N'", "'NULL'"}, "e": {"'1'"}, "s": {"''"},
	"body": {"CONCAT(LEFT(body, 999), 'y')"}, "j": {`'{"a": "1"}'`, "'null'"}, "g": {"POINT(1, 2.0000000001)"},
}

const everyType = `(id INT PRIMARY KEY, busy INT, i INT, u BIGINT UNSIGNED, d DECIMAL(36,18), f FLOAT, dbl DOUBLE, bits BIT(9), y YEAR, day DATE, tm TIME(2),
	dt DATETIME(6), ts TIMESTAMP NULL, name VARCHAR(9) COLLATE utf8mb4_general_ci, blank VARBINARY(9), none VARCHAR(9), e ENUM('0','1'), s SET('a','b'), body TEXT, j JSON, g GEOMETRY)`

const everyValue = `0, 0, 18446744073709551615, 123456789012345678.1, 16777215, 0.3, 1, 2024, '2024-00-15', '-00:00:00.25',
	'2024-01-05', '2024-03-01 08:00:00', 'kit', '', NULL, '0', 'a', REPEAT('x', 1000), '{"a": 1}', POINT(1, 2)`

func TestVerifyFindsExactlyTheDamageUnderWrites(t *testing.T) {
	const rows = 12001
	source, target := pair(t)
	source.exec("SET sql_mode = ''; CREATE DATABASE shop; CREATE TABLE shop.t %s; INSERT INTO shop.t SELECT n, %s FROM %s;"+
		"CREATE TABLE shop.no_source (id INT PRIMARY KEY); CREATE TABLE shop.no_target (id INT PRIMARY KEY); INSERT INTO shop.no_target VALUES (1), (2)",
		everyType, everyValue, series(rows))
	s := follow(t, source, target, "shop.*")
	s.must("backfill", "shop.t", "--method", "range")
	// The writers keep to even ids, and the damage to odd ones, which they would heal.
	writers := startLoad(t, source, 2, time.Millisecond, func(_ int, random *rand.Rand) string {
		id := 2 + 2*random.IntN(rows/2)
		return []string{
			fmt.Sprintf("UPDATE shop.t SET busy = busy + 1 WHERE id = %d", id), fmt.Sprintf("DELETE FROM shop.t WHERE id = %d", id),
			fmt.Sprintf("SET sql_mode = ''; INSERT INTO shop.t VALUES (%d, %s)", id, everyValue),
		}[random.IntN(3)]
	})

	for seed := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 4))
		ids := random.Perm(rows/2 - 1)
		for i := range ids {
			ids[i] = 3 + 2*ids[i]
		}
		ids = append([]int{1, rows, 9999, 10001}, slices.DeleteFunc(ids, func(id int) bool { return id == 9999 || id == 10001 })...)
		script := []string{"SET sql_mode = ''", "INSERT INTO shop.no_source VALUES (7)", "DELETE FROM shop.no_target"}
		want := []string{"shop.no_source 7 extra", "shop.no_target 1 missing", "shop.no_target 2 missing"}
		for _, id := range []int{-5, 0, rows + 1, 1 << 30} {
			script, want = append(script, fmt.Sprintf("INSERT INTO shop.t (id) VALUES (%d)", id)), append(want, fmt.Sprintf("shop.t %d extra", id))
		}
		for _, column := range slices.Sorted(maps.Keys(damages)) {
			for _, value := range damages[column] {
				changed, deleted := ids[seed], ids[1-seed]
				ids = ids[2:]
				script = append(script, fmt.Sprintf("UPDATE shop.t SET %s = %s WHERE id = %d; DELETE FROM shop.t WHERE id = %d", column, value, changed, deleted))
				want = append(want, fmt.Sprintf("shop.t %d changed %s", changed, column), fmt.Sprintf("shop.t %d missing", deleted))
			}
		}
		target.exec(strings.Join(script, ";"))

		j := s.verify(1, "shop.*")
		s.expectDifferences(j.ID, want...)
		if found := j.Differences; found.Extra != 5 || found.Missing != found.Changed+2 || found.Changed != (len(want)-7)/2 || j.Repaired != 0 {
			t.Errorf("the job counts %+v", j)
		}
		target.expect("SELECT COUNT(*) FROM shop.no_target", "0")

		mentions(t, s.must("jobs", "repair", fmt.Sprint(j.ID)), fmt.Sprintf("%d repaired", len(want)))
		if slices.ContainsFunc(s.differences(j.ID), func(d difference) bool { return !d.Repaired }) {
			t.Error("a difference is not marked as repaired")
		}
	}
	writers.stop()
	s.wait()
	expectEqual(t, source, target, "shop.t", "shop.no_source", "shop.no_target")
	mentions(t, s.call("GET", "/v1/pipelines/default/tables", "").body, `"last_verified":"20`)
}

func TestFiftyVerificationsUnderHeavyWritesReportNothing(t *testing.T) {
	const rows = 400
	source, target := pair(t)
	source.exec(churnTable + "CREATE TABLE shop.part_0 (id INT PRIMARY KEY, v INT); CREATE TABLE shop.part_1 LIKE shop.part_0")
	s := configured(t, "pipelines: [{name: p, from: a, to: t, tables: [shop.t, {match: shop.part_*, into: shop.parts}]}]", target, source).start()
	source.exec("INSERT INTO shop.t SELECT n - 1, 'kit', 0, '' FROM %s", series(rows))
	// Each batch takes the target a while, so it is always behind.
	target.exec("CREATE TRIGGER retl.slow BEFORE INSERT ON retl.retl_position FOR EACH ROW DO SLEEP(0.01)")
	writers := churn(t, source, rows)
	startLoad(t, source, 1, time.Millisecond, func(_ int, random *rand.Rand) string {
		id := random.IntN(20)
		return fmt.Sprintf([]string{"REPLACE INTO shop.part_%d VALUES (%d, RAND() * 9)", "DELETE FROM shop.part_%d WHERE id = %d"}[random.IntN(2)], id%2, id)
	})
	for range 50 {
		writers.advance(t, 10)
		if j := s.verify(0, "shop.*"); j.RowsDone == 0 {
			t.Fatalf("the job compared nothing: %+v", j)
		}
	}
}

func TestDifferencesCannotCancelOrHide(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop;
		CREATE TABLE t (id INT PRIMARY KEY, at DATETIME, a VARCHAR(9), b VARCHAR(9)); INSERT INTO t SELECT n, '2024-01-05', 'x,', 'y' FROM %s;
		UPDATE t SET a = NULL WHERE id = 6; UPDATE t SET a = 'other' WHERE id = 8;
		CREATE TABLE cased (k VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY); INSERT INTO cased VALUES ('abc');
		CREATE TABLE narrow (k VARCHAR(9) PRIMARY KEY, v VARCHAR(9), d DECIMAL(5,1), n INT, at DATETIME, e ENUM('a','b'), s SET('a','b')) CHARSET latin1;
		INSERT INTO narrow SELECT ELT(n, 'a', 'b', 'Z', 'ä', 'é', 'ö', 'ü', '_'), '?', 1.5, 1, '2024-01-05', 'a', 'a' FROM %[1]s`, series(8))
	target.exec("CREATE DATABASE shop; CREATE TABLE shop.narrow (k VARCHAR(9) PRIMARY KEY, own INT, v TEXT, d DECIMAL(9,3), n DECIMAL(9,1), at DATETIME(3)," +
		" e VARCHAR(9), s SET('c','b','a')) COLLATE utf8mb4_bin")
	s := follow(t, source, target, "shop.*")
	s.must("backfill", "shop.*")
	target.exec("UPDATE shop.narrow SET own = 1")
	s.verify(0, "shop.*", "--max-rows-per-second", "11")

	target.exec(`USE shop; UPDATE t SET at = at + INTERVAL 1 HOUR WHERE id <= 4; UPDATE t SET a = 'x', b = ',y' WHERE id = 5; UPDATE t SET a = 'y', b = NULL WHERE id = 6;
		UPDATE t SET a = IF(id = 7, 'other', 'x,') WHERE id > 6; UPDATE cased SET k = 'ABC';
		UPDATE narrow SET v = '中' WHERE k = 'a'; UPDATE narrow SET d = 1.501 WHERE k = 'b'; UPDATE narrow SET n = 1.1 WHERE k = 'Z';
		UPDATE narrow SET at = '2024-01-05 00:00:00.001' WHERE k = 'ä'; UPDATE narrow SET e = 'c' WHERE k = 'é'; UPDATE narrow SET s = 'a,c' WHERE k = 'ö';
		INSERT INTO narrow (k) VALUES ('中'), ('y')`)
	j := s.verify(1, "shop.*", "--repair", "--max-rows-per-second", "11")
	s.expectDifferences(j.ID, "shop.t 1 changed at", "shop.t 2 changed at", "shop.t 3 changed at", "shop.t 4 changed at", "shop.t 5 changed a b", "shop.t 6 changed a b",
		"shop.t 7 changed a", "shop.t 8 changed a", "shop.cased abc changed k", "shop.narrow a changed v", "shop.narrow b changed d", "shop.narrow Z changed n",
		"shop.narrow ä changed at", "shop.narrow é changed e", "shop.narrow ö changed s", "shop.narrow 中 extra", "shop.narrow y extra")
	// No request can name a key that the source's column cannot hold.
	s.expectDifferences(s.verify(1, "shop.*").ID, "shop.narrow 中 extra")
	expectEqual(t, source, target, "shop.t", "shop.cased")
	target.expect("SELECT SUM(own) FROM shop.narrow", "8")
}

func TestEqualRangesCostOnlyTheirDigests(t *testing.T) {
	source, target, s := filledPair(t, 50000)
	s.must("backfill", "shop.t", "--method", "range")
	sent := func() (bytes int) {
		for _, server := range []*server{source, target} {
			bytes += server.status("Bytes_sent")
		}
		return bytes
	}
	before := sent()
	if j, bytes := s.verify(0, "shop.t"), sent()-before; j.RowsDone != 50000 || bytes > 200_000 {
		t.Errorf("the servers sent %d bytes for %d rows", bytes, j.RowsDone)
	}
}

func TestAnEmptiedSourceCannotWipeTheTarget(t *testing.T) {
	const rows = 25000
	source, target, s := filledPair(t, rows)
	s.must("backfill", "shop.t", "--method", "range")
	source.exec("SET sql_log_bin = 0; DELETE FROM shop.t WHERE id > 1; UPDATE shop.t SET v = 0")

	id := decoded[jobStatus](t, s.call("POST", "/v1/verifications", `{"schema": "shop", "repair": true, "max_rows_per_second": 8000}`), 202).ID
	s.until(id, "is under way", func(j jobStatus) bool { return j.Differences.Extra > 0 })
	s.call("POST", fmt.Sprintf("/v1/jobs/%d/repair", id), "").problem(t, 409, "is running")
	s.kill()
	j := s.start().finished(id)
	if mentions(t, j.Error, "24999 rows are extra and max_deletes is 1000, so none was deleted"); j.Differences.Extra != rows-1 || j.Differences.Changed != 1 || j.Repaired != 1 {
		t.Errorf("the job ended as %+v", j)
	}
	target.expect("SELECT COUNT(*), MIN(v) FROM shop.t", "25000 0")
	if kept := len(s.differences(id)); kept != 10000 {
		t.Errorf("%d differences were kept", kept)
	}
	if out, code := s.cli("jobs", "repair", fmt.Sprint(id), "--max-deletes", "24998"); code != 1 {
		t.Errorf("one under the limit: exit code %d\n%s", code, out)
	}
	mentions(t, s.must("jobs", "repair", fmt.Sprint(id), "--max-deletes", "24999"), "25000 repaired")
	expectEqual(t, source, target, "shop.t")

	target.exec("UPDATE retl.retl_job SET finished_at = finished_at - INTERVAL 31 DAY")
	s.stop()
	s.start()
	eventually(t, "old differences are deleted", func() bool { return len(s.differences(id)) == 0 })
	if j := s.job(id); j.Differences.Extra != rows-1 {
		t.Errorf("without its differences the job counts %+v", j.Differences)
	}
	s.refused([]string{"jobs", "repair", fmt.Sprint(id)}, "verify again")
	s.refused([]string{"jobs", "repair", "1"}, "only a verification")
}

func TestWhereCountsARowThatMatchesOnEitherSide(t *testing.T) {
	source, target, s := filledPair(t, 20)
	s.must("backfill", "shop.t")
	target.exec("UPDATE shop.t SET v = ELT(FIELD(id, 1, 11, 12), 100, 1, 100) WHERE id IN (1, 11, 12); INSERT INTO shop.t VALUES (30, 1), (31, 100)")
	s.expectDifferences(s.verify(0, "shop.t", "--where", "v < 10", "--repair").ID, "shop.t 1 changed v", "shop.t 11 changed v", "shop.t 30 extra")
	target.expect("SELECT id FROM shop.t WHERE id <> v", "12, 31")
	source.expect("SELECT COUNT(*) FROM shop.t WHERE id <> v", "0")
}

func TestRepairingOneShardNeverTouchesAnothersRows(t *testing.T) {
	for merge := range merges {
		t.Run(merge, func(t *testing.T) {
			shards, target, s := mergeShards(t, merge, 20)
			s.must("backfill", "shop_*.*", "--method", "range")
			s.verify(0, "shop_*.*")
			byColumn := merge == "shard_column"
			own, other := shards[3], shards[40]
			var want []string
			for _, sh := range []shard{own, other} {
				of, origin := fmt.Sprintf(" WHERE customer = '%s1'", sh.customer), ""
				if byColumn {
					of, origin = of+fmt.Sprintf(" AND shard = '%s:%s'", sh.source, sh.table), fmt.Sprintf(", '%s:%s'", sh.source, sh.table)
				}
				target.exec("UPDATE shop.orders SET v = -1 %s AND line = 1; DELETE FROM shop.orders %[1]s AND line = 2; INSERT INTO shop.orders VALUES (99, '%[2]s1', -2%[3]s)", of, sh.customer, origin)
			}
			want = append(want, fmt.Sprintf("%s %s1 1 changed v", own.table, own.customer), fmt.Sprintf("%s %s1 2 missing", own.table, own.customer))
			left := "-2, -2, -1"
			if byColumn { // which alone tells whose an extra row is
				want, left = append(want, own.table+" c1 99 extra"), "-2, -1"
			}
			j := s.verify(0, own.table, "--repair")
			s.expectDifferences(j.ID, want...)
			target.expect("SELECT v FROM shop.orders WHERE v < 0 ORDER BY v", left)
			if !byColumn {
				mentions(t, j.Tables[0].Note, "only when all its shards")
			}

			s.verify(0, "shop_*.*", "--repair")
			expectUnion(t, shards, target, byColumn)
			s.expectRejects()
		})
	}
}

func TestReports(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v TEXT); INSERT INTO shop.t VALUES (1, '=1+1'), (2, CONCAT(REPEAT('é', 900), 'a', REPEAT('é', 900)))")
	s := follow(t, source, target, "shop.t")
	s.must("backfill", "shop.t")
	target.exec("UPDATE shop.t SET v = IF(id = 1, '<script>alert(1)</script>', REPLACE(v, 'a', 'b'))")
	report := func(name string) string {
		path := filepath.Join(t.TempDir(), name)
		s.verify(1, "shop.t", "--report", path)
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		file, _ := source.position()
		mentions(t, string(text), file, "shop.t", time.Now().UTC().Format("2006-"), "éaé", "ébé")
		return string(text)
	}

	var whole struct {
		Job         jobStatus
		Differences []difference
	}
	if err := json.Unmarshal([]byte(report("r.json")), &whole); err != nil || whole.Job.Differences.Changed != 2 || *whole.Differences[0].Columns[0].Source != "=1+1" {
		t.Errorf("the JSON holds %+v (%v)", whole, err)
	} else if long := *whole.Differences[1].Columns[0].Target; len(long) > 520 || !strings.HasPrefix(long, "…é") || !strings.HasSuffix(long, "é…") {
		t.Errorf("a long value is kept as %q", long)
	}
	rows, err := csv.NewReader(strings.NewReader(report("r.CSV"))).ReadAll()
	if want := []string{"changed", "source", "shop.t", "id=1", "v", "'=1+1", "<script>alert(1)</script>", "false", ""}; err != nil || !slices.Equal(rows[len(rows)-2], want) {
		t.Errorf("the CSV holds %q (%v)", rows, err)
	}
	if page := report("r.html"); strings.Contains(page, "<script>") || !strings.Contains(page, "&lt;script&gt;") || !strings.Contains(page, "2 differences remain") {
		t.Errorf("the page is\n%s", page)
	}
	s.refused([]string{"verify", "shop.t", "--report", "r.xlsx"}, ".json, .csv or .html")
	s.refused([]string{"verify", "shop.nosuch"}, "matches no table")
}

func TestRecoverFromPurgedBinlogs(t *testing.T) {
	bothWays(t, func(t *testing.T, source, target *server, _ bool) {
		source.exec("INSERT INTO shop.t SELECT n, n FROM %s; CREATE TABLE shop.gone LIKE shop.t", series(3000))
		s := follow(t, source, target, "shop.*")
		s.must("backfill", "shop.*")
		s.stop()
		lost, _ := source.position()
		source.exec("DELETE FROM shop.t WHERE id > 1000; UPDATE shop.t SET v = 0 WHERE id < 10; ALTER TABLE shop.t MODIFY v INT FIRST; INSERT INTO shop.t VALUES (1, 5000);" +
			"DROP TABLE shop.gone; CREATE TABLE shop.born (id INT PRIMARY KEY); INSERT INTO shop.born VALUES (1); FLUSH BINARY LOGS")
		kept, _ := source.position()
		eventually(t, "the old binlog is purged", func() bool {
			source.exec("PURGE BINARY LOGS TO '%s'", kept)
			return !strings.Contains(source.text("SHOW BINARY LOGS"), lost)
		})

		s.launch().await("/healthz").stopsWith("no longer has the binlog", "freedoor recover")
		target.expect("SELECT COUNT(*) FROM shop.t", "3000")
		writer := startLoad(t, source, 1, time.Millisecond, func(_ int, random *rand.Rand) string {
			return fmt.Sprintf("UPDATE shop.t SET v = v + 1 WHERE id = %d", 100+random.IntN(900))
		})
		s.must("recover")
		writer.stop()
		if gaps := s.job(2).Gaps; len(gaps) != 1 || gaps[0].From.File != lost || gaps[0].To.File != kept {
			t.Errorf("the gap is recorded as %+v", gaps)
		}
		s.kill()
		source.exec("INSERT INTO shop.t VALUES (2, 6000)")
		s.start().wait()
		expectEqual(t, source, target, "shop.t", "shop.born")
	})
}

func TestATableThatIsDroppedKeepsNoOtherFromItsRepair(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1); CREATE TABLE shop.a LIKE shop.t; INSERT INTO shop.a VALUES (1, 1)")
	s := follow(t, source, target, "shop.*")
	s.verify(1, "shop.*")
	source.exec("DROP TABLE shop.a")
	s.wait()
	if out, code := s.cli("jobs", "repair", "1"); code != 1 || !strings.Contains(out, "was not repaired, because it was dropped") {
		t.Errorf("exit code %d\n%s", code, out)
	}
	expectEqual(t, source, target, "shop.t")
}
