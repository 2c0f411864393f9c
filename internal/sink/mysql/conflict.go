package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/lookup"
	"github.com/freedoor/freedoor/internal/mysqlconn"
	"github.com/freedoor/freedoor/internal/route"
	"github.com/freedoor/freedoor/internal/sqlvalue"
)

// writer queues or runs the statements for some changes.
type writer func(ctx context.Context, changes []change.Change) error

// write tries the changes at once and, if the target refuses them, in halves.
// That ends at the source's own order, in which unique values that swap do not
// meet, or else at the one row at fault.
//
// loading is all the rows being loaded with these, or nil for live changes.
func (t *tx) write(ctx context.Context, changes []change.Change, by writer, loading []change.Change) error {
	if len(changes) == 0 {
		return nil
	}
	refusal, err := t.try(ctx, changes, by)
	if refusal == nil || err != nil {
		return sorted(err)
	}
	if half := len(changes) / 2; half > 0 {
		if err := t.write(ctx, changes[:half], by, loading); err != nil {
			return err
		}
		return t.write(ctx, changes[half:], by, loading)
	}
	c := changes[0]
	p := t.plan(c.Table)
	if conflicts(refusal) && c.After != nil && p.Mode == route.Mirror {
		// Elsewhere it may be another writer's fresh row, which a second try sees, or one that is to be kept.
		if !p.SharesKeys() && !p.Keeps() {
			if err := t.evict(ctx, p, c, loading); errors.Is(err, errGaveWay) {
				return nil
			} else if err != nil {
				return sorted(err)
			}
		}
		if refusal, err = t.try(ctx, changes, by); refusal == nil || err != nil {
			return sorted(err)
		}
		// Some columns alone may make a unique value that the source's row never had. The whole row settles it.
		if key := p.Source.KeyOf(c.After); p.Fields && conflicts(refusal) && c.Before != nil && p.Source.KeyOf(c.Before) == key && !t.Channel.On() {
			t.ask(p, false, key)
			return nil
		}
	}
	return t.refuse(changes, p.refused(c, refusal))
}

// refuse returns nil if every change is excused. A missing grant never is.
func (t *tx) refuse(changes []change.Change, refusal error) error {
	if mysqlconn.Denied(refusal) {
		return refusal
	}
	return t.excuse.Refuse(refusal, changes...)
}

// try leaves no trace of changes that the target refuses.
func (t *tx) try(ctx context.Context, changes []change.Change, by writer) (refusal, err error) {
	asks, conflicts := slices.Clone(t.asks), t.conflicts
	if err := t.savepoint(ctx); err != nil {
		return nil, err
	}
	if err = by(ctx, changes); err == nil {
		err = t.send(ctx)
	}
	if !mysqlconn.Refused(err) && !tooLarge(err) {
		return nil, err
	}
	t.asks, t.conflicts = asks, conflicts
	if undo := t.undo(ctx); undo != nil {
		return nil, errors.Join(err, undo)
	}
	return err, nil
}

const curePacket = "raise max_allowed_packet on the target"

// tooLarge reports whether the driver has kept a packet from the server, which would not take it.
func tooLarge(err error) bool { return errors.Is(err, driver.ErrPktTooLarge) }

// conflicts reports whether a row met another on a unique key. The overflow is
// the guard of an upsert.
func conflicts(err error) bool {
	number := mysqlconn.Number(err)
	return number == gomysql.ER_DUP_ENTRY || number == gomysql.ER_DATA_OUT_OF_RANGE && strings.Contains(err.Error(), "~")
}

func (p *plan) refused(c change.Change, refusal error) error {
	row := c.After
	if row == nil {
		row = c.Before
	}
	cure := "change " + p.Into.String() + " so that it takes this row"
	switch {
	case conflicts(refusal):
		refusal = errors.New("another row holds one of its unique values")
		cure = "drop the unique key of " + p.Into.String() + " that the source does not have, or delete the other row"
	case tooLarge(refusal):
		refusal, cure = fmt.Errorf("its %d bytes do not fit a statement", row.Size()), curePacket
	case mysqlconn.Denied(refusal):
		cure = "grant SELECT, INSERT, UPDATE and DELETE on " + p.Into.String()
	}
	return p.fault(p.Source.KeyOf(row), fmt.Errorf("the target refuses the row: %w", refusal), cure)
}

