-- [source]
CREATE TABLE t (id INT PRIMARY KEY, b VARBINARY(300), fixed BINARY(3), c CHAR(100), v VARCHAR(9), tb TINYBLOB, lb LONGBLOB, mt MEDIUMTEXT, g GEOMETRY);
-- [write]
INSERT INTO t (id, b) VALUES (1, ''), (2, x'00'), (3, NULL);
INSERT INTO t VALUES (4, x'5C27220A0D1A00FFE45C', x'00FF', REPEAT('😀', 100), 'a  ', x'C3', REPEAT(x'5C27FF', 400000), REPEAT('''\\?', 30000),
  ST_GeomFromText('POLYGON((0 0, 1 0, 0.1 1, 0 0))'));
-- [expect]
SELECT CONCAT('<', HEX(b), '>') FROM t WHERE id < 4 ORDER BY id --> <>, <00>, NULL
