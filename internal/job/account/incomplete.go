package account

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mapping/route"
)

// Reason is an entry's cause as users see it. That of a resync also says how its job stands.
type Reason string

// The reasons of a resync, and those that other packages test for.
const (
	ResyncFailed    Reason = "resync_failed"
	ResyncCancelled Reason = "resync_cancelled"
	ResyncOwed      Reason = "resync_owed"
	DifferencesLeft        = Reason(Differences)
	NotBackfilled          = Reason(NeverBackfilled)
)

// Reasons has every reason, the most serious first.
var Reasons = []Reason{
	Reason(SetAside), ResyncFailed, Reason(Gap), ResyncCancelled, Reason(SkippedRows), Reason(SkippedChange),
	Reason(RowsNotLogged), DifferencesLeft, ResyncOwed, Reason(RuleChanged), Reason(ExtraRows), NotBackfilled,
}

// Line is an entry with what is needed to explain it.
type Line struct {
	Entry
	Table Table
	// JobState and JobError are those of the entry's job, if it has one.
	JobState job.State
	JobError string
	// Refusal is why a table is set aside, and nil for any other cause.
	Refusal *fault.Stop
}

// Reason returns the line's reason.
func (l Line) Reason() Reason {
	switch {
	case l.Cause != Resync && l.Cause != LateResync:
		return Reason(l.Cause)
	case l.JobState.Active() || l.JobState == job.Paused:
		return ResyncOwed
	case l.JobState == job.Cancelled:
		return ResyncCancelled
	default:
		return ResyncFailed
	}
}

// Failed reports whether the resync or the recovery that was to make up for the entry has failed.
func (l Line) Failed() bool { return l.JobState == job.Failed && l.Cause != Differences }

// IncompleteTable describes a table that is known to be incomplete, by the most serious of its reasons.
type IncompleteTable struct {
	Source       string    `json:"source"`
	Table        string    `json:"table"`
	Reason       Reason    `json:"reason" enum:"set_aside,resync_failed,gap,resync_cancelled,skipped_rows,skipped_change,rows_not_logged,differences,resync_owed,rule_changed,extra_rows,never_backfilled"`
	OtherReasons []Reason  `json:"other_reasons,omitempty"`
	Message      string    `json:"message"`
	Cure         string    `json:"cure" doc:"The command that clears the reason, once whatever the message names is put right. For set_aside, what to put right."`
	Rows         int64     `json:"rows,omitempty" doc:"How many were skipped, or differ."`
	Job          int64     `json:"job,omitempty" doc:"The resync or recovery, or the verification that found the differences."`
	Since        time.Time `json:"since"`

	Refusal *fault.Stop `json:"refusal,omitempty" doc:"Why the table is set aside, in each language."`

	Place Place `json:"-"`
}

// Describe returns one item for each table that has a line, the most serious first.
func Describe(pipeline string, lines []Line) []IncompleteTable {
	severity := func(l Line) int { return slices.Index(Reasons, l.Reason()) }
	lines = slices.Clone(lines)
	slices.SortFunc(lines, func(a, b Line) int {
		return cmp.Or(severity(a)-severity(b), strings.Compare(a.Source, b.Source), a.Compare(b.TableName))
	})
	var tables []IncompleteTable
	listed := map[Place]int{}
	for _, l := range lines {
		i, known := listed[l.Place]
		if !known {
			listed[l.Place] = len(tables)
			tables = append(tables, IncompleteTable{
				Place: l.Place, Source: l.Source, Table: l.String(), Reason: l.Reason(),
				Message: l.message(), Cure: l.cure(pipeline), Rows: l.Rows, Job: l.Job, Since: l.Since,
				Refusal: l.Refusal,
			})
		} else if t := &tables[i]; t.Reason != l.Reason() && !slices.Contains(t.OtherReasons, l.Reason()) {
			t.OtherReasons = append(t.OtherReasons, l.Reason())
		}
	}
	return tables
}

func (l Line) message() string {
	switch {
	case l.Cause == SetAside && l.Refusal.Key != "":
		return fmt.Sprintf("it gets no changes until this is cured: key %s: %s", l.Refusal.Key, l.Refusal.Cause.English)
	case l.Cause == SetAside:
		return "it gets no changes until this is cured: " + l.Refusal.Cause.English
	case l.Cause == NeverBackfilled:
		return "the rows that it had before freedoor followed it were never backfilled or verified"
	case l.Cause == Differences:
		left := fmt.Sprintf("a verification has left %s different: %s", rows(l.Rows), l.JobError)
		return strings.TrimSuffix(left, ": ")
	case l.Cause == SkippedRows && l.Rows == 0:
		return "its skipped rows are being retried"
	case l.Cause == SkippedRows:
		return fmt.Sprintf("the target went without %s; the last: %s", rows(l.Rows), l.Detail)
	case l.Job == 0:
		return l.Detail
	}
	what := fmt.Sprintf("after %s, resync job %d", l.Detail, l.Job)
	if l.Cause == Gap {
		what = fmt.Sprintf("%s, and its job %d", l.Detail, l.Job)
	}
	switch {
	case l.JobState == job.Failed:
		return what + " has failed: " + l.JobError
	case l.JobState == job.Cancelled:
		return what + " was cancelled"
	case l.JobState == job.Done:
		return strings.TrimSuffix(what+" could not check all of the table: "+l.JobError, ": ")
	case l.JobState == job.Queued && l.Cause == LateResync:
		return what + " waits until the backfills have ended"
	default:
		return fmt.Sprintf("%s is %s", what, l.JobState)
	}
}

func rows(n int64) string { return fault.Count(n, "row", "rows") }

func (l Line) cure(pipeline string) string {
	pattern := route.Exact(l.TableName).String()
	if l.Extra && l.Table.SharesKeys && l.Table.Kind != Messages {
		pattern = "*.*"
	}
	selection := fmt.Sprintf("%s --pipeline %s", shellQuoted(pattern), pipeline)
	switch {
	case l.Cause == SetAside:
		return l.Refusal.Cure.English
	case l.JobState.Active():
		return fmt.Sprintf("freedoor jobs watch %d", l.Job)
	case l.JobState == job.Paused, l.JobState == job.Failed:
		return fmt.Sprintf("freedoor jobs resume %d", l.Job)
	case l.Cause == SkippedRows && l.Rows == 0:
		return "freedoor wait --pipeline " + pipeline
	case l.Cause == SkippedRows:
		return fmt.Sprintf("freedoor rejects retry --table %s --pipeline %s", shellQuoted(l.String()), pipeline)
	case l.Table.Kind == Home: // a repair toward home would overwrite the side that is right
		return "freedoor verify " + selection
	case l.Cause == NeverBackfilled, l.Table.Kind == Messages:
		return "freedoor backfill " + selection
	case l.Table.Kind == Cache && l.Stale && l.Cause != Differences:
		return "freedoor backfill " + selection
	case l.Cause == Differences && l.Extra && l.Rows > job.DefaultMaxDeletes:
		return fmt.Sprintf("freedoor verify --repair --max-deletes %d %s", l.Rows, selection)
	default:
		return "freedoor verify --repair " + selection
	}
}

// shellQuoted makes any text one word of a POSIX shell.
func shellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
