package backfill

import (
	"slices"
	"testing"

	"github.com/freedoor/freedoor/internal/job"
)

func TestDenseKeysAreSeldomMeasuredAndAGapCostsFewSteps(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		r.pace = job.Pace{}
		table := r.addTable("item", 0)
		for id := -5; id < 400_000; id++ {
			table.ids = append(table.ids, id)
		}
		table.ids = append(table.ids, 1<<40, 1<<62)
		measured := 0
		table.afterStep = func() { measured++ }
		r.finish()
		r.expectServed(table, 0)
		if measured > 6 || r.stream.saves > 41+denseSteps {
			t.Errorf("the source measured %d of %d steps", measured, r.stream.saves)
		}
	})
}

func TestAsManyTablesAsWorkersTakeTurns(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		r.pace = job.Pace{}
		var order []string
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			r.addTable(name, 15_000).afterStep = func() { order = append(order, name) }
		}
		r.finish()
		if want := []string{"a", "b", "c", "d", "a", "b", "c", "d", "e", "e"}; !slices.Equal(order, want) {
			t.Errorf("the steps were in %v, want %v", order, want)
		}
	})
}
