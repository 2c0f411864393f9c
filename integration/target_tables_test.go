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
