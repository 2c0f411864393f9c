-- SELECT * leaves h out.
-- [needs] mysql 8.0.23 or mariadb 10.3
-- [source]
CREATE TABLE t (id INT PRIMARY KEY, g INT AS (id * 2), h INT INVISIBLE);
-- [write]
INSERT INTO t (id, h) VALUES (1, 5);
-- [expect]
SELECT id, g, h FROM t --> 1 2 5
