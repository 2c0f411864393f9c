package backfill

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

const insertRequests = "INSERT INTO retl.retl_buffer (TABLE_ID, FULL_NAME, TYPE, PK_DATA, GMT_CREATE, GMT_MODIFIED) "

// passThroughBuffer runs an insert of rows that have tag as their TABLE_ID, deletes them again, and counts them.
func passThroughBuffer(ctx context.Context, db *sqlx.DB, tag int, insert string) (int, error) {
	var inserted int64
	err := mysqlconn.InTx(ctx, db, func(tx *sqlx.Tx) error {
		result, err := tx.ExecContext(ctx, insert)
		if err != nil {
			return err
		}
		// With this driver neither call can fail.
		first, _ := result.LastInsertId()
		inserted, _ = result.RowsAffected()
		return deleteInserted(ctx, tx, tag, first, inserted)
	})
	return int(inserted), err
}

// deleteInserted deletes the rows that a transaction has just inserted into retl_buffer, and
// touches no other. An application's row between them is locked until it commits, and it may be
// waiting for ours, so a DELETE that only looked at that row could end in a deadlock.
func deleteInserted(ctx context.Context, tx *sqlx.Tx, tag int, first, count int64) error {
	if count == 0 {
		return nil
	}
	runs, err := insertedRuns(ctx, tx, tag, idRun{first: first, count: count})
	if err != nil {
		return err
	}
	// The limit stops each before the next row. For a list of IDs, the server may choose to scan the whole table.
	for _, run := range runs {
		if _, err := tx.ExecContext(ctx, "DELETE"+fromInserted+" LIMIT ?", run.first, tag, run.count); err != nil {
			return err
		}
	}
	return nil
}

// fromInserted takes the first ID and the tag.
const fromInserted = " FROM retl.retl_buffer WHERE ID >= ? AND TABLE_ID = ? ORDER BY ID"

// idRun is inserted rows with no row of another session between them.
type idRun struct{ first, count int64 }

// insertedRuns cuts a statement's rows into runs. It takes its IDs in blocks that double in size, so there are few.
func insertedRuns(ctx context.Context, tx *sqlx.Tx, tag int, all idRun) (runs []idRun, err error) {
	var last, step int64
	const findLast = "SELECT ID, @@auto_increment_increment" + fromInserted + " DESC LIMIT 1"
	if err := tx.QueryRowContext(ctx, findLast, all.first, tag).Scan(&last, &step); err != nil {
		return nil, err
	}
	if last == all.first+(all.count-1)*step {
		return []idRun{all}, nil
	}
	var ids []int64
	if err := tx.SelectContext(ctx, &ids, "SELECT ID"+fromInserted, all.first, tag); err != nil {
		return nil, err
	}
	for i, id := range ids {
		if i == 0 || id != ids[i-1]+step {
			runs = append(runs, idRun{first: id})
		}
		runs[len(runs)-1].count++
	}
	return runs, nil
}
