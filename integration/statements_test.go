package integration

import "testing"

func TestStatementsThatCannotReachACopiedTableCostNothing(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT)")
	t.Cleanup(func() { source.exec("DROP TABLE mysql.rds_heartbeat2") })
	s := followLeast(t, source, target, "shop.*")
	source.exec("SET binlog_format = STATEMENT; INSERT INTO mysql.rds_heartbeat2 (id, value) VALUES (1, 5) ON DUPLICATE KEY UPDATE value = 5")
	if !source.MariaDB() { // whose binlog does not list the schemas that a statement used
		source.exec("CREATE DATABASE tools; CREATE TABLE tools.beat (id INT PRIMARY KEY); SET binlog_format = STATEMENT; INSERT INTO tools.beat VALUES (1)")
	}
	s.wait()
	s.expectRejects()
	s.expectNoJob()
}

func TestStatementsThatMayReachACopiedTableAreResynced(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + `CREATE DATABASE tools; USE tools; CREATE TABLE inbox (id INT PRIMARY KEY);
		CREATE TRIGGER forward AFTER INSERT ON inbox FOR EACH ROW INSERT INTO shop.t VALUES (NEW.id, 0);
		CREATE VIEW v AS SELECT * FROM shop.t;
		CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN UPDATE shop.t SET v = v + 1; RETURN 1; END`)
	s := followLeast(t, source, target, "shop.*")
	for _, statement := range []string{"INSERT INTO inbox VALUES (1)", "INSERT INTO inbox VALUES (2)", "DELETE FROM v WHERE id = 1", "DO bump()"} {
		source.exec("USE tools; SET binlog_format = STATEMENT;" + statement)
		s.wait()
		expectEqual(t, source, target, "shop.t")
	}
	target.expect("SELECT * FROM shop.t", "2 1")
}

func TestXAThatWasPreparedBeforeTheFirstStartIsResynced(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	conn := source.session()
	defer conn.end()
	conn.exec("XA START 'early'; INSERT INTO shop.t VALUES (1, 1); XA END 'early'; XA PREPARE 'early'")
	s := follow(t, source, target, "shop.*")
	conn.exec("XA COMMIT 'early'")
	s.wait()
	target.expect("SELECT * FROM shop.t", "1 1")
}

func TestRowsThatAnIgnoredSchemaChangeBringsAreResynced(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE DATABASE other; CREATE TABLE other.arrives LIKE shop.t; INSERT INTO other.arrives VALUES (1, 1)")
	s := follow(t, source, target, "shop.*", "--ddl", "ignore")
	source.exec("RENAME TABLE other.arrives TO shop.arrives")
	s.wait()
	expectEqual(t, source, target, "shop.arrives")
}
