//go:build interop

package integration

import (
	"fmt"
	"testing"

	"github.com/freedoor/freedoor/internal/testserver"
)

func TestInteropImportOtterStartsAtItsCursor(t *testing.T) {
	source, target := pair(t)
	keeper := testserver.StartZooKeeper(t)
	put := nodeWriter(t, keeper, "otter/")
	source.exec(plainTable)
	m := newOtterManager(t, target)
	from, to := m.addServer("shop", source), m.addServer("reports", target)
	m.addCanal("shop", source, fmt.Sprintf(`,"metaMode":"MIXED","zkClusters":[],"zkClusterId":%d`, m.insert("AUTOKEEPER_CLUSTER", `'zk', '[%q]'`, keeper.Addr)))
	channel := m.insert("CHANNEL", `'orders', '{"syncMode":"ROW"}'`)
	pipeline := m.insert("PIPELINE", `'out', %d, '{"destinationName":"shop","mainstemClientId":1001}'`, channel)
	m.addPair(pipeline, m.addTable(from, "shop", "t"), m.addTable(to, "shop", "t"))
	command := []string{"import", "otter", m.url(), "-o", "-"}
	mentions(t, newService(t).must(command...), "as in the canal's positions, since there is no cursor")

	cursor, binlog := fmt.Sprintf("canal/destinations/shop/%d/cursor", pipeline), &canalHome{source: source}
	put(cursor, `{"@type":"com.alibaba.otter.canal.protocol.position.LogPosition",`+binlog.cursorAt("COMMIT", "INSERT INTO shop.t VALUES (1, 0)")[1:])
	put("canal/destinations/shop/1001/cursor", binlog.cursorAt("COMMIT", "INSERT INTO shop.t VALUES (2, 0)"))
	put(fmt.Sprint("channel/", channel), `"START"`)
	s, report := m.imported()
	mentions(t, report, "after the last transaction that Otter delivered", "its cursor may still move")
	s.start().wait()
	target.expect("SELECT id FROM shop.t", "2")

	put(fmt.Sprint("channel/", channel), `"STOP"`)
	mentions(t, s.must(command...), "it is stopped in Otter")
	put(cursor, "{")
	s.refused(command, cursor+" is no cursor")
}
