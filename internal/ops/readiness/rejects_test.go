package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/state"
)

func TestCheckRejects(t *testing.T) {
	expect(t, "rejects",
		example{func(f *facts, _ *source) {
			f.rejects = []state.RejectCount{{Pipeline: "p", Source: "a", Reason: "ddl_refused", Count: 3}}
		}, Failed, "rejects --reason ddl_refused"},
		example{func(f *facts, _ *source) {
			f.rejects = []state.RejectCount{{Pipeline: "p", Source: "a", Reason: "bad_key", Count: 3}}
		}, Warning, "bad_key: 3"},
		example{func(f *facts, _ *source) {
			f.rejects = []state.RejectCount{{Pipeline: "other", Source: "a", Reason: "refused", Count: 3}}
		}, OK, ""},
	)
}
