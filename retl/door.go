package retl

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/route"
	"github.com/freedoor/freedoor/internal/sink"
)

// Store is one stream's chunk queue.
type Store interface {
	Enqueue(ctx context.Context, chunks []Chunk, rejects []Reject) error
	// Next returns the first chunk by Rank and ID that is not in except, or nil. It may have absorbed others.
	Next(ctx context.Context, except []int64) (*Chunk, error)
	// Finish removes a chunk, and adds rows to its job's progress.
	Finish(ctx context.Context, chunk *Chunk, rows int, rejects []Reject) error
	// JobOfTag returns the pipeline's job whose buffer rows have this TABLE_ID, or 0.
	JobOfTag(ctx context.Context, tag int) (int64, error)
	// FailJob ends a job, whose chunks Next then passes over.
	FailJob(ctx context.Context, job int64, message string) error
}

// Config is what a Door works with.
type Config struct {
	Source *sqlx.DB
	// ReadOnly says that nothing may be written to Source.
	ReadOnly bool
	Marks    Marks
	Store    Store
	Sink     sink.Writer
	Judge    Judge
	// DeleteAlways makes a D request a live delete, as in Otter.
	DeleteAlways bool
	// Neighbours returns the other pipelines of the same source. A request for one
	// of their tables is not ours to reject.
	Neighbours func() []*route.Router
	// Peers returns the doors of all the pipeline's sources, this one among them.
	Peers func() ([]*Door, error)
	// Count hears of looked-up rows that have been written or deleted.
	Count func(table change.TableName, purpose Purpose, rows int)
	Log   *slog.Logger
}

// Door serves one stream for as long as its binlog connection lasts, so no
// window outlives a reconnect.
//
// One goroutine, the stream's, calls the methods of splice.go. The others are
// for any goroutine.
type Door struct {
	Config
	intake intake
	// run makes this door's marks unlike any that are replayed or foreign.
	run   string
	marks atomic.Int64
	// slots are the rows of retl_watermark, one for each look-up in flight.
	slots chan int
	wake  chan struct{}
	// closed is closed when Run ends.
	closed chan struct{}
	sizes  sizes

	mu     sync.Mutex
	tables tables
	// open are the look-ups that have yet to enter the stream, entering those
	// in the batch being committed, and held those whose rows are being written.
	open, entering, held []*lookUp
	watches              []*watch
	refreshWatches       []*refreshWatch
	// flushes wait for their mark, and flushed for the commit after it.
	flushes map[string]chan struct{}
	flushed []chan struct{}
	// busy are the chunks that are being served, or rest after a failure.
	busy    map[int64]bool
	trouble error
	// wrote says that looked-up rows have been written since Wrote was last called.
	wrote atomic.Bool
}

// New returns a door that knows no tables yet.
func New(config Config) *Door {
	d := &Door{
		Config: config, run: rand.Text(), slots: make(chan int, workers+inspectors), wake: make(chan struct{}, 1),
		closed: make(chan struct{}), tables: tables{}, flushes: map[string]chan struct{}{}, busy: map[int64]bool{},
	}
	for slot := range cap(d.slots) {
		d.slots <- slot
	}
	return d
}

// Tables returns the routed tables at the stream's position, by name.
func (d *Door) Tables() []sink.Mapping {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tables.sorted()
}

// Find returns the table that a person means by schema.table.
func (d *Door) Find(fullName string) (sink.Mapping, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	name, err := d.tables.find(0, fullName)
	return d.tables[name], err
}

// Table returns a routed table by its exact name.
func (d *Door) Table(name change.TableName) (sink.Mapping, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	m, ok := d.tables[name]
	return m, ok
}

// Submit stores chunks and rejects, and has the chunks looked up.
func (d *Door) Submit(ctx context.Context, chunks []Chunk, rejects []Reject) error {
	if len(chunks)+len(rejects) == 0 {
		return nil
	}
	defer d.Wake()
	return d.Store.Enqueue(ctx, chunks, rejects)
}

// Wake tells the door that chunks were stored, which it would notice a little later anyway.
func (d *Door) Wake() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// Trouble returns why the last look-up failed, or nil if it did not.
func (d *Door) Trouble() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.trouble
}

// askFor queues what a sink asked for, on behalf of the chunk that led to it.
func (d *Door) askFor(ctx context.Context, asks []sink.Ask, cause *Chunk) error {
	var chunks []Chunk
	for _, ask := range asks {
		like := Chunk{Purpose: Again, Job: cause.Job, Ticket: cause.Ticket}
		if ask.Contested {
			like.Purpose = Settle
		} else if cause.Purpose == Retry {
			like.Purpose = Retry
		}
		kind := byte('U')
		if ask.Erases {
			kind = 'D'
		}
		chunks = append(chunks, ChunksOf(like, ask.Table, kind, ask.Keys)...)
	}
	return d.Submit(ctx, chunks, nil)
}

// AskFor queues what a sink asked for while it wrote live changes.
func (d *Door) AskFor(ctx context.Context, asks []sink.Ask) error {
	return d.askFor(ctx, asks, &Chunk{Ticket: NewTicket()})
}
