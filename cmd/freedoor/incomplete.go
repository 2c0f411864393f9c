package main

import (
	"fmt"
	"strings"

	"github.com/freedoor/freedoor/internal/pipeline"
)

// formatIncomplete names a pipeline's tables that are known to be incomplete. It is empty if there is none.
func formatIncomplete(p pipeline.Status) string {
	const more = ", which the console's Tables and GET %s/tables list. A job for '*.*' covers them all."
	list := tableList{one: "is incomplete", several: "are incomplete", count: p.IncompleteCount}
	list.more = fmt.Sprintf(more, pipelinePath(p.Name))
	for _, t := range p.IncompleteTables {
		reasons := string(t.Reason)
		for _, other := range t.OtherReasons {
			reasons += ", " + string(other)
		}
		reasons = strings.ReplaceAll(reasons, "_", " ")
		list.entries = append(list.entries, fmt.Sprintf("  %s (%s): %s\n    cure: %s\n",
			listedName(p, t.Source, t.Table), reasons, printable(t.Message), printable(t.Cure)))
	}
	return list.format(p)
}
