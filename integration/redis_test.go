package integration

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/testserver"
)

// cache is a test's view of a Redis server.
type cache struct {
	*testserver.Redis
	t testing.TB
}

func (c cache) target() string { return fmt.Sprintf("'redis://:%s@%s'", c.Password, c.Addr) }

func (c cache) do(args ...any) any {
	c.t.Helper()
	result, err := c.Client.Do(c.t.Context(), args...).Result()
	if err != nil {
		c.t.Fatalf("%v: %v", args, err)
	}
	return result
}

// keys returns those that begin with a prefix, in order.
func (c cache) keys(prefix string) (keys []string) {
	c.t.Helper()
	for _, key := range c.do("KEYS", "*").([]any) {
		if strings.HasPrefix(key.(string), prefix) {
			keys = append(keys, key.(string))
		}
	}
	return slices.Sorted(slices.Values(keys))
}

func (c cache) expectKeys(s *service, want ...string) {
	c.t.Helper()
	if s.wait(); !slices.Equal(c.keys(""), want) {
		c.t.Errorf("keys\n got: %q\nwant: %q", c.keys(""), want)
	}
}

func (c cache) all(table string) map[string]string {
	c.t.Helper()
	texts := map[string]string{}
	for _, key := range c.keys(table + ":") {
		texts[key[len(table)+1:]] = c.do("GET", key).(string)
	}
	return texts
}

func (c cache) put(table, id, text string) { c.do("SET", table+":"+id, text) }

func (c cache) remove(table, id string) { c.do("DEL", table+":"+id) }

// history reads the server's own log of writes.
func (c cache) history() []flatMessage {
	h := historyOf{t: c.t}
	for journal := bufio.NewReader(bytes.NewReader(c.Journal())); ; {
		var count, size int
		if _, err := fmt.Fscanf(journal, "*%d\n", &count); err != nil {
			return h.messages
		}
		words := make([]string, max(count, 3))
		for i := range count {
			_, _ = fmt.Fscanf(journal, "$%d\n", &size)
			word := make([]byte, size+len("\r\n"))
			if _, err := io.ReadFull(journal, word); err != nil {
				return h.messages
			}
			words[i] = string(word[:size])
		}
		if table, id, isRow := strings.Cut(words[1], ":"); isRow {
			h.add(table, id, words[2])
		}
	}
}

func TestRedisConforms(t *testing.T) {
	c := cache{testserver.StartRedis(t), t}
	target := fmt.Sprintf("{url: 'redis://:%s@%s/3', tls: {ca: %q}}", c.Password, c.SecureAddr, c.CAFile)
	conform(t, conformant{target: target, read: c.history, mishap: c.Restart, merges: true, replays: true})
	if keys := c.keys(""); len(keys) > 0 {
		t.Errorf("database 0 has %d keys", len(keys))
	}
}

func TestRedisKeepsDocuments(t *testing.T) {
	for name, run := range documentCases {
		t.Run(name, func(t *testing.T) { run(t, sharedServer(t, "source"), cache{testserver.StartRedis(t), t}) })
	}
}

func TestRedisHashesOfHardCases(t *testing.T) {
	c := cache{testserver.StartRedis(t), t}
	expectHardCasesAgree(t, c.target(), "{match: 'case_*.*', format: hash}", func(table string) int { return len(c.keys(table + ":")) })
}

