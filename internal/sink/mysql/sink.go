// Package mysql writes a stream to MySQL or MariaDB. A batch's changes are merged per key, and written with
// the stream's position in one transaction, so the target takes each source transaction whole and exactly once.
//
// This package is the path of a batch. Read it in this order:
//
//	sink.go    Sink puts the parts together, and plans each table
//	tx.go      tx chooses each table's writer, and commits with the checkpoint
//	apply.go   tx takes a batch of live changes; in load.go it takes looked-up rows
//	bisect.go  bisector writes changes at once, or in halves if the target refuses some
//	mirror.go  mirrorWriter turns changes into deletes and upserts, after merge.go has merged them
//
// The other files here are for rarer cases, such as children.go, fields.go, keyless.go, loosekeys.go and unique.go.
// The rest is left to the packages below:
//
//	plan             the SQL for one table's rows, and the checks that it needs
//	sqltx            queues statements, and sends them in packets
//	schema           creates and alters tables, and defers their indexes
//	nearest          fits a definition to what the target can do
//	history          writes the modes history and audit
//	conflict         writes to a side of a two-way pair
//	shards           keeps track of the shards of a merged table
//	compare          reads a table back for verify
//	mend             writes rows beside another tool, without racing it
//	guarded          is the sink of a pipeline that does not follow
//	drift            notices what others do to the target's tables
//	lockwait         explains a wait for a lock
//	trashbin         keeps rows that are about to be removed
//	coldef           spells column definitions, and compares what they can hold
//	rowimage         has the operations on row images that the writers share
package mysql

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mapping/twoway"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/retlschema"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/checkpoint"
	"github.com/freedoor/freedoor/internal/sink/mysql/compare"
	"github.com/freedoor/freedoor/internal/sink/mysql/conflict"
	"github.com/freedoor/freedoor/internal/sink/mysql/drift"
	"github.com/freedoor/freedoor/internal/sink/mysql/lockwait"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/schema"
	"github.com/freedoor/freedoor/internal/sink/mysql/shards"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
	"github.com/freedoor/freedoor/internal/sink/mysql/trashbin"
)

// Config is what a Sink needs.
type Config struct {
	// DB is a pool from mysqlconn.OpenWriter. Checkpoints and LockWaits are on the same pool.
	DB *sqlx.DB
	// Server describes the server that DB leads to.
	Server      mysqlconn.Server
	Checkpoints *checkpoint.Store
	LockWaits   *lockwait.Monitor
	// Source returns the connection to the source. Which server that is depends on the
	// checkpoint, so Claim, Saved and Finish do not call it.
	Source func() *sqlx.DB
	// Router tells where the parent of a foreign key goes.
	Router *route.Router
	// Trash gets the rows that a schema change removes.
	Trash trashbin.Bin
	// KeepsMisfits forbids the removal of rows to get a schema change through.
	KeepsMisfits bool
	// Channel is zero unless the pipeline is one of a two-way pair. OnConflict is then called for each conflict.
	Channel    twoway.Channel
	OnConflict func(change.TableName)
	// Resync orders the repair of a source table, or of all for the zero name.
	Resync func(ctx context.Context, cause string, table change.TableName) error
	// OnAdapted records how a source table differs from its target.
	OnAdapted func(ctx context.Context, table, message string) error
	// Follows reports whether the stream still has a source table.
	Follows func(change.TableName) bool
	Log     *slog.Logger
}

// Sink is one session's access to a MySQL target. Package open lists its capabilities.
type Sink struct {
	target  *sqltx.Target
	server  mysqlconn.Server
	source  sourceReader
	plans   *plan.Cache
	shards  *shards.Registry
	creator *schema.Creator
	alterer *schema.Alterer
	indexes *schema.Indexes
	drift   *drift.Monitor
	merges  *mergeTables
	// side is nil unless the target is a side of a two-way pair.
	side *conflict.Side
	log  *slog.Logger
}

// New does no I/O.
func New(c Config) *Sink {
	target := sqltx.NewTarget(c.DB, c.Checkpoints, c.Channel.MarkSQL())
	plans := plan.NewCache(plan.CacheConfig{Target: c.DB, Source: c.Source, TwoWay: c.Channel.On(), Log: c.Log})
	tables := schema.Config{
		Target: target, Source: c.Source, Router: c.Router, Shards: shards.NewRegistry(target),
		Channel: c.Channel, Trash: c.Trash, LockWaits: c.LockWaits, OnAdapted: c.OnAdapted, Log: c.Log,
		KeepsMisfits: c.KeepsMisfits,
	}
	tables.Copies = func() (copies []change.TableName) {
		for _, p := range plans.All() {
			copies = append(copies, p.Into)
		}
		return copies
	}
	s := &Sink{
		target:  target,
		server:  c.Server,
		source:  sourceReader{db: c.Source},
		plans:   plans,
		shards:  tables.Shards,
		creator: schema.NewCreator(tables),
		alterer: schema.NewAlterer(tables),
		indexes: schema.NewIndexes(tables),
		drift: drift.New(drift.Config{
			Target: target, Plans: plans, Resync: c.Resync, Follows: c.Follows, TwoWay: c.Channel.On(),
		}),
		merges: &mergeTables{source: c.Source, plans: plans, resync: c.Resync, follows: c.Follows},
		log:    c.Log,
	}
	if c.Channel.On() {
		s.side = &conflict.Side{Channel: c.Channel, Target: target, Plans: plans, OnConflict: c.OnConflict, Log: c.Log}
	}
	return s
}

