package integration

import (
	"fmt"
	"strconv"
	"testing"
)

// A look-up costs more than the change that calls for it, so one each would fall behind for good.
func TestLookUpsThatTheStreamAskedForOneByOneAreServedTogether(t *testing.T) {
	const changes = 60
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.customer (id INT PRIMARY KEY, name INT);
		CREATE TABLE shop.orders (id INT PRIMARY KEY, customer_id INT, KEY (customer_id)); CREATE TABLE shop.stock LIKE shop.customer; CREATE TABLE shop.note LIKE shop.customer;
		INSERT INTO shop.customer SELECT n, 0 FROM %s; INSERT INTO shop.orders SELECT id, id FROM shop.customer;
		INSERT INTO shop.stock SELECT * FROM shop.customer`, series(changes))
	s := ruled(t, source, target, `- shop.customer
- {match: shop.stock, sync_mode: field}
- {match: shop.orders, redundant: {name: {from: customer, by: customer_id, take: name}, note: {from: note, by: id, take: name}}}`).start()
	marks := func() int {
		var n int
		_, _ = fmt.Sscanf(source.text("SHOW GLOBAL STATUS LIKE 'Com_insert'"), "Com_insert %d", &n)
		return n
	}
	holder := source.session()
	holder.exec("LOCK TABLES retl.retl_watermark WRITE")
	for id := 1; id <= changes; id++ {
		source.exec("TRUNCATE shop.note; UPDATE shop.stock SET name = 1 WHERE id = %d; UPDATE shop.customer SET name = id WHERE id = %[1]d", id)
		eventually(t, "the change has been a batch of its own", func() bool {
			return target.text("SELECT COUNT(*) FROM shop.customer") == strconv.Itoa(id)
		})
	}
	before := marks()
	holder.exec("UNLOCK TABLES")
	holder.end()
	s.wait()
	if put := marks() - before; put <= 0 || put >= changes {
		t.Errorf("%d changes to each table took %d marks", changes, put)
	}
	expectEqual(t, source, target, "shop.stock")
	expectQuery(t, source, "SELECT id, id FROM shop.orders", target, "SELECT id, name FROM shop.orders")
	target.expect("SELECT COUNT(*) FROM retl.retl_chunk", "0")
}
