package integration

import (
	"os"
	"testing"
)

// storedState is a source, and a target that has what a release left behind for it.
type storedState struct{ source, target *server }

func restoreState(t *testing.T, file string) storedState {
	source, target := pair(t)
	dump, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	const tables = "CREATE DATABASE shop CHARACTER SET latin1; USE shop; CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE u LIKE t; CREATE TABLE w LIKE t;"
	source.exec(tables+"INSERT INTO t SELECT n, n FROM %s; INSERT INTO u SELECT * FROM t WHERE id <= 5; INSERT INTO w SELECT * FROM t WHERE id <= 2", series(100))
	target.exec(tables + string(dump))
	return storedState{source, target}
}

// savePosition has the stored stream stand at the source's present.
func (st storedState) savePosition(version int) {
	identity := "@@server_uuid"
	if st.source.MariaDB() {
		identity = "CONCAT('server_id ', @@server_id)"
	}
	file, offset := st.source.position()
	st.target.exec("INSERT INTO retl.retl_position VALUES ('default', 'source', '%s', %s, '', 0, '%s', %d, 5, NOW())",
		file, offset, st.source.text("SELECT "+identity), version)
}

// expectJobsToGoOn is about the reject and the two jobs that every stored state has.
func (st storedState) expectJobsToGoOn(t *testing.T, s *service) {
	s.expectRejects("not_in_source shop.u 77")
	mentions(t, s.call("GET", "/v1/jobs/1/differences", "").body, `"kind":"missing","key":{"id":"2"}`)
	decoded[jobStatus](t, s.call("POST", "/v1/jobs/1/repair", ""), 202)
	s.must("jobs", "pace", "2", "--max-rows-per-second", "0")
	s.must("jobs", "resume", "2")
	if repair, backfill := s.finished(1), s.finished(2); repair.Repaired != 2 || backfill.RowsDone != 100 {
		t.Errorf("the jobs ended as %+v and %+v", repair, backfill)
	}
	st.target.expect("SELECT MIN(id), COUNT(*) FROM shop.t", "21 80")
	expectEqual(t, st.source, st.target, "shop.w")
}

func TestAStateOfFormat1OpensWholeAndGoesOn(t *testing.T) {
	st := restoreState(t, "testdata/format1.sql")
	source, target := st.source, st.target
	st.savePosition(0)
	source.exec("INSERT INTO shop.u VALUES (6, 6)")

	// A user without CREATE is told what a DBA must run, and until then the state stays as it was.
	target.exec("DROP USER IF EXISTS plain; CREATE USER plain IDENTIFIED BY 'pa55-w0rd'; GRANT SELECT, INSERT, UPDATE, DELETE ON *.* TO plain")
	s := withURLs(t, source.URL(), "mysql://plain:pa55-w0rd@"+target.Addr(), "--tables", "shop.*")
	s.refusesToRun("have a DBA run this there:\nCREATE TABLE IF NOT EXISTS retl.", "retl.retl_lease")
	target.expect("SELECT version FROM retl.retl_format", "1")
	target.exec(s.must("schema"))

	s.start().wait()
	target.expect("SELECT version FROM retl.retl_format ORDER BY 1", "1, 3")
	target.expect("SELECT id FROM shop.u", "1, 2, 3, 6")
	st.expectJobsToGoOn(t, s)

	s.stop()
	target.exec("INSERT INTO retl.retl_format VALUES (4)")
	s.refusesToRun("has format 4", "upgrade freedoor")
}

func TestAStateOfFormat2OpensWholeAndGoesOn(t *testing.T) {
	st := restoreState(t, "testdata/format2.sql")
	source, target := st.source, st.target
	payer := source.session()
	defer payer.end()
	payer.exec("XA START 'pay'; INSERT INTO shop.u VALUES (8, 8); XA END 'pay'; XA PREPARE 'pay'")
	st.savePosition(1)
	payer.exec("XA COMMIT 'pay'; INSERT INTO shop.u VALUES (6, 6)")

	s := follow(t, source, target, "shop.*")
	if state := s.status().State; state != "paused" {
		t.Errorf("the pipeline was paused, and is now %s", state)
	}
	mentions(t, s.must("audit"), "/v1/jobs/2/pause")
	s.must("resume")
	s.wait()
	target.expect("SELECT version FROM retl.retl_format ORDER BY 1", "2, 3")
	target.expect("SELECT id FROM shop.u", "1, 2, 3, 6, 8")
	st.expectJobsToGoOn(t, s)
}
