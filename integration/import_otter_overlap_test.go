package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// A knot is a few keys and unique values that change only among themselves. Each
// has a short history of its own, so that a wrong row is seldom written over again.
const knots, knotSize = 100, 4

// tangle returns a transaction that does one thing in a knot, or nothing if that is not possible.
func tangle(random *rand.Rand, table string, knot int) string {
	member := func() int { return knot*knotSize + random.IntN(knotSize) }
	a, b, value := member(), member(), random.IntN(1e6)
	statements := []string{
		fmt.Sprintf("INSERT IGNORE INTO {t} VALUES (%d, %d, 0, %d, %[3]d)", a, b, value),
		fmt.Sprintf("INSERT IGNORE INTO {t} VALUES (%d, NULL, 1, %d, %[2]d)", a, value),
		fmt.Sprintf("UPDATE {t} SET x = %d WHERE id = %d", value, a),
		fmt.Sprintf("UPDATE {t} SET y = %d WHERE id = %d", value, a),
		fmt.Sprintf("DELETE FROM {t} WHERE id = %d", a),
		fmt.Sprintf("UPDATE IGNORE {t} SET id = %d WHERE id = %d", b, a),
		fmt.Sprintf("UPDATE IGNORE {t} SET id = %d, x = %d WHERE id = %d", b, value, a),
		fmt.Sprintf("UPDATE IGNORE {t} SET u = %d WHERE id = %d", b, a),
		fmt.Sprintf("UPDATE IGNORE {t} SET w = 1 - w WHERE id = %d", a),
		fmt.Sprintf(`BEGIN; SET @a = (SELECT u FROM {t} WHERE id = %d), @b = (SELECT u FROM {t} WHERE id = %d);
			UPDATE {t} SET u = NULL WHERE id = %[1]d; UPDATE IGNORE {t} SET u = @a WHERE id = %[2]d;
			UPDATE IGNORE {t} SET u = @b WHERE id = %[1]d; COMMIT`, a, b),
	}
	return strings.ReplaceAll(statements[random.IntN(len(statements))], "{t}", table) + ";"
}

func TestImportOtterOverlappingReplayConverges(t *testing.T) {
	for _, mode := range []string{"ROW", "FIELD"} {
		t.Run(mode, func(t *testing.T) { replayOverOtter(t, mode) })
	}
}

func replayOverOtter(t *testing.T, mode string) {
	source, target := pair(t)
	// Otter writes table by table, so it may stop further on in one than in another.
	const rounds = 6
	written := map[string]int{"shop.ahead": rounds, "shop.behind": rounds / 2, "shop.paired": rounds - 1}
	// Written column by column, a row may pass through a pair of values that the source never had.
	unique := map[string]string{"shop.ahead": "u", "shop.behind": "u", "shop.paired": "u, w"}
	tables := slices.Sorted(maps.Keys(written))
	for _, side := range []*server{source, target} {
		side.exec("CREATE DATABASE shop")
		for _, table := range tables {
			side.exec(`CREATE TABLE %s (id INT PRIMARY KEY, u INT, w INT, x INT, y INT, UNIQUE (%s));
				INSERT INTO %[1]s SELECT n - 1, n - 1, 0, n, -n FROM %[3]s WHERE n %% %d > 0`, table, unique[table], series(knots*knotSize), knotSize)
		}
	}
	m := newOtterManager(t, target)
	from, to := m.addServer("shop", source), m.addServer("reports", target)
	m.addCanal("shop", source, "")
	pipeline := m.insert("PIPELINE", `'out', %d, '{"destinationName":"shop"}'`, m.insert("CHANNEL", `'orders', '{"syncMode":%q}'`, mode))
	m.addPair(pipeline, m.addTable(from, "shop", ".*"), m.addTable(to, "shop", ".*"))

	random := rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		for _, table := range tables {
			var changes strings.Builder
			for i := range knots * 2 {
				changes.WriteString(tangle(random, table, i%knots))
			}
			// The stand-in for Otter gets the source's rows by running its statements, in one transaction to save time.
			if source.exec(changes.String()); round < written[table] {
				target.exec("BEGIN;" + strings.NewReplacer("BEGIN;", "", "COMMIT;", "").Replace(changes.String()) + "COMMIT")
			}
		}
		// A new table ends freedoor's batch. In one batch, all of a key's changes would be merged into the last.
		source.exec("CREATE TABLE shop.seam_%d (id INT PRIMARY KEY)", round)
	}
	if expectEqual(t, source, target, "shop.ahead"); t.Failed() {
		t.Fatal("the stand-in for Otter did not write what the source has")
	}

	// The writer spares most knots, where it would mend what a replay had spoilt.
	writes := startLoad(t, source, 1, time.Millisecond, func(_ int, random *rand.Rand) string {
		return tangle(random, tables[random.IntN(len(tables))], random.IntN(knots/4))
	})
	s, _ := m.imported()
	s.start().wait()
	writes.advance(t, 50)
	writes.stop()
	s.wait()
	s.expectRejects()
	expectEqual(t, source, target, tables...)
}

func TestImportOtterReplaysAFieldOfACompositeUniqueKey(t *testing.T) {
	source, target := pair(t)
	const table = "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, u INT, w INT, UNIQUE (u, w));"
	source.exec(table + "INSERT INTO shop.t VALUES (1, 1, 0), (2, 2, 1)")
	target.exec(table + "INSERT INTO shop.t VALUES (1, 2, 0), (2, 2, 1)") // as after all three updates
	m := newOtterManager(t, target)
	from, to := m.addServer("shop", source), m.addServer("reports", target)
	m.addCanal("shop", source, "")
	pipeline := m.insert("PIPELINE", `'out', %d, '{"destinationName":"shop"}'`, m.insert("CHANNEL", `'orders', '{"syncMode":"FIELD"}'`))
	m.addPair(pipeline, m.addTable(from, "shop", ".*"), m.addTable(to, "shop", ".*"))
	// The first update, repeated alone, gives row 1 the pair of row 2. The new table ends its batch.
	source.exec(`UPDATE shop.t SET w = 1 WHERE id = 1; CREATE TABLE shop.seam (id INT PRIMARY KEY);
		UPDATE shop.t SET w = 0 WHERE id = 1; UPDATE shop.t SET u = 2 WHERE id = 1`)
	s, _ := m.imported()
	s.launch().await("/healthz").wait()
	expectEqual(t, source, target, "shop.t")
}
