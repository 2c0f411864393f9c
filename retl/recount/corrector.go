package recount

import (
	"cmp"
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
	"github.com/freedoor/freedoor/internal/sink"
)

// corrector finds the differences among a step's rows, and writes what the order allows.
type corrector struct {
	recount     Recount
	deletesLeft int64
}

// stepResult is a Step with what the pass must know.
type stepResult struct {
	Step
	// groups is how many the step has taken, and again has those of them that need another pass.
	groups int
	again  []multiset.Sum
}

// recoverTypes readies the rows that are likely to be written. It is slow, so it comes before the hold.
func (c *corrector) recoverTypes(ctx context.Context, groups []multiset.Group) error {
	if !c.recount.Order.Writes {
		return nil
	}
	var rows []change.Row
	var parts []*multiset.Group
	for i := range groups {
		for _, part := range groups[i].Parts() {
			if lacksUntyped(part) {
				rows = append(rows, part.Row)
				parts = append(parts, part)
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	typed, err := c.recount.Stream.RecoverTypes(ctx, rows)
	for n, row := range typed {
		if row != nil {
			parts[n].Row = row
			parts[n].Untyped = false
		}
	}
	return err
}

func lacksUntyped(g *multiset.Group) bool { return g.Untyped && g.Source > g.Target }

// step runs while no live change can reach the groups' rows. changes has an entry for each group.
func (c *corrector) step(ctx context.Context, groups []multiset.Group, changes []*rowChanges) (stepResult, error) {
	order := c.recount.Order
	if err := c.bringUpToDate(ctx, groups, changes); err != nil {
		return stepResult{}, err
	}
	result := stepResult{groups: len(groups)}
	for i := range groups {
		g := &groups[i]
		cannotWrite := order.Writes && slices.ContainsFunc(g.Parts(), lacksUntyped)
		// Changes are counted by row, and do not tell which of its variants they took.
		unsure := changes[i] != nil && (changes[i].unsure || g.Variants != nil)
		if unsure || g.Source < 0 || cannotWrite {
			result.again = append(result.again, g.Sum)
			continue
		}
		result.Rows += g.Source
		found := Differences(g)
		if g.Source > 0 || !order.OnlyDoubles {
			result.Corrected = append(result.Corrected, c.allowed(found)...)
		}
		if order.IgnoresExtra {
			found = slices.DeleteFunc(found, func(d Difference) bool { return d.Missing < 0 })
		}
		result.Found = append(result.Found, found...)
	}
	if err := c.keepDeleted(ctx, result.Corrected); err != nil {
		return stepResult{}, err
	}
	return result, c.write(ctx, result.Corrected)
}

// bringUpToDate gives the groups that have changed since the scans the counts of this moment.
func (c *corrector) bringUpToDate(ctx context.Context, groups []multiset.Group, changes []*rowChanges) error {
	var rows []change.Row
	var indexes []int
	for i, changed := range changes {
		if changed != nil && !changed.unsure {
			groups[i].Source += changed.added
			rows = append(rows, groups[i].Row)
			indexes = append(indexes, i)
		}
	}
	if len(rows) == 0 || c.recount.Target == nil {
		return nil
	}
	counts, err := c.recount.Target.Count(ctx, rows, c.recount.LooseJSON)
	for n, count := range counts {
		groups[indexes[n]].Target = count
	}
	return err
}

// Differences returns those of one row, which has several only if it has variants. The extra ones come first.
func Differences(g *multiset.Group) (found []Difference) {
	for _, part := range g.Parts() {
		if part.Source != part.Target {
			missing := part.Source - part.Target
			found = append(found, Difference{Sum: part.Sum, Variant: part.Variant, Row: part.Row, Missing: missing})
		}
	}
	slices.SortFunc(found, func(a, b Difference) int { return cmp.Compare(a.Missing, b.Missing) })
	return found
}

// allowed returns the corrections of one row that the order allows. An extra variant that stays takes the place of
// a missing one, or each job would add another copy where the target computes other values.
func (c *corrector) allowed(found []Difference) (corrections []Difference) {
	var staying int64
	for _, d := range found {
		if d.Missing < 0 {
			deleted := min(-d.Missing, c.deletesLeft)
			c.deletesLeft -= deleted
			staying += -d.Missing - deleted
			d.Missing = -deleted
		} else {
			replaced := min(d.Missing, staying)
			staying -= replaced
			d.Missing -= replaced
		}
		if d.Missing < 0 || d.Missing > 0 && c.recount.Order.Writes {
			corrections = append(corrections, d)
		}
	}
	return corrections
}

func (c *corrector) keepDeleted(ctx context.Context, corrections []Difference) error {
	var rows []change.Row
	for _, d := range corrections {
		if d.Missing < 0 {
			rows = append(rows, d.Row)
		}
	}
	if len(rows) == 0 || c.recount.Order.KeepDeleted == nil {
		return nil
	}
	return c.recount.Order.KeepDeleted(ctx, c.recount.Target.Locate(rows))
}

// write takes several transactions if some rows have very many copies.
func (c *corrector) write(ctx context.Context, corrections []Difference) error {
	empty := sink.SnapshotRows{Table: c.recount.Order.Table, Backfill: c.recount.Order.IgnoresExtra}
	batch := empty
	var rows, size int
	for _, d := range corrections {
		list := &batch.Rows
		if d.Missing < 0 {
			list = &batch.Surplus
		}
		for range max(d.Missing, -d.Missing) {
			*list = append(*list, d.Row)
			rows++
			size += d.Row.Size()
			if rows < 2*stepRows && size < 2*stepBytes {
				continue
			}
			if err := c.recount.Stream.Write(ctx, batch); err != nil {
				return err
			}
			batch, rows, size = empty, 0, 0
		}
	}
	if rows == 0 {
		return nil
	}
	return c.recount.Stream.Write(ctx, batch)
}
