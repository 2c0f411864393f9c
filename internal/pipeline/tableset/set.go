// Package tableset keeps one session's tables in step, in every place that has them: the sink, the door, the roster
// and the account of incomplete tables. It refuses a table whose rows would be lost or exposed.
//
// A session calls Open once. The applier then calls the methods of Set for each schema change.
// Changing the target's tables is left to the sink.
package tableset

import (
	"context"
	"log/slog"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/pipeline/resync"
	"github.com/freedoor/freedoor/internal/pipeline/roster"
	"github.com/freedoor/freedoor/internal/pipeline/tally"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
)

// Config is what a Set works with.
type Config struct {
	Pipeline config.Pipeline
	Stream   change.Stream
	Store    *state.Stream
	Resyncs  *resync.Orders
	Tallies  *tally.Board
	// Feeds is shared by this process's pipelines that have the same target.
	Feeds *sink.Feeds

	Source       *sqlx.DB
	SourceServer mysqlconn.Server
	Target       *sink.Connection
	Door         *retl.Door
	Roster       roster.Stream

	// CheckLogged refuses tables whose changes the source does not log.
	CheckLogged func(ctx context.Context, tables []*change.Table) error
	// CheckFeeds refuses tables that conflict with those of other processes, or whose rows would go in a loop.
	CheckFeeds func(ctx context.Context, tables []sink.Mapping) error
	Log        *slog.Logger
}

// Set is the tables of one session. Only the applier's goroutine may use it, except for Watch and NoteWrites.
type Set struct {
	config  Config
	list    *list
	exposed exposureCheck
	roster  *roster.Roster
	// targets is nil unless the target can tell what its tables hold.
	targets *targetTables
}

// Open takes the tables that a session begins with. It brings the account and the roster up to date, orders the
// resync of each table that has missed changes since the last session, and prepares the sink and the door.
func Open(ctx context.Context, c Config, tables []*change.Table) (*Set, error) {
	s := &Set{
		config:  c,
		list:    &list{pipeline: c.Pipeline, store: c.Store, target: c.Target.Tables},
		exposed: exposureCheck{source: c.Source, router: c.Pipeline.Router, transforms: c.Target.Transforms},
		targets: newTargetTables(c),
	}
	mappings := Mappings(c.Pipeline.Router, c.Stream.Source, tables)
	if err := resyncOverlaps(ctx, c, mappings); err != nil {
		return nil, err
	}
	moved, err := s.list.sync(ctx, c.Source, tables, s.exposed)
	if err != nil {
		return nil, err
	}
	if err := c.CheckLogged(ctx, tables); err != nil {
		return nil, err
	}
	s.roster, err = openRoster(ctx, c, mappings, moved)
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		if c.Target.Transforms != nil && c.Pipeline.Router.IsLookupTable(table.Name) {
			c.Target.Transforms.SetLookupTable(table.Name, table)
		}
	}
	if _, err := s.define(ctx, tables, false); err != nil {
		return nil, err
	}
	return s, nil
}

// Mappings routes those tables of a source that are copied.
func Mappings(router *route.Router, source string, tables []*change.Table) (mappings []sink.Mapping) {
	for _, table := range tables {
		to, routed := router.Route(table.Name)
		if routed {
			mappings = append(mappings, sink.NewMapping(table, to, source))
		}
	}
	return mappings
}

// RecordChange stores in the account what a schema change does to the tables. latest has their definitions from
// here on. It fails if the change may expose hidden values.
func (s *Set) RecordChange(
	ctx context.Context, c *binlog.SchemaChange, latest map[change.TableName]*change.Table,
) error {
	if err := s.exposed.checkChange(ctx, c, s.config.Door); err != nil {
		return err
	}
	return s.list.recordChange(ctx, c, latest)
}

// RecordCreated comes after CREATE TABLE has reached the target, where it leaves a table that exists as it is.
// It records those that have rows already.
func (s *Set) RecordCreated(ctx context.Context, tables []change.TableName) error {
	return s.list.recordOccupied(ctx, tables)
}

