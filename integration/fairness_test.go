package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// churnedShards are tables of one server that go into shop.t with no shard column.
type churnedShards struct {
	source, target *server
	count, rows    int
}

func newChurnedShards(source, target *server, count, rows int) churnedShards {
	source.exec("CREATE DATABASE shop")
	for n := range count {
		source.exec("CREATE TABLE shop.t_%d (id INT PRIMARY KEY, v INT, pad CHAR(40)); INSERT INTO shop.t_%[1]d SELECT n * %d + %[1]d, n, LEFT(SHA2(n, 224), 40) FROM %[3]s",
			n, count, series(rows))
	}
	return churnedShards{source, target, count, rows}
}

func (m churnedShards) follow(t testing.TB) *service {
	return follow(t, m.source, m.target, "shop.t_*", "--into", "shop.t")
}

// churn has one client delete rows, give them new keys and move them between shards, at full speed.
func (m churnedShards) churn(t testing.TB) *load {
	fresh := (m.rows + 1) * m.count
	return startLoad(t, m.source, 1, 0, func(_ int, random *rand.Rand) string {
		from, to := random.IntN(m.count), random.IntN(m.count)
		id := (1+random.IntN(m.rows))*m.count + from
		fresh++
		return []string{
			fmt.Sprintf("DELETE FROM shop.t_%d WHERE id = %d", from, id),
			fmt.Sprintf("UPDATE shop.t_%d SET id = %d WHERE id >= %d ORDER BY id LIMIT 1", from, fresh, id),
			fmt.Sprintf("BEGIN; DELETE FROM shop.t_%d WHERE id = %d; INSERT INTO shop.t_%d SELECT %[2]d, 0, 'moved' FROM DUAL WHERE ROW_COUNT() > 0; COMMIT", from, id, to),
		}[random.IntN(3)]
	})
}

func (m churnedShards) expectEqual(t testing.TB) {
	t.Helper()
	var shards []string
	for n := range m.count {
		shards = append(shards, fmt.Sprint("SELECT * FROM shop.t_", n))
	}
	const row = "CONCAT_WS(' ', id, v, pad)"
	expectSameRows(t, "shop.t", m.source.digests(row, "("+strings.Join(shards, " UNION ALL ")+") shards"), m.target.digests(row, "shop.t"))
}

func TestMergedShardsAreBackfilledUnderAWriterAtFullSpeedAndAKill(t *testing.T) {
	for _, method := range []string{"buffer", "range"} {
		t.Run(method, func(t *testing.T) {
			source, target := pair(t)
			shards := newChurnedShards(source, target, 16, 4000)
			s := shards.follow(t)
			writer := shards.churn(t)
			writer.advance(t, 500)
			id := s.backfill(fmt.Sprintf(`{"schema": "shop", "method": %q}`, method)).ID
			s.until(id, "gets on", func(j jobStatus) bool { return j.RowsDone > 10_000 || j.State == "failed" })
			s.kill()
			s.start().finished(id)
			s.wait() // which must return though the writer goes on
			writer.stop()
			s.wait()
			shards.expectEqual(t)
			s.expectRejects()
		})
	}
}

const floodedTables = 20

func createFloodedTables(source *server, rows int) {
	for n := range floodedTables {
		source.exec("CREATE TABLE shop.f_%d (id INT PRIMARY KEY, v INT); INSERT INTO shop.f_%[1]d SELECT n, n FROM %s", n, series(rows))
	}
}

// flood asks for one key after another, each in a transaction of its own, and goes round the tables.
func flood(t testing.TB, source *server, rows int, pause time.Duration) *load {
	var asked int
	return startLoad(t, source, 1, pause, func(int, *rand.Rand) string {
		asked++
		return askSQL(fmt.Sprint("shop.f_", asked%floodedTables), "I", fmt.Sprint(1+asked/floodedTables%rows), "DUAL")
	})
}

