package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

const crmTable = "CREATE DATABASE crm; CREATE TABLE crm.t LIKE shop.t;"

func TestASecondPipelineOfTheSameNameIsRefused(t *testing.T) {
	source, target := pair(t)
	other := sharedServer(t, "second")
	source.exec(plainTable + crmTable)
	other.exec(plainTable)
	first := follow(t, source, target, "shop.*")
	withFlags(t, source, target, "--tables", "crm.*").refusesToRun("another pipeline is called default", "--name")
	withFlags(t, source, target, "--tables", "crm.*", "--state", other.URL()).refusesToRun("--name")
	withFlags(t, source, target, "--tables", "shop.*", "--into", "copy.*").refusesToRun("--name")
	withFlags(t, other, target, "--tables", "shop.*").refusesToRun("follows another server", "--name")
	first.stop()
	withFlags(t, source, target, "--tables", "crm.*").refusesToRun("--name default")

	second := follow(t, source, target, "crm.*", "--name", "crm")
	source.exec("INSERT INTO shop.t VALUES (1, 1); INSERT INTO crm.t VALUES (2, 2)")
	second.wait()
	first.start().wait()
	expectEqual(t, source, target, "shop.t", "crm.t")
}

func TestTwoTargetsOnOneStateDatabaseNeedTwoNames(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	to := func(url string) *service {
		return withURLs(t, source.URL(), url, "--tables", "shop.*", "--state", source.URL())
	}
	first := to(newMessageFile(t).target()).start()
	first.stop()
	to(newMessageFile(t).target()).refusesToRun("another target", "--name")

	source.exec("DROP DATABASE retl")
	to(target.URL()).start()
	eventually(t, "the position is on record", func() bool { return source.number("SELECT COUNT(*) FROM retl.retl_serial") == 1 })
	to(sharedServer(t, "second").URL()).refusesToRun("another target", "--name")
}

func TestATableThatComesBackIntoAPipelineIsResynced(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + crmTable + "CREATE TABLE shop.u LIKE shop.t; INSERT INTO shop.u VALUES (9, 9)")
	old := follow(t, source, target, "shop.t")
	source.exec("INSERT INTO shop.t VALUES (1, 1), (2, 2)")
	old.wait()

	// A rolling restart adds a table, and then the process with the old settings takes over again.
	next := follow(t, source, target, "shop.t,crm.*")
	old.stop()
	source.exec("INSERT INTO crm.t VALUES (1, 1), (2, 2)")
	next.wait()
	next.stop()
	source.exec("DELETE FROM crm.t WHERE id = 1; INSERT INTO crm.t VALUES (3, 3); INSERT INTO shop.t VALUES (3, 3)")
	old.start().wait()
	old.stop()
	next.start().wait()
	expectEqual(t, source, target, "shop.t", "crm.t")
	next.stop()

	// Other tables of the same schema may well be a change of mind.
	changed := follow(t, source, target, "shop.u")
	source.exec("UPDATE shop.t SET v = 0; INSERT INTO shop.u VALUES (1, 1)")
	changed.wait()
	target.expect("SELECT id FROM shop.u", "1")
	changed.stop()
	old.start().wait()
	expectEqual(t, source, target, "shop.t")
}

func TestATableThatMovesToAnotherPipelineIsResynced(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + crmTable)
	const other = ", {name: q, from: a, to: t, tables: [crm.t]}"
	s := configured(t, "pipelines: [{name: p, from: a, to: t, tables: [shop.t]}"+other+"]", target, source).start()
	s.must("pause", "--pipeline", "q")
	source.exec("INSERT INTO crm.t VALUES (1, 1); INSERT INTO shop.t VALUES (1, 1)")
	s.must("wait", "--pipeline", "p")
	s.edit(other, "").edit("[shop.t]", "[shop.t, crm.t]").must("reload")
	s.wait()
	expectEqual(t, source, target, "crm.t")
}

// expectNoRowsOf looks through every table of the retl schema that has a column.
func (s *server) expectNoRowsOf(column, name string) {
	s.t.Helper()
	for _, table := range s.rows("SELECT table_name FROM information_schema.columns WHERE table_schema = 'retl' AND column_name = '%s'", column) {
		s.expect(fmt.Sprintf("SELECT COUNT(*) FROM retl.%s WHERE %s = '%s'", table, column, name), "0")
	}
}