// Leaving reports whether a schema change has taken tables out of the pipeline, which ForgetLeft is yet to store.
func (s *Set) Leaving() bool { return len(s.list.left) > 0 }

// ForgetLeft removes those tables from the account. The checkpoint after the schema change must be durable.
func (s *Set) ForgetLeft(ctx context.Context) error { return s.list.forgetLeft(ctx) }

// Route returns nil for a table that is nil, or is not copied.
func (s *Set) Route(table *change.Table) (*sink.Mapping, error) {
	if table == nil {
		return nil, nil
	}
	c := s.config
	to, routed := c.Pipeline.Router.Route(table.Name)
	if !routed {
		return nil, nil
	}
	m := sink.NewMapping(table, to, c.Stream.Source)
	sameServer := c.Target.MySQL != nil && c.SourceServer.Same(c.Target.MySQL)
	return &m, c.Feeds.Add(c.Stream, c.Pipeline.Router, m, sameServer)
}

// CheckEdits refuses a schema change after which a table would conflict with another.
func (s *Set) CheckEdits(ctx context.Context, edits []sink.Edit) error {
	var arriving []sink.Mapping
	for _, e := range edits {
		if e.New != nil {
			arriving = append(arriving, *e.New)
		}
	}
	return s.checkArriving(ctx, arriving, edits)
}

func (s *Set) checkArriving(ctx context.Context, arriving []sink.Mapping, edits []sink.Edit) error {
	if err := s.config.CheckFeeds(ctx, arriving); err != nil {
		return err
	}
	if !s.config.Target.MySQL.FoldsCase() {
		return nil
	}
	// This target would take two names that differ only in case for one table.
	departs := func(m sink.Mapping) bool { return sink.Departs(edits, m.Source.Name) }
	staying := slices.DeleteFunc(s.config.Door.Tables(), departs)
	return sink.CheckCases(append(staying, arriving...))
}

// Drop forgets a table that is gone.
func (s *Set) Drop(name change.TableName) {
	s.config.Door.Stage.Drop(name)
	s.config.Tallies.Forget(name)
}

// Redefine prepares the sink and the door for new definitions, and returns those that are copied.
// fromTarget says that the schema change came from the target of a two-way pair.
func (s *Set) Redefine(ctx context.Context, tables []*change.Table, fromTarget bool) ([]sink.Mapping, error) {
	if err := s.config.CheckLogged(ctx, tables); err != nil {
		return nil, err
	}
	return s.define(ctx, tables, fromTarget)
}

func (s *Set) define(ctx context.Context, tables []*change.Table, fromTarget bool) ([]sink.Mapping, error) {
	var mappings []sink.Mapping
	for _, table := range tables {
		m, err := s.Route(table)
		if err != nil {
			return nil, err
		}
		if m != nil {
			m.FromTarget = fromTarget
			mappings = append(mappings, *m)
		}
	}
	if len(mappings) == 0 {
		return nil, nil
	}
	if err := s.checkArriving(ctx, mappings, nil); err != nil {
		return nil, err
	}
	if err := s.roster.Add(ctx, mappings); err != nil {
		return nil, err
	}
	if err := s.prepareSink(ctx, mappings); err != nil {
		return nil, err
	}
	// The door comes last, since it begins to look rows up at once.
	s.config.Door.Stage.Define(mappings)
	return mappings, nil
}

func (s *Set) prepareSink(ctx context.Context, mappings []sink.Mapping) error {
	if s.targets == nil {
		return s.config.Target.Sink.Prepare(ctx, mappings)
	}
	return s.targets.prepare(ctx, mappings)
}

// NoteWrites records which of the target's tables have got rows, so that a later session can tell that somebody has
// emptied one. If it cannot do so now, the next call does.
func (s *Set) NoteWrites(ctx context.Context) {
	if s.targets != nil {
		s.targets.noteWrites(ctx)
	}
}

// Watch calls NoteWrites, and returns an error if somebody has changed a target table, so that the session must end.
func (s *Set) Watch(ctx context.Context) error {
	if s.targets == nil {
		return nil
	}
	s.targets.noteWrites(ctx)
	return s.config.Target.Tables.Review(ctx)
}
