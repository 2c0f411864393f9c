package state

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/retl"
)

const oneJobTable = " WHERE job_id = ? AND source = ? AND table_schema = ? AND table_name = ?"

// AddTables gives a job that was made without them its tables.
func (s *Store) AddTables(ctx context.Context, id int64, tables []job.Table) error {
	return inBatch(ctx, s.db, func(tx sqlx.ExecerContext) error { return addTables(ctx, tx, id, tables) })
}

func addTables(ctx context.Context, tx sqlx.ExecerContext, id int64, tables []job.Table) error {
	in := inserter{to: tx, head: "INSERT INTO retl.retl_job_table (job_id, source, table_schema, table_name, target, state, method, note, walk, findings, rows_total)"}
	for _, t := range tables {
		if err := in.add(ctx, 3*len(t.Into)+len(t.Note), id, t.Source, t.Name.Schema, t.Name.Name, t.Into, job.Queued, t.Method, t.Note, "{}", "null", t.RowsTotal); err != nil {
			return err
		}
	}
	return in.flush(ctx)
}

func loadTables(ctx context.Context, db sqlx.QueryerContext, j *job.Job) error {
	tables, err := jobTables(ctx, db, "job_id = ?", j.ID)
	j.Tables = append([]job.Table{}, tables[j.ID]...)
	j.Sum()
	return err
}

// jobTables returns the tables that a condition selects, by their job.
func jobTables(ctx context.Context, db sqlx.QueryerContext, condition string, args ...any) (map[int64][]job.Table, error) {
	var rows []struct {
		Job       int64                 `db:"job_id"`
		Source    string                `db:"source"`
		Schema    string                `db:"table_schema"`
		Name      string                `db:"table_name"`
		Target    string                `db:"target"`
		State     job.State             `db:"state"`
		Method    job.Method            `db:"method"`
		Note      string                `db:"note"`
		Walk      stored[job.Walk]      `db:"walk"`
		Findings  stored[*job.Findings] `db:"findings"`
		RowsTotal int64                 `db:"rows_total"`
		RowsDone  int64                 `db:"rows_done"`
	}
	err := sqlx.SelectContext(ctx, db, &rows,
		"SELECT job_id, source, table_schema, table_name, target, state, method, note, walk, findings, rows_total, rows_done"+
			" FROM retl.retl_job_table WHERE "+condition+" ORDER BY job_id, source, table_schema, table_name", args...)
	tables := map[int64][]job.Table{}
	for _, r := range rows {
		name := change.TableName{Schema: r.Schema, Name: r.Name}
		tables[r.Job] = append(tables[r.Job], job.Table{
			Source: r.Source, Name: name, Table: name.String(), Into: r.Target, State: r.State, Method: r.Method, Note: r.Note,
			Walk: r.Walk.value, Findings: r.Findings.value, RowsTotal: r.RowsTotal, RowsDone: r.RowsDone,
		})
	}
	return tables, err
}

// RowsDone sums a job's progress.
func (s *Store) RowsDone(ctx context.Context, id int64) (rows int64, err error) {
	err = s.db.GetContext(ctx, &rows, "SELECT COALESCE(SUM(rows_done), 0) FROM retl.retl_job_table WHERE job_id = ?", id)
	return rows, err
}

// Advance records a step through a table, together with the chunks that it made.
func (s *Stream) Advance(ctx context.Context, id int64, t *job.Table, chunks []retl.Chunk) error {
	return inBatch(ctx, s.db, func(tx sqlx.ExecerContext) error {
		if err := s.addChunks(ctx, tx, chunks); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "UPDATE retl.retl_job_table SET state = ?, method = ?, note = ?, walk = ?, walked = ?"+oneJobTable,
			job.Running, t.Method, text(t.Note), stored[job.Walk]{t.Walk}, t.Walk.Ended, id, t.Source, t.Name.Schema, t.Name.Name)
		return err
	})
}

// Filling reports whether a job that has not ended has rows left for a target table.
func (s *Stream) Filling(ctx context.Context, target change.TableName) (found bool, err error) {
	err = s.db.GetContext(ctx, &found, "SELECT EXISTS (SELECT 1 FROM retl.retl_job j JOIN retl.retl_job_table t ON t.job_id = j.id"+
		" WHERE j.state IN (?, ?, ?) AND pipeline = ? AND kind = ? AND target = ? AND t.state <> ?)",
		job.Queued, job.Running, job.Paused, s.Pipeline, job.Backfill, target.String(), job.Done)
	return found, err
}

// CloseTables marks done a job's tables that have been walked to their end and have no chunk left.
func (s *Stream) CloseTables(ctx context.Context, id int64) error {
	var served []change.TableName
	err := s.db.SelectContext(ctx, &served, "SELECT table_schema AS `schema`, table_name AS name FROM retl.retl_job_table t WHERE job_id = ? AND source = ? AND state = ? AND walked"+
		" AND NOT EXISTS (SELECT 1 FROM retl.retl_chunk c WHERE c.job_id = t.job_id AND c.source = t.source AND c.table_schema = t.table_schema AND c.table_name = t.table_name)",
		id, s.Source, job.Running)
	if err != nil || len(served) == 0 {
		return err
	}
	return inBatch(ctx, s.db, func(tx sqlx.ExecerContext) error {
		for _, name := range served {
			if _, err := tx.ExecContext(ctx, "UPDATE retl.retl_job_table SET state = ?, finished_at = NOW(6)"+oneJobTable, job.Done, id, s.Source, name.Schema, name.Name); err != nil {
				return err
			}
		}
		return nil
	})
}

// JobChunks counts a job's chunks in this stream's queue, by table.
func (s *Stream) JobChunks(ctx context.Context, id int64) (map[change.TableName]int, error) {
	var rows []struct {
		change.TableName
		Chunks int
	}
	err := s.db.SelectContext(ctx, &rows, "SELECT table_schema AS `schema`, table_name AS name, COUNT(*) AS chunks"+
		" FROM retl.retl_chunk WHERE job_id = ? AND source = ? GROUP BY table_schema, table_name", id, s.Source)
	counts := map[change.TableName]int{}
	for _, row := range rows {
		counts[row.TableName] = row.Chunks
	}
	return counts, err
}

// LastJob is when a kind of job last went through the whole of a table.
type LastJob struct {
	Source string    `db:"source"`
	Schema string    `db:"table_schema"`
	Name   string    `db:"table_name"`
	Kind   job.Kind  `db:"kind"`
	Time   time.Time `db:"finished_at"`
}

// LastJobs returns them for every table of a pipeline that has had one.
func (s *Store) LastJobs(ctx context.Context, pipeline string) (last []LastJob, err error) {
	err = s.db.SelectContext(ctx, &last, `SELECT source, table_schema, table_name, kind, MAX(t.finished_at) AS finished_at
		FROM retl.retl_job j JOIN retl.retl_job_table t ON t.job_id = j.id
		WHERE pipeline = ? AND t.finished_at IS NOT NULL AND JSON_EXTRACT(request, '$.where') IS NULL
		GROUP BY source, table_schema, table_name, kind`, pipeline)
	return last, err
}
