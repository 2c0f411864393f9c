package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/job/account"
	"github.com/freedoor/freedoor/internal/mysql/grants"
)

func TestCheckComplete(t *testing.T) {
	expect(t, "complete",
		example{func(f *facts, _ *source) {
			f.Incomplete = []account.IncompleteTable{{Table: "shop.t", Message: "why", Cure: "how"}}
		}, Failed, "shop.t is incomplete: why. Cure: how"},
		example{func(_ *facts, s *source) {
			s.gaps = []grants.Gap{{Message: "tables may be hidden"}}
		}, Warning, "tables may be hidden"},
		example{func(f *facts, _ *source) {
			f.target = nil
		}, Skipped, ""},
	)
}
