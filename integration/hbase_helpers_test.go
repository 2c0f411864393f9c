//go:build interop

package integration

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/testserver"
)

// hbase reads and damages tables in the gateway's XML, where the product speaks JSON.
type hbase struct {
	*testserver.HBase
	t testing.TB
}

func (h hbase) url() string { return "hbase://" + h.Addr }

// follow starts a service with these rules.
func (h hbase) follow(source *server, rules string) *service {
	return publishing(h.t, source, h.url(), "tables: ["+rules+"]").start()
}

// awaitRepairs waits for the pipeline, and for the jobs that schema changes and cascades have ordered.
func (s *service) awaitRepairs() {
	s.t.Helper()
	s.wait()
	for _, j := range s.allJobs() {
		s.finished(j.ID)
	}
}

func (h hbase) do(method, path, contentType, body string) []byte {
	h.t.Helper()
	request, err := http.NewRequestWithContext(h.t.Context(), method, "http://"+h.Addr+"/"+path, strings.NewReader(body))
	if err != nil {
		h.t.Fatal(err)
	}
	request.Header, request.Close = http.Header{"Accept": {"text/xml"}, "Content-Type": {contentType}}, true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		h.t.Fatalf("%s %s: %s, %v: %.500s", method, path, response.Status, err, answer)
	}
	return answer
}

// create makes a table, or adds to it. A family's name may be followed by its settings.
func (h hbase) create(table string, families ...string) {
	h.t.Helper()
	var schema string
	for _, family := range families {
		name, settings, _ := strings.Cut(family, " ")
		schema += fmt.Sprintf("<ColumnSchema name=%q %s/>", name, settings)
	}
	h.do("POST", table+"/schema", "text/xml", "<TableSchema>"+schema+"</TableSchema>")
}

// put stamps a cell as a writer would whose clock is so far ahead.
func (h hbase) put(table, key, column, value string, ahead time.Duration) {
	h.t.Helper()
	b := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	h.do("PUT", table+"/any", "text/xml", fmt.Sprintf(`<CellSet><Row key=%q><Cell column=%q timestamp="%d">%s</Cell></Row></CellSet>`,
		b(key), b(column), time.Now().Add(ahead).UnixMilli(), b(value)))
}

// erase is put's like for a column or family.
func (h hbase) erase(table, key, column string, ahead time.Duration) {
	h.t.Helper()
	h.do("DELETE", fmt.Sprintf("%s/%s/%s/%d", table, key, column, time.Now().Add(ahead).UnixMilli()), "text/xml", "")
}

// rows returns what a reader sees: values by row key and family:qualifier.
func (h hbase) rows(table string) map[string]map[string]string {
	h.t.Helper()
	var set struct {
		Row []struct {
			Key  string `xml:"key,attr"`
			Cell []struct {
				Column string `xml:"column,attr"`
				Value  string `xml:",chardata"`
			}
		}
	}
	if err := xml.Unmarshal(h.do("GET", table+"/*", "text/xml", ""), &set); err != nil {
		h.t.Fatal(err)
	}
	plain := func(text string) string {
		bytes, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			h.t.Fatal(err)
		}
		return string(bytes)
	}
	rows := map[string]map[string]string{}
	for _, row := range set.Row {
		cells := map[string]string{}
		for _, cell := range row.Cell {
			cells[plain(cell.Column)] = plain(cell.Value)
		}
		rows[plain(row.Key)] = cells
	}
	return rows
}

