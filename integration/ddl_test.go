package integration

import (
	"fmt"
	"strings"
	"testing"
)

// migration is the life of a schema. Each step leaves rows in the layout that it made.
var migration = []string{
	`CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(9)) CHARSET latin1; INSERT INTO t VALUES (1, 1, 'é'), (2, 2, 'b')`,
	`ALTER TABLE t ADD c INT NOT NULL DEFAULT 7 COMMENT 'it''s' AFTER id, ADD d DATE FIRST; INSERT INTO t VALUES ('2024-01-05', 3, 3, 3, 'c')`,
	`ALTER TABLE t MODIFY a BIGINT UNSIGNED AFTER id, CHANGE b name VARCHAR(20); INSERT INTO t VALUES (NULL, 4, 18446744073709551615, 4, 'more than nine')`,
	`ALTER TABLE t ALTER a SET DEFAULT 5, ALTER c DROP DEFAULT, DROP d; INSERT INTO t (id, c) VALUES (5, 5)`,
	`ALTER TABLE t ADD e ENUM('x', 'y') NOT NULL, ADD twice BIGINT AS (c * 2); INSERT INTO t (id, c, e) VALUES (6, 6, 'y')`,
	`ALTER TABLE t MODIFY e ENUM('z', 'y', 'x') NOT NULL; INSERT INTO t (id, c, e) VALUES (7, 7, 'z')`,
	`CREATE INDEX by_name ON t (name(4)); ALTER TABLE t ADD UNIQUE (a, id), ADD KEY gone (c), COMMENT 'kept'; DROP INDEX gone ON shop.t`,
	`ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin; UPDATE t SET name = '😀' WHERE id = 2`,
	`ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (c, id); INSERT INTO t (id, c, a) VALUES (1, 8, 8); UPDATE t SET name = 'one' WHERE id = 1 AND c = 7`,
	`CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (id INT PRIMARY KEY, p INT, q INT, KEY (p), KEY (q)); INSERT INTO parent VALUES (1);
		ALTER TABLE child ADD CONSTRAINT to_p FOREIGN KEY (p) REFERENCES parent (id), ADD FOREIGN KEY (q) REFERENCES shop.parent (id); INSERT INTO child VALUES (1, 1, 1)`,
	`ALTER TABLE child DROP FOREIGN KEY to_p; INSERT INTO child VALUES (2, 9, 1)`,
	`ALTER TABLE child DROP FOREIGN KEY child_ibfk_1; ALTER TABLE child DROP q; INSERT INTO child VALUES (3, 9)`,
	`CREATE TABLE parts LIKE parent; INSERT INTO parts VALUES (1), (11);
		ALTER TABLE parts PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (10), PARTITION p1 VALUES LESS THAN (20))`,
	`ALTER TABLE parts ADD PARTITION (PARTITION p2 VALUES LESS THAN (30)); INSERT INTO parts VALUES (21)`,
	`TRUNCATE child; INSERT INTO child VALUES (4, 4)`,
	`CREATE TABLE brief (id INT PRIMARY KEY, v INT); INSERT INTO brief VALUES (1, 1); ALTER TABLE brief ADD w INT; INSERT INTO brief VALUES (2, 2, 2)`,
	`DROP TABLE brief; CREATE TABLE brief (k CHAR(1) PRIMARY KEY); INSERT INTO brief VALUES ('a')`,
	`RENAME TABLE brief TO renamed; INSERT INTO renamed VALUES ('b'); ALTER TABLE renamed ADD v INT, RENAME TO again; INSERT INTO again VALUES ('c', 1)`,
	`RENAME TABLE again TO spare, child TO again, spare TO child; INSERT INTO again VALUES (5, 5); INSERT INTO child VALUES ('d', 2)`,
	`DROP TABLE IF EXISTS nosuch, parent, again`,
}

