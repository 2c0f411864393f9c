package integration

import (
	"strings"
	"testing"
)

var backedUp = []string{"shop.t", "shop.late", "retl.retl_position", "retl.retl_fence"}

func backUp(target *server) {
	for _, table := range backedUp {
		target.exec("CREATE DATABASE IF NOT EXISTS backup; CREATE TABLE backup.%s LIKE %s; INSERT INTO backup.%[1]s SELECT * FROM %[2]s", strings.ReplaceAll(table, ".", "_"), table)
	}
}

// restoreBackup puts all the tables back at once.
func restoreBackup(target *server) {
	var renames []string
	for _, table := range backedUp {
		kept := "backup." + strings.ReplaceAll(table, ".", "_")
		renames = append(renames, table+" TO "+kept+"_lost", kept+" TO "+table)
	}
	target.exec("RENAME TABLE " + strings.Join(renames, ", "))
}

func TestRestoredTargetIsReplayedTo(t *testing.T) {
	for _, service := range []string{"running", "idle", "restarted since", "down"} {
		t.Run(service, func(t *testing.T) {
			source, target := pair(t)
			source.exec(plainTable+"CREATE TABLE shop.late LIKE shop.t; INSERT INTO shop.late SELECT n, n FROM %s", series(1500))
			var flags []string
			if service == "down" {
				flags = []string{"--state", sharedServer(t, "second").URL()}
			}
			s := followLeast(t, source, target, "shop.*", flags...)
			source.exec("INSERT INTO shop.t VALUES (1, 1), (2, 2)")
			s.wait()
			backUp(target)

			source.exec("USE shop; UPDATE t SET v = 0 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 3); ALTER TABLE t ADD w INT FIRST; INSERT INTO t VALUES (4, 4, 4)")
			s.must("backfill", "shop.late", "--method", "range") // of which the binlog has nothing
			if service == "restarted since" {
				s.stop()
				s.start()
			}
			if s.wait(); service == "down" {
				s.stop()
			}
			if restoreBackup(target); service != "idle" {
				source.exec("INSERT INTO shop.t VALUES (5, 5, 5)")
			}
			if service == "down" {
				s.start()
			}
			s.wait()
			s.expectReject("target_restored")
			expectCopy(t, source, target, "shop.t", "shop.t")
			expectEqual(t, source, target, "shop.late")
		})
	}
}

func TestANewTargetKeepsItsOwnRows(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := followLeast(t, source, target, "shop.*", "--state", sharedServer(t, "second").URL())
	source.exec("INSERT INTO shop.t VALUES (0, 0)")
	s.wait()
	s.stop()
	target.exec("DROP DATABASE retl; TRUNCATE shop.t; INSERT INTO shop.t SELECT n, n FROM %s", series(5))
	s.start().wait()
	s.expectReject("target_restored", "no position")
	target.expect("SELECT id FROM shop.t", "0, 1, 2, 3, 4, 5")
}

func TestAPauseOutlastsTheDumpThatItGuards(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := configured(t, "pipelines: [{name: p, from: a, to: t, tables: [shop.t]}]", target, source).start()
	s.must("pause")
	target.exec("DELETE FROM retl.retl_pause")
	s.edit("shop.t", "shop.*").must("reload")
	if state := s.status().State; state != "paused" {
		t.Errorf("after the reload it is %s", state)
	}
}
