//go:build interop

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/freedoor/freedoor/internal/testserver"
)

// canalConsumer is Canal's Java client, as the user canal. It rolls back every other batch.
type canalConsumer struct {
	t    *testing.T
	java *testserver.Java
	path string
	// taken counts the entries that have been compared.
	taken int
}

func startCanalConsumer(t *testing.T, connector, address, destination, password, filter string) *canalConsumer {
	classpath, err := testserver.Jars(t.Context(), testserver.CanalClientJars...)
	if err != nil {
		t.Fatal(err)
	}
	c := &canalConsumer{t: t, path: filepath.Join(t.TempDir(), "entries.jsonl")}
	c.java = testserver.StartJava(t, classpath, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "testdata/java/CanalConsumer.java",
		connector, address, destination, "canal", password, filter, c.path)
	return c
}

// read returns the entries that it has acknowledged.
func (c *canalConsumer) read() []flatMessage {
	c.t.Helper()
	text, err := os.ReadFile(c.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.t.Fatal(err)
	}
	lines := strings.Split(string(text), "\n")
	return decodeMessages(c.t, lines[:len(lines)-1]) // the last is empty, or half written
}

func (c *canalConsumer) until(what string, done func() bool) {
	c.t.Helper()
	eventually(c.t, what, func() bool {
		if c.java.Ended() {
			c.t.Fatal("the client has ended")
		}
		return done()
	})
}

func (c *canalConsumer) prints(text string) {
	c.t.Helper()
	c.until("the client prints "+text, func() bool { return strings.Contains(c.java.Output(), text) })
}

// expect waits until the entries since it was last called end with want. Only
// repeats may come before that, and only if again is set. A look-up has a star.
func (c *canalConsumer) expect(again bool, want ...string) {
	c.t.Helper()
	var all []string
	c.until(fmt.Sprintf("the client has %q", want), func() bool {
		all = nil
		for _, m := range c.read() {
			line := strings.TrimSpace(m.Type + " " + m.Table + " " + m.SQL)
			for _, row := range m.Data {
				line += " " + spelled(row["v"])
			}
			if m.LookedUp {
				line = "*" + line
			}
			all = append(all, line)
		}
		return len(all) >= c.taken+len(want) && slices.Equal(all[len(all)-len(want):], want)
	})
	for _, line := range all[c.taken : len(all)-len(want)] {
		if !again || !slices.Contains(all[:c.taken], line) {
			c.t.Errorf("%q came before %q", line, want)
		}
	}
	c.taken = len(all)
}

func inTransaction(entries ...string) []string {
	return slices.Concat([]string{"TRANSACTIONBEGIN"}, entries, []string{"TRANSACTIONEND"})
}

const textTables = "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v VARCHAR(40)); CREATE TABLE shop.other LIKE shop.t;"

func TestInteropCanalsSimpleConnectorConforms(t *testing.T) {
	address := freeAddress(t)
	c := startCanalConsumer(t, "simple", address, "example", "secret", "")
	conform(t, conformant{target: "canal://canal:secret@" + address + "/example", read: c.read})
}

func TestInteropCanalsSimpleConnectorSharesAnAddress(t *testing.T) {
	source, address := sharedServer(t, "source"), freeAddress(t)
	reader := startCanalConsumer(t, "simple", address, "first", "secret", `shop\.t`)
	stranger := startCanalConsumer(t, "simple", address, "second", "secret", "")
	source.exec(textTables)
	s := newService(t)
	s.withFile(fmt.Sprintf(`{listen: %q, state: %q, sources: {a: %[2]q},
  targets: {first: "canal://canal:secret@%s/first", second: "canal://canal:another@%[3]s/second"},
  pipelines: [{name: p, from: a, to: first, tables: [shop.*]}, {name: q, from: a, to: second, tables: [shop.other]}]}`, s.address, source.URL(), address)).start()
	stranger.prints("the user or the password is wrong")
	stranger.java.Kill()

	source.exec("INSERT INTO shop.other VALUES (1, 'hidden'); BEGIN; INSERT INTO shop.t VALUES (1, 'a'), (2, 'b'); DELETE FROM shop.t WHERE id = 2; COMMIT")
	reader.expect(false, inTransaction("INSERT t a b", "DELETE t b")...)
	source.ask("shop.t", "U", "1")
	reader.expect(false, inTransaction("*UPDATE t a")...)
	source.exec("ALTER TABLE shop.t ADD w INT")
	reader.expect(false, "ALTER t ALTER TABLE shop.t ADD w INT")

	source.exec("UPDATE shop.t SET v = 'hold'")
	reader.prints("withheld: hold")
	s.stop()
	s.start()
	reader.expect(true, inTransaction("UPDATE t hold")...)

	// The other pipeline has lost nothing for want of a client.
	startCanalConsumer(t, "simple", address, "second", "another", "").expect(false, inTransaction("INSERT other hidden")...)
	s.wait()
	if log := s.log.String(); strings.Contains(log, "secret") {
		t.Error("the log has a password")
	}
}

