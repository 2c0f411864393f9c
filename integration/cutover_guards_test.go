package integration

import (
	"strings"
	"testing"
	"time"
)

func expectStopped(wrong *service, want string) {
	wrong.t.Helper()
	wrong.launch().await("/healthz")
	eventually(wrong.t, "the pipeline is stopped: "+want, func() bool { return strings.Contains(wrong.status().Error, want) })
	wrong.stop()
}

func TestCutoverNoticesWhatChangesAfterTheVerification(t *testing.T) {
	source, target := pair(t)
	source.exec(cutoverShop)
	s := follow(t, source, target, "shop.*").copyAll()
	switchOver := []string{"cutover", "--yes", "--max-pause", "1m"}

	letClockAdvance(time.Second) // A binlog may have only whole seconds.
	target.exec("DELETE FROM shop.line WHERE id = 1; TRUNCATE shop.journal")
	s.refused(switchOver, "nothing was changed", "has written to shop.journal, shop.line")
	s.must("verify", "*.*", "--repair")

	// freedoor's own writes do not count.
	letClockAdvance(time.Second)
	source.exec("INSERT INTO shop.orders (token) VALUES ('third'); TRUNCATE shop.journal; SET sql_log_bin = 0; UPDATE shop.orders SET best = 2; SET sql_log_bin = 1")
	s.must("backfill", "shop.orders")

	_, release := source.holdTable("shop.line")
	exitCode := s.inBackground(switchOver...)
	source.awaitBlocked("RENAME")
	source.exec("CREATE TRIGGER shop.late BEFORE INSERT ON shop.journal FOR EACH ROW SET NEW.order_id = NEW.order_id")
	release()
	if code := exitCode(); code != 2 {
		t.Fatalf("exit code %d, want 2", code)
	}
	mentions(t, s.settled().Error, "a trigger was created or dropped")
	s.must(switchOver...)
	target.expectTriggers("late on journal, noted on orders")
}

func TestCutoverTellsOfATableThatIsCreatedBehindTheFence(t *testing.T) {
	source, target := pair(t)
	source.exec(cutoverShop + "; CREATE TRIGGER lined BEFORE INSERT ON line FOR EACH ROW SET NEW.order_id = NEW.order_id")
	hook := newInbox(t, "json")
	s := configured(t, "alerts: {label: staging, hooks: {"+hook.settings()+"}}\n"+shopPipeline, target, source).start().copyAll()
	const recreate = "CREATE TABLE IF NOT EXISTS shop.journal (id INT AUTO_INCREMENT PRIMARY KEY, order_id INT NOT NULL)"
	s.must("cutover", "--yes", "--max-pause", "1m")

	source.exec(recreate)
	eventually(t, "the status tells", func() bool { return strings.Contains(s.cutover().Error, "shop.journal") })
	eventually(t, "the hook is told", func() bool { return hook.count("ALERT fence_open", "shop.journal") == 1 })
	source.exec("DROP TABLE shop.journal")
	eventually(t, "the status is clear", func() bool { return s.cutover().Error == "" })

	// One that is created in the pause must not keep the other tables fenced.
	_, release := source.holdTable("shop._line_fenced")
	s.inBackground("cutover", "--back", "--yes", "--max-pause", "1m")
	source.awaitBlocked("CREATE")
	target.exec(recreate)
	s.kill()
	release()
	s.launch().await("/healthz")
	eventually(t, "the status tells", func() bool { return strings.Contains(s.cutover().Error, "created shop.journal") })
	target.exec("INSERT INTO shop.line (order_id) VALUES (1); DROP TABLE shop.journal")
	s.settled()
	target.expect("SELECT COUNT(*) FROM shop.journal", "2")
	s.wait()
	expectKeptCurrent(t, target, source, cutoverTables...)

	// Swapped addresses lead to a state database that has no journal.
	s.stop()
	expectStopped(withFlags(t, target, source, "--tables", "shop.*"), "put them back")
	source.expectFenced("shop.orders")
}

func TestSettingsThatAreNotACutoversOwnCopyNothing(t *testing.T) {
	source, target := pair(t)
	other := sharedServer(t, "second")
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v INT); INSERT INTO shop.t VALUES (1, 1); CREATE DATABASE crm; CREATE TABLE crm.t (id INT PRIMARY KEY)")
	s := follow(t, source, target, "shop.*").copyAll()
	s.must("cutover", "--yes", "--fence", "none", "--max-pause", "1m")
	s.wait()
	s.stop()
	target.exec("UPDATE shop.t SET v = 2")

	expectStopped(withFlags(t, other, target, "--tables", "shop.*"), "put them back")
	other.expect("SHOW DATABASES LIKE 'shop'", "")
	expectStopped(withFlags(t, source, target, "--tables", "crm.*"), "put them back")
	expectStopped(withFlags(t, source, target, "--tables", "shop.*", "--name", "second", "--backfill"), "renamed_from: default")
	target.expect("SELECT v FROM shop.t", "2")

	renamed := withFlags(t, source, target, "--tables", "shop.*", "--name", "third", "--renamed-from", "default", "--backfill").start()
	renamed.wait()
	source.expect("SELECT v FROM shop.t", "2")
	target.expect("SELECT v FROM shop.t", "2")
}

func TestCutoverWantsSequencesThatAreAheadOnTheTarget(t *testing.T) {
	source, target := pair(t)
	if !source.MariaDB() || !target.MariaDB() {
		t.Skip("only MariaDB has sequences")
	}
	source.exec("CREATE DATABASE shop; USE shop; CREATE SEQUENCE ids; CREATE TABLE t (id INT PRIMARY KEY DEFAULT NEXT VALUE FOR ids); INSERT INTO t VALUES ()")
	s := follow(t, source, target, "shop.*").copyAll()
	switchOver := []string{"cutover", "--yes", "--max-pause", "1m"}
	s.refused(switchOver, "has no such default")
	target.exec("USE shop; CREATE SEQUENCE ids; ALTER TABLE t ALTER id SET DEFAULT NEXT VALUE FOR ids")
	s.refused(switchOver, "the sequence shop.ids", "SETVAL")
	target.exec("DO SETVAL(shop.ids, 5000)")
	s.must(switchOver...)
	target.exec("INSERT INTO shop.t VALUES ()")
	s.wait()
	source.expect("SELECT id FROM shop._t_fenced ORDER BY id", "1, 5001")
}
