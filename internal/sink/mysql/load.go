package mysql

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/rowimage"
	"github.com/freedoor/freedoor/internal/sink/sqlerr"
)

// Load writes rows that were looked up. It gives up soon on a lock: a live change may be waiting for
// these rows while its own transaction holds that lock, and other tables' look-ups wait for their turn.
func (t *tx) Load(ctx context.Context, found sink.SnapshotRows) ([]sink.Refetch, error) {
	t.rows.Refetches = nil
	t.rows.Tx.LimitLockWaits()
	changes := slices.Insert(found.Inserts(), 0, found.Deletes()...)
	p, err := t.use(ctx, found.Table)
	if err != nil {
		return nil, t.bisector.reject(changes, err)
	}
	if found.AllOrNothing && t.isPlain(p) {
		return nil, t.rows.Upsert(ctx, p, found.Rows)
	}
	if found.AllOrNothing { // The bisector must not take the error of an earlier load for one of these rows.
		if err := t.rows.Tx.Flush(ctx); err != nil {
			return nil, err
		}
	}
	from := rowimage.LookedUp
	if found.Backfill {
		from = rowimage.Backfilled
	}
	err = t.bisector.write(ctx, changes, t.writerOf(p, from, t.mirror.writeSnapshot), changes)
	return t.rows.Refetches, t.dropFullText(ctx, err)
}

// isPlain reports whether an upsert is all that a table's looked-up rows need, unless the target refuses it.
func (t *tx) isPlain(p *plan.Plan) bool {
	return t.conflicts == nil && p.Mode == route.Mirror && !p.SharesKeys() && !p.LooseKey && !p.HasDocID()
}

// Erase deletes rows that a look-up did not find.
func (t *tx) Erase(ctx context.Context, missing sink.MissingKeys, onReject sink.RejectHandler) ([]sink.Refetch, error) {
	defer func(own sink.RejectHandler) { t.bisector.onReject = own }(t.bisector.onReject)
	t.bisector.onReject = onReject
	t.rows.Refetches = nil
	p, err := t.use(ctx, missing.Table)
	if err != nil {
		return nil, t.bisector.reject(missing.Deletes(), err)
	}
	if len(missing.KeepKeys) > 0 {
		missing.Keys, err = t.withoutSpared(ctx, p, missing)
		if err != nil {
			return nil, sqlerr.Classify(err)
		}
	}
	if p.SharesKeys() && p.DisjointKeys { // another shard may have gained one of the keys since it was asked
		t.rows.RefetchContested(p, missing.Keys...)
	}
	err = t.bisector.write(ctx, missing.Deletes(), t.writerOf(p, rowimage.LookedUp, t.mirror.writeMerged), nil)
	return t.rows.Refetches, t.dropFullText(ctx, err)
}

// withoutSpared returns the missing keys that name a target row which no key to spare names. The target compares
// the keys. A row that a look-up writes meanwhile is in neither answer or only in the second, so it stays.
func (t *tx) withoutSpared(ctx context.Context, p *plan.Plan, missing sink.MissingKeys) ([]change.Key, error) {
	if err := t.rows.Tx.Flush(ctx); err != nil {
		return nil, err
	}
	matches, err := p.Reader.Match(ctx, t.rows.Tx.Conn(), missing.Keys)
	if err != nil {
		return nil, err
	}
	spared, err := p.Reader.Found(ctx, t.rows.Tx.Conn(), missing.KeepKeys)
	if err != nil {
		return nil, err
	}
	if t.conflicts != nil { // it would not hear of the keys that are left out
		if err := t.conflicts.ProbeAgain(ctx, p, missing.Keys); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(missing.Keys), func(key change.Key) bool {
		stored, exists := matches[key]
		return !exists || spared[stored]
	}), nil
}
