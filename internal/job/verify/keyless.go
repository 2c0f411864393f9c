package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/lag"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
	"github.com/freedoor/freedoor/retl/recount"
)

// keylessEvidenceBytes bounds the evidence of one table, which is all in memory until the table's end.
const keylessEvidenceBytes = 16 << 20

// keylessTable verifies and repairs a table that has no key, by recounts. Its rows can only be missing or extra.
// A recount cannot be resumed, so findings are saved only at its end.
type keylessTable struct {
	verifier *Verifier
	shard    *shard
}

// recount runs an order for the job's rows of the table.
func (k keylessTable) recount(ctx context.Context, order recount.Order) (err error) {
	v, s := k.verifier, k.shard
	order.Table = s.table()
	order.Pacer = v.Pacer.On(s.stream)
	order.Where, err = v.Where[s.stream.Name()].For(s.table())
	if err != nil {
		return fault.JobFailed.Wrap(err).Cure("start a new job").In(s.table().Name)
	}
	return s.session.Door.Recount(ctx, v.Job.ID, order)
}

func (k keylessTable) find(ctx context.Context) error {
	v, progress := k.verifier, k.shard.progress
	if v.Job.Request.Keys != nil {
		return fault.JobFailed.Wrap(retl.NoKeyError(progress.Name)).Cure("start a new job")
	}
	v.Job.Restart(progress)
	progress.State = job.Running
	progress.Walk.Shape = job.KeylessShape
	save := state.Step{Tables: []*job.Table{progress}}
	var found job.Findings
	var evidence, undecided []state.Evidence
	room := job.MaxDetails - int(v.Job.Differences.Total())
	size := 0
	visit := func(d recount.Difference, o lag.Outcome) {
		kept, most := &evidence, room
		if o.Undecided {
			found.Undecided += o.Copies
			progress.Note = doubtNote(o.Why)
			kept, most = &undecided, job.MaxUndecided-int(v.Job.Undecided)
		} else {
			found.Differences.Add(kindAndCopies(d))
		}
		if size < keylessEvidenceBytes && len(*kept) < most {
			*kept = k.appendEvidence(*kept, d, most)
			size += (*kept)[len(*kept)-1].Difference.Size()
		}
	}
	read := func(rows int64) error {
		progress.RowsDone += rows
		return v.Store.SaveStep(ctx, v.Job.ID, save)
	}
	if err := k.compare(ctx, read, visit); err != nil {
		return err
	}
	for _, e := range undecided {
		e.Difference.Undecided = true
		evidence = append(evidence, e)
	}
	found.Left = found.Differences
	v.Job.SetFindings(progress, found)
	progress.State = job.Done
	progress.Walk.Ended = true
	save.Evidence = evidence
	return v.Store.SaveStep(ctx, v.Job.ID, save)
}

// compare visits the rows that differ, and tells read of its progress. Without a Judge, each outcome is zero.
func (k keylessTable) compare(
	ctx context.Context, read func(rows int64) error, visit func(recount.Difference, lag.Outcome),
) error {
	if k.verifier.Judge != nil {
		return judgedRows{keylessTable: k, progress: read, visit: visit}.run(ctx)
	}
	return k.recount(ctx, recount.Order{Report: func(_ context.Context, step recount.Step) error {
		for _, d := range step.Found {
			visit(d, lag.Outcome{})
		}
		return read(step.Rows)
	}})
}

func kindAndCopies(d recount.Difference) (job.DifferenceKind, int64) {
	if d.Missing > 0 {
		return job.Missing, d.Missing
	}
	return job.Extra, -d.Missing
}

// evidenceKey names the nth copy of a row, in one of its variants.
func evidenceKey(d recount.Difference, n int64) change.Key {
	return change.Key(fmt.Sprintf("%016x%016x %d", d.Sum.High, d.Sum.Low^d.Variant, n))
}

// appendEvidence appends an item for each copy that differs, until there are so many in all.
func (k keylessTable) appendEvidence(evidence []state.Evidence, d recount.Difference, most int) []state.Evidence {
	if len(evidence) >= most {
		return evidence
	}
	kind, copies := kindAndCopies(d)
	shown := job.Difference{Kind: kind, Key: map[string]string{}, KeyColumns: []string{}}
	for i, c := range k.shard.table().Columns {
		var value *string
		if d.Row[i].State == change.Present {
			value = excerpt(new(sqlvalue.Display(&c, d.Row[i].Text)), 0)
		}
		values := job.ColumnValues{Name: c.Name, Source: value}
		if kind == job.Extra {
			values = job.ColumnValues{Name: c.Name, Target: value}
		}
		shown.Columns = append(shown.Columns, values)
	}
	for n := range min(copies, int64(most-len(evidence))) {
		evidence = append(evidence, state.Evidence{Table: k.shard.progress, Key: evidenceKey(d, n), Difference: shown})
	}
	return evidence
}

