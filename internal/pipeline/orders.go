package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/job"
)

// This file picks the stream that a user's order is for.

// Skipping is the order to go on without what has stopped a stream.
type Skipping struct {
	Reason string `json:"reason" maxLength:"500" doc:"Why, for the record."`
	Source string `json:"source,omitempty" doc:"May be left out if only one source is stopped at something that can be skipped."`
}

// Skipped is what a stream goes on without.
type Skipped struct {
	Pipeline string `json:"pipeline"`
	Source   string `json:"source"`
	Table    string `json:"table,omitempty"`
	Key      string `json:"key,omitempty"`
	Position string `json:"position,omitempty" doc:"The transaction is the one after it."`
	Cause    string `json:"cause" doc:"Why it stopped the stream."`
}

// Skip passes the order to the one stream that it fits.
func (p *Pipeline) Skip(order Skipping) (Skipped, error) {
	if strings.TrimSpace(order.Reason) == "" {
		return Skipped{}, job.Refuse(job.ErrInvalid, "reason is empty: say why this is skipped, for whoever reads the reject")
	}
	streams, err := p.named(order.Source)
	if err != nil {
		return Skipped{}, err
	}
	fitting := slices.DeleteFunc(slices.Clone(streams), func(s *Stream) bool {
		_, ok := errors.AsType[skippable](s.progress.failure())
		return !ok
	})
	if len(fitting) > 1 {
		return Skipped{}, job.Refuse(job.ErrInvalid, "the sources %s are each stopped: name one as source", namesOf(fitting))
	}
	for _, s := range fitting {
		if f := s.Skip(order.Reason); f != nil {
			return Skipped{p.Name, s.Name(), f.Table, f.Key, cmp.Or(f.Position, s.progress.position().String()), f.Cause.Error()}, nil //nolint:nilerr // the fault is the answer
		}
	}
	var why []string
	for _, s := range streams {
		why = append(why, s.unskippable())
	}
	return Skipped{}, job.Refuse(job.ErrConflict, "there is nothing to skip: %s", strings.Join(why, "\n"))
}

func (s *Stream) unskippable() string {
	switch status := s.Status(); status.State {
	case Stopped:
		// Its cure names `freedoor recover` where that helps.
		return fmt.Sprintf("%s is stopped, but not at one transaction or request: %s", s.name, status.Error)
	case Retrying:
		return fmt.Sprintf("%s is retrying, and goes on by itself once this has passed: %s", s.name, status.Error)
	default:
		return fmt.Sprintf("%s is %s", s.name, status.State)
	}
}

// named returns the stream of a source or, given no name, all.
func (p *Pipeline) named(source string) ([]*Stream, error) {
	if source == "" {
		return p.streams, nil
	}
	if i := slices.IndexFunc(p.streams, func(s *Stream) bool { return strings.EqualFold(s.Name(), source) }); i >= 0 {
		return p.streams[i : i+1], nil
	}
	return nil, job.Refuse(job.ErrInvalid, "pipeline %s has no source %.64q; it has %s", p.Name, source, namesOf(p.streams))
}

func namesOf(streams []*Stream) string {
	names := make([]string, len(streams))
	for i, s := range streams {
		names[i] = s.Name()
	}
	return strings.Join(names, ", ")
}
