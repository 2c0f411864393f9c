-- A key whose order is not that of its columns.
-- [source]
CREATE TABLE t (a INT, b INT, v INT, PRIMARY KEY (b, a));
-- [write]
INSERT INTO t VALUES (1, 2, 12), (2, 1, 21), (1, 3, 13), (3, 1, 31);
UPDATE t SET v = 0 WHERE a = 1 AND b = 3;
DELETE FROM t WHERE a = 3;
-- [expect]
SELECT a, b, v FROM t ORDER BY b, a --> 2 1 21, 1 2 12, 1 3 0
