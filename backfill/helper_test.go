package backfill

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/retl"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Under this pace a step has stepRows.
const (
	rowsPerSecond = 400
	stepRows      = 100
)

type rig struct {
	t      *testing.T
	method job.Method
	stream *memStream
	pace   job.Pace
}

func byBothMethods(t *testing.T, test func(*testing.T, *rig)) {
	for _, method := range []job.Method{job.Buffer, job.Range} {
		t.Run(string(method), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stream := &memStream{tables: map[change.TableName]*memTable{}}
				test(t, &rig{t: t, method: method, stream: stream, pace: job.Pace{MaxRowsPerSecond: rowsPerSecond}})
			})
		})
	}
}

// addTable adds a table with sparse keys to the source and to the job.
func (r *rig) addTable(name string, rows int) *memTable {
	definition := &change.Table{
		Name:    change.TableName{Schema: "shop", Name: name},
		Columns: []change.Column{{Name: "id", Type: "int"}},
		Key:     []int{0},
	}
	table := &memTable{stream: r.stream, definition: definition, served: map[int]int{}}
	random := rand.New(rand.NewPCG(1, 2))
	id := 0
	for range rows {
		id += 1 + random.IntN(50)
		table.ids = append(table.ids, id)
	}
	r.stream.tables[definition.Name] = table
	progress := job.Table{Source: r.stream.Name(), Name: definition.Name, State: job.Queued, Method: r.method}
	r.stream.stored = append(r.stream.stored, progress)
	return table
}

// attempt knows only what is stored, as after a restart.
func (r *rig) attempt() error {
	h := &Helper{
		Job:    &job.Job{ID: 7, Tables: slices.Clone(r.stream.stored)},
		Stream: r.stream,
		Store:  r.stream,
		Pacer:  pace.New(r.pace),
	}
	return h.Run(r.t.Context())
}

func (r *rig) finish() {
	r.t.Helper()
	if err := r.attempt(); err != nil {
		r.t.Fatal(err)
	}
	for _, table := range r.stream.stored {
		if table.State != job.Done {
			r.t.Errorf("%s is %s", table.Name, table.State)
		}
	}
}

// expectServed checks that the target got each of a table's rows, and so many of them a second time.
func (r *rig) expectServed(table *memTable, wantRepeats int) {
	r.t.Helper()
	repeats := 0
	for _, id := range table.ids {
		if table.served[id] == 0 {
			r.t.Fatalf("row %d of %s was left out", id, table.definition.Name)
		}
		repeats += table.served[id] - 1
	}
	if repeats != wantRepeats {
		r.t.Errorf("%d rows of %s were repeated, want %d", repeats, table.definition.Name, wantRepeats)
	}
}

func TestEveryKeyIsAskedForExactlyOnce(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		sizes := []int{0, 1, stepRows - 1, stepRows, stepRows + 1, 3 * stepRows, 2345}
		var tables []*memTable
		for i, rows := range sizes {
			tables = append(tables, r.addTable(string(rune('a'+i)), rows))
		}
		r.finish()
		for i, table := range tables {
			r.expectServed(table, 0)
			if counted := r.stream.stored[i].Walk.Rows; counted != int64(sizes[i]) {
				t.Errorf("%d rows were counted of %d", counted, sizes[i])
			}
			if table.begun != min(sizes[i], 1) {
				t.Errorf("a table of %d rows was begun %d times", sizes[i], table.begun)
			}
		}
		if usedBuffer := r.stream.inserts > 0; usedBuffer != (r.method == job.Buffer) {
			t.Errorf("there were %d inserts into retl_buffer", r.stream.inserts)
		}
	})
}

func TestItGoesOnFromTheLastSavedStep(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		table := r.addTable("item", 20*stepRows+1)
		r.stream.failEvery = 5
		const crashes = 3
		for range crashes {
			if err := r.attempt(); !errors.Is(err, errStoreDown) {
				t.Fatalf("got %v", err)
			}
		}
		r.stream.failEvery = 0
		r.finish()
		// A range is queued together with its step. An insert is not, so the step that was not saved is repeated.
		repeats := map[job.Method]int{job.Range: 0, job.Buffer: crashes * stepRows}
		r.expectServed(table, repeats[r.method])
	})
}

func TestChunksInFlightAreBounded(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		r.addTable("item", 200*stepRows)
		r.finish()
		// Eight stay queued, so that the door is never idle, and ten steps share a wait.
		if r.stream.mostInFlight != 18 {
			t.Errorf("up to %d chunks were in flight", r.stream.mostInFlight)
		}
	})
}

func TestItKeepsToItsPace(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		r.addTable("a", 5*rowsPerSecond)
		r.addTable("b", 5*rowsPerSecond)
		began := time.Now()
		r.finish()
		if took := time.Since(began); took != 10*time.Second {
			t.Errorf("it took %v", took)
		}
	})
}

func TestATableThatGrowsFasterThanThePaceStillEnds(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		table := r.addTable("item", 250)
		table.afterStep = func() {
			for i := 0; i < 2*stepRows && len(table.ids) < 5000; i++ {
				table.ids = append(table.ids, table.ids[len(table.ids)-1]+1)
			}
		}
		r.finish()
		if len(table.served) != 250 {
			t.Errorf("%d rows were asked for, though the newer ones arrive live", len(table.served))
		}
	})
}

func TestItSwitchesToRangesWhereTheBufferCannotBeUsed(t *testing.T) {
	for note, setUp := range map[string]func(*memTable){
		"too long for PK_DATA": func(table *memTable) { table.unfit = table.ids[250] },
		"read_only":            func(table *memTable) { table.stream.readOnly = true },
		"floating-point":       func(table *memTable) { table.definition.Columns[0].Type = "double" },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{t: t, method: job.Buffer, stream: &memStream{tables: map[change.TableName]*memTable{}}}
			table := r.addTable("item", 500)
			setUp(table)
			r.finish()
			r.expectServed(table, 0)
			if stored := r.stream.stored[0]; stored.Method != job.Range || !strings.Contains(stored.Note, note) {
				t.Errorf("the method is %s and the note %q, want one with %q", stored.Method, stored.Note, note)
			}
		})
	}
}

func TestATableWhoseKeyChangesStartsAgain(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		table := r.addTable("item", 500)
		table.afterStep = func() {
			table.afterStep = nil
			table.definition = new(*table.definition)
			table.definition.Columns = []change.Column{{Name: "other", Type: "int"}}
		}
		r.finish()
		r.expectServed(table, stepRows)
	})
}

func TestADroppedTableEndsWithANote(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		dropped, other := r.addTable("a", 500), r.addTable("b", 500)
		dropped.afterStep = func() { dropped.dropped = true }
		r.finish()
		r.expectServed(other, 0)
		if r.stream.stored[0].Note != job.NoteDropped {
			t.Errorf("the note is %q", r.stream.stored[0].Note)
		}
	})
}

func TestALockedTableHoldsUpNoOther(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		locked, other := r.addTable("a", 500), r.addTable("b", 500)
		locked.failure = retl.ErrLocked
		if err := r.attempt(); !errors.Is(err, retl.ErrLocked) {
			t.Fatalf("got %v", err)
		}
		r.expectServed(other, 0)
		locked.failure = nil
		r.finish()
		r.expectServed(locked, 0)
		r.expectServed(other, 0)
	})
}
