package doctor

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/grants"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
)

// checkTriggers finds the target's tables that have triggers, and those whose triggers the user cannot see. A table
// that came from a dump has its source's, so not seeing them keeps a stream from a first start. It is only a warning
// for a table that we create, which has none, and for a stream that has been running with these grants.
func (t streamCheck) checkTriggers(
	ctx context.Context, mappings []sink.Mapping, existing map[change.TableName]*change.Table,
) {
	mappings = slices.DeleteFunc(slices.Clone(mappings), func(m sink.Mapping) bool {
		return m.Allow.Has(route.AllowTriggers)
	})
	var names []change.TableName
	for _, m := range mappings {
		names = append(names, t.target.variables.Stores(m.Into))
	}
	triggers, err := plan.LoadTriggers(ctx, t.target.db, names)
	if t.out.failed(err) {
		return
	}
	// No statement can probe for that privilege without locking a table.
	held, err := grants.Show(ctx, t.target.db, "")
	if t.out.failed(err) {
		return
	}
	for i, m := range mappings {
		if t.out.failed(plan.CheckTriggers(m, triggers[names[i]])) || held.Has("TRIGGER", names[i]) {
			continue
		}
		level := Warning
		if existing[m.Into] != nil && !t.resumes {
			level = Failure
		}
		const orAllow = "\n-- or, if they may fire on copied rows, set allow: [triggers] (--allow triggers)"
		t.target.out.add(level, t.target.grant("TRIGGER", m.Into.Schema)+orAllow,
			"the user lacks TRIGGER in %s, without which it cannot see whether its tables have triggers", m.Into.Schema)
	}
}
