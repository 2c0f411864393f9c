package integration

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAnyReplicaAnswersTheWholeAPI(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable+"USE shop; CREATE TABLE u LIKE t; CREATE TABLE w LIKE t; CREATE TABLE added LIKE t; CREATE TABLE named (name VARCHAR(700) CHARACTER SET ascii PRIMARY KEY);"+
		"INSERT INTO t SELECT n, n FROM %s; INSERT INTO u SELECT * FROM t; INSERT INTO named SELECT HEX(RANDOM_BYTES(350)) FROM %s", series(100), series(3500))
	all := newReplicas(t, source, target, target, `pipelines:
  - {name: p, from: a, to: t, tables: [shop.t, shop.named]}
  - {name: q, from: a, to: t, tables: [shop.u, {match: shop.late_q, into: shop.late}]}
  - {name: r, from: a, to: t, tables: [shop.w, {match: shop.late_r, into: shop.late}]}
schedules: [{name: often, cron: '@every 1s', verify: {pipeline: r, tables: [shop.w]}}]
`)
	began := time.Now()
	all[0].start()
	all[:1].shareOut(3)
	all[1].start()
	all[2].start()
	all.shareOut(1, 1, 1)

	holder, others := all.around("p")
	s := others[0]
	s.wait()
	for _, p := range decoded[page[pipelineStatus]](t, s.call("GET", "/v1/pipelines", ""), 200).Items {
		if p.State != "running" || p.Sources[0].Position.File == "" {
			t.Errorf("a pipeline is %+v", p)
		}
	}
	mentions(t, s.must("status"), "HOLDER", fmt.Sprintf("-%d-", holder.process.Process.Pid))
	mentions(t, holder.must("processes"), "(this one)  p")

	// Orders find their pipeline, though each is in another process.
	mentions(t, s.must("backfill", "shop.t", "--dry-run"), "INSERT INTO retl.retl_buffer")
	s.refused([]string{"backfill", "shop.*"}, "p and q and r each have such tables")
	s.refused([]string{"backfill", "shop.nothing"}, "matches no table")
	s.refused([]string{"backfill", "shop.t", "--where", "nope = 1"}, "nope")
	s.must("backfill", "shop.t")
	holder.must("backfill", "shop.u")
	target.exec("UPDATE shop.t SET v = 0 WHERE id = 7")
	s.must("verify", "shop.t", "--repair")
	mentions(t, s.call("GET", "/v1/pipelines/p/tables", "").body, `"backfilled":100,"repaired":1`)
	keys := `{"name": "` + strings.Join(source.rows("SELECT name FROM shop.named"), `"}, {"name": "`) + `"}` // more than one statement carries, even compressed
	mentions(t, s.call("POST", "/v1/requests", `{"table": "shop.named", "keys": [`+keys+`]}`).body, `"keys":3500`)
	source.ask("shop.t", "U", "101")
	source.ask("shop.u", "U", "101")
	s.wait()
	expectEqual(t, source, target, "shop.t", "shop.u", "shop.named")
	source.exec("SET sql_log_bin = 0; INSERT INTO shop.t VALUES (101, 1); INSERT INTO shop.u VALUES (101, 1)")
	mentions(t, s.call("POST", "/v1/rejects/retry", "").body, `"queued":2`)
	s.wait()
	s.expectRejects()
	expectEqual(t, source, target, "shop.t", "shop.u")

	onP := func(args ...string) []string { return append(args, "--pipeline", "p") }
	source.exec("SET binlog_format = 'STATEMENT'; UPDATE shop.t SET v = v + 1")
	s.refused(onP("wait"), "is stopped", "logged as a statement")
	mentions(t, s.call("GET", "/v1/pipelines/p", "").body, `"skippable":true`, `"cure":"`)
	s.must("backfill", "shop.u", "--dry-run") // which is none of its tables
	s.refused([]string{"backfill", "shop.t*"}, "p/a is stopped")
	s.must(onP("skip", "--reason", "a script")...)
	s.wait()
	s.must(onP("pause")...)
	s.refused(onP("wait"), "is paused")
	source.exec("DELETE FROM shop.t WHERE id = 1")
	file, offset := source.position()
	s.must(onP("position", file+":"+offset)...)
	s.must(onP("resume")...)
	s.wait()
	target.expect("SELECT id FROM shop.t WHERE id = 1", "")
	s.must(onP("recover")...)
	expectEqual(t, source, target, "shop.t")

	// A reload reaches every process, and names one whose file is wrong. That takes no pipeline whose settings it lacks.
	for _, each := range all {
		each.edit("shop.named]", "shop.named, shop.added]")
	}
	others[1].edit("schedules:", "skedules:")
	s.refused([]string{"reload"}, "not all others", fmt.Sprintf("-%d-", others[1].process.Process.Pid), "skedules")
	eventually(t, "the process is known to be outdated", func() bool {
		return slices.ContainsFunc(s.members(), func(m member) bool { return others[1].isNamed(m.Name) && slices.Equal(m.Outdated, []string{"p"}) })
	})
	others[1].logs("the holder runs this pipeline with other settings")
	s.must(onP("pause")...)
	holder.stop()
	if next, _ := others.around("p"); next != s {
		t.Error("the pipeline went back to older settings")
	}
	s.refused(onP("wait"), "is paused")
	others[1].must(onP("resume")...)
	others[1].edit("skedules:", "schedules:")
	mentions(t, s.must("reload"), "nothing has changed", ": pipeline p changed")
	source.exec("INSERT INTO shop.added VALUES (1, 1)")
	others[1].wait()
	expectEqual(t, source, target, "shop.added")

	// Pipelines in two processes still may not write to one table.
	source.exec("CREATE TABLE shop.late_q LIKE shop.t; INSERT INTO shop.late_q VALUES (1, 1)")
	s.wait()
	source.exec("CREATE TABLE shop.late_r LIKE shop.t; INSERT INTO shop.late_r VALUES (2, 2)")
	s.refused([]string{"wait", "--pipeline", "r"}, "pipelines q and r both write to shop.late")
	target.expect("SELECT id FROM shop.late", "1")

	const runs = "SELECT COUNT(*) FROM retl.retl_schedule_run"
	firer, rest := others.around("r")
	firer.kill()
	before := target.number(runs)
	eventually(t, "the schedule fires in another process", func() bool { return target.number(runs) > before })
	if fired, seconds := target.number(runs), int(time.Since(began).Seconds()); fired > seconds+1 {
		t.Errorf("in %d s the schedule fired %d times", seconds, fired)
	}
	rest.shareOut(3)
	rest[0].refused([]string{"wait", "--pipeline", "r"}, "is stopped")
	rest[0].must("verify", "shop.u")
}

