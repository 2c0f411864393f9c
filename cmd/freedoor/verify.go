package main

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/httpapi"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/runner"
)

var errDifferences = errors.New("differences remain")

// remaining returns errDifferences, with the way on, if a job has left any.
func remaining(j job.Job) error {
	switch n := j.Remaining(); {
	case n == 0:
		return unequal(j)
	case j.Error != "":
		return fmt.Errorf("%d %w: %s", n, errDifferences, j.Error)
	case j.Request.Repair:
		return fmt.Errorf("%d %w after the repair: "+
			"a trigger, a narrower column or another writer on the target may keep them", n, errDifferences)
	case j.Left.Extra > j.Request.DeleteLimit():
		extra := fault.Count(j.Left.Extra, "row is", "rows are")
		return fmt.Errorf("%d %w. %s extra and max_deletes is %d, so a plain repair deletes none:"+
			" if the source is right, `freedoor jobs repair %d --max-deletes %d` mends them all",
			n, errDifferences, extra, j.Request.DeleteLimit(), j.ID, j.Left.Extra)
	default:
		return fmt.Errorf("%d %w: `freedoor jobs repair %d` mends them", n, errDifferences, j.ID)
	}
}

// repairFlags is the flags of a command that may repair.
type repairFlags struct{ maxDeletes int64 }

func (m *repairFlags) bind(cmd *cobra.Command, s *startFlags, byDefault string) {
	cmd.Flags().Int64Var(&m.maxDeletes, "max-deletes", 0,
		"if more rows than this are extra, delete none (default "+byDefault+")")
	cmd.Flags().StringVar(&s.report, "report", "", "write the evidence to a .json, .csv or .html file")
}

func (m *repairFlags) limit(cmd *cobra.Command) *int64 {
	return ifGiven(cmd, "max-deletes", &m.maxDeletes)
}

func verifyCommand() *cobra.Command {
	var o jobFlags
	var m repairFlags
	var keys keysFlag
	cmd := &cobra.Command{
		Use:   "verify PATTERN...",
		Short: "Find the rows that differ, and mend them if asked",
		Long: "Find the rows that differ, and mend them if asked.\n" +
			"The exit code is 0 if the sides are equal, 1 if differences or bad keys remain, and 2 on an error.",
		Example: "  freedoor verify 'shop.*' --report shop.html\n  freedoor verify 'shop.*' --repair\n" +
			"  freedoor verify shop.orders --keys orders.csv",
		RunE: func(cmd *cobra.Command, patterns []string) error {
			o.request.MaxDeletes = m.limit(cmd)
			if keys.given(cmd) {
				return verifyKeys(cmd, &o.start, o.body(patterns), keys)
			}
			return startJob(cmd, &o.start, "/v1/verifications", o.body(patterns))
		},
	}
	cmd.Flags().BoolVar(&o.request.Repair, "repair", false, "mend the differences, and check them again")
	m.bind(cmd, &o.start, number(job.DefaultMaxDeletes))
	bindStructure(cmd, &o.request)
	keys.bind(cmd, "only those rows of one table whose keys are in this file")
	o.bind(cmd)
	return cmd
}

// verifyKeys verifies the good keys of a file. If the job has nothing else to report, it reports the bad ones.
func verifyKeys(cmd *cobra.Command, s *startFlags, request job.Request, file keysFlag) error {
	if len(request.Tables) != 1 || request.Schema+request.Where+request.TimeZone != "" {
		return errors.New("--keys takes one table, and no --schema, --where or --time-zone:" +
			" write it like `freedoor verify shop.orders --keys orders.csv`")
	}
	query := map[string]string{
		"table":               request.Tables[0],
		"pipeline":            request.Pipeline,
		"source":              request.Source,
		"repair":              strconv.FormatBool(request.Repair),
		"max_rows_per_second": strconv.Itoa(request.MaxRowsPerSecond),
		"hours":               request.Hours,
		"max_threads_running": strconv.Itoa(request.MaxThreadsRunning),
		"max_lag_seconds":     strconv.Itoa(request.MaxLagSeconds),
	}
	if request.Structure {
		query["structure"] = "true"
	}
	if request.MaxDeletes != nil {
		query["max_deletes"] = number(*request.MaxDeletes)
	}
	var answer httpapi.KeyFileJob
	err := s.run(cmd, func(header http.Header) (_ job.Job, err error) {
		upload := keyUpload{file: file, path: "/v1/verifications", query: query, header: header}
		answer, err = uploadKeys[httpapi.KeyFileJob](cmd, &s.remote, upload)
		if err == nil && !s.remote.json {
			fmt.Fprintln(cmd.OutOrStdout(), formatReading(answer.KeyFileSummary))
		}
		return answer.Job, err
	})
	if err != nil && !errors.Is(err, errDifferences) {
		return err
	}
	return errors.Join(err, badKeys(answer.KeyFileSummary))
}

func repairCommand() *cobra.Command {
	var s startFlags
	var m repairFlags
	repair := func(cmd *cobra.Command, path string) error {
		return startJob(cmd, &s, path+"/repair", job.Mending{MaxDeletes: m.limit(cmd)})
	}
	cmd := jobCommand("repair", "Mend what a verification found", &s.remote, repair)
	m.bind(cmd, &s, "that of the verification")
	cmd.Flags().BoolVar(&s.detach, "detach", false, "return once the job is queued")
	return cmd
}

func recoverCommand() *cobra.Command {
	var s startFlags
	var m repairFlags
	var how runner.Recovery
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Go on from the present when binlogs are gone, then verify and repair every table",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := s.remote.onePipeline(cmd.Context())
			if err != nil {
				return err
			}
			how.MaxDeletes = m.limit(cmd)
			return startJob(cmd, &s, path+"/recover", how)
		},
	}
	cmd.Flags().StringVar(&how.Source, "source", "",
		"the source whose position is given up (default: those that are stopped or, if none is, all)")
	m.bind(cmd, &s, "the pipeline's max_deletes, or else no limit")
	bindPace(cmd, &how.Pace)
	s.bind(cmd)
	return cmd
}
