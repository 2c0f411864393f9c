package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const byStatement = "INSERT INTO shop.t VALUES (1, 1), (2, 2); SET binlog_format = 'STATEMENT'; UPDATE shop.t SET v = v + 1; SET binlog_format = 'ROW'; INSERT INTO shop.t VALUES (3, 3)"

func TestSkipAStatement(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := followLeast(t, source, target, "shop.*")
	s.refused([]string{"skip", "--reason", "for nothing"}, "nothing to skip")
	source.exec(byStatement)
	s.stopsWith("table shop.t", "logged as a statement", "freedoor skip")
	s.refused([]string{"skip"}, "reason")
	target.expect("SELECT v FROM shop.t", "1, 2")

	s.must("skip", "--reason", "the nightly script")
	s.wait()
	expectEqual(t, source, target, "shop.t")
	s.expectReject("skipped", "shop.t", "the nightly script")
}

func TestSkipAStatementUnasked(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := followLeast(t, source, target, "shop.*", "--on-error", "reject")
	source.exec(byStatement)
	s.wait()
	expectEqual(t, source, target, "shop.t")
	s.expectReject("refused", "shop.t")
}

// narrowTarget returns servers whose shop.t refuses a v above 127 on the target.
func narrowTarget(t *testing.T) (source, target *server) {
	source, target = pair(t)
	const table = "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v INT, pad TEXT);"
	source.exec(table)
	target.exec(table + "ALTER TABLE shop.t MODIFY v TINYINT")
	return source, target
}

