-- [needs] mariadb 10.10
-- [source]
CREATE TABLE t (id UUID PRIMARY KEY, six INET6, four INET4, j JSON, body TEXT, UNIQUE (body));
-- [write]
INSERT INTO t VALUES ('123e4567-e89b-12d3-a456-426655440000', '2001:db8::', '192.0.2.0', '{"a":  1.0}', 'x'),
  ('00000000-0000-4000-8000-000000000000', '::', '0.0.0.0', NULL, 'y'), ('01890a5d-ac96-774b-bcce-b302099a8057', NULL, NULL, NULL, 'z');
UPDATE t SET body = 'w' WHERE body = 'x';
-- [expect]
SELECT id, six, four FROM t WHERE body = 'w' --> 123e4567-e89b-12d3-a456-426655440000 2001:db8:: 192.0.2.0
