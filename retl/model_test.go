package retl

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
)

// model runs a real Door between a source and a target made of maps. One
// goroutine plays every part, a step at a time, in an order that a seed picks.
// The model stands in for passRunner, which speaks SQL, and for the
// pipeline's applier.
//
// It leaves out locks, rollbacks and other unique keys on the target, merged
// shards, and source transactions that are applied in parts.
type model struct {
	random *rand.Rand
	// without is the step that is taken out, if any.
	without step
	broken  *violation
	// now is a context that has ended, so that the door says when it would wait.
	now context.Context

	source  source
	target  target
	queue   chunkQueue
	door    *Door
	readers []*reader
	stream  stream

	// mayDiffer names rows that differed from the start, and that nothing has yet
	// happened to that promises to make them equal.
	mayDiffer map[string]bool
	tickets   int64
}

// stream is how far the binlog has been observed, written and saved.
type stream struct {
	observed, written, saved int
	// resume is the next step of the batch in hand, if there is one.
	resume func()
	live   []change.Change
}

// reader is one look-up in flight.
type reader struct {
	*lookUp
	door  *Door
	stage stage
	// lowAt is the position of the low mark.
	lowAt int
}

type stage int

const (
	beforeLow stage = iota
	beforeRead
	beforeHigh
	beforeWrite
	beforeRelease
)

func newModel(seed uint64, without step) *model {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	m := &model{random: rand.New(rand.NewPCG(seed, 0)), without: without, now: now, mayDiffer: map[string]bool{}}
	m.source = source{random: m.random, clock: 2}
	m.target = target{m: m, rows: contents{}, newest: map[string]int{}}
	rows := contents{}
	for range len(names) {
		key := m.source.anyKey()
		rows[nameOf(key)] = item{key, 2, 2}
	}
	for _, name := range names {
		switch m.random.IntN(3) {
		case 0:
			m.target.rows[name] = rows[name]
		case 1:
			m.target.rows[name] = item{name, 1, 1}
		}
		m.mayDiffer[name] = m.target.rows[name] != rows[name]
	}
	m.source.log(entry{table: newTable(itemsName), rows: rows})
	m.connect()
	return m
}

func (m *model) does(s step) bool { return m.without != s }

func (m *model) breaks(p promise, format string, args ...any) {
	if m.broken == nil {
		m.broken = &violation{p, fmt.Sprintf(format, args...)}
	}
}

func (m *model) must(err error) {
	if err != nil {
		panic(err)
	}
}

// applied is the source as of the last live change that the target has.
func (m *model) applied() *entry { return &m.source.binlog[m.stream.written] }

// run lets everything happen for a while, and then only the work that is left.
func (m *model) run() *violation {
	type actor struct {
		weight int
		act    func()
	}
	work := []actor{{16, m.makeVisible}, {30, m.follow}, {8, m.startReader}, {40, m.stepReader}, {4, m.eraseLate}}
	events := []actor{
		{12, func() { m.changed(m.source.write()) }}, {4, func() { m.changed(m.source.stepXA()) }},
		{2, m.source.writeElsewhere}, {1, m.source.cascade}, {1, m.source.alter},
		{5, m.request}, {2, m.foreignMark}, {1, m.connect},
	}
	// Each seed has its own speeds, so that in some the stream lags far behind and
	// in others the SELECTs do.
	var turns []func()
	for _, a := range slices.Concat(work, events) {
		turns = append(turns, slices.Repeat([]func(){a.act}, 1+m.random.IntN(2*a.weight))...)
	}
	// Short runs matter as much as long ones: a later change hides a wrong row.
	for range 20 + m.random.IntN(400) {
		turns[m.random.IntN(len(turns))]()
	}
	for left := 20_000; !m.quiet() && m.broken == nil; left-- {
		work[m.random.IntN(len(work))].act()
		if left == 0 {
			m.breaks(converges, "the work never ends")
		}
	}
	for _, name := range names {
		if got, want := m.target.rows[name], m.source.head().rows[name]; got != want && !m.mayDiffer[name] {
			m.breaks(converges, "the target ends with %v and the source with %v", got, want)
		}
	}
	return m.broken
}

