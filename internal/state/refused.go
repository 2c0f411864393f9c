package state

import (
	"context"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/retl"
)

// HasRefusedRows reports whether the target has refused rows of a table that have not been written since.
// A reject that is being retried has become a chunk.
func (s *Stream) HasRefusedRows(ctx context.Context, table change.TableName) (found bool, err error) {
	err = s.db.GetContext(ctx, &found, "SELECT EXISTS (SELECT 1 FROM retl.retl_reject"+
		" WHERE pipeline = ? AND source = ? AND full_name = ? AND reason IN (?, ?) AND key_shape <> '')"+
		" OR EXISTS (SELECT 1 FROM retl.retl_chunk"+
		" WHERE pipeline = ? AND source = ? AND table_schema = ? AND table_name = ?"+
		" AND JSON_UNQUOTE(JSON_EXTRACT(spec, '$.purpose')) = ?)",
		s.Pipeline, s.Source, table.String(), retl.Refused, retl.Skipped,
		s.Pipeline, s.Source, table.Schema, table.Name, retl.Retry)
	return found, err
}
