package retl

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl/receipt"
)

func tableWithKey(key change.Column) *change.Table {
	key.Name = "id"
	columns := []change.Column{key, {Name: "v", Type: "int"}}
	return &change.Table{Name: change.TableName{Schema: "shop", Name: "t"}, Columns: columns, Key: []int{0}}
}

func TestWhichWritesPutARejectRight(t *testing.T) {
	reject := func(reason Reason, kind string) StoredReject {
		return StoredReject{Reject: Reject{BufferID: 5, Type: kind, Stored: "a", Reason: reason, Note: Note{Seen: 10}}}
	}
	written := cure{key: "a", at: 11, whole: true}
	deleted := cure{key: "a", at: 11, whole: true, deleted: true}
	asked := func(c cure, id, generation int64) cure {
		c.asked = true
		c.request = receipt.Request{ID: id, Generation: generation}
		return c
	}
	for name, c := range map[string]struct {
		reject StoredReject
		cure   cure
		want   bool
	}{
		"a later write":                 {reject(Refused, "U"), written, true},
		"a later delete":                {reject(Skipped, "U"), deleted, true},
		"an earlier write":              {reject(Refused, "U"), cure{key: "a", at: 10, whole: true}, false},
		"a write that may be partial":   {reject(Refused, "U"), cure{key: "a", at: 11}, false},
		"another spelling":              {reject(Refused, "D"), cure{key: "A", at: 11, whole: true}, false},
		"the missing row is written":    {reject(NotInSource, "I"), written, true},
		"the row to delete is written":  {reject(StillInSource, "D"), written, false},
		"the row to delete is deleted":  {reject(StillInSource, "D"), deleted, true},
		"a later request":               {reject(StillInSource, "D"), asked(written, 6, 0), true},
		"an older request":              {reject(StillInSource, "D"), asked(written, 4, 0), false},
		"an older request to delete":    {reject(NotInSource, "I"), asked(deleted, 4, 0), false},
		"a request after a TRUNCATE":    {reject(NotInSource, "I"), asked(deleted, 1, 1), true},
		"a write after an unknown TYPE": {reject(BadType, "X"), written, false},
	} {
		if got := c.cure.putsRight(c.reject); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestKeysShareAHashOnlyIfTheirCollationSurelyTakesThemForEqual(t *testing.T) {
	for _, c := range []struct {
		collation string
		other     change.Key
		want      bool
	}{
		{"utf8mb4_general_ci", "AI ", true},
		{"utf8mb4_0900_ai_ci", "AI", true},
		{"utf8mb4_0900_ai_ci", "ai ", false},
		{"utf8mb4_general_nopad_ci", "ai ", false},
		{"utf8mb4_bin", "AI", false},
		{"utf8mb4_0900_as_cs", "AI", false},
		{"utf8mb4_turkish_ci", "AI", false},
		{"gbk_chinese_ci", "AI", false},
	} {
		charset, _, _ := strings.Cut(c.collation, "_")
		hasher := hasherOf(tableWithKey(change.Column{Type: "varchar", Charset: charset, Collation: c.collation}))
		if got := hasher.hash("ai") == hasher.hash(c.other); got != c.want {
			t.Errorf("%s, %q: got %v", c.collation, c.other, got)
		}
	}
}

func TestRowHashesStayAsStored(t *testing.T) {
	if got := hasherOf(tableWithKey(change.Column{Type: "int"})).hash("7"); got != -5536787961704261561 {
		t.Errorf("got %d", got)
	}
}

func TestTheFilterOfAMillionRowsLetsFewOthersThrough(t *testing.T) {
	const rows = 1_000_000
	hasher := hasherOf(tableWithKey(change.Column{Type: "int"}))
	hash := func(id int) RowHash { return hasher.hash(change.Key(strconv.Itoa(id))) }
	filter := &rowFilter{}
	for id := range rows {
		filter.add(hash(id))
	}
	var others int
	for id := range rows {
		if !filter.mayHave(hash(id)) {
			t.Fatalf("row %d is lost", id)
		}
		if filter.mayHave(hash(rows + id)) {
			others++
		}
	}
	if others > rows/150 {
		t.Errorf("%d other rows pass", others)
	}
}

func TestOnlyCommittedWholeAndAcceptedChangesAreCures(t *testing.T) {
	table := tableWithKey(change.Column{Type: "int"})
	tables := newRegistry()
	tables.set(sink.Mapping{Source: table})
	watch := newCureWatch(tables, false)
	var live []change.Change
	for _, id := range []string{"whole", "partial", "refused", "refetched", "unwatched"} {
		live = append(live, change.Change{Table: table, After: change.Row{{Text: id}, {}}})
	}
	live[1].After[1].State = change.Unchanged
	if n := testing.AllocsPerRun(1, func() { watch.applied(live, nil) }); n != 0 {
		t.Errorf("with no rejects, a batch costs %v allocations", n)
	}
	for _, c := range live[:4] {
		watch.watch(hasherOf(table).hash(table.KeyOf(c.After)))
	}

	watch.applied(live, nil) // a try that was to go with its commit, and was rolled back
	watch.applied(live, []sink.Refetch{{Table: table, Keys: []change.Key{"refetched"}}})
	watch.refused(RowRejects(Reject{Reason: Refused}, live[2]))
	if early := watch.take(); len(early) > 0 {
		t.Errorf("before the commit: %+v", early)
	}
	watch.committed()
	cures := watch.take()
	if len(cures) == 0 || slices.ContainsFunc(cures, func(c cure) bool { return c.key != "whole" }) {
		t.Errorf("after the commit: %+v", cures)
	}
}