func TestARenamedPipelineKeepsAllThatItHad(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable+"INSERT INTO shop.t SELECT n, n FROM %s", series(300))
	s := configured(t, "pipelines: [{name: old, from: a, to: t, tables: [shop.*]}]", target, source).start()
	source.ask("shop.t", "U", "999")
	s.wait()
	job := s.backfill(`{"pipeline": "old", "tables": ["shop.t"], "where": "id > 0", "max_rows_per_second": 10}`).ID
	s.until(job, "runs", func(j jobStatus) bool { return j.State == "running" })
	s.must("pause")
	source.exec("INSERT INTO shop.t VALUES (-1, 1); ALTER TABLE shop.t ADD w INT FIRST; INSERT INTO shop.t VALUES (2, -2, 2)")

	s.edit("name: old", "name: new").refused([]string{"reload"}, "renamed_from: old")
	s.stop()
	s.refusesToRun("renamed_from: old")
	s.edit("name: new", "name: old").start()
	target.exec("UPDATE retl.retl_lag SET as_of = as_of - INTERVAL 1 HOUR")
	s.edit("name: old", "name: new, renamed_from: old").must("reload")
	s.becomes("paused")
	eventually(t, "the lag has come along", func() bool { return s.status().LagSeconds > 3600 })
	target.expect("SELECT COUNT(*) FROM shop.t WHERE id < 0", "0")
	s.must("resume")
	s.must("jobs", "pace", strconv.Itoa(job), "--max-rows-per-second", "0")
	s.finished(job)
	s.wait()
	expectEqual(t, source, target, "shop.t")
	s.expectRejects("not_in_source shop.t 999")
	target.expectNoRowsOf("pipeline", "old")

	// A process that still has the earlier name must not begin anew under it.
	s.stop()
	s.edit("name: new, renamed_from: old", "name: old").refusesToRun("renamed_from: new")
}

func TestARenameGoesOnAfterACrashBetweenItsServers(t *testing.T) {
	source, target := pair(t)
	state := sharedServer(t, "second")
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	flags := []string{"--tables", "shop.*", "--state", state.URL(), "--backfill"}
	old := withFlags(t, source, target, flags...).start()
	eventually(t, "the first backfill is done", func() bool { return state.text("SELECT state FROM retl.retl_job") == "done" })
	old.stop()
	source.exec("INSERT INTO shop.t VALUES (2, 2)")

	lock := state.session()
	defer lock.end()
	lock.exec("BEGIN; SELECT * FROM retl.retl_table_history FOR UPDATE")
	s := withFlags(t, source, target, append(flags, "--name", "shop", "--renamed-from", "default")...).launch()
	eventually(t, "the target has the new name", func() bool { return target.text("SELECT pipeline FROM retl.retl_position") == "shop" })
	s.kill()
	lock.exec("ROLLBACK")
	s.start().wait()
	expectEqual(t, source, target, "shop.t")
	s.expectRejects()
	eventually(t, "the first backfill is recognised", func() bool { return strings.Contains(s.log.String(), "the pipeline's first backfill") })
	state.expect("SELECT pipeline, state FROM retl.retl_job", "shop done")
	state.expectNoRowsOf("pipeline", "default")
}

// mergedSources merges shop.t of the sources a and b, whose rows have a time that an update would change.
func mergedSources(t *testing.T) (s *service, b, target *server) {
	a, target := pair(t)
	b = sharedServer(t, "second")
	for _, source := range []*server{a, b} {
		source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, at DATETIME ON UPDATE CURRENT_TIMESTAMP);"+
			"INSERT INTO shop.t SELECT n, '2020-01-01' FROM %s", series(5001))
	}
	s = configured(t, "pipelines: [{name: p, from: [a, b], to: t, tables: [{match: shop.t, shard_column: shard}]}]", target, a, b).start()
	s.must("backfill", "shop.t")
	return s, b, target
}

const rowsByShard = "SELECT shard, COUNT(*) FROM shop.t GROUP BY shard ORDER BY shard"

func TestARenamedSourceKeepsItsShard(t *testing.T) {
	s, b, target := mergedSources(t)
	job := s.backfill(`{"source": "b", "tables": ["shop.t"], "max_rows_per_second": 10}`).ID
	s.until(job, "runs", func(j jobStatus) bool { return j.State == "running" })
	s.must("pause")
	b.exec("DELETE FROM shop.t WHERE id = 1")
	s.edit("[a, b]", "[a, west]").edit("  b: {", "  west: {").refused([]string{"reload"}, "renamed_from: b")
	s.edit("west: {", "west: {renamed_from: b, ").must("reload")
	s.must("resume")
	s.must("jobs", "pace", strconv.Itoa(job), "--max-rows-per-second", "0")
	s.finished(job)
	s.wait()
	target.expect(rowsByShard, "a:shop.t 5001, west:shop.t 5000")
	target.expectNoRowsOf("source", "b")

	// Names ignore case, and the shard column does not.
	s.edit("  a: {", "  A: {").must("reload")
	s.wait()
	target.expect(rowsByShard, "A:shop.t 5001, west:shop.t 5000")
	s.verify(0, "shop.t")
}

func TestARemovedShardCanBePurged(t *testing.T) {
	s, _, target := mergedSources(t)
	mentions(t, s.must("shards"), "no removed shard")
	s.refused([]string{"shards", "purge", "b"}, "no removed shard")
	s.edit("[a, b]", "[a]").must("reload")
	s.wait()
	mentions(t, s.must("shards"), "b:shop.t", "5001")
	s.refused([]string{"shards", "purge", "a:shop.t"}, "no removed shard")
	mentions(t, s.must("shards", "purge", "b"), "deleted 5001 rows of b:shop.t")
	target.expect(rowsByShard, "a:shop.t 5001")

	s.edit("[a]", "[a, b]").must("reload")
	s.wait()
	target.expect(rowsByShard, "a:shop.t 5001, b:shop.t 5001")
}
