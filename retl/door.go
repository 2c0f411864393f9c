package retl

import (
	"context"
	"log/slog"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl/recount"
)

// Connections returns the most that a stream uses of its target, and that its door uses of its source.
func Connections(maxWorkers int) int { return max(maxWorkers, FirstWorkers) + 8 }

// Config is what a Door works with.
type Config struct {
	// Source should have a short lock timeout, so that a locked table does not keep a connection busy.
	Source      *sqlx.DB
	Marks       Marks
	Store       Store
	Rejects     RejectStore
	Sink        sink.Writer
	ErrorPolicy ErrorPolicy
	// Counter is nil if the target cannot be read back.
	Counter sink.Counter
	// Resync orders the repair of a table that has no key. removed says that the source has lost rows.
	Resync func(ctx context.Context, table sink.Mapping, removed bool) error
	// SetAside, if set, returns an AsideError for a table to which the sink writes nothing.
	SetAside func(change.TableName) error
	// Durable returns once the target has acknowledged all that the applier has committed.
	Durable func(context.Context) error
	// TwoWay says that the sink settles conflicts, so it may not write a live change as it is.
	TwoWay bool
	// MaxWorkers is the most large look-ups that may run at once, up to the constant. 0 stands for FirstWorkers.
	MaxWorkers int
	// DeleteAlways makes a D request a live delete, as in Otter.
	DeleteAlways bool
	// ShareWrites lets small look-ups share a transaction. The target must be able to roll that back.
	ShareWrites bool
	// Neighbours returns all pipelines of the same source. A request for a table of another is ignored, not rejected.
	Neighbours func() Neighbours
	// Peers returns the doors of all the pipeline's sources, including this one.
	Peers func() ([]*Door, error)
	// Count, if set, is called for looked-up rows that have been written or deleted.
	Count func(table change.TableName, purpose Purpose, rows int)
	Log   *slog.Logger
}

// Door serves one stream for as long as its binlog connection lasts, so no window outlives a reconnect.
// Any goroutine may call its methods, in any order.
type Door struct {
	// Stage is the part that only the stream's applier may use.
	Stage *Stage

	closed     closeSignal
	tables     *registry
	queue      *queue
	dispatcher *dispatcher
	workers    *workerLimit
	flusher    *flusher
	inspector  *inspector
	recounter  *recounter
	shards     *shardSearch
	refresher  *refresher
	cures      *cureWatch
	clearer    *clearer
	aside      asideCheck

	deleteAlways bool
}

// New returns a door that knows no tables yet.
func New(config Config) *Door {
	closed := make(closeSignal)
	tables := newRegistry()
	queue := newQueue(config.Store)
	marker := newMarker(config.Marks)
	flusher := newFlusher(marker, closed)
	splicer := &splicer{tables: tables, closed: closed}
	watcher := &keyWatcher{tables: tables, closed: closed}
	workers := &workerLimit{ceiling: config.MaxWorkers}
	reader := newRowReader(workers)
	cures := newCureWatch(tables, config.TwoWay)
	if config.Rejects != nil {
		cures.needIndex()
	}
	writer := &rowWriter{
		sink: config.Sink, queue: queue, cures: cures, policy: config.ErrorPolicy, counter: config.Count,
		aside: config.SetAside,
	}
	shards := &shardSearch{source: config.Source, marker: marker, tables: tables, peers: config.Peers}
	refresher := &refresher{source: config.Source, marker: marker, tables: tables, queue: queue}
	passes := newPassRunner(config, marker, splicer, shards)
	recounts := &recount.Stage{}
	server := &server{
		tables:       tables,
		resync:       config.Resync,
		passes:       passes,
		reader:       reader,
		writer:       writer,
		shards:       shards,
		refresher:    refresher,
		deleteAlways: config.DeleteAlways,
		shareWrites:  config.ShareWrites,
	}
	dispatcher := newDispatcher(queue, server, workers, config.Log)
	return &Door{
		Stage: &Stage{
			intake:    newIntake(config, tables),
			queue:     queue,
			scheduler: &dispatcher.scheduler,
			splicer:   splicer,
			recounts:  recounts,
			flusher:   flusher,
			watcher:   watcher,
			writer:    writer,
			cures:     cures,
		},
		closed:     closed,
		tables:     tables,
		queue:      queue,
		dispatcher: dispatcher,
		workers:    workers,
		flusher:    flusher,
		inspector:  newInspector(passes, reader, shards, watcher),
		shards:     shards,
		refresher:  refresher,
		cures:      cures,
		aside:      config.SetAside,
		recounter: &recounter{
			source:  config.Source,
			counter: config.Counter,
			marker:  marker,
			tables:  tables,
			writer:  writer,
			stage:   recounts,
			closed:  closed,
			slots:   newSlots(firstScanSlot, maxScans),
		},
		clearer: &clearer{
			store:   config.Rejects,
			watch:   cures,
			indexer: &rejectIndexer{store: config.Rejects, source: config.Source, tables: tables, watch: cures},
			shards:  shards,
			durable: config.Durable,
			closed:  closed,
			log:     config.Log,
			settles: make(chan chan struct{}),
		},

		deleteAlways: config.DeleteAlways,
	}
}

