package integration

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// otterManager is the database of an Otter manager, with just the columns that bear on an import.
type otterManager struct {
	t *testing.T
	*server
	// password is that of Otter's account on each server, and of the one that may read the manager.
	password string
}

func newOtterManager(t *testing.T, home *server) *otterManager {
	m := &otterManager{t, home, rand.Text() + "@%/"}
	home.exec("CREATE DATABASE mgr CHARACTER SET utf8 COLLATE utf8_bin")
	for table, columns := range map[string]string{
		"CHANNEL":            "NAME TEXT, PARAMETERS TEXT",
		"PIPELINE":           "NAME TEXT, CHANNEL_ID BIGINT, PARAMETERS TEXT",
		"CANAL":              "NAME TEXT, PARAMETERS TEXT",
		"AUTOKEEPER_CLUSTER": "CLUSTER_NAME TEXT, SERVER_LIST TEXT",
		"SYSTEM_PARAMETER":   "VALUE TEXT",
		"DATA_MEDIA_SOURCE":  "NAME TEXT, TYPE TEXT, PROPERTIES TEXT",
		"DATA_MEDIA":         "NAME TEXT, DATA_MEDIA_SOURCE_ID BIGINT, PROPERTIES TEXT",
		"DATA_MEDIA_PAIR": "PIPELINE_ID BIGINT, SOURCE_DATA_MEDIA_ID BIGINT, TARGET_DATA_MEDIA_ID BIGINT, " +
			"PUSHWEIGHT BIGINT, FILTER TEXT, RESOLVER TEXT, COLUMN_PAIR_MODE TEXT",
		"COLUMN_PAIR":       "DATA_MEDIA_PAIR_ID BIGINT, SOURCE_COLUMN TEXT, TARGET_COLUMN TEXT",
		"COLUMN_PAIR_GROUP": "DATA_MEDIA_PAIR_ID BIGINT, COLUMN_PAIR_CONTENT TEXT",
		"ALARM_RULE":        "PIPELINE_ID BIGINT, STATUS TEXT",
	} {
		home.exec("CREATE TABLE mgr.%s (ID BIGINT AUTO_INCREMENT PRIMARY KEY, %s)", table, columns)
	}
	m.admit(home, "viewer", "SELECT ON mgr.*")
	return m
}

func (m *otterManager) admit(on *server, user, grant string) {
	on.exec("CREATE USER %s IDENTIFIED BY '%s'; GRANT %s TO %[1]s", user, m.password, grant)
	m.t.Cleanup(func() { on.exec("DROP USER %s", user) })
}

// insert returns the row's id. Its values are those after ID, as SQL.
func (m *otterManager) insert(table, values string, args ...any) int {
	m.exec("SET sql_mode = 'NO_BACKSLASH_ESCAPES'; INSERT INTO mgr.%s VALUES (NULL, %s)", table, fmt.Sprintf(values, args...))
	return m.number("SELECT MAX(ID) FROM mgr.%s", table)
}

// addServer makes a server a data source, and sets the variables that an import has for its name.
func (m *otterManager) addServer(name string, s *server) int {
	m.admit(s, "otter", "ALL ON *.*")
	m.t.Setenv("OTTER_"+strings.ToUpper(name)+"_PASSWORD", m.password)
	m.t.Setenv("OTTER_"+strings.ToUpper(name)+"_DB_PASSWORD", m.password)
	return m.insert("DATA_MEDIA_SOURCE", `'%s', 'MYSQL', '{"driver":"com.mysql.jdbc.Driver","encode":"UTF8","password":%q,"url":"jdbc:mysql://%s","username":"otter"}'`,
		name, m.password, s.Addr())
}

// addCanal has Otter read a server from the present end of its binlog. more is further members of its JSON.
func (m *otterManager) addCanal(name string, s *server, more string) {
	host, port, _ := net.SplitHostPort(s.Addr())
	file, offset := s.position()
	m.insert("CANAL", `'%s', '{"dbPassword":%q,"dbUsername":"otter","groupDbAddresses":[[{"dbAddress":{"address":%q,"port":%s},"type":"MYSQL"}]],"positions":[%q]%s}'`,
		name, m.password, host, port, fmt.Sprintf(`{"journalName":%q,"position":%s}`, file, offset), more)
}

func (m *otterManager) addTable(dataSource int, schema, name string) int {
	return m.insert("DATA_MEDIA", `'%s', %d, '{"name":%[1]q,"namespace":%[3]q,"source":{"password":%[4]q}}'`, name, dataSource, schema, m.password)
}

