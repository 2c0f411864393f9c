-- [source]
CREATE TABLE `order` (`select` INT PRIMARY KEY, `a``b ?` INT, `名` VARCHAR(9) DEFAULT 'x,\n  y' COMMENT ' CHARACTER SET x\n)');
-- [write]
INSERT INTO `order` (`select`, `a``b ?`) VALUES (1, 2);
-- [expect]
SELECT `a``b ?` FROM `order` --> 2
