package integration

import (
	"fmt"
	"testing"
	"time"
)

type scheduleStatus struct {
	Name    string
	NextRun time.Time `json:"next_run"`
	Runs    []struct {
		Cause, State string
		Job          int
		Skipped      bool
	} `json:"last_runs"`
}

func (s *service) schedule() scheduleStatus {
	s.t.Helper()
	return decoded[page[scheduleStatus]](s.t, s.call("GET", "/v1/schedules?runs=100", ""), 200).Items[0]
}

func scheduled(t *testing.T, schedule string) (source, target *server, s *service) {
	source, target = pair(t)
	source.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	return source, target, configured(t, "pipelines: [{name: p, from: a, to: t, tables: [shop.*]}]\nschedules:\n  - name: nightly\n"+schedule, target, source)
}

func TestAScheduleRepairsAndNeverOverlaps(t *testing.T) {
	source, target, s := scheduled(t, "    cron: '@every 1s'\n    verify: {tables: [shop.*], repair: true}")
	s.start()
	eventually(t, "a run has repaired the row", func() bool { return target.text("SELECT v FROM shop.t") == "1" })

	lock := target.session()
	defer lock.end()
	lock.exec("LOCK TABLES shop.t WRITE")
	eventually(t, "two runs are skipped", func() bool { runs := s.schedule().Runs; return len(runs) > 1 && runs[0].Skipped && runs[1].Skipped })
	target.expect("SELECT COUNT(*) FROM retl.retl_job WHERE state IN ('queued', 'running')", "1")
	s.call("POST", "/v1/schedules/nightly/run", "").problem(t, 409, "has not ended")
	lock.exec("DELETE FROM shop.t; UNLOCK TABLES")
	eventually(t, "a later run has repaired the row", func() bool { return target.text("SELECT v FROM shop.t") == "1" })
	expectEqual(t, source, target, "shop.t")
}

func TestAScheduleFiresOnceAndCatchesUpOnce(t *testing.T) {
	source, target, s := scheduled(t, "    cron: CRON_TZ=Asia/Shanghai 0 3 1 1 *\n    backfill: {pipeline: p, schema: shop, method: range}")
	first := s.start().schedule()
	if at := first.NextRun.UTC().Format("01-02 15:04"); at != "12-31 19:00" || len(first.Runs) != 0 {
		t.Errorf("the schedule is %+v", first)
	}
	s.stop()
	target.exec("UPDATE retl.retl_schedule SET due = due - INTERVAL 3 YEAR") // as if it had been down that long
	for range 3 {
		s.start()
		eventually(t, "the missed runs are made up for", func() bool { runs := s.schedule().Runs; return len(runs) > 0 && runs[0].State == "done" })
		s.kill()
	}
	expectEqual(t, source, target, "shop.t")

	s.start()
	for range 2 {
		mentions(t, s.must("schedules", "run", "nightly", "--idempotency-key", "k"), "backfill 2 is done")
	}
	if now := s.schedule(); fmt.Sprint(now.Runs) != "[{by_hand done 2 false} {catch_up done 1 false}]" || !now.NextRun.Equal(first.NextRun) {
		t.Errorf("the schedule is %+v", now)
	}
	mentions(t, s.must("schedules"), "nightly", "job 2, done")
	s.call("POST", "/v1/schedules/weekly/run", "").problem(t, 404)
}

func TestABadCronLineFailsAtStartUpWithItsLine(t *testing.T) {
	_, _, s := scheduled(t, "    cron: 0 25 * * *\n    verify: {schema: shop}")
	s.refusesToRun("freedoor.yaml:9: cron:", "above maximum (23)")
}
