package integration

import "testing"

func TestAStartBeforeTheDumpLeavesNoKeylessRowTwice(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.log (v INT); INSERT INTO shop.log VALUES (1)")
	file, offset := source.position()
	source.exec(`USE shop; INSERT INTO log VALUES (2), (2), (3); UPDATE log SET v = 4 WHERE v = 1;
		CREATE TABLE later (v INT); INSERT INTO later VALUES (1)`)
	target.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE log (v INT); INSERT INTO log VALUES (4), (2), (2), (3);
		CREATE TABLE later (v INT); INSERT INTO later VALUES (1)`)
	source.exec("INSERT INTO shop.log VALUES (5); DELETE FROM shop.log WHERE v = 3")
	s := follow(t, source, target, "shop.*", "--start", file+":"+offset)
	s.wait()
	target.expect("SELECT v FROM shop.log ORDER BY v", "2, 2, 4, 5")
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
