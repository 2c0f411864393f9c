package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// probes are statements that need one privilege each. They are prepared, which
// checks privileges even on a table that does not exist, and never run.
var probes = map[string]string{
	"SELECT": "SELECT * FROM %s",
	"INSERT": "INSERT INTO %s () VALUES ()",
	"UPDATE": "UPDATE %s SET no_such_column = 0",
	"DELETE": "DELETE FROM %s",
	"CREATE": "CREATE TABLE %s (i INT)",
	"ALTER":  "ALTER TABLE %s COMMENT ''",
	"DROP":   "DROP TABLE %s",
}

// probeTimeout keeps a table that is locked, as by an ALTER, from holding up a start.
const probeTimeout = time.Second

// schemaPrivilege is a privilege on all tables of a schema.
type schemaPrivilege struct{ schema, privilege string }

// missingPrivileges returns those of the privileges that the user does not have on a table.
func (s *server) missingPrivileges(ctx context.Context, table change.TableName, privileges ...string) string {
	var missing []string
	for _, privilege := range privileges {
		if s.hasOnSchema(ctx, schemaPrivilege{table.Schema, privilege}) {
			continue
		}
		err := s.probe(ctx, table, privilege)
		if errors.Is(err, context.DeadlineExceeded) {
			break
		}
		if mysqlconn.Denied(err) {
			missing = append(missing, privilege)
		}
	}
	return strings.Join(missing, ", ")
}

// hasOnSchema spares a round trip for each table and privilege. It asks about a table that no grant would name.
func (s *server) hasOnSchema(ctx context.Context, p schemaPrivilege) bool {
	has, known := s.onSchemas[p]
	if !known {
		err := s.probe(ctx, change.TableName{Schema: p.schema, Name: "no such table"}, p.privilege)
		has = err == nil || mysqlconn.Number(err) != 0 && !mysqlconn.Denied(err)
		s.onSchemas[p] = has
	}
	return has
}

func (s *server) probe(ctx context.Context, table change.TableName, privilege string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	statement, err := s.db.PrepareContext(ctx, fmt.Sprintf(probes[privilege], table.Quoted()))
	if err != nil {
		return err
	}
	return statement.Close()
}

// checkPrivileges adds a finding unless the user has the privileges on a table, and reports whether it has.
func (s *server) checkPrivileges(
	ctx context.Context, level Level, purpose string, table change.TableName, privileges ...string,
) bool {
	missing := s.missingPrivileges(ctx, table, privileges...)
	if missing != "" {
		s.out.add(level, s.grant(missing, table.Schema), "the user lacks %s in %s, %s", missing, table.Schema, purpose)
	}
	return missing == ""
}

func (s *server) grant(privileges, schema string) string {
	return fmt.Sprintf("GRANT %s ON %s.* TO %s;", privileges, change.QuoteName(schema), s.account)
}
