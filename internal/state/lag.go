package state

import (
	"context"
	"database/sql"
	"time"
)

// SaveLag records that the target has the source as it was so long ago. Only the state database's clock dates it.
func (s *Stream) SaveLag(ctx context.Context, lag time.Duration) error {
	_, err := s.db.ExecContext(ctx, "REPLACE INTO retl.retl_lag VALUES (?, ?, NOW(6) - INTERVAL ? MICROSECOND)",
		s.Pipeline, s.Source, lag.Microseconds())
	return err
}

// ForgetLag records that the stream is idle.
func (s *Stream) ForgetLag(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, "DELETE FROM retl.retl_lag WHERE pipeline = ? AND source = ?", s.Pipeline, s.Source)
	return err
}

// Lag returns what the last saved lag has grown to by now. A stream that has none lags for as long as it has been paused.
func (s *Stream) Lag(ctx context.Context) (time.Duration, error) {
	var microseconds sql.NullInt64
	err := s.db.GetContext(ctx, &microseconds, "SELECT TIMESTAMPDIFF(MICROSECOND, COALESCE("+
		"(SELECT as_of FROM retl.retl_lag WHERE pipeline = ? AND source = ?),"+
		" (SELECT paused_at FROM retl.retl_pause WHERE pipeline = ?)), NOW(6))", s.Pipeline, s.Source, s.Pipeline)
	return time.Duration(microseconds.Int64) * time.Microsecond, err
}
