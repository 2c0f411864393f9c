package change

import "testing"

func TestAMatcherPassesEveryRowThatAServerMightFind(t *testing.T) {
	table := &Table{Columns: []Column{{Type: "int"}, {Type: "varchar", Collation: "utf8mb4_general_ci"}}}
	for _, c := range []struct {
		parent string
		row    Row
		want   bool
	}{
		{"abc", Row{{Text: "1"}, {Text: "abc"}}, true},
		{"abc", Row{{Text: "1"}, {Text: "ABC  "}}, true},
		{"abc", Row{{Text: "1"}, {Text: "ábc"}}, true},
		{"ábc", Row{{Text: "1"}, {Text: "abc"}}, true},
		{"abc", Row{{Text: "1"}, {Text: "abd"}}, false},
		{"abc", Row{{Text: "2"}, {Text: "abc"}}, false},
		{"ábc", Row{{Text: "1"}, {State: Null}}, false},
	} {
		matches := Reference{table, []int{0, 1}, []Key{NewKey("1", c.parent)}}.Matcher()
		if got := matches(c.row); got != c.want {
			t.Errorf("%v as a child of (1, %s): got %t", c.row, c.parent, got)
		}
	}
}
