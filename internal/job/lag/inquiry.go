package lag

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
)

// inquiry judges one table's suspects in a batch.
type inquiry struct {
	batch *batch
	table *Table
	// feeds and watches have one for each shard.
	feeds   []*feed
	watches []*watch
	// keys are the suspects that are open, in the order in which they were given.
	keys []change.Key
	// keyless and hasher are nil if the table has a key. Only the watch uses the hasher.
	keyless keylessRows
	hasher  *multiset.Hasher
	// variants has the keys of each such row. A change to the row counts for all of them.
	variants map[multiset.Sum][]change.Key
	rest     rest

	// horizon is that of the present poll, and resting says that it is due to nobody writing the table.
	horizon time.Time
	resting bool
	// assumed says that some horizon so far has had no proof.
	assumed bool
	// bySamples says that the binlog does not list the table's changes, so versions come from reading the source.
	bySamples bool

	// The batch's trails guard the rest.
	suspects map[change.Key]*suspect
	scouts   scouts
	// gaps says that the table has had a change whose rows are not in the binlog.
	gaps bool
}

func newInquiry(ctx context.Context, b *batch, s Suspects) (*inquiry, error) {
	q := &inquiry{batch: b, table: s.Table, suspects: map[change.Key]*suspect{}}
	for _, shard := range s.Table.Shards {
		f, err := b.judge.feedOf(ctx, shard)
		if err != nil {
			return nil, err
		}
		q.feeds = append(q.feeds, f)
		// A redundant column changes with another table.
		q.gaps = q.gaps || shard.Mapping.HasRedundant()
	}
	for _, key := range s.Keys {
		q.add(key)
	}
	if s.Table.definition().Keyless() {
		q.keyless, q.hasher = keylessRows{}, s.Table.Shards[0].NewHasher()
		q.variants = map[multiset.Sum][]change.Key{}
		for _, row := range s.Rows {
			g := q.hasher.Group(row)
			key := keyOfGroup(g)
			q.variants[g.Sum] = append(q.variants[g.Sum], key)
			q.keyless[key] = row
			q.add(key)
		}
	}
	return q, nil
}

func (q *inquiry) add(key change.Key) {
	if q.suspects[key] == nil {
		q.suspects[key] = &suspect{}
		q.keys = append(q.keys, key)
	}
}

func (q *inquiry) done() bool { return len(q.keys) == 0 }

// observe takes a change from the binlog. The caller holds the trails' lock.
func (q *inquiry) observe(shard int, c change.Change, logged time.Time, early bool) {
	if q.keyless != nil {
		q.observeKeyless(c)
		return
	}
	add := func(key change.Key, before, after change.Row) {
		next := version{shard: shard, row: after, born: logged}
		if s := q.suspects[key]; s != nil {
			q.batch.trails.addChange(&s.trail, before, next, early)
		}
		if !early {
			q.scouts.observe(&q.batch.trails, key, before, next)
		}
	}
	switch {
	case c.Rekeys():
		add(c.Table.KeyOf(c.Before), c.Before, nil)
		add(c.Table.KeyOf(c.After), nil, c.After.Patched(c.Before))
	case c.Before == nil:
		add(c.Table.KeyOf(c.After), nil, c.After)
	default:
		add(c.Table.KeyOf(c.Before), c.Before, c.After)
	}
}

// observeKeyless keeps no versions, since a row without a key has only a number of copies.
func (q *inquiry) observeKeyless(c change.Change) {
	for _, row := range []change.Row{c.Before, c.After} {
		if row == nil {
			continue
		}
		if !multiset.Known(c.Table, row) {
			q.gaps = true
			continue
		}
		for _, key := range q.variants[q.hasher.Sum(row)] {
			s := q.suspects[key]
			if s != nil {
				s.trail.changes++
				s.trail.changedAt = time.Now()
			}
		}
	}
}