func (m *model) quiet() bool {
	pending := len(m.queue.chunks) + len(m.readers) + len(m.target.late)
	return pending == 0 && m.stream.resume == nil && m.stream.written == len(m.source.binlog)-1
}

func (m *model) changed(edits []edit) {
	for _, e := range edits {
		// Nothing can tell that a partial update in place has met a stale row.
		partialInPlace := e.doc == change.Unchanged && e.from.key == e.to.key
		if partialInPlace && m.target.rows[nameOf(e.to.key)].exists() {
			continue
		}
		delete(m.mayDiffer, nameOf(e.from.key))
		delete(m.mayDiffer, nameOf(e.to.key))
	}
}

// request asks for a range, or for keys as a person might type them.
func (m *model) request() {
	m.tickets++
	chunk, rows := &Chunk{Table: itemsName, Ticket: m.tickets}, m.source.head().rows
	if m.random.IntN(3) == 0 {
		after := []change.Key{"", "a", "b"}[m.random.IntN(3)]
		chunk.Range = &change.Range{After: after.Bound(), UpTo: change.Key(names[2+m.random.IntN(2)]).Bound()}
	} else {
		for range 1 + m.random.IntN(3) {
			chunk.Entries = append(chunk.Entries, Entry{Type: "UD"[m.random.IntN(2)], Key: m.source.anyKey()})
		}
	}
	for _, name := range names {
		inRange := within(chunk.Range, name) && rows[name].exists()
		asked := inRange || slices.ContainsFunc(chunk.Entries, func(e Entry) bool {
			return nameOf(e.Key) == name && (e.Type == 'D' || rows[name].exists())
		})
		m.mayDiffer[name] = m.mayDiffer[name] && !asked
	}
	m.queue.chunks = append(m.queue.chunks, chunk)
}

func (m *model) makeVisible() {
	m.source.visible = min(m.source.visible+1+m.random.IntN(2), len(m.source.binlog)-1)
}

func (m *model) eraseLate() {
	if late := m.target.late; len(late) > 0 {
		m.target.late = late[1:]
		late[0]()
	}
}

func (m *model) newDoor() *Door {
	door := New(Config{Store: &m.queue, Sink: &m.target})
	if !m.does(uniqueTokens) {
		door.flusher.marker.prefix = ""
	}
	return door
}

// foreignMark is another stream's, which has written about as many as this one.
func (m *model) foreignMark() {
	other := m.newDoor()
	other.flusher.marker.count.Store(m.door.flusher.marker.count.Load() - int64(m.random.IntN(4)))
	m.source.mark(other.flusher.marker.newToken())
}

// connect starts a session at the saved position, which replays the marks since.
func (m *model) connect() {
	m.readers = slices.DeleteFunc(m.readers, func(r *reader) bool { return m.does(fenceOldSession) || !r.holds() })
	m.stream = stream{observed: m.stream.saved, written: m.stream.saved, saved: m.stream.saved}
	m.door = m.newDoor()
	m.door.Stage.Define([]sink.Mapping{{Source: m.applied().table}})
}

// follow takes the stream one step further, or none if it has to wait.
func (m *model) follow() {
	if m.stream.resume != nil {
		m.stream.resume()
	} else if m.stream.observed < len(m.source.binlog)-1 && m.voidFor(&m.source.binlog[m.stream.observed+1]) {
		m.observeBatch()
		m.stream.resume = m.writeBatch
	}
}

// voidFor reports false while it has to wait for a look-up that is being written.
func (m *model) voidFor(e *entry) bool {
	if e.redefines && m.does(voidAtDDL) && m.door.Stage.Void(m.now, itemsName) != nil {
		return false
	}
	if e.cascade != "" && m.does(noteCascade) {
		of := change.Reference{Table: e.table, Columns: []int{keyColumn}, Values: []change.Key{change.Key(e.cascade)}}
		if m.door.Stage.Cascade(m.now, of) != nil && m.does(awaitAtCascade) {
			return false
		}
	}
	if mapping := (sink.Mapping{Source: e.table}); e.redefines && m.does(voidAtDDL) {
		m.door.Stage.Define([]sink.Mapping{mapping})
	} else {
		m.door.tables.set(mapping)
	}
	return true
}

