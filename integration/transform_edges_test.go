package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

func TestAFailingExpressionQuotesNoValue(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.a (id INT PRIMARY KEY, card VARCHAR(20)); CREATE TABLE shop.b LIKE shop.a; CREATE TABLE shop.c LIKE shop.a")
	s := ruled(t, source, target, `- {match: shop.a, mask: {card: int(value) % 10000}}
- {match: shop.b, exclude: card, filter: date(card).Year() > 2000}
- {match: shop.c, exclude: card, into: 'shop.c_{shard}', shard_by: card, shards: 2}`).start()
	for _, table := range []string{"a", "b", "c"} {
		source.exec("INSERT INTO shop.%s VALUES (1, 'hush-4111')", table)
		s.stopsWith("shop."+table, "id=1")
		s.must("skip", "--reason", "odd")
		s.wait()
	}
	if told := s.log.String() + fmt.Sprint(s.rejects()); strings.Contains(told, "hush") {
		t.Errorf("a hidden value is in:\n%s", told)
	}
}

func TestAHiddenColumnThatGivesItsNameToAnotherStaysHidden(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, pin VARCHAR(9), phone VARCHAR(9)); INSERT INTO shop.t VALUES (1, 'hush', 'hush')")
	s := ruled(t, source, target, "- {match: shop.t, exclude: [pin], mask: {phone: 'stars(value, 0, 0)'}}").start()
	source.exec("ALTER TABLE shop.t CHANGE pin old_pin VARCHAR(9), ADD pin INT; UPDATE shop.t SET id = 2")
	s.stopsWith("`pin`", "`old_pin`")
	s.edit("[pin]", "[pin, old_pin]").must("reload")
	s.wait()
	source.exec("ALTER TABLE shop.t CHANGE phone old_phone VARCHAR(9), ADD phone VARCHAR(9); UPDATE shop.t SET id = 3")
	s.stopsWith("`phone`", "`old_phone`")
	target.exec("ALTER TABLE shop.t ADD old_phone LONGTEXT")
	s.edit("mask: {", "mask: {old_phone: '\"x\"', ").must("reload")
	s.wait()
	target.expect("SELECT id, phone, old_phone FROM shop.t", "3 NULL x")
}

func TestAMaskFollowsItsOtherColumnsInAPartialImage(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, consent INT, phone VARCHAR(9))")
	s := ruled(t, source, target, `- {match: shop.t, mask: {phone: 'consent == 1 ? value : "x"'}}`).start()
	source.exec("INSERT INTO shop.t VALUES (1, 1, 'hush'), (2, 1, NULL); SET binlog_row_image = MINIMAL; UPDATE shop.t SET consent = 0")
	s.wait()
	target.expect("SELECT phone FROM shop.t ORDER BY id", "x, NULL")
}

// unseen commits statements while the service is down, so that it meets them in one batch.
func (s *service) unseen(source *server, statements string) {
	s.t.Helper()
	s.wait()
	s.stop()
	source.exec(statements)
	s.start().wait()
}

