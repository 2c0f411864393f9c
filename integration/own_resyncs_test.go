package integration

import (
	"fmt"
	"testing"
)

// These are cases in which freedoor can know that rows may differ, and so orders the resync itself.

func TestAMovedPositionIsFollowedByAResync(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := follow(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t VALUES (1, 1), (2, 2)")
	s.wait()
	s.must("pause")
	source.exec("DELETE FROM shop.t WHERE id = 1; UPDATE shop.t SET v = 0; INSERT INTO shop.t VALUES (3, 3)")
	file, offset := source.position()
	s.must("position", file+":"+offset)
	s.kill()
	s.start().must("resume")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestATargetRestoredWithoutItsRetlSchemaIsResynced(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := follow(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t VALUES (1, 1), (2, 2)")
	s.wait()
	s.kill()
	target.exec("DROP DATABASE retl; DELETE FROM shop.t WHERE id = 2")
	source.exec("UPDATE shop.t SET v = 0")
	s.start().wait()
	s.expectReject("target_restored", "no position")
	expectEqual(t, source, target, "shop.t")

	// A target that is wiped is a fresh start.
	s.stop()
	target.wipe()
	s.start().wait()
	s.expectRejects()
}

func TestATargetRestoredTogetherWithTheStateIsResynced(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1), (2, 2)")
	s := follow(t, source, target, "shop.*")
	s.stop()
	tables := target.rows("SELECT table_name FROM information_schema.tables WHERE table_schema = 'retl'")
	for _, table := range tables {
		target.exec("CREATE DATABASE IF NOT EXISTS backup; CREATE TABLE backup.%s LIKE retl.%[1]s; INSERT INTO backup.%[1]s SELECT * FROM retl.%[1]s", table)
	}
	s.start().must("backfill", "shop.t", "--method", "range") // of which the binlog has nothing
	s.wait()
	s.stop()
	for _, table := range tables {
		target.exec("DELETE FROM retl.%s; INSERT INTO retl.%[1]s SELECT * FROM backup.%[1]s", table)
	}
	target.exec("DELETE FROM shop.t")
	s.start().wait()
	s.expectReject("target_restored")
	expectEqual(t, source, target, "shop.t")
}

func TestATableThatIsLoadedFromADumpIsResynced(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE shop.u LIKE shop.t; INSERT INTO shop.u VALUES (1, 1)")
	s := follow(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t VALUES (1, 1), (2, 2)")
	s.wait()
	load := func() {
		const age = "SELECT TIMESTAMPDIFF(SECOND, create_time, NOW()) FROM information_schema.tables WHERE table_schema = 'shop' AND table_name = 't'"
		eventually(t, "a new table would have another creation time", func() bool { return target.number(age) > 0 })
		target.exec("USE shop; CREATE TABLE dumped LIKE t; INSERT INTO dumped VALUES (1, 0), (9, 9); DROP TABLE t; RENAME TABLE dumped TO t")
	}
	s.must("pause")
	load()
	target.exec("ALTER TABLE shop.u ADD INDEX (v)")
	s.must("resume")
	s.wait()
	expectEqual(t, source, target, "shop.t")
	target.expect("SELECT COUNT(*) FROM shop.u", "0") // a DBA's ALTER is no restore

	s.stop()
	load()
	s.start().wait()
	expectEqual(t, source, target, "shop.t")
}

const threeGenerations = `CREATE TABLE shop.parent (id INT PRIMARY KEY);
	CREATE TABLE shop.child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES shop.parent (id) ON DELETE CASCADE);
	CREATE TABLE shop.grand (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES shop.child (id) ON DELETE CASCADE);`

func TestACascadeThroughATableThatIsNeverBackfilledReachesTheGrandchildren(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop;" + threeGenerations + "INSERT INTO shop.parent VALUES (1), (2); INSERT INTO shop.child VALUES (1, 1), (2, 2)")
	s := follow(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.grand VALUES (1, 1), (2, 2); DELETE FROM shop.parent WHERE id = 1")
	s.wait()
	expectEqual(t, source, target, "shop.grand")
}

func TestCascadesOfATwoWayPairEndEqual(t *testing.T) {
	p := newTwoWay(t, threeGenerations+`CREATE TABLE shop.post (id INT PRIMARY KEY);
		CREATE TABLE shop.tag (post INT, tag INT, v INT, PRIMARY KEY (post, tag), FOREIGN KEY (post) REFERENCES shop.post (id) ON UPDATE CASCADE)`, "")
	for id := 1; id <= 4; id++ {
		p.home.exec("USE shop; INSERT INTO parent VALUES (%d); INSERT INTO child VALUES (%[1]d, %[1]d); INSERT INTO grand VALUES (%[1]d, %[1]d);"+
			"INSERT INTO post VALUES (%[1]d); INSERT INTO tag VALUES (%[1]d, 0, 0)", id)
	}
	p.settles()
	// Each side cascades through one family, and writes to the one that the other side cascades through.
	writes := func(own, other int) string {
		return fmt.Sprintf("USE shop; DELETE FROM parent WHERE id = %d; UPDATE post SET id = id + 10 WHERE id = %[1]d; UPDATE child SET p = 4 WHERE id = %d;"+
			"INSERT INTO grand VALUES (%[2]d + 10, %[2]d); UPDATE tag SET v = 1 WHERE post = %[2]d; INSERT INTO tag VALUES (%[2]d, 1, 1);"+
			"UPDATE post SET id = %[1]d + 20 WHERE id = 3", own, other)
	}
	p.meanwhile(writes(1, 2), writes(2, 1))
	p.settles()
	expectEqual(t, p.home, p.away, "shop.parent", "shop.child", "shop.grand", "shop.post", "shop.tag")
}

func TestATableThatATwoWayPairCreatesAnewEndsEqual(t *testing.T) {
	p := newTwoWay(t, "CREATE TABLE shop.t (id INT PRIMARY KEY)", "")
	p.settles()
	p.must("pause", "--pipeline", "back")
	p.away.exec("INSERT INTO shop.t VALUES (1)")
	p.home.exec("DROP TABLE shop.t; CREATE TABLE shop.t (id INT PRIMARY KEY); INSERT INTO shop.t VALUES (2)")
	eventually(t, "the other side has the new table", func() bool {
		var id int
		return p.away.DB().QueryRow("SELECT id FROM shop.t WHERE id = 2").Scan(&id) == nil
	})
	p.must("resume", "--pipeline", "back")
	p.settles()
	p.expectBoth("SELECT id FROM shop.t ORDER BY id", "1, 2")
}
