package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/conflict"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
	"github.com/freedoor/freedoor/internal/sink/sqlerr"
)

// bisector writes changes, and finds the ones that the target refuses.
type bisector struct {
	rows      *sqltx.RowWriter
	plans     *plan.Cache
	attempts  attempter
	looseKeys looseKeyGuard
	unique    uniqueResolver
	twoWay    bool
	onReject  sink.RejectHandler
}

// write tries the changes at once and, if the target refuses them, in halves. That ends at the
// source's own order, in which unique values that swap do not collide, or else at the one row at fault.
//
// snapshot is all the rows that are being loaded with these, or nil for live changes.
func (b *bisector) write(ctx context.Context, changes []change.Change, by writeFunc, snapshot []change.Change) error {
	if len(changes) == 0 {
		return nil
	}
	refusal, err := b.try(ctx, changes, by)
	if refusal == nil || err != nil {
		return sqlerr.Classify(err)
	}
	if half := len(changes) / 2; half > 0 {
		if err := b.write(ctx, changes[:half], by, snapshot); err != nil {
			return err
		}
		return b.write(ctx, changes[half:], by, snapshot)
	}
	c := changes[0]
	p := b.plans.Of(c.Table)
	if sqlerr.Duplicate(refusal) && c.After != nil && p.Mode == route.Mirror && p.Multiset == nil {
		refusal, err = b.retryDuplicate(ctx, p, c, by, snapshot)
		if refusal == nil || err != nil {
			return sqlerr.Classify(err)
		}
	}
	if sqlerr.Duplicate(refusal) && p.Multiset != nil && snapshot == nil {
		stale, err := b.unique.onlyStaleRowsBlock(ctx, p)
		if err != nil {
			return sqlerr.Classify(err)
		}
		if stale { // no key could fetch the other row
			b.rows.Resync(p)
			return nil
		}
	}
	return b.reject(changes, p.RowFault(c, refusal))
}

// retryDuplicate is for a change that needs a unique value which another row holds.
func (b *bisector) retryDuplicate(
	ctx context.Context, p *plan.Plan, c change.Change, by writeFunc, snapshot []change.Change,
) (refusal, err error) {
	// Where shards share keys, the other row may be another writer's fresh one, which the
	// second try sees. Where the target keeps old rows, none may be removed.
	if !p.SharesKeys() && !p.Keeps() {
		retry, err := b.unique.makeRoom(ctx, p, c, snapshot)
		if !retry || err != nil {
			return nil, err
		}
	}
	refusal, err = b.try(ctx, []change.Change{c}, by)
	if refusal == nil || err != nil {
		return nil, err
	}
	// In field mode, the changed columns alone may make a unique value that the
	// source's row never had. The whole row, once it is looked up, does not.
	key := p.Source.KeyOf(c.After)
	keepsKey := c.Before != nil && p.Source.KeyOf(c.Before) == key
	if p.Fields && keepsKey && sqlerr.Duplicate(refusal) && !b.twoWay {
		b.rows.Refetch(p, key)
		return nil, nil
	}
	return refusal, nil
}

// reject returns nil if the transaction may go on without the changes. It never may for lack of a grant.
func (b *bisector) reject(changes []change.Change, refusal error) error {
	if mysqlconn.Denied(refusal) {
		return refusal
	}
	return b.onReject.Refuse(refusal, changes...)
}

// try leaves no trace of changes that the target refuses. If the source may have written them outside
// strict mode, it tries that too. That counts only if the rows come out as the source has them.
func (b *bisector) try(ctx context.Context, changes []change.Change, by writeFunc) (refusal, err error) {
	write := func() error {
		changes, err := b.looseKeys.check(ctx, changes)
		if err != nil || len(changes) == 0 {
			return err
		}
		return by(ctx, changes)
	}
	refusal, err = b.attempts.run(ctx, write)
	if refusal == nil {
		return nil, err
	}
	if err := b.checkRetry(ctx, changes, refusal); err != nil {
		return nil, err
	}
	staysStrict := func(c change.Change) bool { return b.plans.Of(c.Table).LaxReadBack == nil }
	if slices.ContainsFunc(changes, staysStrict) {
		return refusal, nil
	}
	verbatim, err := b.verbatim(ctx, changes)
	if err != nil {
		return nil, err
	}
	needsLax := func(c change.Change) bool {
		return b.plans.Of(c.Table).NeedsLaxMode(c.After, refusal) || verbatim[c.Table].Needed(c.After)
	}
	if !slices.ContainsFunc(changes, needsLax) {
		return refusal, nil
	}
	for _, mode := range sqltx.LaxModes {
		laxRefusal, err := b.attempts.run(ctx, func() error { return b.rows.Laxly(mode, verbatim, write) })
		if laxRefusal == nil || sqlerr.Duplicate(laxRefusal) {
			return laxRefusal, err
		}
		if !sqlerr.IsDataLoss(laxRefusal) { // the modes differ only in the values that they give
			break
		}
	}
	return refusal, nil
}