func TestARowThatGoesBeforeItsPlaceIsLookedUpLeavesTheTarget(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.p (id INT PRIMARY KEY); INSERT INTO shop.p VALUES (1), (2);
		CREATE TABLE shop.t (id INT PRIMARY KEY, a INT, b INT, p INT, FOREIGN KEY (p) REFERENCES shop.p (id) ON UPDATE CASCADE ON DELETE CASCADE)`)
	s := ruled(t, source, target, "- {match: shop.t, filter: a > b}").start()
	s.unseen(source, `INSERT INTO shop.t VALUES (1, 1, 0, 1), (2, 1, 0, 2), (3, 1, 0, 1); UPDATE shop.p SET id = 9 WHERE id = 2; DELETE FROM shop.p WHERE id = 9;
		SET binlog_row_image = MINIMAL; UPDATE shop.t SET a = 0 WHERE id = 1; SET binlog_row_image = FULL; DELETE FROM shop.t WHERE id = 1`)
	target.expect("SELECT id FROM shop.t", "3")
}

func TestARowMovesOnAPartialImageThoughUpdatesAreSkipped(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, user INT, v INT)")
	s := ruled(t, source, target, "- {match: shop.t, into: 'shop.t_{shard}', shard_by: user % 2, shards: 2, skip: update}").start()
	source.exec("INSERT INTO shop.t VALUES (1, 0, 5); SET binlog_row_image = MINIMAL; UPDATE shop.t SET user = 1")
	s.wait()
	target.expect("SELECT 0, id, v FROM shop.t_0 UNION ALL SELECT 1, id, v FROM shop.t_1", "1 1 5")
}

func TestACascadeReachesRowsThatAFilterLeftOut(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.region (id INT PRIMARY KEY); INSERT INTO shop.region VALUES (1), (2), (3);
		CREATE TABLE shop.orphan (id INT PRIMARY KEY, region INT, FOREIGN KEY (region) REFERENCES shop.region (id) ON DELETE SET NULL);
		CREATE TABLE shop.customer (id INT PRIMARY KEY, name VARCHAR(9), region INT, FOREIGN KEY (region) REFERENCES shop.region (id) ON DELETE CASCADE);
		CREATE TABLE shop.orders (id INT PRIMARY KEY, customer INT, KEY (customer))`)
	s := ruled(t, source, target, `- {match: shop.orphan, filter: region == nil}
- {match: shop.customer, filter: id > 100}
- {match: shop.orders, redundant: {name: {from: customer, by: customer, take: name}}}`).start()
	source.exec("INSERT INTO shop.orphan VALUES (1, 1), (2, 2); INSERT INTO shop.customer VALUES (1, 'Ann', 1); INSERT INTO shop.orders VALUES (1, 1)")
	s.wait()
	source.exec("DELETE FROM shop.region WHERE id = 1")
	s.wait()
	target.expect("SELECT * FROM shop.orphan", "1 NULL")
	target.expect("SELECT * FROM shop.orders", "1 1 NULL")
}

func TestARedundantColumnFollowsAColumnThatTakesItsPlace(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.staff (id INT PRIMARY KEY, boss INT, name VARCHAR(9), nick VARCHAR(9), KEY (boss)); CREATE TABLE shop.desk (id INT PRIMARY KEY, staff INT, KEY (staff))")
	s := ruled(t, source, target, `- {match: shop.staff, redundant: {chief: {from: staff, by: boss, take: name}}}
- {match: shop.desk, redundant: {name: {from: staff, by: staff, take: name}}}`).start()
	source.exec("INSERT INTO shop.staff VALUES (1, 1, 'Ann', 'A'), (2, 1, 'Bo', 'B'); INSERT INTO shop.desk VALUES (1, 2); UPDATE shop.staff SET name = 'Anne' WHERE id = 1")
	s.wait()
	target.expect("SELECT chief FROM shop.staff", "Anne, Anne")
	source.exec("ALTER TABLE shop.staff CHANGE name former VARCHAR(9), CHANGE nick name VARCHAR(9)")
	s.wait()
	target.expect("SELECT chief FROM shop.staff UNION ALL SELECT name FROM shop.desk", "A, A, B")
}

func TestNoMessageShowsARowThatAFilterLeftOut(t *testing.T) {
	source, f := sharedServer(t, "source"), newMessageFile(t)
	source.exec(`CREATE DATABASE shop; CREATE TABLE shop.customer (id INT PRIMARY KEY, consent INT); INSERT INTO shop.customer VALUES (1, 0);
		CREATE TABLE shop.t (id INT PRIMARY KEY, customer INT, note VARCHAR(9), KEY (customer))`)
	s := publishing(t, source, f.target(), "tables: [{match: shop.t, filter: consent == 1, redundant: {consent: {from: customer, by: customer, take: consent}}}]").start()
	source.exec("INSERT INTO shop.t VALUES (1, 1, 'hush'), (2, 1, 'hush'); UPDATE shop.t SET customer = 7 WHERE id = 1; DELETE FROM shop.t")
	s.wait()
	for _, m := range f.read() {
		if note := spelled(m.Data[0]["note"]); note == "hush" {
			t.Errorf("%s shows the row", m.Type)
		}
	}
}

