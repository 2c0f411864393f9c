package multiset

import (
	"strconv"
	"testing"

	"github.com/freedoor/freedoor/internal/change"
)

func TestASorterKeepsTheVariantsOfARowTogetherAndBounded(t *testing.T) {
	const wrongCopies = 3 * maxVariants
	for name, memory := range map[string]int{"in memory": 1 << 20, "in a file": 500} {
		t.Run(name, func(t *testing.T) {
			hasher := Hasher{Table: &change.Table{Columns: []change.Column{{Type: "int"}, {Generated: true}}}}
			sorter := NewSorter(2, memory)
			defer sorter.Close()
			add := func(value string, generated int, source, target int64) {
				g := hasher.Group(change.Row{{Text: value}, {Text: strconv.Itoa(generated)}})
				g.Source, g.Target = source, target
				if err := sorter.Add(g); err != nil {
					t.Fatal(err)
				}
			}
			for n := range wrongCopies {
				add("damaged", -1, 1, 0)
				add("damaged", n, 0, 1)
				add("equal", 0, 1, 0)
				add("equal", 0, 0, 1)
			}
			missing, extra, groups := map[string]int64{}, map[string]int64{}, 0
			err := sorter.Each(func(g Group) error {
				groups++
				if g.Source != wrongCopies || g.Target != wrongCopies || len(g.Variants) > maxVariants+2 {
					t.Errorf("%v has %d and %d copies in %d variants", g.Row, g.Source, g.Target, len(g.Variants))
				}
				for _, part := range g.Parts() {
					missing[g.Row[0].Text] += max(part.Source-part.Target, 0)
					extra[g.Row[0].Text] += max(part.Target-part.Source, 0)
				}
				return nil
			})
			damageShows := missing["damaged"] == wrongCopies && extra["damaged"] == wrongCopies
			if err != nil || groups != 2 || !damageShows || missing["equal"]+extra["equal"] != 0 {
				t.Errorf("%d groups, missing %v, extra %v, error %v", groups, missing, extra, err)
			}
		})
	}
}