// Claim creates the retl tables that are missing, and fences out every earlier holder of the stream.
func (s *Sink) Claim(ctx context.Context) error {
	if err := s.target.Probe(ctx); err != nil {
		return err
	}
	if err := retlschema.Install(ctx, s.target.DB, retlschema.Target); err != nil {
		return err
	}
	if s.side != nil {
		if err := s.side.Install(ctx); err != nil {
			return err
		}
	}
	return s.target.Checkpoints.Fence(ctx)
}

// Saved reads the checkpoint.
func (s *Sink) Saved(ctx context.Context) (*change.Checkpoint, error) {
	return s.target.Checkpoints.Saved(ctx)
}

// Prepare creates the target tables that are missing, and plans the writes to each.
// A table that does not fit its source fails only when a row arrives for it.
func (s *Sink) Prepare(ctx context.Context, tables []sink.Mapping) error {
	register := s.shards.Add
	if s.plans.Empty() { // the first call has all the stream's tables
		register = s.shards.Replace
	}
	if err := register(ctx, tables); err != nil {
		return err
	}
	definitions, err := plan.LoadTargets(ctx, s.target.DB, tables)
	if err != nil {
		return err
	}
	created, err := s.creator.CreateMissing(ctx, tables, definitions)
	if err != nil {
		return err
	}
	if len(created) > 0 {
		definitions, err = plan.LoadTargets(ctx, s.target.DB, tables)
		if err != nil {
			return err
		}
	}
	targets, err := s.plans.LoadDetails(ctx, definitions)
	if err != nil {
		return err
	}
	s.plans.Replace(tables, targets, created)
	return s.merges.load(ctx, tables)
}

// Refusal returns why a table could take no rows when it was last planned, or nil.
func (s *Sink) Refusal(_ context.Context, table change.TableName) error {
	return s.plans.Refusal(table)
}

// Begin starts a transaction.
func (s *Sink) Begin(ctx context.Context, onReject sink.RejectHandler) (sink.Tx, error) {
	statements, err := s.target.Begin(ctx)
	if err != nil {
		return nil, err
	}
	rows := &sqltx.RowWriter{Tx: statements}
	var conflicts *conflict.Resolver
	if s.side != nil {
		conflicts = s.side.NewResolver(rows)
	}
	attempts := attempter{rows: rows, conflicts: conflicts}
	unique := uniqueResolver{rows: rows, attempts: attempts, source: s.source, conflicts: conflicts, log: s.log}
	return &tx{
		rows:      rows,
		plans:     s.plans,
		mirror:    mirrorWriter{rows: rows, plans: s.plans},
		conflicts: conflicts,
		bisector: bisector{
			rows:      rows,
			plans:     s.plans,
			attempts:  attempts,
			looseKeys: looseKeyGuard{rows: rows, source: s.source},
			unique:    unique,
			twoWay:    conflicts != nil,
			onReject:  onReject,
		},
		drift:   s.drift,
		indexes: s.indexes,
		merges:  s.merges,
		used:    map[*plan.Plan]bool{},
	}, nil
}

// Alter runs a schema change exactly once.
func (s *Sink) Alter(ctx context.Context, a sink.Alteration, policy sink.DDLPolicy) error {
	return s.alterer.Alter(ctx, a, mergePolicy{DDLPolicy: policy, resyncs: s.merges.resyncsAfter(a.Edits)})
}

// Finish runs what is left of a schema change that an earlier holder began.
func (s *Sink) Finish(ctx context.Context, policy sink.DDLPolicy) error {
	return s.alterer.Finish(ctx, policy)
}

// Defer may drop a new table's plain indexes until its first backfill has ended.
func (s *Sink) Defer(ctx context.Context, m sink.Mapping, rows int64) error {
	return s.indexes.Defer(ctx, m, rows)
}

// Deferred returns the indexes that this stream has dropped.
func (s *Sink) Deferred(ctx context.Context) (sink.DroppedIndexes, error) {
	return s.indexes.Deferred(ctx)
}

// Build gives a table its deferred indexes.
func (s *Sink) Build(ctx context.Context, table change.TableName) error {
	return s.indexes.Build(ctx, table)
}

// Copy reads a table back, by the definition that the target has now.
func (s *Sink) Copy(ctx context.Context, table *change.Table) (sink.Copy, error) {
	p := s.plans.Of(table)
	if p == nil {
		return nil, sink.Unprepared(table)
	}
	return compare.Open(ctx, s.target, p.Mapping)
}

// Counted is Copy for a table without a key.
func (s *Sink) Counted(ctx context.Context, table *change.Table) (sink.CountedRows, error) {
	p := s.plans.Of(table)
	if p == nil {
		return nil, sink.Unprepared(table)
	}
	return compare.OpenCounted(ctx, s.target, p.Mapping)
}

// Survey reports which of some target tables exist, and which have rows.
func (s *Sink) Survey(ctx context.Context, tables []change.TableName) (map[change.TableName]lookup.Content, error) {
	return lookup.Survey(ctx, s.target.DB, s.server, tables)
}

// Review returns an error if somebody has changed a table that was written to, so that the session must end.
func (s *Sink) Review(ctx context.Context) error { return s.drift.Review(ctx) }

// Unchanged reports whether all the target's tables are as they were planned.
func (s *Sink) Unchanged(ctx context.Context) (bool, error) { return s.drift.Unchanged(ctx) }

// Ping is for a side of a two-way pair. See conflict.Side.Ping.
func (s *Sink) Ping(ctx context.Context, token string) error {
	if s.side == nil {
		return errors.New("the target is no side of a two-way pair")
	}
	return s.side.Ping(ctx, token)
}
