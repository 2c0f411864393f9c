package main

import (
	"fmt"
	"strings"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/pipeline"
)

// formatDrifted names a pipeline's drifted tables, with the evidence. It is empty if there is none.
func formatDrifted(p pipeline.Status) string {
	if p.DriftedCount == -1 && p.IncompleteCount == -1 { // it has been said that the state is unknown
		return ""
	}
	list := tableList{one: "has drifted", several: "have drifted", count: p.DriftedCount}
	list.more = ". A verification of '*.*' covers them all."
	for _, t := range p.DriftedTables {
		list.entries = append(list.entries, fmt.Sprintf("  %s: %s\n%s    cure: %s\n",
			listedName(p, t.Source, t.Table), printable(t.Message), formatEvidence(t.Evidence), printable(t.Cure)))
	}
	return list.format(p)
}

func formatEvidence(evidence []job.Difference) (indented string) {
	if len(evidence) == 0 {
		return ""
	}
	rows := [][]string{differenceHeading()}
	for _, d := range evidence {
		rows = append(rows, differenceRow(d))
	}
	var table strings.Builder
	_ = printTable(&table, rows) // a Builder takes everything
	for line := range strings.Lines(table.String()) {
		indented += "    " + line
	}
	return indented
}
