package integration

import "testing"

// This file has tables without a key whose rows differ only in generated columns.

func pairWithGeneratedColumns(t *testing.T) (source, target *server) {
	source, target = pair(t)
	if !hasGeneratedColumns(source) {
		t.Skip("this server has no generated columns")
	}
	return source, target
}

func TestGeneratedColumnsOfAKeylessTableAreComparedAndMended(t *testing.T) {
	source, target := pairWithGeneratedColumns(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE plain (n INT, twice INT AS (n * 2) VIRTUAL);
		CREATE TABLE other (n INT, twice INT AS (n * 2) STORED); INSERT INTO plain (n) VALUES (1), (1), (1), (2); INSERT INTO other (n) VALUES (2), (3)`)
	target.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE plain (n INT, twice INT); CREATE TABLE other (n INT, twice INT AS (n * n) STORED);
		INSERT INTO plain VALUES (1, 2), (1, 7), (1, 2), (2, 4); INSERT INTO other (n) VALUES (2), (3)`)
	compareURLs(t, source.URL(), target.URL(), "--tables", "shop.plain", "--assume-lag", "0s").expect("extra shop.plain 1", "missing shop.plain 1")

	s := follow(t, source, target, "shop.*")
	found := s.verify(1, "shop.*")
	if found.Differences.Missing != 2 || found.Differences.Extra != 2 || len(s.differences(found.ID)) != 4 {
		t.Errorf("the verification ended as %+v", found)
	}
	// A job that may not delete the wrong copy must not put another beside it.
	s.must("backfill", "shop.*")
	s.verify(1, "shop.*", "--repair", "--max-deletes=0")
	target.expect("SELECT * FROM shop.plain ORDER BY 1, 2", "1 2, 1 2, 1 7, 2 4")

	s.verify(0, "shop.plain", "--repair")
	target.expect("SELECT * FROM shop.plain ORDER BY 1, 2", "1 2, 1 2, 1 2, 2 4")
	s.verify(1, "shop.other", "--repair")
	target.expect("SELECT * FROM shop.other ORDER BY 1", "2 4, 3 9")
}

func TestKeylessRowsThatDifferOnlyByTheirWritersZone(t *testing.T) {
	source, target := pairWithGeneratedColumns(t)
	const (
		east  = "SET time_zone = '+08:00'; INSERT INTO shop.bag (at) VALUES ('2005-03-28 00:00:00');"
		utc   = "SET time_zone = '+00:00'; INSERT INTO shop.bag (at) VALUES ('2005-03-27 16:00:00');"
		days  = "SELECT DAY(d) FROM shop.bag ORDER BY 1"
		reset = "SET time_zone = DEFAULT"
	)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.bag (at TIMESTAMP NULL, d DATE AS (DATE(at)) STORED);" + east + utc + east + reset)
	s := follow(t, source, target, "shop.*")
	s.must("backfill", "shop.bag")
	target.expect(days, "27, 28, 28")

	for _, step := range []struct{ statements, want string }{
		{east + reset, "27, 28, 28, 28"},
		{utc + "DELETE FROM shop.bag ORDER BY d DESC LIMIT 2;" + reset, "27, 27, 28"},
		{"BEGIN;" + east + "DELETE FROM shop.bag ORDER BY d LIMIT 1; COMMIT;" + reset, "27, 28, 28"},
		{"DELETE FROM shop.bag ORDER BY d LIMIT 1", "28, 28"},
	} {
		source.exec(step.statements)
		s.wait()
		target.expect(days, step.want)
	}
	if !source.MariaDB() { // which does not log the deleted row's own date
		target.expect("SELECT COUNT(*) FROM retl.retl_job", "1") // no resync has helped
	}

	target.exec("SET time_zone = '+00:00'; ALTER TABLE shop.bag FORCE, ALGORITHM=COPY;" + reset)
	target.expect(days, "27, 27")
	s.verify(1, "shop.bag")
	s.verify(0, "shop.bag", "--repair")
	target.expect(days, "28, 28")
}