// Run serves the chunk queue until ctx ends, or a row cannot be written. Then the door is closed.
func (d *Door) Run(ctx context.Context) error {
	defer close(d.closed)
	return d.dispatcher.run(ctx)
}

// ClearRejects deletes the rejects that later writes put right, until ctx ends. It must run beside Run.
func (d *Door) ClearRejects(ctx context.Context) { d.clearer.run(ctx) }

// Settle returns once the rejects are gone that the writes so far have put right.
func (d *Door) Settle(ctx context.Context) error { return d.clearer.settle(ctx) }

// Tables returns the routed tables at the stream's position, by name.
func (d *Door) Tables() []sink.Mapping { return d.tables.sorted() }

// Table returns a routed table by its exact name.
func (d *Door) Table(name change.TableName) (sink.Mapping, bool) { return d.tables.get(name) }

// SetAside returns an AsideError if a table is set aside, and otherwise nil.
func (d *Door) SetAside(name change.TableName) error { return d.aside.of(name) }

// Find returns the table that a person means by schema.table.
func (d *Door) Find(fullName string) (sink.Mapping, error) {
	_, m, err := d.tables.find(0, fullName)
	return m, err
}

// DeletesAlways reports whether a D request deletes a row that the source still has.
func (d *Door) DeletesAlways() bool { return d.deleteAlways }

// Submit stores chunks and rejects, and has the chunks looked up.
func (d *Door) Submit(ctx context.Context, chunks []Chunk, rejects []Reject) error {
	return d.queue.submit(ctx, chunks, rejects)
}

// Wake tells the door that chunks were stored, which it would notice a little later anyway.
func (d *Door) Wake() { d.queue.wake() }

// Workers returns how many large look-ups may run at once now.
func (d *Door) Workers() int { return d.workers.level(time.Now()) }

// BackOff lowers Workers for a while. It is for a source that is getting busy.
func (d *Door) BackOff() { d.workers.backOff(time.Now()) }

// Retry returns the request that a reject stands for, or why it cannot be made again.
func (d *Door) Retry(r Reject) (Chunk, error) {
	_, m, err := d.tables.find(r.Note.TableID, r.Table)
	if err != nil {
		return Chunk{}, err
	}
	if m.Source.Keyless() {
		return Chunk{}, NoKeyError(m.Source.Name)
	}
	return retryChunk(m.Source.Name, r)
}

// Trouble returns why some look-ups are failing, or nil if none is.
func (d *Door) Trouble() error { return d.dispatcher.scheduler.firstError() }

