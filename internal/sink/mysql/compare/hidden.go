package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/coldef"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
)

// hiddenValues finds and clears the values that a target table still has in columns which its rule hides.
// That covers every version in a history and every entry in an audit. No stream writes these values,
// so neither step needs the door.
type hiddenValues struct {
	target  *sqltx.Target
	plan    *plan.Plan
	columns []hiddenColumn
}

// hiddenColumn is the SQL for one column of the source.
type hiddenColumn struct {
	name string
	// hasValue is the condition for a row that has a value of it.
	hasValue string
	// clear is the assignments that remove the value from such a row.
	clear string
}

// storedColumn is a row of information_schema.columns.
type storedColumn struct {
	Name    string  `db:"name"`
	Default *string `db:"preset"`
	Extra   string  `db:"extra"`
}

// findHiddenColumns leaves out the columns that the target fills by itself, since each new row gets a value there.
func findHiddenColumns(ctx context.Context, target *sqltx.Target, p *plan.Plan) (columns []hiddenColumn, err error) {
	if p.Derivation == nil || len(p.Derivation.Hidden) == 0 {
		return nil, nil
	}
	if p.Mode == route.Audit {
		for _, name := range p.Derivation.Hidden {
			columns = append(columns, hiddenInAudit(name))
		}
		return columns, nil
	}
	const query = "SELECT column_name AS name, column_default AS preset, extra AS extra" +
		" FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position"
	var stored []storedColumn
	err = target.DB.SelectContext(ctx, &stored, query, p.Target.Name.Schema, p.Target.Name.Name)
	written := plan.Written(p.Mapping).Source
	for _, c := range stored {
		isWritten := written.ColumnIndex(c.Name) >= 0 || strings.EqualFold(c.Name, p.ShardColumn)
		if p.Hides(c.Name) && !isWritten && !c.fillsItself(target.Server()) {
			columns = append(columns, c.hidden())
		}
	}
	return columns, err
}

func hiddenInAudit(name string) hiddenColumn {
	return hiddenColumn{
		name:     name,
		hasValue: "`column_name`=" + sqlvalue.String(name) + " AND COALESCE(`old_value`,`new_value`) IS NOT NULL",
		clear:    "`old_value`=NULL,`new_value`=NULL",
	}
}

func (c storedColumn) hidden() hiddenColumn {
	quoted := change.QuoteName(c.Name)
	column := hiddenColumn{name: c.Name, hasValue: quoted + " IS NOT NULL", clear: quoted + "=NULL"}
	if c.Default != nil {
		column.hasValue += " AND NOT " + quoted + "<=>DEFAULT(" + quoted + ")"
		column.clear = quoted + "=DEFAULT"
	}
	return column
}

// fillsItself reports whether a column is generated, counts up, or has an expression for its default.
func (c storedColumn) fillsItself(server mysqlconn.Server) bool {
	switch {
	case c.Extra != "" && c.Extra != "INVISIBLE":
		return true
	case c.Default == nil:
		return false
	case server.MariaDB(): // it quotes a default that is text
		return !strings.HasPrefix(*c.Default, "'") && strings.ContainsAny(*c.Default, "(`")
	default: // MySQL 5.7 shows it nowhere else
		return strings.HasPrefix(*c.Default, "CURRENT_TIMESTAMP")
	}
}

// scan pages through the target's own key, so that no statement reads more than limit rows.
func (h hiddenValues) scan(
	ctx context.Context, cursor []byte, limit int,
) (found []sink.Mismatch, next []byte, err error) {
	if len(h.columns) == 0 {
		return nil, nil, nil
	}
	p := h.plan
	own := lookup.New(p.Target.KeysOnly(), p.Target, plan.ShardFilter(p.Mapping))
	page, next, err := pageAfter(ctx, h.target.DB, own, cursor, limit)
	if err != nil {
		return nil, nil, err
	}
	selected := []string{p.Reader.KeyList(), own.KeyList()}
	for _, c := range h.columns {
		selected = append(selected, "IF("+c.hasValue+",1,0)")
	}
	query := fmt.Sprintf("SELECT %s%s ORDER BY %s LIMIT %d",
		strings.Join(selected, ","), own.From(own.Within(page)), own.Columns(), limit)
	ownKeyAt := len(p.Source.Key)
	flagsAt := ownKeyAt + len(p.Target.Key)
	read := 0
	err = sqlvalue.Scan(ctx, h.target.DB, query, func(row change.Row) bool {
		var fields []sink.Field
		for i, c := range h.columns {
			if row[flagsAt+i].Text == "1" {
				fields = append(fields, sink.HiddenField(c.name))
			}
		}
		if len(fields) > 0 {
			found = append(found, sink.Mismatch{Key: lookup.KeyOf(row[:ownKeyAt]).Clone(), Fields: fields})
		}
		read++
		if read == limit {
			next = cursorAt(lookup.KeyOf(row[ownKeyAt:flagsAt]))
		}
		return true
	})
	return found, next, err
}

// clear commits each list of keys by itself, so that a live change waits for no more than that.
func (h hiddenValues) clear(ctx context.Context, keys []change.Key) error {
	p := h.plan
	for _, c := range h.columns {
		for list := range p.Reader.Lists(keys) {
			err := h.commit(ctx, clearSQL(p, c, list))
			if mysqlconn.Refused(err) {
				cure := fault.Textf("on the target, ALTER TABLE %s DROP %s; or give the rule clear_hidden: false, "+
					"if the values are the target's own", p.Into.Quoted(), change.QuoteName(c.name))
				const cause = "`%s` is hidden, and cannot be cleared in %s: %w"
				return fault.TargetTableMismatch.Cause(cause, c.name, p.Into, err).CuredBy(cure).In(p.Source.Name)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// commit sends the statement before the commit, so that its error is not taken for a failed check of the epoch.
func (h hiddenValues) commit(ctx context.Context, statement string) error {
	tx, err := h.target.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err := tx.Exec(ctx, statement); err != nil {
		return err
	}
	return tx.Commit(ctx, nil)
}

func clearSQL(p *plan.Plan, c hiddenColumn, keys []change.Key) string {
	others := slices.DeleteFunc(coldef.TimeColumns(p.Target), func(name string) bool { return name == c.name })
	where := p.Where(c.hasValue + " AND " + p.Reader.In(keys...))
	return "UPDATE " + p.Target.Name.Quoted() + " SET " + c.clear + coldef.KeepValuesSQL(others) + where
}
