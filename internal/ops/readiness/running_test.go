package readiness

import (
	"errors"
	"testing"
)

func TestCheckRunning(t *testing.T) {
	expect(t, "running",
		example{func(f *facts, _ *source) {
			f.Sources[0].State = "paused"
		}, Failed, "freedoor resume --pipeline p"},
		example{func(f *facts, _ *source) {
			f.Sources[0].State, f.Sources[0].Error = "stopped", "why"
		}, Failed, "(stopped: why)"},
		example{func(f *facts, _ *source) {
			f.target, f.readErr = nil, errors.New("gone")
		}, Failed, "could not be read: gone"},
	)
}
