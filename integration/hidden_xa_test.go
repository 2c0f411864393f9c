package integration

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

// prepared returns the connection of an XA transaction that awaits its end.
func (s *server) prepared(xid, statements string) session {
	conn := s.session()
	s.t.Cleanup(conn.end)
	conn.exec("XA START '%s'; %s; XA END '%[1]s'; XA PREPARE '%[1]s'", xid, statements)
	return conn
}

const cardTables = `CREATE DATABASE shop; USE shop; CREATE TABLE owner (id INT PRIMARY KEY, pin VARCHAR(9)); INSERT INTO owner VALUES (1, 'hush'), (2, 'hush');
	CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(200), card VARCHAR(20), phone VARCHAR(20));
	CREATE TABLE plain (id INT PRIMARY KEY, owner INT, FOREIGN KEY (owner) REFERENCES owner (id) ON DELETE CASCADE);`

const cardRules = `- {match: shop.t, exclude: [card], mask: {phone: 'stars(value, 0, 1)'}, filter: v != "hush", also: [{into: shop.versions, mode: history}]}
- shop.plain`

func TestPreparedRowsKeepTheirHiddenValuesOutOfTheState(t *testing.T) {
	for name, options := range map[string]testserver.Options{"by GTID": {}, "by offset": {NoGTID: true}} {
		t.Run(name, func(t *testing.T) {
			source, target := pair(t)
			if options.NoGTID {
				source = ownServer(t, options)
			}
			source.exec(cardTables)
			s := ruled(t, source, target, cardRules).start()
			source.exec("INSERT INTO shop.plain VALUES (1, 1), (2, 2)")
			many := func(from int) string {
				return fmt.Sprintf("INSERT INTO shop.t SELECT %d + n, REPEAT('x', 200), 'hush', NULL FROM %s", from, series(4000))
			}
			soon := source.prepared("soon", "INSERT INTO shop.t VALUES (1, 'a', 'hush', 'hush1'), (2, 'hush', '', '')")
			undone := source.prepared("undone", "INSERT INTO shop.t VALUES (3, 'a', 'hush', 'hush1')")
			late := source.prepared("late", "INSERT INTO shop.t VALUES (4, 'a', 'hush', 'hush1'); UPDATE shop.t SET phone = 'hush2' WHERE id = 4")
			parent := source.prepared("parent", "DELETE FROM shop.owner WHERE id = 1")
			large := source.prepared("large", "INSERT INTO shop.plain VALUES (3, NULL); "+many(10000))
			source.exec("XA START 'once'; %s; XA END 'once'; XA COMMIT 'once' ONE PHASE", many(20000))
			s.wait()
			target.expect("SELECT COUNT(*), MIN(id) FROM shop.t", "4000 20001")
			target.expectNoHushIn("retl")

			soon.exec("XA COMMIT 'soon'")
			s.wait()
			s.kill()
			undone.exec("XA ROLLBACK 'undone'")
			large.exec("XA COMMIT 'large'")
			parent.exec("XA COMMIT 'parent'")
			late.exec("XA COMMIT 'late'")
			s.start().wait()
			expectQuery(t, source, "SELECT id, v, CONCAT('****', RIGHT(phone, 1)) FROM shop.t WHERE v <> 'hush'", target, "SELECT * FROM shop.t")
			expectEqual(t, source, target, "shop.plain")
			target.expect("SELECT phone FROM shop.versions WHERE id = 4 ORDER BY valid_from", "****1, ****2")
			target.expect("SELECT COUNT(*) FROM retl.retl_prepared", "0")
			expectNoHush(t, "the log", s.log.String())
			s.expectRejects()
			s.expectNoJob()
		})
	}
}

func TestHiddenPreparedRowsWhoseBinlogIsPurgedAreRepaired(t *testing.T) {
	source, target := pair(t)
	source.exec(cardTables)
	s := ruled(t, source, target, cardRules).start()
	first, _ := source.position()
	conn := source.prepared("x", "INSERT INTO shop.t VALUES (1, 'a', 'hush', NULL)")
	source.exec("FLUSH BINARY LOGS; INSERT INTO shop.t VALUES (2, 'b', 'hush', NULL)")
	s.wait()
	s.stop()
	kept, _ := source.position()
	eventually(t, "the old binlog is purged", func() bool {
		source.exec("PURGE BINARY LOGS TO '%s'", kept)
		return !strings.Contains(source.text("SHOW BINARY LOGS"), first)
	})
	conn.exec("XA COMMIT 'x'")
	s.launch().await("/healthz").stopsWith("shop.t", "XA transaction", "freedoor skip")
	s.must("skip", "--reason", "purged")
	s.wait()
	target.expect("SELECT id, v FROM shop.t ORDER BY id", "1 a, 2 b")
}

func TestPreparedRowsThatAnEarlierReleaseStoredAreCommitted(t *testing.T) {
	source, target := pair(t)
	source.exec(cardTables)
	s := ruled(t, source, target, cardRules).start()
	conn := source.prepared("x", "INSERT INTO shop.t VALUES (1, 'logged', 'hush', 'hush1')")
	s.wait()
	s.stop()
	type value struct {
		Text  string
		State uint8
	}
	type table struct{ Schema, Name string }
	var stored bytes.Buffer
	err := gob.NewEncoder(&stored).Encode([]struct {
		Table         table
		Before, After []value
		Cascades      bool
	}{{Table: table{"shop", "t"}, After: []value{{Text: "1"}, {Text: "stored"}, {Text: "hush"}, {Text: "hush1"}}}})
	if err != nil {
		t.Fatal(err)
	}
	target.exec("UPDATE retl.retl_prepared SET changes = x'%x'", stored.Bytes())
	conn.exec("XA COMMIT 'x'")
	s.start().wait()
	target.expect("SELECT * FROM shop.t", "1 stored ****1")
}

func TestAFunctionsArgumentsAreNeitherStoredNorLogged(t *testing.T) {
	source, target := pair(t)
	source.exec(cardTables + `CREATE FUNCTION pay(number VARCHAR(20)) RETURNS INT DETERMINISTIC
		BEGIN INSERT INTO t VALUES (1, 'a', number, NULL); RETURN 1; END`)
	s := ruled(t, source, target, cardRules).start()
	source.exec("SET binlog_format = 'STATEMENT'; DO shop.pay('hush')")
	s.wait()
	mentions(t, s.log.String(), "`pay`(")
	target.expect("SELECT id FROM shop.t", "1")
	target.expectNoHushIn("retl")
	expectNoHush(t, "the log", s.log.String())
}
