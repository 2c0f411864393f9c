package binlog

import (
	"context"
	"errors"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
)

// Store keeps what a follower must remember across restarts. Each entry has a
// version, and holds for checkpoints of that version or later.
type Store interface {
	schemaStore
	xaStore
}

// schemaStore keeps the schema history.
type schemaStore interface {
	outsideStore
	// Rewind drops entries newer than version, and returns the definitions in force.
	Rewind(ctx context.Context, version int64) ([]Definition, error)
	Define(ctx context.Context, version int64, at change.Position, definitions []Definition) error
	// RenamedAway returns the names that tables had when they were renamed out of the followed ones.
	RenamedAway(ctx context.Context) ([]change.TableName, error)
}

// Config is what a Follower works with.
type Config struct {
	Source *Source
	Store  Store
	// Follows accepts the tables whose changes are wanted.
	Follows func(change.TableName) bool
	// Sensitive, if set, accepts the tables whose rows must not be written to Store.
	Sensitive func(*change.Table) bool
	// Resyncable, if set, accepts the tables for which a resync makes up for any changes that were passed over.
	Resyncable func(change.TableName) bool
	// SharesWrites accepts the tables among which the target itself passes a change on, from a MERGE table to its
	// part or back. If it is nil, no Event has SharedWrites.
	SharesWrites func(change.TableName) bool
	// LookAhead keeps rows that were rolled back out of all Events, which may take reading a large transaction twice.
	// Without it, Run may return ErrRolledBack.
	LookAhead bool
	// Recheck, if set, is a table whose definition is compared with the server's before its next rows are decoded,
	// even if they fit the definition in the history.
	Recheck change.TableName
	// Known, if set, has the definition of every followed table at the position that Begin is given.
	// It is used for those that the server has changed since.
	Known []*change.Table
	// AtFence is called at each RENAME that Source.PassOverFences describes, when all before it has been emitted.
	AtFence func(ctx context.Context, emit func(Event) error) error
}

// Follower turns one source's binlog into Events. It runs once.
type Follower struct {
	cfg     Config
	start   change.Checkpoint
	history *history
	loader  schemaLoader
	// ended is closed when Run returns.
	ended chan struct{}
}

// Resume returns a follower that goes on from a checkpoint. The rules may have changed since, so a followed table
// that the history lacks is added to it with the definition that the server has.
func Resume(ctx context.Context, cfg Config, from change.Checkpoint) (*Follower, error) {
	stored, err := cfg.Store.Rewind(ctx, from.Version)
	if err != nil {
		return nil, err
	}
	f, err := newFollower(ctx, cfg, from, stored)
	if err != nil {
		return nil, err
	}
	listed, err := catalog.Tables(ctx, cfg.Source.db)
	if err != nil {
		return nil, err
	}
	missing := f.loader.missing(listed)
	if stored != nil {
		// A table under a name that was renamed away is a new table. The stream must see it being created, so that
		// it removes the copy of the old one.
		away, err := cfg.Store.RenamedAway(ctx)
		if err != nil {
			return nil, err
		}
		missing = slices.DeleteFunc(missing, func(name change.TableName) bool { return slices.Contains(away, name) })
	}
	if _, err := f.loadAtStart(ctx, missing); err != nil {
		return nil, err
	}
	return f, f.bringInside(ctx)
}

// bringInside takes the tables that the rules have come to follow out of the outsideStore. Those that the server has
// changed since the start position get their definitions from there.
func (f *Follower) bringInside(ctx context.Context) error {
	names, err := f.cfg.Store.OutsideNames(ctx)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name change.TableName) bool { return !f.cfg.Follows(name) })
	isKnown := func(name change.TableName) bool { return !f.history.lacksFollowed(name) }
	entries, err := f.loader.loadOutside(ctx, slices.DeleteFunc(slices.Clone(names), isKnown))
	if err != nil {
		return err
	}
	parents, err := f.loader.loadParents(ctx, f.start.Position)
	if err != nil {
		return err
	}
	if err := f.cfg.Store.Define(ctx, f.start.Version, f.start.Position, slices.Concat(entries, parents)); err != nil {
		return err
	}
	for some := range slices.Chunk(names, outsideBatch) {
		gone := tableMap{}
		for _, name := range some {
			gone[name] = nil
		}
		if err := f.cfg.Store.DefineOutside(ctx, f.start.Version, gone); err != nil {
			return err
		}
	}
	return nil
}

// Reconnect is Resume under the same rules as the last follower's. A table that the history lacks was then created
// without a statement in the binlog. It is left for a Checker to find, so that its rows are resynced.
func Reconnect(ctx context.Context, cfg Config, from change.Checkpoint) (*Follower, error) {
	stored, err := cfg.Store.Rewind(ctx, from.Version)
	if err != nil {
		return nil, err
	}
	f, err := newFollower(ctx, cfg, from, stored)
	if err != nil {
		return nil, err
	}
	if _, err := f.loadAtStart(ctx, nil); err != nil {
		return nil, err
	}
	return f, nil
}

