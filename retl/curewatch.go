package retl

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// maxCureBytes bounds the cures of a transaction, and those that wait for the clearer. Any more are dropped,
	// and their rejects stay.
	maxCureBytes = 16 << 20
	// Large look-ups wait while the cures take more than slowCureBytes.
	slowCureBytes = 4 << 20
)

// cureWatch is the part of clearing rejects that the applier and the look-ups run. It knows which rows may have a
// reject, and collects the writes to those for the clearer. While the stream has no rejects, that costs
// a few atomic loads for each batch. It does no I/O.
type cureWatch struct {
	tables *registry
	// twoWay says that the sink may settle a conflict, and not write a live change as it is.
	twoWay bool
	began  time.Time
	woken  chan struct{}

	// filter is nil while no row has a reject.
	filter atomic.Pointer[rowFilter]
	// unindexed counts the events after which the filter may lack a row, until the clearer has dealt with them.
	// While it is above 0, every write is collected.
	unindexed atomic.Int64
	// awaitsTables says that a reject names a table which the stream does not have.
	awaitsTables atomic.Bool

	// uncommitted belongs to the applier's goroutine.
	uncommitted cureList

	mu      sync.Mutex
	pending cureList
}

type cureList struct {
	cures []cure
	bytes int
}

func (l *cureList) add(cures []cure) {
	for _, c := range cures {
		if l.bytes < maxCureBytes {
			l.cures = append(l.cures, c)
			l.bytes += c.size()
		}
	}
}

func newCureWatch(tables *registry, twoWay bool) *cureWatch {
	return &cureWatch{tables: tables, twoWay: twoWay, began: time.Now(), woken: make(chan struct{}, 1)}
}

// now is the time in microseconds. It does not go back if the system's clock does.
func (w *cureWatch) now() int64 { return w.began.Add(time.Since(w.began)).UnixMicro() }

func (w *cureWatch) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *cureWatch) idle() bool { return w.unindexed.Load() == 0 && w.filter.Load() == nil }

func (w *cureWatch) mayHave(row RowHash) bool { return w.unindexed.Load() > 0 || w.filtered(row) }

func (w *cureWatch) filtered(row RowHash) bool {
	filter := w.filter.Load()
	return filter != nil && filter.mayHave(row)
}

func (w *cureWatch) watch(row RowHash) {
	filter := w.filter.Load()
	for filter == nil {
		w.filter.CompareAndSwap(nil, &rowFilter{})
		filter = w.filter.Load()
	}
	filter.add(row)
}

// note fills in the note of a reject that is made now, and watches its row.
func (w *cureWatch) note(n *Note, row RowHash, chunk *Chunk) {
	w.watch(row)
	n.Row = row
	n.Seen = w.now()
	n.Attempt = chunk.Attempt
}

// noteRefusals gives their notes to the rejects of rows that the target went without.
func (w *cureWatch) noteRefusals(rejects []Reject, chunk *Chunk) {
	var table, shape string
	var hasher rowHasher
	for i := range rejects {
		r := &rejects[i]
		if r.Shape == "" {
			continue
		}
		if r.Table != table {
			table, shape = r.Table, ""
			_, m, err := w.tables.find(0, r.Table)
			if err == nil {
				hasher, shape = hasherOf(m.Source), m.Source.KeyShape()
			}
		}
		r.Note.Attempt = chunk.Attempt
		if r.Shape == shape {
			w.note(&r.Note, hasher.hash(r.Stored), chunk)
		}
	}
}

// needIndex says that stored rejects may name rows which the filter lacks.
func (w *cureWatch) needIndex() {
	w.unindexed.Add(1)
	w.wake()
}

// admitted takes the intake's rejects once they are stored. The intake parses no keys, so they have no RowHash yet.
func (w *cureWatch) admitted(rejects []Reject) {
	if slices.ContainsFunc(rejects, func(r Reject) bool { return r.Reason == UnknownTable || r.Reason == BadType }) {
		w.needIndex()
	}
}

// defined says that the stream may have new tables.
func (w *cureWatch) defined() {
	if w.awaitsTables.Load() || w.unindexed.Load() > 0 {
		w.needIndex()
	}
}

// finder returns nil if no write to a table can be a cure.
func (w *cureWatch) finder(table *change.Table, at int64) (*cureFinder, sink.Mapping) {
	m, routed := w.tables.get(table.Name)
	if !routed || len(table.Key) == 0 {
		return nil, m
	}
	m.Source = table
	return newCureFinder(m, at, w.mayHave), m
}

// applied takes live changes that the sink has accepted. Their rejects may be yet to come.
func (w *cureWatch) applied(live []change.Change, refetches []sink.Refetch) {
	if w.idle() {
		return
	}
	at := w.now()
	finders := map[*change.Table]*cureFinder{}
	exact := map[*change.Table]bool{}
	for _, c := range live {
		f, known := finders[c.Table]
		if !known {
			var m sink.Mapping
			f, m = w.finder(c.Table, at)
			if m.Transform.Skip != 0 {
				f = nil
			}
			finders[c.Table] = f
			// A cache's stale key may be named after a value that no later change has.
			exact[c.Table] = !w.twoWay && !m.Transformed() && !m.Fields && !m.Layout.Evict
		}
		if f != nil {
			f.addLive(c, exact[c.Table] && !c.Inferred)
		}
	}
	for _, f := range finders {
		if f != nil {
			w.uncommitted.add(f.found)
		}
	}
	// That includes the cures of an earlier try, which was rolled back before the target had answered for its rows.
	w.uncommitted.cures = withoutRows(w.uncommitted.cures, unwrittenRows(refetches, nil))
}

// refused takes the rejects of live changes before they are stored.
func (w *cureWatch) refused(rejects []Reject) {
	w.noteRefusals(rejects, &Chunk{})
	w.uncommitted.cures = withoutRows(w.uncommitted.cures, unwrittenRows(nil, rejects))
}

// committed says that the applier's transaction is committed.
func (w *cureWatch) committed() {
	w.collect(w.uncommitted.cures)
	w.uncommitted = cureList{}
}

// lookedUp takes a look-up whose rows are durable. at is a time at which live changes to its keys had to wait.
// addRequests, unless it is nil, adds the users' requests that it has carried out.
func (w *cureWatch) lookedUp(l *lookUp, at int64, addRequests func(*cureFinder)) {
	if w.idle() {
		return
	}
	f, _ := w.finder(l.window.table, at)
	if f == nil {
		return
	}
	f.unserved = l.unserved
	f.addLookUp(l)
	if addRequests != nil {
		addRequests(f)
	}
	w.collect(f.found)
}

func (w *cureWatch) collect(cures []cure) {
	if len(cures) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending.add(cures)
	if w.pending.bytes > slowCureBytes/2 {
		w.wake()
	}
}

func (w *cureWatch) take() []cure {
	w.mu.Lock()
	defer w.mu.Unlock()
	cures := w.pending.cures
	w.pending = cureList{}
	return cures
}

// awaitRoom keeps a backfill from writing rejected rows faster than their rejects are cleared.
func (w *cureWatch) awaitRoom(ctx context.Context) {
	_ = wait.Poll(ctx, func() (bool, error) { // the caller meets the end of ctx again
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.pending.bytes <= slowCureBytes, nil
	})
}
