package cutover

import (
	"context"

	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
)

// sides are the servers of a switch. old has one for each of the pipeline's streams.
type sides struct {
	old []*server
	new *server
}

// connectSides returns sides to close, even with an error. They have nil for a server that was not reached.
func connectSides(ctx context.Context, p *pipeline.Pipeline) (*sides, error) {
	s := &sides{old: make([]*server, len(p.Streams()))}
	var failure error
	for i, stream := range p.Streams() {
		at, err := stream.Following()
		if err == nil {
			s.old[i], err = connect(ctx, at)
		}
		if err != nil {
			failure = err
		}
	}
	if !p.To.IsMySQL() {
		return s, failure
	}
	var err error
	s.new, err = connect(ctx, p.To.Endpoint)
	if err != nil {
		return s, err
	}
	return s, failure
}

func (s *sides) own(ctx context.Context, p *pipeline.Pipeline) error {
	j := p.Journal()
	for i, old := range j.Next.From {
		if err := s.old[i].own(ctx, p, j, roleOf(j.Live(), old.Server)); err != nil {
			return err
		}
	}
	return s.new.own(ctx, p, j, roleOf(j.Live().Other(), j.Next.To.Server))
}

func (s *sides) close() {
	for _, old := range s.old {
		old.close()
	}
	s.new.close()
}

// roleOf names a server in its locks.
func roleOf(side journal.Side, named journal.Server) string { return string(side) + " " + named.Name }
