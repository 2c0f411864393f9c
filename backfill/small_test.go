package backfill

import (
	"fmt"
	"testing"

	"github.com/freedoor/freedoor/internal/job"
)

func TestSmallTablesShareAStepAndOthersKeepTheirOwn(t *testing.T) {
	byBothMethods(t, func(t *testing.T, r *rig) {
		r.pace = job.Pace{}
		var tables []*memTable
		for n := range 2 * groupTables {
			tables = append(tables, r.addTable(fmt.Sprint("t", n), n))
		}
		grown, unfit := r.addTable("grown", 25_000), r.addTable("unfit", 3)
		unfit.unfit = unfit.ids[1]
		r.finish()
		for _, table := range append(tables, grown, unfit) {
			r.expectServed(table, 0)
		}
		if r.stream.saves > 7 {
			t.Errorf("there were %d saves", r.stream.saves)
		}
	})
}
