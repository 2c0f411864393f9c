package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/mysql/grants"
)

func TestCheckBinlog(t *testing.T) {
	expect(t, "binlog",
		example{func(f *facts, _ *source) {
			f.target.variables["log_bin"] = "OFF"
		}, Failed, "--log-bin; or give --no-reverse"},
		example{func(f *facts, _ *source) {
			f.target.variables["binlog_format"] = "MIXED"
		}, Failed, "SET GLOBAL binlog_format = 'ROW'"},
		example{func(f *facts, _ *source) {
			f.target.grants = grants.Parse("GRANT REPLICATION SLAVE ON *.* TO `sync`@`%`")
		}, Failed, "REPLICATION CLIENT ON *.*"},
		example{func(f *facts, _ *source) {
			f.target.grants = grants.Parse("GRANT REPLICATION SLAVE, BINLOG MONITOR ON *.* TO `sync`@`%`")
		}, OK, ""},
		example{func(f *facts, _ *source) {
			f.target.variables["log_bin"], f.Reverse = "OFF", false
		}, Skipped, ""},
	)
}
