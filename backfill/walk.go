package backfill

import (
	"context"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
)

// refusalCure is for a source that refuses a statement on a table.
const refusalCure = "correct where, or use method range"

// tableWalk goes through the keys of one table.
type tableWalk struct {
	helper   *Helper
	session  Session
	queue    *queue
	progress *job.Table
	table    openTable
}

// openTable is one definition of a table. A schema change needs another.
type openTable struct {
	definition *change.Table
	source     SourceTable
	where      string
	// last is the highest key when the table was opened, or nil if it was empty. Higher keys are newer than
	// the job, so they arrive live. Without this end, a table that grows faster than the pace would never be done.
	last *[]byte
	// access is closed by the walk.
	access lookup.Access
	dense  denseRun
}

// nextStep returns the next step, of about as many rows as the pacer allows.
func (t *openTable) nextStep(ctx context.Context, after *[]byte, pacer *pace.Pacer) (Step, error) {
	list := t.access.List
	if list == nil {
		return t.nextRange(ctx, change.Range{After: after, UpTo: t.last}, pacer)
	}
	listed, err := list.Take(pacer.Step())
	if err != nil {
		return Step{}, err
	}
	keys := change.Range{After: after, UpTo: listed[len(listed)-1].Bound()}
	return Step{Keys: keys, Listed: listed, Rows: len(listed), More: list.Len() > 0}, nil
}

// nextRange has the source measure every step of a job with a limit, which would count a gap as rows.
func (t *openTable) nextRange(ctx context.Context, rest change.Range, pacer *pace.Pacer) (Step, error) {
	step, isDense := t.dense.next(rest, pacer.Step())
	if isDense && !pacer.Limited() {
		return step, nil
	}
	step, err := t.source.Step(ctx, rest, pacer.Step())
	t.dense.measured(t.definition, step)
	return step, err
}

// empty reports whether there are no rows to ask for.
func (t *openTable) empty() bool {
	return t.last == nil || t.access.List != nil && t.access.List.Len() == 0
}

func (w *tableWalk) close() {
	w.table.access.Close()
	w.table = openTable{}
}

// advance takes one step, and reports whether the table needs more in this attempt.
func (w *tableWalk) advance(ctx context.Context) (more bool, err error) {
	if w.progress.Walk.Ended {
		return false, nil
	}
	h, door := w.helper, w.session.Door
	if err := h.Pacer.Wait(ctx, h.Stream); err != nil {
		return false, err
	}
	if h.Pacer.Strained(h.Stream) {
		door.BackOff()
	}
	if retl.IsAside(door.SetAside(w.progress.Name)) { // the table stays unfinished, and the others go on
		w.progress.Note = job.NoteSetAside
		return false, h.Store.Advance(ctx, h.Job.ID, w.progress, nil)
	}
	if w.progress.Note == job.NoteSetAside {
		w.progress.Note = ""
	}
	if cause := door.Failures(h.Job.ID)[w.progress.Name]; cause != nil { // more chunks would only pile up
		return false, h.Stream.LookupError(cause)
	}
	m, exists := door.Table(w.progress.Name)
	if !exists {
		w.progress.Note = job.NoteDropped
		return false, w.end(ctx)
	}
	if m.Source.Keyless() {
		return false, w.copyKeyless(ctx, m)
	}
	err = w.advanceByKey(ctx, m)
	return !w.progress.Walk.Ended, err
}

func (w *tableWalk) advanceByKey(ctx context.Context, m sink.Mapping) (err error) {
	if w.table.definition != m.Source {
		w.close()
		w.table, err = w.open(ctx, m)
		if err != nil {
			return err
		}
	}
	if w.table.empty() {
		return w.end(ctx)
	}
	if w.progress.Walk.After == nil && w.session.BeforeTable != nil {
		if err := w.session.BeforeTable(ctx, m); err != nil {
			return err
		}
	}
	if err := w.step(ctx, &w.table); err != nil {
		return w.session.Door.ExplainError(ctx, m.Source, err, refusalCure)
	}
	return nil
}

func (w *tableWalk) open(ctx context.Context, m sink.Mapping) (openTable, error) {
	condition, err := conditionFor(w.helper.Where, m.Source)
	if err != nil {
		return openTable{}, err
	}
	if shape := m.Source.KeyShape(); w.progress.Walk.Shape != shape { // the saved key is of another form
		w.progress.Walk.After = nil
		w.progress.Walk.Shape = shape
		ChooseMethod(w.progress, m, w.progress.Method, w.session.Source.ReadOnly())
	}
	source := w.session.Source.Table(m, condition)
	last, err := source.Last(ctx)
	if err != nil {
		return openTable{}, w.session.Door.ExplainError(ctx, m.Source, err, refusalCure)
	}
	t := openTable{definition: m.Source, source: source, where: condition, last: last}
	if condition == "" || !w.progress.Walk.MayUseIndex() {
		return t, nil
	}
	t.access, err = source.Open(ctx, w.helper.Where.Narrow(m.Source), w.progress.Walk.After)
	if err != nil {
		return openTable{}, w.session.Door.ExplainError(ctx, m.Source, err, refusalCure)
	}
	w.progress.NoteAccess("the source "+t.access.String(), t.access.Index != "")
	return t, nil
}

// end saves a table that has no rows to ask for.
func (w *tableWalk) end(ctx context.Context) error {
	w.progress.Walk.Ended = true
	return w.helper.Store.Advance(ctx, w.helper.Job.ID, w.progress, nil)
}

// step asks for the next range of rows.
func (w *tableWalk) step(ctx context.Context, t *openTable) error {
	h, walk := w.helper, &w.progress.Walk
	step, err := t.nextStep(ctx, walk.After, h.Pacer)
	if err != nil {
		return err
	}
	h.Pacer.Took(step.Rows)
	if err := checkBufferMethod(ctx, w.progress, t.source, step); err != nil {
		return err
	}
	rows := step.Rows
	var chunks []retl.Chunk
	if w.progress.Method == job.Range {
		chunks = t.chunks(h.Job.ID, step)
	} else {
		rows, err = t.source.InsertIntoBuffer(ctx, h.Job.Tag, step)
		if err != nil {
			return err
		}
	}
	walk.After = step.Keys.UpTo
	walk.Ended = !step.More
	walk.Rows += int64(rows)
	return w.queue.add(ctx, w.progress, chunks, rows)
}

// chunks returns a step as the range method queues it.
func (t *openTable) chunks(jobID int64, step Step) []retl.Chunk {
	chunk := retl.Chunk{
		Job:     jobID,
		Table:   t.definition.Name,
		Purpose: retl.Copy,
		Shape:   t.definition.KeyShape(),
		Range:   &step.Keys,
		Where:   t.where,
	}
	if len(step.Listed) > 0 {
		return retl.ChunksOf(chunk, t.definition, 'I', step.Listed)
	}
	chunk.Rows = max(step.Rows, 1)
	return []retl.Chunk{chunk}
}

func conditionFor(condition where.Condition, table *change.Table) (string, error) {
	sql, err := condition.For(table)
	if err != nil {
		return "", fault.JobFailed.Wrap(err).Cure("start a new job").In(table.Name)
	}
	return sql, nil
}
