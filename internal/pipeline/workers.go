package pipeline

import (
	"context"

	"github.com/freedoor/freedoor/retl"
)

const (
	// defaultWorkers is the ceiling that a pipeline's streams share, unless the user gives max_workers.
	defaultWorkers = 16
	// connectionsPerWorker is how many connections a target must allow for each of those.
	connectionsPerWorker = 8
)

// workerCeiling returns the most workers that each of the pipeline's streams may have.
func (p *Pipeline) workerCeiling() int {
	if p.MaxWorkers > 0 {
		return p.MaxWorkers
	}
	return max(defaultWorkers/len(p.From), retl.FirstWorkers)
}

// allowedWorkers lowers the default ceiling for a target that allows few connections, which others need too.
func (s *session) allowedWorkers(ctx context.Context) (int, error) {
	p := s.stream.pipeline
	if p.MaxWorkers > 0 {
		return p.MaxWorkers, nil
	}
	var connections int
	const query = "SELECT IF(@@max_user_connections > 0, @@max_user_connections, @@max_connections)"
	err := s.target.CheckpointDB.GetContext(ctx, &connections, query)
	allowed := max(connections/connectionsPerWorker, retl.FirstWorkers)
	return min(p.workerCeiling(), allowed), err
}

// workers returns how many large look-ups the stream may now run at once, or 0 between sessions.
func (s *Stream) workers() int {
	live := s.health.present()
	if live == nil {
		return 0
	}
	return live.door.Workers()
}
