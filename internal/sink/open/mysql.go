package open

import (
	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql"
	"github.com/freedoor/freedoor/internal/sink/mysql/compare"
	"github.com/freedoor/freedoor/internal/sink/mysql/shards"
	"github.com/freedoor/freedoor/internal/sink/mysql/structure"
	"github.com/freedoor/freedoor/internal/sink/mysql/trashbin"
)

// Jobs have so many connections to read a MySQL target's rows by their keys, and to hash its ranges.
const readerConnections, scannerConnections = 4, 8

// openMySQL returns the driver of a MySQL target, which commits the checkpoint with the rows.
func openMySQL(p config.Pipeline, host sink.Host) driver {
	// Jobs have pools of their own, so that no job keeps a live change waiting for a connection.
	reader := mysqlconn.Open(p.To.Endpoint, readerConnections)
	scanner := mysqlconn.OpenShortLockWait(p.To.Endpoint, nil, scannerConnections)
	bin := trashbin.Bin{
		DB:        reader,
		Pipeline:  p.Name,
		Retention: p.TrashRetention,
		Restoring: host.OnRestore,
		Log:       host.Log,
	}
	target := sink.Target{
		Digester:   compare.Digester{Reader: reader, Scanner: scanner},
		Structures: structure.Comparer{Target: scanner, Router: p.Router},
		Trash:      bin,
		Shards:     func(db *sqlx.DB) sink.ShardStore { return shards.Store{DB: db} },
		Close: func() {
			_ = reader.Close()
			_ = scanner.Close()
		},
	}
	connect := func(session sink.Session, server *checkpointServer) sink.Connection {
		s := mysql.New(mysql.Config{
			DB:           server.db,
			Server:       server.variables,
			Checkpoints:  server.checkpoints,
			LockWaits:    server.lockWaits,
			Source:       session.Source,
			Router:       p.Router,
			Trash:        bin,
			KeepsMisfits: p.DeleteLimit(1) == 0,
			Channel:      p.TwoWay,
			OnConflict:   session.OnConflict,
			Resync:       session.Resync,
			OnAdapted:    session.OnAdapted,
			Follows:      session.Copies,
			Log:          session.Log,
		})
		return sink.Connection{
			Sink:     s,
			Alterer:  s,
			Comparer: s,
			Counter:  s,
			Indexer:  s,
			Tables:   s,
			Refusal:  s.Refusal,
			Ping:     s.Ping,
			MySQL:    server.variables,
		}
	}
	return driver{target: target, connect: connect}
}
