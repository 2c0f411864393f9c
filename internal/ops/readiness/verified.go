package readiness

import (
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
)

// checkVerified wants a verification of the whole of each table. One that left differences fails checkComplete.
func checkVerified(f *facts, r *Result) {
	verified := map[[3]string]bool{}
	for _, last := range f.lastJobs {
		if last.Kind == job.Verification {
			verified[[3]string{last.Source, last.Schema, last.Name}] = true
		}
	}
	var lacking []string
	for _, s := range f.sources {
		for _, m := range s.Tables {
			name := m.Source.Name
			if !verified[[3]string{s.Name, name.Schema, name.Name}] {
				lacking = append(lacking, name.String())
			}
		}
	}
	if len(lacking) > 0 {
		r.fail(fault.Textf("no verification has covered all rows of %s", someOf(lacking)),
			fault.Textf("run %s", f.command("verify '*.*'")))
	}
}
