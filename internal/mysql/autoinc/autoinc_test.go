package autoinc

import (
	"maps"
	"testing"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/testserver"
)

func TestCountersAreReadFreshAndOnlyRaised(t *testing.T) {
	server := testserver.New(t, testserver.Options{})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	exec := func(sql string) {
		t.Helper()
		_, err := server.DB().Exec(sql)
		must(err)
	}
	at, err := endpoint.Parse(server.URL())
	must(err)
	db := mysqlconn.Open(at, 2)
	defer db.Close()
	name := func(table string) change.TableName { return change.TableName{Schema: "s", Name: table} }
	exec(`CREATE DATABASE s; CREATE TABLE s.plain (id INT PRIMARY KEY);
		CREATE TABLE s.a (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY);
		CREATE TABLE s.empty LIKE s.a; CREATE TABLE s.huge LIKE s.a;
		INSERT INTO s.a VALUES (1); SELECT * FROM information_schema.tables WHERE table_schema = 's';
		INSERT INTO s.a VALUES (40); DELETE FROM s.a WHERE id = 40`)

	got, err := Read(t.Context(), db, []change.TableName{name("a"), name("plain"), name("gone")})
	must(err)
	if !maps.Equal(got, Counters{name("a"): 41}) {
		t.Errorf("read %v", got)
	}

	for range 2 {
		must(Raise(t.Context(), db, Counters{name("a"): 7, name("empty"): 500, name("huge"): 1<<63 + 5}))
	}
	for table, want := range map[string]uint64{"a": 41, "empty": 500, "huge": 1<<63 + 5} {
		exec("INSERT INTO s." + table + " VALUES ()")
		var id uint64
		must(server.DB().QueryRow("SELECT MAX(id) FROM s." + table).Scan(&id))
		if id != want {
			t.Errorf("the next id of %s was %d, want %d", table, id, want)
		}
	}
}
