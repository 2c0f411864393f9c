package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
)

// repairCure is for a server's refusal during a repair.
const repairCure = "correct the table"

// Repair sends the keys that Find stored through the door, and checks them again. It runs only after
// Find has ended, since max_deletes is about all of a job's extra rows. If that limit keeps it from
// deleting, whyNoDeletes says so.
func (v *Verifier) Repair(ctx context.Context) (whyNoDeletes string, err error) {
	// An earlier attempt may have left chunks, which are not to pile up.
	if err := v.AwaitChunks(ctx); err != nil {
		return "", err
	}
	c, err := v.loadCatalog(ctx)
	if err != nil {
		return "", err
	}
	if err := v.restartRekeyed(ctx, c); err != nil {
		return "", err
	}
	last, err := v.Mends.LastMend(ctx, v.Job.ID)
	if err != nil {
		return "", err
	}
	r := repairer{verifier: v, job: v.Job, catalog: c, last: last}
	// Deletes go first, since an extra row may hold a unique value that another row needs.
	whyNoDeletes = v.tooManyDeletes()
	if whyNoDeletes == "" {
		if err := r.pass(ctx, deletePass); err != nil {
			return "", err
		}
	}
	if err := r.pass(ctx, writePass); err != nil {
		return "", err
	}
	return whyNoDeletes, r.repairKeyless(ctx, whyNoDeletes == "")
}

// tooManyDeletes returns "" if a job may delete the extra rows that remain. An earlier attempt of
// the same repair may have deleted some, and then found others to be extra.
func (v *Verifier) tooManyDeletes() string {
	j := v.Job
	var deleted, extra int64
	for i := range j.Tables {
		t := &j.Tables[i]
		free := v.replaceable(t)
		deleted += max(t.Walk.Deleted-free, 0)
		extra += max(t.Left.Extra-max(free-t.Walk.Deleted, 0), 0)
	}
	limit := j.Request.DeleteLimit()
	if deleted+extra <= limit {
		return ""
	}
	outcome := "none was deleted"
	if deleted > 0 {
		outcome = fmt.Sprintf("no more were deleted after the first %d", deleted)
	}
	return fmt.Sprintf("%s extra and max_deletes is %d, so %s."+
		" Cure: if the source is right, run `freedoor jobs repair %d --max-deletes %d`",
		fault.Count(extra, "row is", "rows are"), limit, outcome, j.ID, extra)
}

// replaceable returns how many extra rows of a table a resync may delete beyond its own limit. Where a keyed row would
// be changed, a keyless one is extra and missing. So as many as are missing may go, within the pipeline's own limit.
func (v *Verifier) replaceable(t *job.Table) int64 {
	if t.Walk.Shape != job.KeylessShape || t.Differences.Extra > v.MaxReplaced {
		return 0
	}
	return min(t.Differences.Extra, t.Differences.Missing)
}

// pass is which of the stored keys are being repaired.
type pass int

const (
	deletePass pass = iota
	writePass
)

// repairer is one run of Repair.
type repairer struct {
	verifier *Verifier
	job      *job.Job
	catalog  *catalog
	// last is the ID of the last repair that was stored when the run began. Keys that still differ
	// are stored again with higher IDs, so no key is tried twice in one run.
	last int64
}

func (r repairer) pass(ctx context.Context, which pass) error {
	v := r.verifier
	sources := make([]pace.Source, len(v.Streams))
	for i, stream := range v.Streams {
		sources[i] = stream
	}
	for {
		if err := v.Pacer.Wait(ctx, sources...); err != nil {
			return err
		}
		repairs, err := v.Mends.Mends(ctx, r.job.ID, which == deletePass, r.last, v.Pacer.Step())
		if err != nil || len(repairs) == 0 {
			return err
		}
		if err := r.step(ctx, repairs, which); err != nil {
			return err
		}
	}
}