// Begin returns a follower at any position, and reads all definitions from the server again. It refuses a position
// at which one of them cannot be known.
//
// old is the checkpoint that is given up, or nil. The history up to it is not changed, so old stays usable until the
// follower's own checkpoint is saved.
func Begin(ctx context.Context, cfg Config, at change.Position, old *change.Checkpoint) (*Follower, error) {
	from := change.Checkpoint{Position: at}
	if old != nil {
		from.Version = old.Version + 1
	}
	if err := clearHistory(ctx, cfg.Store, from); err != nil {
		return nil, err
	}
	f, err := newFollower(ctx, cfg, from, nil)
	if err != nil {
		return nil, err
	}
	listed, err := catalog.Tables(ctx, cfg.Source.db)
	if err != nil {
		return nil, err
	}
	changed, err := f.loadAtStart(ctx, f.loader.missing(listed))
	if err != nil {
		return nil, err
	}
	if cfg.Known != nil {
		changed, err = nil, f.defineKnown(ctx)
		if err != nil {
			return nil, err
		}
	}
	if len(changed) > 0 {
		return nil, fault.DefinitionUnknown.
			Cause("it was altered after %s, so its definition at that position is unknown", at).
			Cure("start after that change, from a newer dump, or leave start out and backfill").
			In(changed[0])
	}
	return f, f.surveyAtStart(ctx, listed)
}

// clearHistory makes every stored definition unknown from a checkpoint on.
func clearHistory(ctx context.Context, store schemaStore, from change.Checkpoint) error {
	stored, err := store.Rewind(ctx, from.Version-1)
	if err != nil {
		return err
	}
	for i, d := range stored {
		stored[i] = Definition{Name: d.Name}
	}
	if err := store.ForgetOutside(ctx, from.Version, ""); err != nil {
		return err
	}
	return store.Define(ctx, from.Version, from.Position, stored)
}

func newFollower(ctx context.Context, cfg Config, from change.Checkpoint, stored []Definition) (*Follower, error) {
	if err := cfg.Source.Check(ctx, from.Position); err != nil {
		return nil, err
	}
	anchors := anchorChecker{cfg.Source}
	if err := anchors.checkOrSet(ctx, &from); err != nil {
		return nil, err
	}
	h := newHistory(cfg.Follows)
	if cfg.Resyncable != nil {
		h.resyncable = cfg.Resyncable
	}
	h.put(stored...)
	return &Follower{
		cfg:     cfg,
		start:   from,
		history: h,
		loader:  schemaLoader{source: cfg.Source, history: h, outside: cfg.Store},
		ended:   make(chan struct{}),
	}, nil
}

// loadAtStart stores the server's definitions of the named tables, of new schemas and of the parents of cascades.
// It returns the named tables that have changed since the start position.
func (f *Follower) loadAtStart(ctx context.Context, names []change.TableName) (changed []change.TableName, err error) {
	at := f.start.Position
	schemas, err := f.loader.loadSchemas(ctx)
	if err != nil {
		return nil, err
	}
	// A start may lie before the reload of a dump. That drops the copies, which it does only to known tables.
	lenient := f.loader
	lenient.ignoresReplacing = true
	tables, changed, err := lenient.loadTables(ctx, names, at)
	if err != nil {
		return nil, err
	}
	parents, err := f.loader.loadParents(ctx, at)
	if err != nil {
		return nil, err
	}
	return changed, f.cfg.Store.Define(ctx, f.start.Version, at, slices.Concat(schemas, tables, parents))
}

// Checkpoint returns the starting point.
func (f *Follower) Checkpoint() change.Checkpoint { return f.start }

// Tables returns the followed tables at the starting point. Call it before Run.
func (f *Follower) Tables() []*change.Table {
	var tables []*change.Table
	for name, table := range f.history.tables {
		if f.history.follows(name) {
			tables = append(tables, table)
		}
	}
	slices.SortFunc(tables, func(a, b *change.Table) int { return a.Name.Compare(b.Name) })
	return tables
}

// Checker returns a Checker whose findings this follower adopts.
func (f *Follower) Checker() *Checker {
	return &Checker{source: f.cfg.Source, history: f.history, outside: f.cfg.Store, ended: f.ended}
}

// Run hands each Event to emit until ctx ends, emit fails or the connection is
// lost. It does not reconnect: the caller resumes from its own checkpoint.
func (f *Follower) Run(ctx context.Context, emit func(Event) error) error {
	defer close(f.ended)
	loop := newEventLoop(f.cfg, f.loader, f.start, emit)
	err := f.cfg.Source.read(ctx, f.start.Position, func(r *reader, it item) error {
		return loop.handle(ctx, r, it)
	})
	if cause, ok := errors.AsType[*fault.Fault](err); ok && cause.Table != "" {
		cause.Position = loop.at.Position.String()
	}
	return err
}
