package integration

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

// library returns servers with testdata/library.sql on the source, and a service that has copied and verified some of
// its tables. The service's user has the grants that the manual lists, and no more.
func library(t *testing.T, schema string, flags ...string) (source, target *server, s *service) {
	source, target = pair(t)
	script, err := os.ReadFile("testdata/library.sql")
	if err != nil {
		t.Fatal(err)
	}
	for side, name := range map[*server]string{source: "lib", target: schema} {
		t.Cleanup(func() { side.exec("DROP USER IF EXISTS mover, librarian, borrower") })
		side.exec(`CREATE USER mover IDENTIFIED BY 'mover-secret';
			GRANT REPLICATION SLAVE, REPLICATION CLIENT, SELECT, SHOW VIEW, EVENT, TRIGGER, PROCESS, SUPER ON *.* TO mover;
			GRANT CREATE, ALTER, DROP, INDEX, REFERENCES, INSERT, UPDATE, DELETE ON %s.* TO mover;
			GRANT CREATE, INSERT, UPDATE, DELETE ON retl.* TO mover`, name)
		if side.MariaDB() {
			side.exec("GRANT SET USER ON *.* TO mover")
		}
	}
	source.exec(string(script))
	s = withURLs(t, "mysql://mover:mover-secret@"+source.Addr(), "mysql://mover:mover-secret@"+target.Addr(), flags...).start()
	s.must("backfill", "lib.*")
	s.must("verify", "lib.*")
	return source, target, s
}

// runScript does what the mysql client does with a script that has DELIMITER lines.
func runScript(on *server, script string) {
	on.t.Helper()
	conn := on.session()
	defer conn.end()
	delimiter, statement := ";", ""
	for line := range strings.Lines(script) {
		if next, changes := strings.CutPrefix(line, "DELIMITER "); changes {
			delimiter = strings.TrimSpace(next)
			continue
		}
		if strings.TrimSpace(statement) == "" && strings.HasPrefix(line, "-- ") {
			continue
		}
		statement += line
		if whole, ended := strings.CutSuffix(statement, delimiter+"\n"); ended {
			conn.exec(whole)
			statement = ""
		}
	}
}

// useLibrary works as its application would, and wants the triggers, cascades, routines and views to do their part.
// Each call uses up two ids of books.
func useLibrary(live *server, schema string, nextID int) {
	live.t.Helper()
	title := fmt.Sprint("book ", nextID)
	live.exec(`USE %s; INSERT INTO book (title, branch) SELECT '%s', MIN(branch) FROM book; CALL lend('%[2]s');
		INSERT INTO book (title, branch) SELECT 'lost', MIN(branch) FROM book; CALL lend('lost'); DELETE FROM book WHERE title = 'lost'`, schema, title)
	live.expect(fmt.Sprintf("SELECT * FROM %s.catalogue ORDER BY book DESC LIMIT 1", schema), fmt.Sprintf("%d %s (café's)", nextID, title))
	live.expect(fmt.Sprintf("SELECT total, (SELECT COUNT(*) FROM %s.loan) FROM %[1]s.income", schema), fmt.Sprint(10*(nextID+1), " ", (nextID+1)/2))
}

// goThereAndBack ends with the target live. between is more work for whichever side is.
func goThereAndBack(s *service, source, target *server, schema string, tables []string, between func(live *server, schema string)) {
	s.t.Helper()
	type side struct {
		*server
		schema string
	}
	live, other := side{source, "lib"}, side{target, schema}
	for i, order := range [][]string{{"cutover", "--yes"}, {"cutover", "--back", "--yes"}, {"cutover", "--yes"}} {
		s.must(order...)
		live, other = other, live
		useLibrary(live.server, live.schema, 3+2*i)
		between(live.server, live.schema)
		s.wait()
		for _, table := range tables {
			expectRowsIn(s.t, live.server, other.server, live.schema+"."+table, other.schema+"._"+table+"_fenced")
		}
	}
	_, drop, _ := strings.Cut(s.must("cutover", "--finish", "--yes"), "fenced tables:\n")
	runScript(source, drop)
	source.expect("SHOW TABLES FROM lib LIKE '%fenced'", "")
	useLibrary(target, schema, 9)
}

