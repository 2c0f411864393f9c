package integration

import "testing"

func TestRestoredRowsAreListed(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; USE shop; CREATE TABLE emptied (id INT PRIMARY KEY); CREATE TABLE dropped LIKE emptied")
	s := followLeast(t, source, target, "shop.*")
	source.exec("USE shop; INSERT INTO emptied VALUES (1); INSERT INTO dropped VALUES (1); TRUNCATE emptied; DROP TABLE dropped")
	s.wait()
	s.must("trash", "restore", "1", "--into", "shop.rescued")
	s.expectIncomplete()

	s.must("trash", "restore", "1")
	s.must("trash", "restore", "2")
	s.expectIncomplete("shop.emptied extra_rows")
	source.exec("USE shop; CREATE TABLE dropped LIKE emptied; INSERT INTO dropped VALUES (2); CREATE TABLE fresh LIKE emptied")
	s.wait()
	s.must("backfill", "shop.*")
	s.expectIncomplete("shop.emptied extra_rows", "shop.dropped extra_rows")

	s.cure("shop.emptied")
	s.cure("shop.dropped")
	s.expectIncomplete()
	expectEqual(t, source, target, "shop.emptied", "shop.dropped")
}

func TestABackfillDoesNotClearAnOldDump(t *testing.T) {
	source, target := pair(t)
	const tables = "CREATE DATABASE shop; USE shop; CREATE TABLE item (id INT PRIMARY KEY); CREATE TABLE cart LIKE item;"
	source.exec(tables + "INSERT INTO item VALUES (1)")
	target.exec(tables + "INSERT INTO item VALUES (1), (2); INSERT INTO cart VALUES (1)")
	s := followLeast(t, source, target, "shop.*")
	s.must("backfill", "shop.*")
	s.expectIncomplete("shop.item extra_rows", "shop.cart extra_rows")

	s.cure("shop.item")
	s.cure("shop.cart")
	s.kill()
	s.start().expectIncomplete()
	expectEqual(t, source, target, "shop.item", "shop.cart")
}

func TestAChangedRuleIsListed(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE item (id INT PRIMARY KEY, v VARCHAR(9));
		CREATE TABLE card LIKE item; CREATE TABLE same LIKE item`)
	const rules = `{match: shop.item, filter: "id > 1"}, {match: shop.card}, {match: shop.same, mask: {v: "stars(value, 1, 1)"}}`
	s := configuredLeast(t, rules, target, source).start()
	source.exec("USE shop; INSERT INTO item VALUES (1, 'a'), (2, 'b'); INSERT INTO card VALUES (1, 'secret')")
	s.wait()
	s.kill()
	s.edit("id > 1", "id > 0").edit("{match: shop.card}", "{match: shop.card, exclude: [v]}").start()
	s.expectIncomplete("shop.item rule_changed", "shop.card rule_changed")

	// A resync leaves the values of a column that has become hidden.
	source.swapIn("card", "(1, 'secret')")
	s.wait()
	s.expectIncomplete("shop.item rule_changed", "shop.card rule_changed")

	s.cure("shop.item")
	s.cure("shop.card")
	s.kill()
	s.start().expectIncomplete()
	expectEqual(t, source, target, "shop.item")
	target.expect("SELECT * FROM shop.card", "1 NULL")
}

func TestACascadeThroughATableWithDifferences(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE customer (id INT PRIMARY KEY);
		CREATE TABLE cart (id INT PRIMARY KEY, customer INT, FOREIGN KEY (customer) REFERENCES customer (id) ON DELETE CASCADE);
		CREATE TABLE line (id INT PRIMARY KEY, cart INT, FOREIGN KEY (cart) REFERENCES cart (id) ON DELETE CASCADE)`)
	s := followLeast(t, source, target, "shop.*")
	source.exec(`USE shop; INSERT INTO customer VALUES (1), (2), (3); INSERT INTO cart SELECT id, id FROM customer;
		INSERT INTO line SELECT id, id FROM cart; DELETE FROM customer WHERE id = 3`)
	s.wait()
	s.expectNoJob()
	target.exec("SET foreign_key_checks = 0; DELETE FROM shop.cart WHERE id = 1")
	s.cli("verify", "shop.cart")
	s.expectIncomplete("shop.cart differences")

	source.exec("DELETE FROM shop.customer WHERE id = 1")
	s.wait()
	s.cure("shop.cart")
	s.expectIncomplete()
	expectEqual(t, source, target, "shop.cart", "shop.line")
}