func TestAFloodOfSingleKeysABulkRequestAndABackfillAllGetOn(t *testing.T) {
	const rows = 50
	source, target := pair(t)
	source.exec(plainTable+"INSERT INTO shop.t SELECT n, n FROM %s; CREATE TABLE shop.u LIKE shop.t; INSERT INTO shop.u SELECT * FROM shop.t", series(30_000))
	createFloodedTables(source, rows)
	s := follow(t, source, target, "shop.*")
	asker := flood(t, source, rows, 0)
	asker.advance(t, floodedTables*rows)
	source.exec("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;" + askSQL("shop.u", "I", "id", "shop.u"))
	s.finished(s.backfill(`{"tables": ["shop.t"]}`).ID)
	s.must("wait", "--timeout", "2m") // though the flood goes on
	expectEqual(t, source, target, "shop.t", "shop.u")
	for n := range floodedTables {
		expectEqual(t, source, target, fmt.Sprint("shop.f_", n))
	}
	s.expectRejects()
}

// queueUp has each request become a chunk of its own while no look-up can begin. The result lets them begin.
func queueUp(s *service, source *server, requests ...func()) (release func()) {
	holder := source.session()
	holder.exec("LOCK TABLES retl.retl_watermark WRITE")
	for _, request := range requests {
		before := s.status().Sources[0].WaitingKeys
		request()
		eventually(s.t, "the request is queued", func() bool { return s.status().Sources[0].WaitingKeys > before })
	}
	return holder.end
}

func TestSmallRequestsOfManyTablesShareTheirMarks(t *testing.T) {
	const rows = 3
	source, target := pair(t)
	source.exec("CREATE DATABASE shop")
	createFloodedTables(source, rows)
	s := follow(t, source, target, "shop.*")
	s.must("pause")
	for n := range floodedTables * rows {
		target.exec(`INSERT INTO retl.retl_chunk VALUES (NULL, 'default', 'source', 0, 1, 0, 'shop', 'f_%d', 1, '{"purpose":"request"}', CONCAT(X'005501', %d))`,
			n%floodedTables, 1+n/floodedTables)
	}
	marks := func() int {
		return source.status("Com_insert")
	}
	before := marks()
	s.must("resume")
	s.wait()
	if put := marks() - before; put >= floodedTables {
		t.Errorf("%d requests for %d tables took %d marks", floodedTables*rows, floodedTables, put)
	}
	for n := range floodedTables {
		expectEqual(t, source, target, fmt.Sprint("shop.f_", n))
	}
}

func TestSkippingOneRequestSkipsNoneThatWasServedWithIt(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1), (2, 1000), (3, 2000), (4, 4)")
	target.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v TINYINT)")
	s := follow(t, source, target, "shop.*")
	asking := func(id string) func() { return func() { source.ask("shop.t", "U", id) } }
	queueUp(s, source, asking("1"), asking("4"), asking("2"), asking("3"))()
	s.stopsWith("id=2")
	s.must("skip", "--reason", "first")
	s.stopsWith("id=3")
	s.must("skip", "--reason", "second")
	s.wait()
	target.expect("SELECT id FROM shop.t", "1, 4")
	s.expectRejects("skipped shop.t 2", "skipped shop.t 3")
}

