package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// These are the benchmarks of docs/reference/performance.md. Run them with make bench.

// sysbenchRig has a million rows, and a table for lags.
func sysbenchRig(b *testing.B) rig {
	r := rig{b: b, source: benchServer(b), rows: *benchRows}
	r.source.exec("CREATE DATABASE %s; CREATE TABLE %[1]s.beat (id INT PRIMARY KEY, n BIGINT)", benchSchema)
	r.sysbench("prepare")
	return r
}

func (r rig) part(name string, measure func(rig)) {
	r.b.Run(name, func(b *testing.B) { measure(r.in(b)) })
}

func (r rig) far() rig {
	r.roundTrip = 30 * time.Millisecond
	return r
}

const local, far = "freedoor", "freedoor, 30 ms away"

// localSides makes a side for the program under test, and one for the baseline if there is one.
func localSides[T any](r rig, side func(r rig, name string) T) []T {
	sides := []T{side(r, local)}
	if *benchBaseline != "" {
		r.program = *benchBaseline
		sides = append(sides, side(r, "baseline"))
	}
	return sides
}

func BenchmarkPeers(b *testing.B) {
	r := sysbenchRig(b)
	r.part("backfill", func(r rig) {
		sides := localSides(r, func(r rig, name string) side { return r.backfill(name, "auto") })
		sides = append(sides, r.byLoadData())
		if *benchPeers {
			sides = append(sides, r.mydumper())
		}
		r.race("Default backfill", sides...)
	})
	r.part("buffer", func(r rig) {
		sides := localSides(r, func(r rig, name string) side { return r.backfill(name, "buffer") })
		if *benchPeers {
			sides = append(sides, r.mysqldump())
		}
		r.race("Backfill through `retl_buffer`", sides...)
	})
	r.part("far", func(r rig) {
		r.race("Default backfill, without the start", r.backfillJob(local), r.far().backfillJob(far))
	})
	r.part("delayed", rig.delayedWorkers)
	r.part("throttled", rig.throttledWorkers)
	r.part("repair", func(r rig) {
		// Each program has a target of its own, since one may not open the state that the other has stored.
		var targets []*server
		sides := localSides(r, func(r rig, name string) side {
			target := r.copied()
			targets = append(targets, target)
			return r.repair(name, target)
		})
		if *benchPeers {
			sides = append(sides, r.tableSync(targets[0]), r.far().repair(far, targets[0]))
		}
		r.race("Finding and mending 100 rows", sides...)
	})
	r.part("verify", func(r rig) {
		target := r.copied()
		r.race("Verifying equal tables", r.verify(local, target), r.far().verify(far, target))
	})
	r.part("door", func(r rig) {
		r.race("A million keys inserted by hand", slices.Concat(localSides(r, rig.door)...)...)
	})
	r.part("catch-up", func(r rig) {
		copiers := localSides(r, rig.ours)
		if *benchPeers {
			copiers = append(copiers, r.replica())
		}
		r.race(fmt.Sprintf("Catching up on %d changes", 4*backlogTransactions()), r.catchUp(copiers...)...)
	})
	r.part("unsynced", func(r rig) {
		r.race("Catching up beside a replica that never waits for its disk", r.catchUp(r.ours(local), r.unsyncedReplica())...)
	})
	r.part("lag", func(r rig) {
		sides := localSides(r, func(r rig, name string) side { return r.steadyLag(r.ours(name)) })
		if *benchPeers {
			sides = append(sides, r.steadyLag(r.replica()))
		}
		r.race("p99 of the lag at 200 transactions/s", sides...)
	})
}

// BenchmarkShapes copies tables that are not like sysbench's.
func BenchmarkShapes(b *testing.B) {
	manyColumns, manyValues := "id INT PRIMARY KEY", "n"
	for i := 1; i < 1000; i++ {
		manyColumns += fmt.Sprintf(", c%d INT", i)
		manyValues += fmt.Sprintf(", n * %d %% 100003", 7919*i)
	}
	for _, shape := range []struct {
		name, work, columns, values string
		rows                        int
	}{
		{"wide", "Wide rows", "id INT PRIMARY KEY, k INT NOT NULL, doc JSON, picture BLOB, KEY (k)",
			"n, CRC32(n) % 1000, JSON_OBJECT('id', n, 'price', n / 8e0, 'tags', JSON_ARRAY('new', SHA2(n, 256)), 'text', REPEAT(SHA2(n, 512), 7))," +
				" CONCAT(RANDOM_BYTES(1000), RANDOM_BYTES(1000), RANDOM_BYTES(1000), RANDOM_BYTES(1000), RANDOM_BYTES(1000))", 40_000},
		{"columns", "1,000 columns", manyColumns, manyValues, 20_000},
		{"composite", "Composite string key", "tenant VARCHAR(20), code VARCHAR(40), k INT NOT NULL, c CHAR(120) NOT NULL, PRIMARY KEY (tenant, code), KEY (k)",
			"CONCAT('tenant-', n % 100), LEFT(SHA2(n, 256), 32), CRC32(n) % 100000, LEFT(SHA2(n, 512), 119)", 500_000},
	} {
		b.Run(shape.name, func(b *testing.B) {
			r := rig{source: benchServer(b), rows: shape.rows}.in(b)
			r.source.exec("CREATE DATABASE %s; CREATE TABLE %[1]s.t (%s); INSERT INTO %[1]s.t SELECT %[3]s FROM %s", benchSchema, shape.columns, shape.values, series(shape.rows))
			r.race(shape.work, r.backfill(local, "auto"), r.byLoadData(), r.mydumper())
		})
	}
}

// BenchmarkTenfold shows how time and memory grow with the tables.
func BenchmarkTenfold(b *testing.B) {
	r := sysbenchRig(b).in(b)
	each := r.rows / sysbenchTables
	for table := 1; table <= sysbenchTables; table++ {
		r.source.exec("ALTER TABLE %s.sbtest%d DROP INDEX k_%[2]d", benchSchema, table)
		for n := 1; n < 10; n++ {
			r.source.exec("SET sql_log_bin = 0; INSERT INTO %s.sbtest%d SELECT id + %d, k + %[3]d, c, pad FROM %[1]s.sbtest%[2]d WHERE id <= %[4]d", benchSchema, table, n*each, each)
		}
		r.source.exec("ALTER TABLE %s.sbtest%d ADD INDEX k_%[2]d (k)", benchSchema, table)
	}
	r.rows *= 10
	r.race("Ten million rows", r.backfill(local, "auto"))
}
