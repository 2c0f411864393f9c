package objects

import (
	"fmt"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
)

func id(kind Kind, name string) ID {
	schema, name, _ := strings.Cut(name, ".")
	return ID{Kind: kind, TableName: change.TableName{Schema: schema, Name: name}}
}

func TestUsesTellsTablesFromColumns(t *testing.T) {
	inventory := NewInventory(catalog.Server{},
		id(Table, "s.a"), id(Table, "s.b"), id(Table, "s.city"), id(View, "s.v"), id(Function, "s.Fee"))
	for text, want := range map[string]string{
		"SELECT TRIM('x' FROM city) INTO @a FROM a ORDER BY id, city":                    "SELECT a",
		"INSERT IGNORE INTO a (city) VALUES (1) ON DUPLICATE KEY UPDATE city = 1, b = 2": "INSERT a",
		"UPDATE a x JOIN b USING (city) SET x.city = 1, city = REPLACE(city, 1, 2)":      "UPDATE a, SELECT b",

		"DELETE FROM `a` WHERE (SELECT 1 FROM (b, v) JOIN o.t)": "DELETE a, SELECT b, SELECT v, SELECT t",

		"SELECT 1 FROM (SELECT 1, city FROM a) d, b FOR UPDATE; SET city = 1":                "SELECT a, SELECT b",
		"SET NEW.city = fee(NOW()); CALL p(city); -- FROM a\nSET @x = 'FROM b'":              "EXECUTE Fee, EXECUTE p",
		"CREATE TEMPORARY TABLE tmp (city INT); INSERT tmp SELECT 1; REPLACE b SET city = 1": "INSERT b",
	} {
		var got []string
		for _, use := range inventory.Uses(Code{Text: text}, "s") {
			got = append(got, use.Privilege+" "+use.Name)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: uses %v, want %s", text, got, want)
		}
	}
}

func TestTranslatorRenamesAndFitsToTheVersion(t *testing.T) {
	old := catalog.Server{Version: 50744, Charsets: catalog.Charsets{
		CharsetOf:        map[string]string{"utf8mb4_general_ci": "utf8mb4"},
		DefaultCollation: map[string]string{"utf8mb4": "utf8mb4_general_ci"},
	}}
	current := catalog.Server{Version: 80402, Charsets: catalog.Charsets{
		CharsetOf: map[string]string{"utf8mb4_0900_ai_ci": "utf8mb4"},
	}}
	names := map[change.TableName]change.TableName{
		id(Table, "s.a").TableName: id(Table, "n.a").TableName,
		id(Table, "s.b").TableName: id(Table, "n.c").TableName,
	}
	translator := NewTranslator(old, current, names)
	for text, want := range map[string]string{
		"UPDATE a, b SET b.b = s.a.b, b = 's.a'":      "UPDATE a, `n`.`c` SET `c`.b = `n`.`a`.b, b = 's.a'",
		"SELECT s.id, s.f(1), s.a.* FROM s.a s, o.a":  "SELECT s.id, `n`.`f`(1), `n`.`a`.* FROM `n`.`a` s, o.a",
		"INSERT INTO groups (rank) VALUES (@rank)":    "INSERT INTO `groups` (`rank`) VALUES (@rank)",
		"ON COMPLETION PRESERVE ENABLE DO CALL s.p()": "ON COMPLETION PRESERVE DISABLE DO CALL `n`.`p`()",
	} {
		got := translator.Program(Program{ID: id(Event, "s.e"), Code: Code{Text: text}})
		if got.Text != want || got.Schema != "n" {
			t.Errorf("%s became %s in %s, want %s", text, got.Text, got.Schema, want)
		}
	}
	mode := translator.mode("STRICT_TRANS_TABLES,NO_AUTO_CREATE_USER,ANSI_QUOTES")
	collation := NewTranslator(current, old, nil).collation("utf8mb4_0900_ai_ci")
	got := fmt.Sprint(mode, " ", collation)
	if got != "STRICT_TRANS_TABLES,ANSI_QUOTES utf8mb4_general_ci" {
		t.Errorf("the settings became %s", got)
	}
}
