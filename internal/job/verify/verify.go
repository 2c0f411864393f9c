// Package verify finds the rows in which a target differs from its sources, and
// repairs them, while both are being written to.
//
// It works in two stages. The first finds suspects: it compares digests of key ranges,
// which the servers compute, and narrows a range that differs down to keys (digestwalk.go,
// scan.go, compare.go). Where the target cannot compute digests, it compares rows (rowwalk.go).
// A suspect may only be a change that has yet to reach the target. So the second stage
// confirms each one through the door's window (confirm.go), and only then is it reported.
// A job that is limited to chosen keys has only the second stage (keywalk.go).
// Where another tool writes the target, package lag takes the window's place (lagging.go).
// A table without a key is left to package recount (keyless.go).
//
// The package leaves windows and writes to the door, and retries to its caller. needs.go
// lists all that it needs of a stream, a source and the state database. It reaches the
// target only through sink.Comparer and sink.Digester.
//
// Start at Verifier.Find, and then read Verifier.Repair.
package verify

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/lag"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
)

// Verifier does a verification job.
type Verifier struct {
	Job *job.Job
	// Where has the condition of each source, by name.
	Where   map[string]where.Condition
	Streams []Stream
	// Digester is nil if the target cannot compute digests.
	Digester sink.Digester
	Store    Store
	Pacer    *pace.Pacer
	// Mends is needed only by Repair.
	Mends MendStore
	// Judge, unless it is nil, confirms suspects in place of the door's window, since another tool writes the target.
	Judge *lag.Judge
	// Gather is how many suspects may wait for the Judge while the walk goes on. Above zero, a step is saved before
	// its findings, so the job cannot be resumed by another Verifier.
	Gather int
	// Confirmed, unless it is nil, gets each difference that the Judge confirms.
	Confirmed func(context.Context, lag.Outcome) error
	// Keys is needed only for a job that is limited to chosen keys.
	Keys KeyStore
	// MaxReplaced is 0 unless the job is a resync that may delete rows. See replaceable.
	MaxReplaced int64
	// AwaitChunks returns when the job has no chunk left in any stream's queue. Only Repair calls it.
	AwaitChunks func(ctx context.Context) error

	// SetAside gets the tables for which Find and Repair have passed over work.
	SetAside []*retl.AsideError

	lagging *lagging
	// scanner is nil if the target cannot compute digests.
	scanner *scanner
}

// Find compares the job's tables, each from its last saved step. It writes nothing to the target.
func (v *Verifier) Find(ctx context.Context) error {
	if err := v.awaitOtherSide(ctx); err != nil {
		return err
	}
	c, err := v.loadCatalog(ctx)
	if err != nil {
		return err
	}
	if c.targets != nil {
		v.scanner = newScanner(v.Pacer, c.targets.RoundTrip())
		defer v.scanner.stopAll()
	}
	var locked error
	for i := range v.Job.Tables {
		err := v.findInTable(ctx, c, &v.Job.Tables[i], v.Job.Tables[i+1:])
		switch {
		case errors.Is(err, retl.ErrLocked): // the other tables go first
			locked = err
		case err != nil:
			return err
		}
	}
	if v.lagging != nil {
		return cmp.Or(v.lagging.flush(ctx), locked)
	}
	return locked
}

func (v *Verifier) findInTable(ctx context.Context, c *catalog, t *job.Table, next []job.Table) error {
	if t.State == job.Done {
		return nil
	}
	s := c.shard(t.Source, t.Name)
	if s == nil {
		return newRecorder(v.Job, v.Store).saveDropped(ctx, t)
	}
	if v.scanner != nil {
		defer v.scanner.stop(s) // it may have been started ahead, and then not read
	}
	if v.passesOver(c, s) {
		t.State = job.Running
		t.Note = job.NoteSetAside
		return v.Store.SaveStep(ctx, v.Job.ID, state.Step{Tables: []*job.Table{t}})
	}
	if t.Note == job.NoteSetAside {
		t.Note = ""
	}
	err := v.walk(ctx, c, s, next)
	return c.explainError(ctx, s, err, "correct where, or the table")
}

// passesOver reports whether a shard is set aside, or one that shares its keys.
func (v *Verifier) passesOver(c *catalog, of *shard) bool {
	for _, s := range c.sharingKeys(of) {
		aside, is := errors.AsType[*retl.AsideError](s.session.catalog().SetAside(s.table().Name))
		if !is {
			continue
		}
		if !slices.ContainsFunc(v.SetAside, func(known *retl.AsideError) bool { return known.Table == aside.Table }) {
			v.SetAside = append(v.SetAside, aside)
		}
		return true
	}
	return false
}

// walk goes through the keys of a shard, by digests if it can.
func (v *Verifier) walk(ctx context.Context, c *catalog, s *shard, next []job.Table) error {
	if s.table().Keyless() {
		return keylessTable{verifier: v, shard: s}.find(ctx)
	}
	if s.progress.Walk.Shape == job.KeylessShape {
		v.Job.Restart(s.progress)
	}
	u, err := c.openUnit(ctx, s)
	if err != nil {
		return err
	}
	record := newRecorder(v.Job, v.Store)
	u.recorder = record
	if v.Job.Request.Keys != nil {
		return keyWalk{job: v.Job.ID, unit: u, keys: v.Keys, pacer: v.Pacer, recorder: record}.run(ctx)
	}
	if u.digests == nil {
		w := rowWalk{unit: u, shard: s, pacer: v.Pacer, recorder: record, leftovers: clearsLeftovers(v.Job, u)}
		return w.run(ctx)
	}
	u.lead().progress.Note, err = c.uncoveredRowsNote(ctx, u)
	if err != nil {
		return err
	}
	return digestWalk{unit: u, catalog: c, scanner: v.scanner, pacer: v.Pacer, recorder: record, next: next}.run(ctx)
}
