package main

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/client"
	"github.com/freedoor/freedoor/internal/job"
)

// order is the flags of a command that makes a job.
type order struct {
	remote
	request job.Request
	key     string
	detach  bool
}

func (o *order) bind(cmd *cobra.Command) {
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.request.Schema, "schema", "", "every table of this schema, in place of patterns")
	f.StringVar(&o.request.Source, "source", "", "only this source of the pipeline")
	f.StringVar(&o.request.Where, "where", "", "only the rows that meet this SQL expression; TIMESTAMPs are in UTC")
	bindPace(cmd, &o.request.Pace)
	f.StringVar(&o.key, "idempotency-key", "", "return the job that this key has made, if it has made one")
	f.BoolVar(&o.detach, "detach", false, "return once the job is queued")
	o.remote.bind(cmd)
}

func bindPace(cmd *cobra.Command, pace *job.Pace) {
	f := cmd.Flags()
	f.IntVar(&pace.MaxRowsPerSecond, "max-rows-per-second", 0, "a limit over all sources (default: none)")
	f.StringVar(&pace.Hours, "hours", "", "work only in these hours, such as '01:00-06:00 Asia/Shanghai'")
	f.IntVar(&pace.MaxThreadsRunning, "max-threads-running", 0, "wait while a source has more threads running (default 32)")
	f.IntVar(&pace.MaxLagSeconds, "max-lag-seconds", 0, "wait while live changes lag by more (default 5)")
}

func (o *order) body(patterns []string) job.Request {
	o.request.Pipeline, o.request.Tables = o.pipeline, patterns
	return o.request
}

// submit makes a job and, unless told to detach, follows it to its end.
func (o *order) submit(cmd *cobra.Command, path string, patterns []string) (job.Job, error) {
	header := http.Header{}
	if o.key != "" {
		header.Set("Idempotency-Key", o.key)
	}
	j, err := client.Send[job.Job](cmd.Context(), o.Client, http.MethodPost, path, header, o.body(patterns))
	if err != nil {
		return j, err
	}
	return o.follow(cmd, j, o.detach)
}
