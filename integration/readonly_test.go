package integration

import (
	"fmt"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

// useReadOnly does all that a source allows which is only read. The application writes to primary, and catchUp brings that to source.
func useReadOnly(t *testing.T, primary, source *server, url string, catchUp func()) {
	const rows = 5000
	target := sharedServer(t, "target")
	primary.exec(plainTable+"INSERT INTO shop.t SELECT n, n FROM %s", series(rows+10))
	catchUp()
	s := withSource(t, fmt.Sprintf("url: %q, read_only: true", url), target)
	s.must(append([]string{"doctor"}, s.args...)...)
	s.start()
	primary.exec("INSERT INTO shop.t VALUES (0, 0)")
	catchUp()
	s.must("request", "shop.t", "--key", "id=7")
	s.wait()
	target.expect("SELECT id FROM shop.t", "0, 7")

	writer := plainChurn(t, primary, rows)
	if j := s.finished(s.backfill(`{"schema": "shop", "max_rows_per_second": 5000}`).ID); j.Tables[0].Method != "range" {
		t.Errorf("the job ended as %+v", j)
	}
	for range 3 {
		writer.advance(t, 20)
		s.verify(0, "shop.t")
	}
	target.exec("UPDATE shop.t SET v = 0 WHERE id = 5001; DELETE FROM shop.t WHERE id = 5002; INSERT INTO shop.t VALUES (6000, 0)")
	s.expectDifferences(s.verify(0, "shop.t", "--repair").ID, "shop.t 5001 changed v", "shop.t 5002 missing", "shop.t 6000 extra")
	writer.stop()
	catchUp()

	file, offset := source.position()
	s.kill()
	s.start().wait()
	s.verify(0, "shop.t") // on a source that stands still
	expectEqual(t, source, target, "shop.t")
	s.expectRejects()
	source.expect("SHOW DATABASES LIKE 'retl'", "")
	source.expectPosition(file, offset)
}

func TestReadOnlyPrimary(t *testing.T) {
	source := sharedServer(t, "source")
	url := account(t, source, "")
	source.exec(readerGrants)
	useReadOnly(t, source, source, url, func() {})
}

func TestReadOnlyReplica(t *testing.T) {
	r := replicate(t, readerGrants, false)
	if !r.replica.MariaDB() {
		r.replica.exec("SET GLOBAL super_read_only = ON")
	}
	useReadOnly(t, r.primary, r.replica, syncURL(r.replica.Addr()), r.catchUp)
}

func TestReadOnlyNeedsGTIDs(t *testing.T) {
	source := ownServer(t, testserver.Options{NoGTID: true})
	if source.MariaDB() {
		t.Skip("MariaDB always has GTIDs")
	}
	source.exec(plainTable)
	withSource(t, fmt.Sprintf("url: %q, read_only: true", source.URL()), sharedServer(t, "target")).refusesToRun("read_only", "GTID", "Cure: ")
}

func TestReadOnlyWaitTimesOutWhileTheTargetIsBlocked(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, pad TEXT)")
	s := withSource(t, fmt.Sprintf("url: %q, read_only: true", source.URL()), target).start()
	dba := target.session()
	defer dba.end()
	dba.exec("LOCK TABLES shop.t WRITE")
	source.exec("INSERT INTO shop.t SELECT n, REPEAT('x', 10000) FROM %s", series(2000))
	for range 2 { // by the second, the follower has filled the queue
		s.refused([]string{"wait", "--timeout", "1s"}, "has not caught up")
	}
	dba.exec("UNLOCK TABLES")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}
