package integration

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/testserver"
)

// loginTo55 makes a user with the manual's grants, and returns its URL. Those do not let it list the binlog's files.
func loginTo55(source *server) string {
	source.exec(`SET sql_log_bin = 0; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO sync IDENTIFIED BY 'pa55-w0rd';
		GRANT SELECT ON shop.* TO sync; GRANT CREATE, SELECT, INSERT, UPDATE, DELETE ON retl.* TO sync`)
	return "mysql://sync:pa55-w0rd@" + source.Addr()
}

func TestMySQL55IsFollowedBackfilledAndRepaired(t *testing.T) {
	source := ownServer(t, testserver.Options{Version: "5.5", Args: []string{"--default-time-zone=+08:00"}})
	target := sharedServer(t, "target")
	source.exec(`CREATE DATABASE shop CHARSET utf8; USE shop;
		CREATE TABLE t (a INT, b VARCHAR(9), made TIMESTAMP, changed TIMESTAMP, at DATETIME, took TIME, PRIMARY KEY (a, b));
		INSERT INTO t SELECT n, '中', '2024-05-01' + INTERVAL n HOUR, 0, '2024-02-00 10:00:00', '-100:00:01' FROM %s`, series(60))
	s := withURLs(t, loginTo55(source), target.URL(), "--tables", "shop.*")
	mentions(t, s.must(append([]string{"doctor"}, s.args...)...), "by file and position")
	s.start()

	source.exec(insertBuffer + "(0, 'shop.t', 'I', CONCAT(1, CHAR(1), '中')), (0, 'shop.t', 'I', CONCAT(99, CHAR(1), 'x'))")
	s.wait()
	source.expect(selectAnswers, "1 done NULL, 2 rejected not_in_source")
	const keys = "SELECT a FROM shop.t WHERE a > 1 ORDER BY a"
	s.must("backfill", "shop.t", "--method=buffer", "--where", "made BETWEEN 20240501020000 AND 20240501030000")
	target.expect(keys, "2, 3")
	s.must("backfill", "shop.t", "--method=range", "--where", "DATE(made) = '2024-05-03' AND a > 58 AND CURDATE() + 0 > 20240000")
	target.expect(keys, "2, 3, 59, 60")
	target.exec("UPDATE shop.t SET took = 0 WHERE a = 2; INSERT INTO shop.t (a, b, changed) VALUES (70, '', NOW())")
	if found := s.verify(0, "shop.t", "--repair").Differences; found.Missing != 55 || found.Changed != 1 || found.Extra != 1 {
		t.Errorf("the repair found %+v", found)
	}

	s.kill()
	source.exec(`USE shop; UPDATE t SET took = '838:59:59' WHERE a < 9; FLUSH LOGS; ALTER TABLE t ADD v INT DEFAULT 7 AFTER b;
		CREATE TABLE plain (id INT PRIMARY KEY, at DATETIME) ENGINE=MyISAM; INSERT INTO plain SELECT a, made FROM t`)
	if err := source.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	source.exec("BEGIN; DELETE FROM shop.t WHERE a > 50; UPDATE shop.t SET a = -a, v = 8 WHERE a < 3; COMMIT")
	s.start().wait()
	expectEqual(t, source, target, "shop.t", "shop.plain")

	// Unless it is told otherwise, this server sends no event of more than 1 MiB.
	source.exec(`USE shop; CREATE TABLE big (id INT PRIMARY KEY, body LONGBLOB);
		INSERT INTO big VALUES (1, REPEAT('a', 700000)); UPDATE big SET body = REPEAT('b', 700000)`)
	s.stopsWith("SET GLOBAL max_allowed_packet")
	source.exec("SET GLOBAL max_allowed_packet = 1073741824")
	s.kill()
	s.start().wait()
	target.expect("SELECT LEFT(body, 1), LENGTH(body) FROM shop.big", "b 700000")
}

