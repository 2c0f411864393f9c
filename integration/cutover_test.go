package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/testserver"
)

var (
	cutoverRounds   = flag.Int("cutover.rounds", 1, "how often TestCutoversUnderKillsLoseNoWrite goes there and back")
	cutoverSysbench = flag.Bool("cutover.sysbench", false, "whether sysbench writes beside it")
)

const shopPipeline = "pipelines:\n  - {name: shop, from: a, to: t, tables: [shop.*]}\n"

// unlinkedTable has no counter, and no foreign key by which another table's ALTER would lock it. So a transaction that
// holds it on the new side stops no step but a trigger's or a RENAME.
const unlinkedTable = "; CREATE TABLE plain (id INT PRIMARY KEY)"

func TestCutoverThereAndBackAndFinish(t *testing.T) {
	source, target := pair(t)
	source.exec(cutoverShop + "; CREATE TABLE log (line TEXT); INSERT INTO log VALUES ('a'), ('a')")
	target.exec("CREATE DATABASE shop; CREATE TABLE shop.own (id INT PRIMARY KEY)")
	hook := newInbox(t, "json")
	s := configured(t, "alerts: {label: staging, hooks: {"+hook.settings()+"}}\n"+shopPipeline, target, source).start()
	s.refused([]string{"cutover", "--yes"}, "nothing was changed", "complete")
	s.refused([]string{"cutover", "--back", "--yes"}, "nothing to go back from")
	s.refused([]string{"cutover", "--finish", "--yes"}, "nothing to finish")
	s.copyAll()
	s.refused([]string{"cutover"}, "--yes")
	source.exec("CREATE TABLE shop._line_fenced (id INT PRIMARY KEY)")
	if out, code := s.cli("cutover", "--check"); code != 1 || !strings.Contains(out, "shop._line_fenced") {
		t.Fatalf("exit code %d\n%s", code, out)
	}
	source.exec("DROP TABLE shop._line_fenced; BEGIN; INSERT INTO shop.orders VALUES (500, 'rolled back', NULL); ROLLBACK")

	mentions(t, s.must("cutover", "--yes"), "Switch the application to the target", target.Addr())
	source.expectFenced("shop.orders")
	target.exec(`USE shop; INSERT INTO orders (token) VALUES ('new'); DELETE FROM orders WHERE id = 1; INSERT INTO own VALUES (1); DELETE FROM log LIMIT 1;
		ALTER TABLE line ADD note TEXT; UPDATE line SET note = 'x'; CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1)`)
	target.expect("SELECT id FROM shop.orders WHERE token = 'new'", "501")
	eventually(t, "the hook is told", func() bool { return hook.count("ALERT cutover", "its target, "+target.Addr()) == 1 })
	s.refused([]string{"cutover", "--yes"}, "cut over already")
	s.wait()
	s.stop()
	target.exec("INSERT INTO shop.orders (token) VALUES ('while it was down')")
	s.start().wait()
	all := append(slices.Clone(cutoverTables), "later", "log")
	expectKeptCurrent(t, target, source, all...)
	source.expect("SHOW TABLES FROM shop", "_journal_fenced, _later_fenced, _line_fenced, _log_fenced, _orders_fenced")
	source.expectTriggers("")
	target.expectTriggers("noted on orders")
	s.must("verify", "*.*")

	mentions(t, s.must("cutover", "--back", "--yes"), "Switch the application to the source")
	target.expectFenced("shop.orders")
	source.exec("USE shop; INSERT INTO orders (token) VALUES ('back'); DELETE FROM orders WHERE id = 2; INSERT INTO later VALUES (2); INSERT INTO log VALUES ('b')")
	s.wait()
	expectKeptCurrent(t, source, target, all...)
	source.expect("SELECT COUNT(*) FROM shop.line", "0")
	source.expectTriggers("noted on orders")
	target.expectTriggers("")
	target.expect("SELECT id FROM shop.own", "1")
	eventually(t, "the hook is told", func() bool { return hook.count("ALERT cutover", "its source, "+source.Addr()) == 1 })

	s.must("cutover", "--yes")
	_, drop, _ := strings.Cut(s.must("cutover", "--finish", "--yes"), "fenced tables:")
	s.stop()
	source.exec("SET foreign_key_checks = 0; " + drop)
	s.start().wait()
	leaveTimeForMistakes(300 * time.Millisecond)
	mentions(t, s.must("status"), "finished", "The target is live")
	s.refused([]string{"cutover", "--back", "--yes"}, "is finished")
	s.refused([]string{"resume"}, "is finished")
	source.expect("SHOW TABLES FROM shop", "")
	target.expect("SELECT token FROM shop.orders ORDER BY id", "new, while it was down, back")
	target.expect("SELECT COUNT(*) FROM retl.retl_trash", "0")
	s.expectRejects()
	mentions(t, s.must("audit"), "cutover-back", "cutover-finish")
}

