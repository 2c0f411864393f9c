package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

// In these tests, each value that a rule hides has this word in it.
const hush = "hush"

func expectNoHush(t testing.TB, where, text string) {
	t.Helper()
	if at := strings.Index(text, hush); at >= 0 {
		t.Errorf("%s has a hidden value: %q", where, text[max(at-100, 0):min(at+40, len(text))])
	}
}

// expectNoHushIn reads every table of a schema.
func (s *server) expectNoHushIn(schemas ...string) {
	s.t.Helper()
	for _, schema := range schemas {
		for _, table := range s.rows("SHOW TABLES FROM %s", quote(schema)) {
			expectNoHush(s.t, schema+"."+table, s.text("SELECT * FROM %s.%s", quote(schema), quote(table)))
		}
	}
}

const people = `CREATE DATABASE shop; USE shop; CREATE TABLE team (id INT PRIMARY KEY, public INT); INSERT INTO team VALUES (1, 1), (2, 0);
	CREATE TABLE t (id INT PRIMARY KEY, team INT, name VARCHAR(20), ssn VARCHAR(20), phone VARCHAR(20), mail VARCHAR(20), KEY (team));`

const somePeople = `INSERT INTO shop.t VALUES (1, 1, 'ann', 'hush-1', 'hush-2', 'hush-3'), (2, 2, 'hush-bo', 'hush-4', 'hush-5', 'hush-6');`

func TestFurtherCopiesHideWhatTheirRuleHides(t *testing.T) {
	source, target := pair(t)
	source.exec(people + "CREATE TABLE u LIKE t")
	s := ruled(t, source, target, `- match: shop.t
  also:
    - shop.plain
    - {into: shop.versions, mode: history}
    - {into: shop.log, mode: audit, exclude: team}
    - {into: open.named, include: [id, ssn, phone]}
    - {into: open.own, mask: {ssn: 'value[5:]'}, filter: id == 2}
    - {into: open.whole, inherit: false}
  exclude: [ssn]
  mask: {phone: 'stars(value, 0, 1)'}
  compute: {mail: 'public == 1 ? "x" : "y"', more: id + 1}
  filter: public == 1
  redundant: {public: {from: team, by: team, take: public}}
- {match: shop.u, include: [id, name, team], also: [{into: shop.u2, exclude: team, mask: {phone: '"x"'}}]}`).start()
	source.exec(somePeople + "UPDATE shop.t SET ssn = 'hush-7', phone = 'hush-8'; INSERT INTO shop.u SELECT * FROM shop.t WHERE id = 1")
	s.wait()
	s.verify(0, "shop.*")
	target.expectNoHushIn("shop", "retl")
	target.expect("SELECT * FROM shop.plain", "1 1 ann *****8 x")
	target.expect("SELECT phone FROM shop.versions ORDER BY valid_from", "*****2, *****8")
	target.expect("SELECT DISTINCT column_name FROM shop.log ORDER BY 1", "id, mail, name, phone")
	target.expect("SELECT * FROM shop.u2", "1 ann x")
	target.expect("SELECT * FROM open.named", "1 hush-7 hush-8")
	target.expect("SELECT * FROM open.own", "2 2 hush-bo 7 *****8 y")
	expectRowsIn(t, source, target, "shop.t", "open.whole")
}

func TestFurtherCopiesInMessagesAndDocumentsHideToo(t *testing.T) {
	source, f, c := sharedServer(t, "source"), newMessageFile(t), cache{testserver.StartRedis(t), t}
	const rule = `tables: [{match: shop.t, exclude: [ssn, mail], mask: {phone: '"x"'}, filter: team == 1, also: [shop.again]}]`
	source.exec(people)
	s := publishing(t, source, f.target(), rule).start()
	source.exec(somePeople)
	f.expect(s, "INSERT shop.t id=1 name=ann phone=x team=1", "INSERT shop.again id=1 name=ann phone=x team=1")
	s.stop()

	source.exec("DROP DATABASE retl")
	s = publishing(t, source, c.target(), rule).start()
	s.must("backfill", "shop.t")
	s.expectDocuments(c, "shop.again", `1 {"id":1,"team":1,"name":"ann","phone":"x"}`)
}

func TestARowThatEntersAFilterDoesNotShowItsOldValues(t *testing.T) {
	source, f := sharedServer(t, "source"), newMessageFile(t)
	source.exec(people + somePeople)
	s := publishing(t, source, f.target(),
		"tables: [{match: shop.t, include: [id, name], filter: public == 1, redundant: {public: {from: team, by: team, take: public}}}]").start()
	source.exec("UPDATE shop.t SET team = 1, name = 'bo' WHERE id = 2")
	f.expect(s, "UPDATE shop.t id=2 name=bo public=1")
	text, _ := os.ReadFile(f.path)
	expectNoHush(t, "the file", string(text))
}

