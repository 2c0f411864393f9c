package sqltx

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/sqlerr"
)

// RowWriter writes rows in a transaction, and sees to it that the target holds exactly their values.
// Where the target would change one, it returns a sqlerr.DataLoss.
type RowWriter struct {
	Tx *Tx
	// Refetches are the keys whose rows the writes could not bring up to date, so that the door must look them up.
	Refetches []sink.Refetch

	lax bool
	// verbatim is set while lax is, for the source tables that need it.
	verbatim map[*change.Table]*plan.Verbatim
}

// LaxModes are the modes in which a source may have computed a row's values, the most lenient first.
var LaxModes = []string{mysqlconn.LaxMode, validDatesMode, validDatesMode + ",NO_ZERO_DATE,NO_ZERO_IN_DATE"}

var validDatesMode = strings.Replace(mysqlconn.LaxMode, "ALLOW_INVALID_DATES,", "", 1)

// Laxly calls write, whose rows are written in one of LaxModes and then read back whole. All its
// plans must have a LaxReadBack. After an error the caller must undo the writes, which restores the mode.
func (w *RowWriter) Laxly(mode string, verbatim map[*change.Table]*plan.Verbatim, write func() error) error {
	w.lax, w.verbatim = true, verbatim
	defer func() { w.lax, w.verbatim = false, nil }()
	w.Tx.Queue("SET sql_mode = " + mysqlconn.ModeSQL(mode))
	if err := write(); err != nil {
		return err
	}
	w.Tx.Queue(strictSQL)
	return nil
}

// Refetch adds keys to Refetches.
func (w *RowWriter) Refetch(p *plan.Plan, keys ...change.Key) {
	w.Refetches = sink.MergeRefetches(w.Refetches, sink.Refetch{Table: p.Source, Keys: keys})
}

// RefetchContested adds keys that another shard may hold.
func (w *RowWriter) RefetchContested(p *plan.Plan, keys ...change.Key) {
	w.Refetches = sink.MergeRefetches(w.Refetches, sink.Refetch{Table: p.Source, Keys: keys, Contested: true})
}

// RefetchOrErase adds keys whose rows are to be deleted if the source lacks them.
func (w *RowWriter) RefetchOrErase(p *plan.Plan, keys []change.Key) {
	if len(keys) > 0 {
		w.Refetches = append(w.Refetches, sink.Refetch{Table: p.Source, Keys: keys, Erases: true})
	}
}

// Resync is RefetchOrErase for a table without a key. Nothing names its rows, so the door has all of it repaired.
func (w *RowWriter) Resync(p *plan.Plan) {
	w.RefetchOrErase(p, []change.Key{""})
}

// Delete deletes the rows of some keys.
func (w *RowWriter) Delete(ctx context.Context, p *plan.Plan, keys []change.Key) error {
	for list := range p.Reader.Lists(keys) {
		if err := w.Tx.Add(ctx, p.DeleteSQL(p.Reader.In(list...))); err != nil {
			return err
		}
	}
	return nil
}

// Insert inserts whole rows, and fails if the target has one of their keys.
func (w *RowWriter) Insert(ctx context.Context, p *plan.Plan, rows []change.Row) error {
	return w.insert(ctx, p, &p.Insert, "", rows)
}

// InsertPartial is Insert for the known values of a row.
func (w *RowWriter) InsertPartial(ctx context.Context, p *plan.Plan, row change.Row) error {
	insert := p.PartialInsert(row)
	return w.insert(ctx, p, &insert, "", []change.Row{row})
}

// Upsert inserts whole rows, or writes them over the rows of their keys.
func (w *RowWriter) Upsert(ctx context.Context, p *plan.Plan, rows []change.Row) error {
	return w.upsert(ctx, p, &p.Insert, rows)
}

// UpsertPartial is Upsert for the known values of a row.
func (w *RowWriter) UpsertPartial(ctx context.Context, p *plan.Plan, row change.Row) error {
	insert := p.PartialInsert(row)
	return w.upsert(ctx, p, &insert, []change.Row{row})
}

func (w *RowWriter) upsert(ctx context.Context, p *plan.Plan, insert *plan.Insert, rows []change.Row) error {
	if p.BetweenKeys {
		return w.updateOrInsert(ctx, p, insert, rows)
	}
	if slices.ContainsFunc(rows, w.verbatim[p.Source].HasEmptyGeometry) {
		return w.upsertEach(ctx, p, insert, rows)
	}
	err := w.insert(ctx, p, insert, insert.OnDuplicate, rows)
	if !sqlerr.IsDataLoss(err) || !w.mayReplace(p, rows) {
		return err
	}
	for _, row := range rows {
		if err := w.Tx.Add(ctx, p.DeleteSQL(p.Reader.In(p.Shared.KeyOf(row)))); err != nil {
			return err
		}
	}
	return w.insert(ctx, p, insert, insert.OnDuplicate, rows)
}

