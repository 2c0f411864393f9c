package retl

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/jmoiron/sqlx"
	"go.uber.org/goleak"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var discardLog = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// memoryStore is a chunk queue in memory. Its Next returns one chunk at a time, so nothing is merged.
type memoryStore struct {
	// jobsByTag and enqueueErr are set before the store is used.
	jobsByTag  map[int]int64
	enqueueErr error

	mu         sync.Mutex
	lastID     int64
	chunks     []Chunk
	rejects    []Reject
	failedJobs []int64
	tagQueries int
}

func (s *memoryStore) Enqueue(_ context.Context, chunks []Chunk, rejects []Reject) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.enqueueErr != nil {
		return s.enqueueErr
	}
	for _, c := range chunks {
		s.lastID++
		c.ID = s.lastID
		s.chunks = append(s.chunks, c)
	}
	s.rejects = append(s.rejects, rejects...)
	return nil
}

func (s *memoryStore) Admit(ctx context.Context, requests Requests) error {
	return s.Enqueue(ctx, requests.Chunks, requests.Rejects)
}

func (*memoryStore) Generation(context.Context) (int64, error) { return 0, nil }

func (s *memoryStore) Next(_ context.Context, choice Choice) ([]Chunk, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, rank := range choice.Ranks {
		for _, c := range s.chunks {
			laneFits := !slices.Contains(choice.Avoid, c.lane()) && (choice.Only == nil || *choice.Only == c.lane())
			free := !slices.Contains(choice.Busy, c.ID) && !slices.Contains(s.failedJobs, c.Job)
			if c.Rank() == rank && laneFits && free {
				return []Chunk{c}, nil
			}
		}
	}
	return nil, nil
}

func (s *memoryStore) Finish(_ context.Context, served []Served) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, done := range served {
		s.chunks = slices.DeleteFunc(s.chunks, func(c Chunk) bool { return c.ID == done.Chunk.ID })
		s.rejects = append(s.rejects, done.Rejects...)
	}
	return nil
}

func (s *memoryStore) JobOfTag(_ context.Context, tag int) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tagQueries++
	return s.jobsByTag[tag], nil
}

func (s *memoryStore) FailJob(_ context.Context, job int64, _ string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failedJobs = append(s.failedJobs, job)
	return nil
}

// markLog stands for the binlog. It keeps the tokens until the test shows them to the stage.
type markLog chan string

func (l markLog) Put(_ context.Context, _ int, token string) error {
	l <- token
	return nil
}

func (markLog) See(context.Context, sqlx.QueryerContext, int, string) error { return nil }

// recordingSink is a sink, and each of its transactions. It keeps what it was given.
type recordingSink struct {
	sink.Tx
	// refetches are what each write returns.
	refetches []sink.Refetch

	applied []change.Change
	loaded  []sink.SnapshotRows
	erased  []sink.MissingKeys
}

func (s *recordingSink) Begin(context.Context, sink.RejectHandler) (sink.Tx, error) { return s, nil }
func (s *recordingSink) Commit(context.Context, *change.Checkpoint) error           { return nil }
func (s *recordingSink) Hurry()                                                     {}
func (s *recordingSink) Rollback()                                                  {}

func (s *recordingSink) Apply(_ context.Context, changes []change.Change) ([]sink.Refetch, error) {
	s.applied = append(s.applied, changes...)
	return s.refetches, nil
}

func (s *recordingSink) Load(_ context.Context, rows sink.SnapshotRows) ([]sink.Refetch, error) {
	s.loaded = append(s.loaded, rows)
	return s.refetches, nil
}

func (s *recordingSink) Erase(_ context.Context, keys sink.MissingKeys, _ sink.RejectHandler) ([]sink.Refetch, error) {
	s.erased = append(s.erased, keys)
	return s.refetches, nil
}
