package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"slices"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
)

// foundOne is a server on which every statement finds one row.
type foundOne struct {
	driver.Connector
	driver.Conn
}

func (s foundOne) Connect(context.Context) (driver.Conn, error) { return s, nil }
func (foundOne) Close() error                                   { return nil }
func (foundOne) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return driver.RowsAffected(1), nil
}

// The row may be stale and waiting for a look-up of its old key, which will find nothing.
func TestAPartialUpdateThatMovesARowAsksForIt(t *testing.T) {
	table := &change.Table{Key: []int{0}, Columns: []change.Column{{Name: "id", Type: "int"}, {Name: "doc", Type: "json"}}}
	db := sqlx.NewDb(sql.OpenDB(foundOne{}), "mysql")
	defer db.Close()
	s := &Sink{db: db, packet: 1 << 20}
	s.plans.Replace([]sink.Mapping{{Source: table}}, func(m sink.Mapping) *plan { return newPlan(m, table) })
	tx, err := s.Begin(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback()
	asks, err := tx.Apply(t.Context(), []change.Change{
		{Table: table, Before: table.KeyRow("1"), After: change.Row{{Text: "1"}, {State: change.Unknown}}},
		{Table: table, Before: table.KeyRow("1"), After: table.KeyRow("2")},
	})
	if want := []change.Key{"1", "2"}; err != nil || len(asks) != 1 || !slices.Equal(asks[0].Keys, want) {
		t.Errorf("got %v, %v, want it to ask for %v", asks, err, want)
	}
}
