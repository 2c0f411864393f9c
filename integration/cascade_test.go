package integration

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

const (
	cascades = " ON DELETE CASCADE ON UPDATE CASCADE"
	family   = "CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id)" + cascades + ");"
	inShop   = "CREATE DATABASE shop; USE shop;"
)

func TestCascadeKinds(t *testing.T) {
	const rows = "INSERT INTO parent VALUES (1), (2), (3); INSERT INTO child VALUES (1, 1), (2, 1), (3, 2), (4, 3), (5, NULL);"
	const changes = "DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 9 WHERE id = 2;"
	kinds := map[string]struct{ tables, writes string }{
		"plain": {family, rows + changes},
		"set_null": {
			`CREATE TABLE parent (id INT PRIMARY KEY);
			CREATE TABLE child (id INT PRIMARY KEY, p INT, at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
				FOREIGN KEY (p) REFERENCES parent (id) ON DELETE SET NULL ON UPDATE SET NULL)`,
			"INSERT INTO parent VALUES (1), (2), (3); INSERT INTO child (id, p) VALUES (1, 1), (2, 2), (3, 3);" + changes,
		},
		"levels": {
			family + "CREATE TABLE grand (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES child (id)" + cascades + ");" +
				"CREATE TABLE great (id INT PRIMARY KEY, g INT, FOREIGN KEY (g) REFERENCES grand (id) ON DELETE SET NULL)",
			rows + "INSERT INTO grand VALUES (1, 1), (2, 2), (3, 3); INSERT INTO great VALUES (1, 1), (2, 3);" + changes,
		},
		"self": {
			"CREATE TABLE node (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES node (id) ON DELETE CASCADE)",
			"INSERT INTO node VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, 2), (6, 6), (7, NULL), (8, 7); UPDATE node SET up = 4 WHERE id = 1; DELETE FROM node WHERE id IN (2, 6)",
		},
		"collated": {
			`CREATE TABLE parent (id INT PRIMARY KEY, n INT, k VARCHAR(9), UNIQUE (k, n)) COLLATE latin1_swedish_ci;
			CREATE TABLE child (id INT PRIMARY KEY, n INT, k VARCHAR(9), FOREIGN KEY (k, n) REFERENCES parent (k, n)` + cascades + ") COLLATE latin1_swedish_ci",
			`INSERT INTO parent VALUES (1, 1, 'kit'), (2, 2, 'kit'), (3, 1, 'é'), (4, NULL, 'kit'), (5, 5, 'case');
			INSERT INTO child VALUES (1, 1, 'KIT'), (2, 2, 'Kit'), (3, 1, 'É'), (4, NULL, 'kit'), (5, 5, 'case');
			DELETE FROM parent WHERE id IN (1, 4); UPDATE parent SET k = 'ü' WHERE id = 3; UPDATE parent SET k = 'CASE' WHERE id = 5; UPDATE parent SET id = 7 WHERE id = 2`,
		},
		"in_key": {
			"CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE line (p INT, n INT, PRIMARY KEY (p, n), FOREIGN KEY (p) REFERENCES parent (id)" + cascades + ");" +
				"CREATE TABLE part (p INT, n INT, m INT, PRIMARY KEY (p, n, m), FOREIGN KEY (p, n) REFERENCES line (p, n)" + cascades + ")",
			"INSERT INTO parent VALUES (1), (2); INSERT INTO line VALUES (1, 1), (2, 1), (2, 2); INSERT INTO part VALUES (1, 1, 1), (2, 1, 1), (2, 2, 1);" +
				"DELETE FROM line WHERE FALSE /*!90600 OR n = 2 */;" + changes, // 9.6 refuses this update of a parent with two lines
		},
		"in_order": {family, "BEGIN;" + rows + changes + `INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1, 1), (6, 2);
			UPDATE child SET p = 1 WHERE id = 4; DELETE FROM parent WHERE id = 3; UPDATE parent SET id = 3 WHERE id = 9; COMMIT`},
		"replaced":  {family, rows + "REPLACE INTO parent VALUES (1); INSERT INTO parent VALUES (2) ON DUPLICATE KEY UPDATE id = 9"},
		"minimal":   {family, rows + "SET binlog_row_image = 'MINIMAL';" + changes},
		"unchecked": {family, rows + "SET foreign_key_checks = 0;" + changes + "SET foreign_key_checks = 1; DELETE FROM parent WHERE id = 3"},
		"uncopied":  {family, rows + changes},
		"added": {
			"CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (id INT PRIMARY KEY, p INT)",
			rows + "DELETE FROM parent WHERE id = 3; INSERT INTO parent VALUES (3); ALTER TABLE child ADD FOREIGN KEY (p) REFERENCES parent (id)" + cascades + ";" + changes,
		},
		"dropped": {family, rows + "DELETE FROM parent WHERE id = 3; ALTER TABLE child DROP FOREIGN KEY child_ibfk_1;" + changes},
		"renamed": {family, rows + "RENAME TABLE parent TO elder; ALTER TABLE elder CHANGE id k INT; DELETE FROM elder WHERE k = 1; UPDATE elder SET k = 9 WHERE k = 2"},
		"many": {family, "INSERT INTO parent VALUES (1), (2), (3); INSERT INTO child SELECT n, 1 + n % 2 FROM " + series(12000) + ";" +
			"INSERT INTO child VALUES (0, 3);" + changes},
	}
	source, target := pair(t)
	for name, kind := range kinds {
		source.exec("CREATE DATABASE shop_%s; USE shop_%[1]s; %s", name, kind.tables)
	}
	s := followLeast(t, source, target, "shop_*.*", "--except", "shop_uncopied.parent", "--into", "copy.{schema}_{table}")
	for name, kind := range kinds {
		source.exec("USE shop_%s; %s", name, kind.writes)
	}
	s.wait()
	for name := range kinds {
		for _, table := range source.rows("SHOW TABLES FROM shop_%s", name) {
			if from, into := "shop_"+name+"."+table, "copy.shop_"+name+"_"+table; from != "shop_uncopied.parent" {
				expectRowsIn(t, source, target, from, into)
			}
		}
	}
	target.expect("SHOW TABLES FROM copy LIKE 'shop_uncopied%'", "shop_uncopied_child")
	s.expectRejects()
	s.expectNoJob()
}

