package integration

import (
	"strings"
	"testing"
)

// smallPackets has the target refuse a statement of more than 1 MiB on connections that are opened from now on.
func smallPackets(t *testing.T, target *server) {
	was := target.number("SELECT @@global.max_allowed_packet")
	target.exec("SET GLOBAL max_allowed_packet = 1048576")
	t.Cleanup(func() { target.exec("SET GLOBAL max_allowed_packet = %d", was) })
}

const paymentsAndDocuments = inShop + `CREATE TABLE pay (id INT PRIMARY KEY);
	CREATE TABLE doc (id INT PRIMARY KEY, n INT, body LONGTEXT, raw LONGTEXT CHARACTER SET gbk);`

func TestOnlyTheOversizeRowIsLeftOut(t *testing.T) {
	for name, oversize := range map[string]string{
		"a partial image": "SET binlog_row_image = MINIMAL; BEGIN; %s UPDATE doc SET body = REPEAT('y', 1500000) WHERE id = 1;",
		"a whole row":     "BEGIN; %s UPDATE doc SET body = REPEAT('y', 1500000) WHERE id = 1;",
		"hex digits":      "BEGIN; %s UPDATE doc SET raw = REPEAT('y', 600000) WHERE id = 1;",
	} {
		for _, way := range []string{"reject", "stop"} {
			t.Run(name+" and "+way, func(t *testing.T) {
				source, target := pair(t)
				smallPackets(t, target)
				source.exec(paymentsAndDocuments)
				s := follow(t, source, target, "shop.*", "--on-error", way)
				source.exec("INSERT INTO shop.doc (id) VALUES (1), (2)")
				s.wait()
				source.exec("USE shop;"+oversize+"UPDATE doc SET n = 2 WHERE id = 2; INSERT INTO pay VALUES (0); COMMIT",
					"INSERT INTO pay SELECT n FROM "+series(200)+";")
				reason := "refused"
				if way == "stop" {
					s.stopsWith("table shop.doc, key (id=1)", "max_allowed_packet")
					s.must("skip", "--reason", "too large")
					reason = "skipped"
				}
				s.wait()
				expectEqual(t, source, target, "shop.pay")
				target.expect("SELECT id, n, body, raw FROM shop.doc", "1 NULL NULL NULL, 2 2 NULL NULL")
				s.expectRejects(reason + " shop.doc 1")
			})
		}
	}
}

func TestAnOversizeRowMayBeginItsTransaction(t *testing.T) {
	source, target := pair(t)
	smallPackets(t, target)
	source.exec(paymentsAndDocuments)
	s := follow(t, source, target, "shop.*", "--on-error", "reject")
	source.exec("INSERT INTO shop.doc (id) VALUES (1)")
	s.wait()
	source.exec("USE shop; SET binlog_row_image = MINIMAL; BEGIN; UPDATE doc SET body = REPEAT('y', 1500000); INSERT INTO pay VALUES (1); COMMIT")
	s.wait()
	expectEqual(t, source, target, "shop.pay")
	s.expectRejects("refused shop.doc 1")
}

// The target lacks the child, so it can neither find the grandchildren nor give the child its new key.
func TestACascadeThroughARefusedRow(t *testing.T) {
	const tables = inShop + `CREATE TABLE parent (id INT PRIMARY KEY);
		CREATE TABLE child (id INT PRIMARY KEY, parent INT, v INT, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
		CREATE TABLE grandchild (id INT PRIMARY KEY, child INT, FOREIGN KEY (child) REFERENCES child (id) ON DELETE CASCADE);
		CREATE TABLE line (parent INT, n INT, v INT, PRIMARY KEY (parent, n), FOREIGN KEY (parent) REFERENCES parent (id) ON UPDATE CASCADE);`
	source, target := pair(t)
	source.exec(tables)
	target.exec(tables + "ALTER TABLE child MODIFY v TINYINT; ALTER TABLE line MODIFY v TINYINT")
	s := follow(t, source, target, "shop.*", "--on-error", "reject")
	source.exec(`USE shop; INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1, 1, 300); INSERT INTO grandchild VALUES (1, 1);
		INSERT INTO line VALUES (2, 1, 300)`)
	s.wait()
	s.expectRejects("refused shop.child 1", "refused shop.line 2\x011")

	target.exec("ALTER TABLE shop.line MODIFY v INT")
	source.exec("USE shop; DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 3")
	s.wait()
	expectEqual(t, source, target, "shop.parent", "shop.child", "shop.grandchild", "shop.line")
}

func TestAPartialUpdateMovesARefusedRowOfAHistory(t *testing.T) {
	source, target := pair(t)
	smallPackets(t, target)
	source.exec(paymentsAndDocuments)
	s := configured(t, "pipelines: [{name: p, from: a, to: t, on_error: reject, tables: [{match: shop.doc, mode: history}]}]", target, source).start()
	source.exec("INSERT INTO shop.doc (id, body) VALUES (1, 'old')")
	s.wait()
	source.exec("UPDATE shop.doc SET body = REPEAT('y', 1500000)")
	s.wait()
	source.exec("SET binlog_row_image = MINIMAL; UPDATE shop.doc SET id = 2")
	s.wait()
	s.expectRejects("refused shop.doc 1", "refused shop.doc 2")
}

func TestTheServersOwnTroubleRefusesNoRow(t *testing.T) {
	source, target := pair(t)
	source.exec(inShop + "CREATE TABLE t (id INT PRIMARY KEY, pad TEXT)")
	s := follow(t, source, target, "shop.*", "--on-error", "reject")
	s.stop()
	was := target.text("SELECT @@global.max_binlog_cache_size")
	restore := func() { target.exec("SET GLOBAL max_binlog_cache_size = %s", was) }
	defer restore()
	target.exec("SET GLOBAL max_binlog_cache_size = 65536")
	source.exec("INSERT INTO shop.t SELECT n, REPEAT('x', 10000) FROM %s", series(30))
	s.launch().await("/healthz")
	eventually(t, "the status shows the cause, or a row is rejected", func() bool {
		status := s.status()
		return status.State == "stopped" || len(s.rejects()) > 0 || strings.Contains(status.Error, "max_binlog_cache_size")
	})
	if status := s.status(); status.State == "stopped" {
		t.Fatalf("the pipeline has stopped: %s", status.Error)
	}
	restore()
	s.wait()
	s.expectRejects()
	expectEqual(t, source, target, "shop.t")
}

func TestAJobLeavesOutOnlyTheRefusedRows(t *testing.T) {
	for _, job := range [][]string{{"backfill", "--method=range"}, {"backfill", "--method=buffer"}, {"verify", "--repair"}} {
		t.Run(job[1], func(t *testing.T) {
			source, target := narrowTarget(t)
			smallPackets(t, target)
			source.exec("ALTER TABLE shop.t MODIFY pad LONGTEXT; INSERT INTO shop.t SELECT n, IF(n = 2, 300, 1), REPEAT('y', (n = 4) * 1500000) FROM %s", series(5))
			s := follow(t, source, target, "shop.t", "--on-error", "reject")
			s.refused(append(job, "shop.t"), "were rejected")
			target.expect("SELECT id FROM shop.t", "1, 3, 5")
			s.expectRejects("refused shop.t 2", "refused shop.t 4")
		})
	}
}
