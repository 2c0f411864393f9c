package state

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/retl"
)

// A chunk's ticket is its own id, unless it has inherited that of an earlier chunk. So no
// clock is compared. ownTicket is stored for the first, whose id is not known yet.
const (
	ticketSQL       = "LEAST(ticket, id)"
	ownTicket int64 = math.MaxInt64
)

// Enqueue stores chunks and rejects together.
func (s *Stream) Enqueue(ctx context.Context, chunks []retl.Chunk, rejects []retl.Reject) error {
	return inBatch(ctx, s.db, func(tx sqlx.ExecerContext) error {
		if err := s.addChunks(ctx, tx, chunks); err != nil {
			return err
		}
		return s.addRejects(ctx, tx, rejects)
	})
}

func (s *Stream) addChunks(ctx context.Context, tx sqlx.ExecerContext, chunks []retl.Chunk) error {
	in := inserter{to: tx, head: "INSERT INTO retl.retl_chunk (pipeline, source, queue_rank, ticket, job_id, table_schema, table_name, key_count, spec, entries)"}
	for _, c := range chunks {
		spec, err := json.Marshal(c)
		if err != nil {
			return err
		}
		entries := c.PackEntries()
		err = in.add(ctx, len(spec)+len(entries), s.Pipeline, s.Source, c.Rank(), cmp.Or(c.Ticket, ownTicket), c.Job,
			c.Table.Schema, c.Table.Name, c.Size(), string(spec), entries)
		if err != nil {
			return err
		}
	}
	return in.flush(ctx)
}

func unpack(c *retl.Chunk, spec, entries []byte) error {
	return errors.Join(json.Unmarshal(spec, c), c.UnpackEntries(entries))
}

// Finish removes chunks, records their rejects, and adds their rows to their jobs' progress.
func (s *Stream) Finish(ctx context.Context, served []retl.Served) error {
	if len(served) == 0 {
		return nil
	}
	return inBatch(ctx, s.db, func(tx sqlx.ExecerContext) error {
		var ids []int64
		var rejects []retl.Reject
		for _, done := range served {
			rejects = append(rejects, done.Rejects...)
			if done.Chunk.Purpose != retl.Copy {
				ids = append(ids, done.Chunk.IDs()...)
			} else if err := s.finishCopy(ctx, tx, done); err != nil {
				return err
			}
		}
		if len(ids) > 0 {
			if _, err := tx.ExecContext(ctx, deleteByID("retl.retl_chunk", ids)); err != nil {
				return err
			}
		}
		return s.addRejects(ctx, tx, rejects)
	})
}

// finishCopy counts no rows for a chunk that has been removed already.
func (s *Stream) finishCopy(ctx context.Context, tx sqlx.ExecerContext, done retl.Served) error {
	c := done.Chunk
	_, err := tx.ExecContext(ctx, deleteByID("retl.retl_chunk", c.IDs())+";SET @removed = ROW_COUNT() > 0;"+
		"UPDATE retl.retl_job_table SET rows_done = rows_done + @removed * ?"+oneJobTable,
		done.Rows, c.Job, s.Source, c.Table.Schema, c.Table.Name)
	return err
}

// deleteByID locks no other rows. Without the hint, a list of most of a table's rows is a scan of all of them.
func deleteByID(table string, ids []int64) string {
	return fmt.Sprintf("DELETE %s FROM %[1]s FORCE INDEX (PRIMARY) WHERE id IN %s", table, idList(ids))
}

// Waiting counts the keys in the queue that are no job's.
func (s *Stream) Waiting(ctx context.Context) (keys int64, err error) {
	err = s.db.GetContext(ctx, &keys, "SELECT COALESCE(SUM(key_count), 0) FROM retl.retl_chunk WHERE pipeline = ? AND source = ? AND job_id = 0", s.Pipeline, s.Source)
	return keys, err
}

// Ticket returns one that no chunk in the queue now is later than, nor any that such a chunk leads to.
func (s *Store) Ticket(ctx context.Context) (ticket int64, err error) {
	err = s.db.GetContext(ctx, &ticket, "SELECT COALESCE(MAX(id), 0) FROM retl.retl_chunk")
	return ticket, err
}

// Served reports whether a pipeline has served every request up to a ticket. Jobs do not count.
func (s *Store) Served(ctx context.Context, pipeline string, sources []string, ticket int64) (served bool, err error) {
	query, args, err := sqlx.In("SELECT NOT EXISTS (SELECT 1 FROM retl.retl_chunk WHERE pipeline = ? AND source IN (?)"+
		" AND job_id = 0 AND "+ticketSQL+" <= ?)", pipeline, sources, ticket)
	if err == nil {
		err = s.db.GetContext(ctx, &served, query, args...)
	}
	return served, err
}

func affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