// repair corrects the rows that differ now, and deletes at most as many as were found to be extra.
// Then it compares the table once more.
func (k keylessTable) repair(ctx context.Context, mayDelete bool) error {
	v, progress := k.verifier, k.shard.progress
	corrected := map[change.Key]bool{}
	order := recount.Order{Writes: true, KeepDeleted: k.shard.session.KeepDeleted}
	order.OnlyDoubles = v.Job.Request.Resync != nil && v.Job.Request.Resync.Cause == job.OverlapCause
	order.Report = func(ctx context.Context, step recount.Step) error {
		for _, d := range step.Corrected {
			kind, copies := kindAndCopies(d)
			for n := range min(copies, int64(job.MaxDetails-len(corrected))) {
				corrected[evidenceKey(d, n)] = true
			}
			if kind == job.Extra {
				progress.Walk.Deleted += copies
				progress.Left.Extra -= copies
			} else {
				progress.Left.Missing = max(progress.Left.Missing-copies, 0)
			}
		}
		if len(step.Corrected) == 0 {
			return nil
		}
		// Until the check below, something counts as left. So a crash in between leads to another repair.
		progress.Repaired = min(progress.Differences.Total()-progress.Left.Total(), progress.Differences.Total()-1)
		return v.Store.SaveStep(ctx, v.Job.ID, state.Step{Tables: []*job.Table{progress}})
	}
	if mayDelete {
		order.MaxDeletes = progress.Left.Extra
	}
	// An extra row may hold a unique value that another row needs, so then the deletes have a recount of their own.
	if order.MaxDeletes > 0 && len(k.shard.table().Uniques) > 0 {
		deletes := order
		deletes.Writes = false
		if err := k.recount(ctx, deletes); err != nil {
			return err
		}
		order.MaxDeletes = 0
	}
	if err := k.recount(ctx, order); err != nil {
		return err
	}
	return k.check(ctx, corrected)
}

// check saves what differs after a repair. corrected has the keys of the evidence that the repair has dealt with.
func (k keylessTable) check(ctx context.Context, corrected map[change.Key]bool) error {
	v, progress := k.verifier, k.shard.progress
	var left job.Differences
	err := k.recount(ctx, recount.Order{Report: func(_ context.Context, step recount.Step) error {
		for _, d := range step.Found {
			kind, copies := kindAndCopies(d)
			left.Add(kind, copies)
			for n := range min(copies, job.MaxDetails) {
				delete(corrected, evidenceKey(d, n))
			}
		}
		return nil
	}})
	if err != nil {
		return err
	}
	found := progress.Differences
	found.Missing = max(found.Missing, left.Missing)
	found.Extra = max(found.Extra, left.Extra)
	v.Job.SetFindings(progress, job.Findings{Differences: found, Left: left, Repaired: found.Total() - left.Total()})
	step := state.Step{Tables: []*job.Table{progress}}
	for _, key := range slices.Sorted(maps.Keys(corrected)) {
		step.Repaired = append(step.Repaired, state.Evidence{Table: progress, Key: key})
	}
	return v.Store.SaveStep(ctx, v.Job.ID, step)
}

// restartRekeyed has the tables compared again that have gained or lost their key since, and still differ.
func (v *Verifier) restartRekeyed(ctx context.Context, c *catalog) error {
	var step state.Step
	for i := range v.Job.Tables {
		t := &v.Job.Tables[i]
		s := c.shard(t.Source, t.Name)
		if s != nil && t.Remaining() > 0 && s.table().Keyless() != (t.Walk.Shape == job.KeylessShape) {
			v.Job.Restart(t)
			step.Tables = append(step.Tables, t)
		}
	}
	if len(step.Tables) == 0 {
		return nil
	}
	if err := v.Store.SaveStep(ctx, v.Job.ID, step); err != nil {
		return err
	}
	return retl.ErrRedefined
}

// repairKeyless repairs each of the job's tables that has no key.
func (r repairer) repairKeyless(ctx context.Context, mayDelete bool) error {
	for i := range r.job.Tables {
		t := &r.job.Tables[i]
		s := r.catalog.shard(t.Source, t.Name)
		if s == nil || !s.table().Keyless() || t.Remaining() == 0 || r.verifier.passesOver(r.catalog, s) {
			continue
		}
		onlyReplaces := t.Differences.Extra <= r.verifier.replaceable(t)
		if r.verifier.Judge != nil {
			t.Note = "was not repaired, because it has no key and another tool writes it. Cure: give it a key"
			if err := r.verifier.Store.SaveStep(ctx, r.job.ID, state.Step{Tables: []*job.Table{t}}); err != nil {
				return err
			}
			continue
		}
		err := keylessTable{verifier: r.verifier, shard: s}.repair(ctx, mayDelete || onlyReplaces)
		if err != nil {
			return r.catalog.explainError(ctx, s, err, repairCure)
		}
	}
	return nil
}
