package integration

import (
	"sync"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

// This file has changes to a table's rows that the binlog shows under another name, or only seems to show.

func TestAMergeTableOrItsPartIsCopiedWithoutTheOther(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE out_part (id INT PRIMARY KEY) ENGINE=MyISAM; CREATE TABLE in_part LIKE out_part;
		CREATE TABLE unrelated LIKE out_part; CREATE TABLE in_whole (id INT PRIMARY KEY) ENGINE=MERGE UNION=(out_part)`)
	s := follow(t, source, target, "shop.in_*")
	source.exec("INSERT INTO shop.unrelated VALUES (1)")
	s.wait()
	s.expectNoJob()
	source.exec("CREATE TABLE shop.out_whole (id INT PRIMARY KEY) ENGINE=MERGE UNION=(shop.in_part) INSERT_METHOD=LAST")
	for _, step := range []struct{ statements, want string }{
		{"INSERT INTO out_part VALUES (1), (2); INSERT INTO out_whole VALUES (3), (4)", "1, 2, 3, 4"},
		{"DELETE FROM out_part WHERE id = 1; UPDATE out_whole SET id = 5 WHERE id = 3", "2, 4, 5"},
		{"TRUNCATE out_part; TRUNCATE out_whole", ""},
	} {
		source.exec("USE shop; " + step.statements)
		s.wait()
		target.expect("SELECT id FROM shop.in_whole UNION ALL SELECT id FROM shop.in_part ORDER BY id", step.want)
	}
}

// MySQL 8.4 runs no cascade after this ALTER, though its catalog still has the foreign key.
func TestChildrenStayRightAfterTheirParentIsCopiedAndRenamed(t *testing.T) {
	source, target := pair(t)
	if source.MariaDB() || !source.AtLeast(8, 0, 0) {
		t.Skip("only MySQL 8 and later lose such foreign keys")
	}
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE old (id INT PRIMARY KEY, v INT);
		CREATE TABLE child (id INT PRIMARY KEY, up INT, CONSTRAINT up FOREIGN KEY (up) REFERENCES old (id) ON DELETE CASCADE)`)
	s := follow(t, source, target, "shop.*")
	source.exec(`USE shop; INSERT INTO old VALUES (1, 1), (2, 2); INSERT INTO child VALUES (1, 1), (2, 2);
		ALTER TABLE old MODIFY v BIGINT, RENAME parent`)
	s.wait()
	s.kill()
	source.exec("DELETE FROM shop.parent WHERE id = 1")
	s.start().wait()
	expectEqual(t, source, target, "shop.parent", "shop.child")

	// A foreign key that is added again is trusted again.
	source.exec(`USE shop; DELETE FROM child WHERE up = 1; ALTER TABLE child DROP FOREIGN KEY up;
		ALTER TABLE child ADD FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE`)
	s.wait()
	jobs := len(s.allJobs())
	source.exec("DELETE FROM shop.parent WHERE id = 2")
	s.wait()
	expectEqual(t, source, target, "shop.parent", "shop.child")
	if now := s.allJobs(); len(now) != jobs {
		t.Errorf("the cascade has ordered a job: %+v", now)
	}
}

const mergeFamily = `CREATE DATABASE shop; USE shop; CREATE TABLE part (id INT PRIMARY KEY, v INT) ENGINE=MyISAM;
	CREATE TABLE whole (id INT PRIMARY KEY, v INT) ENGINE=MERGE UNION=(part) INSERT_METHOD=LAST;`

func TestAMergeTableOnTargetsThatCannotBeRepaired(t *testing.T) {
	for name, c := range map[string]struct {
		target func(*testing.T) string
		tables string
	}{
		"messages":         {func(t *testing.T) string { return newMessageFile(t).target() }, "shop.whole"},
		"messages of both": {func(t *testing.T) string { return newMessageFile(t).target() }, "shop.*"},
		"cache": {
			func(t *testing.T) string { return cache{testserver.StartRedis(t), t}.target() }, "{match: shop.whole, evict: true}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			source := sharedServer(t, "source")
			source.exec(mergeFamily)
			s := publishing(t, source, c.target(t), "tables: ["+c.tables+"]").start()
			for _, statement := range []string{"INSERT INTO shop.part VALUES (1, 1), (2, 2)", "DELETE FROM shop.part WHERE id = 1"} {
				source.exec(statement)
				s.wait()
				s.expectRejects("rows_not_logged shop.whole")
				s.expectIncomplete("shop.whole rows_not_logged")
			}
		})
	}
}

