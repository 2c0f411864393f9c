package pipeline

import (
	"maps"
	"sync"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/retl"
)

// Tally counts the rows of one source table that a stream has put on its target
// in this process, by their origin.
type Tally struct {
	// Live are changes from the binlog, before they are merged. Requested rows
	// were asked for by a person, a program or the stream itself.
	Live, Requested, Backfilled, Repaired int64
	// Conflicts are changes of a two-way pair that met a write of the target's own.
	Conflicts int64
	// LastChange is when the source logged the last of Live, or zero.
	LastChange time.Time
}

// Tallies returns a tally for each table that has had a row.
func (s *Stream) Tallies() map[change.TableName]Tally {
	s.tallies.mu.Lock()
	defer s.tallies.mu.Unlock()
	return maps.Clone(s.tallies.byTable)
}

type tallies struct {
	mu      sync.Mutex
	byTable map[change.TableName]Tally
}

func (t *tallies) edit(table change.TableName, edit func(*Tally)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byTable == nil {
		t.byTable = map[change.TableName]Tally{}
	}
	tally := t.byTable[table]
	edit(&tally)
	t.byTable[table] = tally
}

func (t *tallies) forget(table change.TableName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byTable, table)
}

// lookedUp counts rows that are durable on the target.
func (t *tallies) lookedUp(table change.TableName, purpose retl.Purpose, rows int) {
	t.edit(table, func(tally *Tally) {
		switch purpose {
		case retl.Copy:
			tally.Backfilled += int64(rows)
		case retl.Repair:
			tally.Repaired += int64(rows)
		default:
			tally.Requested += int64(rows)
		}
	})
}

func (t *tallies) conflicted(table change.TableName) {
	t.edit(table, func(tally *Tally) { tally.Conflicts++ })
}

// uncommitted is the live changes of the target's open transaction.
type uncommitted map[change.TableName]Tally

func (u uncommitted) count(changes []change.Change, logged time.Time) {
	for len(changes) > 0 {
		table, run := changes[0].Table, 1
		for run < len(changes) && changes[run].Table == table {
			run++
		}
		u[table.Name] = Tally{Live: u[table.Name].Live + int64(run), LastChange: logged}
		changes = changes[run:]
	}
}

// committed leaves out our own tables, and parents that are read only for their cascades.
func (t *tallies) committed(u uncommitted, door *retl.Door) {
	for table, more := range u {
		if _, routed := door.Table(table); routed {
			t.edit(table, func(tally *Tally) { tally.Live, tally.LastChange = tally.Live+more.Live, more.LastChange })
		}
	}
	clear(u)
}
