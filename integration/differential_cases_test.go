package integration

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
)

// foundCase is the least that shows a kind of fault which TestDifferential has found. It has a schema of its own.
type foundCase struct {
	name string
	// applies is nil for all servers.
	applies func(source *server) bool
	// before runs before freedoor's first start.
	before, statements string
}

func hasRowImages(source *server) bool { return source.AtLeast(5, 6, 0) }

func hasGeneratedColumns(source *server) bool { return source.AtLeast(5, 7, 0) }

func hasGeneratedKeys(source *server) bool { return !source.MariaDB() && source.AtLeast(8, 0, 30) }

var foundCases = []foundCase{
	{
		name:       "two columns swap their names under a generated one",
		applies:    func(source *server) bool { return hasGeneratedColumns(source) && !source.AtLeast(8, 0, 0) },
		before:     `CREATE TABLE t (id INT PRIMARY KEY, a INT, b BIGINT, twice BIGINT AS (2 * a) STORED); INSERT INTO t (id, a, b) VALUES (1, 2, 3)`,
		statements: `ALTER TABLE t CHANGE a b BIGINT, CHANGE b a BIGINT; INSERT INTO t (id, a, b) VALUES (4, 5, 6)`,
	},
	{
		name: "a partial image lacks a key that took its default", applies: hasRowImages,
		statements: `CREATE TABLE t (id INT PRIMARY KEY DEFAULT 7, v INT); SET binlog_row_image = MINIMAL; INSERT INTO t (v) VALUES (1)`,
	},
	{
		name: "a partial image has another unique key than ours", applies: hasRowImages,
		before:     `CREATE TABLE t (a INT NOT NULL, b INT NOT NULL, c INT NOT NULL, UNIQUE (a, b), UNIQUE (c))`,
		statements: `INSERT INTO t VALUES (1, 1, 1), (2, 2, 2); SET binlog_row_image = MINIMAL; DELETE FROM t WHERE a = 1`,
	},
	{
		name:       "one statement drops a foreign key and renames its table",
		before:     `CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES first (id))`,
		statements: `ALTER TABLE t DROP FOREIGN KEY t_ibfk_1, RENAME u`,
	},
	{
		name: "a partial image lacks an implicit default", applies: hasRowImages,
		statements: `CREATE TABLE t (id INT PRIMARY KEY, v INT NOT NULL); SET binlog_row_image = MINIMAL, sql_mode = ''; INSERT INTO t (id) VALUES (1)`,
	},
	{
		name: "a partial image has an ENUM's error value", applies: hasRowImages,
		before:     `CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a'), v INT); INSERT INTO t VALUES (1, 'a', 1)`,
		statements: `SET binlog_row_image = MINIMAL, sql_mode = ''; UPDATE t SET e = 'none'`,
	},
	{
		name:       "an ENUM's error value is in a unique index beside the first label",
		statements: `CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a') UNIQUE); SET sql_mode = ''; INSERT INTO t VALUES (1, 'a'), (2, 'none')`,
	},
	{
		name: "ALTER IGNORE cuts values in strict mode", applies: func(source *server) bool { return source.MariaDB() || !source.AtLeast(5, 7, 0) },
		before:     `CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'too long')`,
		statements: `SET sql_mode = 'STRICT_ALL_TABLES'; ALTER IGNORE TABLE t MODIFY v VARCHAR(3)`,
	},
	{
		name:       "a key keeps its column, and gets a longer prefix",
		before:     `CREATE TABLE t (id VARCHAR(9), PRIMARY KEY (id(1))); INSERT INTO t VALUES ('aa')`,
		statements: `ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id(2)); INSERT INTO t VALUES ('ab')`,
	},
	{
		name:   "a parent is swapped for one with another type of key",
		before: `CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES first (id))`,
		statements: `CREATE TABLE _first_new LIKE first; ALTER TABLE _first_new MODIFY id BIGINT;
			RENAME TABLE first TO _first_old, _first_new TO first`,
	},
	{
		name:       "a parent is renamed into the pipeline",
		before:     `CREATE TABLE _p_new (id INT PRIMARY KEY); CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES _p_new (id))`,
		statements: `RENAME TABLE _p_new TO p`,
	},
	{
		name:       "an ENUM has the character set binary",
		before:     `CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a') CHARACTER SET binary)`,
		statements: `ALTER TABLE t ADD s SET('a') CHARACTER SET binary`,
	},
	{
		name:       "a copy and a rename in one statement may lose a foreign key",
		before:     `CREATE TABLE t (id INT PRIMARY KEY, v INT, p INT, CONSTRAINT up FOREIGN KEY (p) REFERENCES first (id))`,
		statements: `ALTER TABLE t MODIFY v BIGINT, RENAME u`,
	},
	{
		name:       "a table takes the name of one that has no key",
		before:     `CREATE TABLE t (v INT)`,
		statements: `RENAME TABLE t TO u, first TO t`,
	},
	{
		name: "a JSON column is added", applies: func(source *server) bool { return source.AtLeast(5, 7, 0) },
		statements: `ALTER TABLE first ADD j JSON`,
	},
	{
		name:   "a stale row of a table without a key holds a unique value",
		before: `CREATE TABLE t (u INT UNIQUE, v INT DEFAULT 1)`,
		statements: `CREATE TABLE _t_new LIKE t; INSERT INTO t VALUES (1, 1); RENAME TABLE t TO _t_old, _t_new TO t;
			INSERT INTO t VALUES (1, 2)`,
	},
	{
		name: "the server writes the CREATE TABLE for a generated key", applies: hasGeneratedKeys,
		statements: "SET NAMES latin1, sql_generate_invisible_primary_key = 1; CREATE TABLE `\xe9` (v INT); INSERT INTO `\xe9` VALUES (1); ALTER TABLE `\xe9` ADD w INT",
	},
	{
		name:       "a new primary key makes a column NOT NULL",
		before:     `CREATE TABLE t (v INT ZEROFILL DEFAULT 7 COMMENT 'kept')`,
		statements: `ALTER TABLE t ADD PRIMARY KEY (v)`,
	},
	{
		name: "a key is renamed while a look-up waits", applies: hasRowImages,
		before:     `CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT 1)`,
		statements: `SET binlog_row_image = MINIMAL; INSERT INTO t (id) VALUES (1); ALTER TABLE t CHANGE id n INT NOT NULL`,
	},
	{
		name:       "a stale row of a table without a key is deleted before its resync",
		before:     `CREATE TABLE t (v INT); INSERT INTO t VALUES (1)`,
		statements: `SET timestamp = 1000000000; ALTER TABLE t ADD at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP; DELETE FROM t`,
	},
	{
		name:       "a foreign key of MyISAM is only an index",
		statements: `CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES first (id)) ENGINE=MyISAM`,
	},
	{
		name:       "a child leaves the pipeline, and its parent's key changes",
		before:     `CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES first (id))`,
		statements: `RENAME TABLE t TO _t_gho; DROP TABLE _t_gho; ALTER TABLE first MODIFY id BIGINT`,
	},
	{
		name: "a stored column refers to a TIMESTAMP whose name is not ASCII", applies: hasGeneratedColumns,
		before:     "SET NAMES utf8mb4; CREATE TABLE t (id INT PRIMARY KEY, `名` TIMESTAMP NULL, d DATE AS (DATE(`名`)) STORED)",
		statements: "SET NAMES utf8mb4, time_zone = '+08:00'; INSERT INTO t (id, `名`) VALUES (1, '2005-03-28')",
	},
	{
		name: "only the source copies a table, and so computes a stored column in another zone", applies: hasGeneratedColumns,
		before: `CREATE TABLE t (id INT NOT NULL, at TIMESTAMP NULL, d DATE AS (DATE(at)) STORED, PRIMARY KEY (id), UNIQUE (id));
			SET time_zone = '+00:00'; INSERT INTO t (id, at) VALUES (1, '2005-03-27 16:00:00')`,
		statements: `SET time_zone = '+08:00'; ALTER TABLE t DROP PRIMARY KEY`,
	},
	{
		name: "a copy of a table without a key computes a stored column in another zone", applies: hasGeneratedColumns,
		before: `CREATE TABLE t (at TIMESTAMP NULL, d DATE AS (DATE(at)) STORED);
			SET time_zone = '+00:00'; INSERT INTO t (at) VALUES ('2005-03-27 16:00:00')`,
		statements: `SET time_zone = '+08:00'; ALTER TABLE t ADD v INT, ALGORITHM=COPY`,
	},
	{
		name: "a stale row holds the value of a unique expression", applies: func(source *server) bool { return !source.MariaDB() && source.AtLeast(8, 0, 13) },
		before: `CREATE TABLE t (id INT PRIMARY KEY, v INT, s VARCHAR(9), UNIQUE ((v MOD 50)), UNIQUE ((CONCAT(s, '-'))));
			INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, NULL)`,
		statements: `CREATE TABLE _t_new LIKE t; INSERT INTO _t_new VALUES (2, 2, 'c'); RENAME TABLE t TO _t_old, _t_new TO t;
			INSERT INTO t VALUES (4, 51, NULL), (5, 5, 'b')`,
	},
	{
		name: "operators depend on the mode", applies: hasGeneratedColumns,
		statements: `SET sql_mode = 'PIPES_AS_CONCAT,HIGH_NOT_PRECEDENCE'; CREATE TABLE t (id INT PRIMARY KEY, a TEXT); INSERT INTO t VALUES (1, 'a');
			ALTER TABLE t ADD b VARCHAR(40) AS (a || '1') VIRTUAL, ADD c INT NOT NULL DEFAULT 7, ADD d INT AS (NOT id > 5) STORED AFTER id`,
	},
	{
		name: "a table is swapped in whose column cannot take the old values",
		before: `CREATE TABLE t (id INT PRIMARY KEY, v INT, d INT, CHECK (d != 37)); INSERT INTO t VALUES (1, 1, 25);
			CREATE TABLE u (id INT PRIMARY KEY, v INT, d INT); INSERT INTO u VALUES (1, 1, 25);
			CREATE TABLE _x_new (id INT PRIMARY KEY, v INT, d DATE); CREATE TABLE _y_new (id INT PRIMARY KEY, v INT, d POINT)`,
		statements: `RENAME TABLE t TO _x_old, _x_new TO t; RENAME TABLE u TO _y_old, _y_new TO u`,
	},
	{
		name: "a generated key stays the first column while it is invisible", applies: hasGeneratedKeys,
		before: `SET sql_generate_invisible_primary_key = 1; CREATE TABLE t (v BIGINT); CREATE TABLE u (v BIGINT); ALTER TABLE u ALTER my_row_id SET VISIBLE`,
		statements: `ALTER TABLE t MODIFY v BIGINT FIRST; INSERT INTO t (v) VALUES (7);
			ALTER TABLE t ALTER my_row_id SET VISIBLE, ADD w BIGINT FIRST; INSERT INTO t (v, w) VALUES (8, 9);
			ALTER TABLE t ADD x BIGINT FIRST; INSERT INTO t (v, w, x) VALUES (10, 11, 12);
			ALTER TABLE u MODIFY v BIGINT FIRST; INSERT INTO u (v) VALUES (7)`,
	},
	{
		name: "the copy of a table that has left holds the name of a check", applies: func(source *server) bool { return !source.MariaDB() && source.AtLeast(8, 0, 16) },
		before: `CREATE TABLE t (id INT PRIMARY KEY, CONSTRAINT a CHECK (id != 1), CONSTRAINT b CHECK (id != 2), CONSTRAINT c CHECK (id != 3))`,
		statements: `CREATE DATABASE checks_away; RENAME TABLE t TO checks_away.t;
			CREATE TABLE u (id INT PRIMARY KEY, CONSTRAINT a CHECK (id != 1), CONSTRAINT b CHECK (id != 2));
			ALTER TABLE u ADD CONSTRAINT c CHECK (id != 3); ALTER TABLE u DROP CHECK b, ALTER CHECK c NOT ENFORCED; INSERT INTO u VALUES (2), (3)`,
	},
	{
		name:       "an unrelated table is swapped in",
		before:     `CREATE TABLE t (id INT PRIMARY KEY, v INT, KEY (v)); CREATE TABLE _x_new (v GEOMETRY, n INT PRIMARY KEY)`,
		statements: `RENAME TABLE t TO _x_old, _x_new TO t`,
	},
	{
		name: "a partial image lacks an implicit default, beside the hash of a row", applies: hasRowImages,
		statements: `CREATE TABLE t (a TEXT, v INT NOT NULL); SET binlog_row_image = MINIMAL, sql_mode = ''; INSERT INTO t (a) VALUES ('a')`,
	},
	{
		name: "CONVERT TO leaves a label's bytes invalid", applies: func(source *server) bool { return !source.MariaDB() && source.AtLeast(8, 0, 0) },
		before:     `CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a', 'été')) CHARACTER SET latin1`,
		statements: `ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4; INSERT INTO t VALUES (1, 1)`,
	},
	{
		name: "a generated column is given a default", applies: func(source *server) bool {
			return source.MariaDB() || source.AtLeast(5, 7, 0) && !source.AtLeast(8, 0, 0)
		},
		statements: `CREATE TABLE t (id INT PRIMARY KEY, g INT AS (id + 1) STORED); ALTER TABLE t ALTER g SET DEFAULT 1`,
	},
	{
		name:       "a table without a key loses rows whose numbers exceed their digits",
		before:     `CREATE TABLE t (d DOUBLE, f FLOAT); INSERT INTO t VALUES (-3.4e38, 1), (1.23456789, 1), (2, 1.23456), (2, 2)`,
		statements: `ALTER TABLE t MODIFY d DOUBLE(12,4), MODIFY f FLOAT(7,2); INSERT INTO first VALUES (1); DELETE FROM t LIMIT 3`,
	},
	{
		name: "numbers are copied beyond their digits", applies: func(source *server) bool { return !source.MariaDB() },
		before: `CREATE TABLE s (id INT PRIMARY KEY, d DOUBLE); INSERT INTO s VALUES (1, 1e-30), (2, -3.4e38), (3, 0.5);
			CREATE TABLE t (id INT PRIMARY KEY, d DOUBLE(12,4)); INSERT INTO t SELECT * FROM s;
			CREATE TABLE bag (d DOUBLE(12,4)); INSERT INTO bag SELECT d FROM s`,
		statements: `INSERT INTO t SELECT id + 3, d FROM s; UPDATE t SET id = 9 WHERE id = 1; INSERT INTO bag SELECT d FROM s WHERE id = 1;
			SET sql_mode = '' /*!50600 , binlog_row_image = MINIMAL */; UPDATE t JOIN s USING (id) SET t.d = 1e-30`,
	},
	{
		name: "a FLOAT is copied beyond its digits", applies: func(source *server) bool { return !source.MariaDB() && source.AtLeast(8, 0, 17) },
		before:     `CREATE TABLE s (f FLOAT); INSERT INTO s VALUES (1.23456), (3e38)`,
		statements: `CREATE TABLE t (f FLOAT(7,2)); INSERT INTO t SELECT f FROM s`,
	},
	{
		name: "a geometry is empty",
		before: `CREATE TABLE t (id INT PRIMARY KEY, g POINT NOT NULL, v INT); INSERT INTO t VALUES (1, g, 1), (2, POINT(1, 1), 1), (3, g, 1);
			CREATE TABLE bag (g GEOMETRY NOT NULL); INSERT INTO bag VALUES (g), (POINT(1, 1))`,
		statements: `INSERT INTO t VALUES (4, g, 1); UPDATE t SET v = 2 WHERE id = 1; UPDATE t SET id = 5 WHERE id = 3;
			DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2, g, 2); INSERT INTO bag VALUES (g), (g); DELETE FROM bag LIMIT 1`,
	},
	{
		name: "an empty geometry replaces another", applies: func(source *server) bool { return !source.AtLeast(5, 6, 0) },
		before:     `CREATE TABLE t (id INT PRIMARY KEY, g POINT NOT NULL); INSERT INTO t VALUES (1, POINT(1, 1))`,
		statements: `SET sql_mode = ''; REPLACE INTO t (id) SELECT 1`,
	},
	{
		name: "a row index begins as the index that a foreign key has left",
		statements: `CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES first (id));
			ALTER TABLE t DROP FOREIGN KEY t_ibfk_1; ALTER TABLE t DROP id`,
	},
	{
		name: "a new index takes the name of the one that was made for a foreign key", applies: func(source *server) bool { return source.AtLeast(5, 6, 0) },
		before: `CREATE TABLE t (id INT PRIMARY KEY, p INT, q INT, FOREIGN KEY (p) REFERENCES first (id), FOREIGN KEY (q) REFERENCES first (id));
			CREATE TABLE u (id INT PRIMARY KEY, p INT, KEY (p), FOREIGN KEY (p) REFERENCES first (id))`,
		statements: `ALTER TABLE t ADD KEY (p, id); ALTER TABLE t ADD UNIQUE q (q); ALTER TABLE u ADD KEY (p)`,
	},
	{
		name: "a unique key in the place of a primary one has an implicit default",
		statements: `SET sql_mode = '' /*!80000 , explicit_defaults_for_timestamp = 0 */;
			CREATE TABLE t (at TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, UNIQUE (at)); CREATE TABLE u (a TIMESTAMP, b TIMESTAMP, UNIQUE (a, b));
			CREATE TABLE v (a TIMESTAMP NULL); ALTER TABLE v ADD b TIMESTAMP UNIQUE`,
	},
	{
		name:       "a default has a fraction of a second that its column lacks",
		statements: `CREATE TABLE t (id INT PRIMARY KEY, at DATETIME DEFAULT '2020-12-31 23:59:59.9')`,
	},
	{
		name: "a stale row of a table without a key holds the value of a unique expression", applies: func(source *server) bool { return !source.MariaDB() && source.AtLeast(8, 0, 13) },
		before:     `CREATE TABLE t (v INT, UNIQUE ((v MOD 50))); INSERT INTO t VALUES (1)`,
		statements: `CREATE TABLE _t_new LIKE t; RENAME TABLE t TO _t_old, _t_new TO t; INSERT INTO t VALUES (51)`,
	},
	{
		name: "a table is renamed into a schema where the names of its checks are taken", applies: func(source *server) bool { return !source.MariaDB() && source.AtLeast(8, 0, 16) },
		before: `CREATE TABLE t (id INT PRIMARY KEY, CONSTRAINT a CHECK (id != 1), CONSTRAINT b CHECK (id != 2));
			CREATE DATABASE case_checks; CREATE TABLE case_checks.u (id INT PRIMARY KEY, CONSTRAINT a CHECK (id != 3), CONSTRAINT b CHECK (id != 4) NOT ENFORCED)`,
		statements: `RENAME TABLE t TO _t_gho; DROP TABLE _t_gho; RENAME TABLE case_checks.u TO u; ALTER TABLE u DROP CHECK a; INSERT INTO u VALUES (3), (4)`,
	},
	{
		name: "a concatenation stands among other operators", applies: hasGeneratedColumns,
		statements: `SET sql_mode = 'PIPES_AS_CONCAT'; CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1);
			ALTER TABLE t ADD a INT AS (2 * id || 0 + 1) STORED, ADD b INT AS (7 - -id || 1.5 > 9 AND NOT id || 0 IN (11)) STORED; ALTER TABLE t ADD c INT`,
	},
	{
		name: "rows without a geometry get an empty one", applies: func(source *server) bool { return source.MariaDB() || !source.AtLeast(5, 6, 0) },
		before:     `CREATE TABLE t (id INT PRIMARY KEY, g POINT); INSERT INTO t VALUES (1, NULL), (2, POINT(1, 1))`,
		statements: `SET sql_mode = ''; ALTER TABLE t CHANGE g h POINT NOT NULL; INSERT INTO first VALUES (1); ALTER TABLE first ADD g POINT NOT NULL`,
	},
	{
		name:       "a table comes into the pipeline, and is altered before the stream gets there",
		before:     `CREATE TABLE _t_new (id INT ZEROFILL AUTO_INCREMENT PRIMARY KEY, d DOUBLE(12,4) DEFAULT 12, v INT); INSERT INTO _t_new (v) VALUES (1)`,
		statements: `RENAME TABLE _t_new TO t; ALTER TABLE t MODIFY v BIGINT`,
	},
	{
		name: "a MyISAM table loses a column that a foreign key refers to",
		before: `CREATE TABLE p (id INT PRIMARY KEY, u INT UNIQUE) ENGINE=MyISAM; SET foreign_key_checks = 0;
			CREATE TABLE t (id INT PRIMARY KEY, u INT, FOREIGN KEY (u) REFERENCES p (u))`,
		statements: `ALTER TABLE p DROP u; ALTER TABLE t DROP FOREIGN KEY t_ibfk_1`,
	},
}