func TestCutoversUnderKillsLoseNoWrite(t *testing.T) {
	source, target := pair(t)
	source.exec(cutoverShop)
	tables := slices.Clone(cutoverTables)
	sysbench := func(on *server, args ...string) *exec.Cmd {
		login := on.login("--mysql-host=127.0.0.1 --mysql-port=%s --mysql-user=root --mysql-password=%s")
		common := []string{"oltp_write_only", "--mysql-db=shop", "--tables=4", "--table-size=1000", "--threads=2"}
		cmd, err := testserver.Tool(t.Context(), "sysbench", slices.Concat(common, login, args)...)
		if err != nil {
			t.Fatal(err)
		}
		return cmd
	}
	if *cutoverSysbench {
		if out, err := sysbench(source, "prepare").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		tables = append(tables, "sbtest1", "sbtest2", "sbtest3", "sbtest4")
	}
	// sysbench ends at the fence, and is started again on the live side.
	besideSysbench := func(live *server, do func()) {
		if *cutoverSysbench {
			run := sysbench(live, "--rate=50", "--time=0", "run")
			if err := run.Start(); err != nil {
				t.Fatal(err)
			}
			defer func() { _, _ = run.Process.Kill(), run.Wait() }()
			letClockAdvance(300 * time.Millisecond)
		}
		do()
	}
	s := follow(t, source, target, "shop.*").copyAll()
	app := startApplication(t, source)
	seed := rand.Uint64()
	random := rand.New(rand.NewPCG(seed, 0))
	sides := map[string]*server{"source": source, "target": target}
	const maxKills = 2 // for one switch
	live, kills, undone := "source", 0, 0
	// The kills come later after a switch that was undone, and sooner after one that was made.
	within := 200 * time.Millisecond
	for range 2 * *cutoverRounds {
		from, args := live, []string{"cutover", "--yes", "--max-pause", "1m"}
		if from == "target" {
			args = append(args, "--back")
		}
		for try := 0; live == from; try++ {
			besideSysbench(sides[live], func() {
				app.advance()
				if try == maxKills {
					s.must(args...)
					return
				}
				begun := strings.Count(s.log.String(), "cutting over")
				exitCode := s.inBackground(args...)
				if !poll(time.Minute, time.Millisecond, func() bool { return strings.Count(s.log.String(), "cutting over") > begun }) {
					t.Fatalf("no switch has begun:\n%s", s.must("audit"))
				}
				awaitRandomMoment(random, within)
				s.kill()
				exitCode()
				kills++
				s.start()
			})
			live = s.settled().Live
			if live == from {
				undone++
				within = within * 3 / 2
			} else if try < maxKills {
				within = within * 3 / 4
			}
			t.Logf("%s: from the %s, try %d, the %s is live", time.Now().Format(time.TimeOnly), from, try+1, live)
		}
		app.use(source, target) // From the first switch on, the side that is not live is fenced.
	}
	app.advance()
	app.expectAllOn(source)
	s.wait()
	expectKeptCurrent(t, source, target, tables...)
	s.expectRejects()
	target.expect("SELECT COUNT(*) FROM retl.retl_job", "2") // No resync has hidden a loss.
	t.Logf("seed %d: %d switches, %d kills, %d undone, %d ids", seed, 2**cutoverRounds, kills, undone, len(app.tokens))
}

