package state

import (
	"context"

	"github.com/freedoor/freedoor/retl"
)

// SkippedTable counts what a skip leaves out of one table.
type SkippedTable struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows" doc:"0 for a change whose rows are not known, such as a schema change."`
}

// LastReject returns the id of the latest reject, or 0.
func (s *Stream) LastReject(ctx context.Context) (id int64, err error) {
	err = s.db.GetContext(ctx, &id, "SELECT COALESCE(MAX(id), 0) FROM retl.retl_reject")
	return id, err
}

// SkippedAfter counts what the stream has skipped after a reject.
func (s *Stream) SkippedAfter(ctx context.Context, reject int64) (tables []SkippedTable, err error) {
	err = s.db.SelectContext(ctx, &tables, "SELECT full_name AS `table`, SUM(key_shape <> '') AS `rows` FROM retl.retl_reject"+
		" WHERE id > ? AND pipeline = ? AND source = ? AND reason = ? GROUP BY full_name ORDER BY full_name",
		reject, s.Pipeline, s.Source, retl.Skipped)
	return tables, err
}
