package integration

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const noSuchTable = 1146

// cutoverShop has a trigger that must fire once, a cascade, and two tables that refer to each other.
const cutoverShop = `CREATE DATABASE shop; USE shop;
	CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, token VARCHAR(40) NOT NULL, best INT);
	CREATE TABLE line (id INT AUTO_INCREMENT PRIMARY KEY, order_id INT NOT NULL, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
	ALTER TABLE orders ADD FOREIGN KEY (best) REFERENCES line (id);
	CREATE TABLE journal (id INT AUTO_INCREMENT PRIMARY KEY, order_id INT NOT NULL);
	CREATE TRIGGER noted AFTER INSERT ON orders FOR EACH ROW INSERT INTO journal (order_id) VALUES (NEW.id);
	INSERT INTO orders (token) VALUES ('first'), ('second'); INSERT INTO line (order_id) VALUES (1), (2)`

var cutoverTables = []string{"orders", "line", "journal"}

type cutoverStatus struct {
	Phase, Live, Error string
	PauseSeconds       float64 `json:"pause_seconds"`
}

func (s *service) cutover() cutoverStatus {
	s.t.Helper()
	return decoded[page[struct{ Cutover cutoverStatus }]](s.t, s.call("GET", "/v1/pipelines", ""), 200).Items[0].Cutover
}

// settled waits until no switch is under way, and returns how things stand.
func (s *service) settled() (status cutoverStatus) {
	s.t.Helper()
	eventually(s.t, "the switch is made or undone", func() bool {
		status = s.cutover()
		return status.Phase != "" && status.Phase != "switching"
	})
	return status
}

// copyAll leaves a pipeline complete and verified.
func (s *service) copyAll() *service {
	s.t.Helper()
	s.must("backfill", "*.*")
	s.must("verify", "*.*")
	return s
}

// inBackground runs a command, and returns a function that waits for its exit code.
func (s *service) inBackground(args ...string) (exitCode func() int) {
	cmd := s.command(args...)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	exitCode = sync.OnceValue(func() int {
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode()
	})
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		exitCode()
	})
	return exitCode
}

// holdTable leaves a transaction open that has read a table, until release is called.
func (s *server) holdTable(table string) (id int, release func()) {
	s.t.Helper()
	conn := s.session()
	if err := conn.QueryRowContext(context.Background(), "SELECT CONNECTION_ID()").Scan(&id); err != nil {
		s.t.Fatal(err)
	}
	conn.exec("BEGIN; SELECT COUNT(*) FROM %s", table)
	release = sync.OnceFunc(conn.end)
	s.t.Cleanup(release)
	return id, release
}

func (s *server) awaitBlocked(statement string) {
	s.t.Helper()
	const query = "SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table metadata%%' AND info LIKE '%s%%'"
	eventually(s.t, statement+" waits for a table", func() bool { return s.number(query, statement) > 0 })
}

func (s *server) expectFenced(table string) {
	s.t.Helper()
	if _, err := s.DB().Exec("DELETE FROM " + table + " WHERE FALSE"); errorNumber(err) != noSuchTable {
		s.t.Fatalf("a write to %s: %v, want no such table", table, err)
	}
}

func (s *server) expectTriggers(want string) {
	s.t.Helper()
	s.expect("SELECT CONCAT(trigger_name, ' on ', event_object_table) FROM information_schema.triggers WHERE trigger_schema <> 'sys' ORDER BY 1", want)
}

// expectKeptCurrent compares tables of shop with their fenced copies.
func expectKeptCurrent(t testing.TB, live, fenced *server, tables ...string) {
	t.Helper()
	for _, table := range tables {
		expectRowsIn(t, live, fenced, "shop."+table, "shop._"+table+"_fenced")
	}
}

// application inserts orders on whichever of its servers takes them, and remembers each id that it was given.
// It follows no announcement, so it would notice a moment in which both sides take writes.
type application struct {
	t       testing.TB
	servers atomic.Pointer[[]*server]
	stop    func()

	mu sync.Mutex
	// tokens has the token of each acknowledged order, and "" for an id that was rolled back.
	tokens map[int64]string
}

func startApplication(t testing.TB, first *server) *application {
	a := &application{t: t, tokens: map[int64]string{}}
	a.use(first)
	ctx, cancel := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	for writer := range 2 {
		writers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				for _, s := range *a.servers.Load() {
					a.order(s, fmt.Sprint(writer, "-", n), n%3 == 0)
				}
				throttle(5 * time.Millisecond)
			}
		})
	}
	a.stop = func() {
		cancel()
		writers.Wait()
	}
	t.Cleanup(a.stop)
	return a
}

func (a *application) use(servers ...*server) { a.servers.Store(&servers) }

func (a *application) order(s *server, token string, rollsBack bool) {
	tx, err := s.DB().Begin()
	if err != nil {
		a.t.Error(err)
		return
	}
	defer func() { _ = tx.Rollback() }()
	result, err := tx.Exec("INSERT INTO shop.orders (token) VALUES ('" + token + "')")
	if number := errorNumber(err); number == noSuchTable || number == 1213 {
		return
	}
	if err == nil && !rollsBack {
		err = tx.Commit()
	}
	if err != nil {
		a.t.Error(err)
		return
	}
	if rollsBack {
		token = ""
	}
	id, _ := result.LastInsertId()
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, used := a.tokens[id]; used {
		a.t.Errorf("the id %d is used twice", id)
	}
	a.tokens[id] = token
}

// advance returns once some more orders have got ids.
func (a *application) advance() {
	count := func() int {
		a.mu.Lock()
		defer a.mu.Unlock()
		return len(a.tokens)
	}
	goal := count() + 10
	eventually(a.t, "the application writes", func() bool { return count() >= goal || a.t.Failed() })
}

// expectAllOn ends the application, and wants each of its orders on a server, with one entry of the trigger's.
func (a *application) expectAllOn(live *server) {
	a.t.Helper()
	a.stop()
	found := map[string]bool{}
	for _, row := range live.rows("SELECT o.id, token, COUNT(*) FROM shop.orders o JOIN shop.journal j ON j.order_id = o.id GROUP BY o.id, token") {
		found[row] = true
	}
	var missing []string
	for id, token := range a.tokens {
		if row := fmt.Sprint(id, " ", token, " 1"); token != "" && !found[row] {
			missing = append(missing, row)
		}
	}
	if len(missing) > 0 {
		a.t.Errorf("%d of %d orders are missing: %.300s", len(missing), len(a.tokens), strings.Join(missing, ", "))
	}
}