func TestRedisLayouts(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE user (name VARCHAR(20) PRIMARY KEY, photo BLOB, age INT);
		CREATE TABLE profile (id INT PRIMARY KEY); CREATE TABLE brief LIKE profile`)
	s := publishing(t, source, c.target(), `tables: [{match: shop.user, key: 'user:{name}', format: hash}, {match: shop.profile, key: 'user:{table}:{{{id}}}'},
      {match: shop.brief, format: hash, ttl: 1h}]`).start()
	c.do("SET", "shop.brief:settings", "somebody else's")
	source.exec("USE shop; INSERT INTO user VALUES ('ann', x'00FF', 3), ('bo', NULL, 4); INSERT INTO profile VALUES (1); INSERT INTO brief VALUES (1), (2)")
	s.wait()
	source.exec("UPDATE shop.user SET age = NULL WHERE name = 'ann'")
	c.expectKeys(s, "shop.brief:1", "shop.brief:2", "shop.brief:settings", "user:ann", "user:bo", "user:profile:{1}")
	if got := c.Client.HGetAll(t.Context(), "user:ann").Val(); !maps.Equal(got, map[string]string{"name": "ann", "photo": "\x00\xff"}) {
		t.Errorf("the hash is %q", got)
	}
	if ttl := c.Client.TTL(t.Context(), "shop.brief:1").Val(); ttl < 50*time.Minute || ttl > time.Hour {
		t.Errorf("the key has %s to live", ttl)
	}

	c.do("HSET", "user:ann", "photo", "\x00\xfe")
	c.do("SET", "user:bo", "no hash")
	c.do("DEL", "shop.brief:1") // as if it had expired
	c.do("HSET", "shop.brief:2", "id", 3)
	s.expectDifferences(s.verify(0, "shop.*", "--repair").ID, "shop.user ann changed photo", "shop.user bo changed (type) age name", "shop.brief 2 changed id")
	s.verify(0, "shop.*")
	source.exec("DROP TABLE shop.user, shop.brief")
	c.expectKeys(s, "shop.brief:settings", "user:profile:{1}")
}

func TestRedisEvicts(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(plainTable + "CREATE TABLE shop.line LIKE shop.t; INSERT INTO shop.t VALUES (1, 1), (2, 2), (3, 3); INSERT INTO shop.line VALUES (1, 10)")
	s := publishing(t, source, c.target(), "tables: [{match: shop.t, key: 't:{id}', evict: true}, {match: shop.line, key: 'lines:{v}', evict: true}]").start()
	for _, key := range []string{"t:1", "t:2", "t:3", "t:4", "t:5", "lines:10", "lines:11", "lines:12", "lines:13"} {
		c.do("RPUSH", key, "the application's")
	}
	source.exec("USE shop; BEGIN; UPDATE t SET v = 0 WHERE id = 1; INSERT INTO t VALUES (4, 4); UPDATE line SET v = 11; UPDATE line SET v = 12; INSERT INTO line VALUES (2, NULL); COMMIT")
	source.ask("shop.t", "U", "2")
	c.expectKeys(s, "lines:13", "t:3", "t:5")
	s.expectDifferences(s.verify(0, "shop.*", "--repair").ID, "shop.t 5 extra")
	c.expectKeys(s, "lines:13", "t:3")

	source.exec("SET binlog_row_image = 'MINIMAL'; DELETE FROM shop.t WHERE id = 3; DELETE FROM shop.line WHERE id = 1")
	s.stopsWith("shop.line", "id=1", "named after v", "binlog_row_image=FULL")
	s.must("skip", "--reason", "evicted by other means")
	c.expectKeys(s, "lines:13")
}

func TestRedisEvictsWhatACascadeUpdates(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE team (id INT PRIMARY KEY); CREATE TABLE user (id INT PRIMARY KEY, team INT, INDEX (team),
			FOREIGN KEY (team) REFERENCES team (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE post (id INT PRIMARY KEY, user INT, FOREIGN KEY (user) REFERENCES user (id) ON DELETE SET NULL);
		INSERT INTO team VALUES (1), (2), (3); INSERT INTO user SELECT id, id FROM team; INSERT INTO post SELECT id, id FROM user`)
	s := publishing(t, source, c.target(), "tables: [{match: shop.user, rename: {id: n}, key: 'user:{N}', evict: true}, {match: shop.post, evict: true}]").start()
	c.do("MSET", "user:1", 1, "user:2", 2, "user:3", 3, "shop.post:1", 1, "shop.post:2", 2, "shop.post:3", 3)
	source.exec("DELETE FROM shop.team WHERE id = 1")
	c.expectKeys(s, "shop.post:2", "shop.post:3", "user:2", "user:3")
	source.exec("UPDATE shop.team SET id = 4 WHERE id = 2")
	if s.wait(); slices.Contains(c.keys(""), "user:2") {
		t.Error("user 2 is still cached with its old team")
	}
	c.do("MSET", "shop.post:2", 2, "shop.post:3", 3)
	s.stop()
	source.exec("DELETE FROM shop.team WHERE id = 3; ALTER TABLE shop.post CHANGE user author INT")
	if s.start().wait(); slices.Contains(c.keys(""), "shop.post:3") {
		t.Error("post 3 is still cached with its author")
	}
	s.expectRejects("rows_not_logged shop.post") // for the ALTER alone
}

