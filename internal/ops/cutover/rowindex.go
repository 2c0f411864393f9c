package cutover

import (
	"context"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// hashColumn is what freedoor has added to the copy of a table without a key. The original has no place for it, so it
// must be gone before the copy's rows flow back.
type hashColumn struct {
	table change.TableName
	name  string
}

// takeHashColumns removes those columns from the definitions of the new side's tables, and returns them.
func (a *attempt) takeHashColumns(tables []*change.Table) (columns []hashColumn) {
	// An original that is itself a copy has such a column too.
	inOriginals := map[string]bool{"": true}
	for original := range a.definitions {
		inOriginals[multiset.HashColumn(original)] = true
	}
	for _, table := range tables {
		name := multiset.HashColumn(table)
		if inOriginals[name] {
			continue
		}
		table.Columns = slices.DeleteFunc(table.Columns, func(c change.Column) bool { return c.Name == name })
		columns = append(columns, hashColumn{table: beforeOpening(a.planned, table.Name), name: name})
	}
	return columns
}

// dropHashColumns drops each index in a statement of its own, since a server may otherwise copy the table.
func (a *attempt) dropHashColumns(ctx context.Context) error {
	for _, column := range a.hashColumns {
		for _, part := range []string{"KEY " + multiset.IndexName, "COLUMN " + change.QuoteName(column.name)} {
			statement := "ALTER TABLE " + column.table.Quoted() + " DROP " + part
			err := a.sides.new.execLocking(ctx, statement, []change.TableName{column.table})
			if err != nil && mysqlconn.Number(err) != gomysql.ER_CANT_DROP_FIELD_OR_KEY {
				return err
			}
		}
	}
	return nil
}
