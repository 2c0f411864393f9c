-- With no primary key, the unique key that is NOT NULL stands in. One that allows NULL cannot.
-- [source]
CREATE TABLE t (maybe INT, k VARCHAR(9) COLLATE utf8mb4_general_ci NOT NULL, v INT, UNIQUE (maybe), UNIQUE (k));
CREATE TABLE pair (a INT NOT NULL, b INT NOT NULL, v INT, UNIQUE (b, a));
-- [write]
INSERT INTO t VALUES (NULL, 'a', 1), (NULL, 'B', 1), (1, 'c', 1), (2, 'D', 1), (NULL, 'e', 1);
UPDATE t SET v = 2 WHERE k = 'b'; UPDATE t SET k = 'z' WHERE k = 'c'; DELETE FROM t WHERE k = 'e';
INSERT INTO pair VALUES (1, 2, 12), (2, 1, 21), (1, 3, 13), (3, 1, 31);
UPDATE pair SET a = 4 WHERE b = 3; DELETE FROM pair WHERE a = 3;
-- [expect]
SELECT maybe, k, v FROM t ORDER BY k --> NULL a 1, NULL B 2, 2 D 1, 1 z 1
SELECT a, b, v FROM pair ORDER BY b, a --> 2 1 21, 1 2 12, 4 3 13
