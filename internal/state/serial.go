package state

import "context"

// Serial returns the highest serial that the stream is known to have saved on its target.
func (s *Stream) Serial(ctx context.Context) (serial int64, err error) {
	err = s.db.GetContext(ctx, &serial, "SELECT COALESCE(MAX(serial), 0) FROM retl.retl_serial WHERE pipeline = ? AND source = ?", s.Pipeline, s.Source)
	return serial, err
}

// SetSerial records it.
func (s *Stream) SetSerial(ctx context.Context, serial int64) error {
	_, err := s.db.ExecContext(ctx, "REPLACE INTO retl.retl_serial VALUES (?, ?, ?)", s.Pipeline, s.Source, serial)
	return err
}
