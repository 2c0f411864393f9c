//go:build interop

package integration

import (
	"fmt"
	"strings"
	"testing"
)

// brokerMessage is a flat message, with what the broker says of it.
type brokerMessage struct {
	flatMessage
	partition, bytes int
	// marked is the header or property of looked-up rows.
	marked bool
}

// topicReader returns all that a topic holds so far, in the order of each partition.
type topicReader func() []brokerMessage

func (read topicReader) flat() (messages []flatMessage) {
	for _, m := range read() {
		messages = append(messages, m.flatMessage)
	}
	return messages
}

// rows waits until the topic has a number of rows.
func (read topicReader) rows(t *testing.T, want int) (messages []brokerMessage) {
	t.Helper()
	var got int
	eventually(t, fmt.Sprintf("the topic has %d rows", want), func() bool {
		messages, got = read(), 0
		for _, m := range messages {
			got += len(m.Data)
		}
		return got >= want
	})
	if got != want {
		t.Errorf("the topic has %d rows, want %d", got, want)
	}
	return messages
}

// brokerProcess is a broker that a test may kill.
type brokerProcess interface {
	PID() int
	Restart()
}

const byKey = `partition_hash: '.*\..*:$pk$'`

// conformByKey is conform for a target that hashes keys over a topic of four partitions.
func conformByKey(t *testing.T, broker brokerProcess, target string, read topicReader) {
	conform(t, conformant{target: target, read: read.flat, mishap: broker.Restart})
	homes, used := map[string]int{}, map[int]bool{}
	for _, m := range read() {
		if m.marked != m.LookedUp {
			t.Fatalf("the broker's mark is %t on %+v", m.marked, m.flatMessage)
		}
		for _, row := range m.Data {
			key := spelled(row["id"])
			if home, known := homes[key]; known && home != m.partition {
				t.Fatalf("key %s is in the partitions %d and %d", key, home, m.partition)
			}
			homes[key], used[m.partition] = m.partition, true
		}
	}
	// "shop".hashCode() is 3529462, and "7".hashCode() 55.
	if want := (3529462 ^ 55) % 4; len(used) != 4 || homes["7"] != want {
		t.Errorf("%d partitions were used, and key 7 is in %d; want 4 and %d", len(used), homes["7"], want)
	}
}

// expectAwaited shows that a row which a frozen broker never answered is sent again by the next process.
func expectAwaited(t *testing.T, broker brokerProcess, target string, read topicReader) {
	source := sharedServer(t, "source")
	source.exec(plainTable)
	s := publishing(t, source, target, "tables: [shop.*]").start()
	source.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.wait()
	freeze(t, broker.PID())
	source.exec("INSERT INTO shop.t VALUES (2, 2)")
	if out, code := s.cli("wait", "--timeout", "1500ms"); code == 0 {
		t.Errorf("wait returned though the broker is frozen: %s", out)
	}
	s.kill()
	broker.Restart()
	s.start().wait()
	if last := read.rows(t, 2)[1]; spelled(last.Data[0]["id"]) != "2" {
		t.Errorf("the last message is %+v", last)
	}
}

// expectSplit is for a topic whose broker takes messages of up to limit bytes.
func expectSplit(t *testing.T, target string, limit int, read topicReader) {
	const rows = 60
	source := sharedServer(t, "source")
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v MEDIUMTEXT)")
	s := publishing(t, source, target, "tables: [shop.*]").start()
	// JSON spells each of these bytes with six, so one binlog event makes more than a message holds.
	source.exec("INSERT INTO shop.t SELECT n, REPEAT(CHAR(1), %d) FROM %s ORDER BY n", limit/20, series(rows))
	s.wait()
	var ids, want []string
	for _, m := range read.rows(t, rows) {
		if m.bytes > limit || len(m.Data) > 3 {
			t.Errorf("a message has %d rows in %d bytes", len(m.Data), m.bytes)
		}
		for _, row := range m.Data {
			ids, want = append(ids, spelled(row["id"])), append(want, fmt.Sprint(len(want)+1))
		}
	}
	if strings.Join(ids, " ") != strings.Join(want, " ") {
		t.Errorf("the rows came as %s", ids)
	}

	source.exec("INSERT INTO shop.t VALUES (777, REPEAT('x', %d)); INSERT INTO shop.t VALUES (778, '')", limit)
	s.stopsWith("shop.t", "777", "bytes")
	s.stop()
	s.launch().await("/healthz").stopsWith("777")
	read.rows(t, rows)
}
