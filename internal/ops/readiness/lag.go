package readiness

import (
	"time"

	"github.com/freedoor/freedoor/internal/fault"
)

// leastLagLimit allows for servers that log whole seconds, which can show a lag of one where there is none.
const leastLagLimit = 2 * time.Second

// checkLag wants a target that can catch up well within the pause.
func checkLag(f *facts, r *Result) {
	limit := max(f.MaxPause/2, leastLagLimit)
	for _, s := range f.Sources {
		if s.Lag > limit {
			const cause = "the target is %s behind the source %s, and may be %s behind at most"
			r.fail(fault.Textf(cause, s.Lag.Round(100*time.Millisecond), s.Name, limit),
				fault.Textf("run %s and try again, or raise --max-pause", f.command("wait")))
		}
	}
}