func (m *otterManager) addPair(pipeline, from, into int) int {
	return m.insert("DATA_MEDIA_PAIR", `%d, %d, %d, 5, '{"blank":true}', NULL, NULL`, pipeline, from, into)
}

func (m *otterManager) url() string {
	return "mysql://viewer:" + strings.ReplaceAll(m.password, "%", "%25") + "@" + m.Addr() + "/mgr"
}

// imported returns a service that has the result of an import as its file, and the report.
func (m *otterManager) imported() (*service, string) {
	m.t.Helper()
	s, path := newService(m.t), filepath.Join(m.t.TempDir(), "freedoor.yaml")
	report := s.must("import", "otter", m.url(), "-o", path)
	text, err := os.ReadFile(path)
	if err != nil || strings.Contains(report+string(text), m.password[:10]) {
		m.t.Fatalf("the password shows, or %v:\n%s\n%s", err, report, text)
	}
	return s.withFile("listen: " + s.address + "\n" + string(text)), report
}

// ottersTables are what Otter's users have made on each server.
const ottersTables = `CREATE DATABASE retl CHARACTER SET utf8;
	CREATE TABLE retl.retl_buffer (ID BIGINT AUTO_INCREMENT PRIMARY KEY, TABLE_ID INT NOT NULL, FULL_NAME VARCHAR(512), TYPE CHAR(1) NOT NULL,
		PK_DATA VARCHAR(256) NOT NULL, GMT_CREATE TIMESTAMP NOT NULL, GMT_MODIFIED TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP);
	CREATE TABLE retl.retl_mark (ID BIGINT AUTO_INCREMENT PRIMARY KEY, CHANNEL_ID INT, CHANNEL_INFO VARCHAR(128));`

func TestImportOtterTakesAChannelOver(t *testing.T) {
	source, target := pair(t)
	source.exec(ottersTables + `CREATE DATABASE shop;
		CREATE TABLE shop.line (order_id INT, no INT, v INT, PRIMARY KEY (no, order_id));
		CREATE TABLE shop.客户 (id INT PRIMARY KEY, name TEXT, card TEXT);
		CREATE TABLE shop.log_1 (id INT PRIMARY KEY); CREATE TABLE shop.log_2 LIKE shop.log_1;
		CREATE TABLE shop.part_08 LIKE shop.log_1; CREATE TABLE shop.part_09 LIKE shop.log_1; CREATE TABLE shop.part_9 LIKE shop.log_1;
		INSERT INTO shop.line VALUES (7, 1, 0), (1, 7, 0), (8, 2, 0); INSERT INTO shop.part_09 VALUES (90)`)
	m := newOtterManager(t, target)
	from, to := m.addServer("shop", source), m.addServer("reports", target)
	m.addCanal("shop", source, "")
	pipeline := m.insert("PIPELINE", `'out', %d, '{"destinationName":"shop"}'`, m.insert("CHANNEL", `'订单', '{"syncMode":"FIELD"}'`))
	m.addPair(pipeline, m.addTable(from, "shop", `l\w+e`), m.addTable(to, "rest", ".*")) // the first, but a literal goes before it
	lines, customers, parts := m.addTable(from, "shop", "line"), m.addTable(from, "shop", "客户"), m.addTable(from, "shop", "part_[08-10]")
	m.addPair(pipeline, lines, m.addTable(to, "copy", "line"))
	m.addPair(pipeline, parts, m.addTable(to, "copy", "part"))
	m.addPair(pipeline, m.addTable(from, "shop", "log_[1-2]"), m.addTable(to, "copy", "log_[00-01]"))
	m.addPair(pipeline, customers, m.addTable(to, "search", "client"))
	renamed := m.addPair(pipeline, customers, m.addTable(to, "copy", "client"))
	m.insert("COLUMN_PAIR", "%d, 'id', 'no'", renamed)
	m.insert("COLUMN_PAIR", "%d, 'name', '名字'", renamed)
	m.insert("ALARM_RULE", "%d, 'ENABLE'", pipeline)

	source.exec(`INSERT INTO shop.客户 VALUES (1, 'Li', '4111'); INSERT INTO shop.log_1 VALUES (1); INSERT INTO shop.log_2 VALUES (2);
		INSERT INTO shop.part_08 VALUES (8); INSERT INTO shop.part_9 VALUES (9); INSERT INTO shop.line VALUES (9, 3, 0), (3, 9, 0)`)
	s, report := m.imported()
	mentions(t, report, "its alarm rules", "ask with TABLE_ID 0", "OTTER_SHOP_DB_PASSWORD = canal 1 (shop): dbPassword")
	s.start()
	const ask = "INSERT INTO retl.retl_buffer (ID, TABLE_ID, FULL_NAME, TYPE, PK_DATA, GMT_CREATE, GMT_MODIFIED) "
	source.exec(ask+"SELECT NULL, %d, NULL, 'I', CONCAT(order_id, CHAR(1), no), NOW(), NOW() FROM shop.line WHERE order_id = 7", lines)
	source.exec(ask+"VALUES (NULL, %d, NULL, 'D', CONCAT(9, CHAR(1), 3), NOW(), NOW())", lines)
	source.exec(ask+"VALUES (NULL, %d, 'shop.part_09', 'U', '90', NOW(), NOW())", parts)
	source.exec("UPDATE shop.客户 SET name = '李', card = '5500'")
	s.wait()
	s.expectRejects()
	target.expect("SELECT * FROM copy.line ORDER BY 1", "3 9 0, 7 1 0")
	target.expect("SELECT * FROM copy.part ORDER BY 1", "8, 90")
	target.expect("SELECT * FROM copy.log_00, copy.log_01", "1 2")
	target.expect("SELECT no, 名字, c.* FROM copy.client c", "1 李 1 李")
	target.expect("SELECT id, name, c.* FROM search.client c", "1 李 1 李")
	target.expect("SHOW DATABASES LIKE 'rest'", "")
	s.stop()

	command := func(url string, flags ...string) []string {
		return append([]string{"import", "otter", url, "-o", "-"}, flags...)
	}
	target.exec(`UPDATE mgr.DATA_MEDIA_PAIR SET FILTER = '{"clazzPath":"com.shop.Hide"}' WHERE ID = %d`, renamed)
	out, code := s.cli(command(m.url(), "--channel", "订单")...)
	if mentions(t, out, "# !! FREEDOOR WOULD NOT DO AS OTTER DID", "com.shop.Hide", "do not run it yet"); code != 1 {
		t.Errorf("exit code %d with an EventProcessor, want 1", code)
	}
	out = s.refused(command(m.url(), "--channel", "users"), `no channel "users"`, "订单") +
		s.refused(command(strings.TrimSuffix(m.url(), "/mgr")), "`otter`.CHANNEL", "end the URL with the database") +
		s.refused(command(strings.Replace(m.url(), "viewer:", "viewer:x", 1)), "cannot log in as viewer@", "otter.properties") +
		s.refused(command("jdbc:"+m.url()), "only mysql://")
	if strings.Contains(out, m.password[:10]) {
		t.Errorf("the password shows in:\n%s", out)
	}
}

