package integration

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

// account makes a user with no grants, and returns its URL.
func account(t *testing.T, s *server, options string) string {
	if s.number("SELECT COUNT(*) FROM mysql.user WHERE user = 'sync'") > 0 { // MySQL 5.5 has no IF EXISTS here
		s.exec("DROP USER sync")
	}
	s.exec("CREATE USER sync IDENTIFIED BY 'pa55-w0rd' " + options)
	t.Cleanup(func() { s.exec("DROP USER sync") })
	return syncURL(s.Addr())
}

func TestDoctorsGrantsAreEnough(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	s := withURLs(t, account(t, source, ""), account(t, target, ""), "--tables", "shop.*")
	doctor := append([]string{"doctor"}, s.args...)

	s.refusesToRun("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO 'sync'@'%';", "CREATE TABLE IF NOT EXISTS retl.retl_buffer", "shop.* matches no table")
	source.exec("GRANT SELECT ON shop.* TO sync")
	grant := regexp.MustCompile(`(?m)^\w+ +(source|target|state).*\n +Cure: (GRANT .*;)`)
	for _, cure := range grant.FindAllStringSubmatch(s.refused(doctor), -1) {
		if cure[1] == "source" {
			source.exec(cure[2])
		} else {
			target.exec(cure[2])
		}
	}
	source.expect("SHOW DATABASES LIKE 'retl'", "")
	mentions(t, s.must(doctor...), "its binlog can be followed", "1 table of source source can be read")

	s.start()
	source.exec("INSERT INTO shop.t VALUES (2, 2)")
	source.ask("shop.t", "I", "1")
	s.wait()
	expectEqual(t, source, target, "shop.t")
	if mentions(t, s.log.String(), "need a backfill"); strings.Contains(s.log.String(), "pa55-w0rd") {
		t.Error("the log shows the password")
	}
}

func TestTheSchemaCommandIsAllADBANeedsToCreate(t *testing.T) {
	source, target := pair(t)
	s := newService(t)
	schema := s.must("schema")
	if file, err := os.ReadFile("../schema.sql"); err != nil || string(file) != schema {
		t.Errorf("the command does not print schema.sql (%v)", err)
	}
	s.args = []string{"--source", account(t, source, ""), "--target", account(t, target, ""), "--tables", "shop.*", "--listen", s.address}
	for _, server := range []*server{source, target} {
		server.exec(plainTable + schema + schema + "GRANT SELECT, INSERT, UPDATE, DELETE ON *.* TO sync")
	}
	source.exec("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO sync")
	target.exec("GRANT TRIGGER ON shop.* TO sync")
	s.start()
	source.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestWrongSettingsAreAllNamedWithTheirCures(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE shop.cased (k VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY);" +
		"CREATE TABLE shop.at (k DATETIME(6) PRIMARY KEY); CREATE TABLE shop.rekeyed LIKE shop.t; CREATE TABLE shop.old LIKE shop.t; SET GLOBAL binlog_format = 'MIXED'")
	t.Cleanup(func() { source.exec("SET GLOBAL binlog_format = 'ROW'") })
	target.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY); CREATE TABLE shop.cased (k VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY);" +
		"CREATE TABLE shop.at (k DATETIME PRIMARY KEY); CREATE TABLE shop.rekeyed (id INT, v INT PRIMARY KEY); CREATE TABLE shop.old (id INT PRIMARY KEY, v INT) ENGINE=MyISAM")
	s := withFlags(t, source, target, "--tables", "shop.*")
	want := []string{
		"SET GLOBAL binlog_format = 'ROW';", "ALTER TABLE `shop`.`t` ADD `v` int NULL",
		"tells a from A", "would round its key", "PRIMARY KEY (`id`)", "ALTER TABLE `shop`.`old` ENGINE=InnoDB;",
	}
	s.refused(append([]string{"doctor"}, s.args...), want...)
	s.refusesToRun(want...)
	target.expect("SHOW DATABASES LIKE 'retl'", "")
}

