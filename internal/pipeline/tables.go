package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/freedoor/freedoor/internal/binlog"
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
)

// follows says which tables' rows are decoded. The follower asks at every rows
// event, from one goroutine.
func (s *Stream) follows() func(change.TableName) bool {
	known := map[change.TableName]bool{retl.BufferTable: true, retl.WatermarkTable: !s.source.ReadOnly}
	return func(name change.TableName) bool {
		followed, ok := known[name]
		if !ok {
			_, followed = s.pipeline.Router.Route(name)
			if len(known) < 100_000 { // some applications make tables without end
				known[name] = followed
			}
		}
		return followed
	}
}

// redefine takes a schema change to the sink and the s.door.
func (s *session) redefine(ctx context.Context, schema *binlog.SchemaChange) error {
	if schema == nil {
		return nil
	}
	latest := map[change.TableName]*change.Table{}
	for _, d := range schema.Tables {
		latest[d.Name] = d.Table
	}
	var tables []*change.Table
	for name, table := range latest {
		old, had := s.door.Table(name)
		if had && !reflect.DeepEqual(old.Source, table) {
			s.log.Warn("a source table changed, and its target is left as it is", "table", name, "statement", excerpt(schema.SQL))
		}
		if err := s.door.Void(ctx, name); err != nil {
			return err
		}
		if table != nil && len(table.Key) > 0 {
			tables = append(tables, table)
		} else {
			s.door.Drop(name)
		}
	}
	return s.define(ctx, tables)
}

// define routes tables, and readies the sink and then the door for them.
func (s *session) define(ctx context.Context, tables []*change.Table) error {
	var mappings []sink.Mapping
	for _, table := range tables {
		to, routed := s.pipeline.Router.Route(table.Name)
		if !routed || len(table.Key) == 0 { // the follower stops at a row that has no key
			continue
		}
		m := sink.NewMapping(table, to, s.source.Name)
		if err := s.pipeline.feeds.Add(s.name, s.pipeline.Router, m, s.binlog.Server().Same(s.targetServer)); err != nil {
			return err
		}
		mappings = append(mappings, m)
	}
	if len(mappings) == 0 {
		return nil
	}
	if err := s.sink.Prepare(ctx, mappings); err != nil {
		return err
	}
	s.door.Define(mappings)
	return nil
}

// omitted reports a statement whose effect on rows the target will not have.
func omitted(o *binlog.Omission, after change.Position, log *slog.Logger) []retl.Reject {
	message := fmt.Sprintf("after %s the source ran a statement that may change rows without logging them, and the target did not: %s"+
		". Cure: run it on the target, or `freedoor verify --repair`", after, excerpt(o.SQL))
	log.Warn(message)
	rejects := []retl.Reject{{Reason: retl.RowsNotLogged, Message: message}}
	for i, table := range o.Tables {
		rejects = append(rejects[:i], retl.Reject{Table: table.String(), Reason: retl.RowsNotLogged, Message: message})
	}
	return rejects
}

func excerpt(sql string) string { return fmt.Sprintf("%.300s", sql) }
