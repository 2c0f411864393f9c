package state

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/retlschema"
)

// migration takes the state from the format before it to its own.
//
// A migration may be interrupted at any point, and several processes may run it at once. So every step must be
// safe to repeat, and the new format is recorded last. From then on, a freedoor that knows only an earlier
// format refuses to start.
type migration struct {
	format int
	// tables are new in this format. They are created from schema.sql, in their latest form.
	tables []string
	// statements convert the rows that are stored already. They run after all tables have been created.
	statements []string
}

// migrations are in order, and the last gives the current format.
// To change the format, edit schema.sql and append one. Never edit one that has been released.
var migrations = []migration{
	{
		format: 1,
		tables: []string{
			"retl_format", "retl_serial", "retl_pause", "retl_chunk", "retl_reject", "retl_table_history",
			"retl_prepared", "retl_job", "retl_job_table", "retl_mend", "retl_difference", "retl_schedule",
			"retl_schedule_run",
		},
	},
	{
		// Several processes may share the state. One of format 1 knows no leases, so it must not start.
		format: 2,
		tables: []string{
			"retl_lease", "retl_process", "retl_message", "retl_audit", "retl_alert", "retl_last_change",
		},
	},
	{
		// The state has an account of incomplete tables, and the chunk queue has more ranks. A process of
		// format 2 would neither keep the account nor serve those ranks, so it must not start.
		// Each stream fills its own account when it next starts, because that needs its rules: see StreamAccount.Start.
		format: 3,
		tables: []string{
			"retl_copied_table", "retl_incomplete", "retl_renamed", "retl_lag", "retl_target_table",
			"retl_outbox", "retl_reuse", "retl_order", "retl_reject_note", "retl_deferred_index", "retl_job_keys",
			"retl_receipt_owner", "retl_outside_table", "retl_isolated", "retl_unfollowed", "retl_drift",
			"retl_cutover",
		},
	},
}

// migrate brings the state to the current format. An empty database has format 0.
func migrate(ctx context.Context, db *sqlx.DB) error {
	// The tables of all formats are created together, whatever format is recorded. So a DBA
	// is given all the statements at once, and a table that somebody has dropped comes back.
	if err := retlschema.Install(ctx, db, retlschema.State); err != nil {
		return err
	}
	var stored int
	if err := db.GetContext(ctx, &stored, "SELECT COALESCE(MAX(version), 0) FROM retl.retl_format"); err != nil {
		return err
	}
	return runMigrations(ctx, db, migrations, stored)
}

// runMigrations runs the statements of the migrations that are later than the stored format.
func runMigrations(ctx context.Context, db sqlx.ExecerContext, all []migration, stored int) error {
	current := all[len(all)-1].format
	if stored == current {
		return nil
	}
	if stored > current {
		return fault.StateUnreadable.
			Cause("the state database has format %d, and this freedoor reads up to %d", stored, current).
			Cure("upgrade freedoor")
	}
	for _, m := range all {
		if m.format <= stored {
			continue
		}
		for _, statement := range m.statements {
			if _, err := db.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
	}
	_, err := db.ExecContext(ctx, "INSERT IGNORE INTO retl.retl_format VALUES (?)", current)
	return err
}
