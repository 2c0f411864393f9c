package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

func TestRedisKeysOfAnApplicationOutliveARepair(t *testing.T) {
	source, c := sharedServer(t, "source"), cache{testserver.StartRedis(t), t}
	source.exec(`CREATE DATABASE shop; USE shop; CREATE TABLE user (name VARCHAR(20) PRIMARY KEY, age INT);
		CREATE TABLE cart LIKE user; CREATE TABLE page LIKE user; CREATE TABLE bill (id INT PRIMARY KEY)`)
	s := publishing(t, source, c.target(), `tables: [{match: shop.user, key: 'user:{name}'}, {match: shop.cart, key: 'cart:{name}', format: hash},
      {match: shop.bill, key: 'bill:{id}'}, {match: shop.page, key: 'page:{name}', evict: true}]`).start()
	source.exec("INSERT INTO shop.user VALUES ('ann', 1); INSERT INTO shop.cart VALUES ('ann', 1)")
	c.do("MSET", "user:settings", `{"name":"site","age":1}`, "user:count", "7", "bill:2024", "12", "page:settings", "x")
	c.do("RPUSH", "user:queue", "x")
	c.do("HSET", "cart:limits", "age", 18)
	c.do("MSET", "user:gone", `{"name":"gone","age":2}`, "bill:7", `{"id":7}`)
	c.do("HSET", "cart:gone", "name", "gone")

	s.expectDifferences(s.verify(0, "shop.*", "--repair").ID, "shop.user gone extra", "shop.cart gone extra", "shop.bill 7 extra")
	c.expectKeys(s, "bill:2024", "cart:ann", "cart:limits", "page:settings", "user:ann", "user:count", "user:queue", "user:settings")
	source.exec("TRUNCATE shop.user; DROP TABLE shop.cart, shop.bill; TRUNCATE shop.page")
	c.expectKeys(s, "bill:2024", "cart:limits", "page:settings", "user:count", "user:queue", "user:settings")
	if rejects := fmt.Sprint(s.rejects()); !strings.Contains(rejects, "shop.page whose keys were not evicted") {
		t.Errorf("no reject tells of the keys that stay: %s", rejects)
	}
}

// tightLippedSearch stands for a search service that shows no settings. It has the document 7, in the second of
// its shards, and its index is also called alias.
func tightLippedSearch(t *testing.T, shards int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer := "{}"
		switch r.URL.Path {
		case "/":
			answer = `{"version": {"number": "8.11.0"}}`
		case "/shop.t", "/alias":
			answer = `{"shop.t": {"mappings": {}, "settings": {"index": {}}}}`
		case "/shop.t/_search":
			hits := ""
			if r.FormValue("preference") == "_shards:1" && !strings.Contains(string(body), `"search_after":[0]`) {
				hits = `{"_id": "7", "sort": [0]}`
			}
			answer = fmt.Sprintf(`{"_shards": {"total": %d}, "hits": {"hits": [%s]}}`, shards, hits)
		case "/shop.t/_mget":
			var asked struct{ IDs []string }
			_ = json.Unmarshal(body, &asked)
			var docs []string
			for _, id := range asked.IDs {
				docs = append(docs, fmt.Sprintf(`{"found": %t, "_source": {"id": 7}}`, id == "7"))
			}
			answer = `{"docs": [` + strings.Join(docs, ",") + "]}"
		}
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	return "elasticsearch://" + server.Listener.Addr().String()
}

func TestExtraDocumentsAreFoundInAnIndexThatShowsNoSettings(t *testing.T) {
	source := sharedServer(t, "source")
	source.exec(plainTable)
	s := publishing(t, source, tightLippedSearch(t, 2), "tables: [shop.t]").start()
	s.expectDifferences(s.verify(1, "shop.t").ID, "shop.t 7 extra")
	s.stop()

	s = publishing(t, source, tightLippedSearch(t, 0), "tables: [shop.t]").start()
	s.refused([]string{"verify", "shop.t"}, "how many shards", "number_of_shards")
}

func TestTwoNamesOfOneIndexAreRefused(t *testing.T) {
	source := sharedServer(t, "source")
	source.exec(plainTable + "CREATE TABLE shop.u LIKE shop.t")
	s := publishing(t, source, tightLippedSearch(t, 1), "tables: [shop.t, {match: shop.u, index: alias}]").start()
	source.exec("INSERT INTO shop.u VALUES (7, 7)")
	s.stopsWith("shop.u", "are both the index shop.t")
}
