package mysqlconn

import (
	"context"
	"database/sql/driver"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/config/endpoint"
)

// OpenAdmitted returns a pinned pool whose connections may be idle for long. admit readies each new one, and may
// refuse it.
func OpenAdmitted(
	server endpoint.Endpoint, to Server, size int, admit func(context.Context, driver.Conn) error,
) *sqlx.DB {
	return open(connector{cfg: settings(server), pinned: to, admit: admit}, size)
}
