package readiness

import "github.com/freedoor/freedoor/internal/fault"

// checkStructure wants the definitions equal, as a verification compares them.
func checkStructure(f *facts, r *Result) {
	for _, s := range f.sources {
		checkSequences(f, s, r)
	}
	if f.structure == nil {
		return
	}
	for _, d := range f.structure.Differences {
		cure := fault.Textf("see %s", f.command("verify '*.*' --structure"))
		if d.SQL != "" && !d.LosesData {
			cure = onServer(&f.target.server, d.SQL)
		}
		r.fail(fault.Textf("the definition of %s differs: %s", d.Into, joinNonEmpty(d.Subject(), d.Note)), cure)
	}
	r.More += f.structure.Count - len(f.structure.Differences)
}
