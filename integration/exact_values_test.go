package integration

import (
	"fmt"
	"strings"
	"testing"
)

// narrowings are pairs of types, with a value that the second keeps and one that it changes without an error.
var narrowings = []struct{ name, from, to, kept, changed string }{
	{"decimals", "DECIMAL(10,4)", "DECIMAL(10,2)", "1.23", "1.2345"},
	{"decimal_to_int", "DECIMAL(10,2)", "INT", "7", "7.5"},
	{"double_to_decimal", "DOUBLE", "DECIMAL(10,2)", "0.1", "0.125"},
	{"double_to_float", "DOUBLE", "FLOAT", "0.5", "0.1"},
	{"double_with_digits", "DOUBLE", "DOUBLE(10,2)", "0.25", "0.254"},
	{"decimal_to_float", "DECIMAL(12,4)", "FLOAT", "0.5", "1234.5678"},
	{"int_to_double", "BIGINT", "DOUBLE", "5", "9007199254740993"},
	{"int_to_float", "INT", "FLOAT", "5", "16777217"},
	{"datetime_digits", "DATETIME(6)", "DATETIME", "'2024-01-05 10:00:00'", "'2024-01-05 23:59:59.7'"},
	{"timestamp_digits", "TIMESTAMP(6) NULL", "TIMESTAMP(3) NULL", "'2024-01-05 10:00:00.123'", "'2024-01-05 10:00:00.1236'"},
	{"time_digits", "TIME(3)", "TIME", "'-10:00:00'", "'-10:00:00.6'"},
	{"datetime_to_date", "DATETIME", "DATE", "'2024-01-05'", "'2024-01-05 10:00:00'"},
	{"varchar_to_char", "VARCHAR(9)", "CHAR(9)", "'a b'", "'a '"},
	{"spaces_cut", "VARCHAR(9)", "VARCHAR(3)", "'a '", "'abc  '"},
	{"binary_padded", "VARBINARY(4)", "BINARY(4)", "'abcd'", "'ab'"},
	{"text_to_int", "VARCHAR(9)", "INT", "'7'", "'007'"},
}

// narrowedTables makes a table for each narrowing, and returns the statements that insert a row of each kind.
func narrowedTables(source, target *server) (inserts string) {
	var from, to strings.Builder
	for _, n := range narrowings {
		fmt.Fprintf(&from, "CREATE TABLE %s (id INT PRIMARY KEY, v %s);", n.name, n.from)
		fmt.Fprintf(&to, "CREATE TABLE %s (id INT PRIMARY KEY, v %s);", n.name, n.to)
		inserts += fmt.Sprintf("INSERT INTO shop.%s VALUES (1, %s), (2, %s), (3, NULL);", n.name, n.kept, n.changed)
	}
	source.exec(inShop + from.String())
	target.exec(inShop + to.String())
	return inserts
}

func TestAValueThatWouldChangeIsRefused(t *testing.T) {
	for _, route := range []string{"binlog", "door"} {
		t.Run(route, func(t *testing.T) {
			source, target := pair(t)
			writes := narrowedTables(source, target)
			var want []string
			if route == "door" {
				source.exec(writes)
				writes = ""
			}
			for _, n := range narrowings {
				want = append(want, "refused shop."+n.name+" 2")
				if route == "door" {
					writes += askSQL("shop."+n.name, "I", "id", "shop."+n.name) + ";"
				}
			}
			s := follow(t, source, target, "shop.*", "--on-error", "reject")
			source.exec(writes)
			s.wait()
			s.expectRejects(want...)
			for _, n := range narrowings {
				target.expect("SELECT id FROM shop."+n.name, "1, 3")
			}
		})
	}
}

func TestAllowedRoundingIsNoDifference(t *testing.T) {
	source, target := pair(t)
	inserts := narrowedTables(source, target)
	s := follow(t, source, target, "shop.*", "--allow", "rounding")
	source.exec(inserts)
	s.wait()
	target.expect("SELECT v FROM shop.decimals", "1.23, 1.23, NULL")
	s.must("verify", "shop.*")

	target.exec("UPDATE shop.decimals SET v = 1.24 WHERE id = 2; UPDATE shop.datetime_to_date SET v = '2024-01-06' WHERE id = 2")
	for _, table := range []string{"shop.decimals", "shop.datetime_to_date"} {
		if out, code := s.cli("verify", table); code != 1 {
			t.Errorf("verify %s: exit code %d, want 1\n%s", table, code, out)
		}
	}
	s.must("verify", "shop.*", "--repair")
	target.expect("SELECT v FROM shop.decimals", "1.23, 1.23, NULL")
}

