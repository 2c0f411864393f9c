// Package state keeps what freedoor must not lose, in the retl schema of the state database.
//
// There is a small store for each subject. Store has those that span pipelines, and Stream has those
// of one stream. Start reading at these two types, in this file. A method that must change several subjects at
// once does so in one transaction, through the unexported functions of the other subjects.
//
// A process that runs a pipeline writes through the Store of its Lease, which stops working when the lease is lost.
//
// The package decides nothing about what to store or when. The tables are defined in schema.sql, and
// migrations.go lists the formats that they have had. Checkpoints are not here: package checkpoint keeps them.
package state

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

const (
	// poolSize is the number of connections of a process, and of each lease.
	poolSize = 8
	// idleTimeout is how long the server keeps the connection, and so the locks, of a process that is frozen
	// inside a transaction. A pool closes its connections before they have been idle for so long.
	idleTimeout = 12 * time.Second
	// coordinationTimeout is how long a statement about processes or leases may take.
	coordinationTimeout = 3 * time.Second
)

// Store is the state database.
type Store struct {
	Jobs      *Jobs
	JobKeys   *JobKeys
	Findings  *Findings
	Schedules *Schedules
	Chunks    *Chunks
	Rejects   *Rejects
	Account   *Account
	Pipelines *Pipelines
	Cutovers  *Cutovers
	Alerts    *Alerts
	Audit     *Audit
	Processes *Processes
	Messages  *Messages
	Leases    *Leases

	db       *sqlx.DB
	endpoint endpoint.Endpoint
}

// Open connects to the state database, and migrates it to the current format.
func Open(ctx context.Context, at endpoint.Endpoint) (*Store, error) {
	db := mysqlconn.OpenState(at, poolSize, mysqlconn.EndsAfter(idleTimeout))
	if err := migrate(ctx, db); err != nil {
		_ = db.Close()
		return nil, mysqlconn.Explain(err, "run `freedoor doctor`")
	}
	return newStore(db, at, newSignal()), nil
}

// newStore is also called for each lease. All stores of a process share one ordered.
func newStore(db *sqlx.DB, at endpoint.Endpoint, ordered signal) *Store {
	return &Store{
		Jobs:      &Jobs{db: db, ordered: ordered},
		JobKeys:   &JobKeys{db: db},
		Findings:  &Findings{db: db},
		Schedules: &Schedules{db: db},
		Chunks:    &Chunks{db: db},
		Rejects:   &Rejects{db: db},
		Account:   &Account{db: db},
		Pipelines: &Pipelines{db: db},
		Cutovers:  &Cutovers{db: db},
		Alerts:    &Alerts{db: db},
		Audit:     &Audit{db: db},
		Processes: &Processes{db: db},
		Messages:  &Messages{db: db},
		Leases:    &Leases{db: db},
		db:        db,
		endpoint:  at,
	}
}

// Endpoint is where the state database is.
func (s *Store) Endpoint() endpoint.Endpoint { return s.endpoint }

// Close ends the connections.
func (s *Store) Close() error { return s.db.Close() }

// Stream is the part of the state that belongs to one stream.
type Stream struct {
	Name change.Stream

	Chunks       *StreamChunks
	Receipts     *Receipts
	BufferOrders *BufferOrders
	Rejects      *StreamRejects
	Jobs         *StreamJobs
	Account      *StreamAccount
	History      *History
	Progress     *Progress
	TargetTables *TargetTables
	Isolated     *Isolated
}

// Stream returns a stream's part of the state. It does not use the database.
func (s *Store) Stream(name change.Stream) *Stream {
	receipts := &Receipts{db: s.db, stream: name, added: newSignal()}
	orders := &BufferOrders{db: s.db, stream: name, receipts: receipts}
	chunks := &StreamChunks{db: s.db, stream: name, receipts: receipts, orders: orders, ordered: s.Jobs.ordered}
	return &Stream{
		Name:         name,
		Chunks:       chunks,
		Receipts:     receipts,
		BufferOrders: orders,
		Rejects:      &StreamRejects{db: s.db, stream: name},
		Jobs:         &StreamJobs{db: s.db, stream: name, ordered: s.Jobs.ordered},
		Account:      &StreamAccount{db: s.db, stream: name},
		History:      &History{db: s.db, stream: name},
		Progress:     &Progress{db: s.db, stream: name},
		TargetTables: &TargetTables{db: s.db, stream: name},
		Isolated:     &Isolated{db: s.db, stream: name},
	}
}
