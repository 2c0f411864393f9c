package pipeline

import (
	"context"

	"github.com/freedoor/freedoor/retl"
)

const (
	// defaultWorkers is the ceiling that a pipeline's streams share, unless the user gives max_workers.
	defaultWorkers = 16
	// A target must allow so many connections for each of the default's workers, and for each of the user's.
	connectionsPerDefaultWorker, connectionsPerWorker = 8, 2
)

// workerCeiling returns the most workers that each of the pipeline's streams may have.
func (p *Pipeline) workerCeiling() int {
	if p.MaxWorkers > 0 {
		return p.MaxWorkers
	}
	return max(defaultWorkers/len(p.From), retl.FirstWorkers)
}

// workersWithin lowers the ceiling for a target that allows few connections, which others need too.
func (p *Pipeline) workersWithin(connections int) int {
	allowed := connections / connectionsPerDefaultWorker
	if p.MaxWorkers > 0 {
		allowed = connections / connectionsPerWorker / len(p.From)
	}
	return min(p.workerCeiling(), max(allowed, retl.FirstWorkers))
}

// allowedWorkers returns the session's ceiling.
func (s *session) allowedWorkers(ctx context.Context) (int, error) {
	var connections int
	const query = "SELECT LEAST(@@max_connections, IF(@@max_user_connections > 0, @@max_user_connections, ~0))"
	err := s.target.CheckpointDB.GetContext(ctx, &connections, query)
	return s.stream.pipeline.workersWithin(connections), err
}

// workers returns how many large look-ups the stream may now run at once, or 0 between sessions.
func (s *Stream) workers() int {
	live := s.health.present()
	if live == nil {
		return 0
	}
	return live.door.Workers()
}
