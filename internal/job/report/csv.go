package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
)

var csvHeader = []string{
	"kind", "source", "table", "key", "column", "source_value", "target_value", "repaired", "detail",
}

// writeCSV writes one table: rows that say what was covered, and then a row for each column of each difference.
func writeCSV(w io.Writer, r Report) error {
	rows := append([][]string{slices.Clone(csvHeader)}, coverageRows(r)...)
	rows = append(rows, structureRows(r.Job)...)
	for _, d := range r.Differences {
		rows = append(rows, differenceRows(d)...)
	}
	for _, row := range rows {
		for i, cell := range row {
			row[i] = escapeFormula(cell)
		}
	}
	// Without the byte order mark, Excel takes UTF-8 for the local code page.
	if _, err := io.WriteString(w, "\uFEFF"); err != nil {
		return err
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func coverageRows(r Report) (rows [][]string) {
	about := func(kind, source, table, format string, args ...any) {
		rows = append(rows, []string{kind, source, table, "", "", "", "", "", fmt.Sprintf(format, args...)})
	}
	j := r.Job
	about("job", "", "", "%s of pipeline %s is %s; from %s to %s; %s; %d differences are listed",
		j.Title(), j.Pipeline, j.State, moment(j.StartedAt), moment(j.FinishedAt),
		counts(j.RowsDone, j.Findings), len(r.Differences))
	if j.Request.Where != "" {
		about("where", "", "", "%s", j.Request.Where)
	}
	if keys := j.Request.Keys; keys != nil {
		count := fault.Count(keys.Count, "key", "keys")
		about("keys", "", "", "only the %s of a file, whose digest is %s", count, keys.Digest)
	}
	for _, clock := range j.Clocks {
		about("clock", clock.Source, "", "where is in the zone %s, and now is %s", clock.TimeZone, moment(&clock.Now))
	}
	for _, warning := range j.Warnings {
		about("warning", "", "", "%s", warning)
	}
	if j.Error != "" {
		about("error", "", "", "%s", j.Error)
	}
	for _, span := range j.Gaps {
		about("gap", span.Source, "", "from %s to %v", span.From, span.To)
	}
	for _, span := range j.Positions {
		about("positions", span.Source, "", "from %s to %v", span.From, span.To)
	}
	for _, t := range j.Tables {
		summary := strings.TrimSuffix(counts(t.RowsDone, t.Findings)+"; "+t.Note, "; ")
		about("table", t.Source, t.Table, "into %s; %s; %s", t.Into, t.State, summary)
	}
	return rows
}

// structureRows are warnings unless the structure counts, since programs know that kind of row.
func structureRows(j job.Job) (rows [][]string) {
	if j.Structure == nil {
		return nil
	}
	for _, d := range j.Structure.Differences {
		detail := []string{"in " + d.Into + ", " + d.Subject(), d.Note, d.SQL}
		if d.LosesData {
			detail = slices.Insert(detail, 1, "the cure loses data")
		}
		text := strings.Join(slices.DeleteFunc(detail, func(part string) bool { return part == "" }), "; ")
		if j.Request.Structure {
			rows = append(rows, []string{"structure", d.Source, d.Table, "", d.Name, d.OnSource, d.OnTarget, "", text})
		} else {
			rows = append(rows, []string{"warning", d.Source, d.Table, "", "", "", "", "", text})
		}
	}
	return rows
}

func differenceRows(d job.Difference) (rows [][]string) {
	columns := d.Columns
	if len(columns) == 0 {
		columns = []job.ColumnValues{{}}
	}
	null := new(`\N`)
	repaired := strconv.FormatBool(d.Repaired)
	kind, detail := string(d.Kind), ""
	if d.Undecided {
		kind, detail = "undecided", "it seems "+kind+", but lag may explain that"
	}
	for _, c := range columns {
		source, target := *cmp.Or(c.Source, null), *cmp.Or(c.Target, null)
		rows = append(rows, []string{kind, d.Source, d.Table, Key(d), c.Name, source, target, repaired, detail})
	}
	return rows
}

func counts(rows int64, f *job.Findings) string {
	text := fmt.Sprintf("%s, %s, %d repaired", fault.Count(rows, "row", "rows"), f.Differences, f.Repaired)
	if f.PartlyRepaired() {
		text += fmt.Sprintf(" (%s remain)", f.Left)
	}
	if f.Doubts() != "" {
		text += ", " + f.Doubts()
	}
	return text
}

// escapeFormula keeps a spreadsheet from taking a cell for a formula. A cell that begins
// with the quote gets another, so dropping one always gives the value back.
func escapeFormula(cell string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(cell, " \n"))
	if strings.ContainsRune("=+-@\t\r'＝＋－＠", first) {
		return "'" + cell
	}
	return cell
}
