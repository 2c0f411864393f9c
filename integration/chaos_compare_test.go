package integration

import (
	"slices"
	"strings"
)

// settle returns when the target should equal the quiet source.
func (c *chaos) settle() {
	eventually(c.t, "the pipeline has caught up", func() bool {
		out, code := c.service.cli("wait", "--timeout", "5m")
		if code != 0 && !strings.Contains(out, "is stopped: table "+chaosNarrow) { // which is about to be skipped
			c.t.Fatalf("wait ends with %d: %s", code, out)
		}
		return code == 0
	})
	c.expectRunning()
	for _, j := range decoded[page[jobStatus]](c.t, c.service.call("GET", "/v1/jobs?limit=1000", ""), 200).Items {
		if j.State != "done" && j.State != "cancelled" {
			c.t.Errorf("job %d is %s: %s%s", j.ID, j.State, j.Waiting, j.Error)
		}
	}
}

func (c *chaos) compare() {
	const (
		tables = "SELECT CONCAT(table_schema, '.', table_name) FROM information_schema.tables WHERE table_schema IN ('live', 'mend') AND table_name NOT LIKE 'part%' AND table_name <> 'narrow' ORDER BY 1"
		named  = " WHERE CONCAT(table_schema, '.', table_name) = '%s' "
		// column_type would do, but for the display widths of 5.7.
		columns = "SELECT column_name, data_type, character_maximum_length, numeric_scale, is_nullable FROM information_schema.columns" + named + "ORDER BY ordinal_position"
		indexes = "SELECT index_name, column_name, non_unique FROM information_schema.statistics" + named + "ORDER BY index_name, seq_in_index"
		names   = "SELECT column_name FROM information_schema.columns" + named + "AND column_name <> 'shard' ORDER BY 1"
	)
	alike := func(query, from, into string) bool {
		want, got := c.source.text(query, from), c.target.text(query, into)
		if got != want {
			c.t.Errorf("%s is defined otherwise\nsource: %s\ntarget: %s", from, want, got)
		}
		return got == want
	}
	c.compareNarrow()
	c.target.expect(tables, c.source.text(tables))
	for _, table := range c.source.rows(tables) {
		if alike(indexes, table, table); alike(columns, table, table) {
			expectEqual(c.t, c.source, c.target, table)
		}
	}
	for _, schema := range []string{"live", "mend"} {
		shards, merged := shardsOf(schema), schema+".parts"
		if !alike(names, shards[0], merged) {
			continue
		}
		var want []string
		row, origin := c.source.exact(shards[0]), map[string]string{"live": "shard", "mend": "''"}[schema]
		from := func(origin string) string { return "CONCAT(" + origin + ", " + row + ")" }
		for _, shard := range shards {
			want = append(want, c.source.digests(from(strings.Replace(origin, "shard", "'a:"+shard+"'", 1)), shard)...)
		}
		slices.Sort(want)
		expectSameRows(c.t, merged, want, c.target.digests(from(origin), merged))
	}
}
