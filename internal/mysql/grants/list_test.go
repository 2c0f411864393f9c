package grants

import (
	"reflect"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/change"
)

func TestHas(t *testing.T) {
	for lines, want := range map[string]bool{
		"GRANT ALL PRIVILEGES ON *.* TO `sync`@`%`":                                                 true,
		"GRANT SELECT, TRIGGER, CREATE TABLESPACE ON *.* TO `sync`@`%`":                             true,
		"GRANT TRIGGER, LOAD FROM S3, SELECT INTO S3 ON *.* TO 'sync'@'%'":                          true,
		"GRANT TRIGGER ON `my_shop`.* TO 'sync'@'%'":                                                true,
		"GRANT SELECT, TRIGGER ON `my\\_s%`.* TO `sync`@`%`":                                        true,
		"GRANT SELECT (`id`), TRIGGER ON `my_shop`.`t` TO `sync`@`%`":                               true,
		"GRANT TRIGGER ON `my_shop`.`other` TO `sync`@`%`":                                          false,
		"GRANT TRIGGER ON `my`.* TO `sync`@`%`":                                                     false,
		"GRANT SELECT, INSERT ON `my_shop`.* TO `sync`@`%`":                                         false,
		"GRANT TRIGGER ON *.* TO `sync`@`%`\nREVOKE INSERT, TRIGGER ON `my_shop`.* FROM `sync`@`%`": false,
	} {
		list := Parse(strings.Split(lines, "\n")...)
		if list.Has("TRIGGER", change.TableName{Schema: "my_shop", Name: "t"}) != want {
			t.Errorf("%s: covered is %t", lines, !want)
		}
	}
}

func TestParseKeepsNoHash(t *testing.T) {
	got := Parse(
		"GRANT USAGE ON *.* TO `app`@`%` IDENTIFIED BY PASSWORD '*0123456789'",
		"GRANT SELECT (`a, b`, `c ON d`), LOCK TABLES ON `s``1`.`t` TO `app`@`%` WITH GRANT OPTION",
		"GRANT UPDATE (rank, due date) ON `s`.`t` TO 'app'@'%'",
		"GRANT EXECUTE ON PROCEDURE `s`.`p` TO 'app'@'%'",
		"GRANT PROXY ON ``@`` TO `app`@`%`",
		"GRANT `reader`@`%`,`writer`@`%` TO `app`@`%`")
	want := List{
		Grants: []Grant{
			{Privileges: []string{"USAGE"}},
			{
				Privileges: []string{"SELECT (`a, b`, `c ON d`)", "LOCK TABLES"},
				On:         change.TableName{Schema: "s`1", Name: "t"},
				Grantable:  true,
			},
			{Privileges: []string{"UPDATE (`due date`, `rank`)"}, On: change.TableName{Schema: "s", Name: "t"}},
			{Privileges: []string{"EXECUTE"}, On: change.TableName{Schema: "s", Name: "p"}, Routine: "PROCEDURE"},
		},
		Roles: []string{"`reader`@`%`", "`writer`@`%`"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
