// Package readiness is the checklist of a cutover, and the list of what does not move with the tables.
// It changes nothing on any server.
//
// Start at [Check]. facts.go reads the servers once. Each check then judges those facts without I/O, in a file that has
// the check's name. objects.go makes the list.
package readiness

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/account"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/state"
)

// Input is a pipeline as it runs now, and the switch that is wanted.
type Input struct {
	Pipeline config.Pipeline
	// Others are the other pipelines of the settings.
	Others []config.Pipeline
	// Sources are in the order of the pipeline's.
	Sources []Source
	// Target is nil unless that is a MySQL server.
	Target *sqlx.DB
	Store  *state.Store

	Incomplete []account.IncompleteTable
	Drifted    []account.DriftedTable
	// Structure compares the definitions of all tables.
	Structure func(context.Context) (*job.Structure, error)

	// Fence says that the source's tables are to be renamed, and Reverse that a way back is wanted.
	Fence, Reverse bool
	// Back is set for every switch after the first. The two sides have then been equal once.
	Back     bool
	MaxPause time.Duration
}

// Source is one stream. DB and Tables are nil if it has no session.
type Source struct {
	Name   string
	DB     *sqlx.DB
	Tables []sink.Mapping
	// State and Error are as in the status.
	State, Error string
	Lag          time.Duration
}

// check is one item of the list. Programs read its name, so that never changes.
type check struct {
	name  string
	judge func(*facts, *Result)
	// skips, unless it is nil, reports whether the check does not apply.
	skips func(*facts) bool
}

func unread(f *facts) bool       { return f.target == nil }
func switchesBack(f *facts) bool { return unread(f) || f.Back }
func noWayBack(f *facts) bool    { return unread(f) || !f.Reverse }

// checks are in the order in which they are reported, and in which their cures make sense.
var checks = []check{
	{"pipeline", checkPipeline, nil},
	{"running", checkRunning, nil},
	{"complete", checkComplete, unread},
	{"verified", checkVerified, switchesBack},
	{"drift", checkDrift, unread},
	{"rejects", checkRejects, unread},
	{"jobs", checkJobs, unread},
	{"lag", checkLag, unread},
	{"structure", checkStructure, unread},
	{"grants", checkGrants, unread},
	{"triggers", checkTriggers, unread},
	{"reversible", checkReversible, noWayBack},
	{"binlog", checkBinlog, noWayBack},
	{"readers", checkReaders, unread},
	{"objects", checkObjects, unread},
}

// Check runs every check. A server that cannot be read fails the check `running`.
func Check(ctx context.Context, in Input) Report { return judge(gather(ctx, in)) }

func judge(f *facts) Report {
	report := Report{Ready: true, Target: f.Pipeline.To.Endpoint.Addr, Objects: append([]Object{}, f.objects...)}
	for _, c := range checks {
		result := Result{Name: c.name, State: Skipped}
		if c.skips == nil || !c.skips(f) {
			result.State = OK
			c.judge(f, &result)
		}
		report.Checks = append(report.Checks, result)
		report.Ready = report.Ready && result.State != Failed
	}
	return report
}
