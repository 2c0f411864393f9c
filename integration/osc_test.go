package integration

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

const (
	oscTable = "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v INT, name VARCHAR(9), gone INT);"
	oscAlter = "ADD c INT NOT NULL DEFAULT 7 AFTER id, MODIFY v BIGINT, DROP gone, ADD KEY by_v (v)"
)

// ghostCopy is what gh-ost logs before its cut-over, with a column renamed too.
const ghostCopy = `USE shop; drop /* gh-ost */ table if exists _t_gho; drop /* gh-ost */ table if exists _t_ghc;
	create /* gh-ost */ table shop._t_ghc (id bigint unsigned auto_increment, hint varchar(64) charset ascii not null, primary key (id)) auto_increment=256;
	create /* gh-ost */ table shop._t_gho like shop.t; alter /* gh-ost */ table shop._t_gho ` + oscAlter + `, CHANGE name title VARCHAR(9);
	insert /* gh-ost */ into _t_ghc (hint) values ('heartbeat'); insert /* gh-ost */ ignore into _t_gho (id, v, title) (select id, v, name from t);
	UPDATE t SET v = 0 WHERE id = 1; update /* gh-ost */ _t_gho set v = 0 where id = 1;`

var cutOvers = map[string][2]string{
	"atomic": {
		`create /* gh-ost */ table shop._t_del (id int auto_increment primary key) comment='ghost-cut-over-sentry'; drop /* gh-ost */ table if exists shop._t_del;`,
		`rename /* gh-ost */ table shop.t to shop._t_del, shop._t_gho to shop.t;`,
	},
	"two-step": {`alter /* gh-ost */ table shop.t rename _t_del;`, `alter /* gh-ost */ table shop._t_gho rename t;`},
}

const ghostEnd = "INSERT INTO t VALUES (0, 8, 5000000000, 'new'); drop /* gh-ost */ table if exists _t_ghc; drop /* gh-ost */ table if exists _t_del"

// markRows gives the target's rows a value that dropping or emptying the table would lose.
func markRows(s *service, target *server) {
	s.wait()
	target.exec("ALTER TABLE shop.t ADD own INT; UPDATE shop.t SET own = 1")
}

func expectAlteredInPlace(t *testing.T, source, target *server) {
	t.Helper()
	target.expectTables("shop", "t")
	target.expect("SELECT SUM(own) FROM shop.t WHERE id BETWEEN 1 AND 100", "100")
	target.exec("ALTER TABLE shop.t DROP own")
	expectCopy(t, source, target, "shop.t", "shop.t")
}

func TestOSCGhostsSwapActsAsTheAlter(t *testing.T) {
	for name, cutOver := range cutOvers {
		for _, pace := range []string{"killed at each step", "behind"} {
			t.Run(name+" "+pace, func(t *testing.T) {
				source, target := pair(t)
				source.exec(oscTable)
				s := followLeast(t, source, target, "shop.*")
				source.exec("INSERT INTO shop.t SELECT n, n, 'old', n FROM %s", series(100))
				markRows(s, target)
				s.stop()
				for _, step := range []string{ghostCopy, cutOver[0], cutOver[1], ghostEnd} {
					if source.exec("USE shop; " + step); pace != "behind" {
						s.start().wait()
						s.kill()
						target.expectTables("shop", "t")
					}
				}
				s.start().wait()
				expectAlteredInPlace(t, source, target)
				s.expectRejects()
			})
		}
	}
}

func TestOSCThatBeganBeforeTheFirstStart(t *testing.T) {
	source, target := pair(t)
	source.exec(oscTable+"INSERT INTO shop.t SELECT n, n, 'old', n FROM %s;"+ghostCopy, series(100))
	s := followLeast(t, source, target, "shop.*")
	s.must("backfill", "shop.*")
	markRows(s, target)
	source.exec("USE shop;" + cutOvers["atomic"][1] + ghostEnd)
	s.wait()
	target.expect("SELECT SUM(own) FROM shop.t", "100")
	expectEqual(t, source, target, "shop.t") // but for defaults and indexes, which only the ALTER told of
}

func TestOSCThatIsAbandonedChangesNothing(t *testing.T) {
	source, target := pair(t)
	source.exec(oscTable)
	s := followLeast(t, source, target, "shop.*")
	source.exec(ghostCopy + `DROP TABLE _t_gho, _t_ghc; INSERT INTO t VALUES (1, 1, 'a', 1);
		CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD other INT; INSERT INTO _t_gho SELECT *, NULL FROM t;` + cutOvers["atomic"][1])
	s.wait()
	target.expectTables("shop", "t")
	expectCopy(t, source, target, "shop.t", "shop.t")
}

func TestOSCByPerconaToolkitUnderWrites(t *testing.T) {
	const rows = 3000
	source, target := pair(t)
	source.exec(oscTable)
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t SELECT n, n, 'old', n FROM %s", series(rows))
	markRows(s, target)
	writer := startLoad(t, source, 1, 2*time.Millisecond, func(_ int, random *rand.Rand) string {
		return fmt.Sprintf([]string{
			"UPDATE shop.t SET v = v + 1 WHERE id = %d", "DELETE FROM shop.t WHERE id = %d", "INSERT INTO shop.t (id, name) VALUES (%d, 'new')",
		}[random.IntN(3)], 101+random.IntN(rows))
	})
	writer.advance(t, 20)
	if err := source.OnlineSchemaChange(t.Context(), "shop", "t", oscAlter, "--chunk-size=300"); err != nil {
		t.Fatal(err)
	}
	writer.advance(t, 20)
	writer.stop()
	source.exec("INSERT INTO shop.t VALUES (0, 8, 5000000000, 'new')")
	s.wait()
	expectAlteredInPlace(t, source, target)
	s.expectRejects()
}

// The tool points the child at the new table and renames its foreign key.
func TestOSCByPerconaToolkitKeepsAParentsCascades(t *testing.T) {
	source, target := pair(t)
	source.exec(oscTable + "CREATE TABLE shop.child (id INT PRIMARY KEY, p INT, CONSTRAINT to_t FOREIGN KEY (p) REFERENCES shop.t (id) ON DELETE CASCADE)")
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t (id) VALUES (1), (2); INSERT INTO shop.child VALUES (1, 1), (2, 2)")
	if err := source.OnlineSchemaChange(t.Context(), "shop", "t", oscAlter, "--alter-foreign-keys-method=rebuild_constraints"); err != nil {
		t.Fatal(err)
	}
	source.exec("DELETE FROM shop.t WHERE id = 1")
	s.wait()
	target.expectTables("shop", "child, t")
	expectCopy(t, source, target, "shop.t", "shop.t")
	target.expect("SELECT id FROM shop.child", "2")
	target.expect("SELECT referenced_table_name FROM information_schema.referential_constraints WHERE constraint_schema = 'shop'", "t")
}
