package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// limitedSource returns the URL of a user who may read only what the grants name.
func limitedSource(t *testing.T, source *server, selects ...string) string {
	url := account(t, source, "")
	source.exec("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO sync; " + retlGrants)
	for _, on := range selects {
		source.exec("GRANT SELECT " + on + " TO sync")
	}
	return url
}

func expectNoneUnseen(t *testing.T, out string) {
	t.Helper()
	if strings.Contains(out, "may not see") {
		t.Errorf("a needless warning:\n%s", out)
	}
}

func TestJobsAndDoctorSayThatGrantsMayHideTables(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE shop.hidden LIKE shop.t; INSERT INTO shop.t VALUES (1, 1); INSERT INTO shop.hidden VALUES (1, 1)")
	s := withURLs(t, limitedSource(t, source, "ON shop.t"), target.URL(), "--tables", "shop.*").start()
	warning := []string{"may not see all of the schema shop", "GRANT SELECT ON `shop`.* TO"}
	doctor := append([]string{"doctor"}, s.args...)

	for _, command := range [][]string{doctor, {"backfill", "shop.*", "--dry-run"}, {"backfill", "shop.*"}, {"jobs", "1"}} {
		mentions(t, s.must(command...), warning...)
	}
	for _, name := range []string{"report.json", "report.csv", "report.html"} {
		file := filepath.Join(t.TempDir(), name)
		mentions(t, s.must("verify", "shop.*", "--report", file), warning...)
		report, _ := os.ReadFile(file)
		mentions(t, string(report), warning...)
	}
	expectNoneUnseen(t, s.must("verify", "shop.t"))

	source.exec("GRANT SELECT ON shop.* TO sync")
	expectNoneUnseen(t, s.must(doctor...))
}

func TestDoctorSaysThatGrantsMayHideSchemasOrColumns(t *testing.T) {
	source, target := pair(t)
	for _, schema := range []string{"shop_0", "shop_1", "shop_2"} {
		source.exec("CREATE DATABASE %s; CREATE TABLE %[1]s.t (id INT PRIMARY KEY, secret INT)", schema)
	}
	url := limitedSource(t, source, "ON shop_0.*", "ON shop_1.*")
	doctor := func(tables string) string {
		out, _ := newService(t).cli("doctor", "--source", url, "--target", target.URL(), "--tables", tables)
		return out
	}
	mentions(t, doctor("shop_*.*"), "may not see every schema", "such as shop_2")
	mentions(t, doctor("shop_[0-2].t"), "may not see every schema", "such as shop_2")
	expectNoneUnseen(t, doctor("shop_[0-1].*"))

	source.exec("GRANT SELECT (id) ON shop_2.t TO sync")
	mentions(t, doctor("shop_2.t"), "may not see all columns of shop_2.t", "GRANT SELECT ON `shop_2`.`t` TO", "FAIL")

	source.exec("GRANT SELECT ON `shop\\_%`.* TO sync")
	expectNoneUnseen(t, doctor("shop_*.*"))
}
