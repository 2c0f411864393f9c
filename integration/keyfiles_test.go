package integration

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/testserver"
)

var fileKeys = flag.Int("file-keys", 60_000, "the lines of each file in TestAKeyFileStreams")

const orderLines = "CREATE DATABASE shop; CREATE TABLE shop.line (order_id BIGINT, line_no INT, v INT, PRIMARY KEY (order_id, line_no));"

func keyFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "keys.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// withKeys runs a command with a file of keys, expects an exit code, and returns the output.
func (s *service) withKeys(code int, content string, args ...string) string {
	s.t.Helper()
	cmd := s.command(append(args, "--keys", "-")...)
	cmd.Stdin = strings.NewReader(content)
	out, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		s.t.Fatalf("%s: exit code %d, want %d\n%.3000s", args, got, code, out)
	}
	return string(out)
}

func (s *service) postKeys(path, content string, headers ...string) answer {
	s.t.Helper()
	return s.call("POST", path, content, append(headers, "Content-Type", "text/csv; charset=utf-8")...)
}

type keyFileAnswer struct {
	ID, Keys int
	BadKeys  int `json:"bad_keys"`
	Bad      []struct{ Line int }
	Request  struct{ Keys struct{ Count int } }
}

func TestAKeyFileSendsItsGoodKeysAndListsTheBad(t *testing.T) {
	source, target := pair(t)
	source.exec(orderLines+"INSERT INTO shop.line SELECT n, 2, n FROM %s; INSERT INTO shop.line VALUES (123457000000000000, 2, 0)", series(20))
	s := follow(t, source, target, "shop.*")
	const rows = "SELECT GROUP_CONCAT(order_id ORDER BY order_id) FROM shop.line"

	file := keyFile(t, "\uFEFFLines to fix;;\r\n;;\r\nNote;LINE_NO;Order_ID\r\n\"a;\r\nb\";2;3\r\n;;\r\nx;2;4x\r\ny;2;1,23457E+17\r\nz;2;5\r\n")
	out, code := s.cli("request", "shop.line", "--keys", file)
	mentions(t, out, "2 keys of shop.line are queued", `line 7: "4x" for order_id`, "line 8: ", "a spreadsheet has rounded", "header on line 3")
	if code != 1 {
		t.Errorf("the exit code is %d", code)
	}
	s.withKeys(0, "6\t2\n", "request", "shop.line")
	sent := decoded[keyFileAnswer](t, s.postKeys("/v1/requests?table=shop.line", "7.0,2\n\n8\n9,2.00"), 202)
	if sent.Keys != 2 || sent.BadKeys != 1 || sent.Bad[0].Line != 3 {
		t.Errorf("the answer is %+v", sent)
	}
	s.wait()
	target.expect(rows, "3,5,6,7,9")

	source.exec("SET sql_log_bin = 0; DELETE FROM shop.line WHERE order_id IN (5, 6)")
	mentions(t, s.withKeys(2, "5,2,1\n6,2,1\n", "request", "shop.line", "--type", "D"), "no header tells which")
	s.postKeys("/v1/requests?table=shop.line&typ=D", "5,2").problem(t, 422, "no parameter", "typ")
	s.withKeys(0, "line_no,order_id\n2,6\n", "request", "shop.line", "--type", "d")
	s.wait()
	target.expect(rows, "3,5,7,9")
	s.expectRejects()

	mentions(t, s.withKeys(1, "1x,2\n", "request", "shop.line"), "line 1: ", "no good one")
	s.postKeys("/v1/requests?table=shop.line", "1x,2").problem(t, 422, "no good key")
	mentions(t, s.withKeys(2, strings.Repeat("1,2\n", 3_000_000), "request", "shop.nosuch"), "no pipeline has the table")
	mentions(t, s.withKeys(2, "3,2\n"+strings.Repeat("7", 20<<20), "request", "shop.line"), "line 2 is longer", "Up to line 1, 1 key is queued")
	s.call("POST", "/v1/requests?table=shop.line", "1,2").problem(t, 415, "text/csv")
	s.postKeys("/v1/requests", "1,2").problem(t, 422, "?table=")
	s.refused([]string{"request", "shop.line"}, "--keys FILE")
	s.refused([]string{"verify", "shop.line", "--keys", ""}, "--keys: ")
	mentions(t, s.must("audit", "--json"), "table=shop.line", `\"bad_keys\":2`)
}

