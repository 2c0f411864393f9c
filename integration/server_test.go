package integration

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

// server is a test's view of a MySQL server. A statement that fails ends the test.
type server struct {
	*testserver.Server
	t testing.TB
}

// session is a connection whose settings end with it.
type session struct {
	*sql.Conn
	t testing.TB
}

func (s *server) session() session {
	s.t.Helper()
	conn, err := s.DB().Conn(context.Background())
	if err != nil {
		s.t.Fatal(err)
	}
	return session{conn, s.t}
}

func (s session) exec(statements string, args ...any) {
	s.t.Helper()
	if len(args) > 0 {
		statements = fmt.Sprintf(statements, args...)
	}
	if _, err := s.ExecContext(context.Background(), statements); err != nil {
		s.t.Fatalf("%.500s: %v", statements, err)
	}
}

func (s session) end() {
	_ = s.Raw(func(any) error { return driver.ErrBadConn })
}

// exec runs statements, formatted with args if there are any, in a session of their own.
func (s *server) exec(statements string, args ...any) {
	s.t.Helper()
	conn := s.session()
	defer conn.end()
	conn.exec(statements, args...)
}

// rows returns each row as its values, separated by spaces.
func (s *server) rows(query string, args ...any) []string {
	s.t.Helper()
	if len(args) > 0 {
		query = fmt.Sprintf(query, args...)
	}
	rows, err := s.DB().Query(query)
	if err != nil {
		s.t.Fatalf("%.500s: %v", query, err)
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	var lines []string
	for rows.Next() {
		values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		if err := rows.Scan(targets...); err != nil {
			s.t.Fatal(err)
		}
		texts := make([]string, len(values))
		for i, v := range values {
			if texts[i] = v.String; !v.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, " "))
	}
	if err := rows.Err(); err != nil {
		s.t.Fatalf("%.500s: %v", query, err)
	}
	return lines
}

// status returns one of the server's counters.
func (s *server) status(name string) (count int) {
	s.t.Helper()
	if _, err := fmt.Sscanf(s.text("SHOW GLOBAL STATUS LIKE '%s'", name), name+" %d", &count); err != nil {
		s.t.Fatal(err)
	}
	return count
}

// text returns a result with its rows separated by commas.
func (s *server) text(query string, args ...any) string {
	s.t.Helper()
	return strings.Join(s.rows(query, args...), ", ")
}

func (s *server) number(query string, args ...any) int {
	s.t.Helper()
	n, err := strconv.Atoi(s.text(query, args...))
	if err != nil {
		s.t.Fatal(err)
	}
	return n
}

