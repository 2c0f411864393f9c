package mysql

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/twoway"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/rowimage"
	"github.com/freedoor/freedoor/internal/sink/sqlerr"
)

// Hurry saves a round trip, except in a two-way pair, whose writers read what they have written.
func (t *tx) Hurry() { t.hurried = t.conflicts == nil }

// Apply writes live changes. The notes of a two-way pair are handled in their place among them.
func (t *tx) Apply(ctx context.Context, changes []change.Change) ([]sink.Refetch, error) {
	t.rows.Refetches = nil
	if err := t.merges.refetchShared(ctx, t.rows, changes); err != nil {
		return nil, err
	}
	for t.conflicts != nil {
		note := slices.IndexFunc(changes, twoway.IsNote)
		if note < 0 {
			break
		}
		if err := t.apply(ctx, changes[:note]); err != nil {
			return t.rows.Refetches, t.dropFullText(ctx, err)
		}
		if err := t.conflicts.HandleNote(ctx, changes[note]); err != nil {
			return nil, sqlerr.Classify(err)
		}
		changes = changes[note+1:]
	}
	err := t.apply(ctx, changes)
	return t.rows.Refetches, t.dropFullText(ctx, err)
}

// apply merges all that it can. A change that must be an UPDATE is written by itself, in its place.
func (t *tx) apply(ctx context.Context, changes []change.Change) error {
	all := len(changes)
	hurried := t.hurried && all > 0
	t.hurried = false
	changes, err := t.skipRefusedTables(ctx, changes)
	if err != nil {
		return err
	}
	changes, err = t.applyUnmergeable(ctx, changes)
	if err != nil {
		return err
	}
	var p *plan.Plan
	start := 0
	for i, c := range changes {
		if p == nil || p.Source != c.Table {
			p = t.plans.Of(c.Table)
		}
		// A partial row needs an UPDATE, and so does a new key for a row with columns of the target's own.
		if c.After == nil || c.After.Whole() && (!p.OwnColumns || !c.Rekeys()) {
			continue
		}
		if err := t.bisector.write(ctx, changes[start:i], t.mirror.writeMerged, nil); err != nil {
			return err
		}
		if err := t.bisector.write(ctx, changes[i:i+1], t.mirror.writeAlone, nil); err != nil {
			return err
		}
		start = i + 1
	}
	if hurried && start == 0 && len(changes) == all { // so no handler has been called
		t.bisector.attempts.postponeNext()
	}
	return t.bisector.write(ctx, changes[start:], t.mirror.writeMerged, nil)
}

// skipRefusedTables rejects the changes to tables that can take no rows, and returns the others.
func (t *tx) skipRefusedTables(ctx context.Context, changes []change.Change) ([]change.Change, error) {
	refusals := map[*change.Table]error{}
	rejected := false
	for i, c := range changes {
		refusal, known := refusals[c.Table]
		if !known {
			_, refusal = t.use(ctx, c.Table)
			refusals[c.Table] = refusal
		}
		if refusal != nil {
			if err := t.bisector.reject(changes[i:i+1], refusal); err != nil {
				return nil, err
			}
			rejected = true
		}
	}
	if !rejected {
		return changes, nil
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c change.Change) bool { return refusals[c.Table] != nil }), nil
}

// applyUnmergeable writes the changes to tables that must see each change, table by table, and returns the others.
func (t *tx) applyUnmergeable(ctx context.Context, changes []change.Change) (rest []change.Change, err error) {
	var order []*change.Table
	byTable := map[*change.Table][]change.Change{}
	for i, c := range changes {
		if i > 0 && c.Table == changes[i-1].Table {
			continue
		}
		_, seen := byTable[c.Table]
		if !seen && t.writerOf(t.plans.Of(c.Table), rowimage.Live, nil) != nil {
			order = append(order, c.Table)
			byTable[c.Table] = nil
		}
	}
	if len(order) == 0 {
		return changes, nil
	}
	for _, c := range changes {
		if own, unmergeable := byTable[c.Table]; unmergeable {
			byTable[c.Table] = append(own, c)
		} else {
			rest = append(rest, c)
		}
	}
	for _, table := range order {
		write := t.writerOf(t.plans.Of(table), rowimage.Live, nil)
		if err := t.bisector.write(ctx, byTable[table], write, nil); err != nil {
			return nil, err
		}
	}
	return rest, nil
}
