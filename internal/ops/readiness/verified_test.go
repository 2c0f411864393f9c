package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/job"
)

func TestCheckVerified(t *testing.T) {
	expect(t, "verified",
		example{func(f *facts, _ *source) {
			f.lastJobs[0].Kind = job.Backfill
		}, Failed, "all rows of shop.t"},
		example{func(f *facts, _ *source) {
			f.lastJobs[0].Source = "b"
		}, Failed, "freedoor verify"},
		example{func(f *facts, _ *source) {
			f.lastJobs, f.Back = nil, true
		}, Skipped, ""},
	)
}
