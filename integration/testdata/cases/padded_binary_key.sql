-- The binlog leaves out trailing zero bytes, which a comparison counts.
-- [source]
CREATE TABLE t (id BINARY(4) PRIMARY KEY, v INT);
-- [write]
INSERT INTO t VALUES (x'AB120000', 1), (x'41420000', 1), (x'00000000', 1);
UPDATE t SET v = 2;
DELETE FROM t WHERE id = x'AB120000';
-- [expect]
SELECT HEX(id), v FROM t ORDER BY id --> 00000000 2, 41420000 2
