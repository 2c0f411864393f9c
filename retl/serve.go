package retl

import (
	"context"
	"errors"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
)

// server does the work of one turn. It hands each chunk to the part that serves its kind.
type server struct {
	tables       *registry
	resync       func(ctx context.Context, table sink.Mapping, removed bool) error
	passes       *passRunner
	reader       *rowReader
	writer       *rowWriter
	shards       *shardSearch
	refresher    *refresher
	deleteAlways bool
	shareWrites  bool
}

// serve looks chunks up, in as many windows as their size needs. A chunk counts as served
// only when all its rows are durable, so after a crash the whole chunk is served again.
func (s *server) serve(ctx context.Context, slot int, chunks []*Chunk) []*outcome {
	var all, searches, refreshes []*outcome
	var tasks []*task
	var keyCopies []*keyCopy
	for _, chunk := range chunks {
		o := &outcome{chunk: chunk, rows: len(chunk.Entries)}
		all = append(all, o)
		switch {
		case s.needsResync(chunk):
			o.err = noKeyError{chunk.Table}
		case chunk.Range != nil:
			tasks = append(tasks, s.newTask(o, newRangeCopy(o, s.reader, s.writer)))
		case chunk.Purpose == FindShard:
			searches = append(searches, o)
		case chunk.Purpose == Refresh:
			refreshes = append(refreshes, o)
		default:
			work := newKeyCopy(o, s.reader, s.writer, s.deleteAlways)
			keyCopies = append(keyCopies, work)
			tasks = append(tasks, s.newTask(o, work))
		}
	}
	s.passes.run(ctx, slot, tasks)
	s.search(ctx, searches)
	s.refresher.serve(ctx, slot, refreshes)

	if chunks[0].Rank() != smallRank {
		s.writer.cures.awaitRoom(ctx)
	}

	// The chunks of a table that is gone or set aside count as served. Only users get rejects for theirs.
	// A backfill's wait for the table's return, since nothing else would show that their rows are not copied.
	for _, work := range keyCopies {
		work.rejectIfNoTable()
	}
	for _, o := range all {
		if hasUnusableKeys(o.err) {
			o.err = s.resyncInstead(ctx, o.chunk)
		}
		if errors.Is(o.err, ErrNoTable) || IsAside(o.err) && o.chunk.Purpose != Copy {
			o.err = nil
		}
	}
	return all
}

func (s *server) newTask(o *outcome, w work) *task {
	t := &task{outcome: o, work: w}
	if s.shareWrites && (o.chunk.Job == 0 || o.chunk.Purpose == Copy) {
		t.sharedWriter = s.writer
	}
	return t
}

// needsResync is for the chunks that no pass would find to be for a table without a key.
func (s *server) needsResync(c *Chunk) bool {
	m, routed := s.tables.get(c.Table)
	return c.Purpose == Resync || routed && m.Source.Keyless() && (c.Purpose == FindShard || c.Purpose == Refresh)
}

// resyncInstead has a table repaired in place of a chunk whose keys name no rows of it.
// A user's request has its rejects instead.
func (s *server) resyncInstead(ctx context.Context, c *Chunk) error {
	m, routed := s.tables.get(c.Table)
	if !routed || c.Purpose == Request {
		return nil
	}
	return s.resync(ctx, m, slices.ContainsFunc(c.Entries, func(e Entry) bool { return e.Type == 'D' }))
}

// search serves FindShard chunks.
func (s *server) search(ctx context.Context, searches []*outcome) {
	s.shards.resolveContested(ctx, searches)
	for _, o := range searches {
		answerSearch(o)
		if o.err == nil && len(o.receipts) > 0 {
			// The chunk was stored before the commit of the rows that it answers for.
			o.err = s.passes.splicer.awaitTable(ctx, o.chunk.Table)
		}
	}
}

// mustNotMerge is true for a chunk that may delete a row that the source has. Merged with another request
// for the same key, it would hide the row from that request.
func (s *server) mustNotMerge(c *Chunk) bool {
	return s.deleteAlways && c.Purpose == Request && c.Shape != ""
}

// rangeCopy is the work of copying a range of keys.
type rangeCopy struct {
	outcome *outcome
	reader  *rowReader
	writer  *rowWriter

	// remaining is the part of the range that is not written yet, and shape the KeyShape of its bounds.
	remaining *change.Range
	shape     string
	// listed, unless it is empty, has the only keys of that part that are wanted.
	listed []change.Key
	// These are the result of the last read. They count only once its rows are written.
	rowsRead        int
	afterRead       *change.Range
	listedAfterRead []change.Key
}

func newRangeCopy(o *outcome, reader *rowReader, writer *rowWriter) *rangeCopy {
	c := &rangeCopy{outcome: o, reader: reader, writer: writer, remaining: o.chunk.Range, shape: o.chunk.Shape}
	for _, e := range o.chunk.Entries {
		c.listed = append(c.listed, change.Key(e.Key))
	}
	o.rows = 0 // only the rows that are found count
	return c
}

func (c *rangeCopy) read(ctx context.Context, source sqlx.QueryerContext, m sink.Mapping) (readResult, error) {
	if shape := m.Source.KeyShape(); shape != c.shape {
		// The bounds mean nothing for the new key, so any row may be in the range.
		c.shape = shape
		c.remaining = &change.Range{}
		c.listed = nil
	}
	set, err := c.readRows(ctx, source, m.Source)
	if err != nil {
		return readResult{}, err
	}
	c.rowsRead = len(set.rows)
	return readResult{set: set}, nil
}

func (c *rangeCopy) readRows(
	ctx context.Context, source sqlx.QueryerContext, table *change.Table,
) (set *rowSet, err error) {
	where := c.outcome.chunk.Where
	c.afterRead, c.listedAfterRead = nil, nil
	if len(c.listed) == 0 {
		set, c.afterRead, err = c.reader.readRange(ctx, source, table, *c.remaining, where, c.outcome.chunk.Rows)
		return set, err
	}
	set, c.listedAfterRead, err = c.reader.readListed(ctx, source, table, c.listed, where)
	if len(c.listedAfterRead) > 0 {
		c.afterRead = c.remaining
	}
	return set, err
}

func (c *rangeCopy) use(ctx context.Context, l *lookUp) (done bool, err error) {
	if err := c.writer.write(ctx, l); err != nil {
		return false, err
	}
	c.writer.cures.lookedUp(l, c.writer.cures.now(), nil)
	c.outcome.rows += c.rowsRead
	c.remaining, c.listed = c.afterRead, c.listedAfterRead
	return c.remaining == nil, nil
}
