package fromcanal

import (
	"slices"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/importing"
)

var heading = (&importing.Report{Tool: "Canal"}).Heading

func TestWhatIsNotCarriedOverIsListed(t *testing.T) {
	for line, want := range map[string]importing.Level{
		"canal.instance.filter.rows=true":              importing.Wider,
		"canal.instance.filter.query.dcl=true":         importing.Wider,
		"canal.instance.filter.transaction.entry=true": importing.Wider,
		`canal.instance.filter.regex=shop\\.订单`:        importing.Wider,

		"canal.instance.filter.dml.update=on":                         importing.Dropped,
		"canal.instance.filter.dml.delete=TRUE":                       importing.Dropped,
		"canal.instance.filter.field=users:id":                        importing.Dropped,
		"canal.instance.filter.table.error=true":                      importing.Dropped,
		"canal.auto.reset.latest.pos.mode=true":                       importing.Dropped,
		"canal.instance.get.ddl.isolation=true":                       importing.Dropped,
		"canal.instance.connectionCharset=GBK":                        importing.Dropped,
		"canal.instance.rds.instanceId=rm-1":                          importing.Dropped,
		"canal.instance.master.tlsVersions=TLSv1.1":                   importing.Dropped,
		"canal.instance.master.trustCertificateKeyStoreUrl=file:a":    importing.Dropped,
		"canal.instance.standby.sslMode=REQUIRED":                     importing.Dropped,
		"canal.instance.master.postion=120":                           importing.Dropped,
		"canal.instance.DBPassword=hush":                              importing.Dropped,
		"canal.instance.mysql.slaveId=12":                             importing.Tuning,
		"canal.instance.tsdb.dbPassword=hush":                         importing.Tuning,
		"canal.instance.standby.position=4":                           importing.Idle,
		"canal.instance.master.trustCertificateKeyStorePassword=hush": importing.Idle,
		"canal.mq.topic=shop":                                         importing.Idle,
	} {
		key, _, _ := strings.Cut(line, "=")
		t.Run(key, func(t *testing.T) {
			result := shop("", line).result(t)
			at := slices.IndexFunc(result.Report.Findings, func(f importing.Finding) bool { return strings.HasSuffix(f.Setting, key) })
			if at < 0 {
				t.Fatalf("it is not in:\n%s", &result.Report)
			}
			equal(t, result.Report.Findings[at].Level, want)
			mentions(t, result.Report.String(), heading(want), key)
			equal(t, result.Report.Urgent() > 0, want == importing.Wider)
			equal(t, strings.Contains(string(result.YAML), key), want == importing.Wider)
		})
	}
}

func TestSwitchesThatAreOffAndEmptyValuesAreNotListed(t *testing.T) {
	report := shop("canal.user=\n", "canal.instance.filter.dml.delete=false\ncanal.instance.filter.field=\ncanal.instance.connectionCharset=UTF-8").result(t).Report
	if len(report.Findings) != 1 || !strings.Contains(report.Findings[0].Cure, "time_zone") {
		t.Errorf("only the time zone should be told of:\n%s", &report)
	}
}

func TestAFileThatWouldNotLoadIsSaidToBeSo(t *testing.T) {
	report := shop("", "canal.instance.master.journal.name=binlog\ncanal.instance.master.position=4").result(t).Report
	mentions(t, report.String(), "!! FREEDOOR REFUSES THE FILE", "not the name of a binlog file")
	equal(t, report.Urgent(), 1)
}

func TestAValueCannotLeaveItsComment(t *testing.T) {
	c, _ := shop("", `canal.instance.filter.field=a\nlisten: 127.0.0.1:1\rlog_format: json`).load(t)
	equal(t, c.JSONLogs, false)
	equal(t, c.Listen, "127.0.0.1:8080")
}