// step sends some repairs through the door, compares their keys again, and saves the outcome.
func (r repairer) step(ctx context.Context, repairs []state.Mend, which pass) error {
	step := state.Step{Tried: repairs}
	keys, chunks := r.group(repairs, &step)
	if which == deletePass {
		if err := r.keepDeleted(ctx, keys); err != nil {
			return err
		}
	}
	for session, own := range chunks {
		if err := session.Door.Submit(ctx, own, nil); err != nil {
			return err
		}
	}
	if err := r.verifier.AwaitChunks(ctx); err != nil {
		return err
	}
	for s, tried := range keys {
		left, err := r.recheck(ctx, s, tried)
		if err != nil {
			return r.catalog.explainError(ctx, s, err, repairCure)
		}
		countRepaired(s, tried, left, &step)
		if which == deletePass {
			s.progress.Walk.Deleted += int64(len(tried) - len(left))
		}
		step.Mends = append(step.Mends, repairsOf(r.job.ID, left)...)
	}
	return r.verifier.Store.SaveStep(ctx, r.job.ID, step)
}

// group returns the keys of each shard and the chunks for each door. It notes in the step the tables that
// can no longer be repaired.
func (r repairer) group(repairs []state.Mend, step *state.Step) (suspects, map[*Session][]retl.Chunk) {
	keys := suspects{}
	chunks := map[*Session][]retl.Chunk{}
	for _, repair := range repairs {
		s := r.catalog.shard(repair.Source, repair.Table)
		if s != nil && s.table().Keyless() { // it has been compared again since
			continue
		}
		if s == nil || s.table().KeyShape() != repair.Shape {
			t := r.tableOf(repair)
			t.Note = "was not repaired, because it was dropped or its key changed after it was verified"
			step.Tables = append(step.Tables, t)
			continue
		}
		if r.verifier.passesOver(r.catalog, s) {
			s.progress.Note = job.NoteSetAside
			step.Tables = append(step.Tables, s.progress)
			continue
		}
		for _, entry := range repair.Entries {
			keys.add(s, change.Key(entry.Key))
			s.progress.Left.Add(differenceKinds[entry.Type], -1) // countRepaired puts back those that still differ
		}
		repair.Job = r.job.ID
		chunks[s.session] = append(chunks[s.session], repair.Chunk)
		r.verifier.Pacer.Took(len(repair.Entries))
	}
	return keys, chunks
}

func (r repairer) tableOf(repair state.Mend) *job.Table {
	same := func(t job.Table) bool { return t.Source == repair.Source && t.Name == repair.Table }
	return &r.job.Tables[slices.IndexFunc(r.job.Tables, same)]
}

// keepDeleted puts the rows that are about to be deleted into the trash, if this job's deletes go there.
func (r repairer) keepDeleted(ctx context.Context, keys suspects) error {
	for s, extra := range keys {
		if s.session.KeepDeleted == nil {
			continue
		}
		if err := r.keepDeletedOf(ctx, s, extra); err != nil {
			return r.catalog.explainError(ctx, s, retl.LockedOnTarget(s.mapping.Into, err), repairCure)
		}
	}
	return nil
}

func (r repairer) keepDeletedOf(ctx context.Context, s *shard, keys []change.Key) error {
	u, err := r.catalog.openUnit(ctx, s)
	if err != nil {
		return err
	}
	return s.session.KeepDeleted(ctx, u.readers[s].target.Locate(keys))
}

// recheck returns those of the keys that still differ after they have been through the door.
func (r repairer) recheck(ctx context.Context, s *shard, tried []change.Key) ([]finding, error) {
	u, err := r.catalog.openUnit(ctx, s)
	if err != nil {
		return nil, err
	}
	left, err := confirmer{unit: u, pacer: r.verifier.Pacer}.differences(ctx, suspects{s: tried}, nil)
	if err != nil || !clearsLeftovers(r.job, u) {
		return left, err
	}
	return clearLeftovers(ctx, s, u.readers[s].target, tried, left)
}

// countRepaired adds to a step the keys that were tried and are not among those left.
// Those that are left count as they differ now.
func countRepaired(s *shard, tried []change.Key, left []finding, step *state.Step) {
	differs := map[change.Key]bool{}
	for _, f := range left { // also those that are undecided
		differs[f.key] = true
		s.progress.Left.Count(f.kind)
	}
	for _, key := range tried {
		if !differs[key] {
			s.progress.Repaired++
			step.Repaired = append(step.Repaired, state.Evidence{Table: s.progress, Key: key})
		}
		delete(differs, key)
	}
	// Each key that remains in differs is another spelling of one that was just counted.
	s.progress.Repaired -= int64(len(differs))
	step.Tables = append(step.Tables, s.progress)
}
