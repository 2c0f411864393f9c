package recount

import (
	"context"
	"errors"
	"maps"
	"math"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// A step has at most so many distinct rows, and about so many bytes.
	stepRows, stepBytes = 5000, 4 << 20
	// quietWait is how long a pass looks for a snapshot with no change between its marks. Each try costs two marks,
	// and success saves a second scan.
	quietWait = time.Second
	// busyPause spaces the tries after that.
	busyPause = 10 * time.Millisecond
)

var (
	// errPassEnded leaves the rest of the rows to another pass.
	errPassEnded = errors.New("the pass has ended early")
	// errBusy gives a snapshot up before it is read.
	errBusy = errors.New("the table has changed between the marks")
)

// pass compares as many rows as one snapshot allows.
type pass struct {
	recount   Recount
	limits    limits
	corrector *corrector
	// left is the recount's scope, which the pass reduces.
	left *scope

	tracker *tracker
	// unmet has the sums of left.again that no step has had yet.
	unmet map[multiset.Sum]bool
}

func (p *pass) run(ctx context.Context) error {
	r := p.recount
	sorter := multiset.NewSorter(len(r.Order.Table.Columns), p.limits.sorter)
	defer sorter.Close()
	if err := p.readSource(ctx, sorter); err != nil {
		return err
	}
	// From here on, a row that has no change since the low mark keeps its count on the target.
	if err := r.Stream.Await(ctx, p.tracker.reached); err != nil {
		return err
	}
	if r.Target != nil {
		if err := r.Target.Scan(ctx, r.Order.Where, p.collect(sorter, false)); err != nil {
			return err
		}
	}
	p.unmet = maps.Clone(p.left.again)
	if err := p.takeSteps(ctx, sorter); err != nil {
		return err
	}
	limit, valid := p.tracker.limit()
	if !valid {
		return errPassEnded
	}
	// A row that neither scan has met is on the target exactly as often as it has been inserted since.
	maps.DeleteFunc(p.left.again, func(sum multiset.Sum, _ bool) bool { return p.unmet[sum] })
	p.left.done = multiset.Sum{High: limit, Low: math.MaxUint64}
	return nil
}

// readSource takes snapshots until one is worth scanning.
func (p *pass) readSource(ctx context.Context, sorter *multiset.Sorter) error {
	for began := time.Now(); time.Since(began) < quietWait; {
		if err := p.trySnapshot(ctx, sorter, true); !errors.Is(err, errBusy) {
			return err
		}
	}
	order := p.recount.Order
	for {
		err := p.trySnapshot(ctx, sorter, false)
		if !errors.Is(err, errBusy) {
			return err
		}
		resume := order.Pacer.Explain("some rows of " + order.Table.Name.String() + " change without a pause")
		_ = wait.Sleep(ctx, busyPause)
		err = order.Pacer.Wait(ctx)
		resume()
		if err != nil {
			return err
		}
	}
}

// trySnapshot sets the tracker, and scans its snapshot unless that is tooBusy.
func (p *pass) trySnapshot(ctx context.Context, sorter *multiset.Sorter, patient bool) error {
	r := p.recount
	low, high := r.Stream.NewMarks()
	p.tracker = newTracker(r.newHasher(), *p.left, low, high, p.limits)
	r.Stage.track(p.tracker)
	// Any later definition makes the tracker void.
	if err := r.Stream.CheckTable(); err != nil {
		return err
	}
	return r.Stream.Snapshot(ctx, low, high, func(ctx context.Context, snapshot Snapshot) error {
		if snapshot.Early() && p.tooBusy(ctx, patient) {
			return errBusy
		}
		return snapshot.Scan(ctx, r.Order.Where, p.collect(sorter, true))
	})
}

// tooBusy reports whether another snapshot would be better. If the stream lags, it does not wait to find out.
func (p *pass) tooBusy(ctx context.Context, patient bool) bool {
	ctx, cancel := context.WithTimeout(ctx, quietWait)
	defer cancel()
	if p.recount.Stream.Await(ctx, p.tracker.marked) != nil {
		return false
	}
	unsure := p.tracker.unsureRows()
	useless := p.left.onlyAgain() && unsure == len(p.left.again)
	return useless || unsure > 0 && patient
}

// collect returns a visitor that gives the sorter one side's wanted rows.
func (p *pass) collect(sorter *multiset.Sorter, inSource bool) multiset.Visitor {
	hasher := p.recount.newHasher()
	return func(row change.Row, untyped bool) error {
		g := hasher.Group(row)
		switch {
		case !p.left.wants(g.Sum):
			return nil
		case inSource:
			g.Source = 1
			g.Untyped = untyped
		default:
			g.Target = 1
		}
		return sorter.Add(g)
	}
}

func (p *pass) takeSteps(ctx context.Context, sorter *multiset.Sorter) error {
	pacer := p.recount.Order.Pacer
	var groups []multiset.Group
	var size int
	most := min(pacer.Step(), stepRows)
	err := sorter.Each(func(g multiset.Group) error {
		groups = append(groups, g)
		size += g.Row.Size() * (1 + len(g.Variants))
		if len(groups) < most && size < stepBytes {
			return nil
		}
		err := p.step(ctx, groups)
		groups, size = nil, 0
		most = min(pacer.Step(), stepRows)
		return err
	})
	if err != nil || len(groups) == 0 {
		return err
	}
	return p.step(ctx, groups)
}

// step compares and corrects some groups, and takes them out of the scope.
func (p *pass) step(ctx context.Context, groups []multiset.Group) error {
	r := p.recount
	if len(p.left.again) >= p.limits.again && groups[0].Sum.Compare(p.left.done) > 0 {
		maps.DeleteFunc(p.left.again, func(sum multiset.Sum, _ bool) bool { return p.unmet[sum] })
		if len(p.left.again) >= p.limits.again {
			return errPassEnded
		}
	}
	if err := r.Order.Pacer.Wait(ctx); err != nil {
		return err
	}
	if err := r.Stream.CheckTable(); err != nil {
		return err
	}
	if err := p.corrector.recoverTypes(ctx, groups); err != nil {
		return err
	}
	result, err := p.underHold(ctx, groups)
	if err != nil {
		return err
	}
	for _, g := range groups[:result.groups] {
		delete(p.unmet, g.Sum)
		delete(p.left.again, g.Sum)
		if g.Sum.Compare(p.left.done) > 0 {
			p.left.done = g.Sum
		}
	}
	for _, sum := range result.again {
		p.left.again[sum] = true
	}
	r.Order.Pacer.Took(int(result.Rows))
	if err := r.Order.Report(ctx, result.Step); err != nil {
		return err
	}
	if result.groups < len(groups) {
		return errPassEnded
	}
	return nil
}

func (p *pass) underHold(ctx context.Context, groups []multiset.Group) (stepResult, error) {
	h := p.tracker.request(groups)
	defer p.tracker.release(h)
	if err := p.recount.Stream.Await(ctx, h.granted); err != nil {
		return stepResult{}, err
	}
	return p.corrector.step(ctx, groups[:len(h.changes)], h.changes)
}
