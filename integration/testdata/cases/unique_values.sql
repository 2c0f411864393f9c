-- Values that swap, and one that the index takes for that of a deleted row.
-- [source]
CREATE TABLE t (id INT PRIMARY KEY, u VARCHAR(9) COLLATE utf8mb4_general_ci, UNIQUE (u));
-- [write]
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'Kit');
UPDATE t SET u = 'x' WHERE id = 1; UPDATE t SET u = 'a' WHERE id = 2; UPDATE t SET u = 'b' WHERE id = 1;
DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (4, 'KIT');
-- [expect]
SELECT id, u FROM t ORDER BY id --> 1 b, 2 a, 4 KIT