func TestARenameLetsNoHiddenValueThrough(t *testing.T) {
	source, target := pair(t)
	source.exec(people + somePeople + "DELETE FROM t WHERE id = 2; CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t")
	s := ruled(t, source, target, "- {match: shop.t, exclude: [ssn, phone, mail]}\n- {match: shop.u, include: [id, name]}\n- {match: shop.*, except: [shop.none]}").start()
	source.exec("RENAME TABLE shop.t TO shop.t_bak")
	s.stopsWith("shop.t_bak", "`ssn`", "except")
	s.edit("shop.none", "shop.t_bak").must("reload")
	s.wait()

	source.exec("ALTER TABLE shop.u DROP name, CHANGE ssn name VARCHAR(20); UPDATE shop.u SET id = 3")
	s.stopsWith("`ssn`", "`name` out of include")
	s.edit("[id, name]", "[id]").must("reload")
	s.wait()
	target.expect("SELECT id FROM shop.u", "3")
	target.expectNoHushIn("shop", "retl")
}

// told returns all that a verification shows of its differences.
func (s *service) told(job int) string {
	return s.must("jobs", "differences", fmt.Sprint(job)) + s.log.String()
}

func TestRepairClearsWhatARuleHasComeToHide(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE t (id INT PRIMARY KEY, ssn VARCHAR(9), pin VARCHAR(9) NOT NULL DEFAULT 'none',
		at TIMESTAMP NOT NULL DEFAULT '2020-01-02' ON UPDATE CURRENT_TIMESTAMP)`)
	s := ruled(t, source, target, "- {match: shop.t, also: [{into: shop.versions, mode: history}, {into: shop.log, mode: audit}, {into: shop.old, skip: delete}]}").start()
	target.exec("ALTER TABLE shop.t MODIFY pin VARCHAR(9) NOT NULL DEFAULT 'none', MODIFY at TIMESTAMP NOT NULL DEFAULT '2020-01-02' ON UPDATE CURRENT_TIMESTAMP")
	source.exec(`INSERT INTO shop.t (id, ssn, pin) VALUES (1, 'hush', 'hush'), (2, 'hush', 'hush'), (3, NULL, 'hush');
		UPDATE shop.t SET ssn = 'hush-2', at = at WHERE id = 1; DELETE FROM shop.t WHERE id = 2`)
	s.wait()
	s.edit("match: shop.t,", "match: shop.t, exclude: [ssn, pin],").must("reload")
	source.exec("INSERT INTO shop.t (id, ssn, pin) VALUES (4, 'hush', 'hush'); UPDATE shop.t SET ssn = 'hush-3', at = at")
	s.wait()

	j := s.verify(1, "shop.t")
	s.expectDifferences(j.ID, "shop.t 1 changed shop.t.ssn shop.t.pin", "shop.t 3 changed shop.t.pin", "shop.t 2 changed shop.versions.ssn shop.versions.pin")
	expectNoHush(t, "the differences", s.told(j.ID))
	if j := s.verify(0, "shop.t", "--repair"); j.Repaired != 3 {
		t.Errorf("the repair ended as %+v", j)
	}
	s.verify(0, "shop.t")
	target.expectNoHushIn("shop", "retl")
	target.expect("SELECT id, ssn, pin, YEAR(at) FROM shop.t ORDER BY id", "1 NULL none 2020, 3 NULL none 2020, 4 NULL none 2020")
	target.expect("SELECT (SELECT COUNT(*) FROM shop.versions), COUNT(*) FROM shop.old", "5 4")
	s.expectRejects()
}

func TestTheTargetsOwnValuesInAHiddenColumnAreKept(t *testing.T) {
	source, target := pair(t)
	const tables = "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v INT, note VARCHAR(9), at DATETIME DEFAULT CURRENT_TIMESTAMP);"
	source.exec(tables + "INSERT INTO shop.t (id, v) VALUES (1, 1)")
	target.exec(tables + "INSERT INTO shop.t (id, v, note) VALUES (1, 0, 'own')")
	s := ruled(t, source, target, "- {match: shop.t, include: [id, v], filter: v > 0}").start()
	source.exec("ALTER TABLE shop.t MODIFY v BIGINT") // which costs a resync
	s.wait()
	target.expect("SELECT v, note FROM shop.t", "1 own")
	s.expectDifferences(s.verify(1, "shop.t").ID, "shop.t 1 changed note")

	s.edit("include:", "clear_hidden: false, include:").must("reload")
	target.exec("UPDATE shop.t SET v = 0")
	s.verify(0, "shop.t", "--repair")
	target.expect("SELECT v, note, at IS NOT NULL FROM shop.t", "1 own 1")
}

func TestAMaskOrFilterThatComesLaterIsRepairedAndQuotesNoValue(t *testing.T) {
	source, target := pair(t)
	source.exec(people)
	s := ruled(t, source, target, "- {match: shop.t, include: [id, name, phone], also: [{into: shop.first, skip: update}]}").start()
	source.exec(somePeople)
	s.wait()
	s.edit("include:", `mask: {phone: '"x"'}, filter: team == 1, include:`).must("reload")
	j := s.verify(0, "shop.t", "--repair")
	s.expectDifferences(j.ID, "shop.t 1 changed shop.t.phone shop.first.phone", "shop.t 2 extra")
	expectNoHush(t, "the differences", s.told(j.ID))
	target.expectNoHushIn("shop", "retl")
	target.expect("SELECT * FROM shop.t UNION ALL SELECT * FROM shop.first", "1 ann x, 1 ann x")
}

func TestRepairClearsDocumentsOfWhatARuleHasComeToHide(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(people + "CREATE TABLE u LIKE t")
	s := publishing(t, source, c.target(), "tables: [{match: shop.t, sync_mode: row}, {match: shop.u, skip: [update, delete]}]").start()
	source.exec(somePeople + "INSERT INTO shop.u SELECT * FROM shop.t; DELETE FROM shop.u WHERE id = 2")
	s.wait()
	s.edit("sync_mode: row", `exclude: [ssn, mail], mask: {phone: '"x"'}, filter: team == 1`)
	s.edit("skip:", "include: [id], skip:").must("reload")
	j := s.verify(0, "shop.t", "--repair")
	s.expectDocuments(c, "shop.t", `1 {"id":1,"team":1,"name":"ann","phone":"x"}`)
	expectNoHush(t, "the differences", s.told(j.ID))

	// No row is left to write the archived document from, so it stays a difference.
	if j := s.verify(1, "shop.u", "--repair"); j.Repaired != 1 || c.all("shop.u")["1"] != `{"id":1}` {
		t.Errorf("the repair ended as %+v, with %q", j, c.all("shop.u"))
	}
	source.expectNoHushIn("retl")
}

func TestExpressionsKeepEveryDigit(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id BIGINT UNSIGNED PRIMARY KEY, a DECIMAL(30,2), b DECIMAL(30,2))")
	s := ruled(t, source, target, `- {match: shop.t, into: 'shop.t_{shard}', shard_by: 'int(id / 10) % 2', shards: 2, filter: a * 3 > b,
   compute: {c: {expr: a * 3, type: "decimal(30,1)"}}}`).start()
	source.exec(`INSERT INTO shop.t VALUES (1790000000000000019, 1.15, 0), (2, 0.10, 0.30), (18446744073709551615, 10000000000000000000.01, 30000000000000000000.02)`)
	s.wait()
	for shard := range 2 {
		want := fmt.Sprint("SELECT id, ROUND(a * 3, 1) FROM shop.t WHERE a * 3 > b AND MOD(id DIV 10, 2) = ", shard)
		expectQuery(t, source, want, target, fmt.Sprint("SELECT id, c FROM shop.t_", shard))
	}
}

func TestAHiddenReferenceIsInNoChunk(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE card (number VARCHAR(9) PRIMARY KEY, brand VARCHAR(9)); INSERT INTO card VALUES ('hush', 'a');
		CREATE TABLE t (id INT PRIMARY KEY, card VARCHAR(9), KEY (card)); INSERT INTO t VALUES (1, 'hush'), (2, NULL);
		CREATE TABLE later (id INT PRIMARY KEY)`)
	s := ruled(t, source, target, "- {match: shop.t, exclude: card, redundant: {brand: {from: card, by: card, take: brand}}}\n- shop.later").start()
	source.exec("UPDATE shop.card SET brand = 'b'")
	s.wait()
	target.expect("SELECT * FROM shop.t", "1 b")

	// The lock keeps the chunk in the queue. The next process cannot read it, and so looks every row up.
	lock := source.session()
	defer lock.end()
	lock.exec("LOCK TABLES shop.t WRITE")
	source.exec("UPDATE shop.card SET brand = 'c'; INSERT INTO shop.later VALUES (1)")
	eventually(t, "the position has passed the change", func() bool { return target.text("SELECT id FROM shop.later") == "1" })
	target.expect("SELECT COUNT(*) FROM retl.retl_chunk", "1")
	target.expectNoHushIn("retl")
	s.kill()
	lock.exec("UNLOCK TABLES")
	s.start().wait()
	target.expect("SELECT * FROM shop.t ORDER BY id", "1 c, 2 NULL")
}

func TestAHiddenColumnThatTheTargetDemandsHasItsCure(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, ssn VARCHAR(9) NOT NULL)")
	s := ruled(t, source, target, "- {match: shop.t}").start()
	source.exec("INSERT INTO shop.t VALUES (1, 'hush')")
	s.wait()
	s.edit("shop.t}", "shop.t, exclude: ssn}").must("reload")
	s.expectDifferences(s.verify(1, "shop.t").ID, "shop.t 1 changed ssn")
	source.exec("INSERT INTO shop.t VALUES (2, 'hush')")
	s.stopsWith("ALTER TABLE `shop`.`t` DROP `ssn`", "let it be NULL")
	s.stop()
	target.exec("ALTER TABLE shop.t MODIFY ssn VARCHAR(9)")
	s.start().wait()
	s.verify(0, "shop.t", "--repair")
	target.expect("SELECT * FROM shop.t ORDER BY id", "1 NULL, 2 NULL")
}
