package cutover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/autoinc"
	"github.com/freedoor/freedoor/internal/mysql/objects"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/source/binlog"
)

// attempt is one try at a switch, from a journal that is at the step Fencing.
type attempt struct {
	pipeline *pipeline.Pipeline
	sides    *sides
	planned  journal.Switch
	maxPause time.Duration
	// definitions are those for which the switch was planned.
	definitions map[*change.Table]bool
	hashColumns []hashColumn
	// newBinlog is nil unless there is to be a way back.
	newBinlog *binlog.Source

	// decisive says that a step has begun by which the switch may have been made.
	decisive bool
	// took has each step with its time, for the log.
	took []string
}

// run is the pause in writes. After an error the caller must recover the switch.
func (a *attempt) run(life context.Context) error {
	limit := a.maxPause
	if a.planned.Fence == journal.NoFence {
		limit += quietPeriod
	}
	ctx, cancel := context.WithTimeout(life, limit)
	defer cancel()
	began := time.Now()
	steps := []struct {
		doing string
		do    func(context.Context) error
	}{
		{"fencing and draining", a.fenceAndDrain},
		{"ending the streams", a.endStreams},
		{"carrying the counters over", a.carryCounters},
		{"comparing the triggers", a.compareTriggers},
		{"creating the triggers", a.createTriggers},
		{"dropping row indexes", a.dropHashColumns},
		{"reading the position", a.readStart},
		{"opening the new side", a.open},
	}
	for _, step := range steps {
		stepBegan := time.Now()
		err := fault.Catch(func() error { return step.do(ctx) })
		a.took = append(a.took, step.doing+" "+time.Since(stepBegan).Round(time.Millisecond).String())
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("--max-pause %s ran out while %s: %w", a.maxPause, step.doing, err)
		}
		if err != nil {
			return fmt.Errorf("while %s: %w", step.doing, err)
		}
	}
	return a.commit(life, time.Since(began))
}

// fenceAndDrain returns once the old servers take no writes, and the new one has all that they took.
func (a *attempt) fenceAndDrain(ctx context.Context) error {
	group, ctx := fault.NewGroup(ctx)
	for i, stream := range a.pipeline.Streams() {
		old, tables := a.sides.old[i], oldNames(a.planned.From[i])
		group.Go(func() error {
			if a.planned.Fence == journal.NoFence || len(tables) == 0 {
				return checkQuiet(ctx, old, stream, tables)
			}
			drain, err := stream.StopAtFence()
			if err != nil {
				return err
			}
			if err := old.fence(ctx, tables); err != nil {
				return err
			}
			return drain(ctx)
		})
	}
	return group.Wait()
}

// endStreams also makes sure that they leave nothing undone, which the old side could no longer supply.
func (a *attempt) endStreams(ctx context.Context) error {
	definitions, err := definitionsOf(ctx, a.pipeline)
	if err != nil {
		return err
	}
	// A new session counts too, since it may have stopped at the RENAME of an earlier attempt.
	if !maps.Equal(definitions, a.definitions) {
		return errors.New("a table was created, altered or dropped, or a stream was restarted. Cure: try again")
	}
	// A request that the door has served may order a resync, so the streams end first.
	a.pipeline.EndStreams()
	left, err := a.pipeline.Store().Cutovers.Outstanding(ctx, a.pipeline.Name)
	switch {
	case err != nil:
		return err
	case left.PreparedXA:
		return errors.New("an XA transaction is prepared. Cure: commit or roll back those that XA RECOVER lists")
	case left.Requests:
		return errors.New("requested rows are yet to be copied. Cure: hold the requests, and run `freedoor wait`")
	case left.Jobs:
		return errors.New("a job has begun. Cure: try again when `freedoor jobs` shows that it has ended")
	case left.Incomplete:
		return errors.New("a table has become incomplete. Cure: see `freedoor status`")
	default:
		return nil
	}
}

func (a *attempt) carryCounters(ctx context.Context) error {
	if a.planned.Fence == journal.NoFence {
		return a.raiseCounters(ctx, func(table change.TableName) change.TableName { return table })
	}
	return a.raiseCounters(ctx, route.Fenced)
}

