package main

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/testserver"
)

type side struct {
	name string
	*testserver.Server
}

// stage shows each step and takes it. After a failure the steps do nothing, so
// that the story can be written without a check on every line.
type stage struct {
	ctx              context.Context
	binary, api, log string
	source, target   side
	err              error
}

func (s *stage) say(text string) {
	if s.err == nil {
		fmt.Printf("\n%s\n", text)
	}
}

func (s *stage) exec(on side, statement string) {
	if s.err == nil {
		fmt.Printf("%s> %s;\n", on.name, strings.ReplaceAll(statement, "\n", "\n        "))
		_, s.err = on.DB().ExecContext(s.ctx, statement)
	}
}

// show prints a query and its rows.
func (s *stage) show(on side, query string) {
	if rows := s.rows(on, query); s.err == nil {
		fmt.Printf("%s> %s;\n  %s\n", on.name, query, strings.Join(rows, "\n  "))
	}
}

// freedoor runs a client command, which must end with the given exit code.
func (s *stage) freedoor(want int, args ...string) {
	if s.err != nil {
		return
	}
	line := "freedoor"
	for _, arg := range args {
		if strings.Contains(arg, "*") {
			arg = "'" + arg + "'"
		}
		line += " " + arg
	}
	fmt.Println("$", line)
	cmd := exec.CommandContext(s.ctx, s.binary, args...)
	cmd.Env = append(os.Environ(), "FREEDOOR_SERVER="+s.api, "FREEDOOR_TOKEN=")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	err := cmd.Run()
	switch code := cmd.ProcessState.ExitCode(); {
	case code < 0:
		s.err = fmt.Errorf("%s: %w", line, err)
	case code != want:
		s.err = fmt.Errorf("%s: exit code %d, want %d", line, code, want)
	case code != 0:
		fmt.Printf("(exit code %d)\n", code)
	}
}

// compare reads a copy from both servers, which must be equal or differ as the story says.
func (s *stage) compare(wantEqual bool, copies ...copied) {
	for _, c := range copies {
		var selects []string
		for _, table := range c.from {
			selects = append(selects, "SELECT "+c.columns+" FROM "+table)
		}
		source := summary(s.rows(s.source, strings.Join(selects, " UNION ALL ")))
		target := summary(s.rows(s.target, "SELECT "+c.columns+" FROM "+c.into))
		if s.err != nil {
			return
		}
		verdict := "DIFFERENT"
		if source == target {
			verdict = "equal"
		}
		fmt.Printf("  %-15s source %s  target %s  %s\n", c.into, source, target, verdict)
		if (source == target) != wantEqual {
			s.err = fmt.Errorf("%s should not be %s here", c.into, strings.ToLower(verdict))
		}
	}
}

// summary is a count and a checksum that does not depend on the rows' order.
func summary(rows []string) string {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(rows)), "\n")))
	return fmt.Sprintf("%4d rows %x", len(rows), sum[:4])
}

// rows runs a query and spells each row as a line.
func (s *stage) rows(on side, query string) (lines []string) {
	if s.err == nil {
		lines, s.err = readRows(s.ctx, on.DB(), query)
	}
	return lines
}

func readRows(ctx context.Context, db *sql.DB, query string) (lines []string, err error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", query, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, into := make([]string, len(columns)), make([]any, len(columns))
	for i := range cells {
		into[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		lines = append(lines, strings.Join(cells, " | "))
	}
	return lines, rows.Err()
}
