package pipeline

import (
	"testing"

	"github.com/freedoor/freedoor/internal/config"
)

func TestWorkersLeaveConnectionsToOthers(t *testing.T) {
	for _, c := range []struct{ maxWorkers, sources, connections, want int }{
		{maxWorkers: 0, sources: 1, connections: 151, want: 16},
		{maxWorkers: 0, sources: 1, connections: 20, want: 4},
		{maxWorkers: 0, sources: 8, connections: 1000, want: 4},
		{maxWorkers: 1, sources: 1, connections: 20, want: 1},
		{maxWorkers: 64, sources: 1, connections: 151, want: 64},
		{maxWorkers: 64, sources: 1, connections: 40, want: 20},
		{maxWorkers: 64, sources: 3, connections: 151, want: 25},
	} {
		p := Pipeline{Pipeline: config.Pipeline{MaxWorkers: c.maxWorkers, From: make([]config.Source, c.sources)}}
		if got := p.workersWithin(c.connections); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