func TestEveryKindOfWriteStopsAtARoundedValue(t *testing.T) {
	const table = inShop + "CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(10,4), w INT);"
	for name, c := range map[string]struct{ rule, session, narrowed string }{
		"a whole row":     {"shop.t", "", "t"},
		"a partial image": {"shop.t", "SET binlog_row_image = MINIMAL;", "t"},
		"field mode":      {"{match: shop.t, sync_mode: field}", "", "t"},
		"a history":       {"{match: shop.t, mode: history}", "", "t"},
		"a further copy":  {"{match: shop.t, also: [{into: shop.u, exclude: [w]}]}", "", "u"},
	} {
		t.Run(name, func(t *testing.T) {
			source, target := pair(t)
			source.exec(table)
			s := configured(t, "pipelines: [{name: p, from: a, to: t, tables: ["+c.rule+"]}]", target, source).start()
			source.exec("INSERT INTO shop.t VALUES (1, 1, 1)")
			s.wait()
			s.stop()
			target.exec("ALTER TABLE shop.%s MODIFY v DECIMAL(10,2)", c.narrowed)
			s.start()
			source.exec(c.session + "UPDATE shop.t SET v = 1.5; UPDATE shop.t SET v = 1.2345")
			s.stopsWith("table shop.t, key (id=1)", "`v`", "MODIFY `v` decimal(10,4)", "allow: [rounding]")
			target.expect("SELECT MAX(v) FROM shop."+c.narrowed, "1.50")

			target.exec("ALTER TABLE shop.%s MODIFY v DECIMAL(10,4)", c.narrowed)
			s.wait()
			s.must("verify", "shop.t")
		})
	}
}

func TestAColumnThatIsNarrowedWhileFollowingIsNoticed(t *testing.T) {
	source, target := pair(t)
	source.exec(inShop + "CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(10,4))")
	s := follow(t, source, target, "shop.t")
	target.exec("ALTER TABLE shop.t MODIFY v DECIMAL(10,2)")
	source.exec("INSERT INTO shop.t VALUES (1, 1.2345)")
	eventually(t, "a resync has met the value", func() bool {
		return strings.Contains(s.call("GET", "/v1/jobs", "").body, "cannot hold its value exactly")
	})
}

func TestAGeneratedColumnKeepsItsWritersTimeZone(t *testing.T) {
	const table = inShop + `CREATE TABLE t (id INT PRIMARY KEY, who INT, n INT, ts TIMESTAMP(3) NULL,
		d DATE AS (DATE(ts)) STORED, h INT AS (HOUR(ts)) STORED, UNIQUE (who, d));`
	// The first two rows have one date in UTC.
	const rows = `USE shop; INSERT INTO t (id, who, ts) VALUES (1, 1, '2024-05-02 03:00:00.5'), (2, 1, '2024-05-01 23:00:00'), (3, 1, NULL);
		SET time_zone = '+00:00'; INSERT INTO t (id, who, ts) VALUES (4, 2, '2024-05-01 23:00:00');
		SET time_zone = '-07:00'; INSERT INTO t (id, who, ts) VALUES (5, 3, '2024-05-01 23:00:00');
		SET time_zone = '+08:00', binlog_row_image = MINIMAL; UPDATE t SET ts = '2024-05-03 01:00:00' WHERE id = 3; UPDATE t SET n = 1 WHERE id < 3;`
	for _, route := range []string{"binlog", "backfill", "repair"} {
		t.Run(route, func(t *testing.T) {
			source, target := pair(t)
			source.exec(table)
			if route != "binlog" {
				source.exec(rows)
			}
			if route == "repair" { // as an earlier release has left it
				target.exec(table + "SET time_zone = '+00:00'; INSERT INTO t (id, who, n, ts) VALUES (1, 1, 1, '2024-05-01 19:00:00.5')")
			}
			s := follow(t, source, target, "shop.t")
			switch route {
			case "binlog":
				source.exec(rows)
			case "backfill":
				s.must("backfill", "shop.t")
			default:
				s.must("verify", "shop.t", "--repair")
			}
			s.wait()
			target.expect("SELECT d FROM shop.t WHERE id = 1", "2024-05-02")
			expectEqual(t, source, target, "shop.t")
			s.must("verify", "shop.t")
		})
	}
}

func TestAColumnThatOnlyTheTargetGeneratesMustAgree(t *testing.T) {
	source, target := pair(t)
	source.exec(inShop + "CREATE TABLE t (id INT PRIMARY KEY, twice INT)")
	target.exec(inShop + "CREATE TABLE t (id INT PRIMARY KEY, twice INT AS (id * 2) STORED)")
	s := follow(t, source, target, "shop.t")
	source.exec("INSERT INTO shop.t VALUES (1, 2); INSERT INTO shop.t VALUES (2, 5)")
	s.stopsWith("key (id=2)", "generated column `twice`")
	target.expect("SELECT * FROM shop.t", "1 2")
}
