package open

import (
	"context"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/pipeline/topology"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/compare"
	"github.com/freedoor/freedoor/internal/sink/mysql/guarded"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
	"github.com/freedoor/freedoor/internal/sink/mysql/structure"
)

// guardedTarget returns the MySQL target of a pipeline that does not follow. It has no trash, no record of its
// shards and no deferred indexes, since all those would be writes of our own on a server that may be a replica.
func guardedTarget(p config.Pipeline, host sink.Host) *sink.Target {
	at := p.To.Endpoint
	reader := mysqlconn.Open(at, readerConnections)
	scanner := mysqlconn.OpenShortLockWait(at, nil, scannerConnections)
	return &sink.Target{
		Digester:   compare.Digester{Reader: reader, Scanner: scanner},
		Structures: structure.Comparer{Target: scanner, Router: p.Router},
		Connect: func(ctx context.Context, session sink.Session) (*sink.Connection, error) {
			return connectGuarded(ctx, p, host, session)
		},
		Close: func() {
			_ = reader.Close()
			_ = scanner.Close()
		},
	}
}

func connectGuarded(
	ctx context.Context, p config.Pipeline, host sink.Host, session sink.Session,
) (*sink.Connection, error) {
	at := p.To.Endpoint
	variables, err := mysqlconn.Probe(ctx, at)
	if err != nil {
		return nil, err
	}
	server, err := connectCheckpointServer(ctx, host.CheckpointServer, session)
	if err != nil {
		return nil, err
	}
	db := mysqlconn.OpenPinned(at, variables, session.Connections)
	writer := mysqlconn.OpenShortLockWait(at, variables, session.Connections)
	reader := guarded.NewReader(&sqltx.Target{DB: db}, server.checkpoints)
	conn := &sink.Connection{
		Sink:         reader,
		Alterer:      reader,
		Comparer:     reader,
		Counter:      reader,
		CheckpointDB: server.db,
		Unfollowed:   &sink.Unfollowed{DB: db, Server: variables},
		Close: func() {
			_ = db.Close()
			_ = writer.Close()
			server.close()
		},
	}
	if p.Router.HasTransforms() {
		addTransforms(conn, session)
	}
	conn.Sink = guarded.Sink{
		Sink:        conn.Sink,
		Pipeline:    p,
		Session:     session,
		Checkpoints: server.checkpoints,
		Target:      topology.Server{DB: db, Address: at.Addr, Variables: variables},
		Writer:      writer,
	}
	return conn, nil
}