// parentChurn deletes, re-keys and makes parents, and gives them children.
func parentChurn(t *testing.T, source *server, parents int) *load {
	return startLoad(t, source, 1, 2*time.Millisecond, func(_ int, random *rand.Rand) string {
		id := 1 + random.IntN(parents)
		return []string{
			fmt.Sprintf("DELETE FROM shop.parent WHERE id = %d", id),
			fmt.Sprintf("UPDATE shop.parent SET id = %d WHERE id = %d", 1+random.IntN(2*parents), id),
			fmt.Sprintf("BEGIN; INSERT IGNORE INTO shop.parent VALUES (%d); INSERT IGNORE INTO shop.child (id, p) VALUES (%d, %[1]d); COMMIT", id, random.IntN(1e6)),
		}[random.IntN(3)]
	})
}

func TestCascadeIsInItsParentsTransaction(t *testing.T) {
	source, target := pair(t)
	source.exec(inShop + family)
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.parent SELECT n FROM %s; INSERT INTO shop.child SELECT n, 1 + n %% 200 FROM %s", series(200), series(2000))
	writer := parentChurn(t, source, 200)
	seen := map[string]bool{}
	eventually(t, "the target has been read in 40 states", func() bool {
		target.expect("SELECT COUNT(*) FROM shop.child LEFT JOIN shop.parent ON p = parent.id WHERE parent.id IS NULL", "0")
		if state := target.text("SELECT SUM(id) FROM shop.parent"); !seen[state] {
			if seen[state] = true; len(seen)%15 == 0 {
				s.kill()
				s.start()
			}
		}
		return len(seen) >= 40 || t.Failed()
	})
	writer.stop()
	s.wait()
	expectEqual(t, source, target, "shop.parent", "shop.child")
}

func TestCascadeUnderABackfillOfTheChildren(t *testing.T) {
	const parents, children = 600, 6000
	for name, child := range map[string]string{"own key": "id", "parent in key": "p, id"} {
		for _, method := range []string{"buffer", "range"} {
			t.Run(name+" "+method, func(t *testing.T) {
				source, target := pair(t)
				source.exec(inShop+"CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (id INT, p INT, PRIMARY KEY (%s), FOREIGN KEY (p) REFERENCES parent (id)%s);"+
					"INSERT INTO parent SELECT n * 2 FROM %s; INSERT INTO child SELECT n, 2 + 2 * (n %% %d) FROM %s", child, cascades, series(parents), parents, series(children))
				s := followLeast(t, source, target, "shop.*")
				writer := parentChurn(t, source, 2*parents)
				s.must("backfill", "shop.child", "--method", method, "--max-rows-per-second", "4000")
				writer.stop()
				s.wait()
				expectEqual(t, source, target, "shop.child")
			})
		}
	}
}

// The target cannot tell whose grandchildren it has while it lacks the rows between.
func TestCascadeThroughRowsThatAreNotYetBackfilled(t *testing.T) {
	source, target := pair(t)
	source.exec(inShop + family + "CREATE TABLE grand (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES child (id)" + cascades + ");" +
		"INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1, 1), (2, 2); INSERT INTO grand VALUES (1, 1), (2, 2)")
	s := followLeast(t, source, target, "shop.*")
	s.must("backfill", "shop.grand")
	id := s.backfill(`{"tables": ["shop.child", "shop.parent"], "hours": "` + time.Now().UTC().Add(time.Hour).Format("15:04-") + time.Now().UTC().Add(2*time.Hour).Format("15:04 UTC") + `"}`).ID
	source.exec("DELETE FROM shop.parent WHERE id = 1")
	eventually(t, "the stream has passed the delete", func() bool {
		source.exec("INSERT IGNORE INTO shop.parent VALUES (3)")
		return target.text("SELECT id FROM shop.parent") == "3"
	})
	s.must("jobs", "pace", fmt.Sprint(id), "--hours", "")
	s.finished(id)
	s.wait()
	expectEqual(t, source, target, "shop.parent", "shop.child", "shop.grand")
}

func TestCascadeKeepsToItsShard(t *testing.T) {
	for name, option := range map[string]string{"shard_column": ", shard_column: shard", "plain": ""} {
		t.Run(name, func(t *testing.T) {
			source, target := pair(t)
			for n := range 2 {
				source.exec("CREATE DATABASE shop_%d; USE shop_%[1]d;"+family, n)
			}
			s := configuredLeast(t, "{match: shop_*.child, into: shop.child"+option+"}, {match: shop_*.parent, into: shop.parent, shard_column: shard}", target, source).start()
			for n := range 2 {
				source.exec("USE shop_%d; INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (%[1]d1, 1), (%[1]d2, 2)", n)
			}
			source.exec("DELETE FROM shop_0.parent WHERE id = 1; UPDATE shop_1.parent SET id = 9 WHERE id = 2")
			s.wait()
			target.expect("SELECT id, p FROM shop.child ORDER BY id", "2 2, 11 1, 12 9")
		})
	}
}
