// Package mysqlconn opens connections with the session settings that exact
// values depend on, describes servers, and classifies their errors.
//
// Start reading at [Open]. [Refused] tells an error that needs a person from one that is retried.
package mysqlconn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/config/endpoint"
)

// LaxMode lets in every value that some source may hold: a zero id, a zero
// date, the 31st of February.
const LaxMode = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION"

// StrictMode is every session's sql_mode: a value that does not fit is an error.
const StrictMode = "STRICT_ALL_TABLES," + LaxMode

// ModeSQL returns the value of sql_mode for a session that wants a mode. It adds NO_UNSIGNED_SUBTRACTION if the
// server has that. A generated column or a check is parsed under the mode of the session that opens its table, and
// is then cached for every session. So one that lacked it would make a - b fail for the server's other clients too.
func ModeSQL(mode string) string {
	return "CONCAT('" + mode + "'," +
		" IF(FIND_IN_SET('NO_UNSIGNED_SUBTRACTION', @@global.sql_mode), ',NO_UNSIGNED_SUBTRACTION', ''))"
}

// sessionSQL makes a connection independent of the server's defaults. Results come
// in each column's own bytes, and TIMESTAMPs in UTC. More assignments may follow it.
var sessionSQL = "SET NAMES utf8mb4, character_set_results = binary, time_zone = '+00:00'," +
	" sql_mode = " + ModeSQL(StrictMode) + "," +
	" autocommit = 1, completion_type = 0, sql_safe_updates = 0, sql_auto_is_null = 0," +
	" sql_select_limit = 18446744073709551615, sql_quote_show_create = 1," +
	" wait_timeout = 28800, group_concat_max_len = 67108864"

// isolationSQL keeps statements from locking gaps, or the rows that they only read.
const isolationSQL = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"

const (
	// readerTimeout is how long a process that is frozen inside a read keeps its snapshot and its metadata lock.
	// A DBA's ALTER would queue behind that lock, and every query behind the ALTER.
	readerTimeout = 12 * time.Second
	// maxIdleTime has a pool close an idle connection before the server would.
	maxIdleTime = 10 * time.Second
)

// EndsAfter has the server end a connection whose client is silent, or takes no
// rows, for so long, and with it its locks.
func EndsAfter(timeout time.Duration) func(context.Context, driver.Conn) error {
	statement := "SET " + timeoutsSQL(timeout)
	return func(ctx context.Context, conn driver.Conn) error {
		_, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil)
		return err
	}
}

func timeoutsSQL(timeout time.Duration) string {
	return fmt.Sprintf("wait_timeout = %d, net_read_timeout = %[1]d, net_write_timeout = %[1]d", timeout/time.Second)
}

// Open returns a pool of at most size connections. It connects on first use.
// A transaction on it must not wait for anything else between its statements.
func Open(server endpoint.Endpoint, size int) *sqlx.DB { return OpenPinned(server, nil, size) }

// OpenPinned is Open for one server, wherever its address may lead later.
func OpenPinned(server endpoint.Endpoint, to Server, size int) *sqlx.DB {
	return openReader(server, to, size)
}

// OpenShortLockWait is OpenPinned for statements that fail after waiting a second for a lock. It is not for
// reading definitions, since information_schema leaves out a table that it has given up waiting for.
func OpenShortLockWait(server endpoint.Endpoint, to Server, size int) *sqlx.DB {
	return openReader(server, to, size, "lock_wait_timeout = 1", "innodb_lock_wait_timeout = 1")
}

func openReader(server endpoint.Endpoint, to Server, size int, assignments ...string) *sqlx.DB {
	assignments = append(assignments, timeoutsSQL(readerTimeout))
	cfg := settings(server)
	cfg.DialFunc = dialBuffered
	db := open(connector{cfg: cfg, assignments: assignments, pinned: to, shrinks: true}, size)
	db.SetConnMaxIdleTime(maxIdleTime)
	return db
}

// OpenWriter returns a pinned pool for a target: a call may hold several statements,
// an UPDATE counts the rows that it found, and foreign keys are not checked,
// since rows arrive in any order.
func OpenWriter(server endpoint.Endpoint, to Server, size int) *sqlx.DB {
	cfg := settings(server)
	cfg.MultiStatements, cfg.ClientFoundRows = true, true
	assignments := []string{"foreign_key_checks = 0"}
	if to["restrict_fk_on_non_standard_key"] == "ON" { // an older source may have such keys
		assignments = append(assignments, "restrict_fk_on_non_standard_key = OFF")
	}
	return open(connector{cfg: cfg, assignments: assignments, pinned: to}, size)
}

