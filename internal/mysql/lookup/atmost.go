package lookup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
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
