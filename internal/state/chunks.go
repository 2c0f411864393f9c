package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/retl"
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
		err = in.add(ctx, len(spec)+len(entries), s.Pipeline, s.Source, c.Rank(), c.Ticket, c.Job, c.Table.Schema, c.Table.Name, len(c.Entries), string(spec), entries)
		if err != nil {
			return err
		}
	}
	return in.flush(ctx)
}

// Next returns the chunk whose turn it is, leaving out those in except, or nil.
func (s *Stream) Next(ctx context.Context, except []int64) (*retl.Chunk, error) {
	query, args, err := sqlx.In("SELECT id, ticket, job_id, table_schema, table_name, spec, entries FROM retl.retl_chunk FORCE INDEX (queue)"+
		" WHERE pipeline = ? AND source = ? AND id NOT IN (?) AND (queue_rank < ? OR (SELECT state FROM retl.retl_job j WHERE j.id = job_id) = ?)"+
		" ORDER BY queue_rank, id LIMIT 1", s.Pipeline, s.Source, append(except, 0), retl.JobRank, job.Running)
	if err != nil {
		return nil, err
	}
	var c retl.Chunk
	var spec, entries []byte
	err = s.db.QueryRowContext(ctx, query, args...).Scan(&c.ID, &c.Ticket, &c.Job, &c.Table.Schema, &c.Table.Name, &spec, &entries)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := unpack(&c, spec, entries); err != nil {
		return nil, fmt.Errorf("row %d of retl.retl_chunk: %w. Cure: delete that row, and ask for its keys again", c.ID, err)
	}
	if c.Gathers() {
		if err := s.gather(ctx, &c, spec, except); err != nil {
			return nil, err
		}
	}
	return &c, nil
}

// gather has a chunk absorb those like it that wait behind it. A damaged one is left for its own turn.
func (s *Stream) gather(ctx context.Context, c *retl.Chunk, spec []byte, except []int64) error {
	const most = 200
	query, args, err := sqlx.In("SELECT id, ticket, entries FROM retl.retl_chunk FORCE INDEX (queue) WHERE pipeline = ? AND source = ? AND queue_rank = ?"+
		" AND id > ? AND id NOT IN (?) AND job_id = 0 AND table_schema = ? AND table_name = ? AND spec = ? ORDER BY id LIMIT ?",
		s.Pipeline, s.Source, c.Rank(), c.ID, append(except, 0), c.Table.Schema, c.Table.Name, string(spec), most)
	if err != nil {
		return err
	}
	var rows []struct {
		ID      int64  `db:"id"`
		Ticket  int64  `db:"ticket"`
		Entries []byte `db:"entries"`
	}
	if err := s.db.SelectContext(ctx, &rows, query, args...); err != nil {
		return err
	}
	var others []retl.Chunk
	for _, row := range rows {
		if other := (retl.Chunk{ID: row.ID, Ticket: row.Ticket}); other.UnpackEntries(row.Entries) == nil {
			others = append(others, other)
		}
	}
	c.Absorb(others)
	return nil
}

func unpack(c *retl.Chunk, spec, entries []byte) error {
	return errors.Join(json.Unmarshal(spec, c), c.UnpackEntries(entries))
}

// Finish removes a chunk, records its rejects, and adds rows to its job's progress.
func (s *Stream) Finish(ctx context.Context, chunk *retl.Chunk, rows int, rejects []retl.Reject) error {
	remove, ids, err := sqlx.In("DELETE FROM retl.retl_chunk WHERE id IN (?);SET @removed = ROW_COUNT()", chunk.IDs())
	if err != nil {
		return err
	}
	return inBatch(ctx, s.db, func(tx sqlx.ExecerContext) error {
		_, err := tx.ExecContext(ctx, remove, ids...)
		if err == nil && chunk.Purpose == retl.Copy {
			_, err = tx.ExecContext(ctx, "UPDATE retl.retl_job_table SET rows_done = rows_done + @removed * ?"+oneJobTable, rows, chunk.Job, s.Source, chunk.Table.Schema, chunk.Table.Name)
		}
		if err != nil {
			return err
		}
		return s.addRejects(ctx, tx, rejects)
	})
}

// Waiting counts the keys in the queue that are no job's.
func (s *Stream) Waiting(ctx context.Context) (keys int64, err error) {
	err = s.db.GetContext(ctx, &keys, "SELECT COALESCE(SUM(key_count), 0) FROM retl.retl_chunk WHERE pipeline = ? AND source = ? AND job_id = 0", s.Pipeline, s.Source)
	return keys, err
}

// Served reports whether a pipeline has served every request up to a ticket. Jobs do not count.
func (s *Store) Served(ctx context.Context, pipeline string, sources []string, ticket int64) (served bool, err error) {
	query, args, err := sqlx.In("SELECT NOT EXISTS (SELECT 1 FROM retl.retl_chunk WHERE pipeline = ? AND source IN (?) AND job_id = 0 AND ticket <= ?)", pipeline, sources, ticket)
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
