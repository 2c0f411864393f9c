package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/go-cmp/cmp"
	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/checkpoint"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
)

// fakeServer records packets. Every statement finds one row, unless its packet has the text that it refuses.
type fakeServer struct {
	driver.Connector
	driver.Conn
	refuses string
	// undoErr is the answer to a rollback to a savepoint.
	undoErr error
	packets []string
}

func (s *fakeServer) Connect(context.Context) (driver.Conn, error) { return s, nil }
func (*fakeServer) Close() error                                   { return nil }
func (s *fakeServer) ExecContext(_ context.Context, packet string, _ []driver.NamedValue) (driver.Result, error) {
	s.packets = append(s.packets, strings.Clone(packet)) // as the driver does, since the caller reuses its bytes
	if s.refuses != "" && strings.Contains(packet, s.refuses) {
		return nil, &gomysql.MyError{Code: gomysql.ER_DATA_TOO_LONG, State: "22001", Message: "too long"}
	}
	if s.undoErr != nil && strings.Contains(packet, "ROLLBACK TO") {
		return nil, s.undoErr
	}
	return driver.RowsAffected(1), nil
}

// newSink returns a sink whose target has the same table as its source.
func newSink(t *testing.T, server *fakeServer, table *change.Table) *Sink {
	db := sqlx.NewDb(sql.OpenDB(server), "mysql")
	t.Cleanup(func() { _ = db.Close() })
	stream := change.Stream{Pipeline: "p", Source: "s"}
	checkpoints := checkpoint.New(checkpoint.Config{DB: db, Stream: stream, Epoch: new(int64(7))})
	s := New(Config{DB: db, Checkpoints: checkpoints, Log: slog.New(slog.DiscardHandler)})
	m := sink.Mapping{Source: table}
	m.Into = table.Name
	s.plans.Replace([]sink.Mapping{m}, plan.TargetTables{m.Into: {Table: table}}, nil)
	return s
}

func begin(t *testing.T, s *Sink, onReject sink.RejectHandler) sink.Tx {
	t.Helper()
	tx, err := s.Begin(t.Context(), onReject)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tx.Rollback)
	return tx
}

func numbers() *change.Table {
	return &change.Table{
		Name:    change.TableName{Schema: "d", Name: "t"},
		Key:     []int{0},
		Columns: []change.Column{{Name: "id", Type: "int"}, {Name: "n", Type: "int"}},
	}
}

func row(id, n string) change.Row { return change.Row{{Text: id}, {Text: n}} }

