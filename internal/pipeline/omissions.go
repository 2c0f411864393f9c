package pipeline

import (
	"context"
	"fmt"

	"github.com/freedoor/freedoor/internal/binlog"
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
)

// omit deals with the changes that an event lacks: it stops, or records them.
func (a *applier) omit(ctx context.Context, e binlog.Event) error {
	for _, f := range e.Faults {
		reject, err := a.judgeHere(f.Cause)
		if m, routed := a.door.Table(f.Table); err == nil && routed {
			if err = a.door.Void(ctx, f.Table); err == nil {
				err = a.resync(ctx, job.Resync{Cause: "a change that was not applied"}, sink.Doubt{Mapping: m, Extra: true})
			}
		}
		if err == nil {
			err = a.refreshAll(ctx, a.lending.borrowers[f.Table])
		}
		if err != nil {
			return err
		}
		a.rejects = append(a.rejects, reject)
	}
	if o := e.Omission; o != nil {
		reject := retl.Reject{Reason: retl.RowsNotLogged, Message: notLogged(a.at.Position, o.SQL)}
		if o.SQL == "" {
			reject.Table, reject.Message = o.Through.String(), fmt.Sprintf("changes to %s are logged as statements; it is not copied, but if it is a view, "+
				"or has a trigger, that writes to a table which is, the target misses that. Cure: use binlog_format=ROW, and `freedoor verify --repair`", o.Through)
		}
		a.log.Warn(reject.Message)
		a.rejects = append(a.rejects, reject)
	}
	return nil
}

// excuse is the sink.Excuse of the stream's own transactions.
func (a *applier) excuse(c change.Change, refusal *fault.Fault) error {
	reject, err := a.judgeHere(refusal)
	if err == nil {
		a.rejects = append(a.rejects, retl.RowRejects(reject, c)...)
		a.excused++
	} else if a.trial.count(a.skips.trial.Load(), err, c.Table.Name.String(), len(retl.RowRejects(reject, c))) {
		return nil
	}
	return err
}

// judgeHere judges a fault of the batch. An order to skip is for one transaction, so it does not count for several.
func (a *applier) judgeHere(refusal *fault.Fault) (retl.Reject, error) {
	placed := *refusal
	placed.Position = a.progress.position().String()
	if a.several {
		return a.judge("", &placed)
	}
	return a.judge(placed.Position, &placed)
}