// registered prepares a service that listens on an address of its own.
func registered(t *testing.T, source *server, zookeeper string) (s *service, address string) {
	address = freeAddress(t)
	// The hash is what MySQL 5.7 gives for PASSWORD('canal').
	return publishing(t, source, fmt.Sprintf(`{url: "canal://canal@%s/example", password_hash: E3619321C1A937C46A0D8BD1DAC39F93B27D4458, zookeeper: %q}`,
		address, zookeeper), "tables: [shop.*]"), address
}

func TestInteropCanalsClusterConnectorFollowsTheHolder(t *testing.T) {
	source, zookeeper := sharedServer(t, "source"), testserver.StartZooKeeper(t).Addr+"/under/root"
	source.exec(textTables)
	a, _ := registered(t, source, zookeeper)
	b, _ := registered(t, source, zookeeper)
	a.start().logs("registered in ZooKeeper")
	c := startCanalConsumer(t, "cluster", zookeeper, "example", "canal", `shop\..*`)
	source.exec("INSERT INTO shop.t VALUES (0, 'first')")
	c.expect(false, inTransaction("INSERT t first")...)

	for i, mishap := range []func(){
		func() { a.kill(); a.start() },
		func() { b.start(); replicas{a, b}.shareOut(0, 1); a.kill() },
		func() { a.start(); replicas{a, b}.shareOut(0, 1); b.stop() },
	} {
		value := fmt.Sprint("hold", i)
		source.exec("INSERT INTO shop.t VALUES (%d, '%s')", i+1, value)
		c.prints("withheld: " + value)
		mishap()
		c.expect(true, inTransaction("INSERT t "+value)...)
	}
	source.ask("shop.t", "I", "0")
	c.expect(false, inTransaction("*INSERT t first")...)
	if strings.Contains(c.java.Output(), "failed: ") {
		t.Error("the connector did not recover by itself")
	}
}

const canalNode = "/otter/canal/destinations/example"

func visitZooKeeper(t *testing.T, z *testserver.ZooKeeper) *zk.Conn {
	conn, _, err := zk.Connect([]string{z.Addr}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func expectRunning(t *testing.T, conn *zk.Conn, address string) {
	t.Helper()
	eventually(t, "ZooKeeper names "+address, func() bool {
		var running struct {
			Active  bool
			Address string
		}
		data, _, err := conn.Get(canalNode + "/running")
		candidate, _, _ := conn.Exists(canalNode + "/cluster/" + address)
		return err == nil && json.Unmarshal(data, &running) == nil && running.Active && running.Address == address && candidate
	})
}

func TestInteropTheRegistrationMendsItself(t *testing.T) {
	source, z := sharedServer(t, "source"), testserver.StartZooKeeper(t)
	source.exec(textTables)
	a, first := registered(t, source, z.Addr)
	b, second := registered(t, source, freeAddress(t)+","+z.Addr)
	mentions(t, a.must(append([]string{"doctor"}, a.args...)...), "can take messages")

	// Canal's own server keeps the destination until it stops.
	canal := visitZooKeeper(t, z)
	var node string
	for name := range strings.SplitSeq(canalNode[1:], "/") {
		node += "/" + name
		if _, err := canal.Create(node, nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll)); err != nil {
			t.Fatal(err)
		}
	}
	const canals = `{"active":true,"address":"127.0.0.1:11111"}`
	if _, err := canal.Create(node+"/running", []byte(canals), zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
		t.Fatal(err)
	}
	a.start().logs("sends clients to another server")
	if data, _, err := canal.Get(node + "/running"); string(data) != canals {
		t.Fatalf("Canal's node is now %s (%v)", data, err)
	}
	canal.Close()
	visitor := visitZooKeeper(t, z)
	expectRunning(t, visitor, first)

	visitor.Close()
	z.Wipe()
	visitor = visitZooKeeper(t, z)
	expectRunning(t, visitor, first)

	// A holder that wakes from a freeze leaves its successor's node alone.
	b.start()
	replicas{a, b}.shareOut(0, 1)
	a.freeze()
	expectRunning(t, visitor, second)
	_, before, _ := visitor.Exists(node + "/running")
	a.thaw()
	replicas{a, b}.shareOut(0, 1)
	a.stop()
	if _, after, err := visitor.Exists(node + "/running"); err != nil || after.Czxid != before.Czxid {
		t.Errorf("the node was made again: %v", err)
	}

	b.stop()
	if left, _, err := visitor.Exists(node + "/running"); left || err != nil {
		t.Errorf("the node outlasts the process: %v", err)
	}
}
