package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// replicas are processes that differ only in the address of their API, and in having a file each.
type replicas []*service

// newReplicas prepares three with the least grants. The source is a, and the target t.
func newReplicas(t *testing.T, source, target, state *server, rest string) (all replicas) {
	text := fmt.Sprintf("sources: {a: %q}\ntargets: {t: %q}\n", leastSource(t, source), leastTarget(t, target))
	if state != target {
		text += fmt.Sprintf("state: %q\n", account(t, state, ""))
		state.exec(retlGrants)
	}
	for range 3 {
		s := newService(t)
		all = append(all, s.withFile("listen: "+s.address+"\n"+text+rest))
	}
	return all
}

type member struct {
	Name            string
	Answered        bool
	Holds, Outdated []string
}

func (s *service) members() []member {
	s.t.Helper()
	answer := s.call("GET", "/v1/processes", "")
	if answer.status == 503 { // as just after it has woken
		return nil
	}
	return decoded[page[member]](s.t, answer, 200).Items
}

func (s *service) isNamed(name string) bool {
	return strings.Contains(name, fmt.Sprintf("-%d-", s.process.Process.Pid))
}

// shareOut waits until each process sees them all hold so many pipelines, in any order.
func (all replicas) shareOut(want ...int) {
	for _, s := range all {
		eventually(s.t, fmt.Sprint("the processes hold ", want), func() bool {
			var counts []int
			for _, m := range s.members() {
				counts = append(counts, len(m.Holds))
			}
			slices.Sort(counts)
			return slices.Equal(counts, want)
		})
	}
}

// around returns the process that a pipeline's status names as its holder, and the others.
func (all replicas) around(pipeline string) (holder *service, others replicas) {
	t := all[0].t
	t.Helper()
	eventually(t, pipeline+" has a holder", func() bool {
		name := decoded[struct{ Holder string }](t, all[0].call("GET", "/v1/pipelines/"+pipeline, ""), 200).Holder
		i := slices.IndexFunc(all, func(s *service) bool { return s.isNamed(name) })
		if i >= 0 {
			holder, others = all[i], slices.Delete(slices.Clone(all), i, i+1)
		}
		return i >= 0
	})
	return holder, others
}

func (s *service) logs(text string) {
	s.t.Helper()
	eventually(s.t, "the log says "+text, func() bool { return strings.Contains(s.log.String(), text) })
}

// transactions counts those that have changed rows and are in a state.
func (s *server) transactions(state string) int {
	throttle(110 * time.Millisecond) // the server renews that table only after a pause in its use
	return s.number("SELECT COUNT(*) FROM information_schema.innodb_trx JOIN information_schema.processlist ON id = trx_mysql_thread_id"+
		" WHERE user = 'sync' AND trx_state = '%s' AND trx_rows_locked > 0", state)
}

