package readiness

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
)

// sequences are those of MariaDB. No stream copies them, nor the defaults that read them.
type sequences struct {
	// progress is each one's next value, negated if it counts down.
	progress map[change.TableName]int64
	defaults []sequenceDefault
}

// sequenceDefault is a column's default that draws from a sequence.
type sequenceDefault struct {
	change.TableName
	Column string `db:"column_title"`
	SQL    string `db:"default_sql"`
}

func (s *server) readSequences(ctx context.Context, db *sqlx.DB, schemas []string) error {
	if !s.variables.MariaDB() {
		return nil
	}
	const (
		listNames = "SELECT table_schema AS `schema`, table_name AS name FROM information_schema.tables" +
			" WHERE table_schema = ? AND table_type = 'SEQUENCE'"
		listDefaults = "SELECT table_schema AS `schema`, table_name AS name, column_name AS column_title," +
			" column_default AS default_sql FROM information_schema.columns" +
			" WHERE table_schema = ? AND column_default LIKE '%nextval(`%'"
		readProgress = "SELECT IF(increment < 0, -1, 1) * next_not_cached_value FROM "
	)
	q := &s.sequences
	q.progress = map[change.TableName]int64{}
	for _, schema := range schemas {
		var names []change.TableName
		if err := db.SelectContext(ctx, &names, listNames, schema); err != nil {
			return err
		}
		for _, name := range names {
			var progress int64
			if err := db.GetContext(ctx, &progress, readProgress+name.Quoted()); err != nil {
				return err
			}
			q.progress[name] = progress
		}
		var defaults []sequenceDefault
		if err := db.SelectContext(ctx, &defaults, listDefaults, schema); err != nil {
			return err
		}
		q.defaults = append(q.defaults, defaults...)
	}
	return nil
}

// checkSequences wants the target to draw its ids as the source does, and none that the source has drawn.
func checkSequences(f *facts, s *source, r *Result) {
	var used []string
	for _, m := range s.Tables {
		for _, own := range s.sequences.defaults {
			if own.TableName != m.Source.Name {
				continue
			}
			used = append(used, own.SQL)
			into := f.target.variables.Stores(m.Into)
			isCopy := func(d sequenceDefault) bool { return d.TableName == into && d.Column == own.Column }
			if !slices.ContainsFunc(f.target.sequences.defaults, isCopy) {
				r.fail(fault.Textf("the column %s of %s draws from a sequence, and has no such default in %s",
					own.Column, own.TableName, into),
					fault.Textf("create the sequence and that default on the target, "+
						"or drop the default on the source"))
			}
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(s.sequences.progress), change.TableName.Compare) {
		there := s.translator.Name(table(name)).TableName
		progress, exists := f.target.sequences.progress[there]
		if exists && progress > s.sequences.progress[name] {
			continue
		}
		report := r.warn
		if slices.ContainsFunc(used, func(sql string) bool { return strings.Contains(sql, name.Quoted()) }) {
			report = r.fail
		}
		report(fault.Textf("the sequence %s does not move, and the target has none that is ahead of it", name),
			fault.Textf("create %s on the target, and put it with SETVAL beyond all that the source will draw", there))
	}
}
