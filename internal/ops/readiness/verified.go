package readiness

import (
	"context"
	"errors"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/source/binlog"
)

// searchTimeout bounds the search of the target's binlog, which may hold weeks of the copy's own writes.
const searchTimeout = 10 * time.Second

// foreignWrites are those that other programs have made to the target. Until the first switch nothing keeps them out.
type foreignWrites struct {
	// last has when each table was last written.
	last map[change.TableName]time.Time
	// whole says that the search has covered all the time since the oldest verification that counts.
	whole bool
}

// verifiedAt returns when the last verification of the whole of each of a source's tables began.
func (f *facts) verifiedAt(s *source) map[change.TableName]time.Time {
	began := map[change.TableName]time.Time{}
	for _, last := range f.lastJobs {
		if last.Kind == job.Verification && last.Source == s.Name {
			began[change.TableName{Schema: last.Schema, Name: last.Name}] = f.lastJobsRead.Add(-last.Age)
		}
	}
	return began
}

func (f *facts) readForeignWrites(ctx context.Context, log *binlog.Source) error {
	since := time.Now()
	for _, s := range f.sources {
		verifiedAt := f.verifiedAt(s)
		for _, m := range s.Tables {
			began, verified := verifiedAt[m.Source.Name]
			if verified && began.Before(since) {
				since = began
			}
		}
	}
	limited, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	last := map[change.TableName]time.Time{}
	whole, err := log.ForeignWrites(limited, since, func(table change.TableName, at time.Time) {
		last[f.target.variables.Stores(table)] = at
	})
	f.target.foreign = foreignWrites{last: last, whole: whole && err == nil}
	if errors.Is(limited.Err(), context.DeadlineExceeded) || mysqlconn.Denied(err) {
		return nil
	}
	return err
}

// checkVerified wants a verification of the whole of each table, after which only freedoor has written its copy. One
// that left differences fails checkComplete.
func checkVerified(f *facts, r *Result) {
	var lacking, written, shared []string
	for _, s := range f.sources {
		verifiedAt := f.verifiedAt(s)
		for _, m := range s.Tables {
			began, verified := verifiedAt[m.Source.Name]
			into := f.target.variables.Stores(m.Into)
			switch {
			case !verified:
				lacking = append(lacking, m.Source.Name.String())
			case !f.target.foreign.last[into].After(began):
			case mayHaveOtherWriters(m):
				shared = append(shared, into.String())
			default:
				written = append(written, into.String())
			}
		}
	}
	verify := fault.Textf("run %s", f.command("verify '*.*'"))
	if len(lacking) > 0 {
		r.fail(fault.Textf("no verification has covered all rows of %s", someOf(lacking)), verify)
	}
	const cause = "another program has written to %s on the target since the verification began"
	if len(written) > 0 {
		r.fail(fault.Textf(cause, someOf(written)),
			fault.Textf("keep it away, and run %s", f.command("verify '*.*' --repair")))
	}
	if len(shared) > 0 {
		r.warn(fault.Textf(cause, someOf(shared)), verify)
	}
	if len(lacking) == 0 && !f.target.foreign.whole {
		const cause = "the target's binlog could not be searched " +
			"for all writes of other programs since the verification"
		r.warn(fault.Textf(cause), verify)
	}
}

// mayHaveOtherWriters reports whether a copy may be in use already, as it is once another of its shards has moved.
func mayHaveOtherWriters(m sink.Mapping) bool {
	return m.ShardColumn != "" || m.DisjointKeys || m.Transformed()
}