// upsertEach does without ON DUPLICATE KEY, which cannot assign an empty geometry.
func (w *RowWriter) upsertEach(ctx context.Context, p *plan.Plan, insert *plan.Insert, rows []change.Row) error {
	for _, row := range rows {
		key := p.Shared.KeyOf(row)
		found, err := w.Update(ctx, p, key, row)
		if sqlerr.IsDataLoss(err) && row.Whole() && !p.OwnColumns { // the stored row has another geometry
			err = w.Delete(ctx, p, []change.Key{key})
		}
		if err == nil && !found {
			err = w.insert(ctx, p, insert, "", []change.Row{row})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mayReplace reports whether rows that came out wrong should be deleted and inserted anew, and lose nothing by it.
// MariaDB leaves a generated column as it is if the columns that it refers to do not change.
func (w *RowWriter) mayReplace(p *plan.Plan, rows []change.Row) bool {
	partial := slices.ContainsFunc(rows, func(row change.Row) bool { return !row.Whole() })
	return p.Zones != nil && w.Tx.target.server.MariaDB() && p.Mode == route.Mirror && !p.OwnColumns && !partial
}

// insert has a special case for an ENUM's error value, which a source may hold and strict
// mode refuses. Such rows are written in a lax mode. As that would also cut other values
// short, they are first tried in strict mode with a valid label, and that is rolled back.
func (w *RowWriter) insert(
	ctx context.Context, p *plan.Plan, insert *plan.Insert, tail string, rows []change.Row,
) error {
	return w.writeExactly(ctx, p, rows, func(zone plan.Zone) error {
		if w.lax {
			return w.insertLaxly(ctx, w.verbatim[p.Source], insert, tail, zone.Rows(rows))
		}
		valid, invalid, substitutes := splitByEnums(p.Enums, zone.Rows(rows))
		if err := w.Tx.Insert(ctx, insert, tail, valid); err != nil || len(invalid) == 0 {
			return err
		}
		w.Tx.Queue("SAVEPOINT trial")
		if err := w.Tx.Insert(ctx, insert, insert.OnDuplicate, substitutes); err != nil {
			return err
		}
		w.Tx.Queue("ROLLBACK TO trial")
		if err := w.CheckRewrite(ctx, p); err != nil {
			return err
		}
		w.Tx.Queue(laxSQL)
		if err := w.Tx.Insert(ctx, insert, tail, invalid); err != nil {
			return err
		}
		return w.Tx.Add(ctx, strictSQL)
	})
}

// insertLaxly keeps the order of the rows.
func (w *RowWriter) insertLaxly(
	ctx context.Context, verbatim *plan.Verbatim, insert *plan.Insert, tail string, rows []change.Row,
) error {
	ignoring := *insert // without IGNORE, a single row may not put NULL into a generated column that is NOT NULL
	ignoring.Head = strings.Replace(insert.Head, "INSERT", "INSERT IGNORE", 1)
	for {
		next := slices.IndexFunc(rows, verbatim.Needed)
		if next < 0 {
			return w.Tx.Insert(ctx, &ignoring, tail, rows)
		}
		if err := w.Tx.Insert(ctx, &ignoring, tail, rows[:next]); err != nil {
			return err
		}
		if err := w.Tx.Add(ctx, verbatim.InsertSQL(insert, rows[next])+tail); err != nil {
			return err
		}
		rows = rows[next+1:]
	}
}

// enumError is what an ENUM holds in place of a label that it lacks.
var enumError = change.Value{Text: "0"}

// splitByEnums finds the rows that have an ENUM's error value. Each has a substitute with the first label there.
func splitByEnums(enums []int, rows []change.Row) (valid, invalid, substitutes []change.Row) {
	if len(enums) == 0 {
		return rows, nil, nil
	}
	for _, row := range rows {
		var substitute change.Row
		for _, i := range enums {
			if row[i] == enumError {
				if substitute == nil {
					substitute = slices.Clone(row)
				}
				substitute[i].Text = "1"
			}
		}
		if substitute == nil {
			valid = append(valid, row)
		} else {
			invalid = append(invalid, row)
			substitutes = append(substitutes, substitute)
		}
	}
	return valid, invalid, substitutes
}

// errNoRow says that an UPDATE has found no row, so there is none to read back.
var errNoRow = errors.New("the target has no such row")

// Update writes the known values of a row over the row of a key, and reports whether there is one.
func (w *RowWriter) Update(ctx context.Context, p *plan.Plan, key change.Key, values change.Row) (bool, error) {
	old := p.Source.KeyRow(key)
	values = values.Patched(old)
	return w.update(ctx, p, values, func(zone plan.Zone) string {
		return w.updateSQL(p, p.Source.KeyOf(zone.Row(old)), zone.Row(values))
	})
}

func (w *RowWriter) updateSQL(p *plan.Plan, key change.Key, row change.Row) string {
	verbatim := w.verbatim[p.Source]
	if verbatim.Needed(row) {
		return verbatim.UpdateSQL(key, row)
	}
	return p.UpdateSQL(key, row)
}

// UpdateCopy is Update for one copy of a row, in a table that has no key.
func (w *RowWriter) UpdateCopy(ctx context.Context, p *plan.Plan, old, values change.Row) (bool, error) {
	return w.update(ctx, p, values, func(zone plan.Zone) string {
		return p.UpdateCopySQL(zone.Row(old), zone.Row(values))
	})
}

func (w *RowWriter) update(
	ctx context.Context, p *plan.Plan, values change.Row, statement func(plan.Zone) string,
) (bool, error) {
	err := w.writeExactly(ctx, p, []change.Row{values}, func(zone plan.Zone) error {
		result, err := w.Tx.Exec(ctx, statement(zone))
		if err != nil {
			return err
		}
		found, _ := result.RowsAffected() // the driver has no error for it
		if found == 0 {
			return errNoRow
		}
		return nil
	})
	if errors.Is(err, errNoRow) {
		return false, nil
	}
	return err == nil, err
}

// UpdateExisting is Update for rows that have their keys and are known to exist. It needs no round trip for each.
func (w *RowWriter) UpdateExisting(ctx context.Context, p *plan.Plan, rows []change.Row) error {
	return w.writeExactly(ctx, p, rows, func(zone plan.Zone) error {
		for _, row := range zone.Rows(rows) {
			if err := w.Tx.Add(ctx, w.updateSQL(p, p.Source.KeyOf(row), row)); err != nil {
				return err
			}
		}
		return nil
	})
}

// writeExactly calls write, which queues the statements for the rows as they are spelled in a
// time zone, and reads the rows back. If the zone matters, it tries one after another.
func (w *RowWriter) writeExactly(
	ctx context.Context, p *plan.Plan, rows []change.Row, write func(plan.Zone) error,
) error {
	if len(rows) == 0 {
		return nil
	}
	readBack, err := w.prepareReadBack(ctx, p, rows)
	if err != nil {
		return err
	}
	if p.Zones == nil {
		if err := write(plan.Zone{}); err != nil {
			return err
		}
		return readBack()
	}
	zones := p.Zones
	if len(rows) > 1 {
		zones = zones[:plan.LikelyZones]
	}
	for _, zone := range zones {
		w.Tx.Queue("SAVEPOINT zoned")
		w.Tx.Queue(zone.SQL())
		err = write(zone)
		w.Tx.Queue(UTCSQL)
		if err == nil {
			err = readBack()
		}
		if !sqlerr.IsDataLoss(err) {
			break
		}
		w.Tx.Queue("ROLLBACK TO zoned")
		if err := w.CheckRewrite(ctx, p); err != nil {
			return err
		}
	}
	return err
}

// prepareReadBack comes before rows are written, and returns what checks them afterwards.
func (w *RowWriter) prepareReadBack(ctx context.Context, p *plan.Plan, rows []change.Row) (func() error, error) {
	check := p.ReadBack
	if w.lax {
		check = p.LaxReadBack()
	}
	readBack := func() error { return w.readBack(ctx, p, check, rows) }
	if !check.MayHaveVariants() {
		return readBack, nil
	}
	if err := w.Tx.Flush(ctx); err != nil {
		return nil, err
	}
	checkVariants, err := check.WatchVariants(ctx, w.Tx.Conn(), rows)
	if checkVariants == nil {
		return readBack, err
	}
	return func() error {
		if err := readBack(); err != nil {
			return err
		}
		return checkVariants()
	}, nil
}

func (w *RowWriter) readBack(ctx context.Context, p *plan.Plan, check *plan.ReadBack, rows []change.Row) error {
	if check == nil {
		return nil
	}
	rows = check.AtRisk(rows)
	if len(rows) == 0 {
		return nil
	}
	if err := w.Tx.Flush(ctx); err != nil {
		return err
	}
	return check.Verify(ctx, w.Tx.Conn(), rows, w.verbatim[p.Source])
}
