// Package autoinc reads and raises the AUTO_INCREMENT counters of tables.
//
// A counter can be far above the highest id: deletes, rollbacks and bulk inserts use up ids that no row has. A copy
// that sees only rows would hand those out again.
package autoinc

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// Counters has the next id of each table.
type Counters map[change.TableName]uint64

// Read returns the present counters of those tables that have one, with one query for each schema.
func Read(ctx context.Context, db *sqlx.DB, tables []change.TableName) (Counters, error) {
	conn, err := db.Connx(ctx)
	if err != nil {
		return nil, err
	}
	counters, err := readUncached(ctx, conn, tables)
	if err != nil {
		mysqlconn.Discard(conn)
		return nil, fmt.Errorf("read the AUTO_INCREMENT counters: %w", err)
	}
	return counters, conn.Close()
}

func readUncached(ctx context.Context, conn *sqlx.Conn, tables []change.TableName) (Counters, error) {
	// MySQL 8 otherwise shows a value that is up to a day old.
	if _, err := conn.ExecContext(ctx, "/*!80003 SET information_schema_stats_expiry = 0 */"); err != nil {
		return nil, err
	}
	const query = "SELECT table_schema AS `schema`, table_name AS name, auto_increment AS next" +
		" FROM information_schema.tables WHERE auto_increment IS NOT NULL AND "
	counters := Counters{}
	for _, condition := range lookup.TableConditions("table_schema", "table_name", tables) {
		var rows []struct {
			change.TableName
			Next uint64 `db:"next"`
		}
		if err := conn.SelectContext(ctx, &rows, query+condition); err != nil {
			return nil, err
		}
		for _, row := range rows {
			counters[row.TableName] = row.Next
		}
	}
	_, err := conn.ExecContext(ctx, "/*!80003 SET information_schema_stats_expiry = DEFAULT */")
	return counters, err
}

// Raise alters the tables whose counter is lower than given. It lowers none, and is safe to repeat.
func Raise(ctx context.Context, db *sqlx.DB, least Counters) error {
	tables := slices.SortedFunc(maps.Keys(least), change.TableName.Compare)
	present, err := Read(ctx, db, tables)
	if err != nil {
		return err
	}
	var scripts [][]string
	for _, table := range tables {
		// MySQL 8 may show no counter for a table that has never had a row.
		if max(present[table], 1) < least[table] {
			alter := fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", table.Quoted(), least[table])
			scripts = append(scripts, []string{alter})
		}
	}
	return mysqlconn.RunScripts(ctx, db, scripts)
}