// The mysql client prints nothing, not even a header, for a query without rows.
func TestAKeyFileWithoutKeysDoesNothing(t *testing.T) {
	_, target, s := filledPair(t, 20)
	for _, file := range []string{"id\n", ""} {
		mentions(t, s.withKeys(0, file, "request", "shop.t"), "0 keys")
		mentions(t, s.withKeys(0, file, "verify", "shop.t", "--repair"), "only 0 listed keys")
	}
	s.withKeys(2, "v\n", "request", "shop.t")
	s.wait()
	target.expect("SELECT COUNT(*) FROM shop.t", "0")
}

func TestRedisVerifiesOnlyChosenKeys(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.user (name VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, age INT)")
	s := publishing(t, source, c.target(), "tables: [{match: shop.user, format: hash}]").start()
	source.exec("INSERT INTO shop.user VALUES ('ann', 1), ('bo', 2), ('cy', 3), ('di', 4)")
	s.wait()
	c.do("HSET", "shop.user:ann", "age", 9)
	c.do("DEL", "shop.user:bo", "shop.user:cy")
	c.do("HSET", "shop.user:ed", "name", "ed")

	j := s.verify(0, "shop.user", "--repair", "--keys", keyFile(t, "name\nANN\nbo\nDI\ned\nflo\n"))
	s.expectDifferences(j.ID, "shop.user ann changed age", "shop.user bo missing", "shop.user ed extra")
	c.expectKeys(s, "shop.user:ann", "shop.user:bo", "shop.user:di")
}

func TestAKeyFileThatIsCutOffDeletesNoOtherRow(t *testing.T) {
	source, target, s := filledPair(t, 20)
	s.must("backfill", "shop.t")
	source.exec("SET sql_log_bin = 0; DELETE FROM shop.t")
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/requests?table=shop.t&type=D HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"+
		"Content-Type: text/csv\r\nContent-Length: 6\r\n\r\n15\n1", s.token)
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	reply, _ := io.ReadAll(conn)
	mentions(t, string(reply), "did not arrive whole")
	s.wait()
	target.expect("SELECT COUNT(*) FROM shop.t WHERE id <> 15", "19")
}

func TestAKeyFileHasValuesAsAClientExportsThem(t *testing.T) {
	source, target := pair(t)
	zone := source.text("SELECT @@global.time_zone")
	t.Cleanup(func() { source.exec("SET GLOBAL time_zone = '%s'", zone) })
	source.exec(`SET GLOBAL time_zone = '+08:00'; SET time_zone = '+00:00'; CREATE DATABASE shop;
		CREATE TABLE shop.t (id BINARY(16), at TIMESTAMP DEFAULT '2020-01-01', name VARCHAR(9) CHARACTER SET latin1, v INT, PRIMARY KEY (id, at, name));
		INSERT INTO shop.t SELECT UNHEX(REPEAT('ab', 16)), '2024-01-05' + INTERVAL n HOUR, 'é', n FROM %s`, series(12))
	s := follow(t, source, target, "shop.*")
	id := strings.Repeat("AB", 16)
	out := s.withKeys(1, "id,at,name\n"+
		"0x"+id+",2024-01-05 09:00:00,é\n"+
		id+",2024-01-05T02:00:00Z,é\n"+
		id+",2024-01-05 09:00:00,中\n"+
		"abababab-abab-abab-abab-abababababab,2024-01-05 04:00:00+01:00,é\n"+
		"q6urq6urq6urq6urq6urqw==,2024-01-05 12:00:00,é\n", "request", "shop.t")
	mentions(t, out, "line 4: ", "line 6: ", "HEX(id)", "3 keys")
	s.wait()
	target.expect("SELECT GROUP_CONCAT(v ORDER BY v) FROM shop.t", "1,2,3")
	s.expectRejects()
}

