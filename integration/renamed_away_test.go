package integration

import (
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

func TestATableThatIsRenamedAwayStays(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := followLeast(t, source, target, "shop.t")
	source.exec("USE shop; INSERT INTO t VALUES (1, 1), (2, 2); RENAME TABLE t TO moved; DELETE FROM moved WHERE id = 2")
	s.wait()
	target.expect("SELECT id FROM shop.t ORDER BY id", "1, 2")
	s.expectReject("table_renamed", "shop.t", "moved", "Cure")

	source.exec("RENAME TABLE shop.moved TO shop.t")
	s.wait()
	expectCopy(t, source, target, "shop.t", "shop.t")

	// As a log table is rotated. The new table must not begin with the old one's rows.
	source.exec("ALTER TABLE shop.t RENAME shop.old")
	s.wait()
	s.kill()
	source.exec("CREATE TABLE shop.t (k CHAR(1) PRIMARY KEY); INSERT INTO shop.t VALUES ('a')")
	s.start().wait()
	expectCopy(t, source, target, "shop.t", "shop.t")
	target.expect("SELECT * FROM "+s.trash()[0].KeptIn, "1 1")
}

func TestAShardThatIsRenamedAwayKeepsItsRows(t *testing.T) {
	eachMerge(t, "v INT", func(_ *testing.T, m *mergedShards) {
		m.insert(0, "1")
		m.insert(1, "1")
		m.shards[0].exec("RENAME TABLE shop_0.t TO shop_0.moved")
		m.wait()
		m.target.expect("SELECT id FROM shop.t ORDER BY id", "1, 10002")
		m.expectReject("table_renamed", "shop_0.t")
		m.shards[0].exec("CREATE TABLE shop_0.t LIKE shop_0.moved")
		m.wait()
		m.expectRows("id, v")
	})
}

func TestDerivedCopiesOfATableThatIsRenamedAwayStay(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := configuredLeast(t, "{match: shop.t, also: [{into: copy.slim, exclude: [v]}, {into: copy.past, mode: history}]}", target, source).start()
	source.exec("INSERT INTO shop.t VALUES (1, 1); RENAME TABLE shop.t TO shop.moved")
	s.wait()
	target.expect("SELECT t.v, slim.id, past.valid_to FROM shop.t, copy.slim, copy.past", "1 1 NULL")
}

func TestDocumentsOfATableThatIsRenamedAwayStay(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(plainTable)
	s := publishing(t, source, c.target(), "tables: [shop.t]").start()
	source.exec("INSERT INTO shop.t VALUES (1, 1); RENAME TABLE shop.t TO shop.moved")
	s.expectDocuments(c, "shop.t", `1 {"id":1,"v":1}`)
	s.expectReject("table_renamed", "shop.t")
	source.exec("CREATE TABLE shop.t LIKE shop.moved; INSERT INTO shop.t VALUES (2, 2)")
	s.expectDocuments(c, "shop.t", `2 {"id":2,"v":2}`)
}
