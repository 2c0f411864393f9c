package plan

import (
	"context"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink"
)

// TargetTable is a target table's definition, with what else it does to the rows that it is given.
// Its zero value is a missing table.
type TargetTable struct {
	Table    *change.Table
	Triggers []string

	// floatDigits has each FLOAT(M,D) and DOUBLE(M,D) column.
	floatDigits map[string]sqlvalue.Digits
	generated   map[string]generation
	// sourceOffset is that of the source's default time zone. It is read only if the table dependsOnZone.
	sourceOffset time.Duration
	// fromMariaDB is read with it.
	fromMariaDB bool
}

// TargetTables are by the name that a mapping's Into gives.
type TargetTables map[change.TableName]TargetTable

// generation is how a generated column gets its value.
type generation struct {
	expression string
	stored     bool
}

// LoadTargets returns the definitions of those of the tables' targets that exist.
func LoadTargets(
	ctx context.Context, db sqlx.QueryerContext, tables []sink.Mapping,
) (map[change.TableName]*change.Table, error) {
	server, err := mysqlconn.Describe(ctx, db)
	if err != nil {
		return nil, err
	}
	stored := map[change.TableName]change.TableName{}
	var names []change.TableName
	for _, m := range tables {
		if _, seen := stored[m.Into]; !seen {
			stored[m.Into] = server.Stores(m.Into)
			names = append(names, stored[m.Into])
		}
	}
	loaded, err := catalog.Load(ctx, db, names)
	targets := map[change.TableName]*change.Table{}
	for name, as := range stored {
		if loaded[as] != nil {
			targets[name] = loaded[as]
		}
	}
	return targets, err
}

// storedTables are by the name that the server stores.
type storedTables map[change.TableName]*TargetTable

// loadDetails has an entry for each of the tables.
func loadDetails(ctx context.Context, db sqlx.QueryerContext, tables []*change.Table) (storedTables, error) {
	all := storedTables{}
	hasDetails := func(c change.Column) bool { return c.Generated || c.Kind() == change.Float }
	var names, detailed []change.TableName
	for _, table := range tables {
		all[table.Name] = &TargetTable{
			Table: table, floatDigits: map[string]sqlvalue.Digits{}, generated: map[string]generation{},
		}
		names = append(names, table.Name)
		if slices.ContainsFunc(table.Columns, hasDetails) {
			detailed = append(detailed, table.Name)
		}
	}
	triggers, err := LoadTriggers(ctx, db, names)
	if err != nil {
		return nil, err
	}
	for name, t := range all {
		t.Triggers = triggers[name]
	}
	for _, condition := range lookup.TableConditions("table_schema", "table_name", detailed) {
		if err := loadColumnDetails(ctx, db, condition, all); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func loadColumnDetails(ctx context.Context, db sqlx.QueryerContext, condition string, into storedTables) error {
	const query = "SELECT table_schema AS `schema`, table_name AS name, column_name AS column_name," +
		" IF(data_type IN ('float', 'double'), COALESCE(CAST(numeric_scale AS SIGNED), -1), -1) AS scale," +
		" COALESCE(CAST(numeric_precision AS SIGNED), 0) AS digits," +
		" COALESCE(generation_expression, '') AS expression," +
		" COALESCE(extra, '') LIKE '%STORED GENERATED%' AS is_stored" +
		" FROM information_schema.columns WHERE "
	var rows []struct {
		change.TableName
		Column     string `db:"column_name"`
		Scale      int    `db:"scale"`
		Precision  int    `db:"digits"`
		Expression string `db:"expression"`
		Stored     bool   `db:"is_stored"`
	}
	err := sqlx.SelectContext(ctx, db, &rows, query+condition)
	for _, row := range rows {
		t := into[row.TableName]
		if t == nil { // the server matched the name without regard to case
			continue
		}
		if row.Scale >= 0 {
			t.floatDigits[row.Column] = sqlvalue.Digits{Precision: row.Precision, Scale: row.Scale}
		}
		if row.Expression != "" {
			t.generated[row.Column] = generation{expression: row.Expression, stored: row.Stored}
		}
	}
	return err
}
