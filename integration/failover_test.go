package integration

import (
	"fmt"
	"testing"
)

// followPrimary starts a pipeline of plainTable with a standby.
func followPrimary(t *testing.T, grants string, noGTID bool) (replicated, *server, *service) {
	r, target := replicate(t, grants, noGTID), sharedServer(t, "target")
	r.primary.exec(plainTable)
	return r, target, r.withStandby(t, target).start()
}

// expectFollows checks that changes, DDL and the door work on the promoted replica, across a restart too.
func expectFollows(t *testing.T, s *service, source, target *server) {
	t.Helper()
	source.exec("ALTER TABLE shop.t ADD w INT; INSERT INTO shop.t VALUES (-2, 2, 2); SET sql_log_bin = 0; INSERT INTO shop.t VALUES (-3, 3, 3)")
	source.ask("shop.t", "I", "-3")
	s.wait()
	expectEqual(t, source, target, "shop.t")
	s.kill()
	source.exec("INSERT INTO shop.t VALUES (-4, 4, 4)")
	s.start().wait()
	expectEqual(t, source, target, "shop.t")
	s.expectRejects()
}

func TestFailoverUnderWritesAndBackfills(t *testing.T) {
	const rows = 20000
	r, target := replicate(t, readerGrants+retlGrants, false), sharedServer(t, "target")
	r.primary.exec(plainTable+"INSERT INTO shop.t SELECT n, n FROM %s; CREATE TABLE shop.u LIKE shop.t; INSERT INTO shop.u SELECT * FROM shop.t", series(rows))
	s := r.withStandby(t, target).start()
	writer := plainChurn(t, r.primary, rows)
	jobs := []int{
		s.backfill(`{"tables": ["shop.t"], "method": "buffer", "max_rows_per_second": 1000}`).ID,
		s.backfill(`{"tables": ["shop.u"], "method": "range", "max_rows_per_second": 1000}`).ID,
	}
	s.until(jobs[0], "is under way", func(j jobStatus) bool { return j.RowsDone > 0 })
	writer.advance(t, 50)
	writer.stop()
	r.killPrimaryCaughtUp(s)
	r.promote()

	writer = plainChurn(t, r.replica, rows)
	for _, id := range jobs {
		s.must("jobs", "pace", fmt.Sprint(id), "--max-rows-per-second", "0")
	}
	for _, id := range jobs {
		s.finished(id)
	}
	writer.advance(t, 50)
	writer.stop()
	expectFollows(t, s, r.replica, target)
	expectEqual(t, r.replica, target, "shop.u")
}

func TestFailoverByPlannedSwitchover(t *testing.T) {
	r, target, s := followPrimary(t, readerGrants+retlGrants, false)
	r.primary.exec("INSERT INTO shop.t VALUES (1, 1)")
	r.switchOver()
	r.replica.exec("INSERT INTO shop.t VALUES (2, 2)")
	eventually(t, "the service moves unasked", func() bool { return target.text("SELECT id FROM shop.t") == "1, 2" })
	expectFollows(t, s, r.replica, target)
}

func TestFailoverBehindOneAddress(t *testing.T) {
	r, target := replicate(t, readerGrants+retlGrants, false), sharedServer(t, "target")
	r.primary.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	address := newMovingAddress(t, r.primary)
	s := withSource(t, fmt.Sprintf("url: %q", syncURL(address.Addr().String())), target).start()
	s.must("backfill", "shop.t") // which leaves connections to the old primary
	r.switchOver()
	address.to.Store(r.replica)
	expectFollows(t, s, r.replica, target)
}

// read_only does not bind this user, so only the service's own care keeps the replica clean.
func TestFailoverNeverWritesToAnUnpromotedStandby(t *testing.T) {
	r, target, s := followPrimary(t, "GRANT ALL ON *.* TO sync", false)
	r.killPrimaryCaughtUp(s)
	file, offset := r.replica.position()
	s.kill()
	s.launch().await("/healthz")
	s.cli("request", "shop.t", "--key", "id=-1")
	s.refused([]string{"wait", "--timeout", "3s"})
	r.replica.expectPosition(file, offset)
	r.promote()
	expectFollows(t, s, r.replica, target)
}

func TestFailoverToAReplicaThatLacksWhatWeHadStops(t *testing.T) {
	r, target, s := followPrimary(t, readerGrants+retlGrants, false)
	r.catchUp()
	r.onReplica("STOP SLAVE")
	r.primary.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.wait()
	r.killPrimary()
	for id := 2; id < 30; id++ { // past the sequence number that MariaDB's primary had reached
		r.replica.exec("INSERT INTO shop.t VALUES (%d, 0)", id)
	}
	r.promote()
	s.stopsWith("freedoor recover")
	target.expect("SELECT id FROM shop.t", "1")
	s.must("recover")
	expectEqual(t, r.replica, target, "shop.t")
}

func TestFailoverWithoutGTIDsStops(t *testing.T) {
	if sharedServer(t, "source").MariaDB() {
		t.Skip("MariaDB always has GTIDs")
	}
	r, target, s := followPrimary(t, readerGrants+retlGrants, true)
	r.killPrimaryCaughtUp(s)
	r.promote()
	r.replica.exec("INSERT INTO shop.t SELECT n, n FROM %s", series(5000))
	s.stopsWith()
	target.expect("SELECT COUNT(*) FROM shop.t", "0")
}

func TestFailoverOfTheTargetBehindOneAddress(t *testing.T) {
	source, r := sharedServer(t, "source"), replicate(t, retlGrants+fmt.Sprintf(copyGrant, "shop"), false)
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	address := newMovingAddress(t, r.primary)
	s := followOver(t, source.URL(), syncURL(address.Addr().String()), "shop.*")
	s.must("verify", "shop.t", "--repair")
	r.switchOver()
	address.to.Store(r.replica)
	source.exec("INSERT INTO shop.t VALUES (2, 2)")
	s.must("wait", "--timeout", "1m")
	s.verify(0, "shop.t")
	expectEqual(t, source, r.replica, "shop.t")
}

func TestFailoverNeverWritesToADemotedPrimary(t *testing.T) {
	r, _, s := followPrimary(t, "GRANT ALL ON *.* TO sync", false)
	s.wait()
	s.kill()
	r.primary.exec("SET GLOBAL read_only = ON")
	file, offset := r.primary.position()
	s.launch().await("/healthz").refused([]string{"wait", "--timeout", "2s"})
	mentions(t, s.status().Error, "read-only")
	r.primary.expectPosition(file, offset)
}
