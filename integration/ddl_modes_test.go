package integration

import "testing"

func TestDDLAnIndexThatTheTargetRefusesIsARejectOnly(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := followLeast(t, source, target, "shop.*")
	target.exec("INSERT INTO shop.t VALUES (-1, 0), (-2, 0)")
	source.exec("ALTER TABLE shop.t ADD w INT, ADD UNIQUE once (v); INSERT INTO shop.t VALUES (1, 1, 1)")
	s.wait()
	target.expect("SELECT id, w FROM shop.t ORDER BY id", "-2 NULL, -1 NULL, 1 1")
	s.expectReject("ddl_refused", "shop.t", "once")

	source.exec("ALTER TABLE shop.t DROP KEY once; INSERT INTO shop.t VALUES (2, 1, 2)")
	s.wait()
	target.expect("SELECT MAX(id) FROM shop.t", "2")
}

func TestDDLAColumnThatTheTargetRefusesStopsWithItsSQL(t *testing.T) {
	source, target := pair(t)
	const table = plainTable + "ALTER TABLE shop.t COLLATE utf8mb4_bin;"
	source.exec(table)
	target.exec(table + "ALTER TABLE shop.t ADD own VARCHAR(16000)") // which leaves no room in the row
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.t VALUES (1, 1); ALTER TABLE shop.t ADD note VARCHAR(1000); INSERT INTO shop.t VALUES (2, 2, 'x')")
	s.stopsWith("ALTER TABLE `shop`.`t`", "note", "Row size too large")
	target.expect("SELECT id FROM shop.t", "1")
	target.exec("ALTER TABLE shop.t DROP own")
	s.wait()
	expectCopy(t, source, target, "shop.t", "shop.t")

	s.stop()
	target.exec("REVOKE ALTER ON shop.* FROM sync")
	source.exec("ALTER TABLE shop.t ADD price INT; INSERT INTO shop.t VALUES (3, 3, 'y', 3)")
	s.launch().await("/healthz").stopsWith("ALTER TABLE `shop`.`t`", "price")
	target.exec("ALTER TABLE shop.t ADD price INT")
	s.wait()
	expectCopy(t, source, target, "shop.t", "shop.t")
}

func TestDDLStop(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := followLeast(t, source, target, "shop.*", "--into", "copy.{table}", "--ddl", "stop")
	source.exec("USE shop; INSERT INTO t VALUES (1, 1); ALTER TABLE t ADD w INT; INSERT INTO t VALUES (2, 2, 2); TRUNCATE t; INSERT INTO t VALUES (3, 3, 3)")
	s.stopsWith("ALTER TABLE `copy`.`t`", "freedoor skip")
	s.kill()
	s.launch().await("/healthz").stopsWith("ALTER TABLE `copy`.`t`")
	target.expect("SELECT * FROM copy.t", "1 1")

	target.exec("ALTER TABLE copy.t ADD w INT")
	s.must("skip", "--reason", "altered by hand")
	s.stopsWith("TRUNCATE", "`copy`.`t`")
	target.expect("SELECT * FROM copy.t", "1 1 NULL, 2 2 2")

	target.exec("TRUNCATE copy.t")
	s.must("skip", "--reason", "emptied by hand")
	s.wait()
	expectCopy(t, source, target, "shop.t", "copy.t")
}

func TestDDLStopSkipsAnUnloggedChangeAndNothingElse(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := follow(t, source, target, "shop.*", "--ddl", "stop")
	s.wait()
	source.unlogged("ALTER TABLE t ADD UNIQUE KEY by_v (v)")
	s.stopsWith("ddl is stop")
	source.exec("INSERT INTO shop.t VALUES (1, 1)") // so the next try finds the change at a later position
	s.must("skip", "--reason", "the copy needs no such key")
	s.wait()
	target.expect("SELECT * FROM shop.t", "1 1")

	source.unlogged("ALTER TABLE t DROP KEY by_v")
	s.stopsWith("ddl is stop")
	s.must("skip", "--reason", "it never had that key")
	source.exec("TRUNCATE shop.t")
	s.stopsWith("TRUNCATE")
}

func TestDDLIgnore(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable + "CREATE TABLE shop.emptied LIKE shop.t; CREATE TABLE shop.gone LIKE shop.t")
	s := configured(t, "pipelines: [{name: p, from: a, to: t, ddl: ignore, tables: [shop.*]}]", target, source).start()
	before := target.text("SHOW CREATE TABLE shop.t")
	source.exec(`USE shop; INSERT INTO emptied VALUES (1, 1); INSERT INTO gone VALUES (1, 1); TRUNCATE emptied; DROP TABLE gone;
		ALTER TABLE t DROP v, ADD KEY again (id); INSERT INTO t VALUES (1)`)
	s.wait()
	target.expect("SHOW CREATE TABLE shop.t", before)
	target.expect("SELECT * FROM shop.t, shop.emptied, shop.gone", "1 NULL 1 1 1 1")
	s.expectRejects("rows_not_logged shop.emptied", "rows_not_logged shop.gone")
	s.expectNoJob()
}

func TestDDLAndErrorModesAreChecked(t *testing.T) {
	source, target := pair(t)
	withFlags(t, source, target, "--tables", "shop.*", "--ddl", "forward").refusesToRun("--ddl", "apply", "stop", "ignore")
	withFlags(t, source, target, "--tables", "shop.*", "--on-error", "ignore").refusesToRun("--on-error", "stop", "reject")
}
