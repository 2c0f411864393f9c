package mysqlconn

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/fault"
)

// scriptsAtOnce lets several DDL statements share each sync of the server's logs.
const scriptsAtOnce = 8

// RunScripts runs several lists of statements at once, each in order on one connection. A statement may change the
// session, since no connection returns to the pool. The first error ends them all.
func RunScripts(ctx context.Context, db *sqlx.DB, scripts [][]string) error {
	workers := min(len(scripts), scriptsAtOnce)
	size := db.Stats().MaxOpenConnections
	if size > 0 {
		workers = min(workers, size)
	}
	queue := make(chan []string, len(scripts))
	for _, script := range scripts {
		queue <- script
	}
	close(queue)
	group, ctx := fault.NewGroup(ctx)
	for range workers {
		group.Go(func() error { return runQueued(ctx, db, queue) })
	}
	return group.Wait()
}

func runQueued(ctx context.Context, db *sqlx.DB, queue <-chan []string) error {
	conn, err := db.Connx(ctx)
	if err != nil {
		return err
	}
	defer Discard(conn)
	// A server goes on waiting for a lock after its client has left, and would then run the statement.
	deadline, bounded := ctx.Deadline()
	if bounded {
		seconds := max(1, int(math.Ceil(time.Until(deadline).Seconds())))
		if _, err := conn.ExecContext(ctx, fmt.Sprint("SET lock_wait_timeout = ", seconds)); err != nil {
			return err
		}
	}
	for script := range queue {
		for _, statement := range script {
			if _, err := conn.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("%.160s: %w", statement, err)
			}
		}
	}
	return nil
}
