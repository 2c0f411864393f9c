package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/testserver"
)

// ruled prepares one pipeline with these rules, which are YAML on their own lines.
func ruled(t testing.TB, source, target *server, rules string) *service {
	return configured(t, "pipelines:\n  - name: p\n    from: a\n    to: t\n    tables:\n"+strings.ReplaceAll("\n"+rules, "\n", "\n      ")+"\n", target, source)
}

// expectQuery compares what the source itself makes of its rows with what the target has.
func expectQuery(t testing.TB, source *server, want string, target *server, got string) {
	t.Helper()
	expectSameRows(t, got, slices.Sorted(slices.Values(source.rows(want))), slices.Sorted(slices.Values(target.rows(got))))
}

const (
	shopTables = `CREATE DATABASE shop;
		CREATE TABLE shop.customer (id INT PRIMARY KEY, name VARCHAR(40) CHARACTER SET latin1, visits INT NOT NULL DEFAULT 0);
		CREATE TABLE shop.orders (id INT PRIMARY KEY, customer_id INT, status ENUM('open','paid') NOT NULL, price DECIMAL(10,2), qty INT,
			phone VARCHAR(20), secret TEXT, KEY (customer_id), UNIQUE KEY by_phone (phone));`
	reportRule = `- match: shop.orders
  into: report.sales
  exclude: [secret]
  rename: {id: order_id}
  filter: status == "paid" and qty > 1
  mask: {phone: 'stars(value, 3, 2)'}
  compute:
    total: {expr: price * qty, type: "decimal(12,2)"}
    label: upper(customer_name ?? "nobody") + "#" + string(id)
  redundant:
    customer_name: {from: customer, by: customer_id, take: name}`
	reportSQL = `SELECT o.id, customer_id, status, price, qty, CONCAT(LEFT(phone, 3), REPEAT('*', LENGTH(phone) - 5), RIGHT(phone, 2)),
		name, CAST(price * qty AS DECIMAL(12,2)), CONCAT(UPPER(IFNULL(name, 'nobody')), '#', o.id)
		FROM shop.orders o LEFT JOIN shop.customer c ON c.id = customer_id WHERE status = 'paid' AND qty > 1`
)

func TestATransformedFilteredAndEnrichedTableVerifiesCleanUnderWritesAndIsRepaired(t *testing.T) {
	source, target := pair(t)
	source.exec(shopTables+`INSERT INTO shop.customer SELECT n, CONCAT('né ', n), 0 FROM %s;
		INSERT INTO shop.orders SELECT n, n %% 60, 1 + n %% 2, n / 7, NULLIF(n %% 5, 4), 13800000000 + n, 'hush' FROM %s`, series(50), series(3000))
	s := ruled(t, source, target, reportRule).start()
	writes := startLoad(t, source, 2, 5*time.Millisecond, func(_ int, r *rand.Rand) string {
		order, customer := 1+r.IntN(300), 1+r.IntN(40)
		return []string{
			fmt.Sprintf("UPDATE shop.orders SET status = %d, qty = %d WHERE id = %d", 1+r.IntN(2), r.IntN(4), order),
			fmt.Sprintf("UPDATE shop.orders SET customer_id = %d WHERE id = %d", customer, order),
			fmt.Sprintf("UPDATE shop.orders SET id = %d WHERE id = %d", 1+r.IntN(300), order),
			fmt.Sprintf("DELETE FROM shop.orders WHERE id = %d", order),
			fmt.Sprintf("INSERT INTO shop.orders VALUES (%d, %d, 'paid', 19.99, 3, NULL, NULL)", order, customer),
			fmt.Sprintf("REPLACE INTO shop.customer VALUES (%d, 'n%d', 0)", customer, r.IntN(3)),
			fmt.Sprintf("DELETE FROM shop.customer WHERE id = %d", customer),
		}[r.IntN(7)]
	})
	writes.advance(t, 50)
	s.must("backfill", "shop.orders")
	s.kill()
	writes.advance(t, 50)
	s.start()
	for range 3 {
		s.verify(0, "shop.orders")
	}

	// None of these rows is written, and nor are their customers.
	target.exec(`DELETE FROM report.sales WHERE order_id = 1003; UPDATE report.sales SET customer_name = 'x' WHERE order_id = 1063;
		UPDATE report.sales SET total = total + 0.01 WHERE order_id = 1067;
		INSERT INTO report.sales (order_id, status) VALUES (1002, 'open'), (9999, 'paid')`)
	j := s.verify(0, "shop.orders", "--repair")
	s.expectDifferences(j.ID, "shop.orders 1003 missing", "shop.orders 1063 changed customer_name", "shop.orders 1067 changed total", "shop.orders 1002 extra", "shop.orders 9999 extra")
	writes.stop()
	s.wait()
	expectQuery(t, source, reportSQL, target, "SELECT * FROM report.sales")
	target.expectTables("report", "sales")
	target.expect("SELECT index_name, non_unique FROM information_schema.statistics"+aboutTable("report.sales")+"ORDER BY non_unique", "PRIMARY 0, customer_id 1")
	s.expectRejects()
}

