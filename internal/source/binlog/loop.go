package binlog

import (
	"context"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

// partBytes is the size at which a transaction is emitted in parts.
const partBytes = 1 << 20

// cursor is how far a follower has come. The event loop moves it, and a handler that stores something raises
// its Version.
type cursor struct {
	change.Checkpoint
	// read is how far the server's files have been read. It can be past Position, since a server leaves out the
	// transactions that a reader by GTID has already.
	read change.Position
	// logged is when the source logged what was read last. It is zero if the source has nothing more.
	logged time.Time
}

// eventLoop is the main path: it takes the reader's items in order, and hands each to its handler.
type eventLoop struct {
	at *cursor
	// clockOffset is how far the server's clock is ahead of ours.
	clockOffset time.Duration

	builder   *txBuilder
	rollbacks rollbackHandler
	ddl       *ddlHandler
	xa        *xaHandler
	drift     *driftHandler
	atFence   func(context.Context, func(Event) error) error
	merges    *mergeHandler
}

func newEventLoop(cfg Config, loader schemaLoader, start change.Checkpoint, emit func(Event) error) *eventLoop {
	at := &cursor{Checkpoint: start}
	builder := newTxBuilder(loader.history, newRowDecoder(loader.history), emit)
	schema := schemaWriter{loader: loader, store: cfg.Store, at: at}
	return &eventLoop{
		at:          at,
		clockOffset: cfg.Source.clockOffset,
		builder:     builder,
		rollbacks:   rollbackHandler{source: cfg.Source, builder: builder, always: cfg.LookAhead},
		ddl: &ddlHandler{
			source:  cfg.Source,
			history: loader.history,
			outside: outsideTables{store: cfg.Store, history: loader.history, loader: loader, at: at},
			schema:  schema,
			builder: builder,
		},
		xa:     newXAHandler(cfg, at, builder),
		merges: &mergeHandler{source: cfg.Source, builder: builder, shares: cfg.SharesWrites},
		drift: &driftHandler{
			source:  cfg.Source,
			history: loader.history,
			schema:  schema,
			at:      at,
			builder: builder,
			recheck: cfg.Recheck,
		},
		atFence: cfg.AtFence,
	}
}

func (l *eventLoop) handle(ctx context.Context, r *reader, it item) error {
	l.builder.event = &r.event
	if undone, err := l.rollbacks.observe(ctx, it); undone || err != nil {
		return err
	}
	switch it.kind {
	case itemBegin:
		l.builder.begin(r.gtid, r.when, l.clockOffset)
		return nil
	case itemRows:
		return l.rows(ctx, it.rows)
	case itemStatement:
		return l.statement(ctx, it)
	case itemPrepare:
		return l.xa.prepare(ctx, it.xid)
	case itemFence:
		return l.atFence(ctx, l.builder.emit)
	case itemEnd:
		return l.end(ctx, r)
	default:
		return l.idle(ctx, r)
	}
}

// rows adds a rows event to the transaction.
func (l *eventLoop) rows(ctx context.Context, e rowsEvent) error {
	if l.builder.history.advancesSequence(e) {
		return nil
	}
	name := e.tableName()
	if l.builder.history.postponed[name] != nil {
		l.builder.skipRows(name, e, nil)
		return nil
	}
	if err := l.merges.noteWrite(ctx, name, e.Type() == replication.EnumRowsEventTypeInsert); err != nil {
		return err
	}
	if err := l.drift.beforeRows(ctx, name, e.Table); err != nil {
		return err
	}
	if cause := l.builder.addRows(name, e); cause != nil {
		adopted, err := l.drift.afterDecodeFailure(ctx, name, e.Table)
		if err != nil {
			return err
		}
		if adopted {
			return l.rows(ctx, e)
		}
		l.builder.skipRows(name, e, cause)
	}
	due, err := l.rollbacks.partIsDue(ctx)
	switch {
	case err != nil || !due:
		return err
	case l.builder.tx.xa.started: // It may yet be rolled back, so nothing of it is emitted.
		return l.xa.saveChanges(ctx)
	default:
		return l.builder.flush()
	}
}

// statement handles what the binlog holds as SQL text.
func (l *eventLoop) statement(ctx context.Context, it item) error {
	s := it.statement
	switch s.Kind {
	case ddl.Other, ddl.Commit, ddl.XAEnd, ddl.Savepoint, ddl.RollbackTo, ddl.Rollback:
	case ddl.Begin:
		l.builder.noteBeginStatement()
	case ddl.XAStart:
		l.builder.tx.xa.started = true
	case ddl.XACommit:
		return l.xa.commit(ctx, s.Name, it.sql)
	case ddl.XARollback:
		return l.xa.rollBack(ctx, s.Name)
	case ddl.Write:
		l.builder.addStatementWrite(s, it.sql)
		return l.merges.noteStatementWrite(ctx, s)
	default:
		if err := l.merges.noteStatement(ctx, s); err != nil {
			return err
		}
		if err := l.ddl.apply(ctx, it); err != nil {
			return err
		}
		l.merges.noteDefined(s)
	}
	return nil
}

// end finishes a transaction. All that a restart would need is stored before the checkpoint is emitted.
func (l *eventLoop) end(ctx context.Context, r *reader) error {
	l.at.read = r.reached()
	l.at.logged = l.builder.tx.Time
	l.at.Anchor = nextAnchor(l.at.Anchor, r.anchor)
	l.builder.tx.Read = l.at.read

	if err := l.xa.endTransaction(ctx); err != nil {
		return err
	}
	if err := l.ddl.endTransaction(ctx, r.at); err != nil {
		return err
	}
	l.at.Position = r.at
	if err := l.builder.end(l.at.Checkpoint); err != nil {
		return err
	}
	return l.adoptDue(ctx)
}

// idle emits a heartbeat.
func (l *eventLoop) idle(ctx context.Context, r *reader) error {
	l.at.read = r.reached()
	l.at.logged = time.Time{}
	if err := l.builder.emit(Event{Read: l.at.read}); err != nil {
		return err
	}
	return l.adoptDue(ctx)
}

// adoptDue takes over what other goroutines have read from the catalog, once the follower has caught up with it.
func (l *eventLoop) adoptDue(ctx context.Context) error {
	if err := l.ddl.outside.adoptDue(ctx); err != nil {
		return err
	}
	return l.drift.adoptDue(ctx)
}