// verbatim returns, by table, the way to write values that no literal can give.
func (b *bisector) verbatim(ctx context.Context, changes []change.Change) (map[*change.Table]*plan.Verbatim, error) {
	byTable := map[*change.Table]*plan.Verbatim{}
	for _, c := range changes {
		p := b.plans.Of(c.Table)
		if byTable[c.Table] != nil || !p.MayNeedVerbatim(c.After) {
			continue
		}
		verbatim, err := b.plans.Verbatim(ctx, p, b.rows.Tx.Server())
		if err != nil {
			return nil, err
		}
		byTable[c.Table] = verbatim
	}
	return byTable, nil
}

// checkRetry returns an error if changes that were refused are to be tried again only in another transaction.
func (b *bisector) checkRetry(ctx context.Context, changes []change.Change, refusal error) error {
	checked := map[*change.Table]bool{}
	for _, c := range changes {
		if checked[c.Table] {
			continue
		}
		checked[c.Table] = true
		p := b.plans.Of(c.Table)
		if err := b.rows.CheckRewrite(ctx, p); err != nil {
			return err
		}
		if !sqlerr.OtherDefinition(refusal) {
			continue
		}
		rekeyed, err := b.plans.ReplanIfRekeyed(ctx, p)
		if err != nil {
			return err
		}
		if rekeyed {
			return fmt.Errorf("%w: another shard has changed the key of %s", sink.ErrContended, p.Into)
		}
	}
	return nil
}

// attempter runs writes behind a savepoint.
type attempter struct {
	rows *sqltx.RowWriter
	// conflicts is nil unless the target is a side of a two-way pair.
	conflicts *conflict.Resolver
	// postpones says that the next run is not to flush.
	postpones bool
}

// postponeNext has the next run leave its last statements to whatever is sent after it.
func (a *attempter) postponeNext() { a.postpones = true }

// run calls write, and flushes. If the target refuses any of it, all that write has queued, run or noted is
// undone, and the transaction can go on. After any other error it cannot.
func (a *attempter) run(ctx context.Context, write func() error) (refusal, err error) {
	postpones := a.postpones
	a.postpones = false
	refetches := slices.Clone(a.rows.Refetches)
	var conflicts int
	if a.conflicts != nil {
		conflicts = a.conflicts.Count()
	}
	if err := a.rows.Tx.Savepoint(ctx); err != nil {
		return nil, err
	}
	err = write()
	if err == nil && postpones {
		a.rows.Tx.Postpone()
		return nil, nil
	}
	if err == nil {
		err = a.rows.Tx.Flush(ctx)
	}
	// A missing table is no row's fault, and the next session creates it again. The cause is
	// not wrapped, so that it is not taken for a refusal. In a pair, the other side's DBA dropped it.
	if sqlerr.MissingTable(err) && a.conflicts == nil {
		return nil, errors.New("the target lacks a table: " + err.Error())
	}
	refused := sqlerr.IsDataLoss(err) || mysqlconn.Refused(err) || sqlerr.TooLarge(err)
	if !refused || sqlerr.DocIDOutOfOrder(err) {
		return nil, err
	}
	a.rows.Refetches = refetches
	if a.conflicts != nil {
		a.conflicts.Truncate(conflicts)
	}
	if undoErr := a.rows.Tx.Undo(ctx); undoErr != nil {
		return nil, notUndone(err, undoErr)
	}
	return err, nil
}

// notUndone returns the error that ends a transaction after a refusal that could not be undone.
func notUndone(refusal, undoErr error) error {
	// The target still answers. It lacks the savepoint, because it refused a statement before that.
	if mysqlconn.Refused(undoErr) {
		return errors.Join(refusal, undoErr)
	}
	// The next session may get past the refusal. So it is not wrapped, which would make it a fault.
	return fmt.Errorf("undoing a refused write (%s): %w", refusal.Error(), undoErr)
}
