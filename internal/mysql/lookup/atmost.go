package lookup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// Extent is the rows of a table that a walk goes through.
type Extent struct {
	Table change.TableName
	// Entries is nil if those are all its rows.
	Entries *IndexRange
}

func (e Extent) from() string {
	if e.Entries == nil {
		return " FROM " + e.Table.Quoted()
	}
	const byIndex = " FROM %s FORCE INDEX (%s) WHERE %s"
	return fmt.Sprintf(byIndex, e.Table.Quoted(), change.QuoteName(e.Entries.Index), e.Entries.Condition)
}

// CountUpTo counts the rows of all the extents, and stops at a limit. So its cost does not depend on their size.
func CountUpTo(ctx context.Context, db *sqlx.DB, extents []Extent, limit int64) (int64, error) {
	var total int64
	for some := range slices.Chunk(extents, tablesPerSurvey) {
		if total >= limit {
			break
		}
		rest := fmt.Sprint(" LIMIT ", limit-total)
		selects := make([]string, len(some))
		for i, extent := range some {
			selects[i] = "(SELECT 1" + extent.from() + rest + ")"
		}
		union := strings.Join(selects, " UNION ALL ")
		if len(some) > 1 {
			union += rest
		}
		var rows int64
		if err := db.GetContext(ctx, &rows, "SELECT COUNT(*) FROM ("+union+") counted"); err != nil {
			return 0, err
		}
		total += rows
	}
	return total, nil
}

// CountSmall counts the rows of those tables that have at most so many. It leaves out all the tables of a
// statement that the server refuses, or in which it meets a lock.
func CountSmall(
	ctx context.Context, db *sqlx.DB, tables []change.TableName, most int64,
) (map[change.TableName]int64, error) {
	const count = "SELECT %d AS place, COUNT(*) AS found FROM (SELECT 1 FROM %s LIMIT %d) counted"
	counts := map[change.TableName]int64{}
	for some := range slices.Chunk(tables, tablesPerSurvey) {
		selects := make([]string, len(some))
		for i, table := range some {
			selects[i] = fmt.Sprintf(count, i, table.Quoted(), most+1)
		}
		var rows []struct {
			Place int   `db:"place"`
			Found int64 `db:"found"`
		}
		err := db.SelectContext(ctx, &rows, strings.Join(selects, " UNION ALL "))
		if err != nil && !mysqlconn.Refused(err) && !mysqlconn.Contended(err) {
			return nil, err
		}
		for _, row := range rows {
			if row.Found <= most {
				counts[some[row.Place]] = row.Found
			}
		}
	}
	return counts, nil
}
