-- The source is at +08:00, the target at -05:00, and freedoor in a third zone.
-- [source]
CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL, dt DATETIME);
-- [write]
INSERT INTO t VALUES (1, '2024-03-01 08:00:00', '2024-03-01 08:00:00');
-- [expect]
SELECT UNIX_TIMESTAMP(ts), dt FROM t --> 1709251200 2024-03-01 08:00:00
