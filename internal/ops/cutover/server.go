package cutover

import (
	"context"
	"crypto/sha256"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/ops/readiness"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// connections is the size of each of a server's two pools.
	connections = 9
	// lockWait is how long a statement waits for a table, and so how long the application may queue behind it.
	// The server takes no less.
	lockWait = time.Second
	// breather is the time between two such waits, in which the application's queue runs empty.
	breather = 300 * time.Millisecond
	// killGrace is how long a statement may take to end after KILL QUERY.
	killGrace = 5 * time.Second
)

// server is one side of a switch.
//
// A statement outlives the process that sent it, and a frozen process may wake up and send one. So each connection
// that changes anything first takes a named lock, and then confirms the pipeline's lease. A recovery kills the
// connections that have such a lock, and waits for their end, before it looks at anything.
type server struct {
	at        endpoint.Endpoint
	variables mysqlconn.Server
	// reads is for all that changes nothing, and changes for the rest.
	reads, changes *sqlx.DB
	// conn is of changes, and runs the RENAMEs. While it works, no other process has begun a recovery here.
	conn   *sqlx.Conn
	connID int64
	// lockPrefix and a connection's id make the name of its lock.
	lockPrefix string
	comment    string
}

// connect returns a server that can only be read, until own is called.
func connect(ctx context.Context, at endpoint.Endpoint) (*server, error) {
	variables, err := mysqlconn.Probe(ctx, at)
	if err != nil {
		return nil, err
	}
	return &server{at: at, variables: variables, reads: mysqlconn.OpenPinned(at, variables, connections)}, nil
}

// own ends whatever earlier attempts still do on the server, and opens the connections for changes. role tells the
// sides apart, which may be on one server.
func (s *server) own(ctx context.Context, p *pipeline.Pipeline, j journal.Journal, role string) error {
	s.lockPrefix = fmt.Sprintf("freedoor cutover %.8x ", sha256.Sum256([]byte(j.Token+" "+strings.ToLower(role))))
	s.comment = j.Comment()
	s.changes = mysqlconn.OpenAdmitted(s.at, s.variables, connections, func(ctx context.Context, c driver.Conn) error {
		const format = "SET lock_wait_timeout = %d, innodb_lock_wait_timeout = %[1]d, foreign_key_checks = 1," +
			" @freedoor_cutover = GET_LOCK(CONCAT('%s', CONNECTION_ID()), 0)"
		statement := fmt.Sprintf(format, lockWait/time.Second, s.lockPrefix)
		if _, err := c.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return err
		}
		return p.ConfirmLease(ctx)
	})
	conn, err := s.changes.Connx(ctx)
	if err != nil {
		return err
	}
	s.conn = conn
	if err := conn.GetContext(ctx, &s.connID, "SELECT CONNECTION_ID()"); err != nil {
		return err
	}
	return wait.Poll(ctx, func() (bool, error) { return s.killOthers(ctx) })
}

// killOthers reports whether there were none. It kills from conn, which a later holder kills first.
func (s *server) killOthers(ctx context.Context) (none bool, err error) {
	const query = "SELECT id FROM information_schema.processlist" +
		" WHERE IS_USED_LOCK(CONCAT(?, id)) = id AND id <> CONNECTION_ID()"
	var others []int64
	if err := s.conn.SelectContext(ctx, &others, query, s.lockPrefix); err != nil {
		return false, err
	}
	for _, id := range others {
		_, _ = s.conn.ExecContext(ctx, fmt.Sprintf("KILL %d", id)) // It may have ended. The next round tells.
	}
	return len(others) == 0, nil
}

func (s *server) close() {
	if s == nil {
		return
	}
	if s.conn != nil {
		mysqlconn.Discard(s.conn)
	}
	if s.changes != nil {
		_ = s.changes.Close()
	}
	_ = s.reads.Close()
}

// exec runs a statement on conn. When ctx ends it kills the statement and keeps the connection, which the driver
// would close while the server went on.
func (s *server) exec(ctx context.Context, statement string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	running, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	killed := make(chan struct{})
	keepAlive := context.AfterFunc(ctx, func() {
		defer close(killed)
		defer time.AfterFunc(killGrace, abandon).Stop()
		_, _ = s.reads.ExecContext(running, fmt.Sprintf("KILL QUERY %d", s.connID)) // If not, it is abandoned.
		<-running.Done()
	})
	_, err := s.conn.ExecContext(running, statement)
	abandon()
	if !keepAlive() {
		<-killed
	}
	return err
}

// execLocking runs a statement that needs the tables' locks. It waits for them a little at a time, until ctx ends.
func (s *server) execLocking(ctx context.Context, statement string, tables []change.TableName) error {
	began := time.Now()
	err := s.exec(ctx, statement)
	waited := false
	for mysqlconn.Contended(err) {
		waited = true
		_ = wait.Sleep(ctx, breather) // exec reports a ctx that has ended.
		err = s.exec(ctx, statement)
	}
	interrupted := mysqlconn.Number(err) != 0 && ctx.Err() != nil
	if err == nil || !interrupted && (!waited || ctx.Err() == nil) {
		return err
	}
	return blockedError{server: s, tables: tables, since: began}
}

// explainWait runs do, which uses the pool. If that gives up waiting, its error is a blockedError.
func (s *server) explainWait(ctx context.Context, tables []change.TableName, do func() error) error {
	began := time.Now()
	err := do()
	if mysqlconn.Contended(err) || err != nil && ctx.Err() != nil && time.Since(began) > breather {
		return blockedError{server: s, tables: tables, since: began}
	}
	return err
}

// blockedError is a statement that did not get its tables in time.
type blockedError struct {
	server *server
	tables []change.TableName
	since  time.Time
}

func (e blockedError) Error() string {
	return "the tables on " + e.server.at.Addr + " are in use, or the server needs more time for them"
}

// holders says who uses them.
func (e blockedError) holders(ctx context.Context) string {
	return readiness.Blockers(ctx, e.server.reads, e.tables, min(time.Since(e.since), lockWait))
}
