package mysql

import (
	"context"
	"fmt"
	"math"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/sqlerr"
	"github.com/freedoor/freedoor/internal/source/cascade"
)

// Children reads through the transaction, which sees its own writes.
func (t *tx) Children(ctx context.Context, of change.Reference, columns []int, limit int) ([]change.Row, error) {
	p, err := t.use(ctx, of.Table)
	if err != nil {
		return nil, err
	}
	if err := t.rows.Tx.Flush(ctx); err != nil {
		return nil, sqlerr.Classify(err)
	}
	if p.ComparesOtherwise(of.Columns) { // it would not find the rows that the source found
		return nil, cascade.ErrRejected
	}
	if p.Multiset != nil {
		return keylessChildren(ctx, t.rows.Tx.Conn(), p, of, limit)
	}
	var current string
	if p.Mode == route.History {
		current = plan.CurrentSQL
	}
	projection := plan.ProjectBy(of.Table, of.Columns, columns)
	reader := lookup.ByAnyIndex(projection.Table, p.Target, plan.ShardFilter(p.Mapping), current)
	var rows []change.Row
	for list := range reader.Lists(of.Values) {
		condition := fmt.Sprintf("%s LIMIT %d", reader.In(list...), limit-len(rows))
		found, _, err := reader.Rows(ctx, t.rows.Tx.Conn(), condition, math.MaxInt)
		if err != nil {
			return nil, sqlerr.Classify(err)
		}
		for _, values := range found {
			rows = append(rows, projection.Expand(values))
		}
		if len(rows) == limit {
			break
		}
	}
	return rows, nil
}
