// Package resync orders the repairs that a stream needs when it knows that the binlog has not told it everything.
// It decides how many rows each may delete. Where a target cannot be repaired, it records a reject instead.
//
// It only stores the orders: package runner carries them out. Start at Orders.Table.
package resync

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
)

// These causes come with ordinary writes, and so without end.
const (
	// CascadeCause is a foreign key's action.
	CascadeCause = "a cascade"
	// MergeCause is a change to rows that a MERGE table and its part share.
	MergeCause = "a change through a MERGE table or one of its parts"
)

// Store is where one stream's orders and rejects are kept. Package state describes each function.
type Store struct {
	Resync            func(ctx context.Context, resync job.Resync, maxDeletes int64) error
	AddRejects        func(ctx context.Context, rejects ...retl.Reject) error
	AddRepeatedReject func(ctx context.Context, reject retl.Reject) error
}

// Orders orders the resyncs of one stream. It is safe for concurrent use.
type Orders struct {
	pipeline config.Pipeline
	store    Store
	log      *slog.Logger

	mu sync.Mutex
	// recorded has the messages of the rejects that need not be stored again.
	recorded map[string]bool
}

// New does no I/O.
func New(pipeline config.Pipeline, store Store, log *slog.Logger) *Orders {
	return &Orders{pipeline: pipeline, store: store, log: log, recorded: map[string]bool{}}
}

// Table orders the repair of one table.
func (o *Orders) Table(ctx context.Context, resync job.Resync, r sink.ResyncRequest) error {
	if o.pipeline.To.TakesMessages() {
		const outcome = "for which no message was sent. Cure: `freedoor backfill` sends the rows that exist, " +
			"and a buffer row of TYPE D the delete of one that does not"
		return o.recordUnrepairable(ctx, resync.Cause, r.Source.Name, outcome)
	}
	// A repair in a pair writes to both sides, and these two engines cannot take such a write.
	if resync.Cause == MergeCause && o.pipeline.TwoWay.On() {
		const outcome = "that the other side did not get. Cure: a two-way pair needs ENGINE=InnoDB on both sides; " +
			"then run `freedoor verify --repair` from home"
		return o.recordUnrepairable(ctx, resync.Cause, r.Source.Name, outcome)
	}
	if err := o.recordStaleKeys(ctx, resync.Cause, r); err != nil {
		return err
	}
	resync.Into = r.Into.String()
	// Without a shard column, a row is known to be extra only when all the shards have been compared.
	needsAllShards := r.AllShards || r.SharesKeys() && r.Extra
	if r.Merges && !needsAllShards {
		resync.Shard = r.Shard
	}
	return o.store.Resync(ctx, resync, o.deleteLimit(r))
}

// AfterIgnoredDDL orders the repair of a table whose schema change the target has not followed.
// It deletes no row, since the user chose to keep them.
func (o *Orders) AfterIgnoredDDL(ctx context.Context, m sink.Mapping) error {
	if o.pipeline.To.TakesMessages() {
		return nil
	}
	return o.Table(ctx, job.Resync{Cause: "a schema change"}, sink.ResyncRequest{Mapping: m, Evicted: true})
}

// Keyless orders the repair of a table in place of look-ups that no key can name. removed says that one was a delete.
func (o *Orders) Keyless(ctx context.Context, m sink.Mapping, removed bool) error {
	resync := job.Resync{Cause: "a change that needs a look-up, in a table without a key"}
	if !m.Source.Keyless() {
		resync.Cause = "a change that needs a look-up, by a key that has changed since"
	}
	// A stale row that no key names is an extra one, and a later delete does not find it.
	return o.Table(ctx, resync, sink.ResyncRequest{Mapping: m, Extra: removed || m.Source.Keyless()})
}

// All orders the repair of every table.
func (o *Orders) All(ctx context.Context, cause string) error {
	if o.pipeline.To.TakesMessages() {
		const format = "no message was sent for %s. Cure: `freedoor backfill` sends the rows that exist"
		return o.store.AddRejects(ctx, retl.Reject{Reason: retl.RowsNotLogged, Message: fmt.Sprintf(format, cause)})
	}
	return o.store.Resync(ctx, job.Resync{Cause: cause}, o.pipeline.DeleteLimit(job.DefaultMaxDeletes))
}

// AfterStatement orders the repair of every table, after a statement whose rows are not in the binlog.
// A checksum tool's INSERT must not cost the target rows that only it has, so onlyInserts deletes none.
func (o *Orders) AfterStatement(ctx context.Context, onlyInserts bool) error {
	if o.pipeline.To.TakesMessages() {
		return nil
	}
	resync := job.Resync{Cause: "a statement whose rows are not in the binlog"}
	return o.store.Resync(ctx, resync, o.deleteLimit(sink.ResyncRequest{Extra: !onlyInserts}))
}

// deleteLimit returns how many rows a resync may delete. The target may keep rows that the source never had, or
// has deleted on purpose, and a resync cannot tell those from the rows that its cause has removed.
func (o *Orders) deleteLimit(r sink.ResyncRequest) int64 {
	switch {
	case !r.Extra || o.pipeline.TwoWay.ToHome:
		return 0
	case !r.Emptied:
		return o.pipeline.DeleteLimit(job.DefaultMaxDeletes + r.Deletes)
	case r.SharesKeys(): // Any row that no other shard has can be this one's.
		return o.pipeline.DeleteLimit(job.AnyDeletes)
	default:
		return job.AnyDeletes
	}
}

// recordUnrepairable stores a reject for what no repair can put right. A table gets only one for a cause that
// comes without end.
func (o *Orders) recordUnrepairable(ctx context.Context, cause string, table change.TableName, outcome string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	message := fmt.Sprintf("%s may have changed rows of %s %s", cause, table, outcome)
	reject := retl.Reject{Table: table.String(), Reason: retl.RowsNotLogged, Message: message}
	if o.recorded[message] {
		// A backfill may have cleared the table's entry in the account since.
		return o.store.AddRepeatedReject(ctx, reject)
	}
	o.log.Warn(message)
	if err := o.store.AddRejects(ctx, reject); err != nil {
		return err
	}
	if cause == CascadeCause || cause == MergeCause {
		o.recorded[message] = true
	}
	return nil
}
