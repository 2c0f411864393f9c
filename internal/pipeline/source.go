package pipeline

import (
	"cmp"
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/pipeline/topology"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/retl"
)

// sourceConnections is how many connections a stream has to its source, beside the door's.
const sourceConnections = 4

// sourceConn is a session's connections to one server of its source.
type sourceConn struct {
	endpoint endpoint.Endpoint
	readOnly bool
	// db is pinned to the server that binlog describes.
	db     *sqlx.DB
	binlog *binlog.Source
	// lookups leads there too. It is for the door and the jobs, and gives up soon on a lock.
	lookups *sqlx.DB
}

func (c *sourceConn) connect(ctx context.Context, s *Stream) error {
	at, server, err := chooseServer(ctx, s)
	if err != nil {
		return err
	}
	if err := server.CheckSource(at.Addr, s.source.ReadOnly); err != nil {
		return err
	}
	if s.source.ReadOnly && !server.HasGTID() {
		return fault.SourceSettings.
			Cause("%s has no GTIDs, which a source that is read_only needs", at.Addr).
			Cure("set gtid_mode=ON there, or take read_only out")
	}
	if at.Addr != cmp.Or(s.memory.address, s.source.Endpoint.Addr) {
		s.log.Warn("turning to another of the source's servers", "address", at.Addr)
	}
	s.memory.address = at.Addr
	c.endpoint = at
	c.readOnly = s.source.ReadOnly
	c.db = mysqlconn.OpenPinned(at, server, sourceConnections)
	c.lookups = mysqlconn.OpenShortLockWait(at, server, retl.Connections(s.pipeline.workerCeiling()))
	c.binlog, err = binlog.Connect(ctx, at, c.db)
	if err != nil {
		return err
	}
	c.binlog.PassOverFences(func() string { return s.pipeline.Journal().Comment() })
	return nil
}

func (c *sourceConn) close() {
	if c.db != nil {
		_ = c.db.Close()
		_ = c.lookups.Close()
	}
}

// checkLogged refuses a source whose settings keep changes from the stream. A restart may have changed them.
func (c *sourceConn) checkLogged(ctx context.Context, tables []*change.Table) error {
	ordered := c.binlog.Server().CommitOrderSetting()
	if c.binlog.Server()[ordered] == "OFF" {
		return fault.SourceSettings.
			Cause("%s has %s=OFF, so a look-up could miss a transaction that precedes its mark",
				c.endpoint.Addr, ordered).
			Cure("run this there, and put it in its configuration file: SET GLOBAL %s = ON;", ordered)
	}
	filter, err := c.binlog.Filter(ctx)
	if err != nil {
		return err
	}
	for _, table := range tables {
		for _, schema := range schemasThatChange(table) {
			needed := schema != change.RetlSchema || !c.readOnly
			if needed && !filter.Logs(schema) {
				return fault.SourceSettings.
					Cause("%s has a filter, so %w the schema %s", c.endpoint.Addr, topology.ErrNotLogged, schema).
					Cure("change binlog-do-db or binlog-ignore-db in its configuration file, and restart it")
			}
		}
	}
	return nil
}

// schemasThatChange returns a table's own schema, and those of the parents that cascade into it.
func schemasThatChange(table *change.Table) []string {
	schemas := []string{table.Name.Schema}
	for _, key := range table.ForeignKeys {
		if key.OnDelete != "" || key.OnUpdate != "" {
			schemas = append(schemas, key.Parent.Schema)
		}
	}
	return schemas
}
