package integration

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// comparison is the outcome of one freedoor compare.
type comparison struct {
	t    testing.TB
	code int
	mib  int
	// said is what it printed, and report its report in JSON.
	said, report string

	Job struct {
		State            string
		RowsDone         int `json:"rows_done"`
		Differences      struct{ Missing, Extra, Changed int }
		Undecided        int
		MissingTables    int `json:"missing_tables"`
		UncomparedTables int `json:"uncompared_tables"`
		Warnings         []string
	}
	Differences []struct {
		difference
		Undecided bool
	}
}

// compareURLs runs the flag form.
func compareURLs(t testing.TB, source, target string, flags ...string) comparison {
	t.Helper()
	return compareWith(t, append([]string{"--source", source, "--target", target}, flags...)...)
}

func compareWith(t testing.TB, flags ...string) comparison {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.json")
	s := &service{t: t, program: program, raceSetting: watchForRaces(t)}
	s.process = s.command(append([]string{"compare", "--report", file}, flags...)...)
	var said bytes.Buffer
	s.process.Stdout, s.process.Stderr = &said, &said
	if err := s.process.Start(); err != nil {
		t.Fatal(err)
	}
	ownPeak := watchPeak(s.process.Process.Pid)
	if err := s.process.Wait(); s.process.ProcessState == nil {
		t.Fatal(err)
	}
	c := comparison{t: t, code: s.process.ProcessState.ExitCode(), mib: cmp.Or(<-ownPeak, s.peakMiB()), said: said.String()}
	if report, err := os.ReadFile(file); err == nil {
		c.report = string(report)
		if err := json.Unmarshal(report, &c); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// watchPeak sends the most resident MiB that a process had, once it has ended, or 0 without /proc.
func watchPeak(pid int) <-chan int {
	result := make(chan int, 1)
	go func() {
		var kib int
		for now := peakOf(pid); now.kib > 0; now = peakOf(pid) {
			kib = now.kib
			throttle(10 * time.Millisecond)
		}
		result <- kib >> 10
	}()
	return result
}

// expect takes each listed row as "kind table key", with "undecided" before it if it is. A row without a key is
// named by its first value. The exit code must be 0 only if there is none.
func (c comparison) expect(want ...string) comparison {
	c.t.Helper()
	var got []string
	for _, d := range c.Differences {
		var key []string
		for _, column := range slices.Sorted(maps.Keys(d.Key)) {
			key = append(key, d.Key[column])
		}
		if len(key) == 0 {
			key = []string{*cmp.Or(d.Columns[0].Source, d.Columns[0].Target)}
		}
		line := fmt.Sprint(d.Kind, " ", d.Table, " ", strings.Join(key, ","))
		if d.Undecided {
			line = "undecided " + line
		}
		got = append(got, line)
	}
	slices.Sort(got)
	code := min(len(want)+c.Job.MissingTables+c.Job.UncomparedTables, 1)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) || c.code != code {
		c.t.Fatalf("compare ended with %d and listed %q, want %d and %q\n%s", c.code, got, code, want, c.said)
	}
	return c
}

// loginWith makes a user that has only some grants, and returns its URL. The binlog gets nothing of that.
func (s *server) loginWith(user, grants string) string {
	s.t.Helper()
	s.exec("SET sql_log_bin = 0; DROP USER IF EXISTS %s; CREATE USER %[1]s IDENTIFIED BY 'pa55-w0rd';"+grants, user)
	return "mysql://" + user + ":pa55-w0rd@" + s.Addr()
}

func (s *server) selectOnly() string { return s.loginWith("looker", "GRANT SELECT ON shop.* TO %[1]s") }

func TestCompareNeedsOnlySelectAndWritesNothing(t *testing.T) {
	source, target := pair(t)
	for _, s := range []*server{source, target} {
		s.exec(`CREATE DATABASE shop;
			CREATE TABLE shop.orders (id INT PRIMARY KEY, note VARCHAR(20), mood ENUM('why?', 'fine') NOT NULL);
			CREATE TABLE shop.tags (name VARCHAR(20) PRIMARY KEY);
			CREATE TABLE shop.log (line VARCHAR(20), n INT);
			CREATE TABLE shop.narrow (id INT PRIMARY KEY, v INT);
			INSERT INTO shop.orders SELECT n, n, 1 + n %% 2 FROM %s;
			INSERT INTO shop.tags VALUES ('abc'), ('def');
			INSERT INTO shop.log VALUES ('a', 1), ('a', 1), ('b', NULL)`, series(3000))
	}
	from, to := source.selectOnly(), target.selectOnly()
	if c := compareURLs(t, from, to, "--tables", "shop.*").expect(); c.Job.RowsDone != 3005 {
		t.Errorf("%d rows were compared, want 3005", c.Job.RowsDone)
	}

	source.exec("CREATE TABLE shop.fresh (id INT PRIMARY KEY); INSERT INTO shop.fresh VALUES (1), (2)")
	target.exec(`UPDATE shop.orders SET note = '<b>' WHERE id = 7; DELETE FROM shop.orders WHERE id = 3000;
		INSERT INTO shop.orders VALUES (5000, '', 'fine'); UPDATE shop.tags SET name = 'ABC' WHERE name = 'abc';
		DELETE FROM shop.log WHERE line = 'a' LIMIT 1; INSERT INTO shop.log VALUES ('c', 3);
		ALTER TABLE shop.narrow DROP v`)
	sourceFile, sourceOffset := source.position()
	targetFile, targetOffset := target.position()
	c := compareURLs(t, from, to, "--tables", "shop.*", "--assume-lag", "0s").expect(
		"changed shop.orders 7", "missing shop.orders 3000", "extra shop.orders 5000", "changed shop.tags abc",
		"missing shop.log a", "extra shop.log c")
	if c.Job.MissingTables != 1 || c.Job.UncomparedTables != 1 || c.Job.Differences.Missing != 4 {
		t.Errorf("the job is %+v, want one table of each kind and the missing one's rows", c.Job)
	}
	mentions(t, c.said, "note: 7 -> <b>", "the target has no table shop.fresh", "ALTER TABLE `shop`.`narrow` ADD")
	compareURLs(t, from, to, "--tables", "shop.orders", "--where", "id < 100", "--assume-lag", "0s").expect("changed shop.orders 7")

	// With the binlog, the table's last transaction shows that no tool has anything left to bring.
	c = compareURLs(t, source.URL(), target.URL(), "--tables", "shop.orders").expect(
		"changed shop.orders 7", "missing shop.orders 3000", "extra shop.orders 5000")
	if len(c.Job.Warnings) > 0 {
		t.Errorf("it warns of %q", c.Job.Warnings)
	}
	source.expectPosition(sourceFile, sourceOffset)
	target.expectPosition(targetFile, targetOffset)
	target.expect("SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = 'retl'", "0")

	s := newService(t)
	for flags, want := range map[string]string{
		"--tables shpo.*":                         "shpo.* matches no table",
		"--tables shop.* --where nothing=1":       "nothing",
		"--tables shop.* --wait 0s":               "--wait must be above zero",
		"--tables shop.* --pipeline other":        "give --pipeline one of default",
		"--tables shop.* --report r.txt":          "no known format",
		"--tables shop.* --target " + from:        "compared with itself",
		"--tables shop.* --target redis://h:6379": "only MySQL targets",
	} {
		said := s.refused(append([]string{"compare", "--source", from, "--target", to}, strings.Fields(flags)...), want)
		if strings.Contains(said, "pa55") {
			t.Errorf("%s shows the password: %s", flags, said)
		}
	}
}

func TestCompareFollowsAFilesMappingBesideAnotherFreedoor(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop;
		CREATE TABLE shop.part_1 (id INT PRIMARY KEY, v INT); CREATE TABLE shop.part_2 LIKE shop.part_1;
		CREATE TABLE shop.people (id INT PRIMARY KEY, name VARCHAR(20), secret VARCHAR(20));
		INSERT INTO shop.part_1 VALUES (1, 1), (3, 3); INSERT INTO shop.part_2 VALUES (2, 2), (4, 4);
		INSERT INTO shop.people VALUES (1, 'ann', 'hush'), (2, 'bo', 'hush'), (30, 'cy', 'hush')`)
	s := configured(t, `pipelines:
  - name: p
    from: a
    to: t
    tables:
      - {match: 'shop.part_*', into: copy.parts}
      - {match: shop.people, into: copy.folk, exclude: [secret], rename: {name: called}, filter: id < 10}
`, target, source).start()
	s.must("backfill", "shop.*")
	compareWith(t, s.args...).expect()

	// The checkpoint of the stopped freedoor tells damage from what it has yet to copy.
	s.stop()
	source.exec("UPDATE shop.part_1 SET v = 0 WHERE id = 3; UPDATE shop.people SET name = 'al' WHERE id = 1")
	target.exec("DELETE FROM copy.parts WHERE id = 4; INSERT INTO copy.parts VALUES (9, 9); UPDATE copy.folk SET called = 'x' WHERE id = 2")
	c := compareWith(t, append(s.args, "--wait", "1s")...).expect(
		"missing shop.part_2 4", "extra shop.part_1 9", "changed shop.people 2",
		"undecided changed shop.part_1 3", "undecided changed shop.people 1")
	if strings.Contains(c.said+c.report, "hush") {
		t.Errorf("a hidden value is shown:\n%s", c.report)
	}
	mentions(t, c.said, "2 rows are undecided", "has not caught up")
	for _, format := range []string{"csv", "html"} {
		file := filepath.Join(t.TempDir(), "report."+format)
		s.cli(append([]string{"compare", "--wait", "1ms", "--report", file}, s.args...)...)
		text, _ := os.ReadFile(file)
		mentions(t, string(text), "2 rows are undecided", "id=3")
	}
}

func TestCompareOfManyWideDifferencesTakesBoundedMemory(t *testing.T) {
	source, target := pair(t)
	const rows = 50_000
	for i, s := range []*server{source, target} {
		s.exec(`SET sql_log_bin = 0; CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, a TEXT, b TEXT);
			CREATE TABLE shop.log (a TEXT);
			INSERT INTO shop.t SELECT n, REPEAT('%d', 600), REPEAT('%[1]d', 600) FROM %s;
			INSERT INTO shop.log SELECT CONCAT(id, a) FROM shop.t WHERE id <= 6000`, i, series(rows))
	}
	c := compareURLs(t, source.URL(), target.URL(), "--tables", "shop.*", "--assume-lag", "0s")
	found := c.Job.Differences
	if found.Changed != rows || found.Missing != 6000 || found.Extra != 6000 || c.mib > 100 {
		t.Errorf("it found %+v in %d MiB\n%s", found, c.mib, c.said)
	}
	t.Logf("%d MiB", c.mib)
}
