package job

import (
	"errors"
	"fmt"
)

// What can be wrong with an order. Any other error is a server's.
var (
	ErrInvalid  = errors.New("the request cannot be carried out")
	ErrNotFound = errors.New("there is no such thing")
	ErrConflict = errors.New("the job's state does not allow it")
)

type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

// Refuse returns an error of one of the three kinds, with only the given text.
func Refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}