// A holder's clock may be far ahead of its successor's. The release before this one stored the time as a ticket.
func TestWaitWaitsForARequestWhoseTicketIsATimeToCome(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	s := follow(t, source, target, "shop.*")
	holder := source.session()
	defer holder.end()
	holder.exec("LOCK TABLES shop.t WRITE")
	target.exec(`INSERT INTO retl.retl_chunk VALUES (NULL, 'default', 'source', 0, %d, 0, 'shop', 't', 1, '{"purpose":"request"}', X'00550131')`,
		time.Now().Add(time.Hour).UnixMicro())
	if out, code := s.cli("wait", "--timeout", "2s"); code != 2 {
		t.Errorf("wait ends with %d before the row was looked up: %s", code, out)
	}
	holder.exec("UNLOCK TABLES")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestALockedTableHoldsUpNoOther(t *testing.T) {
	for _, side := range []string{"source", "target"} {
		t.Run(side, func(t *testing.T) { expectLockHoldsUpNoOther(t, side) })
	}
}

func expectLockHoldsUpNoOther(t *testing.T, side string) {
	source, target := pair(t)
	source.exec(plainTable+"INSERT INTO shop.t SELECT n, n FROM %s", series(300))
	for _, table := range []string{"big", "u", "v"} {
		source.exec("CREATE TABLE shop.%s LIKE shop.t; INSERT INTO shop.%[1]s SELECT * FROM shop.t", table)
	}
	s := follow(t, source, target, "shop.*")
	holder := map[string]*server{"source": source, "target": target}[side].session()
	defer holder.end()
	holder.exec("LOCK TABLES shop.big WRITE")
	for chunks := 1; chunks <= 5; chunks++ {
		source.exec(askSQL("shop.big", "U", "n", series(200)))
		eventually(t, "the request is a chunk of its own", func() bool {
			return target.number("SELECT COUNT(*) FROM retl.retl_chunk WHERE table_name = 'big'") >= chunks
		})
	}
	source.ask("shop.big", "U", "300")
	source.ask("shop.t", "U", "1")
	eventually(t, "the other table's row arrives", func() bool { return target.text("SELECT id FROM shop.t") == "1" })
	reason := "shop.big is locked on the " + side
	eventually(t, "status names the lock", func() bool { return strings.Contains(s.status().Error, reason) })

	backfill := s.backfill(`{"tables": ["shop.big", "shop.u"]}`).ID
	repair := decoded[jobStatus](t, s.call("POST", "/v1/verifications", `{"tables": ["shop.big", "shop.v"]}`), 202).ID
	for _, id := range []int{backfill, repair} {
		s.until(id, "is done with its other table", func(j jobStatus) bool { return j.Tables[1].State == "done" })
		s.waitsFor(id, reason)
	}
	s.finished(s.backfill(`{"tables": ["shop.t"]}`).ID)

	holder.exec("UNLOCK TABLES")
	s.finished(backfill)
	s.finished(repair)
	s.wait()
	expectEqual(t, source, target, "shop.big", "shop.t", "shop.u")
	eventually(t, "status has no error", func() bool { return s.status().Error == "" })
}

func TestJobsOutsideTheirHoursLeaveTheirPlacesAndAQueuedJobSaysWhy(t *testing.T) {
	source, target, s := filledPair(t, 300)
	later := time.Now().UTC().Add(3 * time.Hour)
	hours := later.Format("15:04-") + later.Add(time.Hour).Format("15:04") + " UTC"
	var ids []int
	for range 17 {
		ids = append(ids, s.backfill(fmt.Sprintf(`{"schema": "shop", "hours": %q, "max_rows_per_second": 1}`, hours)).ID)
	}
	s.finished(s.backfill(`{"schema": "shop"}`).ID)
	expectEqual(t, source, target, "shop.t")
	for _, id := range ids {
		s.waitsFor(id, "outside the hours "+hours)
	}
	for _, id := range ids {
		decoded[jobStatus](t, s.call("PATCH", fmt.Sprint("/v1/jobs/", id), `{"hours": ""}`), 200)
	}
	s.waitsFor(ids[16], "16 jobs of its pipeline are at work")
}

func TestWorkGoesOnWithFourConnectionsToTheSource(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable+"INSERT INTO shop.t SELECT n, n FROM %s", series(60_000))
	source.exec("DROP USER IF EXISTS few; CREATE USER few IDENTIFIED BY 'pa55-w0rd' WITH MAX_USER_CONNECTIONS 4; GRANT ALL ON *.* TO few")
	s := withURLs(t, "mysql://few:pa55-w0rd@"+source.Addr(), target.URL(), "--tables", "shop.*").start()
	s.must("backfill", "shop.*")
	s.must("verify", "shop.*")
	expectEqual(t, source, target, "shop.t")
	if log := s.log.String(); strings.Contains(log, "start the server") {
		t.Errorf("the log blames the server's address:\n%s", log)
	}
}

