package mysqlconn

import "github.com/freedoor/freedoor/internal/fault"

// Legacy reports whether the server is older than MySQL 5.7. Such a server can only be a source.
func (s Server) Legacy() bool { return s.Version() < 50700 }

// CheckSource refuses a server that is too old to be followed. readOnly says that no marks may be written to it.
func (s Server) CheckSource(address string, readOnly bool) error {
	switch {
	case s.Version() < 50503 || s.MariaDB() && s.Legacy():
		return fault.SourceSettings.
			Cause("%s is version %s, and a source must be MySQL 5.5.3 or later, or MariaDB 10", address, s["version"]).
			Cure("upgrade it, or follow a replica of it that has a later version")
	case readOnly && s.Legacy():
		// 5.5 has no GTIDs, and 5.6 counts one as executed before a read can see its rows.
		return fault.SourceSettings.
			Cause("%s is version %s, and a source that is read_only must be MySQL 5.7 or later", address, s["version"]).
			Cure("follow a server that freedoor may write its marks to, and take read_only out")
	default:
		return nil
	}
}

// CheckHoldsData refuses a server that is too old to be a target or the state database.
func (s Server) CheckHoldsData(address string) error {
	if !s.Legacy() {
		return nil
	}
	return fault.TargetSettings.
		Cause("%s is version %s, which can be a source, but not a target or the state database", address, s["version"]).
		Cure("use MySQL 5.7 or later, or MariaDB 10, for the target and for state (--state)")
}

// CommitOrderSetting names the variable that must be ON for transactions to become visible in the binlog's order.
// MySQL 5.5 keeps that order by a lock which it takes only in a two-phase commit.
func (s Server) CommitOrderSetting() string {
	if s.Version() < 50600 {
		return "innodb_support_xa"
	}
	return "binlog_order_commits"
}

// OrdersXACommits is false for MySQL 5.5, whose XA COMMIT does not take the lock that keeps the binlog's order.
func (s Server) OrdersXACommits() bool { return s.Version() >= 50600 }
