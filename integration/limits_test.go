package integration

import (
	"fmt"
	"strings"
	"testing"
)

func TestARequestIsTakenUpToEachLimitAndRefusedBeyond(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := follow(t, source, target, "shop.*")

	padded := func(body string) func(int) string {
		return func(size int) string { return body[:1] + strings.Repeat(" ", size-len(body)) + body[1:] }
	}
	list := func(item string, n int) string { return strings.Repeat(item+",", n-1) + item }
	keys := func(n int) string { return `{"table": "shop.t", "keys": [` + list(`{"id": "1"}`, n) + "]}" }
	patterns := func(pattern string, n int) string { return `{"tables": [` + list(`"`+pattern+`"`, n) + "]}" }
	where := func(text string) string { return `{"schema": "shop", "where": "` + text + `"}` }
	nested := func(depth int) string { return where(strings.Repeat("(", depth) + "1" + strings.Repeat(")", depth)) }
	jobs := []string{"/v1/backfills", "/v1/verifications"}

	for _, limit := range []struct {
		name            string
		paths           []string
		body            func(int) string
		taken, refused  int
		status          int
		refusalMentions string
	}{
		{"a job's body", jobs, padded(`{"schema": "shop"}`), 1<<20 - 1, 1<<20 + 1, 413, "1048576"},
		{"a request's body", []string{"/v1/requests"}, padded(keys(1)), 8<<20 - 1, 8<<20 + 1, 413, "8388608"},
		{"keys", []string{"/v1/requests"}, keys, 10_000, 10_001, 422, "10000"},
		{"patterns", jobs, func(n int) string { return patterns("shop.t", n) }, 1000, 1001, 422, "more than 1000 patterns"},
		{"a pattern's length", jobs, func(n int) string { return patterns("shop."+strings.Repeat("*", n-5), 1) }, 16 << 10, 16<<10 + 1, 422, "longer than 16384 bytes"},
		{"a range's digits", jobs, func(n int) string { return patterns("shop.t_[0-"+strings.Repeat("9", n)+"]", 1) }, 0, 20, 422, "does not fit in 64 bits"},
		{"where's length", jobs, func(n int) string { return where("1" + strings.Repeat(" ", n-1)) }, 16 << 10, 16<<10 + 1, 422, "longer than 16384 bytes"},
		{"where's depth", jobs, nested, 199, 200, 422, "more than 200 deep"},
		{"where's depth at its full length", jobs, nested, 0, 8000, 422, "more than 200 deep"},
	} {
		for _, path := range limit.paths {
			if limit.taken > 0 {
				if a := s.call("POST", path, limit.body(limit.taken)); a.status != 202 {
					t.Errorf("%s: %s answers %d to %d: %.300s", limit.name, path, a.status, limit.taken, a.body)
				}
			}
			const countJobs = "SELECT COUNT(*) FROM retl.retl_job"
			before := target.text(countJobs)
			a := s.call("POST", path, limit.body(limit.refused))
			t.Run(limit.name, func(t *testing.T) { a.problem(t, limit.status, limit.refusalMentions) })
			target.expect(countJobs, before)
		}
	}
	source.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestAHugeNumberRangeIsMatchedWithoutBeingExpanded(t *testing.T) {
	const all, last = "shop.t_[0-18446744073709551615]", "t_18446744073709551615"
	source, target := pair(t)
	source.exec("CREATE DATABASE shop")
	for n, table := range []string{"t_0", last, "t_18446744073709551616"} {
		source.exec("CREATE TABLE shop.%s (id INT PRIMARY KEY); INSERT INTO shop.%[1]s VALUES (%d)", table, n)
	}
	s := follow(t, source, target, all, "--into", "shop.t")
	s.must("backfill", all)
	target.expect("SELECT id FROM shop.t", "0, 1")
	s.refused([]string{"backfill", "shop." + strings.Repeat("*[0-18446744073709551615]", 600)}, "matches no table")
}

func TestPatternsBeyondTheirLimitsAreRefusedAtStartUp(t *testing.T) {
	source, target := pair(t)
	for pattern, want := range map[string]string{
		"shop.t_[0-18446744073709551616]":     "does not fit in 64 bits",
		"shop." + strings.Repeat("t", 16<<10): "longer than 16384 bytes",
	} {
		withFlags(t, source, target, "--tables", pattern).refusesToRun(want)
		configured(t, fmt.Sprintf("pipelines: [{name: p, from: a, to: t, tables: [%q]}]", pattern), target, source).refusesToRun(want)
	}
	configured(t, "# "+strings.Repeat("x", 256<<10), target, source).refusesToRun("larger than 256 KiB")
}
