package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/state"
)

// This file picks the stream that a user's order is for.

// Skipping is the order to go on without what has stopped a stream.
type Skipping struct {
	Reason string `json:"reason,omitempty" maxLength:"500" doc:"Why, for the record. Only a dry run may leave it out."`
	Source string `json:"source,omitempty" doc:"May be left out if only one source is stopped at something that can be skipped."`
	DryRun bool   `json:"dry_run,omitempty" doc:"Only count the rows that would be left out."`
}

// Skipped is what a stream goes on without.
type Skipped struct {
	Pipeline string `json:"pipeline"`
	Source   string `json:"source"`
	Table    string `json:"table,omitempty"`
	Key      string `json:"key,omitempty"`
	Position string `json:"position,omitempty" doc:"The transaction is the one after it."`
	Cause    string `json:"cause" doc:"Why it stopped the stream. This, table and key tell of the first row only."`
	// Tables is empty if the counts are not known.
	Tables []state.SkippedTable `json:"tables,omitempty" doc:"All that is left out. It is absent if that could not be counted within 10 s."`
}

// skipPatience is how long a skip waits to count what it leaves out.
const skipPatience = 10 * time.Second

// Skip passes the order to the one stream that it fits.
func (p *Pipeline) Skip(ctx context.Context, order Skipping) (Skipped, error) {
	if strings.TrimSpace(order.Reason) == "" && !order.DryRun {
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
	ctx, cancel := context.WithTimeout(ctx, skipPatience)
	defer cancel()
	for _, s := range fitting {
		stop, stopped := errors.AsType[skippable](s.progress.failure())
		if !stopped {
			continue
		}
		skipped := Skipped{Pipeline: p.Name, Source: s.Name(), Table: stop.Table, Key: stop.Key, Cause: stop.Cause.Error()}
		skipped.Position = cmp.Or(stop.Position, s.progress.position().String())
		if order.DryRun {
			skipped.Tables = s.trySkip(ctx, stop)
		} else {
			skipped.Tables, err = s.skip(ctx, stop, order.Reason)
		}
		return skipped, err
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
