package state

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/retlschema"
	"github.com/freedoor/freedoor/internal/source/binlog"
)

// Cutovers keeps the journal of each pipeline's cutover, as text.
type Cutovers struct{ db *sqlx.DB }

// All returns the journals, by their pipeline's name in lower case.
func (s *Cutovers) All(ctx context.Context) (map[string]string, error) {
	return ReadCutovers(ctx, s.db)
}

// ReadCutovers is Cutovers.All for a caller that must not migrate the state.
func ReadCutovers(ctx context.Context, db sqlx.QueryerContext) (map[string]string, error) {
	var rows []struct{ Pipeline, Journal string }
	err := sqlx.SelectContext(ctx, db, &rows, "SELECT pipeline, journal FROM retl.retl_cutover")
	journals := map[string]string{}
	for _, row := range rows {
		journals[strings.ToLower(row.Pipeline)] = row.Journal
	}
	return journals, err
}

// Update replaces a journal with what edit makes of it. The text is empty if there is none.
// It waits for an earlier Update whose outcome its caller never learned, so edit sees the final one.
func (s *Cutovers) Update(ctx context.Context, pipeline string, edit func(string) (string, error)) error {
	const query = "SELECT COALESCE(MAX(journal), '') FROM retl.retl_cutover WHERE pipeline = ? FOR UPDATE"
	return mysqlconn.InTx(ctx, s.db, func(tx *sqlx.Tx) error {
		var text string
		if err := tx.GetContext(ctx, &text, query, pipeline); err != nil {
			return err
		}
		edited, err := edit(text)
		if err != nil || edited == text {
			return err
		}
		_, err = tx.ExecContext(ctx, "REPLACE INTO retl.retl_cutover VALUES (?, ?)", pipeline, edited)
		return err
	})
}

// tablesAtSwitch is the stream under whose history SaveTables keeps its definitions. No source has such a name.
func tablesAtSwitch(pipeline string) change.Stream {
	return change.Stream{Pipeline: pipeline, Source: "(cutover)"}
}

// SaveTables replaces the definitions that the new side's tables have at a switch.
func (s *Cutovers) SaveTables(ctx context.Context, pipeline string, tables []*change.Table) error {
	history := History{db: s.db, stream: tablesAtSwitch(pipeline)}
	if _, err := s.db.ExecContext(ctx, "DELETE FROM retl.retl_table_history"+Where(history.stream)); err != nil {
		return err
	}
	definitions := make([]binlog.Definition, len(tables))
	for i, table := range tables {
		definitions[i] = binlog.Definition{Name: table.Name, Table: table}
	}
	return history.Define(ctx, 0, change.Position{}, definitions)
}

// Tables returns what SaveTables has stored.
func (s *Cutovers) Tables(ctx context.Context, pipeline string) ([]*change.Table, error) {
	history := History{db: s.db, stream: tablesAtSwitch(pipeline)}
	return history.Tables(ctx)
}

// Outstanding says why a target may lack something, though its streams have read the whole binlog.
type Outstanding struct {
	Requests   bool `db:"requests"`
	Jobs       bool `db:"jobs"`
	PreparedXA bool `db:"xa"`
	Incomplete bool `db:"incomplete"`
}

// Outstanding returns what a pipeline has yet to do.
func (s *Cutovers) Outstanding(ctx context.Context, pipeline string) (found Outstanding, err error) {
	where := Where(change.Stream{Pipeline: pipeline})
	query := "SELECT EXISTS (SELECT 1 FROM retl.retl_chunk" + where + " AND job_id = 0) AS requests," +
		" EXISTS (SELECT 1 FROM retl.retl_job" + where + " AND state IN (?, ?))" +
		" OR EXISTS (SELECT 1 FROM retl.retl_order" + where + " AND NOT taken) AS jobs," +
		" EXISTS (SELECT 1 FROM retl.retl_prepared" + where + " AND resolved IS NULL) AS xa," +
		" EXISTS (SELECT 1 FROM retl.retl_incomplete" + where + ") AS incomplete"
	err = s.db.GetContext(ctx, &found, query, job.Queued, job.Running)
	return found, err
}

// Forget removes what the state database has of a stream that has ended for good.
func (s *Cutovers) Forget(ctx context.Context, stream change.Stream) error {
	return ForgetStream(ctx, s.db, stream, retlschema.State)
}

var (
	pipelineColumn = regexp.MustCompile(`(?m)^ +pipeline +VARCHAR`)
	sourceColumn   = regexp.MustCompile(`(?m)^ +source +VARCHAR`)
	// outliveStreams are the tables whose rows stay. An epoch must never go back, and users read the others.
	outliveStreams = []string{"retl_fence", "retl_reject", "retl_alert"}
)

// ForgetStream removes a stream's rows from the tables of a role, so that one of the same name makes a first start.
// It chooses the tables by their columns, as Rename.Move does.
func ForgetStream(ctx context.Context, db *sqlx.DB, stream change.Stream, role retlschema.Role) error {
	return mysqlconn.InTx(ctx, db, func(tx *sqlx.Tx) error {
		for _, table := range role.Tables() {
			ofStreams := pipelineColumn.MatchString(table.Create) && sourceColumn.MatchString(table.Create)
			if !ofStreams || slices.Contains(outliveStreams, table.Name) {
				continue
			}
			if _, err := tx.ExecContext(ctx, "DELETE FROM retl."+table.Name+Where(stream)); err != nil {
				return err
			}
		}
		return nil
	})
}