func TestCasesThatTheDifferentialTestFound(t *testing.T) {
	source, target := pair(t)
	var cases []foundCase
	var schemas []string
	for _, c := range foundCases {
		if c.applies == nil || c.applies(source) {
			cases, schemas = append(cases, c), append(schemas, fmt.Sprint("case", len(cases)))
			source.exec("CREATE DATABASE %s; USE %[1]s; CREATE TABLE first (id INT PRIMARY KEY); %s; DO 0", schemas[len(cases)-1], cmp.Or(c.before, "DO 0"))
		}
	}
	s := follow(t, source, target, "case*.*")
	s.must("backfill", "*.*")
	s.stop() // so that each look-up and resync comes after all the statements
	for i, c := range cases {
		source.exec("USE %s; %s", schemas[i], c.statements)
	}
	s.launch().await("/healthz").wait()
	var left []string
	for _, r := range s.rejects() {
		if r.Reason == "table_renamed" {
			left = append(left, r.Table)
		} else if r.Reason != "table_adapted" {
			t.Errorf("there is a reject: %+v", r)
		}
	}
	for _, found := range newJudge(t, source, target).compare(schemas, left) {
		t.Errorf("%s: %s", cases[slices.Index(schemas, found.table.Schema)].name, found.text)
	}
	s.must("verify", "*.*")
}

