package state

import "context"

// Paused returns the pipelines that a user has paused.
func (s *Store) Paused(ctx context.Context) (pipelines []string, err error) {
	err = s.db.SelectContext(ctx, &pipelines, "SELECT pipeline FROM retl.retl_pause")
	return pipelines, err
}

// SetPaused records a pause, or its end.
func (s *Store) SetPaused(ctx context.Context, pipeline string, paused bool) error {
	statement := "DELETE FROM retl.retl_pause WHERE pipeline = ?"
	if paused {
		statement = "INSERT INTO retl.retl_pause VALUES (?, NOW(6)) ON DUPLICATE KEY UPDATE paused_at = paused_at"
	}
	_, err := s.db.ExecContext(ctx, statement, pipeline)
	return err
}