// expectSchemaCopy compares all of shop with the tables copy.c_*.
func expectSchemaCopy(t *testing.T, source, target *server) {
	t.Helper()
	var copies []string
	for _, table := range source.rows("SELECT table_name FROM information_schema.tables WHERE table_schema = 'shop' ORDER BY 1") {
		copies = append(copies, "c_"+table)
		expectCopy(t, source, target, "shop."+table, "copy.c_"+table)
	}
	target.expectTables("copy", strings.Join(copies, ", "))
}

func TestDDLReachesTheTargetUnderItsOwnNames(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.first (id INT PRIMARY KEY)")
	s := followLeast(t, source, target, "shop.*", "--into", "copy.c_{table}")
	for _, step := range migration {
		source.exec("USE shop; " + step)
		s.wait()
		if expectSchemaCopy(t, source, target); t.Failed() {
			t.Fatalf("after %s", step)
		}
	}
	s.expectRejects()

	target.exec("CREATE TABLE copy.own (id INT)")
	source.exec("DROP DATABASE shop")
	s.wait()
	target.expectTables("copy", "own")
}

func TestDDLFarBehind(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.first (id INT PRIMARY KEY)")
	s := followLeast(t, source, target, "shop.*", "--into", "copy.c_{table}")
	s.stop()
	source.exec("USE shop; INSERT INTO first VALUES (1); ALTER TABLE first ADD at DATETIME DEFAULT CURRENT_TIMESTAMP; DROP DATABASE shop; CREATE DATABASE shop; USE shop;" +
		strings.Join(migration, ";"))
	s.start().wait()
	expectSchemaCopy(t, source, target)
	s.expectRejects()
}

func TestDDLRenamesAcrossThePipelinesEdge(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable+"CREATE TABLE shop.leaves LIKE shop.t; CREATE DATABASE shop_out; CREATE TABLE shop_out.comes (id INT PRIMARY KEY, name CHAR(3));"+
		"INSERT INTO shop_out.comes SELECT n, 'old' FROM %s; CREATE TABLE shop_out.fresh LIKE shop.t; INSERT INTO shop_out.fresh VALUES (2, 2)", series(1500))
	s := followLeast(t, source, target, "shop.*")
	source.exec(`USE shop; INSERT INTO leaves VALUES (1, 1); INSERT INTO t VALUES (1, 1);
		RENAME TABLE leaves TO shop_out.leaves; INSERT INTO shop_out.leaves VALUES (2, 2);
		ALTER TABLE shop_out.comes RENAME shop.comes; UPDATE comes SET name = 'new' WHERE id = 1; DELETE FROM comes WHERE id = 2;
		RENAME TABLE t TO shop_out.stale, shop_out.fresh TO t; INSERT INTO t VALUES (3, 3)`)
	s.wait()
	target.expectTables("shop", "comes, leaves, t")
	expectEqual(t, source, target, "shop.comes", "shop.t")
}

func TestDDLOnATargetThatADBAAlteredFirst(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "ALTER TABLE shop.t ADD old INT, ADD KEY stale (v); CREATE TABLE shop.gone LIKE shop.t; CREATE TABLE shop.moves LIKE shop.t")
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t VALUES (1, 1, 1); INSERT INTO shop.moves VALUES (1, 1, 1)")
	s.wait()
	const changes = `USE shop; ALTER TABLE t ADD w INT DEFAULT 7; ALTER TABLE t CHANGE v n INT; ALTER TABLE t DROP old; ALTER TABLE t ADD KEY by_w (w);
		ALTER TABLE t DROP KEY stale; DROP TABLE gone; RENAME TABLE moves TO moved; CREATE TABLE born (id INT PRIMARY KEY) COLLATE utf8mb4_bin;`
	target.exec(changes + "ALTER TABLE t ADD half INT")
	source.exec(changes + "ALTER TABLE t ADD half INT, ADD other INT; INSERT INTO t VALUES (2, 2, 2, 2, 2); INSERT INTO born VALUES (1)")
	s.wait()
	target.expectTables("shop", "born, moved, t")
	for _, table := range []string{"shop.born", "shop.moved", "shop.t"} {
		expectCopy(t, source, target, table, table)
	}
	s.expectRejects()
}

