-- [source]
CREATE TABLE t (
  id INT PRIMARY KEY,
  e ENUM('ok', 'good 👍', 'good 👎', 'why?', 'unused 🙂') NOT NULL DEFAULT 'good 👍',
  s SET('a', '🍎', '🍐') DEFAULT '🍎'
) COLLATE utf8mb4_bin;
CREATE TABLE keyed (k ENUM('🍎', '🍐') PRIMARY KEY, v INT) COLLATE utf8mb4_bin;
-- [write]
INSERT INTO t VALUES (1, 'good 👍', 'a,🍐'), (2, 'good 👎', '🍎,🍐'), (3, 'why?', NULL);
INSERT INTO keyed VALUES ('🍎', 1), ('🍐', 2);
UPDATE keyed SET v = 3 WHERE k = '🍐';
-- [expect]
SELECT e, s FROM t ORDER BY id --> good 👍 a,🍐, good 👎 🍎,🍐, why? NULL
SELECT DEFAULT(e), DEFAULT(s) FROM t LIMIT 1 --> good 👍 🍎