func TestImportOtterTakesATwoWayChannelOver(t *testing.T) {
	east, west := pair(t)
	m := newOtterManager(t, west)
	sides := map[string]*server{"east": east, "west": west}
	tables := map[string]int{}
	for name, side := range sides {
		side.exec(ottersTables + plainTable + "INSERT INTO shop.t VALUES (1, 0), (2, 0)")
		tables[name] = m.addTable(m.addServer(name, side), "shop", ".*")
		m.addCanal(name, side, "")
	}
	channel := m.insert("CHANNEL", `'both', '{"enableRemedy":true}'`)
	m.addPair(m.insert("PIPELINE", `'in', %d, '{"destinationName":"west","ddlSync":false}'`, channel), tables["west"], tables["east"])
	m.addPair(m.insert("PIPELINE", `'out', %d, '{"destinationName":"east","home":true}'`, channel), tables["east"], tables["west"])

	// Otter carries one write over after the positions, under its mark. Sent back, that would undo the next.
	east.exec("UPDATE shop.t SET v = 1 WHERE id = 1")
	west.exec(`BEGIN; INSERT INTO retl.retl_mark VALUES (1, %d, NULL); UPDATE shop.t SET v = 1 WHERE id = 1;
		UPDATE retl.retl_mark SET CHANNEL_ID = 0; COMMIT`, channel)
	east.exec("UPDATE shop.t SET v = 2 WHERE id = 1; UPDATE shop.t SET v = 10 WHERE id = 2; INSERT INTO shop.t VALUES (3, 0)")
	west.exec("UPDATE shop.t SET v = 20 WHERE id = 2; INSERT INTO shop.t VALUES (4, 0)")
	t.Setenv("FREEDOOR_STATE", east.URL())
	s, _ := m.imported()
	s.start()
	for _, pipeline := range []string{"both-in", "both-out", "both-in"} {
		s.must("wait", "--pipeline", pipeline)
	}
	for _, side := range sides {
		side.expect("SELECT * FROM shop.t ORDER BY id", "1 2, 2 10, 3 0, 4 0")
	}
}
