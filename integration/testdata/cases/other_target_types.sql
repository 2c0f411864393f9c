-- The target has another character set, wider types, other labels, and a column of its own.
-- [source]
CREATE TABLE t (k VARCHAR(9), n INT, v VARCHAR(9), e ENUM('a','b'), s SET('x','y'), d DECIMAL(5,1), f FLOAT, at DATETIME, PRIMARY KEY (k, n)) CHARSET latin1;
-- [target]
CREATE TABLE t (own INT DEFAULT 7, n BIGINT, k VARCHAR(9), v TEXT, e ENUM('b','a'), s VARCHAR(9), d DECIMAL(9,3), f DOUBLE, at DATETIME(3), PRIMARY KEY (k, n)) CHARSET utf8mb4;
-- [write]
INSERT INTO t VALUES ('é', 1, _latin1 x'E980', 'a', 'x,y', 1.5, 0.5, '2024-01-05'), ('é', 2, '', 'b', '', 0, 0, NULL), ('ü', 3, NULL, NULL, NULL, NULL, NULL, NULL);
DELETE FROM t WHERE n > 1;
-- [expect]
SELECT own, HEX(k), n, HEX(v), e, s, d, f, at FROM t --> 7 C3A9 1 C3A9E282AC a x,y 1.500 0.5 2024-01-05 00:00:00.000