func TestAMergeTableInADocumentTargetWithItsPart(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(mergeFamily)
	s := publishing(t, source, c.target(), "tables: [shop.*]").start()
	for _, statements := range []string{
		"INSERT INTO part VALUES (1, 1); INSERT INTO whole VALUES (2, 2)",
		"CREATE TABLE later (id INT PRIMARY KEY, v INT) ENGINE=MERGE UNION=(part)",
		"ALTER TABLE whole UNION=()",
	} {
		source.exec("USE shop; " + statements)
		s.wait()
		s.must("verify", "shop.*")
	}
}

func TestAMergeTableWithAHistoryAndAsALookupTable(t *testing.T) {
	source, target := pair(t)
	source.exec(mergeFamily + "CREATE TABLE t (id INT PRIMARY KEY, up INT, KEY (up))")
	s := ruled(t, source, target, `- {match: shop.whole, mode: history}
- {match: shop.t, redundant: {v: {from: part, by: up, take: v}}}`).start()
	for _, step := range []struct{ statements, want string }{
		{"INSERT INTO t VALUES (1, 1); INSERT INTO part VALUES (1, 1)", "1"},
		{"UPDATE whole SET v = 2", "2"},
	} {
		source.exec("USE shop; " + step.statements)
		s.wait()
		target.expect("SELECT v FROM shop.whole WHERE valid_to IS NULL", step.want)
		target.expect("SELECT v FROM shop.t", step.want)
	}
}

func TestAMergeTableInATwoWayPair(t *testing.T) {
	p := newTwoWay(t, `CREATE DATABASE other; CREATE TABLE other.part (id INT PRIMARY KEY) ENGINE=MyISAM;
		CREATE TABLE shop.whole (id INT PRIMARY KEY) ENGINE=MERGE UNION=(other.part)`, "sync_mode: row")
	p.home.exec("INSERT INTO other.part VALUES (1), (2)")
	p.wait()
	p.expectRejects("rows_not_logged shop.whole", "table_adapted shop.whole")
	p.expectNoJob()
}

func TestAMergeTableIsResyncedUnderWritesToItsPart(t *testing.T) {
	source, target := pair(t)
	source.exec(mergeFamily + "INSERT INTO part VALUES (1, 1), (2, 2)")
	s := follow(t, source, target, "shop.whole")
	writer, done := source.session(), make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				writer.exec("UPDATE shop.part SET v = v + 1 WHERE id = 1")
			}
		}
	})
	stop := sync.OnceFunc(func() { close(done); writing.Wait() })
	defer stop()
	eventually(t, "a row is copied under the writes", func() bool { return target.number("SELECT COUNT(*) FROM shop.whole") > 0 })
	stop()
	s.wait()
	expectEqual(t, source, target, "shop.whole")
}

func TestAnAlterOfAMyISAMParentLeavesTheTargetsOwnForeignKeys(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.p (id INT PRIMARY KEY, u INT UNIQUE) ENGINE=MyISAM")
	s := follow(t, source, target, "shop.*")
	target.exec("CREATE TABLE shop.own (u INT, CONSTRAINT own_key FOREIGN KEY (u) REFERENCES shop.p (u))")
	source.exec("ALTER TABLE shop.p DROP u")
	const keys = "SELECT COUNT(*) FROM information_schema.referential_constraints WHERE constraint_name = 'own_key'"
	eventually(t, "the stream stops, or drops the key", func() bool { return s.status().Error != "" || target.number(keys) == 0 })
	target.expect(keys, "1")
}