func TestSkipTakesTheRefusedRowsOfOneTransaction(t *testing.T) {
	source, target := narrowTarget(t)
	s := followLeast(t, source, target, "shop.*")
	s.stop()
	source.exec(`USE shop; INSERT INTO t (id, v) VALUES (1, 1);
		BEGIN; INSERT INTO t (id, v) VALUES (2, 2), (3, 300), (4, 4); UPDATE t SET v = 200 WHERE id = 1; COMMIT;
		INSERT INTO t (id, v) VALUES (5, 5); INSERT INTO t (id, v) VALUES (6, 600), (7, 7); INSERT INTO t (id, v) VALUES (8, 8)`)
	s.launch().await("/healthz").stopsWith("table shop.t, key (id=", "freedoor skip")
	target.expect("SELECT id FROM shop.t", "1")

	s.must("skip", "--reason", "ticket one")
	s.stopsWith("table shop.t, key (id=6)")
	target.expect("SELECT id, v FROM shop.t", "1 1, 2 2, 4 4, 5 5")
	s.expectRejects("skipped shop.t 1", "skipped shop.t 3")
	s.expectReject("skipped", "ticket one")

	s.must("skip", "--reason", "ticket two")
	s.wait()
	target.expect("SELECT id FROM shop.t", "1, 2, 4, 5, 7, 8")

	target.exec("ALTER TABLE shop.t MODIFY v INT")
	s.must("rejects", "retry")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestSkipTakesTheRefusedRowsOfOneRequest(t *testing.T) {
	source, target := narrowTarget(t)
	source.exec("INSERT INTO shop.t (id, v) VALUES (1, 1), (2, 200), (3, 3), (4, 400)")
	s := followLeast(t, source, target, "shop.*")
	source.exec(askSQL("shop.t", "I", "n", series(3)))
	s.stopsWith("table shop.t, key (id=2)")
	s.must("skip", "--reason", "too large")
	s.wait()
	target.expect("SELECT id FROM shop.t", "1, 3")
	s.expectRejects("skipped shop.t 2")

	source.ask("shop.t", "I", "4")
	s.stopsWith("table shop.t, key (id=4)")
}

func TestSkipARowLateInALargeTransaction(t *testing.T) {
	source, target := narrowTarget(t)
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t SELECT n, IF(n = 19990, 999, 1), REPEAT('x', 1000) FROM %s; INSERT INTO shop.t VALUES (0, 1, '')", series(20000))
	s.stopsWith("table shop.t, key (id=19990)")
	target.expect("SELECT COUNT(*) FROM shop.t", "0")
	s.must("skip", "--reason", "one of many")
	s.wait()
	target.expect("SELECT COUNT(*), SUM(v) FROM shop.t", "20000 20000")
	s.expectRejects("skipped shop.t 19990")
}

func TestSkipUnaskedAndRetry(t *testing.T) {
	source, target := narrowTarget(t)
	source.exec("INSERT INTO shop.t (id, v) VALUES (0, 500)")
	s := configured(t, "pipelines: [{name: p, from: a, to: t, on_error: reject, tables: [shop.*]}]", target, source).start()
	source.exec("INSERT INTO shop.t (id, v) VALUES (1, 1), (2, 200), (3, 3); INSERT INTO shop.t (id, v) VALUES (4, 70000), (5, 5)")
	source.ask("shop.t", "I", "0")
	s.wait()
	target.expect("SELECT id FROM shop.t", "1, 3, 5")
	s.expectRejects("refused shop.t 0", "refused shop.t 2", "refused shop.t 4")
	s.expectReject("refused", "Out of range")

	target.exec("ALTER TABLE shop.t MODIFY v SMALLINT")
	source.exec("SET sql_log_bin = 0; UPDATE shop.t SET v = 201 WHERE id = 2") // a retry takes the row as it is now
	if a := s.call("POST", "/v1/rejects/retry", "{}"); a.status/100 != 2 {
		t.Fatalf("status %d: %s", a.status, a.body)
	}
	s.wait()
	target.expect("SELECT v FROM shop.t", "500, 1, 201, 3, 5")
	s.expectRejects("refused shop.t 4")
}

func TestSkipThenARetryThatStillFailsDoesNotStop(t *testing.T) {
	source, target := narrowTarget(t)
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t (id, v) VALUES (1, 200)")
	s.stopsWith("key (id=1)")
	s.must("skip", "--reason", "later")
	s.wait()
	s.must("rejects", "retry")
	source.exec("INSERT INTO shop.t (id, v) VALUES (2, 2)")
	s.wait()
	target.expect("SELECT id FROM shop.t", "2")
	if rejects := s.rejects(); len(rejects) != 1 || rejects[0].Key != "1" {
		t.Errorf("the rejects are %+v", rejects)
	}
}

// A passing fault is no reason to reject a row.
func TestSkipNothingForAPassingFault(t *testing.T) {
	for name, fault := range map[string]struct{ begin, end, shown string }{
		"read-only": {"SET GLOBAL read_only = ON", "SET GLOBAL read_only = OFF", "read-only"},
		"lock wait": {"BEGIN; SELECT * FROM shop.t FOR UPDATE", "ROLLBACK", "lock wait"},
	} {
		t.Run(name, func(t *testing.T) {
			source, target := pair(t)
			source.exec(plainTable)
			target.exec("SET GLOBAL innodb_lock_wait_timeout = 1")
			defer target.exec("SET GLOBAL innodb_lock_wait_timeout = DEFAULT, GLOBAL read_only = OFF")
			s := followLeast(t, source, target, "shop.*", "--on-error", "reject")
			dba := target.session()
			defer dba.end()
			dba.exec(fault.begin)
			source.exec("INSERT INTO shop.t VALUES (1, 1)")
			eventually(t, "the status shows the fault", func() bool {
				status := s.status()
				return status.State == "retrying" && strings.Contains(strings.ToLower(status.Error), fault.shown)
			})
			s.refused([]string{"skip", "--reason", "impatience"})
			dba.exec(fault.end)
			s.wait()
			expectEqual(t, source, target, "shop.t")
			s.expectRejects()
		})
	}
}

func TestSkipADeleteThatWasLookedUp(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	target.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1); CREATE TRIGGER shop.keeps BEFORE DELETE ON shop.t FOR EACH ROW SIGNAL SQLSTATE '45000'")
	s := followLeast(t, source, target, "shop.*", "--allow", "triggers")
	s.refused([]string{"verify", "shop.t", "--repair"}, "refuses the row")
	source.ask("shop.t", "D", "1")
	s.stopsWith("table shop.t, key (id=1)")
	s.must("skip", "--reason", "it is kept")
	s.wait()
	s.must("rejects", "retry", "--reason", "skipped")
	s.wait()
	target.exec("DROP TRIGGER shop.keeps")
	s.must("rejects", "retry")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestSkipThenARetryThatMeetsAUniqueKeyDoesNotStop(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	target.exec(plainTable + "ALTER TABLE shop.t ADD UNIQUE (v), MODIFY v TINYINT")
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t VALUES (1, 1), (2, 200)")
	s.stopsWith("key (id=2)")
	s.must("skip", "--reason", "later")
	s.wait()
	source.exec("SET sql_log_bin = 0; UPDATE shop.t SET v = 1")
	s.must("rejects", "retry")
	s.wait()
	s.expectReject("refused", "unique")
	target.expect("SELECT COUNT(*) FROM shop.t", "1")
}

func TestSkipACascadeIntoATableThatDoesNotFit(t *testing.T) {
	source, target := pair(t)
	source.exec(inShop + family)
	s := followLeast(t, source, target, "shop.*", "--ddl", "ignore")
	source.exec("USE shop; INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1, 1); ALTER TABLE child ADD w INT; DELETE FROM parent")
	s.stopsWith("table shop.child", "no column `w`")
	s.must("skip", "--reason", "not today")
	s.refused([]string{"wait"}, "shop.child", "resync job 1 has failed", "no column `w`")
	target.expect("SELECT COUNT(*) FROM shop.parent", "0")
	s.expectReject("skipped", "shop.child")
}

// Marks are no reason to save, so each new session reads them all again, and meets the request only after them.
func TestARefusedRequestStopsAStreamWhoseBatchesAreAllMarks(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	target.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1); CREATE TRIGGER shop.keeps BEFORE DELETE ON shop.t FOR EACH ROW SIGNAL SQLSTATE '45000'")
	s := follow(t, source, target, "shop.*", "--allow", "triggers")
	startLoad(t, source, 3, 0, func(writer int, random *rand.Rand) string {
		return fmt.Sprintf("REPLACE INTO retl.retl_watermark VALUES ('another stream', %d, %d)", writer, random.Uint64())
	})
	source.ask("shop.t", "D", "1")
	for range 3 {
		s.stopsWith("table shop.t, key (id=1)")
	}
	if sessions := target.number("SELECT epoch FROM retl.retl_fence"); sessions > 5 {
		t.Errorf("it took %d sessions to stop three times", sessions)
	}
}
