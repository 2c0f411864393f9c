package readiness

import (
	"fmt"

	"github.com/freedoor/freedoor/internal/fault"
)

// checkBinlog wants a target that can be followed, as the way back must.
func checkBinlog(f *facts, r *Result) {
	t := f.target
	if t.variables["log_bin"] != "ON" {
		r.fail(fault.Textf("the target writes no binlog, which the way back must read"),
			orNoReverse(fault.Textf("start it with --log-bin")))
		return
	}
	for _, setting := range [][2]string{{"binlog_format", "ROW"}, {t.variables.CommitOrderSetting(), "ON"}} {
		name, wanted := setting[0], setting[1]
		if value, has := t.variables[name]; has && value != wanted {
			const cure = "on the target, %s Put that in its configuration file too, and reconnect its clients"
			r.fail(fault.Textf("the target has %s = %s, and the way back needs %s", name, value, wanted),
				orNoReverse(fault.Textf(cure, fmt.Sprintf("SET GLOBAL %s = '%s';", name, wanted))))
		}
	}
	seesPosition := t.grants.HasGlobal("REPLICATION CLIENT", "BINLOG MONITOR")
	if !seesPosition || !t.grants.HasGlobal("REPLICATION SLAVE", "REPLICATION REPLICA") {
		r.fail(fault.Textf("the user may not read the target's binlog, as the way back must"),
			orNoReverse(t.grantGlobal("REPLICATION SLAVE, REPLICATION CLIENT")))
	}
	for _, schema := range append(f.targetSchemas(), "retl") {
		if !t.filter.Logs(schema) {
			r.fail(fault.Textf("the target keeps the schema %s out of its binlog", schema),
				orNoReverse(fault.Textf("change its binlog-do-db or binlog-ignore-db, and restart it")))
		}
	}
}

func orNoReverse(cure fault.Text) fault.Text {
	return fault.Textf("%s; or give --no-reverse, to go without a way back", cure)
}
