package plan

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
)

// CacheConfig is what a Cache needs.
type CacheConfig struct {
	Target *sqlx.DB
	// Source returns the connection to the source, which is asked for its time zone.
	Source func() *sqlx.DB
	// TwoWay makes plans for a side of a two-way pair.
	TwoWay bool
	Log    *slog.Logger
}

// Cache makes and keeps a session's plans for writing. It is safe for concurrent use.
type Cache struct {
	config CacheConfig
	plans  sink.Plans[*Plan]
}

// NewCache does no I/O.
func NewCache(config CacheConfig) *Cache { return &Cache{config: config} }

// Of returns a definition's plan, or nil.
func (c *Cache) Of(table *change.Table) *Plan { return c.plans.Of(table) }

// Named returns the plan of a source table's first definition, or nil.
func (c *Cache) Named(name change.TableName) *Plan { return c.plans.Named(name) }

// All returns the plans, in no order.
func (c *Cache) All() []*Plan { return c.plans.All() }

// Refusal returns why one of a source table's targets could take no rows when it was last planned, or nil.
func (c *Cache) Refusal(name change.TableName) error {
	for _, p := range c.plans.AllNamed(name) {
		if p.Refusal != nil {
			return p.Refusal
		}
	}
	return nil
}

// Empty reports whether Replace has yet to be called.
func (c *Cache) Empty() bool { return c.plans.Empty() }

// Replace forgets the earlier definitions of some tables, and plans for the new ones.
// refusals say why targets could not be created.
func (c *Cache) Replace(tables []sink.Mapping, targets TargetTables, refusals map[change.TableName]error) {
	c.plans.Replace(tables, func(m sink.Mapping) *Plan {
		p := &Plan{Mapping: m, Refusal: refusals[m.Into]}
		if p.Refusal == nil {
			p = c.Build(m, targets[m.Into])
			c.warnOfLackingColumns(p)
		}
		return p
	})
}

// Ready returns a plan by which rows can be written. Before it returns a
// plan's refusal, it looks whether a DBA has cured the target since.
func (c *Cache) Ready(ctx context.Context, table *change.Table) (*Plan, error) {
	p := c.Of(table)
	if p == nil {
		return nil, sink.Unprepared(table)
	}
	if p.Refusal == nil {
		return p, nil
	}
	return c.Replan(ctx, p)
}

// Replan replaces a plan with one for what the target has now.
func (c *Cache) Replan(ctx context.Context, p *Plan) (*Plan, error) {
	targets, err := c.Load(ctx, []sink.Mapping{p.Mapping})
	if err != nil {
		return nil, err
	}
	if targets[p.Into].Table == nil {
		return nil, cmp.Or(p.Refusal, Check(p.Mapping, nil))
	}
	p = c.Build(p.Mapping, targets[p.Into])
	c.warnOfLackingColumns(p)
	c.plans.Revise(p.Source, p)
	return p, p.Refusal
}

// Build returns a plan for writing, with the checks that its target needs. It does not keep it.
func (c *Cache) Build(m sink.Mapping, target TargetTable) *Plan {
	newPlan := New
	if c.config.TwoWay {
		newPlan = newTwoWay
	}
	p := newPlan(m, target.Table)
	if p.Refusal != nil {
		return p
	}
	p.Refusal = CheckTriggers(m, target.Triggers)
	p.setDigits(target.floatDigits)
	if p.Multiset != nil {
		p.Multiset = p.Multiset.Preferring(target.isVirtual)
		p.VagueDeletes = target.fromMariaDB
	}
	p.ReadBack = newReadBack(p, target, target.riskOf)
	if p.allowsLaxMode() {
		p.LaxReadBack = sync.OnceValue(func() *ReadBack { return newReadBack(p, target, target.laxRiskOf) })
	}
	if target.dependsOnZone() {
		p.Zones = zonesToTry(p.Stored, target.sourceOffset)
	}
	return p
}

func (c *Cache) warnOfLackingColumns(p *Plan) {
	const message = "the target lacks some of the table's columns, which are left out until the two sides agree"
	if p.Refusal == nil && p.Shared != p.Source {
		c.config.Log.Warn(message, "table", p.Source.Name)
	}
}

// Load reads those of the tables' targets that exist.
func (c *Cache) Load(ctx context.Context, tables []sink.Mapping) (TargetTables, error) {
	definitions, err := LoadTargets(ctx, c.config.Target, tables)
	if err != nil {
		return nil, err
	}
	return c.LoadDetails(ctx, definitions)
}

// LoadDetails is Load for a caller that has the result of LoadTargets.
func (c *Cache) LoadDetails(ctx context.Context, definitions map[change.TableName]*change.Table) (TargetTables, error) {
	details, err := loadDetails(ctx, c.config.Target, slices.Collect(maps.Values(definitions)))
	if err != nil {
		return nil, err
	}
	targets := TargetTables{}
	for into, table := range definitions {
		target := *details[table.Name]
		if target.dependsOnZone() {
			target.sourceOffset, err = DefaultOffset(ctx, c.config.Source())
			if err != nil {
				return nil, err
			}
			const isMariaDB = "SELECT VERSION() LIKE '%MariaDB%'"
			if err := c.config.Source().GetContext(ctx, &target.fromMariaDB, isMariaDB); err != nil {
				return nil, err
			}
		}
		targets[into] = target
	}
	return targets, nil
}
