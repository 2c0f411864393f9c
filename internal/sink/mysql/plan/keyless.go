package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
)

// verifyCopies is Verify for a table without a key. Each row must have an exact copy. No loss can be allowed,
// since a later change would not find a row that was rounded.
func (r *ReadBack) verifyCopies(
	ctx context.Context, conn sqlx.QueryerContext, rows []change.Row, verbatim *Verbatim,
) error {
	p := r.plan
	risky := slices.Sorted(maps.Keys(r.risks))
	rows = slices.DeleteFunc(slices.Clone(rows), func(row change.Row) bool { return !row.Whole() })
	for _, i := range risky { // an earlier copy that is exact would hide one that was rounded
		rounded := func(row change.Row) bool { return p.exceedsDigits(row, i) && !verbatim.copies(row, i) }
		if slices.ContainsFunc(rows, rounded) {
			return r.lossIn(i)
		}
	}
	counts, err := p.Multiset.Comparing(risky).Count(ctx, conn, rows, true)
	lost := slices.Index(counts, 0)
	if lost < 0 {
		return err
	}
	for _, i := range risky {
		column := p.Shared.Columns[i]
		column.Generated = false
		alone := multiset.New(&change.Table{Columns: []change.Column{column}}, p.Target, ShardFilter(p.Mapping))
		counts, err := alone.WithDigits(p.floatDigits).Count(ctx, conn, []change.Row{rows[lost][i : i+1]}, true)
		if err != nil {
			return err
		}
		if counts[0] == 0 {
			return r.lossIn(i)
		}
	}
	return r.lossIn(risky[len(risky)-1]) // other rows have each of its values
}

func (t TargetTable) isVirtual(column string) bool {
	g, generated := t.generated[column]
	return generated && !g.stored
}

// MayHaveVariants reports whether a table without a key may compute other values for one copy of a row than for
// another. An earlier copy that is exact would then hide a wrong one from Verify.
func (r *ReadBack) MayHaveVariants() bool {
	return r != nil && r.plan.Multiset != nil && len(r.generated()) > 0
}

func (r *ReadBack) generated() []int {
	ordinary := func(i int) bool { return !r.plan.Shared.Columns[i].Generated }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.risks)), ordinary)
}

// WatchVariants comes before rows are written. Afterwards, check returns a sqlerr.DataLoss if more of their copies
// have other generated values than before. It is nil if Verify is enough.
func (r *ReadBack) WatchVariants(
	ctx context.Context, conn sqlx.QueryerContext, rows []change.Row,
) (check func() error, _ error) {
	rows = slices.DeleteFunc(r.AtRisk(rows), func(row change.Row) bool { return !row.Whole() })
	all, before, err := r.countVariants(ctx, conn, rows)
	if all == 0 || err != nil {
		return nil, err
	}
	return func() error {
		_, after, err := r.countVariants(ctx, conn, rows)
		if err == nil && after > before {
			return r.lossIn(r.generated()[0])
		}
		return err
	}, nil
}

// countVariants returns how many copies some rows have, and how many of those have other generated values.
func (r *ReadBack) countVariants(
	ctx context.Context, conn sqlx.QueryerContext, rows []change.Row,
) (all, others int64, _ error) {
	copies, err := r.plan.Multiset.Count(ctx, conn, rows, true)
	if err != nil || !slices.ContainsFunc(copies, func(n int64) bool { return n > 0 }) {
		return 0, 0, err
	}
	exact, err := r.plan.Multiset.Comparing(r.generated()).Count(ctx, conn, rows, true)
	for i, n := range exact {
		all += copies[i]
		others += copies[i] - n
	}
	return all, others, err
}
