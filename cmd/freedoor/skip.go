package main

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/pipeline"
)

func skipCommand() *cobra.Command {
	var r remote
	var order pipeline.Skipping
	cmd := &cobra.Command{
		Use:   "skip --reason TEXT",
		Short: "Go on without what has stopped a pipeline, and record it as a reject",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := r.onePipeline(cmd.Context())
			if err != nil {
				return err
			}
			return sendAndPrint(cmd, &r, http.MethodPost, path+"/skip", order, func(s pipeline.Skipped) string {
				return formatSkipped(s, order.DryRun)
			})
		},
	}
	cmd.Flags().StringVar(&order.Reason, "reason", "", "why, for the record")
	cmd.Flags().StringVar(&order.Source, "source", "", "the source, where several are stopped")
	cmd.Flags().BoolVar(&order.DryRun, "dry-run", false, "only count the rows that would be left out")
	cmd.MarkFlagsOneRequired("reason", "dry-run")
	r.bind(cmd)
	return cmd
}

func formatSkipped(s pipeline.Skipped, dryRun bool) string {
	verb := "goes on"
	if dryRun {
		verb = "would go on"
	}
	text := fmt.Sprintf("%s/%s %s without this:\n", s.Pipeline, s.Source, verb)
	for _, t := range s.Tables {
		if t.Rows > 0 {
			text += fmt.Sprintf("  %s: %s\n", t.Table, fault.Count(t.Rows, "row", "rows"))
		}
	}
	if s.Key != "" && len(s.Tables) == 0 {
		text += "  every row of the transaction or request that the target refuses; they are not counted yet\n"
	}
	text += "It stopped at:\n"
	for _, fact := range [][2]string{{"table", s.Table}, {"key", s.Key}, {"after", s.Position}, {"cause", s.Cause}} {
		if fact[1] != "" {
			text += fmt.Sprintf("  %s: %s\n", fact[0], fact[1])
		}
	}
	if dryRun {
		return text + "Nothing was skipped."
	}
	return text + "`freedoor rejects --reason skipped` lists it once the stream has passed it"
}