// poll reads every open suspect once. If mayEnd is set and the time is up, it ends those that are still in doubt.
func (q *inquiry) poll(ctx context.Context, mayEnd bool) error {
	q.batch.trails.Lock()
	q.bySamples = q.gaps || !q.watched()
	q.batch.trails.Unlock()
	if err := q.findHorizon(ctx); err != nil {
		return err
	}
	overdue := func(f *feed) bool { return f.overdue(q.batch.began, q.batch.judge.config.Wait) }
	last := mayEnd && slices.ContainsFunc(q.feeds, overdue)
	for rest := q.keys; len(rest) > 0; {
		differing, n, err := q.read(ctx, rest)
		if err != nil {
			return err
		}
		if err := q.judge(ctx, rest[:n], differing, last); err != nil {
			return err
		}
		rest = rest[n:]
	}
	q.keys = slices.DeleteFunc(q.keys, func(key change.Key) bool { return q.suspects[key] == nil })
	return nil
}

// findHorizon takes the best that any proof gives.
func (q *inquiry) findHorizon(ctx context.Context) error {
	q.horizon = time.Now()
	for _, f := range q.feeds {
		q.horizon = earlier(q.horizon, f.horizon)
	}
	q.resting = false
	moving := func(f *feed) bool { return f.atSince.After(q.batch.began) || !f.horizon.Before(q.batch.began) }
	if assumed := q.batch.judge.assumedHorizon(); !assumed.IsZero() {
		q.horizon = later(q.horizon, assumed)
		return nil
	}
	if q.hasPositions() && !slices.ContainsFunc(q.feeds, func(f *feed) bool { return !moving(f) }) {
		return nil
	}
	seen, err := q.scouts.poll(ctx, q)
	if err != nil {
		return err
	}
	if !q.hasPositions() {
		now := time.Now()
		q.resting, err = q.rest.holds(ctx, q)
		if q.resting {
			seen = now
			q.assumed = q.assumed || q.rest.assumed
		}
	}
	q.horizon = later(q.horizon, seen)
	for _, f := range q.feeds {
		if f.position == nil {
			f.horizon = later(f.horizon, seen)
		}
	}
	return err
}

func (q *inquiry) hasPositions() bool {
	return !slices.ContainsFunc(q.feeds, func(f *feed) bool { return f.position == nil })
}

func (q *inquiry) watched() bool {
	return !slices.ContainsFunc(q.watches, func(w *watch) bool { return w.tail == nil })
}

// read returns those of the first n keys that differ now.
func (q *inquiry) read(ctx context.Context, keys []change.Key) (differing map[change.Key]Outcome, n int, err error) {
	if q.keyless == nil {
		return compareRows(ctx, q.table, keys)
	}
	differing, err = q.keyless.count(ctx, q.table, keys)
	return differing, len(keys), err
}

// judge decides what it can of some keys that have just been read.
func (q *inquiry) judge(ctx context.Context, keys []change.Key, differing map[change.Key]Outcome, last bool) error {
	read := time.Now()
	facts, err := q.gatherFacts(ctx, differing)
	if err != nil {
		return err
	}
	for _, key := range keys {
		outcome, differs := differing[key]
		v := equal
		if differs {
			v = q.decide(key, outcome, facts[key], read, last)
		}
		if v == open {
			continue
		}
		if v == undecided {
			outcome.Undecided, outcome.Why = true, q.giveUp(q.suspects[key])
		}
		q.close(key)
		if v == equal {
			continue
		}
		outcome.Assumed = v == different && q.assumed
		if err := q.batch.visit(outcome); err != nil {
			return err
		}
	}
	return nil
}

