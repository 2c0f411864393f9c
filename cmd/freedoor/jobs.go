package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/ops/client"
)

func jobPath(id string) string { return "/v1/jobs/" + url.PathEscape(id) }

func jobsCommand() *cobra.Command {
	var r remote
	var p paging
	var state string
	cmd := &cobra.Command{
		Use:   "jobs [ID]",
		Short: "List the jobs, show one, or steer one",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				j, err := client.Get[job.Job](cmd.Context(), r.api, jobPath(args[0]))
				if err != nil {
					return err
				}
				return r.printJob(cmd, j, true)
			}
			path := "/v1/jobs" + p.query(map[string]string{"pipeline": r.pipeline, "state": state})
			heading := []string{"ID", "KIND", "PIPELINE", "CREATED", "STATE", "PROGRESS"}
			return printList(cmd, &r, path, "no jobs", heading, jobRow)
		},
	}
	r.bind(cmd)
	p.bind(cmd)
	cmd.Flags().StringVar(&state, "state", "", "only those in this state")
	cmd.AddCommand(watchCommand(), paceCommand(), differencesCommand(), reportCommand(), repairCommand())
	cmd.AddCommand(
		jobActionCommand("pause", "Pause a job"),
		jobActionCommand("resume", "Resume a job that is paused or has failed"),
		jobActionCommand("cancel", "End a job for good"),
	)
	return cmd
}

// jobCommand makes a command that takes a job's id.
func jobCommand(name, short string, r *remote, do func(cmd *cobra.Command, path string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " ID", Short: short, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return do(cmd, jobPath(args[0])) },
	}
	r.bind(cmd)
	return cmd
}

func jobActionCommand(name, short string) *cobra.Command {
	var r remote
	return jobCommand(name, short, &r, func(cmd *cobra.Command, path string) error {
		j, err := client.Send[job.Job](cmd.Context(), r.api, http.MethodPost, path+"/"+name, nil, struct{}{})
		if err != nil {
			return err
		}
		return r.printJob(cmd, j, false)
	})
}

func watchCommand() *cobra.Command {
	var r remote
	return jobCommand("watch", "Follow a job to its end", &r, func(cmd *cobra.Command, path string) error {
		j, err := client.Get[job.Job](cmd.Context(), r.api, path)
		if err != nil {
			return err
		}
		return r.follow(cmd, j, "")
	})
}

func paceCommand() *cobra.Command {
	var r remote
	var pace job.Pace
	cmd := jobCommand("pace", "Change a job's pace", &r, func(cmd *cobra.Command, path string) error {
		change := job.PaceChange{
			MaxRowsPerSecond:  ifGiven(cmd, "max-rows-per-second", &pace.MaxRowsPerSecond),
			Hours:             ifGiven(cmd, "hours", &pace.Hours),
			MaxThreadsRunning: ifGiven(cmd, "max-threads-running", &pace.MaxThreadsRunning),
			MaxLagSeconds:     ifGiven(cmd, "max-lag-seconds", &pace.MaxLagSeconds),
		}
		j, err := client.Send[job.Job](cmd.Context(), r.api, http.MethodPatch, path, nil, change)
		if err != nil {
			return err
		}
		return r.printJob(cmd, j, false)
	})
	bindPace(cmd, &pace)
	return cmd
}

func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

// printJob prints a job's line, and each table or only those with something to say.
func (r *remote) printJob(cmd *cobra.Command, j job.Job, everyTable bool) error {
	out := cmd.OutOrStdout()
	if r.json {
		return printJSON(out, j)
	}
	printStructure(out, j)
	rows := [][]string{{"SOURCE", "TABLE", "STATE", "ROWS"}}
	if j.Kind == job.Backfill {
		rows[0] = append(rows[0], "METHOD")
	}
	if j.Findings != nil {
		rows[0] = append(rows[0], "MISSING", "EXTRA", "CHANGED", "REPAIRED")
	}
	undecided := j.Findings != nil && j.Undecided > 0
	if undecided {
		rows[0] = append(rows[0], "UNDECIDED")
	}
	for _, t := range j.Tables {
		row := []string{t.Source, t.Table, string(t.State), number(t.RowsDone)}
		if t.State != job.Done {
			row[3] += " of " + number(t.RowsTotal)
		}
		if j.Kind == job.Backfill {
			row = append(row, string(t.Method))
		}
		if t.Findings != nil {
			row = append(row, findingCells(t.Findings)...)
		}
		if undecided {
			row = append(row, number(t.Undecided))
		}
		if everyTable || t.Note != "" || t.Findings != nil && t.Differences.Total() > 0 {
			rows = append(rows, append(row, t.Note))
		}
	}
	rows[0] = append(rows[0], "")
	if len(rows) > 1 {
		if err := printTable(out, rows); err != nil {
			return err
		}
	}
	for _, deferred := range j.DeferredIndexes {
		fmt.Fprintf(out, "Indexes that %s lacks for now: %s\n",
			printable(deferred.Table), printable(strings.Join(deferred.Indexes, ", ")))
	}
	for _, warning := range j.Warnings {
		fmt.Fprintln(out, "Warning:", printable(warning))
	}
	_, err := fmt.Fprintln(out, formatJob(j))
	if everyTable && j.Error != "" {
		_, err = fmt.Fprintln(out, printableLines(j.Error))
	}
	return err
}