func TestCutoverGivesWayToWhatIsInTheWay(t *testing.T) {
	source, target := pair(t)
	source.exec(cutoverShop + unlinkedTable)
	s := follow(t, source, target, "shop.*").copyAll()
	app := startApplication(t, source)

	id, release := source.holdTable("shop.line")
	s.refused([]string{"cutover", "--yes", "--max-pause", "1500ms"}, "undone", "--max-pause 1.5s ran out", "in use", fmt.Sprint(id))
	release()
	app.advance()
	if status := s.cutover(); status.Phase != "undone" || status.Live != "source" {
		t.Errorf("%+v", status)
	}

	// The new side's table is needed for its counter and its trigger.
	id, release = target.holdTable("shop.orders")
	s.refused([]string{"cutover", "--yes", "--max-pause", "1500ms"}, "undone", target.Addr(), "in use", fmt.Sprint(id))
	release()
	app.advance()

	// A prepared transaction could be committed behind the fence.
	source.exec("XA START 'x'; INSERT INTO shop.line (order_id) VALUES (1); XA END 'x'; XA PREPARE 'x'")
	s.refused([]string{"cutover", "--yes", "--max-pause", "1500ms"}, "undone")
	source.exec("XA COMMIT 'x'")

	// The RENAME of a process that has died still runs.
	_, release = source.holdTable("shop.line")
	s.inBackground("cutover", "--yes", "--max-pause", "1m")
	source.awaitBlocked("RENAME")
	s.kill()
	release()
	mentions(t, s.start().settled().Error, "freedoor ended")
	app.advance()

	// The RENAME that opens the new side waits, when the old one is fenced already.
	s.must("cutover", "--yes", "--max-pause", "1m")
	app.use(source, target)
	s.wait()
	_, release = source.holdTable("shop._plain_fenced")
	s.refused([]string{"cutover", "--back", "--yes", "--max-pause", "1500ms"}, "undone", "target is still live")
	app.advance()
	source.expectTriggers("")
	s.inBackground("cutover", "--back", "--yes", "--max-pause", "1m")
	source.awaitBlocked("RENAME")
	s.kill()
	release()
	live, other := target, source
	if s.start().settled().Live == "source" { // A server may notice that the RENAME's client is gone.
		live, other = source, target
	}
	app.advance()
	app.expectAllOn(live)
	s.wait()
	expectKeptCurrent(t, live, other, cutoverTables...)
	s.expectRejects()
	mentions(t, s.must("audit"), "cutover-recovery")
}

func TestCutoverWithoutAFenceChecksThatWritesHaveStopped(t *testing.T) {
	source, target := pair(t)
	source.exec(cutoverShop)
	s := withFlags(t, source, target, "--tables", "shop.*", "--into", "store.*").start().copyAll()
	unfenced := []string{"cutover", "--yes", "--fence", "none"}
	app := startApplication(t, source)
	s.refused(unfenced, "undone", "still writes to", "shop.orders")
	app.stop()
	open := source.session()
	defer open.end()
	open.exec("BEGIN; INSERT INTO shop.orders (token) VALUES ('late')")
	s.refused(append(unfenced, "--max-pause", "1s"), "undone", "in use")
	open.exec("COMMIT")

	s.must(unfenced...)
	target.exec("INSERT INTO store.orders (token) VALUES ('new')")
	s.wait()
	for _, table := range cutoverTables {
		expectRowsIn(t, target, source, "store."+table, "shop."+table)
	}
	source.expect("SELECT COUNT(*) FROM shop.orders WHERE token IN ('late', 'new')", "2")
}

