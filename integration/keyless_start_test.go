package integration

import (
	"strings"
	"testing"
)

func TestAStartBeforeTheDumpLeavesNoKeylessRowTwice(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.log (v INT); INSERT INTO shop.log VALUES (1)")
	file, offset := source.position()
	source.exec(`USE shop; INSERT INTO log VALUES (2), (2), (3); UPDATE log SET v = 4 WHERE v = 1;
		CREATE TABLE later (v INT); INSERT INTO later VALUES (1)`)
	target.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE log (v INT); INSERT INTO log VALUES (4), (2), (2), (3);
		CREATE TABLE later (v INT); INSERT INTO later VALUES (1)`)
	source.exec("INSERT INTO shop.log VALUES (5); DELETE FROM shop.log WHERE v = 2 LIMIT 1")
	s := follow(t, source, target, "shop.*", "--start", file+":"+offset)
	s.wait()
	target.expect("SELECT v FROM shop.log ORDER BY v", "2, 3, 4, 5")
	target.expect("SELECT v FROM shop.later", "1")

	jobs := len(s.allJobs())
	s.kill()
	s.start().wait()
	if now := s.allJobs(); len(now) != jobs {
		t.Errorf("a later start has ordered a job: %+v", now)
	}
}

func TestAKeylessTableThatJoinsFromADumpHasNoRowTwice(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE shop.log (v INT)")
	follow(t, source, target, "shop.t").stop()
	source.exec("INSERT INTO shop.log VALUES (1), (1)")
	target.exec("CREATE TABLE shop.log (v INT); INSERT INTO shop.log VALUES (1), (1)")
	follow(t, source, target, "shop.*").wait()
	target.expect("SELECT v FROM shop.log", "1, 1")
}

func TestAKeylessTableThatStartsOntoRowsKeepsThoseOfTheTarget(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.log (v INT)")
	file, offset := source.position()
	source.exec("INSERT INTO shop.log VALUES (1), (2)")
	target.exec("CREATE DATABASE shop; CREATE TABLE shop.log (v INT); INSERT INTO shop.log VALUES (1), (8), (9)")
	s := follow(t, source, target, "shop.*", "--start", file+":"+offset)
	s.wait()
	target.expect("SELECT v FROM shop.log ORDER BY v", "1, 2, 8, 9")
	s.expectIncomplete("shop.log differences")
	s.cure("shop.log")
	target.expect("SELECT v FROM shop.log ORDER BY v", "1, 2")
}

func TestTheWayBackResyncsNoKeylessTable(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.log (v INT); INSERT INTO shop.log VALUES (1), (1)")
	s := follow(t, source, target, "shop.*").copyAll()
	s.must("cutover", "--yes")
	target.exec("INSERT INTO shop.log VALUES (2)")
	s.wait()
	s.must("cutover", "--back", "--yes")
	source.exec("INSERT INTO shop.log VALUES (3)")
	s.wait()
	target.expect("SELECT v FROM shop._log_fenced ORDER BY v", "1, 1, 2, 3")
	if strings.Contains(s.log.String(), "resynced") {
		t.Error("a table was resynced")
	}
}
