package integration

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestVerifyTellsARefreshOnItsWayFromDamage(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.customer (id INT PRIMARY KEY, name INT);
		CREATE TABLE shop.orders (id INT PRIMARY KEY, customer_id INT, KEY (customer_id));
		INSERT INTO shop.customer SELECT n, 0 FROM %s; INSERT INTO shop.orders SELECT id, id FROM shop.customer`, series(50))
	s := ruled(t, source, target, "- {match: shop.orders, redundant: {name: {from: customer, by: customer_id, take: name}}}").start()
	s.must("backfill", "shop.orders")
	target.exec("UPDATE shop.orders SET name = -1 WHERE id = 50")
	renames := startLoad(t, source, 1, time.Millisecond, func(int, *rand.Rand) string {
		return "UPDATE shop.customer SET name = name + 1 WHERE id < 50"
	})
	for range 3 {
		renames.advance(t, 5)
		s.expectDifferences(s.verify(1, "shop.orders").ID, "shop.orders 50 changed name")
	}
}

func TestVerifyWaitsForTheOtherSidesWritesInATwoWayPair(t *testing.T) {
	p := newTwoWay(t, "CREATE TABLE shop.t (id INT PRIMARY KEY, v INT)", "")
	p.home.exec("INSERT INTO shop.t VALUES (1, 0), (2, 0), (3, 0)")
	p.settles()
	p.must("pause", "--pipeline", "back")
	p.away.exec(`UPDATE shop.t SET v = 1 WHERE id = 1; DELETE FROM shop.t WHERE id = 2; INSERT INTO shop.t VALUES (4, 0);
		SET sql_log_bin = 0; UPDATE shop.t SET v = -1 WHERE id = 3; SET sql_log_bin = 1`)
	p.must("verify", "shop.t", "--pipeline", "out", "--detach")
	id := p.allJobs()[0].ID
	p.waitsFor(id, "the other pipeline")
	p.must("resume", "--pipeline", "back")
	p.expectDifferences(p.ended(id).ID, "shop.t 3 changed v")
}
