package state

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
)

// stored is a value that a column holds as JSON.
type stored[T any] struct{ value T }

func (s stored[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(s.value)
	return string(text), err
}

func (s *stored[T]) Scan(column any) error {
	text, ok := column.([]byte)
	if !ok {
		return fmt.Errorf("a column of JSON holds %T", column)
	}
	return json.Unmarshal(text, &s.value)
}