func TestTransformsTakePartialImagesCascadesAndSchemaChanges(t *testing.T) {
	source, target := pair(t)
	source.exec(shopTables + "ALTER TABLE shop.orders ADD FOREIGN KEY (customer_id) REFERENCES shop.customer (id) ON DELETE CASCADE")
	s := ruled(t, source, target, reportRule).start()
	step := func(statements, extra string) {
		t.Helper()
		source.exec(statements)
		s.wait()
		expectQuery(t, source, strings.Replace(reportSQL, "\n\t\tFROM", extra+" FROM", 1), target, "SELECT * FROM report.sales")
	}
	step(`INSERT INTO shop.customer VALUES (1, 'Ann', 0), (2, 'Bo', 0), (3, 'Cy', 0);
		INSERT INTO shop.orders SELECT n, 1 + n % 3, 'paid', 1.5, n % 4, 5550000 + n, NULL FROM `+series(20), "")
	step(`SET binlog_row_image = MINIMAL; UPDATE shop.orders SET qty = 3 - qty; UPDATE shop.orders SET id = id + 100 WHERE id < 5;
		UPDATE shop.orders SET price = 2 WHERE id = 9; UPDATE shop.customer SET name = 'Di' WHERE id = 1; DELETE FROM shop.orders WHERE id = 8`, "")
	step("DELETE FROM shop.customer WHERE id = 2", "")
	s.expectNoJob()

	step("ALTER TABLE shop.orders ADD note VARCHAR(9) NOT NULL DEFAULT 'new' FIRST, ADD KEY (secret(5)); UPDATE shop.orders SET note = 'set' WHERE id = 9", ", note")
	step("ALTER TABLE shop.orders MODIFY price DECIMAL(10,0), CHANGE note remark VARCHAR(20) NOT NULL", ", remark")
	step("SET foreign_key_checks = 0; TRUNCATE shop.customer", ", remark")

	// A column that is left out must not slip through under another name.
	source.exec("ALTER TABLE shop.orders CHANGE secret token TEXT; UPDATE shop.orders SET token = 'hush', qty = 3")
	s.stopsWith("exclude names `secret`", "shop.orders")
	s.edit("[secret]", "[token]").must("reload")
	step("DO 0", ", remark")
}

