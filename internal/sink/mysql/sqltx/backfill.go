package sqltx

import (
	"context"
	"fmt"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
)

// backfillBytes are the fewest for which Backfill gains more than its further statements cost.
const backfillBytes = 128 << 10

// A server that is told that its client sends bytes does not look for UTF-8 characters in each literal, which is a
// third of its work on a BLOB. The literals keep their character set, which is the connection's or an introducer's.
const (
	binaryClientSQL = "SET character_set_client = binary"
	utf8ClientSQL   = "SET character_set_client = utf8mb4"
)

// Backfill is a faster Upsert for many rows in key order, of which the target is likely to have few.
func (w *RowWriter) Backfill(ctx context.Context, p *plan.Plan, rows []change.Row) error {
	if w.lax || p.Zones != nil || p.BetweenKeys || !haveBytes(rows, backfillBytes) {
		return w.Upsert(ctx, p, rows)
	}
	rows, err := w.loadNewRows(ctx, p, rows)
	if err != nil {
		return err
	}
	w.Tx.bulk = true
	w.Tx.Queue(binaryClientSQL)
	defer w.Tx.Queue(utf8ClientSQL)
	return w.Upsert(ctx, p, rows)
}

func haveBytes(rows []change.Row, bytes int) bool {
	for _, row := range rows {
		bytes -= row.Size()
		if bytes <= 0 {
			return true
		}
	}
	return false
}

// loadNewRows writes what it can by LOAD DATA, and returns the other rows.
func (w *RowWriter) loadNewRows(ctx context.Context, p *plan.Plan, rows []change.Row) (rest []change.Row, err error) {
	if !w.Tx.target.infile.open() {
		return rows, nil
	}
	infile, ok := p.Infile()
	if !ok {
		return rows, nil
	}
	if err := w.Tx.Flush(ctx); err != nil {
		return nil, err
	}
	blocks, err := w.infileBlocksInserts(ctx, p)
	if blocks || err != nil {
		return rows, err
	}
	present, err := w.presentKeys(ctx, p, rows)
	if len(present) == len(rows) || err != nil {
		return rows, err
	}
	fresh := make([]change.Row, 0, len(rows))
	for _, row := range rows {
		if present[p.Source.KeyOf(row)] || !infile.Fits(row) || hasEnumError(p.Enums, row) {
			rest = append(rest, row)
		} else {
			fresh = append(fresh, row)
		}
	}
	if len(fresh) == 0 {
		return rows, nil
	}
	loaded, err := w.Tx.loadInfile(ctx, infile, fresh)
	if !loaded {
		return rows, err
	}
	return rest, w.readBack(ctx, p, p.ReadBack, fresh)
}

// infileBlocksInserts reports whether LOAD DATA would hold the table's AUTO-INC lock, which live changes need.
func (w *RowWriter) infileBlocksInserts(ctx context.Context, p *plan.Plan) (blocks bool, err error) {
	if w.Tx.Server()["innodb_autoinc_lock_mode"] == "2" {
		return false, nil
	}
	const query = "SELECT COUNT(*) > 0 FROM information_schema.columns" +
		" WHERE table_schema = ? AND table_name = ? AND extra LIKE '%auto_increment%'"
	err = w.Tx.Conn().GetContext(ctx, &blocks, query, p.Target.Name.Schema, p.Target.Name.Name)
	return blocks, err
}

// presentKeys returns the target's keys from the first row to the last, but no more than there are rows.
// That is only a hint: a duplicate that it misses costs time, and no row.
func (w *RowWriter) presentKeys(ctx context.Context, p *plan.Plan, rows []change.Row) (map[change.Key]bool, error) {
	first, last := p.Source.KeyOf(rows[0]), p.Source.KeyOf(rows[len(rows)-1])
	between := p.Reader.Within(change.Range{After: first.Bound(), UpTo: last.Bound()})
	condition := fmt.Sprintf("(%s OR %s) LIMIT %d", p.Reader.In(first), between, len(rows))
	keys, err := p.Reader.Keys(ctx, w.Tx.Conn(), condition)
	present := make(map[change.Key]bool, len(keys))
	for _, key := range keys {
		present[key] = true
	}
	return present, err
}

// hasEnumError reports whether a row has an ENUM's error value, which gives a warning.
func hasEnumError(enums []int, row change.Row) bool {
	return slices.ContainsFunc(enums, func(i int) bool { return row[i] == enumError })
}
