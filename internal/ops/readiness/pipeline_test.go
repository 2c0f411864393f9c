package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/config"
)

func TestCheckPipeline(t *testing.T) {
	expect(t, "pipeline",
		example{func(f *facts, _ *source) {
			f.Pipeline.To.Kind, f.target = config.ToKafka, nil
		}, Failed, "its target is kafka"},
		example{func(f *facts, _ *source) {
			f.Pipeline.NoFollow = true
		}, Failed, "follow: false"},
		example{func(f *facts, _ *source) {
			f.Pipeline.From[0].ReadOnly = true
		}, Failed, "--fence none --no-reverse"},
		example{func(f *facts, _ *source) {
			f.Pipeline.From[0].ReadOnly, f.Fence = true, false
		}, OK, ""},
		example{func(_ *facts, s *source) {
			s.replicates = true
		}, Failed, "would not stop the writes on its primary"},
		example{func(f *facts, s *source) {
			s.replicates, f.Fence = true, false
		}, Warning, "let it catch up"},
		example{func(_ *facts, s *source) {
			s.Tables = nil
		}, Failed, "copies no table"},
		example{func(f *facts, _ *source) {
			f.target.variables["read_only"] = "ON"
		}, Failed, "SET GLOBAL read_only = OFF"},
	)
}
