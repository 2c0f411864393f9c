//go:build interop

package integration

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

// cluster is a test's view of OpenSearch or Elasticsearch.
type cluster struct {
	*testserver.Search
	t testing.TB
}

// emptyCluster returns a view of a node that has none of the tests' indexes.
func emptyCluster(t *testing.T, node *testserver.Search) cluster {
	c := cluster{node, t}
	for index := range decoded[map[string]struct{}](t, c.call("GET", "/shop*,case_*/_alias", ""), 200) {
		c.must("DELETE", "/"+url.PathEscape(index), "")
	}
	return c
}

func (c cluster) target() string {
	if c.Password == "" {
		return "elasticsearch://" + c.Addr
	}
	return "elasticsearch://admin:" + c.Password + "@" + c.Addr
}

func (c cluster) send(method, path, body string) (answer, error) {
	request, err := http.NewRequest(method, "http://"+c.Addr+path, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth("admin", c.Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(text)}, err
}

func (c cluster) call(method, path, body string) answer {
	c.t.Helper()
	a, err := c.send(method, path, body)
	if err != nil {
		c.t.Fatal(err)
	}
	return a
}

func (c cluster) must(method, path, body string) answer {
	c.t.Helper()
	a := c.call(method, path, body)
	if a.status >= 300 {
		c.t.Fatalf("%s %s: %s", method, path, a.body)
	}
	return a
}

// search returns the text of each document that a query finds.
func (c cluster) search(index, query string) map[string]string {
	c.t.Helper()
	path := "/" + url.PathEscape(index)
	c.must("POST", path+"/_refresh", "")
	found := decoded[struct {
		Hits struct {
			Hits []struct {
				ID     string          `json:"_id"`
				Source json.RawMessage `json:"_source"`
			}
		}
	}](c.t, c.call("POST", path+"/_search", `{"size": 10000, "query": `+query+`}`), 200)
	texts := map[string]string{}
	for _, hit := range found.Hits.Hits {
		texts[hit.ID] = string(hit.Source)
	}
	return texts
}

func (c cluster) all(table string) map[string]string { return c.search(table, `{"match_all": {}}`) }

func (c cluster) put(table, id, text string) {
	c.must("PUT", "/"+table+"/_doc/"+url.PathEscape(id), text)
}

func (c cluster) remove(table, id string) {
	c.must("DELETE", "/"+table+"/_doc/"+url.PathEscape(id), "")
}

// gateway stands before a node, as a hosted cluster's does: with TLS, a login and a path. It notes each write that the node takes.
type gateway struct {
	cluster
	addr, caFile string

	mu     sync.Mutex
	writes []takenWrite
}

type takenWrite struct {
	index, id, text string
	// sequence is its place among the writes of its index, which has one shard.
	sequence int
}

const gatewayPassword, gatewayKey = "p@ss/word", "aWQ6c2VjcmV0"

func newGateway(c cluster) *gateway {
	g := &gateway{cluster: c, caFile: filepath.Join(c.t.TempDir(), "ca.pem")}
	server := httptest.NewUnstartedServer(http.StripPrefix("/search", g))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // of clients that were killed, or do not trust it
	server.StartTLS()
	c.t.Cleanup(server.Close)
	g.addr = server.Listener.Addr().String()
	if err := os.WriteFile(g.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		c.t.Fatal(err)
	}
	return g
}

// targetWith names the gateway after another host.
func (g *gateway) targetWith(password, other string) string {
	return fmt.Sprintf("{url: 'elasticsearch://sync:%s@%s,%s/search', tls: {ca: %q}}", url.QueryEscape(password), other, g.addr, g.caFile)
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, password, _ := r.BasicAuth(); password != gatewayPassword && r.Header.Get("Authorization") != "ApiKey "+gatewayKey {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	var a answer
	body, err := io.ReadAll(r.Body)
	if err == nil {
		// The answer must keep what note reads.
		a, err = g.send(r.Method, strings.Replace(r.URL.RequestURI(), "_bulk?filter_path=", "_bulk?filter_path=items,", 1), string(body))
	}
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	g.note(bytes.Split(body, []byte("\n")), a.body)
	w.WriteHeader(a.status)
	_, _ = io.WriteString(w, a.body)
}

func (g *gateway) note(lines [][]byte, response string) {
	type item struct {
		Index    string `json:"_index"`
		ID       string `json:"_id"`
		Sequence *int   `json:"_seq_no"`
	}
	var bulk struct {
		Items []struct{ Index, Delete *item }
	}
	_ = json.Unmarshal([]byte(response), &bulk) // other answers have no items
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, verbs := range bulk.Items {
		var text string
		if lines = lines[1:]; verbs.Index != nil {
			text, lines = string(lines[0]), lines[1:]
		}
		if done := cmp.Or(verbs.Index, verbs.Delete); done.Sequence != nil {
			g.writes = append(g.writes, takenWrite{done.Index, done.ID, text, *done.Sequence})
		}
	}
}

func (g *gateway) history() []flatMessage {
	g.mu.Lock()
	defer g.mu.Unlock()
	slices.SortStableFunc(g.writes, func(a, b takenWrite) int { return a.sequence - b.sequence })
	h := historyOf{t: g.t}
	for _, w := range g.writes {
		h.add(w.index, w.id, w.text)
	}
	return h.messages
}
