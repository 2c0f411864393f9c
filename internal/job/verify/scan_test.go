package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/digest"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
)

// farTarget takes a round trip for each digest, and counts those that are under way.
type farTarget struct {
	memDigester
	roundTrip time.Duration
	// locked is a table that cannot be hashed.
	locked string

	mu            sync.Mutex
	running, most int
}

func (f *farTarget) Tables(context.Context, []sink.Mapping) (sink.DigestTables, error) { return f, nil }

func (f *farTarget) RoundTrip() time.Duration { return f.roundTrip }

func (f *farTarget) Hashed(m sink.Mapping, where, salt string) sink.HashedTable {
	hashed := f.memDigester.Hashed(m, where, salt)
	hashed.Hasher = farHasher{Hasher: hashed.Hasher, target: f, locked: m.Into.Name == f.locked}
	return hashed
}

func (f *farTarget) count(more int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running += more
	f.most = max(f.most, f.running)
}

type farHasher struct {
	sink.Hasher
	target *farTarget
	locked bool
}

func (h farHasher) Digests(ctx context.Context, ranges []change.Range, chained bool) ([]digest.Digest, error) {
	h.target.count(1)
	defer h.target.count(-1)
	time.Sleep(h.target.roundTrip)
	if h.locked {
		return nil, retl.ErrLocked
	}
	return h.Hasher.Digests(ctx, ranges, chained)
}

// findFar verifies four tables with a target each, which all have the same rows and the same changed one.
func findFar(t *testing.T, l layout, target *farTarget) (*job.Job, error) {
	r := newRig(t, l)
	first := r.stream.mappings[0].Source
	for i := 1; i < 4; i++ {
		table := new(*first)
		table.Name.Name = fmt.Sprint("item_", i)
		r.stream.mappings = append(r.stream.mappings, sink.NewMapping(table, route.Route{Into: table.Name}, "a"))
		r.stream.source[table.Name] = r.stream.source[first.Name]
		r.store.tables = append(r.store.tables, job.Table{Source: "a", Name: table.Name, Findings: &job.Findings{}})
	}
	r.stream.target[10] = "changed"
	target.rows = r.stream.target
	v := r.verifier()
	v.Digester = target
	err := v.Find(t.Context())
	return r.store.load(), err
}

func TestTheStepsUnderWayFollowTheDistanceAndThePace(t *testing.T) {
	for name, c := range map[string]struct {
		roundTrip           time.Duration
		rows, rowsPerSecond int
		want                int
	}{
		"near":            {roundTrip: time.Millisecond, rows: 35_000, want: nearSteps},
		"far":             {roundTrip: 12 * time.Millisecond, rows: 35_000, want: nearSteps + 2},
		"very far":        {roundTrip: time.Second, rows: 35_000, want: farSteps},
		"small tables":    {roundTrip: time.Second, rows: 100, want: roundsAtOnce},
		"far, with a cap": {roundTrip: time.Second, rows: 1000, rowsPerSecond: 400, want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				target := &farTarget{roundTrip: c.roundTrip}
				l := layout{digests: true, shards: 1, rows: c.rows, rowsPerSecond: c.rowsPerSecond}
				j, err := findFar(t, l, target)
				if err != nil || j.Differences != (job.Differences{Changed: 4}) || j.RowsDone != int64(4*c.rows) {
					t.Errorf("it found %+v in %d rows: %v", j.Differences, j.RowsDone, err)
				}
				if target.most != c.want {
					t.Errorf("%d steps ran at once, want %d", target.most, c.want)
				}
			})
		})
	}
}

func TestALockedTableThatIsScannedAheadHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target := &farTarget{roundTrip: time.Second, locked: "item_1"}
		j, err := findFar(t, layouts["digests in several steps"], target)
		if !errors.Is(err, retl.ErrLocked) {
			t.Errorf("got %v", err)
		}
		want := []change.TableName{{Schema: "shop", Name: "item_1"}}
		var left []change.TableName
		for _, table := range j.Tables {
			if table.State != job.Done {
				left = append(left, table.Name)
			}
		}
		if !slices.Equal(left, want) || j.Differences.Changed != 3 {
			t.Errorf("%v are left, and it found %+v", left, j.Differences)
		}
	})
}