// gatherFacts finds out what the trails say of keys that differ.
func (q *inquiry) gatherFacts(ctx context.Context, differing map[change.Key]Outcome) (map[change.Key]facts, error) {
	if len(differing) == 0 {
		return nil, nil
	}
	synced := q.awaitWatches(ctx)
	all, versions := q.readTrails(differing, synced)
	if len(versions) == 0 {
		return all, nil
	}
	target, err := takeSnapshot(ctx, q.table, slices.Collect(maps.Keys(versions)))
	if err != nil {
		return nil, err
	}
	// The snapshot may have versions that came since, so the trails are read again after it.
	changed := map[change.Key]Outcome{}
	for key := range versions {
		changed[key] = differing[key]
	}
	again, versions := q.readTrails(changed, q.awaitWatches(ctx))
	matches, err := target.match(ctx, versions)
	for key, f := range again {
		f.complete = f.complete && target.frozen
		if i, matched := matches[key]; matched {
			f.has = &versions[key][i]
			f.hasLatest = i == len(versions[key])-1
		}
		all[key] = f
	}
	return all, err
}

func (q *inquiry) awaitWatches(ctx context.Context) bool {
	synced := true
	for _, w := range q.watches {
		synced = w.await(ctx) && synced
	}
	return synced
}

// readTrails also returns the versions of the keys that have changed.
func (q *inquiry) readTrails(
	differing map[change.Key]Outcome, synced bool,
) (map[change.Key]facts, map[change.Key][]version) {
	trails := &q.batch.trails
	trails.Lock()
	defer trails.Unlock()
	var from time.Time
	if slices.ContainsFunc(q.watches, func(w *watch) bool { return !w.fromTool }) {
		from = q.batch.began
	}
	all, versions := map[change.Key]facts{}, map[change.Key][]version{}
	for key, outcome := range differing {
		t := &q.suspects[key].trail
		if q.keyless == nil && q.bySamples {
			trails.addSample(t, version{shard: outcome.Shard, row: outcome.Row})
		}
		trails.complete(t, outcome.Row)
		if len(t.versions) > 1 {
			versions[key] = slices.Clone(t.versions)
		}
		known := t.changes == 0 || len(t.versions) > 1
		all[key] = facts{complete: synced && !q.gaps && known, from: later(from, t.rightSince), changedAt: t.changedAt}
	}
	return all, versions
}

// decide takes a key whose rows differed when they were read.
func (q *inquiry) decide(key change.Key, o Outcome, f facts, read time.Time, last bool) verdict {
	q.batch.trails.Lock()
	defer q.batch.trails.Unlock()
	s := q.suspects[key]
	s.sample(o.fingerprint(), q.horizon, read)
	v := f.verdict(q.horizon, q.batch.began)
	switch {
	case v == open && s.settled(q.horizon) && s.samples >= q.samplesNeeded(s):
		v = different
	case v == open && last && !s.settled(q.horizon):
		v = undecided
	}
	if v == different && q.assumed {
		q.warnOfAssumption()
	}
	return v
}

func (q *inquiry) samplesNeeded(s *suspect) int {
	switch {
	case q.resting || !slices.ContainsFunc(q.feeds, func(f *feed) bool { return !f.stillSince(s.since) }):
		return stillSamples
	case q.keyless != nil:
		return keylessSamples
	default:
		return busySamples
	}
}

// giveUp returns why a suspect is undecided.
func (q *inquiry) giveUp(s *suspect) Doubt {
	began := q.batch.began
	for _, f := range q.feeds {
		if q.horizon.Before(began) {
			f.giveUp(began)
		}
	}
	switch {
	case !q.horizon.Before(began) && s.samples < stillSamples*2:
		return Restless
	case !q.horizon.Before(began) || q.hasPositions() || q.batch.judge.config.AssumedLag != nil:
		return Behind
	default:
		return NoPosition
	}
}

func (q *inquiry) close(key change.Key) {
	trails := &q.batch.trails
	trails.Lock()
	defer trails.Unlock()
	t := &q.suspects[key].trail
	trails.cut(t, len(t.versions))
	delete(q.suspects, key)
}