func TestServersThatCannotBeUsed(t *testing.T) {
	source, target := pair(t)
	s, down := newService(t), freeAddress(t)
	for url, want := range map[string][]string{
		"mysql://root:hunter2@" + down:          {"cannot connect to " + down, "Cure: start the server"},
		"mysql://root:hunter2@" + source.Addr(): {"Access denied", "Cure: check the user and password"},
		"postgres://root:hunter2@" + down:       {"--source", "mysql://"},
	} {
		for _, command := range []string{"run", "doctor"} {
			if out := s.refused([]string{command, "--source", url, "--target", target.URL(), "--tables", "shop.*", "--listen", s.address}, want...); strings.Contains(out, "hunter2") {
				t.Errorf("the password shows in:\n%s", out)
			}
		}
	}
	s.refused([]string{"status"}, "freedoor is unavailable at "+s.address, "Cure: start `freedoor run`")
	s.withFile("listen: "+s.address+"\nsorces: {}\n").refusesToRun("freedoor.yaml:2", "sorces")

	filtered := ownServer(t, testserver.Options{Args: []string{"--binlog-do-db=shop"}})
	filtered.exec(plainTable)
	withFlags(t, filtered, target, "--tables", "shop.*").refusesToRun("keeps the schema retl out of its binlog")
}

func TestTheToken(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := withFlags(t, source, target, "--tables", "shop.*")
	s.token = "s3cret-s3cret-s3cret"
	s.start()
	mentions(t, s.must("status"), "default", "running")
	mentions(t, s.must("status", "--json"), `"lag_seconds"`)
	mentions(t, s.call("GET", "/openapi.json", "").body, "/v1/pipelines/{name}/wait")
	s.call("POST", "/v1/pipelines/nosuch/wait", "").problem(t, 404, "there is default")
	s.call("POST", "/v1/pipelines/default/wait", `{"timeout": "soon"}`).problem(t, 422, "such as 90s")
	s.call("GET", "/v1/nosuch", "").problem(t, 404)
	decoded[pipelineStatus](t, s.call("POST", "/v1/pipelines/default/wait", ""), 200)

	for _, s.token = range []string{"", "wrong"} {
		s.call("GET", "/v1/rejects", "").problem(t, 401, "FREEDOOR_TOKEN")
		s.refused([]string{"wait"}, "the token is missing or wrong")
		s.await("/healthz").await("/readyz")
	}
	if s.stop(); strings.Contains(s.log.String(), "s3cret") {
		t.Error("the log shows the token")
	}

	s.token = ""
	s.start()
	s.call("GET", "/v1/rejects", "", "Host", "rebound.example").problem(t, 403)
	s.call("POST", "/v1/pipelines/default/wait", "", "Origin", "https://elsewhere.example").problem(t, 403)
}

func TestWaitTimesOutAndSIGTERMEndsABlockedWrite(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := follow(t, source, target, "shop.*")
	lock := target.session()
	defer lock.end()
	lock.exec("LOCK TABLES shop.t WRITE")
	source.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.refused([]string{"wait", "--timeout", "2s"}, "has not caught up in 2s")
	if lag := s.status().LagSeconds; lag < 1.5 {
		t.Errorf("the lag is %v s", lag)
	}
	s.stop()
	lock.exec("UNLOCK TABLES")
	s.start().wait()
	expectEqual(t, source, target, "shop.t")
}

func TestTLSCoversEveryConnection(t *testing.T) {
	source, target := pair(t)
	ca, err := source.CAFile()
	if err != nil {
		t.Skipf("this version makes no certificates of its own: %v", err)
	}
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	url := account(t, source, "REQUIRE SSL")
	source.exec("GRANT ALL ON *.* TO sync")
	s := newService(t)
	with := func(tls string) *service {
		return s.withFile(fmt.Sprintf("listen: %s\nsources: {a: {url: %q%s}}\ntargets: {t: {url: %q}}\npipelines: [{name: p, from: [a], to: t, tables: [shop.*]}]",
			s.address, url, tls, target.URL()))
	}
	withURLs(t, url+"?tls=false", target.URL(), "--tables", "shop.*").refusesToRun("requires TLS")
	with(fmt.Sprintf(", tls: {ca: %q}", ca)).refusesToRun("certificate", "Cure: ")
	with(fmt.Sprintf(", tls: {ca: %q, verify: ca}", ca)).start()
	source.exec("INSERT INTO shop.t VALUES (2, 2)")
	source.ask("shop.t", "I", "1")
	s.wait()
	expectEqual(t, source, target, "shop.t")
	s.stop()

	with("").start()
	source.exec("INSERT INTO shop.t VALUES (3, 3)")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestALaterStartWaitsForATargetThatIsDown(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	wire := networkTo(t, target)
	s := withURLs(t, source.URL(), wire.url(), "--state", source.URL(), "--tables", "shop.*")
	s.start().stop()
	wire.cut()
	source.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.launch().await("/healthz")
	wire.heal()
	s.wait()
	expectEqual(t, source, target, "shop.t")
}
