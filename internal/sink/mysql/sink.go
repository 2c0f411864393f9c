// Package mysql writes a stream to MySQL or MariaDB. A batch's changes are
// merged per key, and written with the stream's position in one transaction, so
// the target takes each source transaction whole and exactly once.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strconv"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/catalog"
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sqlvalue"
	"github.com/freedoor/freedoor/internal/state"
)

// packetBytes is how much SQL is sent at once, unless the server allows less or one row needs more.
const packetBytes = 1 << 20

// Sink is one stream's hold on a MySQL target.
type Sink struct {
	db      *sqlx.DB
	stream  change.Stream
	creator Creator
	log     *slog.Logger

	// epoch is the claim that every write checks. It outlasts a reconnect.
	epoch  int64
	packet int

	mu    sync.Mutex
	plans map[change.TableName]*plan
}

// New returns a sink on a pool from mysqlconn.OpenWriter.
func New(db *sqlx.DB, stream change.Stream, creator Creator, log *slog.Logger) *Sink {
	return &Sink{db: db, stream: stream, creator: creator, log: log}
}

// where is the condition for the stream's row in retl_position and retl_fence.
func (s *Sink) where() string {
	return " WHERE pipeline = " + sqlvalue.String(s.stream.Pipeline) + " AND source = " + sqlvalue.String(s.stream.Source)
}

// Claim raises the epoch. That waits for any commit that an earlier holder has
// under way, even a killed one, and makes all its later ones fail, so the
// checkpoint read next is final. No transaction of this sink may be open.
func (s *Sink) Claim(ctx context.Context) (*change.Checkpoint, error) {
	server, err := mysqlconn.Describe(ctx, s.db)
	if err != nil {
		return nil, err
	}
	allowed, _ := strconv.Atoi(server["max_allowed_packet"])
	s.packet, s.plans = min(packetBytes, allowed/4), map[change.TableName]*plan{}
	if err := state.Install(ctx, s.db, state.Target); err != nil {
		return nil, err
	}
	if err := mysqlconn.InTx(ctx, s.db, func(tx *sqlx.Tx) error { return s.raiseEpoch(ctx, tx) }); err != nil {
		return nil, mysqlconn.Explain(err, "run `freedoor doctor`")
	}
	var c change.Checkpoint
	p := &c.Position
	err = s.db.QueryRowContext(ctx, "SELECT binlog_file, binlog_offset, gtid, by_gtid, server, version FROM retl.retl_position"+s.where()).
		Scan(&p.File, &p.Offset, &p.GTID, &p.ByGTID, &p.Server, &c.Version)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &c, mysqlconn.Explain(err, "run `freedoor doctor`")
}

func (s *Sink) raiseEpoch(ctx context.Context, tx *sqlx.Tx) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO retl.retl_fence VALUES (?, ?, 0) ON DUPLICATE KEY UPDATE epoch = epoch", s.stream.Pipeline, s.stream.Source)
	if err != nil {
		return err
	}
	var epoch int64
	if err := tx.GetContext(ctx, &epoch, "SELECT epoch FROM retl.retl_fence"+s.where()); err != nil {
		return err
	}
	if s.epoch != 0 && epoch > s.epoch {
		return sink.ErrFenced
	}
	// Set before the commit, whose answer may be lost.
	s.epoch = epoch + 1
	_, err = tx.ExecContext(ctx, "UPDATE retl.retl_fence SET epoch = ?"+s.where(), s.epoch)
	return err
}

// Prepare creates the target tables that are missing, and plans the writes to
// each. A table that does not fit its source fails when a row arrives for it.
func (s *Sink) Prepare(ctx context.Context, tables []sink.Mapping) error {
	targets, err := LoadTargets(ctx, s.db, tables)
	if err != nil {
		return err
	}
	refusals, err := s.createMissing(ctx, tables, targets)
	if err != nil {
		return err
	}
	if len(refusals) > 0 {
		if targets, err = LoadTargets(ctx, s.db, tables); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range tables {
		p := &plan{Mapping: m, refusal: refusals[m.Into]}
		if p.refusal == nil {
			p = newPlan(m, targets[m.Into])
		}
		if s.plans[m.Source.Name] = p; p.refusal != nil {
			s.log.Warn("the pipeline will stop at this table's next change", "error", p.refusal)
		}
	}
	return nil
}

// LoadTargets returns the definitions of those of the tables' targets that exist.
func LoadTargets(ctx context.Context, db sqlx.QueryerContext, tables []sink.Mapping) (map[change.TableName]*change.Table, error) {
	server, err := mysqlconn.Describe(ctx, db)
	if err != nil {
		return nil, err
	}
	stored := map[change.TableName]change.TableName{}
	var names []change.TableName
	for _, m := range tables {
		if _, seen := stored[m.Into]; !seen {
			stored[m.Into] = server.Stores(m.Into)
			names = append(names, stored[m.Into])
		}
	}
	loaded, err := catalog.Load(ctx, db, names)
	targets := map[change.TableName]*change.Table{}
	for name, as := range stored {
		if loaded[as] != nil {
			targets[name] = loaded[as]
		}
	}
	return targets, err
}

// plan is for a table that is ready.
func (s *Sink) plan(table *change.Table) *plan {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.plans[table.Name]
}

// ready returns a table's plan. Before it refuses, it looks whether a DBA has cured the target since.
func (s *Sink) ready(ctx context.Context, table *change.Table) (*plan, error) {
	p := s.plan(table)
	if p == nil || p.Source != table {
		return nil, errors.New("the target was not prepared for this definition of " + table.Name.String())
	}
	if p.refusal == nil {
		return p, nil
	}
	targets, err := LoadTargets(ctx, s.db, []sink.Mapping{p.Mapping})
	if err != nil || targets[p.Into] == nil {
		return nil, cmp.Or(err, p.refusal)
	}
	p = newPlan(p.Mapping, targets[p.Into])
	s.mu.Lock()
	defer s.mu.Unlock()
	s.plans[table.Name] = p
	return p, p.refusal
}