func TestOneTableGoesToSeveralAndToShards(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, user INT, email VARCHAR(40) UNIQUE); INSERT INTO shop.t SELECT n, n * 7, CONCAT(n, '@x') FROM " + series(100))
	s := ruled(t, source, target, `- match: shop.t
  into: split.t_{shard}
  shard_by: user % 3
  shards: 00-02
  also:
    - {into: archive.t, skip: [delete]}
    - {into: slim.t, include: [id, EMAIL], mask: {email: {expr: sha256(value), type: varchar(64)}}}`).start()
	s.must("backfill", "shop.t")
	expect := func(archived string) {
		t.Helper()
		s.wait()
		for shard := range 3 {
			expectQuery(t, source, fmt.Sprint("SELECT * FROM shop.t WHERE MOD(user, 3) = ", shard), target, fmt.Sprint("SELECT * FROM split.t_0", shard))
		}
		expectQuery(t, source, "SELECT id, SHA2(email, 256) FROM shop.t", target, "SELECT * FROM slim.t")
		expectQuery(t, source, "SELECT * FROM shop.t UNION ALL "+archived, target, "SELECT * FROM archive.t")
	}
	source.exec("UPDATE shop.t SET user = user + 1 WHERE id < 50; DELETE FROM shop.t WHERE id = 60; INSERT INTO shop.t VALUES (200, 1, '60@x'); UPDATE shop.t SET id = 300 WHERE id = 61")
	source.ask("shop.t", "D", "60")
	expect("SELECT 60, 420, '60@x'")
	s.verify(0, "shop.t")

	target.exec("INSERT INTO split.t_01 SELECT * FROM split.t_00 WHERE id = 63; DELETE FROM split.t_00 WHERE id = 63; INSERT INTO slim.t VALUES (60, ''); DELETE FROM archive.t WHERE id = 70")
	if j := s.verify(0, "shop.t", "--repair"); len(s.differences(j.ID)) != 3 {
		t.Errorf("want 3 differences: %+v", s.differences(j.ID))
	}
	expect("SELECT 60, 420, '60@x'")

	source.exec("INSERT INTO shop.t VALUES (400, NULL, NULL)")
	s.stopsWith("shard_by", "id=400")
	s.must("skip", "--reason", "no user")
	source.exec("DELETE FROM shop.t WHERE id = 400; TRUNCATE shop.t")
	s.wait()
	s.expectRejects("skipped shop.t 400")
	target.expect("SELECT (SELECT COUNT(*) FROM split.t_00), (SELECT COUNT(*) FROM slim.t), COUNT(*) FROM archive.t", "0 0 101")
}

func TestMergedShardsAreTransformed(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t_0 (id INT PRIMARY KEY, v INT, w INT); CREATE TABLE shop.t_1 LIKE shop.t_0")
	source.exec("INSERT INTO shop.t_0 SELECT 2 * n, n, 0 FROM %s; INSERT INTO shop.t_1 SELECT 2 * n + 1, n, 0 FROM %[1]s", series(40))
	s := ruled(t, source, target, "- {match: 'shop.t_[0-1]', into: shop.t, filter: v % 2 == 0, exclude: w, rename: {v: value}}").start()
	s.must("backfill", "shop.*")
	source.exec("BEGIN; INSERT INTO shop.t_1 SELECT * FROM shop.t_0 WHERE id = 4; DELETE FROM shop.t_0 WHERE id = 4; COMMIT; ALTER TABLE shop.t_0 ADD x INT; ALTER TABLE shop.t_1 ADD x INT DEFAULT NULL")
	s.wait()
	target.exec("INSERT INTO shop.t (id, value) VALUES (2, 1), (1000, 0); DELETE FROM shop.t WHERE id = 9")
	s.expectDifferences(s.verify(0, "shop.*", "--repair").ID, "shop.t_0 2 extra", "shop.t_0 1000 extra", "shop.t_1 9 missing")
	expectQuery(t, source, "SELECT id, v, x FROM (SELECT * FROM shop.t_0 UNION ALL SELECT * FROM shop.t_1) t WHERE MOD(v, 2) = 0", target, "SELECT * FROM shop.t")
}

