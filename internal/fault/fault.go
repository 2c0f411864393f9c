// Package fault marks the errors that trying again will not cure. Any other
// error is taken to be passing.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Fault is an error that needs a person. Facts that do not apply are empty.
type Fault struct {
	Table    string
	Key      string
	Position string
	Cause    error
	Cure     string
}

// New returns a fault with a formatted cause.
func New(cure string, format string, args ...any) *Fault {
	return &Fault{Cause: fmt.Errorf(format, args...), Cure: cure}
}

// In names the table that the fault concerns.
func (f *Fault) In(table fmt.Stringer) *Fault {
	f.Table = table.String()
	return f
}

func (f *Fault) Error() string {
	var facts []string
	for _, fact := range [][2]string{{"table ", f.Table}, {"key ", f.Key}, {"after ", f.Position}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+fact[1])
		}
	}
	text := strings.TrimSuffix(f.Cause.Error(), ".") + ". Cure: " + f.Cure
	if len(facts) == 0 {
		return text
	}
	return strings.Join(facts, ", ") + ": " + text
}

func (f *Fault) Unwrap() error { return f.Cause }

// Is reports whether err is or wraps a Fault.
func Is(err error) bool {
	_, ok := errors.AsType[*Fault](err)
	return ok
}
