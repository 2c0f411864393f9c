package integration

import (
	"testing"
)

// Both collations ignore case, and only the target's ignores accents.
const (
	wordsWithAccents    = inShop + "CREATE TABLE t (k VARCHAR(20) CHARACTER SET latin1 COLLATE latin1_general_ci PRIMARY KEY, v INT);"
	wordsWithoutAccents = inShop + "CREATE TABLE t (k VARCHAR(20) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci PRIMARY KEY, v INT);"
)

func TestKeysThatOnlyTheTargetTakesForOneStopThePipeline(t *testing.T) {
	for name, inserts := range map[string]string{
		"one by one": "INSERT INTO shop.t VALUES ('resume', 1); INSERT INTO shop.t VALUES ('résumé', 2)",
		"together":   "INSERT INTO shop.t VALUES ('resume', 1), ('résumé', 2)",
	} {
		t.Run(name, func(t *testing.T) {
			source, target := pair(t)
			source.exec(wordsWithAccents)
			target.exec(wordsWithoutAccents)
			s := follow(t, source, target, "shop.t")
			source.exec(inserts)
			s.stopsWith("résumé", "overwrite", "COLLATE latin1_general_ci", "allow: [key_collation]")

			target.exec("ALTER TABLE shop.t MODIFY k VARCHAR(20) COLLATE latin1_general_ci")
			s.wait()
			expectEqual(t, source, target, "shop.t")
		})
	}
}

func TestARefusedKeyNeverTouchesTheOtherRow(t *testing.T) {
	source, target := pair(t)
	source.exec(wordsWithAccents + "INSERT INTO t VALUES ('stale', 5)")
	target.exec(wordsWithoutAccents + "INSERT INTO t VALUES ('STALE', 4)")
	s := follow(t, source, target, "shop.t", "--on-error", "reject")
	source.exec(`USE shop; INSERT INTO t VALUES ('resume', 1), ('résumé', 2), ('cafe', 3), ('café', 4), ('abc', 6);
		UPDATE t SET k = 'ABC' WHERE k = 'abc'; UPDATE t SET v = 7 WHERE k = 'stale'`)
	s.wait()
	source.exec(`USE shop; SET binlog_row_image = MINIMAL; UPDATE t SET v = 20 WHERE k = 'résumé'; DELETE FROM t WHERE k = 'résumé';
		UPDATE t SET k = 'coffee' WHERE k = 'café'`)
	s.must("rejects", "retry")
	s.wait()
	target.expect("SELECT k, v FROM shop.t ORDER BY v", "resume 1, cafe 3, coffee 4, ABC 6, stale 7")
}

func TestAllowedKeysOverwriteEachOther(t *testing.T) {
	source, target := pair(t)
	source.exec(inShop + "CREATE TABLE t (k VARCHAR(20) COLLATE utf8mb4_bin PRIMARY KEY, v INT)")
	target.exec(wordsWithoutAccents)
	withFlags(t, source, target, "--tables", "shop.t").refusesToRun("tells a from A", "--allow key_collation")
	s := follow(t, source, target, "shop.t", "--allow", "key_collation")
	source.exec("INSERT INTO shop.t VALUES ('a', 1); INSERT INTO shop.t VALUES ('A', 2)")
	s.wait()
	target.expect("SELECT k, v FROM shop.t", "A 2")
}

// users returns servers whose unique name ignores case only on the target, which has a column of its own.
func users(t *testing.T) (source, target *server) {
	source, target = pair(t)
	const table = inShop + "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20) COLLATE %s UNIQUE, body LONGTEXT %s)"
	source.exec(table, "utf8mb4_bin", "")
	target.exec(table, "utf8mb4_general_ci", ", note VARCHAR(9)")
	return source, target
}

func TestAValidRowNeverGivesWay(t *testing.T) {
	for name, c := range map[string]struct{ rule, body string }{
		"small rows":    {"shop.t", "''"},
		"rows of 4 MiB": {"shop.t", "REPEAT('x', 4 << 20)"},
		"a transform":   {"{match: shop.t, exclude: [body]}", "''"},
	} {
		t.Run(name, func(t *testing.T) {
			source, target := users(t)
			s := configured(t, "pipelines: [{name: p, from: a, to: t, tables: ["+c.rule+"]}]", target, source).start()
			source.exec("INSERT INTO shop.t VALUES (1, 'Bob', %s)", c.body)
			s.wait()
			target.exec("UPDATE shop.t SET note = 'mine'")
			source.exec("INSERT INTO shop.t VALUES (2, 'bob', %s)", c.body)
			s.stopsWith("key (id=2)", "another row holds one of its unique values")
			target.expect("SELECT id, name, note FROM shop.t", "1 Bob mine")

			source.exec("UPDATE shop.t SET name = 'Robert' WHERE id = 1")
			s.wait()
			target.expect("SELECT id, name, note FROM shop.t ORDER BY id", "1 Robert mine, 2 bob NULL")
		})
	}
}

func TestAClashOfUniqueValuesThatHasPassedStopsNothing(t *testing.T) {
	source, target := users(t)
	s := follow(t, source, target, "shop.t")
	source.exec("INSERT INTO shop.t (id, name) VALUES (1, 'Bob')")
	s.wait()
	target.exec("UPDATE shop.t SET note = 'mine'")
	source.exec(`USE shop; SET binlog_row_image = MINIMAL; BEGIN; INSERT INTO t (id, name) VALUES (2, 'bob');
		UPDATE t SET name = 'Rob' WHERE id = 2; COMMIT`)
	s.wait()
	target.expect("SELECT id, name, note FROM shop.t ORDER BY id", "1 Bob mine, 2 Rob NULL")
}

func TestAStaleRowKeepsTheTargetsOwnColumns(t *testing.T) {
	source, target := pair(t)
	source.exec(uniqueTable + "INSERT INTO shop.t VALUES (1, 'b')")
	target.exec(uniqueTable + "ALTER TABLE shop.t ADD note VARCHAR(9); INSERT INTO shop.t VALUES (1, 'a', 'mine')")
	s := follow(t, source, target, "shop.t")
	source.exec("INSERT INTO shop.t VALUES (2, 'a')")
	s.wait()
	target.expect("SELECT id, u, note FROM shop.t ORDER BY id", "1 b mine, 2 a NULL")
}
