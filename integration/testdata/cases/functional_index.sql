-- Each of these indexes has a hidden column.
-- [needs] mysql 8.0.17
-- [source]
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), j JSON, KEY ((LOWER(v))), KEY ((CAST(j->'$.tags' AS UNSIGNED ARRAY))));
-- [write]
INSERT INTO t VALUES (1, 'A', '{"tags": [1, 2]}'), (2, 'B', NULL);
UPDATE t SET v = 'C' WHERE id = 1;
-- [expect]
SELECT v FROM t ORDER BY id --> C, B
