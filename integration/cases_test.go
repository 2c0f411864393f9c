package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// hardCase is a file of testdata/cases, whose sections docs/testing.md describes.
type hardCase struct {
	schema   string
	sections map[string]string
}

var sectionHeading = regexp.MustCompile(`(?m)^-- \[(\w+)\] *`)

func loadCases(t *testing.T, source, target *server) []hardCase {
	paths, err := filepath.Glob("testdata/cases/*.sql")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	var cases []hardCase
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		c := hardCase{"case_" + strings.TrimSuffix(filepath.Base(path), ".sql"), map[string]string{}}
		bodies := sectionHeading.Split(string(text), -1)
		for i, heading := range sectionHeading.FindAllStringSubmatch(string(text), -1) {
			c.sections[heading[1]] = strings.TrimSpace(bodies[i+1])
		}
		if c.runsOn(source) && c.runsOn(target) {
			cases = append(cases, c)
		}
	}
	return cases
}

func (c hardCase) runsOn(s *server) bool {
	needs, limited := c.sections["needs"]
	for alternative := range strings.SplitSeq(needs, " or ") {
		var flavour string
		var major, minor, patch int
		_, _ = fmt.Sscanf(alternative, "%s %d.%d.%d", &flavour, &major, &minor, &patch)
		if (flavour == "mariadb") == s.MariaDB() && s.AtLeast(major, minor, patch) {
			return true
		}
	}
	return !limited
}

func (c hardCase) run(s *server, section string) {
	if statements := c.sections[section]; statements != "" {
		s.exec("CREATE DATABASE IF NOT EXISTS %s; USE %[1]s; %s", c.schema, statements)
	}
}

func (c hardCase) tables(source *server) []string {
	return source.rows("SELECT CONCAT(table_schema, '.', table_name) FROM information_schema.tables WHERE table_schema = '%s' AND table_type = 'BASE TABLE'", c.schema)
}

// askAll sends every row through the door, by its primary key or else its NOT NULL unique one.
func (c hardCase) askAll(source *server) {
	for _, table := range c.tables(source) {
		key := source.text("SELECT GROUP_CONCAT('CONVERT(`', column_name, '` USING utf8mb4)' ORDER BY seq_in_index) FROM information_schema.statistics" +
			aboutTable(table) + "AND non_unique = 0 GROUP BY index_name HAVING MAX(nullable) = '' ORDER BY index_name <> 'PRIMARY' LIMIT 1")
		source.exec(askSQL(table, "I", "CONCAT_WS(CHAR(1 USING utf8mb4), "+key+")", table))
	}
}

func (c hardCase) check(t *testing.T, source, target *server) {
	source, target = &server{source.Server, t}, &server{target.Server, t}
	if _, differs := c.sections["target"]; !differs {
		expectEqual(t, source, target, c.tables(source)...)
	}
	for line := range strings.Lines(c.sections["expect"]) {
		query, want, _ := strings.Cut(strings.TrimSpace(line), " --> ")
		target.expect(strings.ReplaceAll(query, "FROM ", "FROM "+c.schema+"."), want)
	}
}

// routes are the ways in which rows that exist already can reach the target.
var routes = map[string]func(s *service, source *server, cases []hardCase){
	"door": func(_ *service, source *server, cases []hardCase) {
		for _, c := range cases {
			c.askAll(source)
		}
	},
	"buffer": func(s *service, _ *server, cases []hardCase) { jobEach(s, cases, "backfill", "--method=buffer") },
	"range":  func(s *service, _ *server, cases []hardCase) { jobEach(s, cases, "backfill", "--method=range") },
	"repair": func(s *service, _ *server, cases []hardCase) { jobEach(s, cases, "verify", "--repair") },
}

// jobEach runs a job for each case, at a pace that takes steps of two rows.
func jobEach(s *service, cases []hardCase, command ...string) {
	for _, c := range cases {
		s.must(append(command, "--schema", c.schema, "--max-rows-per-second=11", "--detach")...)
	}
	for _, j := range decoded[page[jobStatus]](s.t, s.call("GET", "/v1/jobs", ""), 200).Items {
		if j = s.finished(j.ID); j.Repaired != j.Differences.Missing {
			s.t.Errorf("a job ended as %+v", j)
		}
	}
}

func TestHardCases(t *testing.T) {
	byRoute := func(t *testing.T, route func(*service, *server, []hardCase)) {
		source, target := pair(t)
		cases := loadCases(t, source, target)
		write := func() {
			for _, c := range cases {
				c.run(source, "write")
			}
		}
		for _, c := range cases {
			c.run(source, "source")
			c.run(target, "target")
		}
		if route != nil {
			write()
		}
		s := follow(t, source, target, "case_*.*")
		if route != nil {
			route(s, source, cases)
		} else {
			write()
		}
		s.wait()
		s.expectRejects()
		s.must("verify", "case_*.*") // which must agree
		for _, c := range cases {
			t.Run(c.schema, func(t *testing.T) { c.check(t, source, target) })
		}
	}
	t.Run("binlog", func(t *testing.T) { byRoute(t, nil) })
	for name, route := range routes {
		t.Run(name, func(t *testing.T) { byRoute(t, route) })
	}
}