func (s *server) expect(query, want string) {
	s.t.Helper()
	if got := s.text(query); got != want {
		s.t.Errorf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

func (s *server) wipe() {
	s.t.Helper()
	if err := s.dropSchemas(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *server) dropSchemas() error {
	s.t.Helper()
	conn := s.session()
	defer conn.end()
	for _, schema := range s.rows("SELECT schema_name FROM information_schema.schemata WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')") {
		if _, err := conn.ExecContext(context.Background(), "SET foreign_key_checks = 0; DROP DATABASE "+quote(schema)); err != nil {
			return fmt.Errorf("dropping %s: %w", schema, err)
		}
	}
	return nil
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// series is a derived table of the numbers n from 1 to count.
func series(count int) string {
	const digits = "(SELECT 0 d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4" +
		" UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)"
	sum, tables := "1", []string{}
	for power := 1; power < max(count, 2); power *= 10 {
		sum += fmt.Sprintf(" + %d * p%[1]d.d", power)
		tables = append(tables, fmt.Sprintf("%s p%d", digits, power))
	}
	return fmt.Sprintf("(SELECT %s AS n FROM %s WHERE %[1]s <= %[3]d ORDER BY 1 LIMIT %[3]d) series", sum, strings.Join(tables, ", "), count)
}

// ask inserts a buffer row, as a DBA would. pkData is SQL.
func (s *server) ask(table, kind, pkData string) {
	s.t.Helper()
	s.exec(askSQL(table, kind, pkData, "DUAL"))
}

// askSQL is Otter's own statement.
func askSQL(table, kind, pkData, from string) string {
	return fmt.Sprintf("INSERT INTO retl.retl_buffer (TABLE_ID, FULL_NAME, TYPE, PK_DATA, GMT_CREATE, GMT_MODIFIED) SELECT 0, '%s', '%s', %s, NOW(), NOW() FROM %s",
		table, kind, pkData, from)
}

// position returns the end of the binlog as its file and offset.
func (s *server) position() (file, offset string) {
	statement := "SHOW MASTER STATUS"
	if !s.MariaDB() && s.AtLeast(8, 2, 0) {
		statement = "SHOW BINARY LOG STATUS"
	}
	fields := strings.Fields(s.text(statement))
	return fields[0], fields[1]
}

// expectPosition shows that the binlog has not grown.
func (s *server) expectPosition(file, offset string) {
	s.t.Helper()
	if nowFile, nowOffset := s.position(); nowFile != file || nowOffset != offset {
		s.t.Errorf("the binlog of %s went from %s:%s to %s:%s", s.Addr(), file, offset, nowFile, nowOffset)
	}
}

// exact returns an expression that spells out every bit of a table's row.
func (s *server) exact(table string) string {
	s.t.Helper()
	var parts []string
	for _, line := range s.rows("SELECT data_type, column_name FROM information_schema.columns%sORDER BY ordinal_position", aboutTable(table)) {
		kind, column, _ := strings.Cut(line, " ")
		switch column = quote(column); kind {
		case "float", "double": // as exponent and mantissa, since versions differ in how they print one
			e := "FLOOR(LOG2(ABS(" + column + ")))"
			column = fmt.Sprintf("IF(%s = 0, 0, CONCAT(%s, ' ', CAST(%[1]s * POW(2, 30 - %[2]s DIV 2) * POW(2, 30 - %[2]s + %[2]s DIV 2) AS SIGNED)))", column, e)
		case "timestamp":
			column = "UNIX_TIMESTAMP(" + column + ")"
		case "enum":
			column = "CONCAT(" + column + " + 0, " + column + ")"
		case "json":
			column = "CAST(" + column + " AS CHAR)"
		}
		parts = append(parts, "IFNULL(HEX(CAST("+column+" AS BINARY)), 'NULL')")
	}
	if len(parts) == 0 {
		s.t.Fatalf("there is no table %s", table)
	}
	return "CONCAT_WS('|', " + strings.Join(parts, ", ") + ")"
}

// digests returns a sorted digest of each row that an expression spells out.
func (s *server) digests(row, from string) []string {
	s.t.Helper()
	// SHA2 is NULL on a MySQL 5.5 that was built without TLS. Such a server sends the whole row.
	rows := s.rows("SELECT IFNULL(CONCAT(LEFT(%s, 60), ' ', SHA2(%[1]s, 224)), CONCAT('=', %[1]s)) FROM %s", row, from)
	for i, text := range rows {
		if whole, unhashed := strings.CutPrefix(text, "="); unhashed {
			rows[i] = fmt.Sprintf("%.60s %x", whole, sha256.Sum224([]byte(whole)))
		}
	}
	slices.Sort(rows)
	return rows
}

// expectEqual compares tables of the same names.
func expectEqual(t testing.TB, source, target *server, tables ...string) {
	t.Helper()
	for _, table := range tables {
		expectRowsIn(t, source, target, table, table)
	}
}

// expectRowsIn compares the rows of a source table with those of its target table.
func expectRowsIn(t testing.TB, source, target *server, table, into string) {
	t.Helper()
	quoted := func(table string) string {
		schema, name, _ := strings.Cut(table, ".")
		return quote(schema) + "." + quote(name)
	}
	row := source.exact(table)
	expectSameRows(t, table, source.digests(row, quoted(table)), target.digests(row, quoted(into)))
}

func expectSameRows(t testing.TB, table string, want, got []string) {
	t.Helper()
	only := func(these, others []string) []string {
		these = slices.DeleteFunc(slices.Clone(these), func(row string) bool { _, found := slices.BinarySearch(others, row); return found })
		return these[:min(len(these), 5)]
	}
	if !slices.Equal(want, got) {
		t.Errorf("%s: the source has %d rows and the target %d\nonly in the source: %q\nonly in the target: %q", table, len(want), len(got), only(want, got), only(got, want))
	}
}
