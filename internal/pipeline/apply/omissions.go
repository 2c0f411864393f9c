package apply

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/pipeline/resync"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/retl"
)

// maxReported bounds the messages that a session remembers having logged.
const maxReported = 1000

// omissions is the stage for changes that an event lacks: those that cannot be decoded, and those of a statement
// that was logged as text. It stops the stream, or records them and orders a resync.
type omissions struct {
	stage    Stage
	door     Door
	resyncs  Resyncs
	position *position
	rejecter *rejecter
	joins    *lookupJoins
	log      *slog.Logger
	// unrepairable says that a resync cannot put the target right, as for messages or the keys of a cache.
	unrepairable bool
	// reported has the messages that need not be logged again.
	reported map[string]bool
	// shared has the writes that this batch has dealt with.
	shared map[binlog.SharedWrite]bool
}

func newOmissions(p parts, joins *lookupJoins) *omissions {
	pipeline := p.stream.Pipeline
	return &omissions{
		stage:        p.session.Stage,
		door:         p.session.Door,
		resyncs:      p.stream.Resyncs,
		position:     p.position,
		rejecter:     p.rejecter,
		joins:        joins,
		log:          p.stream.Log,
		unrepairable: pipeline.To.TakesMessages() || pipeline.Router.Evicts(),
		reported:     map[string]bool{},
		shared:       map[binlog.SharedWrite]bool{},
	}
}

func (o *omissions) beginBatch() { clear(o.shared) }

func (o *omissions) handle(ctx context.Context, e binlog.Event) error {
	for _, f := range e.Faults {
		if err := o.handleUndecodable(ctx, f); err != nil {
			return err
		}
	}
	for _, u := range e.Unkeyed {
		if err := o.handleUnkeyed(ctx, u); err != nil {
			return err
		}
	}
	for _, w := range e.SharedWrites {
		if err := o.handleShared(ctx, w); err != nil {
			return err
		}
	}
	if e.Omission == nil {
		return nil
	}
	return o.handleStatement(ctx, *e.Omission)
}

// handleUndecodable takes changes whose keys are not known, so the whole table is resynced if the stream goes on.
func (o *omissions) handleUndecodable(ctx context.Context, f binlog.Fault) error {
	reject, err := o.rejecter.decide(f.Cause)
	if err != nil {
		return err
	}
	if err := o.resync(ctx, f.Table, "a change that was not applied", true); err != nil {
		return err
	}
	o.rejecter.add(reject)
	return nil
}

// handleUnkeyed has a resync find the rows. A target that must get each change cannot be served so.
func (o *omissions) handleUnkeyed(ctx context.Context, u binlog.Unkeyed) error {
	m, routed := o.door.Table(u.Table)
	if routed && (o.unrepairable || m.Keeps()) {
		return o.handleUndecodable(ctx, u.Fault())
	}
	return o.resync(ctx, u.Table, "a change that was logged without its key", !u.Inserts)
}

// handleShared voids no look-up, just as a cascade's resync does not. Under steady writes none would ever end.
func (o *omissions) handleShared(ctx context.Context, w binlog.SharedWrite) error {
	if o.shared[w] {
		return nil
	}
	o.shared[w] = true
	return o.orderResync(ctx, w.Table, resync.MergeCause, !w.Inserts)
}

// resync is orderResync for a table whose look-ups must read their rows again.
func (o *omissions) resync(ctx context.Context, table change.TableName, cause string, mayHaveExtra bool) error {
	if copies(o.door, table) {
		if err := o.stage.Void(ctx, table); err != nil {
			return err
		}
	}
	return o.orderResync(ctx, table, cause, mayHaveExtra)
}

// orderResync orders the repair of a table that lacks changes, and of the columns that are filled from it.
func (o *omissions) orderResync(ctx context.Context, table change.TableName, cause string, mayHaveExtra bool) error {
	if m, routed := o.door.Table(table); routed {
		request := sink.ResyncRequest{Mapping: m, Extra: mayHaveExtra}
		if err := o.resyncs.Table(ctx, job.Resync{Cause: cause}, request); err != nil {
			return err
		}
	}
	return o.joins.refreshDependents(ctx, table)
}

// handleStatement resyncs all tables after a statement that may have changed any of them.
func (o *omissions) handleStatement(ctx context.Context, omission binlog.Omission) error {
	reject := retl.Reject{Reason: retl.RowsNotLogged, Message: notLogged(o.position.read.Position, omission.SQL)}
	if omission.SQL == "" {
		const format = "changes to %s are logged as statements; if it is a view, or has a trigger, " +
			"that writes to a copied table, the binlog leaves that out. " +
			"Cure: have every connection use binlog_format=ROW"
		reject.Table = omission.Through.String()
		reject.Message = fmt.Sprintf(format, omission.Through)
	}
	// Checksum tools log many such statements on purpose, so each table is reported once.
	if !o.reported[reject.Message] {
		o.log.Warn("the binlog may leave out changed rows", "table", reject.Table, "statement", excerpt(omission.SQL))
		if len(o.reported) < maxReported {
			o.reported[reject.Message] = true
		}
		if o.unrepairable {
			o.rejecter.add(reject)
		}
	}
	return o.resyncs.AfterStatement(ctx, omission.Inserts)
}

// notLogged is the message of a reject for a statement whose rows are not in the binlog.
func notLogged(after change.Position, sql string) string {
	const format = "after %s the source ran a statement that may change rows without logging them, " +
		"and the target did not: %s. Cure: run it on the target, or `freedoor verify --repair`"
	return fmt.Sprintf(format, after, excerpt(sql))
}

func excerpt(sql string) string { return fmt.Sprintf("%.300s", sql) }
