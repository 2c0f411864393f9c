package readiness

import (
	"fmt"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/fault"
)

func TestEveryFailureIsNamedInOrder(t *testing.T) {
	report := example{edit: func(f *facts, _ *source) {
		f.target.variables["log_bin"] = "OFF"
		f.lastJobs = nil
	}}.report()
	err := report.Err()
	if report.Ready || err == nil || !strings.HasPrefix(err.Error(), "not ready: verified, binlog.") {
		t.Errorf("ready is %t, and the error %v", report.Ready, err)
	}
}

func TestWarningsHideNoFailure(t *testing.T) {
	var r Result
	for i := range maxProblems {
		r.warn(fault.Textf("%d", i), fault.Text{})
	}
	r.fail(fault.Textf("grave"), fault.Text{})
	got := fmt.Sprintf("%s %s %d %d", r.State, r.Problems[0].Cause.English, len(r.Problems), r.More)
	if got != "failed grave 20 1" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyWhatIsToBeCreatedRuns(t *testing.T) {
	const unruly = "x\nDROP DATABASE a;\rDROP DATABASE b;"
	report := Report{Objects: []Object{
		{Name: unruly, State: ToCreate, SQL: "DO 1;", SourceSQL: unruly},
		{State: ToDecide, SQL: unruly}, {State: Automatic, SQL: unruly}, {State: Present, SQL: unruly},
	}}
	var running []string
	for _, line := range strings.FieldsFunc(report.Script(), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if !strings.HasPrefix(line, "-- ") {
			running = append(running, line)
		}
	}
	if strings.Join(running, " ") != "SET NAMES utf8mb4; DO 1;" {
		t.Errorf("these lines would run: %q", running)
	}
}