func TestFieldModeWritesOnlyWhatChangedInAPartialImage(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, a INT, b INT, note TEXT)")
	s := ruled(t, source, target, "- {match: shop.t, sync_mode: field}").start()
	source.exec("INSERT INTO shop.t VALUES (1, 0, 0, 'x')")
	s.wait()
	target.exec("UPDATE shop.t SET b = 7")
	source.exec("SET binlog_row_image = NOBLOB; UPDATE shop.t SET a = 1")
	s.wait()
	target.expect("SELECT * FROM shop.t", "1 1 7 x")
}

func TestAPlainTableTakesNothingFromATransformedOne(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.p (id INT PRIMARY KEY, pin INT); CREATE TABLE shop.c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES shop.p (id))")
	s := ruled(t, source, target, "- {match: shop.p, mode: history, rename: {id: n}, exclude: pin}\n- shop.*").start()
	source.exec(`INSERT INTO shop.p VALUES (1, 1); INSERT INTO shop.c VALUES (1, 1); CREATE TABLE shop.twin LIKE shop.p; INSERT INTO shop.twin VALUES (1, 1);
		ALTER TABLE shop.twin ADD FOREIGN KEY (pin) REFERENCES shop.p (id)`)
	s.wait()
	expectEqual(t, source, target, "shop.c", "shop.twin")
	s.expectRejects()
}

func TestAFilterOnARedundantColumnEvictsByAnyColumn(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v INT, KEY (v)); INSERT INTO shop.t VALUES (1, 1)")
	s := publishing(t, source, c.target(), "tables: [{match: shop.t, key: 'list:{v}', evict: true, filter: w == 1, redundant: {w: {from: t, by: v, take: v}}}]").start()
	c.do("MSET", "list:1", "stale", "list:2", "fresh")
	source.exec("DELETE FROM shop.t")
	c.expectKeys(s, "list:2")
}

func TestARowThatEntersAFilterOnAPartialImageIsSentWhole(t *testing.T) {
	source, f := sharedServer(t, "source"), newMessageFile(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, shown INT, v INT); INSERT INTO shop.t VALUES (1, 0, 5)")
	s := publishing(t, source, f.target(), "tables: [{match: shop.t, filter: shown == 1}]").start()
	source.exec("SET binlog_row_image = MINIMAL; UPDATE shop.t SET shown = 1")
	s.wait()
	if all := f.read(); spelled(all[len(all)-1].Data[0]["v"]) != "5" {
		t.Errorf("no message has the row: %+v", all)
	}
}

func TestARedundantColumnFollowsACascadeIntoRowsThatWereNeverCopied(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE firm (id INT PRIMARY KEY); INSERT INTO firm VALUES (1);
		CREATE TABLE staff (id INT PRIMARY KEY, firm INT, name VARCHAR(9), FOREIGN KEY (firm) REFERENCES firm (id) ON DELETE CASCADE);
		INSERT INTO staff VALUES (1, 1, 'Ann'); CREATE TABLE desk (id INT PRIMARY KEY, staff INT, KEY (staff))`)
	s := ruled(t, source, target, "- {match: shop.desk, redundant: {name: {from: staff, by: staff, take: name}}}\n- shop.*").start()
	source.exec("INSERT INTO shop.desk VALUES (1, 1)")
	s.wait()
	target.expect("SELECT name FROM shop.desk", "Ann")
	source.exec("DELETE FROM shop.firm")
	s.wait()
	target.expect("SELECT name FROM shop.desk", "NULL")
}
