-- [source]
CREATE TABLE t (id INT PRIMARY KEY, v CHAR(1));
-- [write]
BEGIN;
INSERT INTO t VALUES (1, 'a'); UPDATE t SET v = 'b'; DELETE FROM t; INSERT INTO t VALUES (1, 'c'); UPDATE t SET v = 'd';
COMMIT;
-- [expect]
SELECT id, v FROM t --> 1 d
