package alert

import (
	"context"
	"fmt"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/state"
)

// cutover is the kind of notice that tells the application to switch. It has no end.
const cutover = "cutover"

// TellSwitched sends a hook a pipeline's last switch. The application is waiting, so this passes no queue.
func TellSwitched(ctx context.Context, label string, hook config.Hook, pipeline string, j journal.Journal) error {
	const format = "Pipeline %s has been cut over. Switch the application to its %s, %s."
	switched := state.Alert{
		ID:      int64(j.Switches),
		Topic:   state.Topic{Pipeline: pipeline, Kind: cutover, Subject: string(j.Live())},
		Message: fmt.Sprintf(format, pipeline, j.Live(), j.Last.To.Address),
		Began:   j.Last.At,
	}
	return send(ctx, label, hook, noticesOf(switched))
}

// checkFence has an alert while the side that a cutover has left takes writes again.
func (w *pipelineWatch) checkFence(f findings) {
	name, j := w.pipeline.Name, w.pipeline.Journal()
	t := state.Topic{Pipeline: name, Kind: fenceOpen}
	switch {
	case j.Finished:
		f.resolved[t] = name + ": the fence is no longer watched."
	case j.Breach == "":
		f.resolved[t] = name + ": the fence holds again."
	default:
		f.firing[t] = name + ": " + j.Breach
	}
}