func TestReplicasTakeOverUnderLoad(t *testing.T) {
	const rows = 20_000
	source, target := pair(t)
	state := sharedServer(t, "second")
	source.exec(plainTable+"CREATE TABLE shop.old LIKE shop.t; CREATE TABLE shop.sign LIKE shop.t; INSERT INTO shop.old SELECT n, n FROM %s", series(rows))
	source.exec("CREATE TABLE shop.asked LIKE shop.t; INSERT INTO shop.asked VALUES (1, 1)")
	all := newReplicas(t, source, target, state, "pipelines: [{name: p, from: a, to: t, tables: [shop.*]}]")
	for _, s := range all {
		s.start()
	}
	all.shareOut(0, 0, 1)
	load := startLoad(t, source, 2, 2*time.Millisecond, func(_ int, random *rand.Rand) string {
		return fmt.Sprintf("INSERT INTO shop.t (id, v) VALUES (%d, 0) ON DUPLICATE KEY UPDATE v = v + 1", random.IntN(50))
	})
	job := all[0].backfill(`{"tables": ["shop.old"], "method": "range", "max_rows_per_second": 200}`).ID

	// A takeover counts when a row that was written after the blow is on the target.
	takeOver := func(blow string, within time.Duration, began time.Time) {
		t.Helper()
		sign := source.number("SELECT COUNT(*) FROM shop.sign")
		source.exec("INSERT INTO shop.sign VALUES (%d, 0)", sign)
		eventually(t, "the pipeline moves after "+blow, func() bool { return target.number("SELECT COUNT(*) FROM shop.sign") > sign })
		if t.Logf("after %s the pipeline moved in %.2f s", blow, time.Since(began).Seconds()); time.Since(began) > within {
			t.Errorf("that is more than %s", within)
		}
	}
	load.advance(t, 100)
	holder, others := all.around("p")
	began := time.Now()
	holder.kill()
	takeOver("kill -9", 7*time.Second, began) // sooner than a lease could expire
	others[0].wait()
	holder.start()
	all.shareOut(0, 0, 1)

	// The next holder is caught in three transactions: as it starts a job on the state database, in a read of the source, and on the target.
	trap := func(s *server, rows string) session {
		locker := s.session()
		t.Cleanup(locker.end)
		locker.exec("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN; SELECT * FROM %s FOR UPDATE", rows)
		return locker
	}
	holder, others = all.around("p")
	slow := decoded[jobStatus](t, others[0].call("POST", "/v1/verifications", `{"tables": ["shop.old"], "max_rows_per_second": 1}`), 202).ID
	others[0].until(slow, "runs", func(j jobStatus) bool { return j.State == "running" })
	onState := trap(state, fmt.Sprint("retl.retl_job WHERE id = ", slow))
	began = time.Now()
	holder.stop()
	takeOver("SIGTERM", 7*time.Second, began)
	holder.start()
	all.shareOut(0, 0, 1)
	holder, others = all.around("p")
	onSource := source.session()
	defer onSource.end()
	onSource.exec("LOCK TABLES shop.asked WRITE")
	source.ask("shop.asked", "U", "1")
	eventually(t, "the holder waits to read", func() bool {
		return source.number("SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'sync' AND state LIKE '%metadata lock'") > 0
	})
	// A small batch would be sent with its commit, and so would not stay open.
	onTarget := trap(target, "shop.old WHERE id = 1")
	source.exec("UPDATE shop.old SET v = v + 1 WHERE id <= 1500")
	eventually(t, "the holder waits for both", func() bool { return target.transactions("LOCK WAIT") > 0 && state.transactions("LOCK WAIT") > 0 })
	holder.freeze()
	began = time.Now()
	onSource.exec("UNLOCK TABLES")
	onState.exec("ROLLBACK")
	onTarget.exec("ROLLBACK")
	eventually(t, "the frozen holder has its locks", func() bool { return target.transactions("RUNNING") > 0 && state.transactions("RUNNING") > 0 })
	if status := others[0].status(); status.State != "retrying" || !strings.Contains(status.Error, "does not answer") {
		t.Errorf("with its holder frozen the pipeline is %+v", status)
	}
	source.exec("ALTER TABLE shop.t ADD w INT; CREATE TABLE shop.brief LIKE shop.t; DROP TABLE shop.brief")
	takeOver("SIGSTOP", 15*time.Second, began)

	state.exec("SET innodb_lock_wait_timeout = 1; SELECT * FROM retl.retl_job WHERE id = %d FOR UPDATE", slow) // the frozen holder's lock is gone
	source.exec("SET lock_wait_timeout = 15; ALTER TABLE shop.asked ADD w INT")                                // and so is its snapshot, or soon
	others[0].must("jobs", "cancel", fmt.Sprint(slow))
	others[0].must("jobs", "pace", fmt.Sprint(job), "--max-rows-per-second", "0")
	if done := others[1].finished(job).RowsDone; done != rows {
		t.Errorf("the job counts %d rows of %d", done, rows)
	}
	load.stop()
	others[0].wait()
	expectEqual(t, source, target, "shop.t", "shop.old", "shop.sign", "shop.asked")

	successor, _ := others.around("p")
	const stored = "CHECKSUM TABLE retl.retl_job, retl.retl_job_table, retl.retl_chunk, retl.retl_reject, retl.retl_table_history, retl.retl_lease, retl.retl_alert"
	const position = "SELECT serial FROM retl.retl_serial"
	before, logged := state.text(stored), len(successor.log.String())
	serial := state.number(position)
	file, offset := target.position()
	holder.thaw()
	holder.logs("another process has taken the pipeline over")
	all.shareOut(0, 0, 1)
	target.expectPosition(file, offset)
	state.expect(stored, before)
	if now := state.number(position); now < serial {
		t.Errorf("the recorded serial went back from %d to %d", serial, now)
	}
	if news := successor.log.String()[logged:]; strings.Contains(news, "interrupted") || strings.Contains(holder.log.String(), "msg=stopped") {
		t.Errorf("the woken holder has stopped, or has disturbed its successor: %s", news)
	}

	// It is an ordinary replica again.
	holder.await("/readyz").wait()
	for _, s := range others {
		s.stop()
	}
	source.exec("UPDATE shop.t SET w = v")
	holder.wait()
	expectEqual(t, source, target, "shop.t")
	holder.expectRejects()
}

func TestAHolderThatLosesTheStateDatabase(t *testing.T) {
	source, target := pair(t)
	state := sharedServer(t, "second")
	source.exec(plainTable)
	toState, toTarget := networkTo(t, state), networkTo(t, target)
	first := withURLs(t, source.URL(), toTarget.url(), "--tables", "shop.*", "--state", toState.url()).start()
	arrives := func(id int) {
		t.Helper()
		source.exec("INSERT INTO shop.t VALUES (%d, 0)", id)
		eventually(t, "the row arrives", func() bool { return target.number("SELECT COUNT(*) FROM shop.t WHERE id = %d", id) == 1 })
	}

	// Alone, it goes on through an outage, and through a restore that erases all record of it.
	toState.cut()
	arrives(1)
	state.exec("DELETE FROM retl.retl_lease; DELETE FROM retl.retl_process")
	toState.heal()
	replicas{first}.shareOut(1)
	source.ask("shop.t", "U", "1")
	first.wait()
	target.expect("SELECT epoch FROM retl.retl_fence", "1")

	// It gets the lease, loses it before it has ever reached the target, and only then does.
	first.kill()
	toTarget.cut()
	first.launch().await("/healthz").logs("interrupted")
	toState.cut()
	second := follow(t, source, target, "shop.*", "--state", state.URL())
	arrives(2)
	toTarget.heal()
	eventually(t, "its claim fails for want of the lease", func() bool { return strings.Contains(first.status().Error, toState.proxy.Listen) })
	arrives(3)
	toState.heal()
	first.logs("another process has taken the pipeline over")
	first.logs("the holder has other addresses")
	first.wait()
	target.expect("SELECT epoch FROM retl.retl_fence", "2")
	if strings.Contains(second.log.String(), "interrupted") {
		t.Error("the former holder has disturbed its successor")
	}
}
