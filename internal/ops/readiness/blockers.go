package readiness

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
)

// maxBlockers are named.
const maxBlockers = 5

// blocker is another session. Its statement is not shown, since that may hold secrets.
type blocker struct {
	ID      int64  `db:"id"`
	Account string `db:"account"`
	Seconds int64  `db:"seconds"`
}

// Blockers says which sessions have kept a RENAME or a LOCK of some tables waiting for a time, and how to end them.
// If the server does not show that, it says what to grant.
func Blockers(ctx context.Context, db *sqlx.DB, tables []change.TableName, age time.Duration) string {
	const (
		holds = "p.id IN (SELECT t.processlist_id FROM performance_schema.metadata_locks m" +
			" JOIN performance_schema.threads t ON t.thread_id = m.owner_thread_id" +
			" WHERE m.lock_status = 'GRANTED' AND m.object_type = 'TABLE' AND (%s))"
		suspect = "x.trx_id IS NOT NULL OR p.command = 'Query' AND COALESCE(p.state, '') NOT LIKE 'Waiting for %'"
	)
	onTables := strings.Join(lookup.TableConditions("m.object_schema", "m.object_name", tables), " OR ")
	found, _ := findBlockers(ctx, db, fmt.Sprintf(holds, onTables), age)
	if len(found) > 0 {
		return "A table is held by " + describeBlockers(found)
	}
	found, err := findBlockers(ctx, db, suspect, age)
	switch {
	case len(found) > 0:
		return "A table may be held by " + describeBlockers(found)
	case err != nil:
		return "Cure: end the long transaction, which SHOW PROCESSLIST lists for a DBA. To have it named here," +
			" GRANT PROCESS ON *.* and SELECT ON performance_schema.* to freedoor's user there"
	default:
		return "No old transaction is open now. Cure: end any session that holds LOCK TABLES, and try again"
	}
}

// findBlockers returns the sessions that meet a condition, and whose transaction or statement has lasted for a time.
func findBlockers(ctx context.Context, db *sqlx.DB, condition string, age time.Duration) (found []blocker, err error) {
	// InnoDB shows a transaction's start in the system's time zone, or in the session's, by version. Zones differ by
	// whole quarters of an hour, so the remainder is a lower bound of its age in either case.
	const query = `SELECT id, account, seconds FROM (
			SELECT p.id AS id, CONCAT(p.user, '@', p.host) AS account,
			       GREATEST(p.time, COALESCE(MOD(MOD(TIMESTAMPDIFF(SECOND, x.trx_started, NOW()), 900) + 900, 900), 0))
			         AS seconds
			FROM information_schema.processlist p
			LEFT JOIN information_schema.innodb_trx x ON x.trx_mysql_thread_id = p.id
			WHERE p.id <> CONNECTION_ID() AND (%s)
		) sessions WHERE seconds >= %d ORDER BY seconds DESC, id LIMIT %d`
	err = db.SelectContext(ctx, &found, fmt.Sprintf(query, condition, age/time.Second, maxBlockers))
	return found, err
}

func describeBlockers(found []blocker) string {
	sessions := make([]string, len(found))
	for i, b := range found {
		sessions[i] = fmt.Sprintf("%d (%s, for at least %ds)", b.ID, b.Account, b.Seconds)
	}
	const format = "session %s. Cure: let it finish, or run there: KILL %d"
	return fmt.Sprintf(format, strings.Join(sessions, ", "), found[0].ID)
}
