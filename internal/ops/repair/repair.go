// Package repair mends what `freedoor compare` has found, in one of three ways: by writing to the target or to a
// script, both through package mend (direct.go), or by requests to the source's free door (door.go).
//
// Nothing is written until the comparison has ended, since max_deletes is about all its extra rows. Meanwhile the keys
// wait in a file (spool.go). Start at Open, and then read Repair.Run.
package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/comparison"
	"github.com/freedoor/freedoor/internal/job/lag"
	"github.com/freedoor/freedoor/internal/job/verify"
	"github.com/freedoor/freedoor/internal/sink/mysql/mend"
	"github.com/freedoor/freedoor/internal/wait"
)

// recheckPause is the time between two checks of rows that another tool is to mend.
const recheckPause = 250 * time.Millisecond

var (
	errStillDiffers = errors.New("they were not found equal afterwards. Cure: see what else writes them")
	errNotServed    = errors.New("their requests are in retl.retl_buffer, and nothing has served them in time." +
		" Cure: see that Otter or freedoor runs and reads that table, and compare again")
	errNoTable = errors.New("the target lacks the table. Cure: create it, and run this again")

	errUnseenShard = errors.New("those that are extra may belong to a shard which the source's user cannot see." +
		" Cure: grant SELECT on all shards' schemas")
	errInterrupted = errors.New("the mending was interrupted. Rows that were written stay so, and no script is kept:" +
		" run it again for the rest")
)

// Options is how to mend. With neither ViaDoor nor Script, rows are written to the target.
type Options struct {
	ViaDoor bool
	// Script is the path of a file to write.
	Script     string
	MaxDeletes int64
	// IgnoreReplicas is described at mend.Server.
	IgnoreReplicas bool
}

// way is one of the three ways to mend.
type way interface {
	// send returns what is left of each group. Only extra rows may be deleted.
	send(ctx context.Context, groups []group, extra bool) ([]mend.Left, error)
	// finish follows the last send, unless anything has failed. It returns what the user should know.
	finish() (warnings []string, err error)
	close()
}

// group is differences in one table.
type group struct {
	table *lag.Table
	found []difference
}

func (g group) keys() []change.Key {
	keys := make([]change.Key, len(g.found))
	for i, d := range g.found {
		keys[i] = d.Key
	}
	return keys
}

// Repair belongs to one comparison.
type Repair struct {
	comparison *comparison.Comparison
	options    Options
	way        way
	spool      *spool
	// indexes has each shard's place in the comparison's tables, by its name.
	indexes map[string]int
	// evidence has the comparison's differences, by evidenceName.
	evidence map[string]*job.Difference
	// reasons has, by such a place, why the first of its rows was left.
	reasons map[int]error
}

// Open comes before the comparison runs, so that a refusal comes early. The caller closes the result.
func Open(ctx context.Context, c *comparison.Comparison, o Options) (_ *Repair, err error) {
	r := &Repair{comparison: c, options: o, indexes: map[string]int{}, reasons: map[int]error{}}
	for i, t := range c.Tables {
		r.indexes[t.Mapping.Shard] = i
	}
	switch {
	case o.ViaDoor:
		r.way, err = openDoor(ctx, c)
	case o.Script != "":
		r.way, err = openScript(ctx, c, o)
	default:
		r.way, err = openDirect(ctx, c, o)
	}
	if err != nil {
		return nil, err
	}
	r.spool, err = newSpool()
	if err != nil {
		r.way.close()
		return nil, err
	}
	c.Confirmed = r.note
	return r, nil
}

// Close removes a script that has not been finished.
func (r *Repair) Close() {
	r.spool.close()
	r.way.close()
}

func (r *Repair) note(_ context.Context, o lag.Outcome) error {
	m := o.Table.Shards[o.Shard].Mapping
	if o.Undecided || m.Source.Keyless() {
		return nil
	}
	kind := job.Changed
	switch {
	case o.Mismatch.Missing:
		kind = job.Missing
	case o.Mismatch.Extra:
		kind = job.Extra
	}
	if kind == job.Extra && m.SharesKeys() && r.comparison.MayLackTables {
		r.reasons[r.indexes[m.Shard]] = errUnseenShard
		return nil
	}
	return r.spool.add(o.Table, difference{Index: r.indexes[m.Shard], Kind: kind, Key: o.Mismatch.Key})
}

// Run follows a comparison that has succeeded. It adds its outcome to the comparison's job.
func (r *Repair) Run(ctx context.Context) error {
	c := r.comparison
	c.Job.State = job.Running
	c.Job.Request.Repair = r.options.Script == ""
	c.Publish()
	r.evidence = map[string]*job.Difference{}
	for i, d := range c.Differences {
		r.evidence[evidenceName(d.Source, d.Table, d.Key)] = &c.Differences[i]
	}
	err := r.mendAll(ctx)
	r.noteReasons()
	c.Job.State = job.Done
	switch {
	case err != nil && ctx.Err() != nil:
		c.Job.State, err = job.Cancelled, errInterrupted
	case err != nil:
		c.Job.State, c.Job.Error = job.Failed, err.Error()
	}
	c.Job.FinishedAt = new(time.Now().UTC())
	c.Publish()
	*c.Job = c.Progress()
	return err
}