func TestRedisTellsOfKeysThatItCannotEvict(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(plainTable + "CREATE TABLE shop.emptied LIKE shop.t; CREATE TABLE shop.line LIKE shop.t; INSERT INTO shop.t VALUES (1, 1)")
	s := publishing(t, source, c.target(), "tables: [{match: shop.line, key: 'lines:{v}', evict: true}, {match: shop.*, evict: true}]").start()
	c.do("MSET", "shop.t:1", 1, "shop.emptied:1", 1)
	source.exec("USE shop; TRUNCATE emptied; TRUNCATE line; ALTER TABLE t ADD INDEX (v); ALTER TABLE t MODIFY v DECIMAL(5, 2)")
	c.expectKeys(s, "shop.t:1")
	s.expectRejects("rows_not_logged shop.line", "rows_not_logged shop.t")
	s.must("backfill", "shop.t")
	c.expectKeys(s)
	s.must("recover")
	s.expectRejects("rows_not_logged shop.line", "rows_not_logged shop.t", "rows_not_logged")
}

func TestRedisRefusals(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(plainTable + "CREATE TABLE shop.u LIKE shop.t")
	examine(t, source, c.target(), c.Password)
	examine(t, source, "redis://"+c.Addr, c.Password, "NOAUTH", "give the target's url a login")
	examine(t, source, "'redis://:hunter2@"+c.Addr+"'", "hunter2", "correct the user and password")
	examine(t, source, strings.TrimSuffix(c.target(), "'")+"/99'", c.Password, "correct the number")
	examine(t, source, fmt.Sprintf("'redis://:%s@%s?tls=true'", c.Password, c.SecureAddr), c.Password, "is not trusted")

	c.do("ACL", "SETUSER", "writer", "on", ">hunter2", "~shop.t:*", "+@read", "+@write", "+@transaction", "+select")
	publishing(t, source, c.target(), "tables: [{match: shop.u, key: 'u:{v}'}]").refusesToRun("shop.u", "does not spell out the table's key")
	s := publishing(t, source, "'redis://writer:hunter2@"+c.Addr+"'", "tables: [{match: shop.t, format: hash}, {match: shop.late, key: 'u:{v}'}]").start()
	c.do("CONFIG", "SET", "maxmemory", 1)
	source.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.stopsWith("OOM", "raise maxmemory")
	c.do("CONFIG", "SET", "maxmemory", 0)
	c.expectKeys(s, "shop.t:1")
	s.verify(0, "shop.t")
	source.exec("CREATE TABLE shop.late LIKE shop.t; INSERT INTO shop.late VALUES (1, 1)")
	s.stopsWith("shop.late", "does not spell out the table's key", "{id}")
	s.stop()

	s = publishing(t, source, c.target(), "tables: [{match: shop.*, key: 'x:{id}'}]").launch().await("/healthz")
	source.exec("INSERT INTO shop.t VALUES (2, 2)")
	s.stopsWith("both go to keys x:*")
}

func TestRedisKeepsOneCopyAndEvictsAnother(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v INT, secret INT)")
	s := publishing(t, source, c.target(), "tables: [{match: shop.t, exclude: secret, rename: {v: value}, also: [{into: shop.lists, key: 'list:{v}', evict: true}]}]").start()
	c.do("MSET", "list:5", "stale", "list:6", "fresh")
	source.exec("INSERT INTO shop.t VALUES (1, 5, 0), (2, 5, 0)")
	c.expectKeys(s, "list:6", "shop.t:1", "shop.t:2")
	c.put("shop.t", "1", `{"id":1,"value":5,"secret":0}`)
	c.remove("shop.t", "2")
	c.put("shop.t", "3", "no JSON")
	if j := s.verify(0, "shop.t", "--repair"); j.Repaired != 3 {
		t.Errorf("the repair ended as %+v", j)
	}
	s.expectDocuments(c, "shop.t", `1 {"id":1,"value":5}`, `2 {"id":2,"value":5}`)
	source.exec("DROP TABLE shop.t")
	c.expectKeys(s, "list:6")
}

