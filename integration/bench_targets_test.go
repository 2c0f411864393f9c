//go:build interop

package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

// destination is a kind of target.
type destination struct {
	name string
	// pipelines returns the part of the file that has the pipeline p, and what it needs beside the source a.
	pipelines func(to replication) string
	// rows returns those of a table's copy, each as id|k|c|pad.
	rows func(to replication, table string) []string
	// doubts says that work is not done until a pair has confirmed its rows.
	doubts bool
}

// replication is one run's copy.
type replication struct {
	// state is its MySQL target too, if it has one.
	source, state *server
	// schema is that of the copy, and no other run's.
	schema string
}

const sysbenchRows = "SELECT CONCAT_WS('|', id, k, c, pad) FROM %s.%s"

func oneWay(to replication, url string) string {
	return fmt.Sprintf("sources: {a: %q}\ntargets: {t: %s}\npipelines: [{name: p, from: a, to: t, tables: [{match: %s.*, into: %s.*}]}]", to.source.URL(), url, benchSchema, to.schema)
}

func mysqlDestinations() []destination {
	rows := func(to replication, table string) []string { return to.state.rows(sysbenchRows, to.schema, table) }
	return []destination{
		{name: "MySQL", rows: rows, pipelines: func(to replication) string { return oneWay(to, strconv.Quote(to.state.URL())) }},
		{name: "A two-way pair", rows: rows, doubts: true, pipelines: func(to replication) string {
			return fmt.Sprintf(`sources: {a: %q, b: %q}
targets: {a: %[1]q, b: %[2]q}
pipelines:
  - {name: p, from: a, to: b, tables: [{match: %[3]s.*, into: %[4]s.*}], two_way: {channel: 1, home: source}}
  - {name: from-%[4]s, from: b, to: a, tables: [{match: %[4]s.*, into: %[3]s.*}], two_way: {channel: 1, home: target}}`, to.source.URL(), to.state.URL(), benchSchema, to.schema)
		}},
	}
}

func (r rig) documentDestinations() []destination {
	redis, search, wide := cache{testserver.StartRedis(r.b), r.b}, cluster{testserver.StartSearch(r.b), r.b}, hbase{testserver.StartHBase(r.b), r.b}
	read := func(documents map[string]string) (rows []string) {
		for _, text := range documents {
			row := decoded[struct {
				ID, K  int
				C, Pad string
			}](r.b, answer{body: text}, 0)
			rows = append(rows, fmt.Sprint(row.ID, "|", row.K, "|", row.C, "|", row.Pad))
		}
		return rows
	}
	return []destination{
		{name: "Redis", pipelines: func(to replication) string { return oneWay(to, redis.target()) }, rows: func(to replication, table string) []string {
			return read(redis.all(to.schema + "." + table))
		}},
		{name: "OpenSearch", pipelines: func(to replication) string { return oneWay(to, search.target()) }, rows: func(to replication, table string) (rows []string) {
			const page = 10_000
			for from := 0; from <= r.rows/sysbenchTables; from += page {
				rows = append(rows, read(search.search(to.schema+"."+table, fmt.Sprintf(`{"range": {"id": {"gte": %d, "lt": %d}}}`, from, from+page)))...)
			}
			return rows
		}},
		{name: "HBase", pipelines: func(to replication) string { return oneWay(to, wide.url()) }, rows: func(to replication, table string) (rows []string) {
			for _, cells := range wide.rows(to.schema + ":" + table) {
				rows = append(rows, strings.Join([]string{cells["CF:id"], cells["CF:k"], cells["CF:c"], cells["CF:pad"]}, "|"))
			}
			return rows
		}},
	}
}

// measure starts freedoor, times commands, and leaves the pipeline paused. The sample has freedoor's processor time for the target's.
func (r rig) measure(d destination, to replication, commands ...string) sample {
	ours := newService(r.b)
	ours.withFile(fmt.Sprintf("listen: %s\nstate: %q\n%s\n", ours.address, to.state.URL(), d.pipelines(to))).start()
	defer ours.stop()
	var before sample
	took := r.timed(to.state, func() {
		before = usage(r.b, ours.process.Process.Pid)
		for _, command := range commands {
			ours.must(strings.Fields(command)...)
		}
		eventually(r.b, "no key is in doubt", func() bool { return !d.doubts || to.state.number("SELECT EXISTS (SELECT 1 FROM retl.retl_doubt)") == 0 })
	})
	after := usage(r.b, ours.process.Process.Pid)
	took.target, took.mib = after.target-before.target, after.mib
	ours.must("pause", "--pipeline", "p")
	for n := 1; n <= sysbenchTables; n++ {
		table := fmt.Sprint("sbtest", n)
		want, got := r.source.rows(sysbenchRows, benchSchema, table), d.rows(to, table)
		if expectSameRows(r.b, table, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); r.b.Failed() {
			r.b.FailNow()
		}
	}
	return took
}

// BenchmarkTargets shows what each kind of target takes beside MySQL, for a twentieth of the usual rows.
func BenchmarkTargets(b *testing.B) {
	r := rig{source: benchServer(b), rows: *benchRows / 20}.in(b)
	r.source.exec("CREATE DATABASE %s", benchSchema)
	r.sysbench("prepare")
	var backfills, backlogs []side
	var copies int
	for i, d := range slices.Concat(mysqlDestinations(), r.documentDestinations()) {
		// The last backfill's copy is kept for the backlogs.
		to := replication{source: r.source, state: benchServer(b)}
		backfills = append(backfills, side{d.name, func() sample {
			copies++
			to.schema = fmt.Sprint("copy", copies)
			to.state.exec("DROP DATABASE IF EXISTS retl")
			return r.measure(d, to, "backfill --method range --pipeline p "+benchSchema+".*", "wait")
		}})
		backlogs = append(backlogs, side{d.name, func() sample {
			if i == 0 {
				r.writeBacklog(r.rows / 4)
			}
			return r.measure(d, to, "resume --pipeline p", "wait")
		}})
	}
	r.race(fmt.Sprintf("Range backfill of %d rows", r.rows), backfills...)
	r.race(fmt.Sprintf("Catching up on %d changes", r.rows), backlogs...)
}
