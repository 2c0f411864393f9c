package retl

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
)

// emptyDB is a database driver that can only begin and end a snapshot.
type emptyDB struct {
	driver.Conn
	driver.Tx
}

func (db emptyDB) Connect(context.Context) (driver.Conn, error)                 { return db, nil }
func (db emptyDB) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) { return db, nil }
func (emptyDB) Driver() driver.Driver                                           { return nil }
func (emptyDB) Rollback() error                                                 { return nil }
func (emptyDB) Close() error                                                    { return nil }

func (emptyDB) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return driver.ResultNoRows, nil
}

// countingWork is done after one window, unless it has an error.
type countingWork struct {
	readErr, useErr error
	reads, uses     int
}

func (w *countingWork) read(context.Context, sqlx.QueryerContext, sink.Mapping) (readResult, error) {
	w.reads++
	return readResult{set: newRowSet(0)}, w.readErr
}

func (w *countingWork) use(context.Context, *lookUp) (bool, error) {
	w.uses++
	return w.useErr == nil, w.useErr
}

func newTask(table change.TableName, w work) *task {
	return &task{outcome: &outcome{chunk: &Chunk{Table: table}}, work: w}
}

// runPasses plays the applier until the tasks have ended. It calls event between the
// marks of the first pass, and returns how many passes there were.
func (s *testStream) runPasses(event func(), tasks ...*task) (passes int) {
	db := sqlx.NewDb(sql.OpenDB(emptyDB{}), "mysql")
	defer db.Close()
	runner := newPassRunner(Config{Source: db}, s.door.flusher.marker, s.splicer, nil)
	run := inBackground(func() error {
		runner.run(s.t.Context(), 0, tasks)
		return nil
	})
	for ; run.blocked(); passes++ {
		s.stage.Mark(<-s.marks)
		if passes == 0 && event != nil {
			event()
		}
		s.stage.Mark(<-s.marks)
		s.splice().Committed()
	}
	return passes
}

func TestTasksShareMarksAndOnlyAVoidOneIsReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestStream(t)
		var items, orders countingWork
		voidItems := func() { must(t, s.stage.Void(t.Context(), itemsName)) }
		passes := s.runPasses(voidItems, newTask(itemsName, &items), newTask(ordersTable.Name, &orders))
		if passes != 2 || items != (countingWork{reads: 2, uses: 1}) || orders != (countingWork{reads: 1, uses: 1}) {
			t.Errorf("after %d passes, items has %+v and orders %+v", passes, items, orders)
		}
	})
}

func TestAReadErrorCountsOnlyIfNoDDLExplainsIt(t *testing.T) {
	errRead := errors.New("no such table")
	for dropped, want := range map[bool]error{false: errRead, true: ErrNoTable} {
		synctest.Test(t, func(t *testing.T) {
			s := newTestStream(t)
			var orders countingWork
			failing := newTask(itemsName, &countingWork{readErr: errRead})
			event := func() {
				if dropped {
					s.stage.Drop(itemsName)
				}
			}
			s.runPasses(event, failing, newTask(ordersTable.Name, &orders))
			if !errors.Is(failing.outcome.err, want) || orders.uses != 1 {
				t.Errorf("got %v, and the other task has %+v; want %v, and one use", failing.outcome.err, orders, want)
			}
		})
	}
}

func TestThreeLockConflictsEndATask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestStream(t)
		conflicting := newTask(itemsName, &countingWork{useErr: sink.ErrContended})
		passes := s.runPasses(nil, conflicting)
		if passes != 3 || conflicting.outcome.err == nil {
			t.Errorf("the task ended with %v after %d passes, want an error after 3", conflicting.outcome.err, passes)
		}
	})
}
