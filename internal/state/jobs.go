package state

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/retl"
)

func (s *Stream) JobOfTag(ctx context.Context, tag int) (int64, error)         { return 0, nil }
func (s *Stream) FailJob(ctx context.Context, job int64, message string) error { return nil }
func (s *Stream) addProgress(ctx context.Context, tx *sqlx.Tx, chunk *retl.Chunk, rows int) error {
	return nil
}