type checklist struct {
	Checks  []struct{ Name, State string }
	Objects []struct {
		Kind, Name, State string
		SourceSQL         string `json:"source_sql"`
	}
}

func (s *service) checklist() checklist {
	return decoded[checklist](s.t, s.call("GET", "/v1/pipelines/default/cutover/check", ""), http.StatusOK)
}

func (c checklist) inState(state string) string {
	var names []string
	for _, o := range c.Objects {
		if o.State == state {
			names = append(names, o.Kind+" "+o.Name)
		}
	}
	return strings.Join(names, ", ")
}

func TestAWholeSchemaMovesUnderAnotherNameAndKeepsWorking(t *testing.T) {
	source, target, s := library(t, "moved", "--tables", "lib.*", "--into", "moved.*")

	out, code := s.cli("cutover", "--check")
	mentions(t, out, "FAILED   triggers", "uses lib.base_fee, which the target lacks", "no such account", "Not ready: triggers.")
	if code != 1 || strings.Contains(out, "-secret") || strings.Contains(out, "IDENTIFIED BY PASSWORD") || strings.Contains(out, "IDENTIFIED WITH") {
		t.Errorf("exit code %d, or a secret:\n%s", code, out)
	}
	s.refused([]string{"cutover", "--yes"}, "not ready: triggers")

	runScript(target, s.must("cutover", "--check", "--sql"))
	if left := s.checklist().inState("to_create"); left != "" {
		t.Errorf("after its SQL has run, the list still has %s", left)
	}
	target.expect("SELECT status FROM information_schema.events WHERE event_schema = 'moved'", "DISABLED")
	target.expect("SELECT COUNT(*) FROM information_schema.triggers WHERE trigger_schema = 'moved'", "0")
	target.exec("ALTER USER borrower IDENTIFIED BY 'another' ACCOUNT UNLOCK")
	borrower, err := sql.Open("mysql", "borrower:another@tcp("+target.Addr()+")/moved?multiStatements=true")
	if err != nil {
		t.Fatal(err)
	}
	defer borrower.Close()
	if _, err := borrower.Exec("SELECT title FROM book; SELECT * FROM income; CALL lend('none')"); err != nil {
		t.Errorf("the application's user has lost a grant: %v", err)
	}
	if _, err := borrower.Exec("SELECT branch FROM book"); err == nil {
		t.Error("the application's user has gained a grant")
	}

	goThereAndBack(s, source, target, "moved", []string{"branch", "clerk", "book", "catalogue", "loan"}, func(live *server, schema string) {
		live.exec("UPDATE %s.branch SET id = id + 1; UPDATE %[1]s.clerk SET id = id + 1", schema)
		live.expect("SELECT DISTINCT s.manager = c.id FROM "+schema+".shelf s, "+schema+".clerk c", "1")
	})
}

func TestAPartOfASchemaMovesAndBothPartsKeepWorking(t *testing.T) {
	source, target, s := library(t, "lib", "--tables", "lib.book,lib.catalogue,lib.loan")
	runScript(target, s.must("cutover", "--check", "--sql"))

	source.exec("CREATE TRIGGER lib.hired AFTER INSERT ON lib.clerk FOR EACH ROW CALL lend('handbook')")
	s.refused([]string{"cutover", "--yes"}, "lib.hired stays with its table, and uses lib.book, lib.loan")
	source.exec("DROP TRIGGER lib.hired")

	list := s.checklist()
	const want = "view lib.shelf, foreign_key lib.book.book_branch, foreign_key lib.clerk.clerk_favourite"
	if got := list.inState("to_decide"); got != want {
		t.Errorf("to decide: %s, want %s", got, want)
	}
	for _, o := range list.Objects {
		if o.SourceSQL != "" {
			source.exec(o.SourceSQL)
		}
	}

	goThereAndBack(s, source, target, "lib", []string{"book", "catalogue", "loan"}, func(*server, string) {
		source.exec("INSERT INTO lib.clerk (branch, favourite) VALUES (1, 1000)")
	})
	if slices.Contains(target.rows("SHOW TABLES FROM lib"), "clerk") {
		t.Error("a table that was to stay is on the target")
	}
}
