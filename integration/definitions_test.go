package integration

import (
	"fmt"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

const pairTable = "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, x INT DEFAULT 5, y INT);"

// unlogged runs statements that stay out of the binlog.
func (s *server) unlogged(statements string) {
	s.t.Helper()
	s.exec("SET sql_log_bin = 0; USE shop; " + statements)
}

func TestUnloggedSchemaChangesAreAdopted(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop")
	// Each has a table of its own: the change that is not logged, and then one that is.
	changes := map[string][2]string{
		"moved":    {"MODIFY y INT AFTER id", "(id, x, y) VALUES (3, 30, 31)"},
		"rotated":  {"MODIFY id INT AFTER y", "(id, x, y) VALUES (3, 30, 31)"},
		"added":    {"ADD z VARCHAR(5) NOT NULL DEFAULT 'new' AFTER id", "(id, z) VALUES (3, 'z')"},
		"dropped":  {"DROP x", "VALUES (3, 31)"},
		"renamed":  {"CHANGE y z INT", "VALUES (3, 30, 31)"},
		"unsigned": {"MODIFY x INT UNSIGNED DEFAULT 6", "VALUES (3, 4000000000, 31)"},
		"rekeyed":  {"DROP PRIMARY KEY, ADD PRIMARY KEY (id, x)", "VALUES (1, 30, 31)"},
		"unique":   {"ADD UNIQUE KEY by_y (y)", "VALUES (3, 30, 31)"},
		"widened":  {"MODIFY s VARCHAR(20)", "VALUES (3, 30, 31, 'longer than five')"},
		"loosened": {"DROP KEY by_x", "VALUES (3, 10, 31)"},
	}
	for name := range changes {
		source.exec("CREATE TABLE shop.`%s` (id INT PRIMARY KEY, x INT DEFAULT 5, y INT)", name)
	}
	source.exec("ALTER TABLE shop.loosened ADD UNIQUE KEY by_x (x); CREATE TABLE shop.gone (id INT PRIMARY KEY)")
	source.exec("ALTER TABLE shop.widened ADD s VARCHAR(5)")
	s := followLeast(t, source, target, "shop.*")
	for name := range changes {
		source.exec("INSERT INTO shop.`%s` (id, x, y) VALUES (1, 10, 11), (2, 20, 21)", name)
	}
	s.wait()

	for name, change := range changes {
		source.unlogged(fmt.Sprintf("ALTER TABLE `%s` %s", name, change[0]))
		source.exec("INSERT INTO shop.`%s` %s", name, change[1])
	}
	source.unlogged("DROP TABLE gone; CREATE TABLE quiet (id INT PRIMARY KEY); INSERT INTO quiet VALUES (1);" +
		"CREATE TABLE written LIKE quiet; INSERT INTO written VALUES (1)")
	source.exec("INSERT INTO shop.written VALUES (2)")
	s.wait()
	expectCopies := func() {
		t.Helper()
		tables := source.rows("SELECT CONCAT('shop.', table_name) FROM information_schema.tables WHERE table_schema = 'shop'")
		for _, table := range tables {
			expectCopy(t, source, target, table, table)
		}
		target.expect("SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = 'shop'", fmt.Sprint(len(tables)))
	}
	expectCopies()

	jobs := len(s.allJobs())
	s.kill()
	source.exec("INSERT INTO shop.moved (id, x, y) VALUES (4, 40, 41)")
	s.start().wait()
	expectCopies()
	if now := s.allJobs(); len(now) != jobs {
		t.Errorf("what was adopted was resynced again after a restart: %+v", now)
	}
	s.expectRejects()
}

func TestDefinitionsAreCheckedBeforeAJob(t *testing.T) {
	source, target := pair(t)
	source.exec(pairTable + "INSERT INTO shop.t VALUES (1, 10, 11)")
	s := follow(t, source, target, "shop.*")
	s.wait()
	source.unlogged("ALTER TABLE t ADD z INT DEFAULT 7")
	s.must("backfill", "shop.t")
	target.expect("SELECT * FROM shop.t", "1 10 11 7")
}

func TestDefinitionsAreCheckedRegularlyAndSilently(t *testing.T) {
	source, target := pair(t)
	source.exec(pairTable)
	s := follow(t, source, target, "shop.*")
	s.wait()
	file, offset := source.position()
	source.unlogged("DROP TABLE t") // which needs no resync, and so no mark
	eventually(t, "the target has followed", func() bool { return target.columnNames("shop.t") == "" })
	source.expectPosition(file, offset)
}

func TestLoggedSchemaChangesRaiseNoAlarm(t *testing.T) {
	source, target := pair(t)
	source.exec(pairTable + "CREATE TABLE shop.gone (id INT PRIMARY KEY); CREATE TABLE shop.hidden (id INT PRIMARY KEY)")
	url := account(t, source, "")
	source.exec("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO sync;" + retlGrants)
	source.exec("GRANT SELECT ON shop.t TO sync; GRANT SELECT ON shop.gone TO sync; GRANT SELECT ON shop.hidden TO sync")
	s := withURLs(t, url, target.URL(), "--tables", "shop.*").start()
	s.wait()
	s.stop()

	// The session begins with a check, while the stream is behind. A grant that is gone is no DROP.
	source.exec("REVOKE SELECT ON shop.hidden FROM sync; INSERT INTO shop.t SELECT n, n, n FROM %s", series(20000))
	source.exec("ALTER TABLE shop.t ADD z INT; DROP TABLE shop.gone")
	s.start()
	done := make(chan error)
	go func() {
		var err error
		for i := 0; i < 8 && err == nil; i++ {
			_, err = source.DB().Exec("ALTER TABLE shop.t ADD w INT; ALTER TABLE shop.t DROP w")
		}
		done <- err
	}()
	for altering := true; altering; {
		s.wait()
		select {
		case err := <-done:
			if err != nil {
				t.Fatal(err)
			}
			altering = false
		default:
		}
	}
	s.wait()
	expectCopy(t, source, target, "shop.t", "shop.t")
	target.expectTables("shop", "hidden, t")
	s.expectNoJob()
}

func TestBinlogFilters(t *testing.T) {
	source := ownServer(t, testserver.Options{Args: append([]string{"--binlog-ignore-db=mysql", "--binlog-ignore-db=shop_unlogged"}, thrifty...)})
	target := sharedServer(t, "target")
	source.exec(pairTable)
	s := follow(t, source, target, "shop*.*")
	s.wait()
	source.exec("USE mysql; ALTER TABLE shop.t MODIFY y INT AFTER id; INSERT INTO shop.t (id, x, y) VALUES (1, 10, 11)")
	s.wait()
	expectCopy(t, source, target, "shop.t", "shop.t")

	source.exec("CREATE DATABASE shop_unlogged; USE shop_unlogged; CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	s.stopsWith("leaves out the schema shop_unlogged", "binlog-ignore-db")
	s.kill()
	s.launch().await("/healthz").stopsWith("leaves out the schema shop_unlogged")
}

func TestLabelsThatCannotBeReadStopTheStream(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, e ENUM('ok', 'good 👍')) CHARSET utf8mb4")
	s := withURLs(t, leastSource(t, source), leastTarget(t, target), "--tables", "shop.*")
	s.refusesToRun("GRANT CREATE TEMPORARY TABLES ON `shop`.*")

	source.exec("INSERT INTO shop.t VALUES (1, 'good 👍')") // a row shows it too
	s.start().must("backfill", "shop.t")
	source.exec("CREATE TABLE shop.later (id INT PRIMARY KEY, e ENUM('why?')) CHARSET utf8mb4; ALTER TABLE shop.t MODIFY e ENUM('ok', 'good 👍', 'new')")
	s.wait()
	target.expect("SELECT e FROM shop.t", "good 👍")
	s.expectRejects()
}

// An earlier freedoor stored the labels as the catalog shows them, and created the target so.
func TestLabelsThatWereStoredWronglyArePutRight(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, e ENUM('ok', 'good 👍') DEFAULT 'ok') CHARSET utf8mb4")
	s := follow(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t VALUES (1, 'good 👍'), (2, 'ok')")
	s.wait()
	s.stop()
	target.exec(`UPDATE retl.retl_table_history SET definition = REPLACE(definition, '👍', '?');
		UPDATE shop.t SET e = 'ok'; ALTER TABLE shop.t MODIFY e ENUM('ok', 'good ?') DEFAULT 'ok'; UPDATE shop.t SET e = 'good ?' WHERE id = 1`)
	s.start().wait()
	expectCopy(t, source, target, "shop.t", "shop.t")
	target.expect("SELECT e FROM shop.t ORDER BY id", "good 👍, ok")
}

func TestColumnsOfLengthZero(t *testing.T) {
	source, target := pair(t)
	const old = "CREATE DATABASE shop; CREATE TABLE shop.old (id INT PRIMARY KEY, b BINARY(%d)) COLLATE utf8mb4_bin"
	source.exec(old, 0)
	target.exec(old, 1) // as an earlier freedoor made it
	s := follow(t, source, target, "shop.*")
	source.exec(`CREATE TABLE shop.t (id INT PRIMARY KEY, b BINARY(0), c CHAR(0)); INSERT INTO shop.t VALUES (1, '', '');
		ALTER TABLE shop.t ADD d BINARY(0) NOT NULL`)
	s.wait()
	expectCopy(t, source, target, "shop.t", "shop.t")

	source.exec("INSERT INTO shop.old VALUES (1, '')")
	s.stopsWith("shop.old")
	target.exec("SET sql_mode = ''; ALTER TABLE shop.old MODIFY b BINARY(0)")
	s.wait()
	expectCopy(t, source, target, "shop.old", "shop.old")
}

// It applies to MySQL, since MariaDB allows no such key.
func TestATableOfNothingButAGeneratedKey(t *testing.T) {
	source := ownServer(t, testserver.Options{Version: "8.4", Args: thrifty})
	source.exec("CREATE DATABASE shop")
	s := follow(t, source, source, "shop.*", "--into", "copy.{table}")
	source.exec("CREATE TABLE shop.t (k INT AS (7) STORED PRIMARY KEY); INSERT INTO shop.t VALUES ()")
	s.must("backfill", "shop.*")
	s.wait()
	source.expect("SELECT k FROM copy.t", "7")
	source.exec("DELETE FROM shop.t")
	s.wait()
	source.expect("SELECT k FROM copy.t", "")
}

func TestSystemVersionedTablesGiveTheirCurrentRows(t *testing.T) {
	source := ownServer(t, testserver.Options{Version: "mariadb", Args: thrifty})
	create := func(prefix string) string {
		return fmt.Sprintf(`CREATE TABLE shop.%shidden (id INT PRIMARY KEY, v INT UNIQUE) WITH SYSTEM VERSIONING;
			CREATE TABLE shop.%[1]sdeclared (id INT PRIMARY KEY, s TIMESTAMP(6) AS ROW START INVISIBLE, e TIMESTAMP(6) AS ROW END INVISIBLE,
				v INT UNIQUE, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING;
			CREATE TABLE shop.%[1]sparted (id INT PRIMARY KEY, v INT) WITH SYSTEM VERSIONING
				PARTITION BY SYSTEM_TIME (PARTITION p0 HISTORY, PARTITION pn CURRENT);`, prefix)
	}
	source.exec("CREATE DATABASE shop;" + create("old_") + "CREATE TABLE shop.added (id INT PRIMARY KEY, v INT)")
	s := follow(t, source, source, "shop.*", "--into", "copy.{table}")
	source.exec(create("new_") + "ALTER TABLE shop.added ADD SYSTEM VERSIONING")
	tables := source.rows("SELECT table_name FROM information_schema.tables WHERE table_schema = 'shop'")
	write := func(statements string) {
		t.Helper()
		for _, table := range tables {
			source.exec("SET system_versioning_alter_history = KEEP;"+statements, "shop."+table)
		}
		s.wait()
		for _, table := range tables {
			expectRowsIn(t, source, source, "shop."+table, "copy."+table)
		}
	}
	write(`INSERT INTO %s (id, v) VALUES (1, 1), (2, 2), (3, 3); UPDATE %[1]s SET v = 10 WHERE id = 1;
		DELETE FROM %[1]s WHERE id = 2; UPDATE %[1]s SET id = 4 WHERE id = 3; REPLACE %[1]s (id, v) VALUES (5, 10)`)
	write(`ALTER TABLE %s ADD w TEXT; INSERT INTO %[1]s (id, v) VALUES (2, 20); DELETE HISTORY FROM %[1]s;
		SET binlog_row_image = MINIMAL; UPDATE %[1]s SET w = 'w' WHERE id = 2; DELETE FROM %[1]s WHERE id = 4`)
	source.expect("SELECT id, v, w FROM copy.old_hidden ORDER BY id", "2 20 w, 5 10 NULL")
	source.expect("SELECT DISTINCT table_type FROM information_schema.tables WHERE table_schema = 'copy'", "BASE TABLE")
	s.must("verify", "shop.*")

	// An earlier freedoor stored no row_end, made the target versioned too, and wrote history over its rows.
	s.stop()
	source.exec(`UPDATE retl.retl_table_history SET definition = REPLACE(definition, ',"row_end":"row_end"', '') WHERE table_name = 'old_hidden';
		ALTER TABLE copy.old_hidden ADD SYSTEM VERSIONING; UPDATE copy.old_hidden SET w = 'history'; INSERT INTO copy.old_hidden (id) VALUES (4)`)
	s.start().wait()
	expectRowsIn(t, source, source, "shop.old_hidden", "copy.old_hidden")

	source.exec("ALTER TABLE shop.added DROP SYSTEM VERSIONING; UPDATE shop.added SET v = v + 1")
	s.wait()
	expectRowsIn(t, source, source, "shop.added", "copy.added")
	s.expectRejects()
}
