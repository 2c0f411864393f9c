package state

import (
	"context"

	"github.com/freedoor/freedoor/internal/change"
)

// RenamedAway returns the names of the source's tables that were renamed out of the pipeline, and whose copies stay.
func (s *Stream) RenamedAway(ctx context.Context) (tables []change.TableName, err error) {
	const query = "SELECT table_schema AS `schema`, table_name AS name FROM retl.retl_renamed WHERE pipeline = ? AND source = ?"
	err = s.db.SelectContext(ctx, &tables, query, s.Pipeline, s.Source)
	return tables, err
}

// AddRenamedAway adds a name to those of RenamedAway.
func (s *Stream) AddRenamedAway(ctx context.Context, table change.TableName) error {
	_, err := s.db.ExecContext(ctx, "REPLACE INTO retl.retl_renamed VALUES (?, ?, ?, ?)", s.Pipeline, s.Source, table.Schema, table.Name)
	return err
}

// ForgetRenamedAway takes a name out of those of RenamedAway.
func (s *Stream) ForgetRenamedAway(ctx context.Context, table change.TableName) error {
	const statement = "DELETE FROM retl.retl_renamed WHERE pipeline = ? AND source = ? AND table_schema = ? AND table_name = ?"
	_, err := s.db.ExecContext(ctx, statement, s.Pipeline, s.Source, table.Schema, table.Name)
	return err
}
