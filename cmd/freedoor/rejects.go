package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/state"
)

func rejectsCommand() *cobra.Command {
	var r remote
	var p paging
	var reason, job string
	cmd := &cobra.Command{
		Use:   "rejects",
		Short: "List the requests that were not carried out, newest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path := "/v1/rejects" + p.query(map[string]string{"pipeline": r.pipeline, "reason": reason, "job": job})
			return printList(cmd, &r, path, "no rejects", []string{"TIME", "BUFFER ID", "TABLE", "KEY", "REASON", "MESSAGE"}, func(r state.Reject) []string {
				return []string{r.Time.Local().Format(time.DateTime), number(r.BufferID), r.Table, r.Key, r.Reason, r.Message}
			})
		},
	}
	r.bind(cmd)
	p.bind(cmd)
	cmd.Flags().StringVar(&reason, "reason", "", "only those with this reason")
	cmd.Flags().StringVar(&job, "job", "", "only those of this job")
	return cmd
}
