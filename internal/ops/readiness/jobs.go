package readiness

import "github.com/freedoor/freedoor/internal/fault"

// checkJobs wants no job that would go on reading fenced tables, and no index that is yet to be built.
func checkJobs(f *facts, r *Result) {
	for _, j := range f.activeJobs {
		if j.Pipeline == f.Pipeline.Name {
			r.fail(fault.Textf("the job %d has not ended", j.ID),
				fault.Textf("run `freedoor jobs watch %d`, or `freedoor jobs cancel %[1]d`", j.ID))
		}
	}
	for _, name := range f.target.unindexed {
		r.fail(fault.Textf("%s still lacks the indexes that a first backfill builds last", name),
			fault.Textf("wait until they are built"))
	}
}
