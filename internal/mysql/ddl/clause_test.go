package ddl_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

func TestClauses(t *testing.T) {
	for _, tc := range []struct{ sql, want string }{
		{"ALTER TABLE t ALGORITHM = COPY, ENGINE InnoDB AUTO_INCREMENT = 5 CHARSET latin1, RENAME u, FORCE", ""},
		{"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u", ""},
		{"ALTER TABLE t DROP PARTITION IF EXISTS p, q", "partition: DROP PARTITION p, q"},
		{
			"ALTER TABLE t ADD PARTITION (PARTITION p DATA DIRECTORY = '/x' ENGINE InnoDB)",
			"partition: ADD PARTITION (PARTITION p )",
		},
		{
			"ALTER TABLE t ADD CONSTRAINT u UNIQUE IF NOT EXISTS (a) KEY_BLOCK_SIZE = 8",
			"add unique: ADD UNIQUE KEY `u` (`a`)",
		},
		{
			"ALTER TABLE t DROP FOREIGN KEY IF EXISTS f, DROP KEY `primary`",
			"drop constraint: DROP FOREIGN KEY `f` | drop primary: DROP PRIMARY KEY",
		},
		{
			"ALTER TABLE t ALTER IF EXISTS c SET DEFAULT /*!50000 \"'\" */ # x",
			"alter column: ALTER COLUMN `c` SET DEFAULT '\\''",
		},
		{
			"CREATE OR REPLACE INDEX i ON t (a) LOCK = NONE",
			"drop constraint: DROP INDEX `i` | add index: ADD KEY `i` (`a`)",
		},
		{
			"CREATE TABLE t (a SERIAL, b BOOL DEFAULT NULL) COMMENT = 'x'",
			"add column: BIGINT UNSIGNED AUTO_INCREMENT | add column: TINYINT(1) | " +
				"add unique: ADD UNIQUE KEY (`a`) | option: COMMENT 'x'",
		},
		{"CREATE TABLE t (a INT REFERENCES p (a)) ENGINE = MyISAM", "add column: INT | add index: ADD KEY (`a`)"},
		{"CREATE TABLE t LIKE u", "nil"},
		{"ALTER TABLE t ADD c INT, WOBBLE", "nil"},
		{"ALTER TABLE t ALTER c SET DEFAULT 1; DROP TABLE u", "nil"},
		{"DROP TABLE t", "nil"},
	} {
		sql, want := tc.sql, tc.want
		clauses := ddl.Parse(sql, session, server).Clauses()
		var got []string
		for _, c := range clauses {
			got = append(got, strings.TrimSpace(fmt.Sprint(c.Op, ": ", c.SQL, c.Type, " ", c.Attributes)))
		}
		if clauses == nil {
			got = []string{"nil"}
		}
		if strings.Join(got, " | ") != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestOperatorsOfOtherModesAreNotForwarded(t *testing.T) {
	for expression, mode := range map[string]uint64{
		"a || CASE (b) WHEN 1 THEN 2 END": 1 << 1, "CASE -a || b WHEN 1 THEN 2 END": 1 << 1,
		"NOT -a || b": 1<<1 | 1<<29, "a || b": 1<<1 | 1<<9, "a + NOT b": 1 << 29,
	} {
		sql := "ALTER TABLE t ADD c INT AS (" + expression + ")"
		if ddl.Parse(sql, session, server).Clauses() == nil ||
			ddl.Parse(sql, ddl.Session{Schema: "a", SQLMode: mode}, server).Clauses() != nil {
			t.Errorf("%s must have clauses only in the default mode", sql)
		}
	}
}

func TestOperatorsOfOtherModesAreRespelled(t *testing.T) {
	for expression, want := range map[string]string{
		"NOT a > 5 OR b NOT IN (1)":     "(! a > 5 OR b NOT IN (1))",
		"a - -b || 1.5e-3 + c":          "(a - CONCAT(-b, 1.5e-3) + c)",
		"a NOT LIKE(b) || '%'":          "(a NOT LIKE CONCAT((b), '%'))",
		"BINARY a || c->>'$.x' OR d":    "(CONCAT(BINARY a, c->>'$.x') OR d)",
		"a || 'b' || 1":                 "(CONCAT(a, 'b', 1))",
		"LEFT(a || b, 2) || (c + 1)":    "(CONCAT(LEFT(CONCAT(a, b), 2), (c + 1)))",
		"IF(a||_latin1'b' = c, a|b, 0)": "(IF(CONCAT(a, _latin1'b') = c, a|b, 0))",
	} {
		sql := "ALTER TABLE t ADD c TEXT AS (" + expression + ")"
		clauses := ddl.Parse(sql, ddl.Session{Schema: "a", SQLMode: 1<<1 | 1<<29}, server).Clauses()
		if len(clauses) != 1 || !strings.Contains(clauses[0].Generation, want) {
			t.Errorf("%s: got %+v, want %s", expression, clauses, want)
		}
	}
}

func TestVaries(t *testing.T) {
	for definition, want := range map[string]bool{
		"INT": false, "INT DEFAULT -1": false, "BOOL DEFAULT TRUE": false, "CHAR(1) DEFAULT _latin1 X'28'": false,
		"TIMESTAMP NULL DEFAULT NULL": false, "DATETIME DEFAULT '2024-01-05 10:20:30' ON UPDATE NOW()": false,
		"SERIAL": true, "INT DEFAULT (1)": true, "INT DEFAULT id": true, "DATETIME DEFAULT CURRENT_TIMESTAMP": true,
		"TIMESTAMP": true, "TIMESTAMP NULL DEFAULT '2024-01-05'": true,
		"DATETIME DEFAULT '2024-01-05 10:20:30+03:00'": true,
	} {
		if got := ddl.Parse("ALTER TABLE t ADD c "+definition, session, server).Clauses()[0].Varies; got != want {
			t.Errorf("%s: Varies = %t", definition, got)
		}
	}
}

func TestNames(t *testing.T) {
	for sql, want := range map[string]string{
		"CREATE TABLE t LIKE b.u":     "a.t b.u []",
		"ALTER TABLE t RENAME b.u":    "a.t . [{a.t b.u}]",
		"ALTER TABLE t RENAME t":      "a.t . []",
		"DROP INDEX i ON t":           "a.t . []",
		"TRUNCATE t":                  "a.t . []",
		"RENAME TABLE t TO u, v TO t": ". . [{a.t a.u} {a.v a.t}]",
	} {
		s := ddl.Parse(sql, session, server)
		if got := fmt.Sprint(s.Subject(), s.Like(), s.Renames()); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestRepointKeepsPointer(t *testing.T) {
	child := family().tables[change.TableName{Schema: "a", Name: "c"}]
	for sql, want := range map[string]bool{
		"ALTER TABLE t MODIFY id INT, CHANGE a z TEXT": true, "RENAME TABLE t TO u, u TO t": true,
		"ALTER TABLE t CHANGE id z INT": false, "RENAME TABLE t TO u": false,
	} {
		if got := ddl.Parse(sql, session, server).Repoint(child) == child; got != want {
			t.Errorf("%s: same pointer = %t", sql, got)
		}
	}
}