func TestCutoverFencesSeveralSourcesTogetherOrNotAtAll(t *testing.T) {
	first, target := pair(t)
	second := sharedServer(t, "second")
	first.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO shop.t VALUES (1)")
	second.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 900; INSERT INTO shop.t VALUES (2)")
	const merged = "pipelines:\n  - {name: shop, from: [a, b], to: t, tables: [{match: shop.t, disjoint_keys: true}]}\n"
	s := configured(t, merged, target, first, second).start().copyAll()
	s.refused([]string{"cutover", "--yes"}, "reversible", "--no-reverse")

	_, release := second.holdTable("shop.t")
	s.refused([]string{"cutover", "--yes", "--no-reverse", "--max-pause", "1s"}, "undone", second.Addr())
	release()
	first.exec("INSERT INTO shop.t VALUES (3)")
	second.exec("INSERT INTO shop.t VALUES (4)")

	mentions(t, s.must("cutover", "--yes", "--no-reverse"), "is finished", "DROP TABLE")
	first.expectFenced("shop.t")
	second.expectFenced("shop.t")
	target.exec("INSERT INTO shop.t VALUES (NULL)")
	target.expect("SELECT id FROM shop.t ORDER BY id", "1, 2, 3, 4, 900")
}

func TestAFrozenProcessCannotHarmItsSuccessorsCutover(t *testing.T) {
	source, target := pair(t)
	source.exec(cutoverShop + unlinkedTable)
	all := replicas{configured(t, shopPipeline, target, source).start(), configured(t, shopPipeline, target, source).start()}
	holder, others := all.around("shop")
	next := others[0].copyAll()
	app := startApplication(t, source)

	source.exec("CREATE TRIGGER shop.same BEFORE INSERT ON shop.plain FOR EACH ROW SET NEW.id = NEW.id")
	_, release := target.holdTable("shop.plain")
	exitCode := holder.inBackground("cutover", "--yes", "--max-pause", "1m")
	target.awaitBlocked("CREATE")
	source.expectFenced("shop.orders")
	freeze(t, holder.process.Process.Pid)
	mentions(t, next.settled().Error, "took the pipeline over")
	release()
	app.advance()
	target.expectTriggers("")

	next.must("cutover", "--yes", "--max-pause", "1m")
	app.use(source, target)
	holder.thaw() // It finds that its attempt has failed, and would lift its fence.
	if code := exitCode(); code != 2 {
		t.Errorf("exit code %d, want 2", code)
	}
	source.expectFenced("shop.orders")
	app.advance()
	app.expectAllOn(target)
	holder.stop()

	// A user who turns the settings round would have the old side copied over the live one.
	next.stop()
	settings, err := os.ReadFile(next.args[1])
	if err != nil {
		t.Fatal(err)
	}
	swapped := strings.NewReplacer(source.URL(), target.URL(), target.URL(), source.URL()).Replace(string(settings))
	next.withFile(swapped + fmt.Sprintf("state: %q\n", target.URL())).launch().await("/healthz")
	eventually(t, "the pipeline is stopped", func() bool { return strings.Contains(next.status().Error, "put them back") })
}

func TestACutoverLiftsItsFenceWhileTheTargetAndTheStateAreDown(t *testing.T) {
	source, target := sharedServer(t, "source"), ownServer(t, testserver.Options{Version: targetVersion()})
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY); CREATE TRIGGER shop.same BEFORE INSERT ON shop.t FOR EACH ROW SET NEW.id = NEW.id")
	s := follow(t, source, target, "shop.*").copyAll()
	target.holdTable("shop.t")
	exitCode := s.inBackground("cutover", "--yes", "--max-pause", "1m")
	target.awaitBlocked("CREATE")
	source.expectFenced("shop.t")
	if err := target.Stop(); err != nil {
		t.Fatal(err)
	}
	if code := exitCode(); code != 2 {
		t.Errorf("exit code %d, want 2", code)
	}
	source.exec("INSERT INTO shop.t VALUES (1)")
	if err := target.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	if status := s.settled(); status.Phase != "undone" {
		t.Errorf("%+v", status)
	}
	s.wait()
	expectEqual(t, source, target, "shop.t")
}