// findingCells gives each kind's count as it was found and, once a repair has changed that, as it is now.
func findingCells(f *job.Findings) []string {
	cell := func(found, left int64) string {
		if left == found {
			return number(found)
		}
		return fmt.Sprintf("%d left of %d", left, found)
	}
	found, left := f.Differences, f.RemainingByKind()
	return []string{
		cell(found.Missing, left.Missing), cell(found.Extra, left.Extra), cell(found.Changed, left.Changed),
		number(f.Repaired),
	}
}

func formatJob(j job.Job) string {
	outcome := formatOutcome(j.State, j.Remaining())
	if j.State == job.Done && j.Doubts() != "" {
		outcome = "done, but " + j.Unsettled()
	}
	return printable(fmt.Sprintf("%s is %s: %s", j.Title(), outcome, formatProgress(j)))
}

// formatOutcome keeps a job that has left differences from looking like one that has not.
func formatOutcome(state job.State, differences int64) string {
	switch {
	case state != job.Done || differences == 0:
		return string(state)
	case differences == 1:
		return "done, but 1 difference is left"
	default:
		return fmt.Sprintf("done, but %d differences are left", differences)
	}
}

func kindOf(j job.Job) string {
	if j.Request.Resync != nil {
		return "resync"
	}
	return string(j.Kind)
}

func formatFindings(f *job.Findings) string {
	if f.Differences.Total() == 0 && f.Doubts() != "" {
		return "no row is known to differ"
	}
	if f.Differences.Total() == 0 {
		return "no differences"
	}
	text := fmt.Sprintf("%s; %d repaired", f.Differences, f.Repaired)
	if f.PartlyRepaired() {
		text += fmt.Sprintf("; left: %s", f.RemainingByKind())
	}
	return text
}

// shownCondition is how many characters of a where fit into a line.
const shownCondition = 80

// formatRows says which rows a job is limited to, or "" if it is about all.
func formatRows(request job.Request) string {
	if request.Keys != nil {
		return "; only " + fault.Count(request.Keys.Count, "listed key", "listed keys")
	}
	if request.Where == "" {
		return ""
	}
	condition := []rune(strings.Join(strings.Fields(request.Where), " "))
	if len(condition) > shownCondition {
		condition = append(condition[:shownCondition], '…')
	}
	return "; only rows where " + string(condition)
}

func formatProgress(j job.Job) string {
	text := fmt.Sprintf("%d of about %s", j.RowsDone, fault.Count(j.RowsTotal, "row", "rows"))
	if j.State == job.Done {
		took := j.FinishedAt.Sub(*j.StartedAt).Round(100 * time.Millisecond)
		rows := fault.Count(j.RowsDone, "row", "rows")
		text = fmt.Sprintf("%s of %s in %s", rows, fault.Count(len(j.Tables), "table", "tables"), took)
	}
	if j.Findings != nil && (j.State == job.Done || j.Differences.Total() > 0) {
		text += " (" + formatFindings(j.Findings) + ")"
	}
	if j.SecondsLeft != nil {
		text += fmt.Sprintf(", %.0f rows/s, %s left", j.RowsPerSecond, time.Duration(*j.SecondsLeft)*time.Second)
	}
	text += formatRows(j.Request)
	if deferred := j.DeferredIndexes; len(deferred) > 0 {
		text += "; the target lacks indexes for now, on " + deferred[0].Table
		if len(deferred) > 1 {
			text += fmt.Sprintf(" and %d more", len(deferred)-1)
		}
	}
	if resync := j.Request.Resync; resync != nil {
		text += "; ordered by freedoor: " + resync.Cause
	}
	if j.Waiting != "" {
		text += "; waiting: " + j.Waiting
	}
	return text
}

func jobRow(j job.Job) []string {
	created := j.CreatedAt.Local().Format(time.DateTime)
	outcome := formatOutcome(j.State, j.Remaining())
	return []string{number(j.ID), kindOf(j), j.Pipeline, created, outcome, formatProgress(j)}
}
