package integration

import "testing"

func TestDDLHasTheEffectOfItsOwnSession(t *testing.T) {
	source, target := pair(t) // in different time zones
	source.exec("CREATE DATABASE shop")
	s := follow(t, source, target, "shop.*") // MySQL 5.7 takes explicit_defaults_for_timestamp only from a user with SUPER
	source.exec(`USE shop; SET sql_mode = 'ALLOW_INVALID_DATES';
		CREATE TABLE zeros (id INT PRIMARY KEY, d DATE); INSERT INTO zeros VALUES (1, '1980-00-00'), (2, '1980-01-01');
		CREATE TABLE invalid (id INT PRIMARY KEY, d DATETIME); INSERT INTO invalid VALUES (1, '1980-02-31');
		CREATE TABLE padded (id INT PRIMARY KEY, c CHAR(5)); INSERT INTO padded VALUES (1, 'a');
		CREATE TABLE zoned (id INT PRIMARY KEY); INSERT INTO zoned VALUES (1)`)
	source.exec(`USE shop;
		SET sql_mode = 'NO_ZERO_IN_DATE,NO_ZERO_DATE'; ALTER TABLE zeros MODIFY id BIGINT;
		SET sql_mode = ''; ALTER TABLE invalid MODIFY id BIGINT;
		SET sql_mode = 'STRICT_ALL_TABLES,PAD_CHAR_TO_FULL_LENGTH'; ALTER TABLE padded MODIFY c VARCHAR(9)`)
	source.exec(`USE shop;
		ALTER TABLE zoned ADD a TIMESTAMP NULL DEFAULT '2024-05-02 03:00:00';
		SET time_zone = 'SYSTEM'; ALTER TABLE zoned ADD b TIMESTAMP NULL DEFAULT '2024-05-02 03:00:00';
		SET time_zone = '-03:30'; CREATE TABLE _zoned_gho LIKE zoned; ALTER TABLE _zoned_gho ALTER a SET DEFAULT '2025-01-01 00:00:00'`)
	source.exec(`USE shop; INSERT INTO _zoned_gho SELECT * FROM zoned; RENAME TABLE zoned TO _zoned_del, _zoned_gho TO zoned;
		SET explicit_defaults_for_timestamp = OFF; CREATE TABLE implicit (id INT PRIMARY KEY, ts TIMESTAMP);
		SET explicit_defaults_for_timestamp = ON; CREATE TABLE explicit (id INT PRIMARY KEY, ts TIMESTAMP NOT NULL)`)
	s.wait()
	expectEqual(t, source, target, "shop.zeros", "shop.invalid", "shop.padded", "shop.zoned")
	for _, query := range []string{
		"SELECT UNIX_TIMESTAMP(DEFAULT(a)), UNIX_TIMESTAMP(DEFAULT(b)) FROM shop.zoned",
		"SELECT table_name, extra LIKE '%on update%', column_default IS NULL FROM information_schema.columns" +
			" WHERE table_schema = 'shop' AND column_name = 'ts' ORDER BY 1",
	} {
		target.expect(query, source.text(query))
	}
	s.expectRejects()
}

func TestASwappedTableHasOnlyItsOwnConstraints(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE parent (id INT PRIMARY KEY);
		CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
		CREATE TABLE other (id INT PRIMARY KEY, p INT, u INT, UNIQUE KEY by_u (u))`)
	s := followLeast(t, source, target, "shop.*")
	source.exec(`USE shop; INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1, 1); INSERT INTO other VALUES (1, 2, 1);
		CREATE TABLE _child_gho LIKE child; ALTER TABLE _child_gho ADD c INT; INSERT INTO _child_gho SELECT *, NULL FROM child;
		RENAME TABLE child TO _child_del, _child_gho TO child; DROP TABLE _child_del;
		CREATE TABLE _other_new (id INT PRIMARY KEY, z INT NOT NULL DEFAULT 7, p INT, u INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE SET NULL);
		INSERT INTO _other_new (id, p, u) SELECT * FROM other; RENAME TABLE other TO _other_old, _other_new TO other; DROP TABLE _other_old;
		INSERT INTO other (id, u) VALUES (2, 1); DELETE FROM parent`)
	s.wait()
	expectCopy(t, source, target, "shop.child", "shop.child")
	expectCopy(t, source, target, "shop.other", "shop.other")
	target.expect("SELECT table_name, delete_rule FROM information_schema.referential_constraints WHERE constraint_schema = 'shop'", "other SET NULL")
	s.expectRejects()
}

func TestAForeignKeyIsDroppedUnderTheTargetsNameForIt(t *testing.T) {
	source, target := pair(t)
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE parent (id INT PRIMARY KEY);
		CREATE TABLE child (id INT PRIMARY KEY, p INT, CONSTRAINT to_parent FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)`)
	s := followLeast(t, source, target, "shop.*", "--into", "copy.{table}_copy")
	const keys = "SELECT COUNT(*) FROM information_schema.referential_constraints WHERE constraint_schema = 'copy'"
	target.expect(keys, "1")
	source.exec("ALTER TABLE shop.child DROP FOREIGN KEY to_parent")
	s.wait()
	target.expect(keys, "0")
}