// evict deletes the rows that hold one of a change's unique values. The source
// has just shown that they no longer do, so they are stale, and are asked for
// again together with the changed row. If that look-up finds the two in each
// other's way, both really hold the value, and nothing is deleted.
func (t *tx) evict(ctx context.Context, p *plan, c change.Change, loading []change.Change) error {
	key := p.Source.KeyOf(c.After)
	conditions, err := uniqueConditions(ctx, t.conn, p, c.After)
	if err != nil {
		return err
	}
	for _, condition := range conditions {
		condition += " AND NOT " + p.reader.In(key)
		if c.Before != nil {
			condition += " AND NOT " + p.reader.In(p.Source.KeyOf(c.Before))
		}
		var blockers []change.Key
		err := sqlvalue.Scan(ctx, t.conn, "SELECT "+p.reader.KeyList()+" FROM "+p.target.Name.Quoted()+p.matching(condition), func(row change.Row) bool {
			if blocker := lookup.KeyOf(row); sqlvalue.Fits(string(blocker)) {
				blockers = append(blockers, blocker)
			}
			return true
		})
		if err != nil {
			return err
		}
		for _, blocker := range blockers {
			if t.Channel.On() {
				if err := t.giveWay(ctx, c, blocker); err != nil {
					return err
				}
				continue
			}
			place := func(key change.Key) int {
				return slices.IndexFunc(loading, func(c change.Change) bool { return p.Source.KeyOf(c.After) == key })
			}
			switch at := place(blocker); {
			case at < 0:
				t.ask(p, false, key, blocker)
				t.log.Warn("a stale row gave way to a unique value, and is asked for again",
					"table", p.Source.Name, "key", sqlvalue.DisplayKey(p.Source, blocker))
			case at < place(key): // already written, so current
				return nil
			}
			t.sql = append(t.sql, p.deleteSQL(p.reader.In(blocker))+";"...)
		}
	}
	return t.send(ctx)
}

// uniqueConditions returns, for each of the target's other unique keys, the
// condition for a row that shares it with the given one.
func uniqueConditions(ctx context.Context, conn *sqlx.Conn, p *plan, row change.Row) ([]string, error) {
	var parts []struct {
		Index  string `db:"i"`
		Column string `db:"c"`
		Prefix int    `db:"p"`
	}
	err := conn.SelectContext(ctx, &parts, "SELECT index_name AS i, COALESCE(column_name, '') AS c, COALESCE(sub_part, 0) AS p FROM information_schema.statistics"+
		" WHERE table_schema = ? AND table_name = ? AND non_unique = 0 AND index_name <> 'PRIMARY' ORDER BY index_name", p.target.Name.Schema, p.target.Name.Name)
	var conditions []string
	for n, part := range parts {
		term := "FALSE" // a value that we do not know
		if i := p.Source.ColumnIndex(part.Column); i >= 0 && row[i].State == change.Present {
			from := &p.Source.Columns[i]
			name, value := change.QuoteName(part.Column), string(sqlvalue.NewEncoder(from, p.reader.Stored(from)).Append(nil, row[i]))
			if term = name + "=" + value; part.Prefix > 0 {
				term = fmt.Sprintf("LEFT(%s,%d)=LEFT(%s,%d)", name, part.Prefix, value, part.Prefix)
			}
		} else if p.ShardColumn != "" && strings.EqualFold(part.Column, p.ShardColumn) {
			term = "TRUE"
		}
		if n > 0 && parts[n-1].Index == part.Index {
			conditions[len(conditions)-1] += " AND " + term
		} else {
			conditions = append(conditions, term)
		}
	}
	return conditions, err
}