func TestAMergedTableStandsForItsShards(t *testing.T) {
	a, target := pair(t)
	b := sharedServer(t, "second")
	for i, source := range []*server{a, b} {
		source.exec("CREATE DATABASE shop")
		for n := range 2 {
			source.exec("CREATE TABLE shop.plain_%d (id INT PRIMARY KEY, v INT); INSERT INTO shop.plain_%[1]d VALUES (%d, 0), (%[2]d + 10, 0);"+
				"CREATE TABLE shop.marked_%[1]d LIKE shop.plain_%[1]d; INSERT INTO shop.marked_%[1]d VALUES (%[2]d, 0), (7, 0)", n, 2*i+n+1)
		}
	}
	s := configured(t, `pipelines: [{name: p, from: [a, b], to: t, tables: [{match: shop.plain_*, into: all.plain, disjoint_keys: true},
  {match: shop.marked_*, into: all.marked, shard_column: shard}]}]`, target, a, b).start()
	const plain = "SELECT GROUP_CONCAT(id ORDER BY id) FROM `all`.plain"
	const marked = "SELECT GROUP_CONCAT(id, shard ORDER BY id, shard) FROM `all`.marked"

	s.withKeys(0, "1\n2\n4\n14\n99\n", "request", "all.plain")
	s.must("request", "all.plain", "--key", "id=3")
	s.withKeys(0, "4\n7\n99\n", "request", "all.marked")
	s.wait()
	target.expect(plain, "1,2,3,4,14")
	target.expect(marked, "4b:shop.marked_1,7a:shop.marked_0,7a:shop.marked_1,7b:shop.marked_0,7b:shop.marked_1")
	s.expectRejects("not_in_source shop.plain_0 99", "not_in_source shop.marked_0 99")

	b.exec("SET sql_log_bin = 0; DELETE FROM shop.plain_1 WHERE id = 4; DELETE FROM shop.marked_1; DELETE FROM shop.marked_0 WHERE id = 7")
	s.withKeys(0, "4\n", "request", "all.plain", "--type", "D")
	s.withKeys(0, "4\n", "request", "all.marked", "--type", "D")
	out := s.withKeys(1, "shard,id\nb:shop.marked_1,7\nc:shop.marked_1,7\n", "request", "all.marked", "--type", "D")
	mentions(t, out, "line 3: ", "is no shard of all.marked")
	s.wait()
	target.expect(plain, "1,2,3,14")
	target.expect(marked, "7a:shop.marked_0,7a:shop.marked_1,7b:shop.marked_0")
	s.expectRejects("not_in_source shop.plain_0 99", "not_in_source shop.marked_0 99")

	target.exec("UPDATE `all`.plain SET v = 1; INSERT INTO `all`.plain VALUES (50, 0), (51, 0)")
	j := s.verify(0, "all.plain", "--repair", "--keys", keyFile(t, "3\n12\n50\n99\n"))
	s.expectDifferences(j.ID, "shop.plain_0 3 changed v", "shop.plain_1 12 missing", "shop.plain_0 50 extra")
	target.expect("SELECT GROUP_CONCAT(id, ':', v ORDER BY id) FROM `all`.plain", "1:1,2:1,3:0,12:0,14:1,51:0")
	j = s.verify(1, "shop.plain_1", "--source", "b", "--keys", keyFile(t, "1\n14\n51\n"))
	s.expectDifferences(j.ID, "shop.plain_1 14 changed v", "shop.plain_1 51 extra")
	j = s.verify(0, "all.marked", "--repair", "--keys", keyFile(t, "id,shard\n7,\n1,a:shop.marked_0\n2,a:shop.marked_0\n"))
	s.expectDifferences(j.ID, "shop.marked_0 1 missing", "shop.marked_0 7 extra")
	target.expect(marked, "1a:shop.marked_0,7a:shop.marked_0,7a:shop.marked_1")
}

func TestADeleteByAMergedNameSparesAnotherShardsRow(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t_0 (id INT PRIMARY KEY); CREATE TABLE shop.t_1 LIKE shop.t_0")
	s := configured(t, "pipelines: [{name: p, from: [a], to: t, door_delete: always, tables: [{match: shop.t_*, into: shop.t, shard_column: shard}]}]", target, source).start()
	source.exec("INSERT INTO shop.t_0 VALUES (7), (8); INSERT INTO shop.t_1 VALUES (7), (8); SET sql_log_bin = 0; DELETE FROM shop.t_0")
	s.wait()
	const rows = "SELECT GROUP_CONCAT(id, shard ORDER BY id, shard) FROM shop.t"

	mentions(t, s.withKeys(1, "7\n", "request", "shop.t", "--type", "D"), "line 1: shard a:shop.t_1 has a row")
	s.must("request", "shop.t", "--type", "D", "--key", "id=8,shard=a:shop.t_0")
	s.wait()
	target.expect(rows, "7a:shop.t_0,7a:shop.t_1,8a:shop.t_1")

	s.edit("door_delete: always, ", "").must("reload")
	s.wait()
	s.withKeys(0, "7\n", "request", "shop.t", "--type", "D")
	s.wait()
	target.expect(rows, "7a:shop.t_1,8a:shop.t_1")
	s.expectRejects("still_in_source shop.t_1 7")
}

