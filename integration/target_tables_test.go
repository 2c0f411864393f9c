package integration

import (
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

const (
	paymentsAndTotal = inShop + "CREATE TABLE pay (id INT PRIMARY KEY, amount INT); CREATE TABLE total (id INT PRIMARY KEY, n INT); INSERT INTO total VALUES (1, 0);"
	addsUp           = "CREATE TRIGGER shop.adds AFTER INSERT ON shop.pay FOR EACH ROW UPDATE shop.total SET n = n + NEW.amount"
	twoPayments      = "INSERT INTO shop.pay VALUES (1, 100); INSERT INTO shop.pay VALUES (2, 50)"
)

func TestATargetWithTriggersIsRefused(t *testing.T) {
	source, target := pair(t)
	source.exec(paymentsAndTotal + addsUp)
	target.exec(paymentsAndTotal + addsUp)
	from, to := leastSource(t, source), leastTarget(t, target)
	s := withURLs(t, from, to, "--tables", "shop.*")
	s.refused(append([]string{"doctor"}, s.args...), "DROP TRIGGER `shop`.`adds`;", "allow: [triggers]")
	target.exec("REVOKE TRIGGER ON shop.* FROM sync")
	s.refusesToRun("TRIGGER")

	target.exec("DROP TRIGGER shop.adds;" + addsUp + " WHERE @freedoor IS NULL")
	s = withURLs(t, from, to, "--tables", "shop.*", "--allow", "triggers").start()
	source.exec(twoPayments)
	s.wait()
	expectEqual(t, source, target, "shop.pay", "shop.total")
}

func TestWithoutTheTriggerGrantOnlyExistingTablesAreRefused(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := withURLs(t, leastSource(t, source), leastTarget(t, target), "--tables", "shop.*")
	target.exec("REVOKE TRIGGER ON shop.* FROM sync;" + plainTable)
	s.refusesToRun("GRANT TRIGGER ON `shop`.* TO 'sync'@'%';")

	target.exec("DROP TABLE shop.t")
	s.start().stop()
	mentions(t, s.must(append([]string{"doctor"}, s.args...)...), "GRANT TRIGGER ON `shop`.*")
	s.start()
	source.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestATriggerThatAppearsLaterStopsThePipeline(t *testing.T) {
	for name, others := range map[string]int{"seen by the commit": 0, "seen afterwards": 9} {
		t.Run(name, func(t *testing.T) {
			source, target := pair(t)
			writes := ""
			source.exec(paymentsAndTotal)
			target.exec(paymentsAndTotal)
			for i := range others { // too many tables for a commit to look at
				source.exec("CREATE TABLE shop.t%d (id INT PRIMARY KEY)", i)
				writes += "INSERT INTO shop.t" + string(rune('0'+i)) + " VALUES (1);"
			}
			s := followLeast(t, source, target, "shop.*")
			target.exec(addsUp)
			source.exec("BEGIN;" + writes + twoPayments + "; COMMIT")
			if others > 0 {
				eventually(t, "the total has been put right", func() bool {
					return target.text("SELECT COUNT(*), MAX(n) FROM shop.pay, shop.total") == "2 0"
				})
				source.exec("INSERT INTO shop.pay VALUES (3, 1)")
			}
			s.stopsWith("table shop.pay", "DROP TRIGGER `shop`.`adds`;")
			target.expect("SELECT n FROM shop.total", "0")

			target.exec("DROP TRIGGER shop.adds")
			s.wait()
			expectEqual(t, source, target, "shop.pay", "shop.total")
		})
	}
}

func TestALostTargetTableIsFilledAgain(t *testing.T) {
	for name, c := range map[string]struct {
		loss, onError string
		whileDown     bool
	}{
		"dropped":              {"DROP TABLE shop.t", "stop", false},
		"renamed":              {"RENAME TABLE shop.t TO shop.aside", "reject", false},
		"dropped while down":   {"DROP DATABASE shop", "stop", true},
		"truncated while down": {"TRUNCATE shop.t", "stop", true},
	} {
		t.Run(name, func(t *testing.T) {
			source, target := pair(t)
			source.exec(plainTable)
			s := followLeast(t, source, target, "shop.*", "--on-error", c.onError)
			source.exec("INSERT INTO shop.t SELECT n, 0 FROM %s", series(1000))
			s.wait()
			if c.whileDown {
				s.stop()
			}
			target.exec(c.loss)
			source.exec("UPDATE shop.t SET v = 1 WHERE id = 1")
			if c.whileDown {
				s.start()
			}
			s.wait()
			expectEqual(t, source, target, "shop.t")
			s.expectRejects()
		})
	}
}

func TestWaitNoticesWhatHasJustBeenDoneToTheTarget(t *testing.T) {
	t.Run("a table that gets no change is dropped", func(t *testing.T) {
		source, target := pair(t)
		source.exec(plainTable)
		s := followLeast(t, source, target, "shop.*")
		source.exec("INSERT INTO shop.t VALUES (1, 1)")
		s.wait()
		target.exec("DROP TABLE shop.t")
		s.wait()
		expectEqual(t, source, target, "shop.t")
	})
	t.Run("a column is narrowed", func(t *testing.T) {
		source, target := pair(t)
		source.exec(inShop + "CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(10,4))")
		s := followLeast(t, source, target, "shop.*")
		target.exec("ALTER TABLE shop.t MODIFY v DECIMAL(10,2)")
		source.exec("INSERT INTO shop.t VALUES (1, 1.2345)")
		s.refused([]string{"wait"}, "cannot hold its value exactly")
	})
}

func TestATableThatTheSourceDropsIsNotTakenForLost(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE shop.u LIKE shop.t")
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t VALUES (1, 1); INSERT INTO shop.u VALUES (1, 1); DROP TABLE shop.t; RENAME TABLE shop.u TO shop.v")
	s.wait()
	expectEqual(t, source, target, "shop.v")
	if log := s.log.String(); strings.Contains(log, "is gone") {
		t.Errorf("the session has ended:\n%s", log)
	}
}

func TestATableThatIsNewToThePipelineIsNotResynced(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE shop.added (id INT PRIMARY KEY); INSERT INTO shop.added VALUES (1); INSERT INTO shop.t VALUES (1, 1)")
	follow(t, source, target, "shop.t").stop()
	follow(t, source, target, "shop.*").wait()
	target.expect("SELECT (SELECT COUNT(*) FROM shop.t), COUNT(*) FROM shop.added", "0 0")
}

func TestNamesThatDifferOnlyInCaseAreRefusedWhereTheTargetIgnoresIt(t *testing.T) {
	source := sharedServer(t, "source")
	target := ownServer(t, testserver.Options{Args: append([]string{"--lower-case-table-names=1"}, thrifty...)})
	source.exec(inShop + "CREATE TABLE Item (id INT PRIMARY KEY)")
	s := follow(t, source, target, "shop.*")
	source.exec("USE shop; INSERT INTO Item VALUES (1); CREATE TABLE item (id INT PRIMARY KEY); INSERT INTO item VALUES (2)")
	s.stopsWith("shop.Item", "shop.item", "ignores the case")
	target.expect("SELECT id FROM shop.item", "1")
	s.stop()

	target.wipe()
	withFlags(t, source, target, "--tables", "shop.*").refusesToRun("ignores the case")
	const twoPipelines = `pipelines: [{name: p, from: a, to: t, tables: [{regex: 'shop\.(?-i:Item)'}]}, {name: q, from: a, to: t, tables: [{regex: 'shop\.(?-i:item)'}]}]`
	configured(t, twoPipelines, target, source).refusesToRun("both go to shop.item")

	const apart = `pipelines: [{name: p, from: a, to: t, tables: [{regex: 'shop\.(?-i:Item)', into: shop.upper_item}, shop.*]}]`
	s = configured(t, apart, target, source).start()
	s.must("backfill", "shop.*")
	if got := target.rows("SELECT id FROM shop.upper_item UNION ALL SELECT id FROM shop.item"); strings.Join(got, " ") != "1 2" {
		t.Errorf("the tables hold %v", got)
	}
}
