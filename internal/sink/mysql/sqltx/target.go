// Package sqltx runs a stream's statements on a MySQL target, in few round trips and behind the epoch fence.
//
// Target starts transactions, Tx queues statements and sends them in packets, and RowWriter turns rows into
// such statements. Start at Tx. Which rows to write is left to the callers, and the SQL for them to package plan.
package sqltx

import (
	"cmp"
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink/checkpoint"
	"github.com/freedoor/freedoor/internal/sink/sqlerr"
)

// DDLLockTimeout is how long a schema change waits for its table.
// It is short, because all new readers of the table queue behind it meanwhile.
const DDLLockTimeout = time.Second

// The bounds of a packet, in bytes.
const minPacket, maxPacket = 48 << 10, 4 << 20

// A backfill's packets are few, since each wakes a thread on both sides. They are small enough for all workers to hold
// one: while one waits for a round trip, the others write.
const minBulkPacket, maxBulkPacket = 192 << 10, 1 << 20

// Target is one session's access to a MySQL target. After Probe it is safe for concurrent use.
type Target struct {
	DB          *sqlx.DB
	Checkpoints *checkpoint.Store

	// beginSQL is what each transaction starts with.
	beginSQL   string
	server     mysqlconn.Server
	packetSize int
	// packetLimit is the most that a packet may grow to.
	packetLimit int
	infile      infileGate
	failure     atomic.Pointer[error]
}

// NewTarget takes a pool from mysqlconn.OpenWriter. Each transaction begins with the statements of preamble.
func NewTarget(db *sqlx.DB, checkpoints *checkpoint.Store, preamble string) *Target {
	beginSQL := checkpoints.BeginSQL() + preamble
	return &Target{DB: db, Checkpoints: checkpoints, beginSQL: beginSQL, packetSize: minPacket, packetLimit: maxPacket}
}

// Probe learns the server's version and settings, and how far away it is.
func (t *Target) Probe(ctx context.Context) error {
	server, err := mysqlconn.Describe(ctx, t.DB)
	if err != nil {
		return err
	}
	roundTrip, err := mysqlconn.RoundTrip(ctx, t.DB)
	if err != nil {
		return err
	}
	allowed, _ := strconv.Atoi(server["max_allowed_packet"])
	t.server = server
	t.packetLimit = min(maxPacket, allowed/4)
	t.packetSize = min(packetSize(roundTrip), t.packetLimit)
	t.infile.allowed = allowsInfile(server)
	return nil
}

// packetSize returns how much SQL to send at once, unless one row needs more. The server keeps all that it
// parses of a packet until its end, and is a fifth faster while that fits the processor's cache. So a packet
// is only as large as it must be for its round trip to cost little beside it.
func packetSize(roundTrip time.Duration) int {
	const perMillisecond = 128 << 10 // a server takes some ten milliseconds to store so much
	return max(int(roundTrip*perMillisecond/time.Millisecond), minPacket)
}

// insertSize is the packet size for a statement with a row of so many bytes, or so many beside its rows. Each statement
// has a cost of its own, which grows with its list of columns, so it should have enough rows to make up for that.
func (t *Target) insertSize(bytes int, bulk bool) int {
	const enoughRows = 32
	size := max(t.packetSize, min(enoughRows*bytes, maxBulkPacket))
	if bulk {
		size = min(max(size, minBulkPacket), maxBulkPacket)
	}
	return min(size, t.packetLimit)
}

// Server is what Probe has learned.
func (t *Target) Server() mysqlconn.Server { return t.server }

// Fail makes every later commit fail, which ends the session. The first cause stays.
func (t *Target) Fail(cause error) { t.failure.CompareAndSwap(nil, &cause) }

// Failure returns the cause that Fail was given, or nil.
func (t *Target) Failure() error {
	if cause := t.failure.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Begin takes a connection for a transaction. Nothing is sent yet.
func (t *Target) Begin(ctx context.Context) (*Tx, error) {
	conn, err := t.DB.Connx(ctx)
	if err != nil {
		return nil, err
	}
	return &Tx{target: t, conn: conn, queue: []byte(t.beginSQL)}, nil
}

// Commit runs statements in a transaction of their own, and saves a checkpoint with them unless it is nil.
// All of that is one packet.
func (t *Target) Commit(ctx context.Context, at *change.Checkpoint, statements ...string) error {
	tx, err := t.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for _, statement := range statements {
		tx.Queue(statement)
	}
	return tx.Commit(ctx, at)
}

// CommitMany is Commit without a checkpoint, for statements that may need several packets.
func (t *Target) CommitMany(ctx context.Context, statements ...string) error {
	tx, err := t.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for _, statement := range statements {
		if err := tx.Add(ctx, statement); err != nil {
			return sqlerr.Classify(err)
		}
	}
	return tx.Commit(ctx, nil)
}

// ExecFenced is Fenced for one statement.
func (t *Target) ExecFenced(ctx context.Context, statement string) error {
	return t.Fenced(ctx, func(conn *sqlx.Conn) error {
		_, err := conn.ExecContext(ctx, statement)
		return err
	})
}

// Fenced has exec run statements that no transaction can fence, unless a later holder
// of the stream has come. One that comes after the check kills the connection.
func (t *Target) Fenced(ctx context.Context, exec func(*sqlx.Conn) error) error {
	conn, err := t.DB.Connx(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, t.Checkpoints.TakeOwnerLockSQL()); err != nil {
		return err
	}
	if err := t.Checkpoints.CheckEpoch(ctx, conn); err != nil {
		return err
	}
	// A CREATE TABLE locks the parents of its foreign keys, whose new readers queue behind it while it waits.
	if _, err := conn.ExecContext(ctx, "SET lock_wait_timeout = ?", int(DDLLockTimeout/time.Second)); err != nil {
		return err
	}
	err = exec(conn)
	_, resetErr := conn.ExecContext(ctx, "SET lock_wait_timeout = DEFAULT")
	return cmp.Or(err, resetErr)
}
