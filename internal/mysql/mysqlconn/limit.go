package mysqlconn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"sync"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
)

// regrowAfter is how long a pool keeps to a limit that it has met.
const regrowAfter = time.Minute

// OverLimit reports whether a server allows no more connections.
func OverLimit(err error) bool {
	switch Number(err) {
	case gomysql.ER_CON_COUNT_ERROR, gomysql.ER_TOO_MANY_USER_CONNECTIONS, gomysql.ER_USER_LIMIT_REACHED:
		return true
	}
	return false
}

// shrinkingConnector is the connector of a pool that shrinks when the server allows no more connections,
// so that its callers wait for one another and do not fail. No caller may hold one of its
// connections while it asks for another.
type shrinkingConnector struct {
	driver.Connector
	pool *sql.DB
	size int

	mu     sync.Mutex
	regrow *time.Timer
}

func openShrinking(c driver.Connector, size int) *sql.DB {
	s := &shrinkingConnector{Connector: c, size: size}
	s.pool = sql.OpenDB(s)
	return s.pool
}

func (c *shrinkingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if !OverLimit(err) {
		return conn, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Halving leaves room for the process's other pools.
	stats := c.pool.Stats()
	c.resize(max(min(stats.OpenConnections, stats.MaxOpenConnections)/2, 1))
	if c.regrow != nil {
		c.regrow.Stop()
	}
	c.regrow = time.AfterFunc(regrowAfter, func() { c.resize(c.size) })
	return nil, fmt.Errorf("%w%.0w", err, driver.ErrBadConn) // which has the pool try again
}

func (c *shrinkingConnector) resize(size int) {
	c.pool.SetMaxOpenConns(size)
	c.pool.SetMaxIdleConns(size)
}
