package readiness

import (
	"testing"
	"time"
)

func TestCheckLag(t *testing.T) {
	expect(t, "lag",
		example{func(f *facts, _ *source) {
			f.Sources[0].Lag, f.MaxPause = 3*time.Second, 5*time.Second
		}, Failed, "3s behind the source a, and may be 2.5s"},
		example{func(f *facts, _ *source) {
			f.Sources[0].Lag, f.MaxPause = 3*time.Second, time.Minute
		}, OK, ""},
		example{func(f *facts, _ *source) {
			f.Sources[0].Lag, f.MaxPause = time.Second, time.Second
		}, OK, ""},
	)
}
