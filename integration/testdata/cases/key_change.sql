-- [source]
CREATE TABLE t (id INT PRIMARY KEY, v INT);
CREATE TABLE named (id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT);
-- [write]
INSERT INTO t VALUES (100, 100), (900, 900), (1, 1), (2, 2);
UPDATE t SET id = 5 WHERE id = 900;
UPDATE t SET id = id + 1 WHERE id < 3 ORDER BY id DESC;
INSERT INTO named VALUES ('kit', 1);
UPDATE named SET id = 'KIT';
-- [expect]
SELECT id, v FROM t ORDER BY id --> 2 1, 3 2, 5 900, 100 100
SELECT id FROM named --> KIT
