package sqltx

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
)

// infilePause is how many loads do without LOAD DATA after one that the target has not taken cleanly.
const infilePause = 32

// infileGate says whether LOAD DATA is worth a try. It is safe for concurrent use.
type infileGate struct {
	allowed bool
	// paused counts the loads that are yet to do without.
	paused atomic.Int64
}

// allowsInfile is false for a Galera node that would commit in the middle of the statement.
func allowsInfile(server mysqlconn.Server) bool {
	return server["local_infile"] == "ON" && server["wsrep_load_data_splitting"] != "ON"
}

func (g *infileGate) open() bool { return g.allowed && g.paused.Add(-1) < 0 }

func (g *infileGate) pause() { g.paused.Store(infilePause) }

// loadInfile inserts rows by LOAD DATA LOCAL. That statement turns errors into warnings: it skips a row, or cuts a
// value short. So unless the target takes every row without a warning, all of it is undone, and loaded is false.
//
// The driver opens no file, whichever the server names. It serves only a reader that is registered. This one
// has a random name, so that no other server can ask for it.
func (t *Tx) loadInfile(ctx context.Context, infile plan.Infile, rows []change.Row) (loaded bool, err error) {
	name := rand.Text()
	mysql.RegisterReaderHandler(name, func() io.Reader { return &lineReader{infile: infile, rows: rows} })
	defer mysql.DeregisterReaderHandler(name)

	t.Queue("SAVEPOINT loading")
	t.Queue(infile.Guard)
	t.Queue("LOAD DATA LOCAL INFILE 'Reader::" + name + "'" + infile.Tail)
	// The sum overflows, which is an error, unless the load was clean.
	_, err = t.Exec(ctx, fmt.Sprintf("SELECT ~0 + (@@warning_count > 0 OR ROW_COUNT() <> %d)", len(rows)))
	if mysqlconn.Number(err) == 0 || mysqlconn.Contended(err) {
		return err == nil, err
	}
	t.target.infile.pause()
	_, err = t.Exec(ctx, "ROLLBACK TO loading")
	return false, err
}

// lineReader spells rows as the driver asks for them, so that they are not in memory twice.
type lineReader struct {
	infile plan.Infile
	rows   []change.Row
	// line is the present row, of which sent bytes have been read.
	line []byte
	sent int
}

func (r *lineReader) Read(into []byte) (n int, err error) {
	for n < len(into) {
		if r.sent == len(r.line) {
			if len(r.rows) == 0 {
				return n, io.EOF
			}
			r.line = r.infile.AppendLine(r.line[:0], r.rows[0])
			r.rows = r.rows[1:]
			r.sent = 0
		}
		copied := copy(into[n:], r.line[r.sent:])
		r.sent += copied
		n += copied
	}
	return n, nil
}