// OpenState returns a pool for freedoor's own tables, whose times are time.Times.
// admit readies each new connection, and may refuse it.
func OpenState(server endpoint.Endpoint, size int, admit func(context.Context, driver.Conn) error) *sqlx.DB {
	cfg := settings(server)
	cfg.ParseTime, cfg.ClientFoundRows, cfg.MultiStatements = true, true, true
	cfg.ReadTimeout = time.Minute // its pool outlives a session, and so a network that has lost its connections
	return open(connector{cfg: cfg, admit: admit}, size)
}

func settings(server endpoint.Endpoint) *mysql.Config {
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr, cfg.User, cfg.Passwd = server.Network, server.Addr, server.User, server.Password.Reveal()
	cfg.TLS, cfg.AllowFallbackToPlaintext = TLSConfig(server)
	cfg.Timeout = 10 * time.Second
	cfg.MaxAllowedPacket = 0 // ask the server
	cfg.InterpolateParams = true
	cfg.Logger = &mysql.NopLogger{}
	cfg.ConnectionAttributes = "program_name:freedoor"
	return cfg
}

func open(c connector, size int) *sqlx.DB {
	var db *sql.DB
	if c.shrinks {
		db = openShrinking(c, size)
	} else {
		db = sql.OpenDB(c)
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(time.Minute)
	if c.pinned == nil { // so that it follows its address, though the old server stays up
		db.SetConnMaxLifetime(maxIdleTime)
	}
	return sqlx.NewDb(db, "mysql")
}

type connector struct {
	cfg *mysql.Config
	// assignments are the pool's own session settings.
	assignments []string
	// pinned, unless it is nil, is the only server to accept.
	pinned Server
	admit  func(context.Context, driver.Conn) error
	// shrinks says that the pool makes do with fewer connections than its size, if it must.
	shrinks bool
}

func (connector) Driver() driver.Driver { return &mysql.MySQLDriver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	// The driver's own timeout covers dialling, but not a port that never greets.
	limited, cancel := context.WithTimeout(ctx, c.cfg.Timeout)
	defer cancel()
	plain, err := mysql.NewConnector(c.cfg)
	if err != nil {
		return nil, err
	}
	conn, err := plain.Connect(limited)
	if err != nil && c.cfg.TLS != nil && handshakeFailed(err) {
		return nil, explainHandshake(err, c.cfg.Addr)
	}
	if err != nil {
		return nil, explainConnect(err, c.cfg)
	}
	for _, statement := range c.setupSQL() {
		if _, err := conn.(driver.ExecerContext).ExecContext(limited, statement, nil); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	if c.pinned != nil {
		if err := c.checkIdentity(limited, conn.(driver.QueryerContext)); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	if c.admit != nil {
		if err := c.admit(limited, conn); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}

// setupSQL readies a new connection in as few round trips as it allows, since the server may be far away.
func (c connector) setupSQL() []string {
	set := strings.Join(append([]string{sessionSQL}, c.assignments...), ", ")
	if c.cfg.MultiStatements {
		return []string{set + ";" + isolationSQL}
	}
	return []string{set, isolationSQL}
}

func (c connector) checkIdentity(ctx context.Context, conn driver.QueryerContext) error {
	rows, err := conn.QueryContext(ctx, c.pinned.IdentitySQL(), nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	row := make([]driver.Value, 1)
	if err := rows.Next(row); err != nil {
		return err
	}
	identity, _ := row[0].([]byte)
	return c.pinned.CheckIdentity(c.cfg.Addr, string(identity))
}

// InTx runs do in a transaction, and commits it unless do fails. do is called again after a deadlock.
func InTx(ctx context.Context, db *sqlx.DB, do func(*sqlx.Tx) error) error {
	return RetryDeadlocks(ctx, func() error { return inOneTx(ctx, db, do) })
}

func inOneTx(ctx context.Context, db *sqlx.DB, do func(*sqlx.Tx) error) error {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // a connection that cannot roll back is closed, which does
		return err
	}
	return tx.Commit()
}
