package lookup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
)

// A range of keys is always in ascending order, so it means the same on every server, and after any ALTER of an
// index. An index such as (t, n DESC) finds the rows of a range, but it cannot give them in that order: to find
// the first ten, the server would sort them all. This file finds them with one direction at a time.

// directions describes an index that has both ascending and descending columns.
type directions struct {
	// descending has an entry for each of the key's columns.
	descending []bool
	// leader is the index's first column. That is the key's first, or else a merged table's shard column.
	leader indexPart
}

// knownDirections are read when they are first needed. Stale ones cost only time.
type knownDirections struct {
	mu    sync.Mutex
	read  bool
	mixed *directions
}

// directions returns nil if the server can give the keys in their order.
func (t *Table) directions(ctx context.Context, q sqlx.QueryerContext) (*directions, error) {
	if len(t.stored.Key) < 2 || t.stored.Legacy {
		return nil, nil
	}
	t.known.mu.Lock()
	defer t.known.mu.Unlock()
	if t.known.read {
		return t.known.mixed, nil
	}
	const query = "SELECT index_name AS index_name, column_name AS name," +
		" COALESCE(collation, '') = 'D' AS descending, @@version LIKE '%MariaDB%' AS is_mariadb" +
		" FROM information_schema.statistics WHERE table_schema = ? AND table_name = ? AND non_unique = 0" +
		" AND column_name IS NOT NULL AND nullable = '' AND (index_name = 'PRIMARY' OR ?)" +
		" ORDER BY index_name, seq_in_index"
	var parts []indexPart
	name := t.stored.Name
	if err := sqlx.SelectContext(ctx, q, &parts, query, name.Schema, name.Name, t.stored.NoPrimary); err != nil {
		return nil, err
	}
	t.known.read = true
	t.known.mixed = directionsOf(t.as.KeyColumns(), parts)
	return t.known.mixed, nil
}

type indexPart struct {
	Index      string `db:"index_name"`
	Column     string `db:"name"`
	Descending bool   `db:"descending"`
	MariaDB    bool   `db:"is_mariadb"`
}

// directionsOf goes by the first index that has the key's columns, one after another.
func directionsOf(key []change.Column, parts []indexPart) *directions {
	for at := 0; at+len(key) <= len(parts); at++ {
		ofIndex := func(p indexPart) bool { return p.Index == parts[at].Index }
		same := func(c change.Column, p indexPart) bool { return ofIndex(p) && strings.EqualFold(p.Column, c.Name) }
		if !slices.EqualFunc(key, parts[at:at+len(key)], same) {
			continue
		}
		found := &directions{leader: parts[slices.IndexFunc(parts, ofIndex)]}
		for _, p := range parts[at : at+len(key)] {
			found.descending = append(found.descending, p.Descending)
		}
		if slices.Contains(found.descending, !found.leader.Descending) {
			return found
		}
		return nil
	}
	return nil
}

// run is the neighbouring columns of a key, from and up to two places, that have one direction.
type run struct{ from, to int }

func (d directions) runs() (runs []run) {
	for i, descending := range d.descending {
		if i == 0 || descending != d.descending[i-1] {
			runs = append(runs, run{from: i})
		}
		runs[len(runs)-1].to = i + 1
	}
	return runs
}

// mixedWalk finds keys by an index with both directions.
type mixedWalk struct {
	table      *Table
	q          sqlx.QueryerContext
	directions directions
	// limit is a condition that every key must meet.
	limit string
	// fromEnd counts from the highest key. It is only for a walk without bounds.
	fromEnd bool
}

// stretch is the keys that one scan has read.
type stretch struct {
	last change.Key
	rows int
	// inGroup counts the last rows, which are alike up to the end of the run by which they were read.
	inGroup int
}

// nth returns the key that is the nth above after, or nil if there are fewer. Those above it are, in this order:
// the keys that differ from it only in the last run, then those that differ from the run before on, and so on.
func (w mixedWalk) nth(ctx context.Context, after *[]byte, n int) (*[]byte, error) {
	runs := w.directions.runs()
	at := len(runs) - 1
	if after == nil {
		at = 0
	}
	for ; at >= 0; at-- {
		condition := "TRUE"
		if after != nil {
			condition = w.table.Above(change.Key(*after), runs[at].from, runs[at].to)
		}
		read, err := w.scan(ctx, condition, runs[at], n)
		if err != nil {
			return nil, err
		}
		if read.rows == n {
			return w.settle(ctx, read, runs[at+1:])
		}
		n -= read.rows
	}
	return nil, nil
}

// settle returns the key at which a stretch would have ended in the wanted order. The scan has entered its last
// group from the wrong end, so as many of that group's keys are read from the other.
func (w mixedWalk) settle(ctx context.Context, read stretch, later []run) (*[]byte, error) {
	for _, r := range later {
		group, err := w.scan(ctx, w.table.Alike(read.last, r.from), r, read.inGroup)
		if err != nil {
			return nil, err
		}
		if group.rows == 0 { // it has just been deleted
			break
		}
		read = group
	}
	return read.last.Bound(), nil
}

// along returns the FROM and ORDER BY that read along the index, in the direction that gives a run the wanted order.
func (w mixedWalk) along(condition string, by run) string {
	backward := w.directions.descending[by.from] != w.fromEnd
	descending := make([]bool, len(w.directions.descending))
	for i := range descending {
		descending[i] = w.directions.descending[i] != backward
	}
	from, order := w.table.From(condition+" AND "+w.limit), w.table.OrderBy(descending)
	if !backward || w.fromEnd || w.directions.leader.MariaDB {
		return from + " ORDER BY " + order
	}
	// MySQL reads a range of such an index backward only if the order names no column of the other direction. The
	// term that is never true keeps it from taking the leader for a constant, which would end that order. The other
	// columns then follow the index without being asked to. If they did not, only the size of the step would suffer.
	leader, leaderOrder := change.QuoteName(w.directions.leader.Column), " DESC"
	if w.directions.leader.Descending {
		leaderOrder = " ASC"
	}
	return from + " OR " + leader + " <=> NULL ORDER BY " + leader + leaderOrder
}

// scan reads up to n keys.
func (w mixedWalk) scan(ctx context.Context, condition string, by run, n int) (read stretch, err error) {
	query := fmt.Sprintf("SELECT %s%s LIMIT %d", w.table.KeyList(), w.along(condition, by), n)
	var last change.Row
	err = sqlvalue.Scan(ctx, w.q, query, func(row change.Row) bool {
		// A group whose text is spelled in several ways counts as smaller, and so only shortens the step.
		if last != nil && !slices.Equal(last[:by.to], row[:by.to]) {
			read.inGroup = 0
		}
		last = row
		read.inGroup++
		read.rows++
		return true
	})
	if last != nil {
		read.last = KeyOf(last)
	}
	return read, err
}
