-- The binlog holds an ENUM's number, which its label may look like. Number 0 is the error value.
-- [source]
CREATE TABLE t (id INT PRIMARY KEY, e ENUM('0','1','2'), q ENUM('it''s','a,b','中'), s SET('2','1'),
  wide SET('m0','m1','m2','m3','m4','m5','m6','m7','m8','m9','m10','m11','m12','m13','m14','m15','m16','m17','m18','m19','m20','m21','m22','m23','m24','m25','m26','m27','m28','m29','m30','m31','m32','m33','m34','m35','m36','m37','m38','m39','m40','m41','m42','m43','m44','m45','m46','m47','m48','m49','m50','m51','m52','m53','m54','m55','m56','m57','m58','m59','m60','m61','m62','m63'));
-- [write]
SET sql_mode = '';
INSERT INTO t VALUES (1, '1', 'it''s', '1', 'm0,m63'), (2, 'none', '中', '', ''), (3, NULL, 'a,b', '1,2', NULL);
-- [expect]
SELECT CONCAT('<', e, '>'), e + 0, s, wide FROM t WHERE id = 1 --> <1> 2 1 m0,m63
SELECT e + 0 FROM t WHERE id = 2 --> 0