// expect compares a table with lines of a row key and its sorted cells, as in "1 CF:id=1 CF:v=2".
func (h hbase) expect(table string, want ...string) {
	h.t.Helper()
	var got []string
	for key, cells := range h.rows(table) {
		for _, column := range slices.Sorted(maps.Keys(cells)) {
			key += " " + column + "=" + cells[column]
		}
		got = append(got, key)
	}
	expectSameRows(h.t, table, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
}

// expectValues compares a table's cells, all in the default family, with what the source itself makes of its values.
func (h hbase) expectValues(source *server, table string) {
	h.t.Helper()
	var columns, kinds, selected []string
	for _, line := range source.rows("SELECT data_type, column_name FROM information_schema.columns%sORDER BY ordinal_position", aboutTable(table)) {
		kind, name, _ := strings.Cut(line, " ")
		value := quote(name)
		switch {
		case strings.HasSuffix(kind, "int") && !strings.HasSuffix(kind, "point") || kind == "bit" || kind == "decimal" || kind == "year":
			value = "CONCAT(" + value + " + 0)"
		case kind == "float" || kind == "double":
			value = "CONCAT(" + value + " + 0e0)"
		case slices.ContainsFunc([]string{"char", "text", "enum", "set", "json", "date", "time", "uuid", "inet"}, func(part string) bool { return strings.Contains(kind, part) }):
			value = "CONVERT(" + value + " USING utf8mb4)"
		}
		columns, kinds, selected = append(columns, "CF:"+name), append(kinds, kind), append(selected, "HEX("+value+")")
	}
	// A binary fraction has several spellings.
	line := func(cells map[string]string) string {
		for i, kind := range kinds {
			if number, err := strconv.ParseFloat(cells[columns[i]], 64); err == nil && kind == "float" {
				cells[columns[i]] = fmt.Sprint(float32(number))
			} else if err == nil && kind == "double" {
				cells[columns[i]] = fmt.Sprint(number)
			}
		}
		return fmt.Sprintf("%q", cells)
	}
	schema, name, _ := strings.Cut(table, ".")
	var want, got []string
	for _, row := range source.rows("SELECT /*+ SET_VAR(time_zone = '+00:00') */ %s FROM %s.%s", strings.Join(selected, ", "), schema, quote(name)) {
		cells := map[string]string{}
		for i, digits := range strings.Split(row, " ") {
			if value, err := hex.DecodeString(digits); err == nil { // or else NULL
				cells[columns[i]] = string(value)
			}
		}
		want = append(want, line(cells))
	}
	for _, cells := range h.rows(schema + ":" + name) {
		got = append(got, line(cells))
	}
	expectSameRows(h.t, table, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
}

// history tells of each version that conform's tables keep, in the order that HBase gives them: by timestamp, and a delete after a put.
func (h hbase) history() (messages []flatMessage) {
	h.t.Helper()
	reader := h.Java(h.t, "testdata/java/HBaseHistory.java", "shop:calm", "shop:rough")
	if err := reader.Wait(h.t.Context()); err != nil {
		h.t.Fatal(err)
	}
	type event struct {
		at               int64
		kind, table, key string
	}
	rows := map[event]map[string]*string{}
	for line := range strings.Lines(reader.Output()) {
		var e event
		var column, value string
		if _, err := fmt.Sscanf(line, "cell shop:%s %q %d %s %q %q", &e.table, &e.key, &e.at, &e.kind, &column, &value); err != nil || e.kind == "DeleteColumn" {
			continue
		}
		if rows[e] == nil {
			rows[e] = map[string]*string{"id": &e.key}
		}
		rows[e][column] = &value
	}
	var last map[string]*string
	for _, e := range slices.SortedFunc(maps.Keys(rows), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.key, b.key), cmp.Compare(a.at, b.at), cmp.Compare(b.kind, a.kind))
	}) {
		kind := "DELETE"
		if e.kind == "Put" {
			kind, last = "INSERT", rows[e]
		} else if last != nil && *last["id"] == e.key {
			rows[e]["v"] = last["v"] // a delete bears no version of its own
		}
		messages = append(messages, flatMessage{Database: "shop", Table: e.table, Type: kind, Data: []map[string]*string{rows[e]}})
	}
	return messages
}

// behind returns a proxy that has yet to start. A request goes on to the gateway if admit says so.
func (h hbase) behind(admit func(http.ResponseWriter, *http.Request) bool) *httptest.Server {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: h.Addr})
	forward.Transport = &http.Transport{DisableKeepAlives: true}
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	h.t.Cleanup(proxy.Close)
	return proxy
}
