package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/job/account"
)

func TestCheckDrift(t *testing.T) {
	expect(t, "drift",
		example{func(f *facts, _ *source) {
			f.Drifted = []account.DriftedTable{{Table: "shop.t", Message: "why", Cure: "how"}}
		}, Failed, "shop.t has drifted: why. Cure: how"},
	)
}
