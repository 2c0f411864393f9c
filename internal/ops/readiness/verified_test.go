package readiness

import (
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
)

func TestCheckVerified(t *testing.T) {
	writtenAgo := func(f *facts, ago time.Duration) {
		f.lastJobsRead, f.lastJobs[0].Age = time.Now(), time.Hour
		f.target.foreign.last = map[change.TableName]time.Time{name("copy.t"): time.Now().Add(-ago)}
	}
	expect(t, "verified",
		example{func(f *facts, _ *source) {
			writtenAgo(f, time.Minute)
		}, Failed, "has written to copy.t"},
		example{func(f *facts, _ *source) {
			writtenAgo(f, 2*time.Hour)
		}, OK, ""},
		example{func(f *facts, s *source) {
			writtenAgo(f, time.Minute)
			s.Tables[0].DisjointKeys = true
		}, Warning, "has written to copy.t"},
		example{func(f *facts, _ *source) {
			f.target.foreign.whole = false
		}, Warning, "could not be searched"},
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
