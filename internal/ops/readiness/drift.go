package readiness

import "github.com/freedoor/freedoor/internal/fault"

// checkDrift wants no table in which a spot check has found a difference.
func checkDrift(f *facts, r *Result) {
	for _, t := range f.Drifted {
		r.fail(fault.Textf("%s has drifted: %s", t.Table, t.Message), fault.Textf("%s", t.Cure))
	}
}
