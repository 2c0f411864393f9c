package lookup

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
)

// Step returns the first part of a range that has n rows, and reports whether it
// had that many. If not, it returns the whole range. The server finds the end in
// its own order, so steps suit sparse, composite and collated keys alike.
func (t *Table) Step(
	ctx context.Context, q sqlx.QueryerContext, keys change.Range, n int,
) (step change.Range, full bool, err error) {
	mixed, err := t.directions(ctx, q)
	if err != nil {
		return keys, false, err
	}
	if mixed != nil {
		walk := mixedWalk{table: t, q: q, directions: *mixed, limit: t.Within(change.Range{UpTo: keys.UpTo})}
		end, err := walk.nth(ctx, keys.After, n)
		return change.Range{After: keys.After, UpTo: cmp.Or(end, keys.UpTo)}, end != nil, err
	}
	end, err := t.Keys(ctx, q, fmt.Sprintf("%s ORDER BY %s LIMIT 1 OFFSET %d", t.Within(keys), t.Columns(), n-1))
	if len(end) > 0 {
		keys.UpTo = end[0].Bound()
	}
	return keys, len(end) > 0, err
}

// Shorten prepares a range for a statement that reads its first n rows in key order. If the server would sort the
// whole range for that, it returns a Step instead, and reports whether that is full.
func (t *Table) Shorten(
	ctx context.Context, q sqlx.QueryerContext, keys change.Range, n int,
) (first change.Range, shortened bool, err error) {
	mixed, err := t.directions(ctx, q)
	if err != nil || mixed == nil {
		return keys, false, err
	}
	return t.Step(ctx, q, keys, n)
}

// Portion is about how much one read may hold.
type Portion struct {
	Rows, Bytes int
	// Expected is how many rows the whole range is thought to have, or 0.
	Expected int
}

// FirstRows reads the first portion of a range, in any order. rest is nil if that was all of it.
func (t *Table) FirstRows(
	ctx context.Context, q sqlx.QueryerContext, keys change.Range, most Portion,
) (rows []change.Row, size int, rest *change.Range, err error) {
	mixed, err := t.directions(ctx, q)
	if err != nil {
		return nil, 0, nil, err
	}
	order := " ORDER BY " + t.Columns()
	if mixed != nil {
		if most.Expected == 0 || most.Expected >= most.Rows {
			return t.firstStep(ctx, q, keys, most)
		}
		order = ""
	}
	rows, size, err = t.Rows(ctx, q, fmt.Sprintf("%s%s LIMIT %d", t.Within(keys), order, most.Rows), most.Bytes)
	switch {
	case err != nil || len(rows) < most.Rows && size <= most.Bytes:
		return rows, size, nil, err
	case mixed != nil:
		return t.firstStep(ctx, q, keys, most)
	default:
		return rows, size, restAfter(keys, t.as.KeyOf(rows[len(rows)-1]).Bound()), nil
	}
}

// firstStep is FirstRows without an order, since a server may have no room to sort wide rows. It reads a whole step.
func (t *Table) firstStep(
	ctx context.Context, q sqlx.QueryerContext, keys change.Range, most Portion,
) (rows []change.Row, size int, rest *change.Range, err error) {
	for {
		step, full, err := t.Step(ctx, q, keys, most.Rows)
		if err != nil {
			return nil, 0, nil, err
		}
		if most.Rows == 1 {
			most.Bytes = math.MaxInt
		}
		rows, size, err = t.Rows(ctx, q, t.Within(step), most.Bytes)
		switch {
		case err == nil && size > most.Bytes: // cut short
			most.Rows = max(min(len(rows), most.Rows)/2, 1)
		case err == nil && full:
			return rows, size, restAfter(keys, step.UpTo), nil
		default:
			return rows, size, nil, err
		}
	}
}

func restAfter(keys change.Range, last *[]byte) *change.Range {
	if keys.UpTo != nil && bytes.Equal(*last, *keys.UpTo) {
		return nil
	}
	return &change.Range{After: last, UpTo: keys.UpTo}
}

// Cut divides a range at random keys, into slices of n rows on average. Unlike
// Steps, they all cost one statement.
func (t *Table) Cut(ctx context.Context, q sqlx.QueryerContext, keys change.Range, n int) ([]change.Range, error) {
	ends, err := t.Keys(ctx, q, fmt.Sprintf("%s AND RAND()<%g ORDER BY %s", t.Within(keys), 1/float64(n), t.Columns()))
	var slices []change.Range
	for _, end := range ends {
		slices = append(slices, change.Range{After: keys.After, UpTo: end.Bound()})
		keys.After = end.Bound()
	}
	return append(slices, keys), err
}

// Last returns the highest key as a bound, or nil if there are no rows.
func (t *Table) Last(ctx context.Context, q sqlx.QueryerContext) (*[]byte, error) {
	mixed, err := t.directions(ctx, q)
	if err != nil {
		return nil, err
	}
	if mixed != nil {
		return mixedWalk{table: t, q: q, directions: *mixed, limit: "TRUE", fromEnd: true}.nth(ctx, nil, 1)
	}
	last, err := t.Keys(ctx, q, "TRUE ORDER BY "+t.Order(" DESC")+" LIMIT 1")
	if len(last) == 0 {
		return nil, err
	}
	return last[0].Bound(), err
}

// Count counts the rows that meet a condition.
func (t *Table) Count(ctx context.Context, q sqlx.QueryerContext, condition string) (n int, err error) {
	err = sqlx.GetContext(ctx, q, &n, "SELECT COUNT(*)"+t.From(condition))
	return n, err
}
