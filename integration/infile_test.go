package integration

import (
	"strings"
	"testing"
)

// allowInfile returns a count of the LOAD DATA statements that a server has run since.
func allowInfile(t *testing.T, target *server) (loads func() int) {
	before := target.text("SELECT @@local_infile")
	target.exec("SET GLOBAL local_infile = ON")
	t.Cleanup(func() { target.exec("SET GLOBAL local_infile = %s", before) })
	first := target.status("Com_load")
	return func() int { return target.status("Com_load") - first }
}

func TestALargeBackfillKeepsEveryValueWithAndWithoutLoadData(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO'; CREATE TABLE shop.`+"`订单`"+` (id INT PRIMARY KEY,
		`+"`名 称`"+` VARCHAR(60) CHARSET utf8mb4, gb VARCHAR(20) CHARSET gbk, l1 VARCHAR(20) CHARSET latin1, u16 VARCHAR(20) CHARSET utf16, bytes BLOB, padded BINARY(4),
		e ENUM('2', '1', 'x'), st SET('4', '1', 'é') CHARSET utf8mb4, b BIT(64), y YEAR, f FLOAT, d DOUBLE, de DECIMAL(30,10), big BIGINT UNSIGNED,
		da DATE, ti TIME(6), ts TIMESTAMP(3) NULL, doc JSON, UNIQUE (big));
		INSERT INTO shop.`+"`订单`"+` SELECT n - 1,
			ELT(n %% 8, '', 'NULL', '\\N', 'tab\t line\n return\r', 'end\\', '😀''"\0', ' space '), IF(n %% 2, _gbk X'955C27', _gbk X'D6D0'), _latin1 X'E95C27FF', _utf16 X'005C0009000A5C27',
			CONCAT(UNHEX(MD5(n)), X'5C090A00E227', UNHEX(SHA1(n)), IF(n %% 3, X'5C', X'F0')), X'0A5C',
			IF(n = 77, 0, n %% 3 + 1), n %% 8, IF(n %% 2, ~n, 49), IF(n %% 3, 1901 + n %% 250, 0), n / 7e0, POW(-1.37, n %% 1500) / 3, -n / 7, ~n,
			ELT(n %% 4, '0000-00-00', '2023-02-31', '2024-02-29'), SEC_TO_TIME(n * 1.5 - 999), FROM_UNIXTIME(n * 100000.125),
			CASE n %% 50 WHEN 0 THEN JSON_ARRAY(CAST(1.50 AS DECIMAL(5,2)), DATE '2024-01-02') WHEN 1 THEN NULL ELSE JSON_OBJECT('中', 'a\t"\\', 'n', n / 8e0) END FROM %s;
		ALTER TABLE shop.`+"`订单`"+` ADD twice BIGINT AS (id * 2) STORED`,
		series(3000))
	loads := allowInfile(t, target)
	for _, allowed := range []string{"ON", "OFF"} {
		target.exec("SET GLOBAL local_infile = %s", allowed)
		s := follow(t, source, target, "shop.*")
		// The target has some of the rows already, and one of them is stale.
		source.exec("UPDATE shop.`订单` SET ti = ti + INTERVAL 1 SECOND WHERE id % 400 = 2")
		s.wait()
		target.exec("UPDATE shop.`订单` SET l1 = 'stale' WHERE id = 1202")
		before, undone := loads(), target.status("Com_rollback_to_savepoint")
		s.must("backfill", "shop.*", "--method", "range")
		expectEqual(t, source, target, "shop.订单")
		if used := loads() > before; used != (allowed == "ON") {
			t.Errorf("with local_infile %s, LOAD DATA was used: %v", allowed, used)
		}
		// Only the ENUM's error value needs a trial.
		if undone = target.status("Com_rollback_to_savepoint") - undone; undone > 1 {
			t.Errorf("with local_infile %s, %d writes were undone", allowed, undone)
		}
		s.stop()
		target.exec("DELETE FROM shop.`订单` WHERE id > 0")
	}
}

// LOAD DATA LOCAL would cut the one value short, and skip the other row, with only a warning.
func TestLoadDataHidesNoRefusal(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE cut (id INT PRIMARY KEY, code INT, note VARCHAR(300)); CREATE TABLE twice LIKE cut;
		INSERT INTO cut SELECT n, IF(n = 700, 1, n), REPEAT('x', IF(n = 500, 201, 200)) FROM %s; INSERT INTO twice SELECT * FROM cut`, series(900))
	target.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE cut (id INT PRIMARY KEY, code INT, note VARCHAR(200));
		CREATE TABLE twice (id INT PRIMARY KEY, code INT UNIQUE, note VARCHAR(300))`)
	loads := allowInfile(t, target)
	for table, refusal := range map[string]struct{ id, cause string }{"cut": {"500", "too long"}, "twice": {"700", "unique values"}} {
		s := follow(t, source, target, "shop.*", "--on-error", "reject")
		before := loads()
		s.cli("backfill", "shop."+table, "--method", "range")
		if loads() == before {
			t.Errorf("%s: LOAD DATA was not tried", table)
		}
		target.expect("SELECT COUNT(*), SUM(id = "+refusal.id+") FROM shop."+table, "899 0")
		var found []reject
		for _, r := range s.rejects() {
			if r.Table == "shop."+table {
				found = append(found, r)
			}
		}
		if len(found) != 1 || !strings.Contains(found[0].Message, refusal.cause) {
			t.Errorf("%s has the rejects %+v", table, found)
		}
		s.stop()
	}
}

// A field has no character set of its own, so the column would take these bytes for other text, without a warning.
func TestLoadDataNoticesAColumnThatWasConvertedMeanwhile(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, note VARCHAR(300) CHARSET latin1);
		INSERT INTO shop.t SELECT n, CONCAT(_latin1 X'C3A9', REPEAT('x', 200)) FROM %s`, series(900))
	allowInfile(t, target)
	s := follow(t, source, target, "shop.*")
	source.exec("UPDATE shop.t SET id = 0 WHERE id = 1")
	s.wait()
	target.exec("ALTER TABLE shop.t CONVERT TO CHARACTER SET utf8mb4")
	s.must("backfill", "shop.*", "--method", "range")
	target.expect("SELECT COUNT(*), SUM(HEX(LEFT(note, 2)) = 'C383C2A9') FROM shop.t", "900 900")
}

func TestMaxWorkersIsACeiling(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY); INSERT INTO shop.t SELECT n FROM %s", series(45_000))
	for _, bad := range []string{"0", "65", "many"} {
		withFlags(t, source, target, "--tables", "shop.*", "--max-workers", bad).refusesToRun("--max-workers", "from 1 to 64")
	}
	s := follow(t, source, target, "shop.*", "--max-workers", "1")
	s.must("backfill", "shop.*", "--method", "range")
	expectEqual(t, source, target, "shop.t")
	s.expectSamples(samples{"workers default source": 1})
}