func TestABatchIsMergedAndTakesTwoRoundTrips(t *testing.T) {
	table, server := numbers(), &fakeServer{}
	s := newSink(t, server, table)
	tx := begin(t, s, nil)
	_, err := tx.Apply(t.Context(), []change.Change{
		{Table: table, After: row("1", "10")},
		{Table: table, After: row("2", "20")},
		{Table: table, Before: row("1", "10"), After: row("1", "11")},
		{Table: table, Before: row("3", "30")},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := tx.Commit(t.Context(), &change.Checkpoint{Serial: 5}); err != nil {
		t.Fatal(err)
	}
	if len(server.packets) != 2 {
		t.Fatalf("got the packets %q, want two", server.packets)
	}
	want := s.target.Checkpoints.BeginSQL() + "SAVEPOINT try;DELETE FROM `d`.`t` WHERE ((`id`) IN (3));" +
		"INSERT INTO `d`.`t` (`id`,`n`) VALUES (1,11),(2,20) ON DUPLICATE KEY UPDATE" +
		" `id`=IF(`id`=VALUES(`id`) OR ~0+(`id`<=>`id`),VALUES(`id`),NULL),`id`=VALUES(`id`),`n`=VALUES(`n`);"
	if diff := cmp.Diff(want, server.packets[0]); diff != "" {
		t.Errorf("the rows (-want +got):\n%s", diff)
	}
	rest := server.packets[1]
	for _, part := range []string{"triggers", "MAX(epoch) = 7", ") = 4", "REPLACE INTO retl.retl_position", "COMMIT"} {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			t.Fatalf("the commit lacks %q in its place: %s", part, server.packets[1])
		}
	}
}

func TestOnlyTheRefusedRowIsRejected(t *testing.T) {
	table, server := numbers(), &fakeServer{refuses: "(3,30)"}
	var rejected []string
	tx := begin(t, newSink(t, server, table), func(_ change.Change, refusal *fault.Fault) error {
		rejected = append(rejected, refusal.Key)
		return nil
	})
	var changes []change.Change
	for _, id := range []string{"1", "2", "3", "4"} {
		changes = append(changes, change.Change{Table: table, After: row(id, id+"0")})
	}
	if _, err := tx.Apply(t.Context(), changes); err != nil {
		t.Fatal(err)
	}
	if len(rejected) != 1 || !strings.Contains(rejected[0], "3") {
		t.Errorf("got the rejected keys %q, want only that of row 3", rejected)
	}
	var got []string
	for _, packet := range server.packets {
		if strings.HasPrefix(packet, "ROLLBACK TO try") {
			got = append(got, "undo")
			continue
		}
		_, rows, _ := strings.Cut(packet, "VALUES ")
		rows, _, _ = strings.Cut(rows, " ")
		got = append(got, rows)
	}
	want := []string{
		"(1,10),(2,20),(3,30),(4,40)", "undo", "(1,10),(2,20)", "(3,30),(4,40)", "undo", "(3,30)", "undo", "(4,40)",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestARefusalThatCannotBeUndoneStopsOnlyIfTheTargetStillAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		undoErr error
		stops   bool
	}{
		"a lost connection": {io.ErrUnexpectedEOF, false},
		"a shutdown":        {gomysql.NewDefaultError(gomysql.ER_SERVER_SHUTDOWN), false},
		"no savepoint":      {gomysql.NewDefaultError(gomysql.ER_SP_DOES_NOT_EXIST, "SAVEPOINT", "try"), true},
	} {
		table, server := numbers(), &fakeServer{refuses: "(1,10)", undoErr: c.undoErr}
		tx := begin(t, newSink(t, server, table), nil)
		_, err := tx.Apply(t.Context(), []change.Change{{Table: table, After: row("1", "10")}})
		if !errors.Is(err, c.undoErr) || fault.Is(err) != c.stops {
			t.Errorf("after %s: got %v; want that error, and a fault: %t", name, err, c.stops)
		}
	}
}

func TestNothingIsCommittedAfterTheTargetHasDrifted(t *testing.T) {
	server := &fakeServer{}
	s := newSink(t, server, numbers())
	drifted := errors.New("drifted")
	s.target.Fail(drifted)
	if err := begin(t, s, nil).Commit(t.Context(), nil); !errors.Is(err, drifted) {
		t.Errorf("a batch: got %v", err)
	}
	if err := s.target.Commit(t.Context(), nil, "DO 0"); !errors.Is(err, drifted) {
		t.Errorf("a statement by itself: got %v", err)
	}
	if slices.ContainsFunc(server.packets, func(packet string) bool { return strings.Contains(packet, "COMMIT") }) {
		t.Errorf("got the packets %q", server.packets)
	}
}

// The row may be stale and waiting for a look-up of its old key, which will find nothing.
func TestAPartialUpdateThatMovesARowRefetchesIt(t *testing.T) {
	table := numbers()
	table.Columns[1].Type = "json"
	tx := begin(t, newSink(t, &fakeServer{}, table), nil)
	refetches, err := tx.Apply(t.Context(), []change.Change{
		{Table: table, Before: table.KeyRow("1"), After: change.Row{{Text: "1"}, {State: change.Unknown}}},
		{Table: table, Before: table.KeyRow("1"), After: table.KeyRow("2")},
	})
	if want := []change.Key{"1", "2"}; err != nil || len(refetches) != 1 || !slices.Equal(refetches[0].Keys, want) {
		t.Errorf("got %v, %v, want it to refetch %v", refetches, err, want)
	}
}
