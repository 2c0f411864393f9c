package mysqlconn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config/endpoint"
)

// Server is a server's global variables of interest, by name. One that the
// server does not have reads as "".
type Server map[string]string

// Describe reads a server's variables.
func Describe(ctx context.Context, q sqlx.QueryerContext) (Server, error) {
	var rows []struct {
		Name  string `db:"Variable_name"`
		Value string `db:"Value"`
	}
	err := sqlx.SelectContext(ctx, q, &rows, `SHOW GLOBAL VARIABLES WHERE Variable_name IN (
		'version', 'server_id', 'server_uuid', 'hostname', 'port', 'datadir', 'lower_case_table_names',
		'log_bin', 'binlog_format', 'binlog_row_image', 'binlog_order_commits', 'binlog_row_value_options',
		'gtid_mode', 'log_slave_updates', 'log_replica_updates', 'secure_timestamp',
		'read_only', 'max_allowed_packet', 'local_infile', 'wsrep_load_data_splitting', 'innodb_autoinc_lock_mode',
		'innodb_page_size', 'innodb_large_prefix', 'innodb_default_row_format', 'restrict_fk_on_non_standard_key',
		'innodb_support_xa')`)
	server := make(Server, len(rows))
	for _, row := range rows {
		server[row.Name] = row.Value
	}
	return server, err
}

// Probe describes the server that an address leads to now, on a connection of its own.
func Probe(ctx context.Context, at endpoint.Endpoint) (Server, error) {
	ctx, cancel := context.WithTimeout(ctx, 12*time.Second)
	defer cancel()
	db := Open(at, 1)
	defer db.Close()
	return Describe(ctx, db)
}

// RoundTrip returns the shortest of a few pings. The time to get a connection does not count.
func RoundTrip(ctx context.Context, db *sqlx.DB) (shortest time.Duration, _ error) {
	conn, err := db.Connx(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	shortest = time.Hour
	for range 3 {
		began := time.Now()
		if err := conn.PingContext(ctx); err != nil {
			return 0, err
		}
		shortest = min(shortest, time.Since(began))
	}
	return shortest, nil
}

// Writable reports whether an ordinary user may write to the server.
func (s Server) Writable() bool { return s["read_only"] == "OFF" }

// LogsReplicated reports whether the server's binlog has the transactions that it replicates.
func (s Server) LogsReplicated() bool {
	return s["log_slave_updates"] == "ON" || s["log_replica_updates"] == "ON"
}

// OwnTimestamps reports whether the server logs a replicated transaction with its own time, as MariaDB can.
func (s Server) OwnTimestamps() bool { return s["secure_timestamp"] == "YES" }

// MariaDB tells the two flavours apart.
func (s Server) MariaDB() bool { return strings.Contains(s["version"], "MariaDB") }

// Version returns major*10000 + minor*100 + patch, as in versioned comments.
func (s Server) Version() int {
	var major, minor, patch int
	_, _ = fmt.Sscanf(s["version"], "%d.%d.%d", &major, &minor, &patch) // parts that are missing stay 0
	return major*10000 + minor*100 + patch
}

// PrintsJSONLoosely reports whether the server prints the JSON number 1.0 as 1.
func (s Server) PrintsJSONLoosely() bool { return !s.MariaDB() && s.Version() < 80000 }

// HasGTID reports whether every transaction of the server has a GTID.
func (s Server) HasGTID() bool { return s.MariaDB() || s["gtid_mode"] == "ON" }

// HasUUID is false for MariaDB and MySQL 5.5.
func (s Server) HasUUID() bool { return !s.MariaDB() && s["server_uuid"] != "" }

// Identity stays the same across a server's restarts, and differs between a
// primary and its replicas.
func (s Server) Identity() string {
	if !s.HasUUID() {
		return "server_id " + s["server_id"]
	}
	return s["server_uuid"]
}

// IdentitySQL selects the Identity.
func (s Server) IdentitySQL() string {
	if !s.HasUUID() {
		return "SELECT CONCAT('server_id ', @@server_id)"
	}
	return "SELECT @@server_uuid"
}

// ErrMoved says that an address no longer leads to the server that it led to.
var ErrMoved = errors.New("now leads to another server")

// CheckIdentity returns ErrMoved unless the identity found at an address is this server's.
func (s Server) CheckIdentity(address, identity string) error {
	if identity != s.Identity() {
		return fmt.Errorf("%s %w", address, ErrMoved)
	}
	return nil
}

// Same reports whether two connections lead to one server. Identity alone would
// mistake unrelated servers that kept the default id, or were cloned.
func (s Server) Same(other Server) bool {
	return s.Identity() == other.Identity() &&
		s["hostname"] == other["hostname"] && s["port"] == other["port"] && s["datadir"] == other["datadir"]
}

// FoldsCase reports whether two table names that differ only in case name one table.
func (s Server) FoldsCase() bool {
	return s["lower_case_table_names"] == "1" || s["lower_case_table_names"] == "2"
}

// Stores returns a table's name as the server would store it.
func (s Server) Stores(name change.TableName) change.TableName {
	if s["lower_case_table_names"] == "1" {
		return change.TableName{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}
	}
	return name
}