func TestDDLLeavesTheTargetsOwnColumnsAndWiderTypes(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, n SMALLINT, name VARCHAR(9), gone INT)")
	target.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id BIGINT PRIMARY KEY, own INT, n BIGINT, name TEXT, gone INT, KEY mine (own))")
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t VALUES (1, 1, 'a', 1)")
	s.wait()
	target.exec("UPDATE shop.t SET own = 7")
	source.exec("ALTER TABLE shop.t MODIFY n INT, CHANGE name title VARCHAR(20), DROP gone, ADD d DATE; INSERT INTO shop.t VALUES (2, 70000, 'b', NULL)")
	s.wait()
	target.expect("SELECT column_name, data_type FROM information_schema.columns"+aboutTable("shop.t")+"ORDER BY 1", "d date, id bigint, n bigint, own int, title text")
	target.expect("SELECT id, own, n, title FROM shop.t FORCE INDEX (mine) ORDER BY id", "1 7 1 a, 2 NULL 70000 b")
}

func TestDDLWhoseValuesMayDifferIsRepaired(t *testing.T) {
	source, target := pair(t)
	const ranges = " PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (1200), PARTITION p1 VALUES LESS THAN MAXVALUE)"
	tables := []struct{ name, options, alter string }{
		{"stamped", "", "SET timestamp = 1709251200.5; ALTER TABLE stamped ADD made DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6)"},
		{"numbered", "", "SET auto_increment_increment = 3; ALTER TABLE numbered ADD serial INT NOT NULL AUTO_INCREMENT UNIQUE"},
		{"narrowed", "", "SET sql_mode = ''; ALTER TABLE narrowed MODIFY name VARCHAR(2), MODIFY v TINYINT NOT NULL"},
		{"zoned", "", "ALTER TABLE zoned MODIFY at TIMESTAMP NULL"},
		{"pruned", ranges, "ALTER TABLE pruned DROP PARTITION p0"}, // more rows than a repair deletes by default
		{"emptied", ranges, "ALTER TABLE emptied TRUNCATE PARTITION p0"},
		{"traded", ranges, "ALTER TABLE traded EXCHANGE PARTITION p0 WITH TABLE outside"},
		{"partner", "", "DELETE FROM partner WHERE id > 5; UPDATE partner SET v = -1"},
		{"swapped", ranges, "ALTER TABLE swapped EXCHANGE PARTITION p0 WITH TABLE partner"},
	}
	const columns = " (id INT PRIMARY KEY, v INT, name VARCHAR(9), at DATETIME)"
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.outside" + columns + "; INSERT INTO shop.outside (id) VALUES (0), (1)")
	for _, table := range tables {
		source.exec("CREATE TABLE shop." + table.name + columns + table.options)
	}
	s := followLeast(t, source, target, "shop.*", "--except", "shop.outside")
	for _, table := range tables {
		source.exec("USE shop; INSERT INTO %s SELECT n, NULLIF(n, 3), 'longer', '2024-03-01 08:00:00' FROM %s; %s", table.name, series(1300), table.alter)
		source.exec("UPDATE shop.%s SET name = 'x' WHERE id IN (1, 1300)", table.name)
	}
	s.wait()
	for _, table := range tables {
		expectEqual(t, source, target, "shop."+table.name)
	}
	jobs := s.allJobs()
	if len(jobs) == 0 || strings.Count(fmt.Sprintf("%+v", jobs), "Kind:"+jobs[0].Kind+" State:done") != len(jobs) {
		t.Errorf("after the wait the jobs are %+v", jobs)
	}
}

