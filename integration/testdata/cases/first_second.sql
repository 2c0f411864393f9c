-- [needs] mariadb 10.3
-- [source]
CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP(3) NULL);
-- [write]
SET time_zone = '+00:00';
INSERT INTO t VALUES (1, '1970-01-01 00:00:00.500');
-- [expect]
SELECT UNIX_TIMESTAMP(ts) FROM t --> 0.500
