package state

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/retl"
)

// Rejected is a reject as a door needs it to ask again. It has no Message.
type Rejected struct {
	ID     int64
	Stream change.Stream
	retl.Reject
}

// Rejected returns a page of rejects, newest first. It ends early where their
// keys and names would pass so many bytes, but is empty only at the end.
func (s *Store) Rejected(ctx context.Context, f RejectFilter, bytes int) (page []Rejected, err error) {
	clause, args := f.clause()
	rows, err := s.db.QueryContext(ctx, "SELECT id, pipeline, source, buffer_id, full_name, type, pk_data, stored_key, key_shape, reason"+clause, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var r Rejected
		if err := rows.Scan(&r.ID, &r.Stream.Pipeline, &r.Stream.Source, &r.BufferID, &r.Table, &r.Type, &r.Key, &r.Stored, &r.Shape, &r.Reason); err != nil {
			return nil, err
		}
		if bytes -= len(r.Table) + max(len(r.Key), len(r.Stored)); bytes < 0 && len(page) > 0 {
			break
		}
		page = append(page, r)
	}
	return page, rows.Err()
}

// Requeue puts chunks in the place of the rejects that they were made of.
func (s *Store) Requeue(ctx context.Context, chunks map[change.Stream][]retl.Chunk, rejects []int64) error {
	if len(rejects) == 0 {
		return nil
	}
	return inBatch(ctx, s.db, func(tx sqlx.ExecerContext) error {
		for stream, own := range chunks {
			if err := s.Stream(stream).addChunks(ctx, tx, own); err != nil {
				return err
			}
		}
		if err := countRetried(ctx, tx, rejects); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, deleteByID("retl.retl_reject", rejects))
		return err
	})
}
