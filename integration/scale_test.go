package integration

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkManyTables copies 2,000 tables of ten rows into an empty server.
func BenchmarkManyTables(b *testing.B) {
	const rowsEach = 10
	tables := max(*benchRows/500, 1)
	r := rig{source: benchServer(b), rows: tables * rowsEach}.in(b)
	r.source.exec("CREATE DATABASE %s", benchSchema)
	for n := range tables {
		r.source.exec("CREATE TABLE %s.t%d (id INT PRIMARY KEY, v INT); INSERT INTO %[1]s.t%[2]d SELECT n, n FROM %s", benchSchema, n, series(rowsEach))
	}
	sides := localSides(r, func(r rig, name string) side { return r.backfill(name, "auto") })
	if *benchPeers {
		sides = append(sides, r.mydumper())
	}
	r.race(fmt.Sprintf("%d small tables", tables), sides...)
}

func TestManySmallTablesShareTheirCommits(t *testing.T) {
	const tables = 40
	source, target := pair(t)
	setup := `CREATE DATABASE shop; USE shop; CREATE TABLE vacant (id INT PRIMARY KEY); CREATE TABLE keyless (v INT); INSERT INTO keyless VALUES (1), (1);
		CREATE TABLE grown (id INT PRIMARY KEY) /*!50606 STATS_PERSISTENT = 1 STATS_AUTO_RECALC = 0 */; INSERT INTO grown SELECT n FROM ` + series(300) + `; FLUSH TABLES;
		CREATE TABLE unfit (id VARCHAR(9) PRIMARY KEY); INSERT INTO unfit VALUES ('c'), (CONCAT('a', CHAR(1 USING utf8mb4)));`
	names := []string{"shop.vacant", "shop.keyless", "shop.grown", "shop.unfit"}
	keys := []struct{ column, value string }{
		{"INT ZEROFILL", "n"}, {"VARCHAR(9) CHARSET latin1", "CONCAT('é', n)"}, {"VARCHAR(9) COLLATE utf8mb4_unicode_ci", "CONCAT('中', n)"},
		{"VARCHAR(9) COLLATE utf8mb4_general_ci", "CONCAT(n, ' x')"}, {"DECIMAL(9,3)", "n / 8"}, {"DATETIME", "'2024-01-01' + INTERVAL n HOUR"},
		{"ENUM('z', 'a', 'm')", "n"}, {"BINARY(2)", "CHAR(n)"},
	}
	for n := range tables {
		key := keys[n%len(keys)]
		setup += fmt.Sprintf("CREATE TABLE t%d (id %s PRIMARY KEY, v INT); INSERT INTO t%[1]d SELECT %[3]s, n FROM %s;", n, key.column, key.value, series(3))
		names = append(names, fmt.Sprint("shop.t", n))
	}
	source.exec("%s", setup)
	s := follow(t, source, target, "shop.*")
	commits := func() int { return source.status("Com_commit") + target.status("Com_commit") }
	for _, method := range []string{"buffer", "range"} {
		target.exec("DELETE FROM %s", strings.Join(names, "; DELETE FROM "))
		before := commits()
		j := s.finished(s.backfill(fmt.Sprintf(`{"schema": "shop", "method": %q}`, method)).ID)
		used := commits() - before
		t.Logf("%s took %d commits", method, used)
		if j.RowsDone != 3*tables+304 || used > 2*tables {
			t.Errorf("%s copied %d rows with %d commits", method, j.RowsDone, used)
		}
		expectEqual(t, source, target, names...)
	}
	s.expectRejects()
}
