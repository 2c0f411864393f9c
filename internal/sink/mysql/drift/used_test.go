package drift

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
)

func TestACommitThatSkipsTheTriggerCheckIsNoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &plan.Plan{Target: &change.Table{}}
		var used usedPlans
		commit := func(when string, wantChecked bool) {
			checked := len(used.noteCommit([]*plan.Plan{p})) == 1
			noted, exists := used.take()[p]
			if checked != wantChecked || !exists || noted.unchecked == checked {
				t.Errorf("%s: checked %t, and noted %+v; want checked %t", when, checked, noted, wantChecked)
			}
		}
		commit("at first", true)
		time.Sleep(checkPause / 2)
		commit("during the pause", false)
		time.Sleep(quietTime)
		commit("after a quiet time", true)
		time.Sleep(checkPause)
		commit("after the pause", true)
		for range busyPause/(checkPause/2) - 1 {
			time.Sleep(checkPause / 2)
			commit("under a heavy load", false)
		}
		time.Sleep(checkPause / 2)
		commit("after the longest pause", true)
		used.noteRollback([]*plan.Plan{p})
		commit("after a rollback", true)
		commit("after that", false)
	})
}