// Otter's documentation has applications use the door so.
func TestAnApplicationThatUsesTheBufferNeverDeadlocksWithABackfill(t *testing.T) {
	source, target, s := filledPair(t, 150_000)
	id := s.backfill(`{"schema": "shop", "method": "buffer"}`).ID
	application := source.session()
	defer application.end()
	for n := 1; s.job(id).State != "done" && !t.Failed(); {
		for range 20 {
			n++
			own := []string{"", " WHERE ID = LAST_INSERT_ID()"}[n%2]
			statements := fmt.Sprintf("BEGIN; UPDATE shop.t SET v = v + 1 WHERE id = %d; %s; DO SLEEP(0.003); DELETE FROM retl.retl_buffer%s; COMMIT",
				n, askSQL("shop.t", "U", fmt.Sprint(n), "DUAL"), own)
			if _, err := application.ExecContext(context.Background(), statements); err != nil {
				t.Fatalf("transaction %d: %v\n%s", n, err, source.text("SHOW ENGINE INNODB STATUS"))
			}
		}
	}
	s.wait()
	expectEqual(t, source, target, "shop.t")
	source.expect("SELECT COUNT(*) FROM retl.retl_buffer", "0")
}

func TestABackfillThatWaitsForAnOpenTransactionOnTheBufferBlocksNoAlter(t *testing.T) {
	source, target, s := filledPair(t, 300)
	application := source.session()
	defer application.end()
	application.exec("BEGIN; %s; DELETE FROM retl.retl_buffer", askSQL("shop.t", "U", "1", "DUAL"))
	id := s.backfill(`{"schema": "shop", "method": "buffer"}`).ID
	eventually(t, "the job's insert waits", func() bool {
		return source.number("SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'INSERT INTO retl.retl_buffer%'") > 0
	})
	source.exec("SET lock_wait_timeout = 20; ALTER TABLE shop.t ADD w INT")
	s.waitsFor(id, "retl.retl_buffer is locked on the source")
	application.exec("COMMIT")
	s.finished(id)
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestManyRejectsAreRetriedWhileTheDoorRecordsThemAgain(t *testing.T) {
	const keys = 60_000
	source, target := pair(t)
	source.exec(plainTable)
	s := follow(t, source, target, "shop.*")
	source.exec(askSQL("shop.t", "U", "n", series(keys)))
	s.wait()
	mentions(t, s.must("rejects", "retry"), fmt.Sprint(keys))
	s.wait()
	target.expect("SELECT COUNT(*) FROM retl.retl_reject", fmt.Sprint(keys))
	if log := s.log.String(); strings.Contains(log, "Deadlock") {
		t.Errorf("a deadlock was not got over at once:\n%s", log)
	}
}

// One table of each kind of writer is in the turn. Only the last has a row that the target refuses.
func TestSmallRequestsShareATransactionAndOneThatIsRefusedTakesNoOtherWithIt(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1), (2, 1000)")
	for _, table := range []string{"a", "s_0", "s_1", "u"} {
		source.exec("CREATE TABLE shop.%s LIKE shop.t", table)
	}
	source.exec("INSERT INTO shop.a VALUES (1, 1), (2, 2); INSERT INTO shop.u SELECT * FROM shop.a; INSERT INTO shop.s_0 VALUES (1, 1); INSERT INTO shop.s_1 VALUES (2, 2)")
	target.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v TINYINT)")
	s := configured(t, `pipelines: [{name: p, from: [a], to: t, on_error: reject, tables: [{match: "shop.s_*", into: shop.s}, "shop.*"]}]`, target, source).start()
	const request = insertBuffer + "(0, 'shop.a', 'I', %d), (0, 'shop.t', 'I', %[1]d), (0, 'shop.s_%d', 'I', %[1]d), (0, 'shop.u', 'I', %[1]d)"
	file, offset := target.position()
	source.exec(request, 1, 0)
	s.wait()
	var written []string
	for _, event := range target.rows("SHOW BINLOG EVENTS IN '%s' FROM %s", file, offset) {
		if strings.Contains(event, "(shop.") {
			written = append(written, "table")
		} else if strings.Contains(event, "COMMIT") {
			written = append(written, "commit")
		}
	}
	mentions(t, strings.Join(written, " "), "table table table table commit")

	source.exec(request, 2, 1)
	s.wait()
	expectEqual(t, source, target, "shop.a", "shop.u")
	target.expect("SELECT id FROM shop.s UNION ALL SELECT id FROM shop.t", "1, 2, 1")
	s.expectRejects("refused shop.t 2")
	source.expect(selectReceipts, "1 5 done NULL, 6 6 rejected refused, 7 8 done NULL")
}
