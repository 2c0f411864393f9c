package backfill

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
	"github.com/freedoor/freedoor/retl/recount"
)

// memTable is a source table with an integer key, and what the target has had of it.
type memTable struct {
	stream     *memStream
	definition *change.Table
	// ids are sorted.
	ids []int
	// unfit is a key that PK_DATA cannot hold, or 0.
	unfit   int
	dropped bool
	// failure makes its look-ups fail.
	failure error
	// served counts how often each row was written to the target.
	served map[int]int
	// begun counts the calls of BeforeTable.
	begun int
	// afterStep may be nil.
	afterStep func()
}

func bound(id int) *[]byte { return change.Key(strconv.Itoa(id)).Bound() }

func (t *memTable) within(keys change.Range) []int {
	countUpTo := func(end []byte) int {
		id, _ := strconv.Atoi(string(end))
		n, _ := slices.BinarySearch(t.ids, id+1)
		return n
	}
	from, to := 0, len(t.ids)
	if keys.After != nil {
		from = countUpTo(*keys.After)
	}
	if keys.UpTo != nil {
		to = countUpTo(*keys.UpTo)
	}
	return t.ids[from:to]
}

func (t *memTable) Open(context.Context, lookup.Narrow, *[]byte) (lookup.Access, error) {
	return lookup.Access{}, nil
}

func (t *memTable) Last(context.Context) (*[]byte, error) {
	if len(t.ids) == 0 {
		return nil, nil
	}
	return bound(t.ids[len(t.ids)-1]), nil
}

func (t *memTable) Step(_ context.Context, keys change.Range, n int) (Step, error) {
	if t.afterStep != nil {
		defer t.afterStep()
	}
	ids := t.within(keys)
	if len(ids) < n {
		return Step{Keys: keys, Rows: len(ids)}, nil
	}
	keys.UpTo = bound(ids[n-1])
	return Step{Keys: keys, Rows: n, More: true}, nil
}

func (t *memTable) FitsBuffer(_ context.Context, step Step) (bool, error) {
	return !slices.Contains(t.within(step.Keys), t.unfit), nil
}

func (t *memTable) InsertIntoBuffer(_ context.Context, _ int, step Step) (int, error) {
	ids := slices.DeleteFunc(slices.Clone(t.within(step.Keys)), func(id int) bool { return id == t.unfit })
	t.stream.binlog = append(t.stream.binlog, memChunk{t, ids})
	t.stream.inserts++
	return len(ids), nil
}

type memChunk struct {
	table *memTable
	ids   []int
}

var errStoreDown = errors.New("the state database is down")

// memStream is a stream with its chunk queue and its stored progress. It is as slow as a stream may be: it
// reads its binlog only when it is flushed, and serves a chunk only when it is waited for.
type memStream struct {
	tables   map[change.TableName]*memTable
	readOnly bool

	binlog, queue []memChunk
	// inserts counts the statements on retl_buffer.
	inserts int
	// mostInFlight is the most chunks that were asked for and not yet served.
	mostInFlight int

	stored []job.Table
	// Each failEvery-th save fails, unless that is 0.
	failEvery, saves int
}

func (s *memStream) Name() string                                { return "a" }
func (s *memStream) LagSeconds() (float64, error)                { return 0, nil }
func (s *memStream) ThreadsRunning(context.Context) (int, error) { return 1, nil }
func (s *memStream) LookupError(cause error) error               { return cause }

func (s *memStream) Open(context.Context) (Session, error) {
	begin := func(_ context.Context, m sink.Mapping) error {
		s.tables[m.Source.Name].begun++
		return nil
	}
	return Session{Door: memDoor{s}, Source: memSource{s}, BeforeTable: begin}, nil
}

func (s *memStream) AwaitChunks(_ context.Context, _ int64, most int, progressed func() error) error {
	for len(s.queue) > most {
		for _, id := range s.queue[0].ids {
			s.queue[0].table.served[id]++
		}
		s.queue = s.queue[1:]
	}
	return progressed()
}

func (s *memStream) Advance(ctx context.Context, id int64, progress *job.Table, chunks []retl.Chunk) error {
	return s.AdvanceAll(ctx, id, []*job.Table{progress}, chunks)
}

func (s *memStream) AdvanceAll(_ context.Context, _ int64, tables []*job.Table, chunks []retl.Chunk) error {
	s.saves++
	if s.failEvery > 0 && s.saves%s.failEvery == 0 {
		return errStoreDown
	}
	for _, chunk := range chunks {
		table := s.tables[chunk.Table]
		s.queue = append(s.queue, memChunk{table, table.within(*chunk.Range)})
	}
	s.mostInFlight = max(s.mostInFlight, len(s.binlog)+len(s.queue))
	for _, progress := range tables {
		i := slices.IndexFunc(s.stored, func(t job.Table) bool { return t.Name == progress.Name })
		s.stored[i] = *progress
		s.stored[i].State = job.Running
	}
	return nil
}

func (s *memStream) CloseTables(context.Context, int64) error {
	for i, t := range s.stored {
		queued := slices.ContainsFunc(s.queue, func(c memChunk) bool { return c.table == s.tables[t.Name] })
		if t.Walk.Ended && !queued {
			s.stored[i].State = job.Done
		}
	}
	return nil
}

type memSource struct{ stream *memStream }

func (s memSource) ReadOnly() bool                             { return s.stream.readOnly }
func (s memSource) Table(m sink.Mapping, _ string) SourceTable { return s.stream.tables[m.Source.Name] }

func (s memSource) Sizes(_ context.Context, tables []sink.Mapping, limit int) (sizes []Size, _ error) {
	for _, m := range tables {
		t := s.stream.tables[m.Source.Name]
		sizes = append(sizes, Size{Rows: min(len(t.ids), limit), FitsBuffer: !slices.Contains(t.ids, t.unfit)})
	}
	return sizes, nil
}

func (s memSource) InsertWhole(ctx context.Context, tag int, tables []sink.Mapping) error {
	for _, m := range tables {
		if _, err := s.stream.tables[m.Source.Name].InsertIntoBuffer(ctx, tag, Step{}); err != nil {
			return err
		}
	}
	return nil
}

type memDoor struct{ stream *memStream }

func (d memDoor) Wake()        {}
func (d memDoor) BackOff()     {}
func (d memDoor) Workers() int { return retl.FirstWorkers }

func (d memDoor) SetAside(change.TableName) error { return nil }

func (d memDoor) Table(name change.TableName) (sink.Mapping, bool) {
	table := d.stream.tables[name]
	if table.dropped {
		return sink.Mapping{}, false
	}
	return sink.Mapping{Source: table.definition}, true
}

func (d memDoor) Flush(context.Context) error {
	d.stream.queue = append(d.stream.queue, d.stream.binlog...)
	d.stream.binlog = nil
	return nil
}

func (d memDoor) Failures(int64) map[change.TableName]error {
	failures := map[change.TableName]error{}
	for name, table := range d.stream.tables {
		failures[name] = table.failure
	}
	return failures
}

func (d memDoor) ExplainError(_ context.Context, _ *change.Table, err error, _ fault.Phrase) error {
	return err
}

func (s *memStream) SaveRowsDone(context.Context, int64, *job.Table) error {
	return errors.ErrUnsupported
}

func (memDoor) Recount(context.Context, int64, recount.Order) error { return errors.ErrUnsupported }
