package readiness

import "github.com/freedoor/freedoor/internal/fault"

// checkRunning wants every stream at work, and the servers readable. Without that the later checks are skipped.
func checkRunning(f *facts, r *Result) {
	for _, s := range f.Sources {
		switch {
		case s.State == "paused":
			r.fail(fault.Textf("the source %s is paused", s.Name), fault.Textf("run %s", f.command("resume")))
		case s.State != "running" || s.DB == nil:
			r.fail(fault.Textf("the source %s is not running (%s)", s.Name, joinNonEmpty(s.State, s.Error)),
				fault.Textf("see `freedoor status`, and check again when it is running"))
		}
	}
	if f.readErr != nil {
		r.fail(fault.Textf("the servers could not be read: %s", f.readErr),
			fault.Textf("run `freedoor doctor`, and check again"))
	}
}

func joinNonEmpty(state, reason string) string {
	if reason == "" {
		return state
	}
	return state + ": " + reason
}