func TestMessagesAreTransformed(t *testing.T) {
	source, f := sharedServer(t, "source"), newMessageFile(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v INT, secret INT); INSERT INTO shop.t VALUES (8, 0, 0), (9, 1, 0)")
	s := publishing(t, source, f.target(), "tables: [{match: shop.t, filter: v > 0, exclude: secret, rename: {id: n}}]").start()
	source.exec("INSERT INTO shop.t VALUES (1, 0, 0); UPDATE shop.t SET v = 1 WHERE id = 1; UPDATE shop.t SET secret = 1; UPDATE shop.t SET v = 2 WHERE id = 1; UPDATE shop.t SET v = 0 WHERE id = 1")
	s.wait()
	s.must("backfill", "shop.t")
	var got []string
	for _, m := range f.read() {
		got = append(got, fmt.Sprint(m.Type, m.PKNames, len(m.Data[0]), " ", spelled(m.Data[0]["n"]), " ", spelled(m.Data[0]["v"])))
	}
	if want := []string{"INSERT[n] 2 1 1", "UPDATE[n] 2 1 2", "DELETE[n] 2 1 2", "INSERT[n] 2 9 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTransformsAreCheckedAtTheStart(t *testing.T) {
	source, target := pair(t)
	source.exec(shopTables)
	for rule, want := range map[string]string{
		`filter: state == "paid"`:                  "no column `state`",
		`filter: qty > "1"`:                        "mismatched types",
		`filter: status = "paid"`:                  "freedoor.yaml:",
		"mode: history\n  rename: {qty: valid_to}": "the name of one that mode history adds",
		"into: shop.o{shard}\n  shard_by: id % 2\n  shards: 2\n  also: [shop.o1]": "two of its copies go into shop.o1",
		`exclude: id`: "part of the key",
		`redundant: {n: {from: shop.nobody, by: customer_id, take: name}}`: "shop.nobody",
	} {
		ruled(t, source, target, "- match: shop.orders\n  "+rule).refusesToRun(want)
	}
	target.expectTables("shop", "")
}

// A lender's change can reach the stream while a read still shows the old value.
func TestARedundantColumnGetsAChangeThatWasNotYetVisible(t *testing.T) {
	source, target := ownServer(t, testserver.Options{}), sharedServer(t, "target")
	source.exec(shopTables + "INSERT INTO shop.customer VALUES (1, 'old', 0)")
	s := ruled(t, source, target, reportRule).start()
	release := holdCommit(t, source, "UPDATE shop.customer SET name = 'new'; INSERT INTO shop.orders VALUES (1, 1, 'paid', 1, 2, NULL, NULL)")
	eventually(t, "the order has arrived", func() bool { return target.text("SELECT customer_name FROM report.sales") == "old" })
	release()
	s.wait()
	target.expect("SELECT customer_name, label FROM report.sales", "new NEW#1")
}

func TestFieldModeWritesOnlyWhatChanged(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, a INT, b INT, u INT UNIQUE, at TIMESTAMP NOT NULL DEFAULT '2020-01-01' ON UPDATE CURRENT_TIMESTAMP);
		INSERT INTO shop.t (id, a, b, u) VALUES (1, 0, 0, 1), (2, 0, 0, 2), (3, 0, 0, 3), (4, 0, 0, 4)`)
	s := ruled(t, source, target, "- {match: shop.t, sync_mode: field}").start()
	s.must("backfill", "shop.t")
	target.exec("UPDATE shop.t SET a = 7, b = 7, at = at WHERE id < 3; DELETE FROM shop.t WHERE id = 4")
	source.exec(`BEGIN; UPDATE shop.t SET a = 1, at = at WHERE id IN (1, 4); UPDATE shop.t SET b = 1, at = at WHERE id = 2; UPDATE shop.t SET b = 0, at = at WHERE id = 2;
		UPDATE shop.t SET u = NULL, at = at WHERE id = 1; UPDATE shop.t SET u = 1, at = at WHERE id = 3; UPDATE shop.t SET u = 3, at = at WHERE id = 1; COMMIT`)
	s.wait()
	target.expect("SELECT id, a, b, u, YEAR(at) < 2021 FROM shop.t ORDER BY id", "1 1 7 3 1, 2 7 0 2 1, 3 0 0 1 1, 4 1 0 4 1")
}
