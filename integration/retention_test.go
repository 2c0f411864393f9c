package integration

import (
	"strings"
	"testing"
)

// keepBinlog sets a server's retention until the test ends, and returns it in words.
// MySQL 5.7 counts in whole days.
func keepBinlog(t *testing.T, source *server, seconds int) (setting string) {
	name, value := "binlog_expire_logs_seconds", seconds
	if !source.MariaDB() && !source.AtLeast(8, 0, 0) {
		name, value = "expire_logs_days", max(seconds/86400, 1)
	}
	before := source.text("SELECT @@global." + name)
	t.Cleanup(func() { source.exec("SET GLOBAL " + name + " = " + before) })
	source.exec("SET GLOBAL %s = %d", name, value)
	return name + " is " + source.text("SELECT @@global."+name)
}

// imitateRDS gives a server the table in which Amazon RDS keeps its retention, in hours.
func imitateRDS(t *testing.T, source *server, hours string) {
	t.Cleanup(func() { source.exec("SET sql_log_bin = 0; DROP TABLE mysql.rds_configuration") })
	source.exec(`SET sql_log_bin = 0; CREATE TABLE mysql.rds_configuration (name VARCHAR(100) PRIMARY KEY, value VARCHAR(100));
		INSERT INTO mysql.rds_configuration VALUES ('binlog retention hours', ` + hours + ")")
}

func TestDoctorSaysHowLongAnOutageMayLast(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := withFlags(t, source, target, "--tables", "shop.*")
	doctor := append([]string{"doctor"}, s.args...)

	setting := keepBinlog(t, source, 3*86400)
	mentions(t, s.must(doctor...), "ok    source source: it keeps its binlog for 3 days ("+setting+"), so an outage or a pause may last that long")
	if setting = keepBinlog(t, source, 60); strings.HasPrefix(setting, "binlog_expire_logs_seconds") {
		mentions(t, s.must(doctor...), "note  source source: it keeps its binlog for 1m0s", "SET GLOBAL binlog_expire_logs_seconds = 604800;")
	}
	imitateRDS(t, source, "NULL")
	mentions(t, s.must(doctor...), "for no time at all", "CALL mysql.rds_set_configuration('binlog retention hours', 168);")
}

func TestAnAlertComesBeforeThePositionIsPurged(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	target.exec("CREATE DATABASE narrow; CREATE TABLE narrow.t (id INT PRIMARY KEY, v TINYINT)")
	const retention = 18
	imitateRDS(t, source, "'0.005'") // which every version can be given, and under which none purges
	in := newInbox(t, "json")
	s := configured(t, `pipelines:
  - {name: resting, from: a, to: t, tables: [shop.*]}
  - {name: faulty, from: a, to: t, tables: [{match: shop.*, into: narrow.*}]}
  - {name: well, from: a, to: t, tables: [{match: shop.*, into: well.*}]}
alerts: {label: staging, hooks: {`+in.settings()+"}}", target, source).start()
	s.expectSamples(samples{"binlog_retention_seconds resting a": retention})
	s.must("pause", "--pipeline", "resting")
	source.exec("INSERT INTO shop.t VALUES (1, 300)")

	for _, text := range []string{"resting/a is paused and", "faulty/a is stopped and"} {
		eventually(t, "the hook hears that "+text, func() bool { return in.count("ALERT binlog_purge", text) > 0 })
	}
	if in.count("ALERT binlog_purge", "its position may be purged in ") != 2 {
		t.Errorf("want two alerts, each while there was time left: %v", in)
	}
	for pipeline, endangered := range map[string]bool{"resting": true, "faulty": true, "well": false} {
		if left := s.sample("binlog_headroom_seconds " + pipeline + " a"); left < retention/2 != endangered {
			t.Errorf("%s has %g s left", pipeline, left)
		}
	}

	s.must("resume", "--pipeline", "resting")
	eventually(t, "the alert ends", func() bool { return in.count("RESOLVED", "resting/a is no longer near") > 0 })
	if in.count("", "well/a") > 0 {
		t.Errorf("a pipeline that keeps up has an alert: %v", in)
	}
}
