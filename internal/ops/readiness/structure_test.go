package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/sink"
)

func TestCheckStructure(t *testing.T) {
	expect(t, "structure",
		example{func(f *facts, _ *source) {
			d := sink.StructureDifference{Into: "copy.t", Part: "index", Kind: "missing", SQL: "ALTER;"}
			f.structure = job.NewStructure([]sink.StructureDifference{d})
		}, Failed, "copy.t differs: index is missing. Cure: on the target, ALTER;"},
		example{func(f *facts, _ *source) {
			d := sink.StructureDifference{Into: "copy.t", SQL: "DROP;", LosesData: true}
			f.structure = job.NewStructure([]sink.StructureDifference{d})
		}, Failed, "Cure: see `freedoor verify"},
	)
}
