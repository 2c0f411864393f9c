package retl

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// A slot is a row of retl_watermark. Each window in flight has its own, so that no mark waits for another's lock.
// The turns have the slots from 0 on, and the inspections and the scans those after them.
const (
	// flushSlot is for marks that no read depends on.
	flushSlot = -1
	// searchSlot is for the barrier before a search of the shards. Package pipeline uses -2.
	searchSlot          = -3
	firstInspectionSlot = maxTurns
	firstScanSlot       = firstInspectionSlot + maxInspections
)

// newSlots returns a pool of slots. Receive one to use it, and send it back afterwards.
func newSlots(first, count int) chan int {
	slots := make(chan int, count)
	for i := range count {
		slots <- first + i
	}
	return slots
}

// Marks puts the ends of windows into the stream.
type Marks interface {
	// Put places a token after all that a read of the source has seen so far.
	// Once it returns, a read sees all that precedes the token.
	Put(ctx context.Context, slot int, token string) error
	// See checks that one snapshot does see all that precedes the token.
	See(ctx context.Context, snapshot sqlx.QueryerContext, slot int, token string) error
}

// marker makes the tokens of one door's marks.
type marker struct {
	marks Marks
	// prefix is random, so that no token equals one that is replayed or comes from another stream.
	prefix string
	count  atomic.Int64
}

func newMarker(marks Marks) *marker { return &marker{marks: marks, prefix: rand.Text()} }

func (m *marker) newToken() string { return m.prefix + strconv.FormatInt(m.count.Add(1), 10) }

// putBarrier puts a mark that nobody waits for. After it, a read sees all that the stream has seen before.
func (m *marker) putBarrier(ctx context.Context, slot int) error {
	return m.marks.Put(ctx, slot, m.newToken())
}

// Watermarks are marks that travel through the binlog, as rows of retl_watermark.
type Watermarks struct {
	Source *sqlx.DB
	// Stream names this stream's rows.
	Stream string
}

// Put commits a mark.
func (w Watermarks) Put(ctx context.Context, slot int, token string) error {
	const upsert = "INSERT INTO retl.retl_watermark (stream, slot, token) VALUES (?, ?, ?)" +
		" ON DUPLICATE KEY UPDATE token = VALUES(token)"
	if _, err := w.Source.ExecContext(ctx, upsert, w.Stream, slot, token); err != nil {
		err = fault.Errorf("writing a mark to the source: %w", Locked(WatermarkTable, err))
		return mysqlconn.Explain(err, doctorCure)
	}
	return nil
}

// See fails if a proxy sends reads to a replica.
func (w Watermarks) See(ctx context.Context, snapshot sqlx.QueryerContext, slot int, token string) error {
	const query = "SELECT COUNT(*) FROM retl.retl_watermark WHERE stream = ? AND slot = ? AND token = ?"
	var seen bool
	if err := sqlx.GetContext(ctx, snapshot, &seen, query, w.Stream, slot, token); err != nil {
		return Locked(WatermarkTable, err)
	}
	if !seen {
		return errors.New("a read of the source did not see the write before it. " +
			"Cure: connect to the primary itself, not to a proxy that splits reads from writes")
	}
	return nil
}
