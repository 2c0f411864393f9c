package readiness

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/fault"
)

// maxProblems are listed for one check.
const maxProblems = 20

// Report is the checklist.
type Report struct {
	Ready   bool     `json:"ready" doc:"No check has failed."`
	Target  string   `json:"target" doc:"The server that the switch would make live."`
	Checks  []Result `json:"checks" doc:"Every check, in a fixed order."`
	Objects []Object `json:"objects" doc:"What does not move with the tables, in an order in which its SQL can run."`
}

// State is the outcome of a check.
type State string

// The states. Only Failed prevents a cutover.
const (
	OK      State = "ok"
	Warning State = "warning"
	Failed  State = "failed"
	Skipped State = "skipped"
)

// Result is one item of the checklist.
type Result struct {
	Name     string    `json:"name" doc:"Names keep their meaning, and a release may add more."`
	State    State     `json:"state" enum:"ok,warning,failed,skipped"`
	Problems []Finding `json:"problems,omitempty" doc:"The first 20, failures before warnings."`
	More     int       `json:"more,omitempty" doc:"How many problems are not listed."`
}

// Finding is one problem that a check has found.
type Finding struct {
	Cause   fault.Translation `json:"cause"`
	Cure    fault.Translation `json:"cure"`
	Warning bool              `json:"warning,omitempty" doc:"It does not prevent a cutover."`
}

func (r *Result) fail(cause, cure fault.Text) {
	r.State = Failed
	r.add(Finding{Cause: cause.Translation(), Cure: cure.Translation()})
}

func (r *Result) warn(cause, cure fault.Text) {
	if r.State != Failed {
		r.State = Warning
	}
	r.add(Finding{Cause: cause.Translation(), Cure: cure.Translation(), Warning: true})
}

func (r *Result) add(problem Finding) {
	if slices.Contains(r.Problems, problem) {
		return
	}
	at := slices.IndexFunc(r.Problems, func(p Finding) bool { return p.Warning })
	if at < 0 || problem.Warning {
		at = len(r.Problems)
	}
	r.Problems = slices.Insert(r.Problems, at, problem)
	if len(r.Problems) > maxProblems {
		r.Problems = r.Problems[:maxProblems]
		r.More++
	}
}

// Failed returns the names of the checks that have failed.
func (r Report) Failed() (names []string) {
	for _, c := range r.Checks {
		if c.State == Failed {
			names = append(names, c.Name)
		}
	}
	return names
}

// Err names each check that has failed, with its first problem. It is nil if all is ready.
func (r Report) Err() error {
	if r.Ready {
		return nil
	}
	var lines []string
	for _, c := range r.Checks {
		if c.State == Failed {
			lines = append(lines, c.Name+": "+c.Problems[0].Cause.English+". Cure: "+c.Problems[0].Cure.English)
		}
	}
	return fmt.Errorf("not ready: %s. `freedoor cutover --check` lists every problem.\n%s",
		strings.Join(r.Failed(), ", "), strings.Join(lines, "\n"))
}

// Write prints the checklist for people, then the Script, and last the verdict.
func (r Report) Write(w io.Writer) {
	const indent = "\n         "
	labels := map[State]string{OK: "ok", Warning: "warning", Failed: "FAILED", Skipped: "skipped"}
	for _, c := range r.Checks {
		fmt.Fprintf(w, "%-8s %s", labels[c.State], c.Name)
		for _, p := range c.Problems {
			text := "\n" + p.Cause.English + "\n  Cure: " + strings.ReplaceAll(p.Cure.English, "\n", "\n  ")
			fmt.Fprint(w, strings.ReplaceAll(text, "\n", indent))
		}
		if c.More > 0 {
			fmt.Fprintf(w, "%sand %d more", indent, c.More)
		}
		fmt.Fprintln(w)
	}
	if len(r.Objects) > 0 {
		fmt.Fprint(w, "\n", r.Script())
	}
	if r.Ready {
		fmt.Fprintln(w, "\nReady.")
	} else {
		fmt.Fprintf(w, "\nNot ready: %s.\n", strings.Join(r.Failed(), ", "))
	}
}

// Script returns the objects as input for the mysql client on the target. All but those ToCreate are comments.
func (r Report) Script() string {
	var script strings.Builder
	script.WriteString(comment("What does not move with the tables. Review this SQL, and run it on " + r.Target))
	script.WriteString("SET NAMES utf8mb4;\n")
	for _, o := range r.Objects {
		script.WriteString("\n" + comment(fmt.Sprintf("%s %s: %s", o.Kind, o.Name, o.Note.English)))
		if o.SourceSQL != "" {
			script.WriteString(comment(fmt.Sprintf("On %s: %s", o.Source, o.SourceSQL)))
		}
		switch {
		case o.SQL == "" || o.State == Present:
		case o.State == ToCreate:
			script.WriteString(o.SQL + "\n")
		default:
			script.WriteString(comment(o.SQL))
		}
	}
	return script.String() + "\n-- End of the SQL.\n"
}

// comment keeps every line of a text from running.
func comment(text string) string {
	return "-- " + strings.NewReplacer("\r\n", "\n-- ", "\n", "\n-- ", "\r", "\n-- ").Replace(text) + "\n"
}
