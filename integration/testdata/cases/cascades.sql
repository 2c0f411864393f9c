-- The binlog has only the parent's changes. Writing a parent again must leave its children.
-- [source]
CREATE TABLE parent (id INT PRIMARY KEY, v INT);
CREATE TABLE child (id INT PRIMARY KEY, p INT, q INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE,
  FOREIGN KEY (q) REFERENCES parent (id) ON DELETE SET NULL);
-- [write]
INSERT INTO parent (id) VALUES (1), (2), (3);
INSERT INTO child VALUES (1, 1, 3), (2, 2, 1), (3, 3, 3);
DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 9 WHERE id = 2; UPDATE parent SET v = 1;
-- [expect]
SELECT id, p, q FROM child ORDER BY id --> 2 9 NULL, 3 3 3