func TestAnXATransactionWithoutKeysIsResyncedAtItsCommit(t *testing.T) {
	source, target := pair(t)
	if !hasRowImages(source) {
		t.Skip("this server logs whole rows")
	}
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY DEFAULT 7, v INT)")
	s := follow(t, source, target, "shop.*")
	xa := source.session()
	defer xa.end()
	xa.exec("SET binlog_row_image = MINIMAL; XA START 'x'; INSERT INTO shop.t (v) VALUES (1); XA END 'x'; XA PREPARE 'x'")
	s.wait()
	xa.exec("XA COMMIT 'x'")
	s.wait()
	target.expect("SELECT * FROM shop.t", "7 1")
}

func TestStoredColumnsStayRightWhenOnlyTheTargetCopiesATable(t *testing.T) {
	source, target := pair(t)
	if !hasGeneratedColumns(source) {
		t.Skip("this server has no generated columns")
	}
	// The source lengthens its VARCHAR in place, and the target must copy the table to change its CHAR.
	const tables = `CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v %s, at TIMESTAMP NULL, d DATE AS (DATE(at)) STORED);
		CREATE TABLE shop.bag (v %[1]s, at TIMESTAMP NULL, d DATE AS (DATE(at)) STORED)`
	source.exec(tables, "VARCHAR(9)")
	target.exec(tables, "CHAR(9)")
	s := follow(t, source, target, "shop.*")
	source.exec(`SET time_zone = '+13:00'; INSERT INTO shop.t (id, at) VALUES (1, '2005-03-28 00:00:00');
		INSERT INTO shop.bag (at) VALUES ('2005-03-28 00:00:00'); SET time_zone = DEFAULT`)
	source.exec("ALTER TABLE shop.t MODIFY v VARCHAR(20); ALTER TABLE shop.bag MODIFY v VARCHAR(20)")
	s.wait()
	target.expect("SELECT d FROM shop.t", "2005-03-28")
	target.expect("SELECT d FROM shop.bag", "2005-03-28")
}
