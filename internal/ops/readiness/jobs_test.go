package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
)

func TestCheckJobs(t *testing.T) {
	expect(t, "jobs",
		example{func(f *facts, _ *source) {
			f.activeJobs = []job.Job{{ID: 7, Pipeline: "p"}}
		}, Failed, "jobs cancel 7"},
		example{func(f *facts, _ *source) {
			f.activeJobs = []job.Job{{ID: 7, Pipeline: "other"}}
		}, OK, ""},
		example{func(f *facts, _ *source) {
			f.target.unindexed = []change.TableName{name("copy.t")}
		}, Failed, "copy.t still lacks the indexes"},
	)
}
