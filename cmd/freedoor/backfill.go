package main

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/runner"
	"github.com/freedoor/freedoor/internal/ops/client"
)

func backfillCommand() *cobra.Command {
	var o jobFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "backfill PATTERN...",
		Short: "Copy the rows that exist already",
		Example: "  freedoor backfill 'shop_*.orders_*'\n" +
			"  freedoor backfill --schema shop --method range --max-rows-per-second 20000",
		RunE: func(cmd *cobra.Command, patterns []string) error {
			if dryRun {
				return printPlan(cmd, &o, patterns)
			}
			return startJob(cmd, &o.start, "/v1/backfills", o.body(patterns))
		},
	}
	cmd.Flags().StringVar((*string)(&o.request.Method), "method", "",
		"buffer: a row in retl_buffer for each key; range: read key ranges, which is faster;"+
			" auto (default): buffer for up to 100,000 rows or with key_order: column, and else range")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the plan, as SQL that a DBA can run, and start nothing")
	o.bind(cmd)
	return cmd
}

// printPlan prints nothing but SQL, so that it can be piped to mysql.
func printPlan(cmd *cobra.Command, o *jobFlags, patterns []string) error {
	body := struct {
		job.Request
		DryRun bool `json:"dry_run"`
	}{o.body(patterns), true}
	r := o.start.remote
	plan, err := client.Send[runner.Plan](cmd.Context(), r.api, http.MethodPost, "/v1/backfills", nil, body)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if r.json {
		return printJSON(out, plan)
	}
	rows := [][]string{{"-- SOURCE", "TABLE", "INTO", "ROWS, ABOUT", "METHOD", ""}}
	for _, t := range plan.Tables {
		rows = append(rows, []string{"-- " + t.Source, t.Table, t.Into, number(t.RowsTotal), string(t.Method), t.Note})
	}
	if err := printTable(out, rows); err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		fmt.Fprintln(out, "-- Warning:", printable(warning))
	}
	_, err = fmt.Fprint(out, "\n", plan.SQL)
	return err
}
