package integration

import "testing"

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
