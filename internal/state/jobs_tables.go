package state

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
)

// This file keeps how far each job has come in each of its tables.

const whereJobTable = " WHERE job_id = ? AND source = ? AND table_schema = ? AND table_name = ?"

// AddTables adds the tables to a job that was created without them.
func (s *Jobs) AddTables(ctx context.Context, id int64, tables []job.Table) error {
	return inBatch(ctx, s.db, func(tx sqlx.ExecerContext) error { return addJobTables(ctx, tx, id, tables) })
}

func addJobTables(ctx context.Context, tx sqlx.ExecerContext, id int64, tables []job.Table) error {
	const head = "INSERT INTO retl.retl_job_table" +
		" (job_id, source, table_schema, table_name, target, state, method, note, walk, findings, rows_total)"
	in := inserter{to: tx, head: head}
	for _, t := range tables {
		err := in.add(ctx, 3*len(t.Into)+len(t.Note),
			id, t.Source, t.Name.Schema, t.Name.Name, t.Into, job.Queued, t.Method, t.Note, "{}", "null", t.RowsTotal)
		if err != nil {
			return err
		}
	}
	return in.flush(ctx)
}

func loadJobTables(ctx context.Context, db sqlx.QueryerContext, j *job.Job) error {
	tables, err := selectJobTables(ctx, db, "job_id = ?", j.ID)
	j.Tables = append([]job.Table{}, tables[j.ID]...) // The API shows an empty list, and never null.
	j.Sum()
	return err
}

// jobTableRow is a row of retl_job_table.
type jobTableRow struct {
	Job       int64                     `db:"job_id"`
	Source    string                    `db:"source"`
	Schema    string                    `db:"table_schema"`
	Name      string                    `db:"table_name"`
	Target    string                    `db:"target"`
	State     job.State                 `db:"state"`
	Method    job.Method                `db:"method"`
	Note      string                    `db:"note"`
	Walk      jsonColumn[job.Walk]      `db:"walk"`
	Findings  jsonColumn[*job.Findings] `db:"findings"`
	RowsTotal int64                     `db:"rows_total"`
	RowsDone  int64                     `db:"rows_done"`
}

func (r jobTableRow) table() job.Table {
	name := change.TableName{Schema: r.Schema, Name: r.Name}
	return job.Table{
		Source:    r.Source,
		Name:      name,
		Table:     name.String(),
		Into:      r.Target,
		State:     r.State,
		Method:    r.Method,
		Note:      r.Note,
		Walk:      r.Walk.value,
		Findings:  r.Findings.value,
		RowsTotal: r.RowsTotal,
		RowsDone:  r.RowsDone,
	}
}

// selectJobTables returns the tables that a condition selects, by the id of their job.
func selectJobTables(
	ctx context.Context, db sqlx.QueryerContext, condition string, args ...any,
) (map[int64][]job.Table, error) {
	query := "SELECT job_id, source, table_schema, table_name, target, state, method, note, walk, findings," +
		" rows_total, rows_done FROM retl.retl_job_table WHERE " + condition +
		" ORDER BY job_id, source, table_schema, table_name"
	var rows []jobTableRow
	err := sqlx.SelectContext(ctx, db, &rows, query, args...)
	tables := map[int64][]job.Table{}
	for _, row := range rows {
		tables[row.Job] = append(tables[row.Job], row.table())
	}
	return tables, err
}

// RowsDone sums a job's progress.
func (s *Jobs) RowsDone(ctx context.Context, id int64) (rows int64, err error) {
	const query = "SELECT COALESCE(SUM(rows_done), 0) FROM retl.retl_job_table WHERE job_id = ?"
	err = s.db.GetContext(ctx, &rows, query, id)
	return rows, err
}

// LastJob is when a job of one kind last finished the whole of a table.
type LastJob struct {
	Source string    `db:"source"`
	Schema string    `db:"table_schema"`
	Name   string    `db:"table_name"`
	Kind   job.Kind  `db:"kind"`
	Time   time.Time `db:"finished_at"`
	// Age is how long ago the job began.
	Age time.Duration `db:"age"`
}

// LastByTable returns a LastJob for each table of a pipeline and each kind of job that has finished it.
func (s *Jobs) LastByTable(ctx context.Context, pipeline string) (last []LastJob, err error) {
	const query = `SELECT source, table_schema, table_name, kind, MAX(t.finished_at) AS finished_at,
			1000 * TIMESTAMPDIFF(MICROSECOND, MAX(COALESCE(j.started_at, j.created_at)), NOW(6)) AS age
		FROM retl.retl_job j JOIN retl.retl_job_table t ON t.job_id = j.id
		WHERE pipeline = ? AND t.finished_at IS NOT NULL AND JSON_EXTRACT(request, '$.where', '$.keys') IS NULL
		GROUP BY source, table_schema, table_name, kind`
	err = s.db.SelectContext(ctx, &last, query, pipeline)
	return last, err
}