// raiseCounters keeps the new side from handing out an id that the old one has. A rollback or a delete leaves a
// counter above every row. stored gives the name that a table of the old side has now.
func (a *attempt) raiseCounters(ctx context.Context, stored func(change.TableName) change.TableName) error {
	least := autoinc.Counters{}
	for i, old := range a.planned.From {
		var tables []change.TableName
		for _, m := range old.Moves {
			tables = append(tables, stored(m.From))
		}
		counters, err := autoinc.Read(ctx, a.sides.old[i].reads, tables)
		if err != nil {
			return err
		}
		for k, m := range old.Moves {
			for _, into := range a.mirrorsOf(m.From) {
				least[into] = max(least[into], counters[tables[k]])
			}
		}
	}
	maps.DeleteFunc(least, func(_ change.TableName, next uint64) bool { return next == 0 })
	raise := func() error { return autoinc.Raise(ctx, a.sides.new.changes, least) }
	return a.sides.new.explainWait(ctx, slices.Collect(maps.Keys(least)), raise)
}

// mirrorsOf returns the tables of the new side that have a table's rows, by their present names.
func (a *attempt) mirrorsOf(table change.TableName) (mirrors []change.TableName) {
	to, _ := a.pipeline.Router.Route(table)
	for _, c := range to.Copies() {
		if c.Mode != route.Mirror {
			continue
		}
		for _, shard := range c.Shards() {
			mirrors = append(mirrors, a.sides.new.variables.Stores(shard.Into))
		}
	}
	return mirrors
}

// compareTriggers makes sure that the plan has those that the old side had at the fence. No stream follows them.
func (a *attempt) compareTriggers(ctx context.Context) error {
	same := func(a, b objects.Trigger) bool { return a.Name == b.Name && a.When == b.When && a.Text == b.Text }
	for i, old := range a.planned.From {
		tables := oldNames(old)
		if a.planned.Fence == journal.ByRename {
			tables = fencedNames(tables)
		}
		present, err := objects.ReadTriggers(ctx, a.sides.old[i].reads, tables)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(byName(present), byName(old.Triggers), same) {
			return errors.New("a trigger was created or dropped. Cure: try again")
		}
	}
	return nil
}

func byName(triggers []objects.Trigger) []objects.Trigger {
	compare := func(a, b objects.Trigger) int { return a.FullName().Compare(b.FullName()) }
	return slices.SortedFunc(slices.Values(triggers), compare)
}

func (a *attempt) createTriggers(ctx context.Context) error {
	triggers := a.planned.To.Triggers
	var tables []change.TableName
	for _, trigger := range triggers {
		tables = append(tables, trigger.Table)
	}
	create := func() error { return objects.CreateTriggers(ctx, a.sides.new.changes, triggers) }
	return a.sides.new.explainWait(ctx, tables, create)
}

// readStart comes before the new side is opened, so the way back misses none of its writes.
func (a *attempt) readStart(ctx context.Context) (err error) {
	if a.newBinlog != nil {
		a.planned.To.Start, err = a.newBinlog.Present(ctx)
	}
	return err
}

// open unfences the new side, if an earlier switch has fenced it.
func (a *attempt) open(ctx context.Context) error {
	if !a.planned.To.Fenced {
		return ctx.Err()
	}
	err := a.pipeline.EditJournal(ctx, func(j *journal.Journal) error {
		j.Step = journal.Opening
		j.Next = a.planned
		return nil
	})
	if err != nil {
		return err
	}
	a.decisive = true
	return a.sides.new.unfence(ctx, newNames(a.planned))
}

// commit records that the new side is live.
func (a *attempt) commit(life context.Context, pause time.Duration) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(life), recoveryTimeout)
	defer cancel()
	a.decisive = true
	return a.pipeline.EditJournal(ctx, func(j *journal.Journal) error {
		j.Next = a.planned
		j.Next.Pause = pause
		markSwitched(j)
		return nil
	})
}

// liftFences gives the application the old side back at once, unless the switch may have been made. It needs neither
// the state database nor the new side, either of which may be the trouble. The recovery repeats what fails here.
func (a *attempt) liftFences(life context.Context) {
	if a.decisive || a.planned.Fence == journal.NoFence {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(life), recoveryTimeout)
	defer cancel()
	group, _ := fault.NewGroup(ctx)
	for i, old := range a.planned.From {
		group.Go(func() error { return a.sides.old[i].unfenceRest(ctx, oldNames(old)) })
	}
	_ = group.Wait()
}
