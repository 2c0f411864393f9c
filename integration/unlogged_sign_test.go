package integration

import "testing"

// The logged ALTER leaves the definitions equal again, so only the rows themselves can show the unlogged one.
func TestAnUnloggedChangeOfSignIsNotHiddenByLaterDDL(t *testing.T) {
	source, target := pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.item (id INT PRIMARY KEY, price DECIMAL(5,2), n INT)")
	s := followLeast(t, source, target, "shop.*")
	source.exec("INSERT INTO shop.item VALUES (1, 1, 1)")
	s.wait()
	s.must("pause")
	source.unlogged("ALTER TABLE shop.item MODIFY n INT UNSIGNED")
	source.exec("INSERT INTO shop.item VALUES (2, 2, 4000000000); ALTER TABLE shop.item MODIFY n BIGINT")
	s.must("resume")
	if source.MariaDB() || !source.AtLeast(8, 0, 1) { // by default they log no signs
		s.wait()
		s.must("verify", "shop.item", "--repair")
	} else {
		s.stopsWith("shop.item", "`n` is UNSIGNED")
		s.must("skip", "--reason", "altered without the binlog")
		s.wait()
	}
	expectEqual(t, source, target, "shop.item")
}
