package readiness

import (
	"slices"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/retl"
)

// harmless are the reasons that say nothing against the copy: a request was wrong, or a table has left.
var harmless = []retl.Reason{
	retl.UnknownTable, retl.BadType, retl.BadKey, retl.BadOrder, retl.NotInSource, retl.StillInSource,
	retl.TableRenamed,
}

// checkRejects wants no open reject, since none can be retried once the source is fenced.
func checkRejects(f *facts, r *Result) {
	for _, count := range f.rejects {
		reason := retl.Reason(count.Reason)
		if count.Pipeline != f.Pipeline.Name || reason == retl.TableAdapted { // those are among the objects
			continue
		}
		cause := fault.Textf("the source %s has open rejects of the reason %s: %d", count.Source, reason, count.Count)
		cure := fault.Textf("read them with %s, and retry or dismiss them", f.command("rejects --reason "+count.Reason))
		if slices.Contains(harmless, reason) {
			r.warn(cause, cure)
		} else {
			r.fail(cause, cure)
		}
	}
}
