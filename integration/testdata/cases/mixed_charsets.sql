-- The second byte of 誠 in gbk, and of 表 in sjis, is a backslash.
-- [source]
CREATE TABLE t (id INT PRIMARY KEY, g VARCHAR(9) CHARSET gbk, e VARCHAR(9) CHARSET utf8mb4, s TEXT CHARSET sjis, l CHAR(9) CHARSET latin1,
  w CHAR(9) CHARSET utf32, u VARCHAR(9) CHARSET ucs2, three VARCHAR(9) CHARSET utf8);
-- [write]
INSERT INTO t VALUES (1, '中', '😀', '表', _latin1 x'E98081', 'a😀', 'é ', '中'), (2, '誠''', '', '表\\', '', '', '', '');
-- [expect]
SELECT HEX(g), HEX(e), HEX(l) FROM t WHERE id = 1 --> D6D0 F09F9880 E98081
