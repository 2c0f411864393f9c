package pipeline

import (
	"context"
	"fmt"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
)

// resync orders the repair of a table. Extra rows of a merged table that has no
// shard column show only beside all its shards.
func (s *session) resync(ctx context.Context, resync job.Resync, d sink.Doubt) error {
	if s.publisher != nil {
		return s.lamentMessages(ctx, resync.Cause, d.Source.Name)
	}
	if err := s.lamentCache(ctx, resync.Cause, d); err != nil {
		return err
	}
	var maxDeletes int64
	// Home may have rows that were never copied to the other side.
	if resync.Into = d.Into.String(); d.Extra && !s.pipeline.TwoWay.ToHome {
		maxDeletes = job.AnyDeletes
	}
	if d.Merges && !d.AllShards && (!d.SharesKeys() || !d.Extra) {
		resync.Shard = d.Shard
	}
	return s.store.Resync(ctx, resync, maxDeletes)
}

// lament records what no repair can mend. It tells of a table's cascades once.
func (s *session) lament(ctx context.Context, cause string, table change.TableName, outcome string) error {
	message := fmt.Sprintf("%s may have changed rows of %s %s", cause, table, outcome)
	if s.lamented[message] {
		return nil
	}
	s.log.Warn(message)
	err := s.store.Enqueue(ctx, nil, []retl.Reject{{Table: table.String(), Reason: retl.RowsNotLogged, Message: message}})
	s.lamented[message] = err == nil && cause == cascadeCause
	return err
}
