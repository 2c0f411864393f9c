package doctor

import (
	"context"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/state"
)

// directed returns the pipelines as their cutovers make them run. It leaves out those that copy nothing now.
func directed(ctx context.Context, report *Report, store *server, configured []config.Pipeline) []config.Pipeline {
	if store == nil {
		return configured
	}
	stored, _ := state.ReadCutovers(ctx, store.db) // A state that lacks the table has no cutover.
	var running []config.Pipeline
	for _, p := range configured {
		j, err := journal.Of(p, stored)
		if err == nil && !j.Copies() {
			continue
		}
		if err == nil {
			p, err = j.Direct(p)
		}
		if err != nil {
			report.about("pipeline " + p.Name).failed(err)
			continue
		}
		running = append(running, p)
	}
	return running
}