func TestRedisTakesTransformedRows(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE customer (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO customer VALUES (1, 'ann');
		CREATE TABLE t (id INT PRIMARY KEY, paid INT, phone VARCHAR(9), customer INT, KEY (customer)); INSERT INTO t VALUES (1, 1, '12345', 1), (2, 0, '', 1)`)
	s := publishing(t, source, c.target(), `tables: [{match: shop.t, into: 'shop.t_{shard}', shard_by: 'customer % 2', shards: 2, key: '{schema}.{table}:{n}',
      rename: {id: n}, exclude: [paid, customer], filter: paid == 1, mask: {phone: 'stars(value, 1, 1)'}, redundant: {name: {from: customer, by: customer, take: name}}}]`).start()
	s.must("backfill", "shop.t")
	source.exec(`USE shop; INSERT INTO t VALUES (3, 1, '333', 1), (4, 1, '444', 1); UPDATE t SET paid = 0 WHERE id = 3; UPDATE t SET customer = 2 WHERE id = 4;
		UPDATE customer SET name = 'bo'`)
	expectSound := func() {
		t.Helper()
		s.expectDocuments(c, "shop.t_0", `4 {"n":4,"phone":"4*4","name":null}`)
		s.expectDocuments(c, "shop.t_1", `1 {"n":1,"phone":"1***5","name":"bo"}`)
		s.verify(0, "shop.t")
	}
	expectSound()

	c.put("shop.t_1", "1", `{"n":1,"phone":"12345","name":"ann"}`)
	c.put("shop.t_1", "3", `{"n":3}`)
	c.put("shop.t_0", "9", `{"n":9}`)
	c.do("RENAME", "shop.t_0:4", "shop.t_1:4")
	if j := s.verify(0, "shop.t", "--repair"); j.Repaired != 4 {
		t.Errorf("the repair ended as %+v", j)
	}
	expectSound()
	s.expectRejects()
}

func TestRedisArchiveOutlastsItsTable(t *testing.T) {
	for name, statement := range map[string]string{
		"dropped": "DROP TABLE shop.t",
		"renamed": "RENAME TABLE shop.t TO shop.u",
		"rekeyed": "ALTER TABLE shop.t MODIFY id VARCHAR(9)",
	} {
		t.Run(name, func(t *testing.T) {
			source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
			source.exec(plainTable)
			s := publishing(t, source, c.target(), "tables: [{match: shop.*, also: [{into: shop.*, key: 'old.{table}:{id}', skip: delete}]}]").start()
			source.exec("INSERT INTO shop.t VALUES (1, 1); DELETE FROM shop.t; %s", statement)
			s.expectDocuments(c, "old.t", `1 {"id":1,"v":1}`)
			s.expectDocuments(c, "shop.t")
		})
	}
}

func TestRedisKeysOfTwoPipelinesAreKeptApart(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(plainTable)
	pair := func(database int, rule string) *service {
		s := newService(t)
		return s.withFile(fmt.Sprintf(`{listen: %q, state: %q, sources: {a: %[2]q}, targets: {t: %s, u: %s/%d'}, pipelines: [
  {name: p, from: a, to: t, tables: [{match: shop.t, key: 'x:{id}'}]}, {name: q, from: a, to: u, tables: [%s]}]}`,
			s.address, source.URL(), c.target(), strings.TrimSuffix(c.target(), "'"), database, rule))
	}
	const sameKeys = "{match: shop.t, into: shop.other, key: 'x:{id}'}"
	pair(0, sameKeys).refusesToRun("both go to keys x:*", "pipeline p")
	for database, rule := range []string{"{match: shop.t, into: shop.other, key: 'y:{id}'}", "{match: shop.t, key: 'x:{id}'}"} {
		s := pair(database, rule)
		s.must(append([]string{"doctor"}, s.args...)...)
	}

	// A table that comes later is checked then.
	s := pair(0, "{match: shop.late, key: 'x:{id}'}").start()
	source.exec("CREATE TABLE shop.late LIKE shop.t; INSERT INTO shop.late VALUES (1, 1)")
	s.refused([]string{"wait", "--pipeline", "q"}, "shop.late", "both go to keys x:*")
	if keys := c.keys(""); len(keys) > 0 {
		t.Errorf("%q were written", keys)
	}
}
