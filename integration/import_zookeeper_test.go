//go:build interop

package integration

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/freedoor/freedoor/internal/testserver"
)

// nodeWriter returns what sets a node below root, and makes its parents.
func nodeWriter(t *testing.T, keeper *testserver.ZooKeeper, root string) func(node, data string) {
	conn := visitZooKeeper(t, keeper)
	return func(node, data string) {
		t.Helper()
		at := "/"
		for part := range strings.SplitSeq(root+node, "/") {
			at = path.Join(at, part)
			_, _ = conn.Create(at, nil, 0, zk.WorldACL(zk.PermAll)) // Set tells if it is missing
		}
		if _, err := conn.Set(at, []byte(data), -1); err != nil {
			t.Fatal(err)
		}
	}
}

func TestInteropAnImportReadsCursorsFromZooKeeper(t *testing.T) {
	source, keeper := sharedServer(t, "source"), testserver.StartZooKeeper(t)
	put := nodeWriter(t, keeper, "blue/otter/canal/destinations/")
	source.exec(plainTable)
	h := newCanalHome(t, source, "canal.instance.global.spring.xml=classpath:spring/default-instance.xml\ncanal.zkServers="+keeper.Addr+"/blue")
	h.addInstance("shop", "")
	h.addInstance("unused", "canal.instance.master.timestamp=1767607200000")
	typed := func(cursor string) string {
		return `{"@type":"com.alibaba.otter.canal.protocol.position.LogPosition",` + cursor[1:]
	}
	put("shop/1002/cursor", typed(h.cursorAt("COMMIT", "INSERT INTO shop.t VALUES (1, 0)")))
	file, offset := source.position()
	put("shop/1001/cursor", typed(h.cursorAt("COMMIT", "INSERT INTO shop.t VALUES (2, 0)")))
	put("shop/1001/filter", `shop\.t`)
	put("shop/cluster", "")
	put("shop/running", `{"active":true}`)

	s, command := newService(t), []string{"import", "canal", h.dir, "-o", "-"}
	mentions(t, s.must(command...), fmt.Sprintf("file: '%s'\n      position: %s\n", file, offset), "time: '2026-01-05T10:00:00Z'",
		`regex: 'shop\.t'`, keeper.Addr+"/blue", "its cursor is still moving", "several clients")

	put("shop/1001/cursor", "{")
	s.refused(command, "/blue/otter/canal/destinations/shop/1001/cursor is no cursor")
}
