package pipeline

import (
	"context"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/sink"
)

// resyncChanged is for a MySQL sink that has written to a table which somebody changed under it. The zero name is for all tables.
func (s *session) resyncChanged(ctx context.Context, cause string, table change.TableName) error {
	if table == (change.TableName{}) {
		return s.store.Resync(ctx, job.Resync{Cause: cause}, 0)
	}
	m, routed := s.door.Table(table)
	if !routed {
		return nil
	}
	return s.resync(ctx, job.Resync{Cause: cause}, sink.Doubt{Mapping: m, AllShards: true})
}