func TestARequestThatHasWaitedTooLongIsNotBegun(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	all := newReplicas(t, source, target, target, "pipelines: [{name: p, from: a, to: t, tables: [shop.*]}]")
	for _, s := range all {
		s.start()
	}
	all.shareOut(0, 0, 1)
	holder, others := all.around("p")
	others[0].logs(`msg="standing by" pipeline=p holder=`)
	mentions(t, others[0].log.String(), fmt.Sprintf("-%d-", holder.process.Process.Pid))
	if log := others[0].log.String(); strings.Contains(log, "the holder ") {
		t.Errorf("with the same settings it warns:\n%s", log)
	}

	// One order's caller dies, and the other's waits on.
	file, offset := source.position()
	holder.freeze()
	orders := []*exec.Cmd{others[0].command("position", file+":"+offset, "--pipeline", "p"), others[1].command("pause", "--pipeline", "p")}
	for _, order := range orders {
		if err := order.Start(); err != nil {
			t.Fatal(err)
		}
	}
	eventually(t, "both wait", func() bool { return target.number("SELECT COUNT(*) FROM retl.retl_message") == 2 })
	others[0].kill()
	_ = orders[0].Wait()
	target.exec("UPDATE retl.retl_message SET sent_at = sent_at - INTERVAL 1 MINUTE")
	holder.thaw()
	if err := orders[1].Wait(); err != nil || holder.status().State != "paused" {
		t.Errorf("the order that was still wanted was not given again: %v", err)
	}
	holder.must("resume")
	holder.wait()
	holder.expectRejects()
	mentions(t, holder.log.String(), `waited too long" request=position`, `waited too long" request=pause`)
}
