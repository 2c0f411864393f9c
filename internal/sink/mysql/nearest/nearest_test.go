package nearest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

func targetOf(version string, collations ...string) *Target {
	charsets := catalog.Charsets{MaxBytes: map[string]int{"utf8mb4": 4}, CharsetOf: map[string]string{}}
	for _, rules := range append(collations, "bin", "unicode_520_ci") {
		charsets.CharsetOf["utf8mb4_"+rules] = "utf8mb4"
	}
	return &Target{server: mysqlconn.Server{"version": version}, charsets: charsets}
}

var (
	mysql57 = targetOf("5.7.44")
	mysql84 = targetOf("8.4.2", "0900_ai_ci", "0900_bin")
	mariaDB = targetOf("10.11.2-MariaDB", "nopad_bin", "uca1400_nopad_ai_ci")

	source = &change.Table{Columns: []change.Column{
		{Name: "rank", Type: "int"},
		{Name: "p", Type: "point"},
		{Name: "w", Type: "varchar", Length: 900, Charset: "utf8mb4", Collation: "utf8mb4_0900_ai_ci"},
	}}
)

// ticks lets a test write ´ for a backtick.
var ticks = strings.NewReplacer("´", "`")

func TestFitAlters(t *testing.T) {
	shown := ticks.Replace("CREATE TABLE ´t´ (\n  ´rank´ int,\n  ´w´ varchar(900) DEFAULT 'a, b',\n" +
		"  UNIQUE KEY ´u´ (´rank´),\n  CONSTRAINT ´c´ CHECK (´rank´ > 0)\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4")
	fromMariaDB := *mysql84
	fromMariaDB.fromMariaDB = true
	for _, c := range []struct {
		target       *Target
		clause, want string
		resync       bool
	}{
		{mysql84, "ADD COLUMN ´g´ INT GENERATED ALWAYS AS (rank*LENGTH('rank')) VIRTUAL COMMENT '(rank)'",
			"ADD COLUMN ´g´ INT GENERATED ALWAYS AS (´rank´*LENGTH('rank')) VIRTUAL COMMENT '(rank)'", false},
		{mysql84, "DROP PARTITION a, lead", "DROP PARTITION a, ´lead´", false},
		{mysql84, "ADD COLUMN ´y´ YEAR(2) NULL DEFAULT '70'", "ADD COLUMN ´y´ year NULL DEFAULT '70'", false},
		{&fromMariaDB, "ADD COLUMN ´t´ text DEFAULT 'x' FIRST", "ADD COLUMN ´t´ text DEFAULT ('x') FIRST", false},
		{mysql84, "ADD COLUMN ´v´ VECTOR(3) NULL", "ADD COLUMN ´v´ blob NULL", false},
		{&fromMariaDB, "ADD UNIQUE KEY (´p´), ADD SPATIAL KEY (´p´)", "ADD SPATIAL KEY (´p´)", false},
		{mysql84, "ADD UNIQUE KEY (´w´) USING HASH", "ADD KEY (´w´(768))", false},
		{mysql57, "ADD COLUMN ´t´ text NULL DEFAULT ('x') INVISIBLE", "ADD COLUMN ´t´ text NULL", true},
		{mysql57, "DROP CONSTRAINT ´u´, DROP CHECK ´gone´", "DROP INDEX ´u´", false},
		{mysql57, "ADD UNIQUE KEY (´w´(5))",
			"ADD UNIQUE KEY (´w´(20)), MODIFY COLUMN ´w´ varbinary(3600) DEFAULT 'a, b'", false},
		{mariaDB, "ADD PRIMARY KEY (´w´(5))", "ADD PRIMARY KEY (´w´(5)), " +
			"MODIFY COLUMN ´w´ varchar(900) COLLATE utf8mb4_nopad_bin NOT NULL DEFAULT 'a, b'", false},
		{mariaDB, "ALTER CHECK ´c´ NOT ENFORCED", "DROP CONSTRAINT ´c´", false},
		{mariaDB, "ADD KEY (´rank´) INVISIBLE", "ADD KEY (´rank´) IGNORED", false},
		{mariaDB, "ADD COLUMN ´g´ INT GENERATED ALWAYS AS (w = 'a') STORED", "ADD COLUMN ´g´ INT", true},
	} {
		const head = "ALTER TABLE `d`.`t` "
		form := c.target.Fit(head+ticks.Replace(c.clause), Table{Source: source, Shown: shown})
		if want := head + ticks.Replace(c.want); form.SQL != want || form.Resync != c.resync {
			t.Errorf("%s:\n got %s, resync %t\nwant %s, resync %t", c.clause, form.SQL, form.Resync, want, c.resync)
		}
	}
}

func TestAStatementThatFitsIsLeftAlone(t *testing.T) {
	for _, sql := range []string{
		"CREATE TABLE IF NOT EXISTS ´d´.´t´ LIKE ´d´.´u´",
		"ALTER TABLE ´d´.´t´ ADD COLUMN ´t´ text DEFAULT '', ADD UNIQUE KEY (´w´(767), ´rank´)",
		"ALTER TABLE ´d´.´t´ ADD COLUMN ´a´´ ,b´ DOUBLE NULL DEFAULT -1.5e-3, COMMENT 'it\\'s  (',  DROP INDEX ´u´",
		"ALTER TABLE ´d´.´t´ ADD COLUMN ´a´ bit(2) DEFAULT b'01', ADD COLUMN ´b´ char(1) DEFAULT _latin1 X'e9'",
		"CREATE TABLE ´d´.´t´ (\n  ´at´ timestamp(3) DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3)," +
			"\n  ´n´ int DEFAULT NULL /*!80023 INVISIBLE */ COMMENT 'DEFAULT uuid()'\n) ENGINE=InnoDB" +
			" DEFAULT COLLATE=utf8mb4_0900_ai_ci\n/*!50100 PARTITION BY KEY ()\n(PARTITION p ENGINE = InnoDB) */",
	} {
		sql = ticks.Replace(sql)
		if diff := cmp.Diff(Form{SQL: sql}, mysql84.Fit(sql, Table{Source: source})); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	}
}

func TestATableKeepsItsEncryptionAndShowsNoPassword(t *testing.T) {
	const head = "CREATE TABLE `t` (\n  `rank` int\n) ENGINE=InnoDB "
	form := mariaDB.Fit(head+"/*!80016 ENCRYPTION='Y' */", Table{Source: source})
	if !strings.HasSuffix(form.SQL, "*/ ENCRYPTED=YES") {
		t.Errorf("got %s", form.SQL)
	}
	form = mysql84.Fit(head+"CONNECTION='mysql://u:secret@h/d/t'", Table{Source: &change.Table{Engine: "federated"}})
	if text := form.SQL + strings.Join(form.Changes, ""); strings.Contains(text, "secret") {
		t.Errorf("got %s", text)
	}
}
