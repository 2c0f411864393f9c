package verify

import (
	"context"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/pace"
)

// digestWalk goes through a unit's keys. It confirms and saves what each round of the unit's scan has seen.
type digestWalk struct {
	unit     *unit
	catalog  *catalog
	scanner  *scanner
	pacer    *pace.Pacer
	recorder *recorder
	// next are the tables whose turn comes after this one's.
	next []job.Table
}

func (w digestWalk) run(ctx context.Context) error {
	lead := w.unit.lead()
	walk := &lead.progress.Walk
	if shape := lead.table().KeyShape(); walk.Shape != shape { // the saved key is of another form
		walk.After = nil
		walk.Shape = shape
	}
	var lists keyLists
	defer lists.close()
	if err := lists.open(ctx, w.unit, w.pacer); err != nil || walk.Ended {
		return err
	}
	scan := w.scanner.start(ctx, w.unit, walk.After)
	defer w.scanner.stop(lead)
	w.scanAhead(ctx)
	return scan.each(func(seen *comparison, end *[]byte) error {
		if err := lists.forget(ctx, end); err != nil {
			return err
		}
		return w.save(ctx, seen, end)
	})
}

// scanAhead starts the scans of the tables that come next, up to the first that needs more than its scan.
// Whatever is wrong with that one is met again in its turn.
func (w digestWalk) scanAhead(ctx context.Context) {
	for _, t := range w.next[:min(len(w.next), roundsAtOnce-1)] {
		s := w.catalog.shard(t.Source, t.Name)
		begun := t.State == job.Done || t.Walk.Ended || t.Walk.After != nil
		if begun || s == nil || !s.plain() {
			return
		}
		u, err := w.catalog.openUnit(ctx, s)
		if err != nil || u.readers[s].where != "" {
			return
		}
		w.scanner.start(ctx, u, nil)
	}
}

// save confirms a round's suspects, and stores the differences with the key at which the round ends.
func (w digestWalk) save(ctx context.Context, seen *comparison, end *[]byte) error {
	found, err := confirmer{unit: w.unit, pacer: w.pacer}.differences(ctx, seen.suspects, seen.targetOnly)
	if err != nil {
		return err
	}
	for s, rows := range seen.rows {
		if s.progress != nil {
			s.progress.RowsDone += rows
		}
	}
	walk := &w.unit.lead().progress.Walk
	walk.After = end
	walk.Ended = end == nil
	if w.unit.digests.sameOrder {
		w.recorder.forget()
	}
	return w.recorder.save(ctx, w.unit.tables(), found)
}
