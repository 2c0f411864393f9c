package roster

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/pipeline/topology"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// admissionTimeout keeps a server that is down from holding up a start.
	admissionTimeout = 3 * time.Second
	// admissionPeriod is how often a pipeline is checked again, while no record has its name.
	admissionPeriod = time.Second
)

// Admission refuses to start a pipeline if a different pipeline has the same name.
// If it cannot tell the two apart, it lets the process start, and Open finds the tables that have missed changes.
type Admission struct {
	Store *state.Store
	// Undecided are the pipelines that are yet to be compared with a record.
	Undecided []config.Pipeline
}

// Check returns a fault for a pipeline whose name belongs to another.
// It ignores a server that does not answer, because the streams report that.
func (a *Admission) Check(ctx context.Context) error {
	var undecided []config.Pipeline
	for _, p := range a.Undecided {
		limited, cancel := context.WithTimeout(ctx, admissionTimeout)
		difference, decided := a.compare(limited, p)
		cancel()
		if !difference.IsZero() {
			return refusal(p, difference)
		}
		if !decided {
			undecided = append(undecided, p)
		}
	}
	a.Undecided = undecided
	return nil
}

// Watch repeats Check, because two processes may have been started at the same moment.
// It stops checking the pipelines for which skip returns true.
func (a *Admission) Watch(ctx context.Context, skip func(config.Pipeline) bool) error {
	for len(a.Undecided) > 0 && wait.Sleep(ctx, admissionPeriod) == nil {
		a.Undecided = slices.DeleteFunc(a.Undecided, skip)
		if err := a.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

func refusal(p config.Pipeline, difference fault.Text) error {
	cure := fault.Textf("give this pipeline a name of its own, with --name or in the file. " +
		"If it is meant to take the other's place, stop that first")
	if p.Unnamed {
		cure = fault.Textf("%s, and start this one with --name %s", cure, p.Name)
	}
	return fault.NameConflict.
		Cause("another pipeline is called %s too: %s. The two would share a position, and each would miss changes",
			p.Name, difference).
		CuredBy(cure)
}

// compare returns how the pipeline on record differs, if that shows it to be another.
func (a *Admission) compare(ctx context.Context, p config.Pipeline) (difference fault.Text, decided bool) {
	journals, err := a.Store.Cutovers.All(ctx)
	if err != nil {
		return fault.Text{}, false
	}
	// After a switch the records are those of another direction. The journal checks the settings instead.
	if j, _ := journal.Of(p, journals); j.Switches > 0 {
		return fault.Text{}, true
	}
	at := a.Store.Endpoint()
	if p.CheckpointOnTarget() {
		at = p.To.Endpoint
	}
	db := mysqlconn.Open(at, 1)
	defer db.Close()
	running, err := a.Store.Leases.Held(ctx, p.Name)
	if err != nil {
		return fault.Text{}, false
	}
	records, err := readRecords(ctx, db)
	if err != nil {
		return fault.Text{}, false
	}
	records = slices.DeleteFunc(records, func(r record) bool { return !strings.EqualFold(r.Pipeline, p.Name) })
	if len(records) == 0 {
		if running && a.writesElsewhere(ctx, db, p.Name) {
			return fault.Textf("it runs, and writes to another target"), true
		}
		return fault.Text{}, false
	}
	n := existingPipeline{records: records, running: running, onTarget: at.Addr == p.To.Endpoint.Addr}
	for _, r := range records {
		entries, err := readEntries(ctx, db, r.Stream)
		if err != nil {
			return fault.Text{}, false
		}
		n.entries = append(n.entries, slices.DeleteFunc(entries, func(e entry) bool { return !e.Copied })...)
		if p.CheckpointOnTarget() && !n.running { // its process may have another state database
			n.running, _ = topology.Runs(ctx, db, r.Stream)
		}
	}
	return n.differsFrom(ctx, p), true
}

// writesElsewhere reports whether a pipeline has saved positions, and none of them on this server.
func (a *Admission) writesElsewhere(ctx context.Context, db *sqlx.DB, pipeline string) bool {
	saved, err := a.Store.Pipelines.HasSaved(ctx, pipeline)
	if err != nil || !saved {
		return false
	}
	const query = "SELECT EXISTS (SELECT 1 FROM retl.retl_position WHERE pipeline = ?)"
	var here bool
	err = db.GetContext(ctx, &here, query, pipeline)
	return isMissingTable(err) || err == nil && !here
}

// existingPipeline is what is on record under a pipeline's name.
type existingPipeline struct {
	// onTarget says that the records were read on the new pipeline's target.
	onTarget bool
	records  []record
	// entries are the copies that it makes.
	entries []entry
	running bool
}

// differsFrom returns why p is another pipeline, or no text. It is stricter with the flag form's default name
// than with a name that the user has chosen. It is also stricter while the pipeline runs,
// because then p is no plain restart.
func (n existingPipeline) differsFrom(ctx context.Context, p config.Pipeline) fault.Text {
	if !n.running && !p.Unnamed {
		return fault.Text{}
	}
	theirs := n.records[0].Destination
	ours := Stream{Pipeline: p}.destination()
	// A pipeline whose state database is its target finds its own record when follow is switched.
	other := p
	other.NoFollow = !p.NoFollow
	switched := n.onTarget && theirs == Stream{Pipeline: other}.destination()
	theirKind, _, _ := strings.Cut(theirs, " ")
	if theirKind != string(p.To.Kind) || p.Unnamed && theirs != ours && !switched {
		return fault.Textf("it writes to another target")
	}
	if len(n.entries) > 0 && !slices.ContainsFunc(n.entries, func(e entry) bool { return n.shares(e, p.Router) }) {
		return fault.Textf("it has none of this one's tables, but copies others, such as %s into %s",
			n.entries[0].TableName, n.entries[0].Target)
	}
	if n.running && p.Unnamed && !n.follows(ctx, p.From[0].Endpoint) {
		return fault.Textf("it runs, and follows another server")
	}
	return fault.Text{}
}

func (n existingPipeline) shares(e entry, router *route.Router) bool {
	_, routed := e.underRouter(router)
	return routed || !n.running && router.MayRoute(route.Schema(e.Schema))
}

// follows reports whether the pipeline's source may be the server at an address.
func (n existingPipeline) follows(ctx context.Context, at endpoint.Endpoint) bool {
	variables, err := mysqlconn.Probe(ctx, at)
	key := topology.Server{Variables: variables}.Key()
	return err != nil || slices.ContainsFunc(n.records, func(r record) bool { return r.Server == key })
}
