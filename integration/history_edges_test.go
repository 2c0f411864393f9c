package integration

import "testing"

func TestASchemaChangeLeavesThePastAsItWas(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, price DECIMAL(6,2), day DATETIME, code VARCHAR(9), ratio DOUBLE, n INT)")
	s := ruled(t, source, target, "- {match: shop.t, mode: history, also: [{into: shop.archive, skip: delete}]}").start()
	source.exec(`INSERT INTO shop.t VALUES (1, 1.25, '2020-01-01 10:00:00', 'none', 0.125, -1); DELETE FROM shop.t; SET sql_mode = '';
		ALTER TABLE shop.t MODIFY price INT, MODIFY day DATE, MODIFY ratio DECIMAL(6,1), MODIFY n INT UNSIGNED;
		INSERT INTO shop.t VALUES (2, 1000000, '2021-01-01', 1234, 0.1, 4000000000); ALTER TABLE shop.t MODIFY code INT`)
	s.stopsWith("code")
	s.must("skip", "--reason", "it holds both")
	s.wait()
	for _, table := range []string{"shop.t", "shop.archive"} {
		target.expect("SELECT price, day, code, ratio, n FROM "+table+" ORDER BY id",
			"1.25 2020-01-01 10:00:00 none 0.125 -1, 1000000.00 2021-01-01 00:00:00 1234 0.1 4000000000")
	}
	s.verify(0, "shop.t")
}

func TestAnAuditLogsWhatASchemaChangeDoesToRows(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, price DECIMAL(6,2))")
	s := ruled(t, source, target, "- {match: shop.t, mode: audit}").start()
	source.exec("INSERT INTO shop.t VALUES (1, 1.25); ALTER TABLE shop.t ADD note TEXT, ADD KEY (price)")
	s.wait()
	s.expectNoJob()
	for _, change := range []string{"ADD n INT NOT NULL DEFAULT 3", "MODIFY price INT", "CHANGE n m INT"} {
		source.exec("ALTER TABLE shop.t " + change)
		s.wait()
	}
	target.expect("SELECT column_name, old_value, new_value FROM shop.t WHERE looked_up ORDER BY change_id", "n NULL 3, price 1.25 1, m NULL 3")
	s.verify(0, "shop.t")
}

func TestAnAuditLogsOnlyTheRowsThatBelongInIt(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, shown INT, v INT)")
	s := ruled(t, source, target, "- {match: shop.t, mode: audit, filter: shown == 1}").start()
	source.exec(`INSERT INTO shop.t VALUES (1, 0, 5), (2, 0, 5), (3, 1, 5); SET binlog_row_image = MINIMAL;
		UPDATE shop.t SET shown = 2 WHERE id = 1; UPDATE shop.t SET shown = 1 WHERE id = 2; DELETE FROM shop.t WHERE id <> 2`)
	s.wait()
	target.expect("SELECT id, change_type, COUNT(*) FROM shop.t GROUP BY 1, 2 ORDER BY 1, 2", "2 insert 3, 3 delete 3, 3 insert 3")
	s.verify(0, "shop.t")
}

func TestHistoryAndAuditFollowANewKey(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, tenant INT NOT NULL, v INT)")
	s := ruled(t, source, target, "- {match: shop.t, mode: history, also: [{into: shop.log, mode: audit}]}").start()
	source.exec("INSERT INTO shop.t VALUES (1, 7, 0); UPDATE shop.t SET v = 1")
	for _, change := range []string{"MODIFY id BIGINT AUTO_INCREMENT", "CHANGE id n BIGINT", "DROP PRIMARY KEY, ADD PRIMARY KEY (tenant, n)", "DROP PRIMARY KEY, DROP n, ADD PRIMARY KEY (tenant)"} {
		source.exec("ALTER TABLE shop.t " + change + "; UPDATE shop.t SET v = v + 1")
		s.wait()
		s.verify(0, "shop.t")
	}
	target.expect("SELECT v FROM shop.t ORDER BY valid_from", "0, 1, 2, 3, 4, 5")
}

func TestThePastKeepsAColumnWhoseNameAnotherTakes(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, note VARCHAR(9) NOT NULL, draft VARCHAR(9))")
	s := ruled(t, source, target, "- {match: shop.t, mode: history, also: [{into: shop.archive, skip: delete}]}").start()
	source.exec(`INSERT INTO shop.t VALUES (1, 'first', 'second'); DELETE FROM shop.t;
		ALTER TABLE shop.t DROP note, CHANGE draft note VARCHAR(9); ALTER TABLE shop.t DROP note, ADD note INT; INSERT INTO shop.t VALUES (2, 3)`)
	s.wait()
	for _, table := range []string{"shop.t", "shop.archive"} {
		target.expect("SELECT id, note_old1, note_old2, note FROM "+table+" ORDER BY id", "1 first second NULL, 2 NULL NULL 3")
	}
	s.verify(0, "shop.t")
}