func (r *Repair) mendAll(ctx context.Context) error {
	j := r.comparison.Job
	extra, limit := r.spool.extra, r.options.MaxDeletes
	// Deletes go first, since an extra row may hold a unique value that another row needs.
	if extra > limit {
		const format = "%s extra and max_deletes is %d, so none is deleted." +
			" Cure: if the source is right, run it again with --max-deletes %d"
		rows := fault.Count(extra, "row is", "rows are")
		j.Warnings = append(j.Warnings, fmt.Sprintf(format, rows, limit, extra))
	} else if err := r.pass(ctx, true); err != nil {
		return err
	}
	if err := r.pass(ctx, false); err != nil {
		return err
	}
	warnings, err := r.way.finish()
	j.Warnings = append(j.Warnings, warnings...)
	return err
}

// pass mends the extra rows, or all the others.
func (r *Repair) pass(ctx context.Context, extra bool) error {
	pacer := r.comparison.Pacer
	return r.spool.each(extra, pacer.Step(), func(groups []group) error {
		if err := pacer.Wait(ctx, r.comparison.Paced()...); err != nil {
			return err
		}
		lefts, err := r.way.send(ctx, groups, extra)
		if err != nil {
			return err
		}
		for i := range groups {
			pacer.Took(len(groups[i].found))
			groups[i].found = slices.DeleteFunc(groups[i].found, func(d difference) bool {
				r.reasons[d.Index] = cmp.Or(r.reasons[d.Index], lefts[i][d.Key])
				return lefts[i][d.Key] != nil
			})
		}
		if r.options.Script != "" {
			return nil
		}
		return r.awaitEqual(ctx, groups)
	})
}

// awaitEqual checks rows again. The door's tool mends them when it comes to them, so it gets time for that.
func (r *Repair) awaitEqual(ctx context.Context, groups []group) error {
	why := errStillDiffers
	var patience time.Duration
	if r.options.ViaDoor {
		why, patience = errNotServed, r.comparison.Wait()
	}
	for progressed := time.Now(); ; {
		mended, left, err := r.recheck(ctx, groups)
		if err != nil || left == 0 {
			return err
		}
		if mended > 0 {
			progressed = time.Now()
		}
		if time.Since(progressed) >= patience {
			break
		}
		done := r.comparison.Pacer.Explain("the tool that serves the door has yet to mend rows")
		err = wait.Sleep(ctx, recheckPause)
		done()
		if err != nil {
			return err
		}
	}
	for _, g := range groups {
		for _, d := range g.found {
			r.reasons[d.Index] = cmp.Or(r.reasons[d.Index], why)
		}
	}
	return nil
}

// recheck takes the rows that are equal now out of the groups, and counts them as repaired.
func (r *Repair) recheck(ctx context.Context, groups []group) (mended, left int, _ error) {
	var suspects []lag.Suspects
	unequal := map[*lag.Table]map[change.Key]bool{}
	for _, g := range groups {
		if len(g.found) > 0 {
			suspects = append(suspects, lag.Suspects{Table: g.table, Keys: g.keys()})
			unequal[g.table] = map[change.Key]bool{}
		}
	}
	err := r.comparison.Judge.Confirm(ctx, suspects, func(o lag.Outcome) error {
		unequal[o.Table][o.Mismatch.Key] = true
		return nil
	})
	if err != nil {
		return 0, 0, err
	}
	for i, g := range groups {
		groups[i].found = slices.DeleteFunc(g.found, func(d difference) bool {
			if unequal[g.table][d.Key] {
				left++
				return false
			}
			r.countRepaired(d)
			mended++
			return true
		})
	}
	r.comparison.Publish()
	return mended, left, nil
}

func (r *Repair) countRepaired(d difference) {
	c := r.comparison
	t := &c.Job.Tables[d.Index]
	findings := *t.Findings
	findings.Repaired++
	findings.Left.Add(d.Kind, -1)
	c.Job.SetFindings(t, findings)
	name := evidenceName(t.Source, t.Table, verify.KeyOf(c.Tables[d.Index].Mapping.Source, d.Key))
	if shown := r.evidence[name]; shown != nil {
		shown.Repaired = true
	}
}

func evidenceName(source, table string, key map[string]string) string {
	return fmt.Sprintf("%q %q %q", source, table, key)
}

// noteReasons says of each table why rows of it are left.
func (r *Repair) noteReasons() {
	c := r.comparison
	for i, t := range c.Tables {
		switch findings := c.Job.Tables[i].Findings; {
		case findings.MissingTables > 0:
			r.reasons[i] = errNoTable
		case t.Mapping.Source.Keyless() && findings.Remaining() > 0:
			r.reasons[i] = mend.Check(t.Mapping)
		}
	}
	for _, i := range slices.Sorted(maps.Keys(r.reasons)) {
		if why := r.reasons[i]; why != nil {
			table := c.Job.Tables[i].Table
			text := strings.TrimPrefix(why.Error(), "table "+table+": ")
			c.Job.Warnings = append(c.Job.Warnings, fmt.Sprintf("rows of %s are not mended: %s", table, text))
		}
	}
}
