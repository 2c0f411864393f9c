package apply

import (
	"context"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/internal/source/cascade"
)

// observer shows each event of a batch to the door and to the stages, in order, and gathers the changes that are for
// the target.
type observer struct {
	stage      Stage
	door       Door
	checkLoops func(ctx context.Context, logged time.Time) error
	position   *position
	writer     *writer

	schema    *schemaChanges
	omissions *omissions
	cascades  *cascades
	joins     *lookupJoins
	twoWay    *twoWay

	// live has the changes of the batch that wait to be written.
	live []change.Change
	// uncommitted counts the live changes since the last end of a batch of whole transactions.
	uncommitted uncommitted
	// commitTime is that of the last transaction that was read, or zero.
	commitTime change.CommitTime
}

func newObserver(p parts) *observer {
	joins := newLookupJoins(p)
	twoWay := newTwoWay(p)
	return &observer{
		stage:       p.session.Stage,
		door:        p.session.Door,
		checkLoops:  p.session.CheckLoops,
		position:    p.position,
		writer:      p.writer,
		schema:      newSchemaChanges(p, joins, twoWay),
		omissions:   newOmissions(p, joins),
		cascades:    newCascades(p, joins),
		joins:       joins,
		twoWay:      twoWay,
		uncommitted: uncommitted{},
	}
}

// observeBatch returns the changes that are yet to be written. A cascade writes those before it at once.
func (o *observer) observeBatch(ctx context.Context, batch []binlog.Event) ([]change.Change, error) {
	o.omissions.beginBatch()
	o.cascades.beginBatch()
	for _, e := range batch {
		if err := o.observe(ctx, e); err != nil {
			return nil, err
		}
	}
	live := o.live
	o.live = nil
	return live, o.joins.refreshChanged(ctx)
}

// observe shows one event to the door and the stages, and adds its changes to those that wait to be written.
func (o *observer) observe(ctx context.Context, e binlog.Event) error {
	o.commitTime = max(o.commitTime, e.At)
	if e.FeedsChanged {
		if err := o.checkLoops(ctx, e.Time); err != nil {
			return err
		}
	}
	if e.Mark != "" {
		o.stage.Mark(e.Mark)
	}
	for _, table := range e.RestartedIDs {
		if err := o.stage.RestartIDs(ctx, table, e.At); err != nil {
			return err
		}
	}
	if e.Schema != nil {
		if err := o.schema.apply(ctx, e); err != nil {
			return err
		}
	}
	if err := o.omissions.handle(ctx, e); err != nil {
		return err
	}
	if err := o.cascades.resyncUnread(ctx, e.Stale); err != nil {
		return err
	}
	if err := o.observeChanges(ctx, e); err != nil {
		return err
	}
	if !o.twoWay.inEcho() {
		o.uncommitted.count(e.Changes, e.Time)
	}
	if e.End != nil {
		o.position.advance(*e.End, e.Own)
		o.twoWay.endTransaction()
	}
	return nil
}

// observeChanges stops after each change that cascades, to repeat that cascade.
func (o *observer) observeChanges(ctx context.Context, e binlog.Event) error {
	rest := e.Changes
	for len(rest) > 0 {
		var plain, parents []change.Change
		plain, parents, rest = cascade.Next(rest)
		if err := o.collect(ctx, plain); err != nil {
			return err
		}
		if len(parents) == 0 {
			break
		}
		if err := o.cascade(ctx, e.Links, parents); err != nil {
			return err
		}
	}
	return nil
}

// cascade takes changes to parent rows, and does to the target's children what the source did to its own.
func (o *observer) cascade(ctx context.Context, links cascade.Graph, parents []change.Change) error {
	table := parents[0].Table.Name
	if copies(o.door, table) || o.joins.isLookupTable(table) {
		if err := o.collect(ctx, parents); err != nil {
			return err
		}
	}
	if err := o.cascades.Resync(ctx, o.twoWay.tablesToResync(links, parents[0]), false); err != nil {
		return err
	}
	if o.twoWay.inEcho() {
		// The target has done its own cascade. Only the look-ups must hear of it.
		return voidAll(ctx, o.stage, links.Below(table))
	}
	// A cascade must find the target as the source was at that moment, so all before it is written first.
	if err := o.writer.write(ctx, o.live); err != nil {
		return err
	}
	o.live = nil
	return o.cascades.follow(ctx, links, parents)
}

// collect shows changes to the door, and adds those that are for the target to o.live. The door must see a change
// that came from the target too, because the rows that it looks up have had that change.
func (o *observer) collect(ctx context.Context, changes []change.Change) error {
	first := len(o.live)
	live, err := o.stage.Observe(ctx, o.live, changes)
	if err != nil {
		return err
	}
	o.live = live
	// Only these two stages make the follower decode tables that are not copied.
	if o.joins != nil || o.twoWay != nil {
		o.joins.note(live[first:])
		o.keepForTarget(first)
	}
	return nil
}

// keepForTarget removes, from o.live[first:], the changes that the target is not to get.
func (o *observer) keepForTarget(first int) {
	kept := o.live[:first]
	var table *change.Table
	var copied bool
	for _, c := range o.live[first:] {
		if c.Table != table {
			table = c.Table
			copied = copies(o.door, table.Name)
		}
		o.twoWay.note(c)
		if copied && !o.twoWay.inEcho() || o.twoWay.isNoteForTarget(c) {
			kept = append(kept, c)
		}
	}
	o.live = kept
}

func copies(door Door, table change.TableName) bool {
	_, routed := door.Table(table)
	return routed
}

func voidAll(ctx context.Context, stage Stage, tables []change.TableName) error {
	for _, table := range tables {
		if err := stage.Void(ctx, table); err != nil {
			return err
		}
	}
	return nil
}