// Failures returns the tables whose look-ups for a job are failing, each with the cause.
func (d *Door) Failures(job int64) map[change.TableName]error {
	return d.dispatcher.scheduler.failuresOf(job)
}

// Flush returns once all that the source has committed so far is on the target
// or, if it is a request, in the chunk queue.
func (d *Door) Flush(ctx context.Context) error { return d.flusher.flush(ctx) }

// FlushBy is like Flush, but the caller's put makes the mark reach the source, by another way.
func (d *Door) FlushBy(ctx context.Context, put func(ctx context.Context, token string) error) error {
	return d.flusher.flushBy(ctx, put)
}

// ExplainError turns a server's refusal of a statement on a table into a fault with the given cure.
// If the cause was DDL that the stream had not reached yet, it returns ErrRedefined instead.
func (d *Door) ExplainError(ctx context.Context, table *change.Table, err error, cure fault.Phrase) error {
	return explainError(ctx, d.flusher, d.tables, table, err, cure)
}

// Inspect looks keys up through windows, and writes nothing. While compare runs, the target has had every
// change to those keys up to the moment of the rows, and gets no other. So any difference that compare finds
// there is real, even if the table is busy or the stream lags. Live changes to the keys wait for compare, so
// it should be quick.
func (d *Door) Inspect(
	ctx context.Context, table *change.Table, keys []change.Key, compare func([]SourceRow) error,
) error {
	return d.inspector.inspect(ctx, table, keys, compare)
}

// Recount compares a table that has no key with its copy, for a job, and corrects what the order allows.
func (d *Door) Recount(ctx context.Context, job int64, order recount.Order) error {
	return d.recounter.run(ctx, job, order)
}

// Orphans is Inspect for keys that may belong to any of m's shards, or to none. It calls readTarget, and
// returns the keys for which the target should have had no row then: no shard held them before, every stream
// had passed that moment, and no change to them had come since.
func (d *Door) Orphans(
	ctx context.Context, m sink.Mapping, keys []change.Key, readTarget func() error,
) ([]change.Key, error) {
	return d.inspector.orphans(ctx, m, keys, readTarget)
}

// ChangedDuring calls during, and reports for each of a table's keys whether the stream changed it meanwhile.
func (d *Door) ChangedDuring(m sink.Mapping, keys []change.Key, during func() error) (map[change.Key]bool, error) {
	return d.inspector.changedDuring(m, keys, during)
}

// Holders returns, for each of m's keys, the shards that have a row with that key now.
func (d *Door) Holders(ctx context.Context, m sink.Mapping, keys []change.Key) (map[change.Key][]Shard, error) {
	return d.shards.holders(ctx, m, keys)
}

// Refresh has rows looked up again because rows that they refer to have changed.
// A reference without columns stands for all rows of its table.
func (d *Door) Refresh(ctx context.Context, stale []change.Reference) error {
	return d.refresher.request(ctx, stale)
}

// RefreshNulls has the rows looked up again that have a NULL in one of the columns.
func (d *Door) RefreshNulls(ctx context.Context, table *change.Table, columns []int) error {
	return d.refresher.requestNulls(ctx, table, columns)
}

// RefreshedDuring calls during, and returns a test for the rows of a table that a change to the source
// made stale while during ran.
func (d *Door) RefreshedDuring(
	ctx context.Context, table *change.Table, during func() error,
) (func(change.Row) bool, error) {
	return d.refresher.watcher.watch(table, func() error {
		if err := during(); err != nil {
			return err
		}
		return d.Flush(ctx)
	})
}

// closeSignal is closed when Door.Run returns. Whatever waits for the stream must stop waiting then.
type closeSignal chan struct{}

// await waits until event is closed.
func (closed closeSignal) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-closed:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// err returns ErrClosed if the door has closed.
func (closed closeSignal) err() error {
	select {
	case <-closed:
		return ErrClosed
	default:
		return nil
	}
}