func TestVerifyOnlyChosenKeys(t *testing.T) {
	source, target, s := filledPair(t, 100)
	s.must("backfill", "shop.t")
	target.exec("DELETE FROM shop.t WHERE id IN (1, 2); UPDATE shop.t SET v = 0 WHERE id IN (3, 4); INSERT INTO shop.t VALUES (201, 0), (202, 0)")
	mentions(t, s.withKeys(0, "50\n", "verify", "shop.t"), "only 1 listed key")
	mentions(t, s.call("GET", "/v1/pipelines/"+s.status().Name+"/tables", "").body, `"last_verified":null`)
	s.verify(1, "shop.t")

	file := keyFile(t, "id\n1\n3\n5\n201\n300\n3\n")
	report := filepath.Join(t.TempDir(), "report.html")
	j := s.verify(1, "shop.t", "--keys", file, "--report", report)
	s.expectDifferences(j.ID, "shop.t 1 missing", "shop.t 3 changed v", "shop.t 201 extra")
	page, _ := os.ReadFile(report)
	mentions(t, string(page), "Only listed keys")
	s.verify(1, "shop.t", "--keys", file, "--repair", "--max-deletes", "0")
	target.expect("SELECT COUNT(*) FROM shop.t WHERE id = 201", "1")
	s.verify(0, "shop.t", "--keys", file, "--repair")
	target.expect("SELECT GROUP_CONCAT(id, ':', v ORDER BY id) FROM shop.t WHERE id < 5 OR id > 100", "1:1,3:3,4:0,202:0")
	mentions(t, s.withKeys(1, "5\n6x\n", "verify", "shop.t"), "line 2: ", "no differences", "bad keys: 1")

	// The other rows still differ, and freedoor goes on saying so.
	s.expectIncomplete("shop.t differences")
	s.expectSamples(samples{"jobs verification default done": 6, "differences default shop source t": 6})

	const path = "/v1/verifications?table=shop.t"
	first := decoded[keyFileAnswer](t, s.postKeys(path, "5\n6\nx", "Idempotency-Key", "k"), 202)
	again := decoded[keyFileAnswer](t, s.postKeys(path, "id\r\n5\r\n6\r\n", "Idempotency-Key", "k"), 202)
	if first.ID != again.ID || first.Request.Keys.Count != 2 || first.BadKeys != 1 {
		t.Errorf("the answers are %+v and %+v", first, again)
	}
	s.postKeys(path, "5\n7\n", "Idempotency-Key", "k").problem(t, 422, "another request")
	eventually(t, "uploads that made no job are gone", func() bool {
		return target.number("SELECT COUNT(*) FROM retl.retl_job_keys WHERE job_id = 0") == 0
	})
	s.refused([]string{"verify", "shop.t", "--keys", file, "--where", "v > 0"}, "--keys takes one table")

	source.exec("CREATE TABLE shop.named (name VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT); INSERT INTO shop.named VALUES ('ann', 1), ('eve', 1)")
	s.wait()
	target.exec("UPDATE shop.named SET v = 2 WHERE name = 'ann'; INSERT INTO shop.named VALUES ('bob', 1)")
	j = s.verify(0, "shop.named", "--repair", "--keys", keyFile(t, "ANN\nBOB\nEVE\n"))
	s.expectDifferences(j.ID, "shop.named ann changed v", "shop.named bob extra")
	expectEqual(t, source, target, "shop.named")
}

func TestAVerificationOfKeysSurvivesAKill(t *testing.T) {
	_, target, s := filledPair(t, 1000)
	s.must("backfill", "shop.t")
	target.exec("UPDATE shop.t SET v = 0 WHERE id %% 10 = %d", 0)
	var keys strings.Builder
	for n := range 24_000 { // each key many times, and in several stored parts
		fmt.Fprintln(&keys, n%800+1)
	}
	id := decoded[keyFileAnswer](t, s.postKeys("/v1/verifications?table=shop.t&max_rows_per_second=200", keys.String()), 202).ID
	s.until(id, "has begun", func(j jobStatus) bool { return j.RowsDone > 0 })
	s.kill()
	s.start()
	s.call("PATCH", fmt.Sprintf("/v1/jobs/%d", id), `{"max_rows_per_second": 0}`)
	if j := s.finished(id); j.Differences.Changed != 80 || j.RowsDone != 24_000 {
		t.Errorf("the job is %+v", j)
	}

	s.kill()
	s.start()
	eventually(t, "the keys have expired", func() bool { return target.number("SELECT COUNT(*) FROM retl.retl_job_keys") == 0 })
	s.must("jobs", "repair", fmt.Sprint(id))
	target.expect("SELECT COUNT(*), MIN(id) FROM shop.t WHERE v = 0", "20 810")
}

