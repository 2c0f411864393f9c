package integration

import (
	"strings"
	"testing"
)

// archiving returns a pipeline whose target keeps so many rows that the source has deleted unlogged. Ten rows are on both.
func archiving(t *testing.T, archived int, options string, flags ...string) (source, target *server, s *service) {
	source, target = pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v INT)" + options)
	s = followLeast(t, source, target, "shop.t", flags...)
	source.exec("INSERT INTO shop.t SELECT n, n FROM %s; SET sql_log_bin = 0; DELETE FROM shop.t WHERE id > 10", series(10+archived))
	s.wait()
	return source, target, s
}

// lastResync waits for the one job that the source's last statement causes.
func (s *service) lastResync() jobStatus {
	s.t.Helper()
	eventually(s.t, "a resync has ended", func() bool {
		jobs := s.allJobs()
		return len(jobs) > 0 && jobs[0].State == "done"
	})
	return s.job(s.allJobs()[0].ID)
}

func onlineChange(alter, rows string) string {
	return "USE shop; CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho " + alter + "; INSERT IGNORE INTO _t_gho (id, v) SELECT id, v FROM t WHERE " +
		rows + "; RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del"
}

func TestResyncSparesArchivedRows(t *testing.T) {
	const ranges = " PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (4), PARTITION p1 VALUES LESS THAN MAXVALUE)"
	const outside = "USE shop; CREATE TABLE outside (id INT PRIMARY KEY, v INT); INSERT INTO outside VALUES (1, 0);"
	for name, c := range map[string]struct {
		archived, left int
		options, cause string
		says           string
	}{
		"an online change that removes none": {20, 30, "", onlineChange("ADD w INT", "TRUE"), "20 rows are extra and max_deletes is 0"},
		"one that may remove some":           {1800, 1810, "", onlineChange("ADD UNIQUE (v)", "TRUE"), "1800 rows are extra and max_deletes is 1000"},
		"a swap":                             {1800, 1811, "", outside + "INSERT INTO outside VALUES (0, 0); RENAME TABLE t TO old, outside TO t", "1809 rows are extra"},
		"a dropped partition":                {20, 27, ranges, "ALTER TABLE shop.t DROP PARTITION p0", "20 rows are extra and max_deletes is 0"},
		"an exchanged partition":             {20, 28, ranges, outside + "ALTER TABLE t EXCHANGE PARTITION p0 WITH TABLE outside", "20 rows are extra"},
		"a skipped statement": {
			1800, 1810, "", "SET binlog_format = STATEMENT; UPDATE shop.t SET v = 0", "1800 rows are extra and max_deletes is 1000",
		},
	} {
		t.Run(name, func(t *testing.T) {
			source, target, s := archiving(t, c.archived, c.options, "--on-error", "reject")
			source.exec(c.cause)
			mentions(t, s.lastResync().Error, c.says, "freedoor jobs repair")
			if left := target.number("SELECT COUNT(*) FROM shop.t"); left != c.left {
				t.Errorf("the target has %d rows, want %d", left, c.left)
			}
			ids := strings.Join(source.rows("SELECT id FROM shop.t"), ",")
			target.expect("SELECT id, v FROM shop.t WHERE id IN ("+ids+") ORDER BY id", source.text("SELECT id, v FROM shop.t ORDER BY id"))
		})
	}
}

func TestResyncKeepsToThePipelinesMaxDeletes(t *testing.T) {
	const swap = "USE shop; CREATE TABLE fresh LIKE t; INSERT INTO fresh VALUES (1, 1); RENAME TABLE t TO old, fresh TO t"
	t.Run("unlimited", func(t *testing.T) {
		source, target, s := archiving(t, 1800, "", "--max-deletes", "unlimited")
		source.exec(swap)
		s.wait()
		expectEqual(t, source, target, "shop.t")
	})
	t.Run("a recovery", func(t *testing.T) {
		_, target, s := archiving(t, 20, "", "--max-deletes", "5")
		out, code := s.cli("recover")
		if mentions(t, out, "20 rows are extra and max_deletes is 5"); code != 1 {
			t.Errorf("recover ended with %d", code)
		}
		target.expect("SELECT COUNT(*) FROM shop.t", "30")
	})
}

func TestResyncOfARestoredTargetSparesArchivedRows(t *testing.T) {
	source, target, s := archiving(t, 1800, "")
	target.exec("CREATE TABLE retl.earlier LIKE retl.retl_position; INSERT INTO retl.earlier SELECT * FROM retl.retl_position")
	source.exec("UPDATE shop.t SET v = 0")
	s.wait()
	target.exec("REPLACE INTO retl.retl_position SELECT * FROM retl.earlier")
	mentions(t, s.lastResync().Error, "1800 rows are extra and max_deletes is 1000")
	target.expect("SELECT COUNT(*) FROM shop.t", "1810")
}

func TestResyncAfterACascadeSparesArchivedRows(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE top (id INT PRIMARY KEY);
		CREATE TABLE middle (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES top (id) ON DELETE CASCADE);
		CREATE TABLE t (id INT PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES middle (id) ON DELETE SET NULL)`)
	s := followLeast(t, source, target, "shop.t")
	target.exec("INSERT INTO shop.t VALUES (9, NULL)")
	source.exec("USE shop; INSERT INTO top VALUES (1); INSERT INTO middle VALUES (1); INSERT INTO t VALUES (1, 1); DELETE FROM top")
	mentions(t, s.lastResync().Error, "1 row is extra and max_deletes is 0")
	target.expect("SELECT * FROM shop.t ORDER BY id", "1 NULL, 9 NULL")
}
