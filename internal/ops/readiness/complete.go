package readiness

import "github.com/freedoor/freedoor/internal/fault"

// checkComplete wants no table that is known to lack rows or changes. That includes those which are set aside.
func checkComplete(f *facts, r *Result) {
	for _, t := range f.Incomplete {
		r.fail(fault.Textf("%s is incomplete: %s", t.Table, t.Message), fault.Textf("%s", t.Cure))
	}
	for _, s := range f.sources {
		for _, gap := range s.gaps {
			r.warn(onServer(&s.server, gap.Message), onServer(&s.server, gap.Cure))
		}
	}
}