// lineCounter counts the lines that begin with a text, and keeps the others.
type lineCounter struct {
	prefix  string
	count   int
	others  string
	partial []byte
}

func (c *lineCounter) Write(p []byte) (int, error) {
	c.partial = append(c.partial, p...)
	for {
		line, rest, whole := bytes.Cut(c.partial, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		c.partial = rest
		if bytes.HasPrefix(line, []byte(c.prefix)) {
			c.count++
		} else {
			c.others += string(line) + "\n"
		}
	}
}

// keyFileMiB is the most that a process may take. On Linux a child's peak is at least that of the tests'
// own process, which a command that does nothing shows.
func (s *service) keyFileMiB() int {
	idle := s.command("version")
	if err := idle.Run(); err != nil {
		s.t.Fatal(err)
	}
	return (&service{process: idle}).peakMiB() + 100
}

// streamKeys runs a command on a file that is never whole in memory. It returns the bad keys that were listed.
func (s *service) streamKeys(format string, code int, args ...string) int {
	s.t.Helper()
	file, writer := io.Pipe()
	defer file.Close()
	go func() {
		lines := bufio.NewWriter(writer)
		for n := range *fileKeys {
			fmt.Fprintf(lines, format, n+1)
		}
		writer.CloseWithError(lines.Flush())
	}()
	cmd := s.command(append(args, "--keys", "-")...)
	out := &lineCounter{prefix: "line "}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = file, out, out
	began := time.Now()
	_ = cmd.Run() // its exit code says more
	peak := (&service{process: cmd}).peakMiB()
	s.t.Logf("%s of %d lines like %q: %s, and the command's peak is %d MiB", args[0], *fileKeys, format, time.Since(began), peak)
	if cmd.ProcessState.ExitCode() != code || peak > s.keyFileMiB() {
		s.t.Errorf("%s: exit code %d, and %d MiB\n%s", args, cmd.ProcessState.ExitCode(), peak, out.others)
	}
	return out.count
}

// The files go to a process that does not hold the pipeline, and name a table that only a rule's into has.
func TestAKeyFileStreams(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE DATABASE crm; CREATE TABLE crm.t (id INT PRIMARY KEY); CREATE TABLE shop.t_0 (id INT PRIMARY KEY, v INT)")
	all := newReplicas(t, source, target, target,
		"pipelines: [{name: other, from: a, to: t, tables: [crm.t]}, {name: p, from: a, to: t, tables: [{match: shop.t_*, into: shop.t}]}]")[:2]
	all[0].start()
	all[1].start()
	all.shareOut(1, 1)
	holder, others := all.around("p")
	relay := others[0]
	holder.must("wait", "--pipeline", "p")
	target.exec("INSERT INTO shop.t VALUES (1, 0), (%d, 0), (%[1]d + 1, 0)", *fileKeys)

	if listed := relay.streamKeys("%dx\n", 1, "request", "shop.t"); listed != *fileKeys {
		t.Errorf("%d bad keys were listed", listed)
	}
	sent := decoded[keyFileAnswer](t, relay.postKeys("/v1/requests?table=shop.t&type=D", strings.Repeat("1x\n", 30_000)+"1\n"), 202)
	if sent.Keys != 1 || sent.BadKeys != 30_000 || len(sent.Bad) != 10_000 {
		t.Errorf("%d keys, %d bad ones, and %d listed", sent.Keys, sent.BadKeys, len(sent.Bad))
	}
	holder.must("wait", "--pipeline", "p")
	relay.streamKeys("%d\n", 0, "verify", "shop.t", "--detach")
	if *fileKeys > 1_000_000 { // to look so many up takes long, and shows nothing about files
		holder.must("jobs", "cancel", "1")
		relay.streamKeys("%d\n", 0, "request", "shop.t", "--type", "D")
	} else {
		holder.finished(1)
		holder.expectDifferences(1, fmt.Sprintf("shop.t_0 %d extra", *fileKeys))
		relay.streamKeys("%d\n", 0, "request", "shop.t", "--type", "D")
		holder.must("wait", "--pipeline", "p")
		target.expect("SELECT GROUP_CONCAT(id) FROM shop.t", fmt.Sprint(*fileKeys+1))
	}
	for name, s := range map[string]*service{"the holder": holder, "the other process": relay} {
		s.stop()
		t.Logf("the peak of %s is %d MiB", name, s.peakMiB())
		if s.peakMiB() > s.keyFileMiB() {
			t.Errorf("%s took too much memory", name)
		}
	}
}