func TestMySQL55IsFollowedFromAPositionOrATime(t *testing.T) {
	source, target := sharedServer(t, "5.5"), sharedServer(t, "target")
	source.exec("FLUSH LOGS;" + plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	file, offset := source.position()
	source.exec("PURGE BINARY LOGS TO '%s'", file)
	second := time.Now().Truncate(time.Second).Add(time.Second)
	letClockAdvance(time.Until(second))
	source.exec("INSERT INTO shop.t VALUES (2, 1); FLUSH LOGS; INSERT INTO shop.t VALUES (3, 1)")
	from := func(start string) *service {
		target.wipe()
		return withURLs(t, loginTo55(source), target.URL(), "--tables", "shop.*", "--start", start)
	}
	for start, want := range map[string]string{file + ":" + offset: "2, 3", second.Format(time.RFC3339): "2, 3", file + ":4": "1, 2, 3"} {
		s := from(start).start()
		s.wait()
		target.expect("SELECT id FROM shop.t ORDER BY id", want)
		s.kill()
	}
	from("binlog.000001:4").launch().await("/healthz").stopsWith("no such file")
}

// A snapshot that is older than a table's rebuild sees no rows in it, and gets no error.
func TestMySQL55LosesNoRowToARebuildDuringALookUp(t *testing.T) {
	source, target := sharedServer(t, "5.5"), sharedServer(t, "target")
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	s := follow(t, source, target, "shop.*")
	dba := source.session()
	defer dba.end()
	dba.exec("LOCK TABLES shop.t WRITE")
	source.ask("shop.t", "I", "1")
	eventually(t, "the look-up waits", func() bool {
		return source.number("SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE '%metadata lock' AND info LIKE 'SELECT%`t`%'") > 0
	})
	dba.exec("OPTIMIZE LOCAL TABLE shop.t; UNLOCK TABLES")
	s.wait()
	s.expectRejects()
	target.expect("SELECT id FROM shop.t", "1")
}

func TestMySQL55YearsOfTwoDigitsArriveWithFour(t *testing.T) {
	source, target := sharedServer(t, "5.5"), sharedServer(t, "target")
	if target.MariaDB() {
		t.Skip("MariaDB has YEAR(2)")
	}
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (y YEAR(2) PRIMARY KEY, d YEAR(2) DEFAULT 0); INSERT INTO shop.t (y) VALUES (70), (99), (0), (69)")
	s := follow(t, source, target, "shop.*")
	s.must("backfill", "shop.t", "--method=range", "--max-rows-per-second=11")
	source.exec("ALTER TABLE shop.t ADD e YEAR(2) NOT NULL; INSERT INTO shop.t VALUES (5, 71, 1); CREATE TABLE shop.u (y YEAR(2) PRIMARY KEY); INSERT INTO shop.u VALUES (0)")
	s.wait()
	const want = "1970 2000 2000, 1999 2000 2000, 2000 2000 2000, 2005 1971 2001, 2069 2000 2000"
	eventually(t, "the resync ends", func() bool { return target.text("SELECT MIN(e) FROM shop.t") == "2000" })
	target.expect("SELECT * FROM shop.t ORDER BY y", want)
	target.expect("SELECT * FROM shop.u", "2000")
	target.exec("TRUNCATE shop.t")
	s.must("backfill", "shop.t", "--method=buffer")
	target.expect("SELECT * FROM shop.t ORDER BY y", want)
	s.verify(0, "shop.*")
}

func TestMySQL55IsRefusedWhereItWouldNotBeSafe(t *testing.T) {
	old, target := sharedServer(t, "5.5"), sharedServer(t, "target")
	old.exec(plainTable + "SET old_passwords = 1; GRANT ALL ON *.* TO ancient IDENTIFIED BY 'pa55-w0rd'")
	const onlyASource = "can be a source, but not a target or the state database"
	withFlags(t, target, old, "--tables", "shop.*", "--state", target.URL()).refusesToRun(onlyASource)
	withFlags(t, old, target, "--tables", "shop.*", "--state", old.URL()).refusesToRun(onlyASource)
	withFlags(t, old, target, "--tables", "shop.*", "--read-only").refusesToRun("read_only must be MySQL 5.7")
	old.expect("SHOW DATABASES LIKE 'retl'", "")

	ancient := withURLs(t, fmt.Sprint("mysql://ancient:pa55-w0rd@", old.Addr()), target.URL(), "--tables", "shop.*")
	ancient.refusesToRun("SET SESSION old_passwords = 0")
	if strings.Contains(ancient.log.String(), "pa55-w0rd") {
		t.Error("the log has the password")
	}

	old.exec("SET GLOBAL innodb_support_xa = OFF")
	defer old.exec("SET GLOBAL innodb_support_xa = ON")
	withFlags(t, old, target, "--tables", "shop.*").refusesToRun("SET GLOBAL innodb_support_xa")
}

// This build of 5.5 has no SHA2. If freedoor's own hashes differed from the target's, every row would be a suspect.
func TestMySQL55IsVerifiedByTheTargetsDigests(t *testing.T) {
	source, target := sharedServer(t, "5.5"), sharedServer(t, "target")
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, body TEXT, name VARCHAR(9) CHARSET latin1, at DATETIME, raw BLOB, d DOUBLE);
		INSERT INTO shop.t SELECT n, NULLIF(n %% 3, 0), 'é', NOW(), CHAR(n), n / 7e0 FROM %s`, series(5000))
	target.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, body TEXT, name VARCHAR(9), at DATETIME(3), raw BLOB, d DOUBLE)")
	s := follow(t, source, target, "shop.*")
	s.must("backfill", "shop.t", "--method=range")
	target.exec("UPDATE shop.t SET body = '' WHERE id = 3000")
	sent := func() int {
		return target.status("Bytes_sent")
	}
	before := sent()
	s.expectDifferences(s.verify(1, "shop.t").ID, "shop.t 3000 changed body")
	if bytes := sent() - before; bytes > 200_000 {
		t.Errorf("the target sent %d bytes", bytes)
	}
}

// After a crash, MySQL 5.5 leaves the beginning of a transaction that it has rolled back at the end of the file.
func TestMySQL55TransactionThatACrashCutShortIsLeftOut(t *testing.T) {
	source, target := sharedServer(t, "5.5"), sharedServer(t, "target")
	source.exec(plainTable)
	s := follow(t, source, target, "shop.*")
	s.stop()
	source.exec("INSERT INTO shop.t VALUES (1, 1); INSERT INTO shop.t VALUES (2, 1)")
	file, offset := source.position()
	source.exec("FLUSH LOGS; INSERT INTO shop.t VALUES (3, 1)")
	const commitBytes = 27
	if err := os.Truncate(source.text("SELECT @@datadir")+file, int64(source.number("SELECT "+offset)-commitBytes)); err != nil {
		t.Fatal(err)
	}
	s.start().wait()
	target.expect("SELECT id FROM shop.t ORDER BY id", "1, 3")
}

// No statement holds an XA COMMIT between the binlog and InnoDB. To a user without PROCESS, a prepared one looks the same.
func TestMySQL55LookUpsWaitForAnXATransactionThatMayBeCommitting(t *testing.T) {
	source, target := sharedServer(t, "5.5"), sharedServer(t, "target")
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1), (2, 1)")
	s := withURLs(t, loginTo55(source), target.URL(), "--tables", "shop.*").start()
	first := source.prepared("first", "UPDATE shop.t SET v = 2 WHERE id = 1")
	source.ask("shop.t", "I", "2")
	eventually(t, "the look-up gives up, or is written", func() bool {
		return strings.Contains(s.log.String(), "PROCESS ON *.*") || target.number("SELECT COUNT(*) FROM shop.t") > 0
	})
	source.exec("INSERT INTO shop.t VALUES (3, 1)")
	eventually(t, "a live change passes", func() bool { return target.number("SELECT COUNT(*) FROM shop.t WHERE id = 3") > 0 })
	target.expect("SELECT id FROM shop.t", "3")
	first.exec("XA COMMIT 'first'")
	s.wait()
	expectEqual(t, source, target, "shop.t")

	s.stop()
	source.exec("SET sql_log_bin = 0; GRANT PROCESS ON *.* TO sync; SET sql_log_bin = 1")
	defer source.exec("SET sql_log_bin = 0; REVOKE PROCESS ON *.* FROM sync; SET sql_log_bin = 1")
	target.exec("DELETE FROM shop.t WHERE id = 2")
	second := source.prepared("second", "UPDATE shop.t SET v = 3 WHERE id = 1")
	defer second.exec("XA ROLLBACK 'second'")
	source.ask("shop.t", "I", "2")
	s.start().wait()
	target.expect("SELECT id, v FROM shop.t ORDER BY id", "1 2, 2 1, 3 1")

	// With that grant, it waits while any session's statement reads as an XA COMMIT.
	holder, committer := source.session(), source.session()
	holder.exec("DO GET_LOCK('xa', 0)")
	var running sync.WaitGroup
	running.Go(func() { committer.exec("DO GET_LOCK('xa', 100), 'xa commit'") })
	source.awaitText("SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User lock'", "1")
	source.ask("shop.t", "I", "1")
	eventually(t, "the look-up gives up", func() bool { return strings.Contains(s.log.String(), `"second`) })
	holder.end()
	running.Wait()
	committer.end()
	s.wait()
}
