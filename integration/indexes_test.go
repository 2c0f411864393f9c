package integration

import (
	"fmt"
	"strings"
	"testing"
)

func TestIndexesAreBuiltAfterAFirstBackfill(t *testing.T) {
	const columns = "(id INT PRIMARY KEY, k INT, u INT, p INT, `a``b` VARCHAR(20), UNIQUE KEY u (u), KEY p (p), KEY k (k) COMMENT 'it''s,\\n  50%', KEY `o``dd` (`a``b`(5), k)," +
		" FOREIGN KEY (p) REFERENCES shop.parent (id))"
	const all, needed = "k, o`dd, p, PRIMARY, u", "p, PRIMARY, u"
	source, target := pair(t)
	parent := "CREATE DATABASE shop; CREATE TABLE shop.parent (id INT PRIMARY KEY);"
	source.exec(parent)
	target.exec(parent + "CREATE TABLE shop.own " + columns)
	for _, table := range []string{"killed", "cancelled", "altered", "own"} {
		source.exec("CREATE TABLE shop.%s %s; INSERT INTO shop.%[1]s SELECT n, n, n, NULL, n FROM %[3]s; ANALYZE TABLE shop.%[1]s", table, columns, series(25000))
	}
	s := follow(t, source, target, "shop.*", "--allow", "triggers")
	indexes := func(table string) string {
		return target.text("SELECT index_name FROM information_schema.statistics%sAND seq_in_index = 1 ORDER BY LOWER(index_name)", aboutTable("shop."+table))
	}
	// midway holds a backfill at its table's first row, and expects the indexes of that moment.
	midway := func(table, want string, do func(job int)) int {
		t.Helper()
		gate := target.session()
		defer gate.end()
		gate.exec("DO GET_LOCK('gate', 60); DROP TRIGGER IF EXISTS shop.gate;"+
			"CREATE TRIGGER shop.gate BEFORE INSERT ON shop.%s FOR EACH ROW SET @passed = NEW.id > 1 OR GET_LOCK('gate', 60) + RELEASE_LOCK('gate')", table)
		id := s.backfill(fmt.Sprintf(`{"tables": ["shop.%s"], "method": "range"}`, table)).ID
		s.until(id, "has rows", func(j jobStatus) bool { return j.RowsDone > 0 })
		if got := indexes(table); got != want {
			t.Errorf("while it is backfilled, %s has the indexes %s, want %s", table, got, want)
		}
		do(id)
		return id
	}
	expectDefinition := func(table string) {
		t.Helper()
		const query = "SELECT index_name, column_name, sub_part, non_unique, index_comment FROM information_schema.statistics%sORDER BY LOWER(index_name), seq_in_index"
		target.expect(fmt.Sprintf(query, aboutTable("shop."+table)), source.text(query, aboutTable("shop."+table)))
	}

	s.finished(midway("killed", needed, func(int) { s.kill(); s.start() }))
	expectDefinition("killed")
	target.exec("TRUNCATE shop.killed")
	s.finished(midway("killed", all, func(int) {}))
	s.finished(midway("own", all, func(int) {}))

	s.finished(midway("altered", needed, func(int) { source.exec("ALTER TABLE shop.altered CHANGE k renamed BIGINT, DROP KEY k") }))
	s.wait()
	expectDefinition("altered")

	midway("cancelled", needed, func(id int) { s.must("jobs", "cancel", fmt.Sprint(id)); s.kill() })
	s.start()
	eventually(t, "a cancelled job's indexes are back", func() bool { return target.text("SELECT 1 FROM retl.retl_index") == "" })
	expectDefinition("cancelled")
	expectEqual(t, source, target, "shop.killed", "shop.altered", "shop.own")
	if log := s.log.String(); strings.Contains(log, "level=ERROR") {
		t.Error("errors were logged")
	}
}
