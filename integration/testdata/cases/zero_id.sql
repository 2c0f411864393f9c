-- [source]
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT);
-- [write]
SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
INSERT INTO t VALUES (0, 10), (1, 11);
-- [expect]
SELECT id, v FROM t ORDER BY id --> 0 10, 1 11
