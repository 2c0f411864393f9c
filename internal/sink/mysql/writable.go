package mysql

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
)

// writable is all that a plan for writing needs to know of a target table. Its zero value is a missing table.
type writable struct {
	table *change.Table
	traits
	// sourceOffset is that of the source's default time zone. It is read only for a table that is zoned.
	sourceOffset time.Duration
}

// loadWritable has an entry for each of the tables' targets that exists.
func (s *Sink) loadWritable(ctx context.Context, tables []sink.Mapping) (map[change.TableName]writable, error) {
	targets, err := LoadTargets(ctx, s.db, tables)
	if err != nil {
		return nil, err
	}
	return s.withTraits(ctx, targets)
}

func (s *Sink) withTraits(ctx context.Context, targets map[change.TableName]*change.Table) (map[change.TableName]writable, error) {
	traits, err := loadTraits(ctx, s.db, slices.Collect(maps.Values(targets)))
	if err != nil {
		return nil, err
	}
	all := map[change.TableName]writable{}
	for into, table := range targets {
		w := writable{table: table, traits: *traits[table.Name]}
		if w.zoned() {
			if w.sourceOffset, err = defaultOffset(ctx, s.Creator.Source); err != nil {
				return nil, err
			}
		}
		all[into] = w
	}
	return all, nil
}

// guardedPlan returns a plan for writing, with the guards that its target needs.
func (s *Sink) guardedPlan(m sink.Mapping, target writable) *plan {
	plan := newPlan
	if s.Channel.On() {
		plan = newTwoWayPlan
	}
	p := plan(m, target.table)
	if p.refusal != nil {
		return p
	}
	p.refusal = CheckTriggers(m, target.triggers)
	p.floatScales = target.floatScales
	p.exactness = p.planExactness(target)
	if target.zoned() {
		p.zones = p.planZones(target.sourceOffset)
	}
	return p
}