func (m *model) observeBatch() {
	s := &m.stream
	for i, e := range m.source.binlog[s.observed+1 : min(s.observed+2+m.random.IntN(4), len(m.source.binlog))] {
		if i > 0 && (e.redefines || e.cascade != "") {
			break
		}
		s.observed++
		live, err := m.door.Stage.Observe(m.now, nil, m.shown(e))
		m.must(err)
		if m.without == noteChanges || m.without == noteOldKey || m.without == noteXAAtCommit {
			isMark := func(c change.Change) bool { return c.Table == marksTable }
			live = slices.DeleteFunc(slices.Clone(e.changes), isMark)
		}
		s.live = append(s.live, live...)
	}
	for _, r := range m.readers {
		size := 0
		for _, c := range r.window.noted {
			size += c.Size()
		}
		if size > windowBytes {
			m.breaks(boundedMemory, "a window holds %d bytes", size)
		}
		if !m.does(voidOverBudget) && r.window.size > windowBytes {
			r.window.void, r.window.size = false, 0
		}
	}
}

// shown returns what the door gets to see of a transaction.
func (m *model) shown(e entry) []change.Change {
	switch {
	case e.isMark():
	case !m.does(noteChanges):
		return nil
	case !m.does(noteXAAtCommit) && (e.xa || e.prepared != nil):
		return e.prepared
	case !m.does(noteOldKey):
		changes := slices.Clone(e.changes)
		for i, c := range changes {
			if c.After != nil && itemOf(c.Before).key != itemOf(c.After).key {
				changes[i].Before = nil
			}
		}
		return changes
	}
	return e.changes
}

func (m *model) writeBatch() {
	s := &m.stream
	if m.does(awaitHeldChunk) && m.door.Stage.splicer.awaitKeys(m.now, s.live) != nil {
		if !slices.ContainsFunc(m.readers, func(r *reader) bool { return r.holds() && r.sharesKey(s.live) }) {
			m.breaks(liveFirst, "live changes wait for a look-up that has none of their keys")
		}
		return
	}
	write := func() {
		m.applyLive()
		m.splice()
	}
	first, second := write, m.door.Stage.committed
	if !m.does(commitBeforeChunk) {
		first, second = m.enterEarly, func() { write(); m.door.Stage.committed() }
	}
	first()
	s.resume = func() { second(); s.resume = nil }
}

// enterEarly lets chunks be written while the changes before them are not. It
// leaves out those with deletes, whose order is another step.
func (m *model) enterEarly() {
	if !slices.ContainsFunc(m.readers, func(r *reader) bool { return r.window.deleting }) {
		m.splice()
		m.door.Stage.committed()
	}
}

func (m *model) splice() {
	_, err := m.door.Stage.Splice(m.now, 0, m.begin)
	m.must(err)
}

// applyLive saves the position unless there were only marks.
func (m *model) applyLive() {
	s := &m.stream
	first := &m.source.binlog[s.written+1]
	if first.cascade != "" { // the model takes it that the target carries the cascade out too
		m.target.remove(m.applied().rows[first.cascade])
	}
	refetches, err := m.target.Apply(m.now, s.live)
	m.must(err)
	m.must(m.door.queue.refetch(m.now, refetches, cause{chunk: &Chunk{}}))
	if len(s.live) > 0 || !first.isMark() {
		s.saved = s.observed
	}
	s.written, s.live = s.observed, nil
}

func (m *model) begin(ctx context.Context) (sink.Tx, error) {
	m.stream.saved = m.stream.written
	return m.target.Begin(ctx, nil)
}

