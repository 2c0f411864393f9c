package sqltx

import (
	"context"
	"database/sql"
	"unsafe"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/checkpoint"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/sqlerr"
)

// UTCSQL puts a session into the time zone in which the pool's connections start.
const UTCSQL = "SET time_zone = '+00:00'"

var (
	strictSQL = "SET sql_mode = " + mysqlconn.ModeSQL(mysqlconn.StrictMode)
	laxSQL    = "SET sql_mode = " + mysqlconn.ModeSQL(mysqlconn.LaxMode)
	// resetSQL takes back the settings under which some rows are written.
	resetSQL = strictSQL + ";" + UTCSQL + ";" + utf8ClientSQL
)

// Tx is a transaction whose statements are queued and sent together, to save round trips.
// So the error of a statement may come from any later call that sends.
type Tx struct {
	target *Target
	conn   *sqlx.Conn // nil once the transaction has ended
	// queue is the statements that have yet to be sent.
	queue []byte
	// savepointEnd is how much of queue leads up to the last savepoint. Undo keeps that part.
	savepointEnd int
	hasSavepoint bool
	// restoreSQL takes back LimitLockWaits.
	restoreSQL string
	// bulk says that the transaction writes the rows of a backfill.
	bulk bool
	// postponed says that the queue has statements whose writer no longer waits for their result.
	postponed bool
}

// Conn is for reads, which see the statements that have been flushed.
func (t *Tx) Conn() *sqlx.Conn { return t.conn }

// Server describes the target.
func (t *Tx) Server() mysqlconn.Server { return t.target.server }

// Ended reports whether the transaction has been committed or rolled back.
func (t *Tx) Ended() bool { return t.conn == nil }

// Queue queues a statement, and sends nothing.
func (t *Tx) Queue(statement string) {
	t.queue = append(t.queue, statement...)
	t.queue = append(t.queue, ';')
}

// Add queues a statement, and sends the queue if it fills a packet.
func (t *Tx) Add(ctx context.Context, statement string) error {
	t.Queue(statement)
	if len(t.queue) < t.target.packetSize {
		return nil
	}
	return t.Flush(ctx)
}

// Insert adds rows in as few statements as fit, each of which ends with tail.
// A row that would overfill a packet begins the next one.
func (t *Tx) Insert(ctx context.Context, insert *plan.Insert, tail string, rows []change.Row) error {
	for len(rows) > 0 {
		packetSize := t.target.insertSize(max(len(insert.Head)+len(tail), rows[0].Size()), t.bulk)
		if len(t.queue)+rows[0].Size() > packetSize {
			if err := t.Flush(ctx); err != nil {
				return err
			}
		}
		t.queue = insert.AppendRow(append(t.queue, insert.Head...), rows[0])
		rows = rows[1:]
		for len(rows) > 0 && len(t.queue)+rows[0].Size() <= packetSize {
			t.queue = insert.AppendRow(append(t.queue, ','), rows[0])
			rows = rows[1:]
		}
		if err := t.Add(ctx, tail); err != nil {
			return err
		}
	}
	return nil
}

// Flush sends what is queued.
func (t *Tx) Flush(ctx context.Context) error {
	if len(t.queue) == 0 {
		return nil
	}
	_, err := t.send(ctx)
	return err
}

// Postpone is in place of a Flush. If the server refuses what is sent next, the error is sink.ErrRefusedLate.
func (t *Tx) Postpone() { t.postponed = len(t.queue) > 0 }

// Exec sends what is queued and one more statement, and returns the result of that.
func (t *Tx) Exec(ctx context.Context, statement string) (sql.Result, error) {
	t.queue = append(t.queue, statement...)
	return t.send(ctx)
}

// send empties the queue. The driver sends nothing of a packet that is too large. The
// statements up to the savepoint then go by themselves, so that Undo finds the savepoint.
func (t *Tx) send(ctx context.Context) (sql.Result, error) {
	// The driver copies the text before it returns, and a further copy would double what a large packet needs.
	statements := unsafe.String(unsafe.SliceData(t.queue), len(t.queue))
	savepointEnd := t.savepointEnd
	t.queue = t.queue[:0]
	t.savepointEnd = 0
	postponed := t.postponed
	t.postponed = false
	result, err := t.conn.ExecContext(ctx, statements)
	if postponed && (mysqlconn.Refused(err) || sqlerr.TooLarge(err) || sqlerr.DocIDOutOfOrder(err)) {
		return nil, sink.ErrRefusedLate
	}
	if savepointEnd == 0 || !sqlerr.TooLarge(err) {
		return result, err
	}
	if _, err := t.conn.ExecContext(ctx, statements[:savepointEnd]); err != nil {
		return nil, err
	}
	return t.conn.ExecContext(ctx, statements[savepointEnd:])
}

// Savepoint marks the place to which Undo goes back.
//
// If a queued statement failed, the server would never get to this savepoint, and Undo would go
// back to an earlier one of the same name. So if there is an earlier one, the queue is sent first.
func (t *Tx) Savepoint(ctx context.Context) error {
	if t.hasSavepoint {
		if err := t.Flush(ctx); err != nil {
			return err
		}
	}
	t.Queue("SAVEPOINT try")
	t.savepointEnd = len(t.queue)
	t.hasSavepoint = true
	return nil
}

// Undo goes back to the savepoint, and drops what has been queued since.
func (t *Tx) Undo(ctx context.Context) error {
	t.queue = t.queue[:t.savepointEnd]
	_, err := t.Exec(ctx, "ROLLBACK TO try;"+resetSQL)
	return err
}

// LimitLockWaits makes the transaction's statements give up soon on a lock.
func (t *Tx) LimitLockWaits() {
	if t.restoreSQL != "" {
		return
	}
	t.Queue("SET innodb_lock_wait_timeout = 2, lock_wait_timeout = 1")
	// Under a short wait for table locks, information_schema would leave a locked table out.
	t.restoreSQL = "SET lock_wait_timeout = DEFAULT;"
}

// Commit sends what is queued, checks the epoch, saves the checkpoint unless it is nil, and commits.
// That is one round trip. After an error the caller must call Rollback.
func (t *Tx) Commit(ctx context.Context, at *change.Checkpoint) error {
	return t.CommitChecked(ctx, "", at)
}

// CommitChecked is Commit with one more check: statements, each with its semicolon, that fail if it is not to commit.
func (t *Tx) CommitChecked(ctx context.Context, check string, at *change.Checkpoint) error {
	if err := t.target.Failure(); err != nil {
		return err
	}
	t.queue = append(t.queue, t.restoreSQL...)
	t.queue = append(t.queue, check...)
	t.queue = t.target.Checkpoints.AppendCommit(t.queue, at)
	if err := t.Flush(ctx); err != nil {
		return t.target.Checkpoints.CommitError(ctx, t.conn, err)
	}
	conn := t.conn
	t.conn = nil
	return conn.Close()
}

// Rollback does nothing after the transaction has ended.
func (t *Tx) Rollback() {
	if t.Ended() {
		return
	}
	checkpoint.Rollback(t.conn, t.restoreSQL+resetSQL)
	t.conn = nil
}
