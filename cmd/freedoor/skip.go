package main

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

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
			return tell(cmd, &r, http.MethodPost, path+"/skip", order, func(s pipeline.Skipped) string {
				facts := ""
				for _, fact := range [][2]string{{"table", s.Table}, {"key", s.Key}, {"after", s.Position}} {
					if fact[1] != "" {
						facts += fmt.Sprintf("  %s: %s\n", fact[0], fact[1])
					}
				}
				return fmt.Sprintf("%s/%s goes on without this:\n%s  cause: %s\n`freedoor rejects --reason skipped` lists it once the stream has passed it",
					s.Pipeline, s.Source, facts, s.Cause)
			})
		},
	}
	cmd.Flags().StringVar(&order.Reason, "reason", "", "why, for the record")
	cmd.Flags().StringVar(&order.Source, "source", "", "the source, where several are stopped")
	_ = cmd.MarkFlagRequired("reason") // it has just been defined
	r.bind(cmd)
	return cmd
}