func (m *model) startReader() {
	i := slices.IndexFunc(m.queue.chunks, func(c *Chunk) bool {
		return !slices.ContainsFunc(m.readers, func(r *reader) bool { return r.chunk == c })
	})
	if i < 0 || len(m.readers) == FirstWorkers {
		return
	}
	marker := m.door.flusher.marker
	w := window{low: marker.newToken(), high: marker.newToken()}
	l, _, err := m.door.Stage.splicer.begin(m.queue.chunks[i], w)
	m.must(err)
	if !m.does(uniqueTokens) {
		l.window.set = newRowSet(0) // a false high mark may come before the read
	}
	m.readers = append(m.readers, &reader{lookUp: l, door: m.door})
}

// stepReader takes one look-up a step further, or none if it has to wait.
func (m *model) stepReader() {
	if len(m.readers) == 0 {
		return
	}
	switch r := m.readers[m.random.IntN(len(m.readers))]; {
	case r.stage == beforeLow && !m.does(lowMark):
		r.window.mark(r.window.low)
		r.stage++
	case r.stage == beforeHigh && !m.does(highMark):
		r.window.mark(r.window.high)
		if r.window.phase == afterHighMark {
			m.source.mark("") // the stream splices only after a transaction
			r.stage++
		}
	case r.stage == beforeLow || r.stage == beforeHigh:
		m.commitMark(r)
	case r.stage == beforeRead && (m.source.visible >= r.lowAt || !m.does(seeLowMark)):
		r.door.Stage.splicer.fill(r.lookUp, m.source.read(r.chunk))
		r.stage++
	case r.stage == beforeWrite && r.hasEntered():
		if !r.window.void {
			m.writeChunk(r)
		}
		r.stage++
	case r.stage == beforeRelease:
		if !r.window.void || !m.does(readVoidAgain) {
			m.queue.chunks = slices.DeleteFunc(m.queue.chunks, func(c *Chunk) bool { return c == r.chunk })
		}
		r.door.Stage.splicer.release(r.lookUp)
		m.readers = slices.DeleteFunc(m.readers, func(other *reader) bool { return other == r })
	}
}

// commitMark may let the mark open and close other windows too.
func (m *model) commitMark(r *reader) {
	token, shared := r.window.low, m.random.IntN(3) == 0 && m.does(lowMark) && m.does(highMark)
	if r.stage == beforeHigh {
		token = r.window.high
	}
	at := m.source.mark(token)
	for _, other := range m.readers {
		switch {
		case other != r && !shared:
		case other.stage == beforeLow:
			other.window.low = token
			other.lowAt = at
			other.stage = beforeRead
		case other.stage == beforeHigh:
			other.window.high = token
			other.stage = beforeWrite
		}
	}
}

func (m *model) writeChunk(r *reader) {
	queued := len(m.queue.chunks)
	m.must(r.door.Stage.writer.write(m.now, r.lookUp))
	if !m.does(refetchUnknownRow) {
		m.queue.chunks = m.queue.chunks[:queued]
	}
	if m.without != none && m.without != refetchUnknownRow {
		return // a missing step must show on the target itself
	}
	again := chunkQueue{chunks: m.queue.chunks[queued:]}
	for _, key := range slices.Sorted(maps.Keys(r.window.set.at)) {
		got, want := m.target.rows[nameOf(key)], m.applied().rows[nameOf(key)]
		if want.key == string(key) && got != want && !again.has(r.chunk.Ticket, key) {
			m.breaks(doneMeansWritten, "a chunk ends with %v on the target and %v in the source", got, want)
		}
	}
}

func (r *reader) hasEntered() bool {
	select {
	case <-r.entered:
		return true
	default:
		return false
	}
}

// holds reports whether live changes may have to wait for the reader.
func (r *reader) holds() bool { return r.stage >= beforeWrite && r.hasEntered() && !r.window.void }

func (r *reader) sharesKey(changes []change.Change) bool {
	return slices.ContainsFunc(changes, func(c change.Change) bool {
		before := change.Key(itemOf(c.Before).key)
		after := change.Key(itemOf(c.After).key)
		return c.Table == r.window.table && (r.window.set.has(before) || r.window.set.has(after))
	})
}