func TestDDLThatDoesNotConcernUsNeverStopsUs(t *testing.T) {
	for _, mode := range []string{"apply", "stop"} {
		t.Run(mode, func(t *testing.T) {
			source, target := pair(t)
			source.exec(plainTable)
			s := followLeast(t, source, target, "shop.*", "--except", "shop.other*", "--ddl", mode)
			source.exec(`USE shop; INSERT INTO t VALUES (1, 1); CREATE TABLE other (v INT) ENGINE=MyISAM; ALTER TABLE other ADD t INT COMMENT 'DROP TABLE t';
				RENAME TABLE other TO other2; TRUNCATE other2; CREATE TABLE other3 LIKE t; DROP TABLE other3;
				CREATE DATABASE elsewhere; CREATE TABLE elsewhere.t (g GEOMETRY NOT NULL, SPATIAL KEY (g)); ALTER TABLE elsewhere.t ADD v INT; DROP DATABASE elsewhere;
				CREATE VIEW v AS SELECT * FROM t; ALTER VIEW v AS SELECT id FROM t; RENAME TABLE v TO w; DROP VIEW w;
				CREATE TRIGGER doubles BEFORE INSERT ON t FOR EACH ROW SET NEW.v = NEW.v * 2; INSERT INTO t VALUES (2, 2); DROP TRIGGER doubles;
				CREATE PROCEDURE p() BEGIN TRUNCATE t; ALTER TABLE t DROP v; DELETE FROM t; END; DROP PROCEDURE p;
				CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1; DROP FUNCTION f;
				CREATE EVENT e ON SCHEDULE EVERY 1 YEAR DISABLE DO DELETE FROM t; DROP EVENT e;
				CREATE USER t IDENTIFIED BY 'x'; GRANT UPDATE, DROP ON shop.t TO t; REVOKE DROP ON shop.t FROM t; DROP USER t; FLUSH PRIVILEGES;
				CREATE TEMPORARY TABLE t (id INT); ALTER TABLE t ADD x INT; TRUNCATE t; DROP TABLE t;
				ANALYZE TABLE t; OPTIMIZE TABLE t; FLUSH TABLES; INSERT INTO t VALUES (3, 3)`)
			s.wait()
			target.expectTables("shop", "t")
			expectCopy(t, source, target, "shop.t", "shop.t")
			s.expectRejects()
			s.expectNoJob()
		})
	}
}

func TestDDLDropsOnlyWhatTheSourceHad(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	target.exec("CREATE DATABASE shop; CREATE TABLE shop.summary (id INT)")
	s := followLeast(t, source, target, "shop.*")
	source.exec("DROP TABLE IF EXISTS shop.summary, shop.t")
	s.wait()
	target.expectTables("shop", "summary")
}

func TestDDLRetiresATableUnderAShadowsName(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE shop.u LIKE shop.t")
	s := followLeast(t, source, target, "shop.*")
	source.exec(`USE shop; INSERT INTO t VALUES (1, 1); INSERT INTO u VALUES (1, 1);
		RENAME TABLE t TO _t_old; CREATE TABLE t LIKE _t_old; INSERT INTO t VALUES (2, 2); DROP TABLE _t_old;
		RENAME TABLE u TO _u_old; DROP TABLE _u_old`)
	s.wait()
	target.expectTables("shop", "t")
	expectCopy(t, source, target, "shop.t", "shop.t")
}

func TestDDLThatRenumbersRowZeroIsRepaired(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE shop.u LIKE shop.t")
	s := followLeast(t, source, target, "shop.*")
	source.exec("USE shop; INSERT INTO u VALUES (1, 1); ALTER TABLE u MODIFY id INT AUTO_INCREMENT")
	s.wait()
	s.expectNoJob()
	source.exec("USE shop; INSERT INTO t VALUES (0, 0), (5, 5); ALTER TABLE t MODIFY id INT AUTO_INCREMENT")
	s.wait()
	source.expect("SELECT COUNT(*) FROM shop.t WHERE id = 0", "0")
	expectCopy(t, source, target, "shop.t", "shop.t")
}
