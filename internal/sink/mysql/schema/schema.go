// Package schema creates and alters the tables of a MySQL target. Writing their rows is left to the sink.
//
// Creator makes missing tables from the source's SHOW CREATE TABLE (create.go, definition.go), and Trial predicts
// the outcome (trial.go). Indexes drops a new table's plain indexes during its first backfill (indexes.go).
// Alterer follows the source's schema changes:
//
//	alter.go      reads what the target has, and asks the policy
//	planner.go    turns edits into steps, without a connection
//	columns.go    works out the clauses that rows depend on, and secondary.go the others
//	adapt.go      gives the steps the nearest form that the target takes
//	session.go    runs the steps exactly once, through the journal of journal.go
package schema

import (
	"context"
	"log/slog"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mapping/twoway"
	"github.com/freedoor/freedoor/internal/sink/mysql/lockwait"
	"github.com/freedoor/freedoor/internal/sink/mysql/shards"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
	"github.com/freedoor/freedoor/internal/sink/mysql/trashbin"
)

// Config is what Creator, Alterer and Indexes need.
type Config struct {
	Target *sqltx.Target
	// Source returns the connection to the source.
	Source func() *sqlx.DB
	// Router tells where the parent of a foreign key goes.
	Router *route.Router
	// Copies returns the target's tables that the stream writes to.
	Copies func() []change.TableName
	Shards *shards.Registry
	// Channel signs the statements, if the target is a side of a two-way pair.
	Channel twoway.Channel
	// Trash gets the rows that a schema change removes.
	Trash trashbin.Bin
	// KeepsMisfits forbids the removal of rows to get a schema change through.
	KeepsMisfits bool
	LockWaits    *lockwait.Monitor
	// OnAdapted records how a source table differs from its target.
	OnAdapted func(ctx context.Context, table, message string) error
	Log       *slog.Logger
}

// showCreate returns a table's SHOW CREATE TABLE.
func showCreate(ctx context.Context, q sqlx.QueryerContext, table change.TableName) (shown string, err error) {
	var name string
	err = q.QueryRowxContext(ctx, "SHOW CREATE TABLE "+table.Quoted()).Scan(&name, &shown)
	return shown, err
}
