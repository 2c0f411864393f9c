// Package drift notices what somebody does to a target table while a stream writes to it: a new trigger,
// a column that now rounds, a DROP. It changes no plan, since a transaction may be using that. It ends the
// session instead, and the next one plans again.
//
// A commit that checks for triggers keeps them from taking effect at all: see Monitor.BeforeCommit.
// Monitor.Review finds the rest, and orders a resync where rows may be wrong.
package drift

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
)

// ownChangeTime is how long a table may differ from its plan because our own schema change is about to replace that.
const ownChangeTime = 2 * time.Second

// Config is what a Monitor needs.
type Config struct {
	Target *sqltx.Target
	Plans  *plan.Cache
	// Resync orders the repair of a source table, or of all for the zero name.
	Resync func(ctx context.Context, cause string, table change.TableName) error
	// Follows reports whether the stream still has a source table.
	Follows func(change.TableName) bool
	// TwoWay says that a table which is dropped on the target will be dropped on the source too.
	TwoWay bool
}

// Monitor watches one session's target tables. It is safe for concurrent use.
type Monitor struct {
	config Config
	used   usedPlans
	// reviewing lets one review run at a time, so that none ends while another still has some of the plans.
	reviewing *semaphore.Weighted
}

// New does no I/O.
func New(config Config) *Monitor {
	return &Monitor{config: config, reviewing: semaphore.NewWeighted(1)}
}

// BeforeCommit notes a transaction's plans, and returns the tables whose triggers its commit is to check.
func (m *Monitor) BeforeCommit(plans []*plan.Plan) ([]change.TableName, error) {
	if err := m.config.Target.Failure(); err != nil {
		return nil, err
	}
	return m.used.noteCommit(plans), nil
}

// NoteRollback has a transaction's tables reviewed, since it may have failed because one of them has changed.
func (m *Monitor) NoteRollback(plans []*plan.Plan) { m.used.noteRollback(plans) }

// Review looks again at the tables that have been written to since it last did. It returns an error
// only if one has changed so that the session must end. If it cannot tell, the next call looks again.
func (m *Monitor) Review(ctx context.Context) error {
	_, _ = m.reviewUsed(ctx)
	return m.config.Target.Failure()
}

// Unchanged is a review that also looks whether the other tables still exist. It is false
// while a change is suspected, and from when one is certain until the session ends.
func (m *Monitor) Unchanged(ctx context.Context) (bool, error) {
	idle := func(p *plan.Plan) bool { return p.Refusal != nil || !m.isCurrent(p) }
	plans := slices.DeleteFunc(m.config.Plans.All(), idle)
	names := make([]change.TableName, len(plans))
	for i, p := range plans {
		names[i] = p.Into
	}
	exists, err := lookup.Existing(ctx, m.config.Target.DB, m.config.Target.Server(), names)
	if err != nil {
		return false, err
	}
	missing := slices.DeleteFunc(plans, func(p *plan.Plan) bool { return exists(p.Into) })
	m.used.note(usage{}, missing...)
	return m.reviewUsed(ctx)
}

// isCurrent is false for the plan of a table that the source has since altered, renamed or dropped.
func (m *Monitor) isCurrent(p *plan.Plan) bool {
	return m.config.Plans.Of(p.Source) == p && m.config.Follows(p.Source.Name)
}

func (m *Monitor) reviewUsed(ctx context.Context) (unchanged bool, err error) {
	if err := m.reviewing.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer m.reviewing.Release(1)
	used := m.used.take()
	maps.DeleteFunc(used, func(p *plan.Plan, _ usage) bool { return !m.isCurrent(p) })
	if err := m.review(ctx, used); err != nil {
		for p, u := range used {
			m.used.note(u, p)
		}
		return false, err
	}
	return !m.used.anySuspected() && m.config.Target.Failure() == nil, nil
}

func (m *Monitor) review(ctx context.Context, used map[*plan.Plan]usage) error {
	if len(used) == 0 {
		return nil
	}
	plans := slices.Collect(maps.Keys(used))
	mappings := make([]sink.Mapping, len(plans))
	for i, p := range plans {
		mappings[i] = p.Mapping
	}
	targets, err := m.config.Plans.Load(ctx, mappings)
	if err != nil {
		return err
	}
	for _, p := range plans {
		if err := m.reviewTable(ctx, p, used[p], targets[p.Into]); err != nil {
			return err
		}
	}
	return nil
}

func (m *Monitor) reviewTable(ctx context.Context, p *plan.Plan, u usage, now plan.TargetTable) error {
	missing := now.Table == nil
	switch {
	case !missing && plan.CheckTriggers(p.Mapping, now.Triggers) != nil:
		if u.unchecked { // the trigger may have written to any table
			if err := m.config.Resync(ctx, "a new trigger on the target", change.TableName{}); err != nil {
				return err
			}
		}
		m.config.Target.Fail(fmt.Errorf("the target's table %s has a new trigger", p.Into))
	case missing && m.config.TwoWay: // the other pipeline is about to bring that to the source
	case !missing && !m.config.Plans.Build(p.Mapping, now).RisksMore(p): // the plan is still good
	case u.differedAt.IsZero() || time.Since(u.differedAt) < ownChangeTime:
		m.used.note(usage{differedAt: cmp.Or(u.differedAt, time.Now())}, p)
	case missing:
		m.config.Target.Fail(fmt.Errorf("the target's table %s is gone", p.Into))
	default:
		if err := m.config.Resync(ctx, "a column that was changed on the target", p.Source.Name); err != nil {
			return err
		}
		m.config.Target.Fail(fmt.Errorf("the target's table %s has been altered", p.Into))
	}
	return nil
}
