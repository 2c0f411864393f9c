package objects

import (
	"encoding/json"
	"testing"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/testserver"
)

func TestMovedTriggersDoWhatTheyDid(t *testing.T) {
	server := testserver.New(t, testserver.Options{})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	author, err := server.DB().Conn(t.Context())
	must(err)
	defer author.Close()
	for _, sql := range []string{
		"CREATE DATABASE old; CREATE DATABASE new; USE old",
		"CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(200)); CREATE TABLE new.u LIKE t",
		"CREATE TABLE log (v VARCHAR(200)); CREATE TABLE new.diary LIKE log",
		`CREATE TRIGGER z BEFORE INSERT ON t FOR EACH ROW SET NEW.v = CONCAT(NEW.v, 'it''s \\ \' 😀 FOR EACH ROW')`,
		"SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES'",
		`CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW PRECEDES z SET NEW."v" = NEW.v || '\'`,
		"SET NAMES latin1, sql_mode = ''",
		"CREATE TRIGGER m BEFORE INSERT ON t FOR EACH ROW SET NEW.v = CONCAT(NEW.v, '\xe9', HEX(_binary'\xff'))",
		"SET NAMES gbk",
		"/*!50003 CREATE*/ /*!50003 TRIGGER old.l AFTER INSERT ON old.t FOR EACH ROW BEGIN\n" +
			"INSERT INTO old.log VALUES (NEW.v); UPDATE log SET log.v = CONCAT(log.v, '\x81\x5c'); END */",
		"SET NAMES utf8mb4; INSERT INTO t VALUES (1, '')",
	} {
		_, err := author.ExecContext(t.Context(), sql)
		must(err)
	}
	at, err := endpoint.Parse(server.URL())
	must(err)
	db := mysqlconn.Open(at, 2)
	defer db.Close()
	from := change.TableName{Schema: "old", Name: "t"}
	names := map[change.TableName]change.TableName{
		from: {Schema: "new", Name: "u"}, {Schema: "old", Name: "log"}: {Schema: "new", Name: "diary"},
	}

	triggers, err := ReadTriggers(t.Context(), db, []change.TableName{from})
	must(err)
	translated, err := Translate(t.Context(), db, db, triggers, names)
	must(err)
	stored, err := json.Marshal(translated)
	must(err)
	var moved []Trigger
	must(json.Unmarshal(stored, &moved))
	must(CreateTriggers(t.Context(), db, moved[:2])) // as if it were interrupted
	for range 2 {
		must(CreateTriggers(t.Context(), db, moved))
		must(DropTriggers(t.Context(), db, triggers))
	}

	_, err = server.DB().Exec("INSERT INTO new.u VALUES (1, ''); INSERT INTO old.t VALUES (2, '')")
	must(err)
	const want = `\it's \ ' 😀 FOR EACH ROWéFF乗`
	for _, table := range []string{"old.log", "new.diary"} {
		var got string
		must(server.DB().QueryRow("SELECT GROUP_CONCAT(v) FROM " + table).Scan(&got))
		if got != want {
			t.Errorf("%s has %s, want %s", table, got, want)
		}
	}
}
