//go:build interop

package integration

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freedoor/freedoor/internal/testserver"
)

const (
	// The clock starts after warmChanges, so that neither a start nor the JVM's first compiling is timed.
	warmChanges, timedChanges = 400_000, 400_000
	streamedRows              = 100_000
	streamedTables            = benchSchema + `\..*`
	// streamedTransactions has those of sysbench's oltp_write_only, each of four changes.
	streamedTransactions = `CREATE PROCEDURE %s.transact(n INT) WHILE n > 0 DO
		SET @id = 1 + CRC32(n) %% %d, @other = 1 + CRC32(-n) %% %[2]d, @text = SHA2(n, 512), n = n - 1;
		START TRANSACTION;
		UPDATE t SET k = k + 1 WHERE id = @other;
		UPDATE t SET c = RIGHT(@text, 119) WHERE id = @other;
		DELETE FROM t WHERE id = @id;
		INSERT INTO t VALUES (@id, n, LEFT(@text, 119), RIGHT(@text, 59));
		COMMIT;
	END WHILE`
)

// canalSetup is a way to run Canal's server.
type canalSetup struct {
	name string
	jvm  []string
	// producer has the settings for Kafka that are not those it ships with.
	producer []string
}

var canalSetups = []canalSetup{
	{name: "Canal as shipped", jvm: []string{"-Xms2g", "-Xmx3g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=250"}},
	{
		name: "Canal, tuned", jvm: []string{"-Xmx256m", "-XX:+UseParallelGC", "-Dserial=true"},
		producer: []string{"canal.mq.canalBatchSize=1024", "kafka.batch.size=524288"},
	},
}

// backlog is a binlog that every run reads from its start.
type backlog struct {
	rig
	file, offset, classpath string
	// login has the options with which Canal follows it.
	login []string
	// digest is what the changes added to the sum of the rows' checksums, by the source's own count.
	digest int
}

// BenchmarkCanal streams one backlog through freedoor and through Canal's server.
func BenchmarkCanal(b *testing.B) {
	l := newBacklog(b)
	l.part("kafka", func(r rig) {
		kafka := testserver.StartKafka(r.b, testserver.KafkaOptions{JVM: []string{"-Xmx1g", "-XX:+UseParallelGC"}})
		l.compete(r, "Kafka", func(l backlog, peer *canalSetup) streamed { return l.toKafka(kafka, peer) })
	})
	l.part("client", func(r rig) { l.compete(r, "Canal's client", backlog.toClient) })
}

func newBacklog(b *testing.B) backlog {
	source := ownServer(b, testserver.Options{Version: peerMySQL, Args: []string{"--innodb-buffer-pool-size=1G", "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0"}})
	l := backlog{rig: rig{b: b, source: source}, classpath: peerClasspath(b), login: source.admitPeer(streamedTables)}
	source.exec("CREATE DATABASE %s; USE %[1]s; CREATE TABLE last (id INT PRIMARY KEY); CREATE TABLE t (id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL);"+
		"INSERT INTO t SELECT n, n, LEFT(SHA2(-n, 512), 119), LEFT(SHA2(n, 256), 59) FROM %s", benchSchema, series(streamedRows))
	source.exec(streamedTransactions, benchSchema, streamedRows)
	const checksums = "SELECT SUM(CRC32(CONCAT(id, k, c, pad))) FROM %s.t"
	before := source.number(checksums, benchSchema)
	l.file, l.offset = source.position()
	source.exec("CALL %s.transact(%d); INSERT INTO %[1]s.last VALUES (1)", benchSchema, (warmChanges+timedChanges)/4)
	l.digest = source.number(checksums, benchSchema) - before
	return l
}

// streamed is what one run measured. Its value is the time of timedChanges.
type streamed struct {
	sample
	// changes and digest are of all that arrived.
	changes, digest int
}

// compete takes a run that is given nil for freedoor.
func (l backlog) compete(r rig, to string, run func(backlog, *canalSetup) streamed) {
	l.rig = r
	sideOf := func(name string, peer *canalSetup) side {
		return side{name, func() sample {
			l.source.settle()
			sourceCPU := l.source.cpu()
			s := run(l, peer)
			if s.source = l.source.cpu() - sourceCPU; s.changes != warmChanges+timedChanges || s.digest != l.digest {
				l.b.Fatalf("%s sent %d changes with the digest %d, want %d with %d", name, s.changes, s.digest, warmChanges+timedChanges, l.digest)
			}
			fmt.Printf("%s to %s: %.0f rows/s, %d MiB, %.1f s of CPU\n", name, to, timedChanges/s.value.Seconds(), s.mib, s.target.Seconds())
			return s.sample
		}}
	}
	sides := []side{sideOf(local, nil)}
	for _, peer := range canalSetups {
		sides = append(sides, sideOf(peer.name, &peer))
	}
	l.race(fmt.Sprintf("%d changes to %s", timedChanges, to), sides...)
}

// send starts freedoor with a target, or a peer with its arguments. end returns the process's CPU time, as that of the target, and its peak.
func (l backlog) send(target string, peer *canalSetup, args ...string) (end func() sample) {
	if peer == nil {
		ours := newService(l.b)
		ours.withFile(fmt.Sprintf("listen: %s\nstate: %q\nsources: {a: {url: %[2]q, start: {file: %s, position: %s}}}\ntargets: {t: %q}\npipelines: [{name: %s, from: a, to: t, tables: [{regex: '%s'}]}]\n",
			ours.address, l.source.URL()+"?tls=false", l.file, l.offset, target, rand.Text(), streamedTables)).launch()
		return func() sample { defer ours.stop(); return usage(l.b, ours.process.Process.Pid) }
	}
	java := testserver.StartJava(l.b, l.classpath, slices.Concat(peer.jvm, l.login, []string{"-Dfile=" + l.file, "-Doffset=" + l.offset, "Peer"}, args)...)
	return func() sample { defer java.Kill(); return usage(l.b, java.PID()) }
}

func usage(b *testing.B, pid int) sample {
	return sample{mib: peakOf(pid).kib >> 10, target: processCPU(b, fmt.Sprint(pid))}
}

// toKafka watches the topic's end, and reads the topic once the clock has stopped. Each change is a message.
func (l backlog) toKafka(kafka *testserver.Kafka, peer *canalSetup) (s streamed) {
	topic := rand.Text()
	kafka.CreateTopic(topic, 1)
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addr), kgo.DisableClientMetrics())
	if err != nil {
		l.b.Fatal(err)
	}
	defer client.Close()
	reach := func(least int) (offset int, at time.Time) {
		eventually(l.b, fmt.Sprintf("the topic has %d messages", least), func() bool {
			offset = l.endOf(client, topic)
			return offset >= least
		})
		return offset, time.Now()
	}
	args := []string{"kafka", kafka.Addr, topic}
	if peer != nil {
		args = append(args, peer.producer...)
	}
	end := l.send("kafka://"+kafka.Addr+"/"+topic, peer, args...)
	warm, began := reach(warmChanges)
	all, ended := reach(warmChanges + timedChanges + 1)
	s.sample = end()
	s.value = ended.Sub(began) * timedChanges / time.Duration(all-warm)
	s.changes, s.digest = l.tally(client, topic)
	// Left alone, it would be written to the disk during the next run.
	if _, err := (&kmsg.DeleteTopicsRequest{TopicNames: []string{topic}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &topic}}, TimeoutMillis: 60_000}).RequestWith(l.b.Context(), client); err != nil {
		l.b.Fatal(err)
	}
	return s
}

func (l backlog) endOf(client *kgo.Client, topic string) int {
	request, latest := kmsg.NewPtrListOffsetsRequest(), kmsg.NewListOffsetsRequestTopicPartition()
	latest.Timestamp = -1
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{latest}}}
	response, err := request.RequestWith(l.b.Context(), client)
	if err != nil {
		l.b.Fatal(err)
	}
	return int(response.Topics[0].Partitions[0].Offset)
}

// tally adds the checksum of each row that comes, and takes away that of each that goes.
func (l backlog) tally(client *kgo.Client, topic string) (changes, digest int) {
	type row struct{ ID, K, C, Pad string }
	checksum := func(r, rest row) int {
		return int(crc32.ChecksumIEEE([]byte(rest.ID + cmp.Or(r.K, rest.K) + cmp.Or(r.C, rest.C) + cmp.Or(r.Pad, rest.Pad))))
	}
	ctx, cancel := context.WithTimeout(l.b.Context(), 2*time.Minute)
	defer cancel()
	for client.AddConsumeTopics(topic); ; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			l.b.Fatal(err)
		}
		for record := range fetches.RecordsAll() {
			var m struct {
				Table, Type string
				Data, Old   []row
			}
			if err := json.Unmarshal(record.Value, &m); err != nil {
				l.b.Fatal(err)
			} else if m.Table == "last" {
				return changes, digest
			}
			for i, r := range m.Data {
				switch changes++; m.Type {
				case "INSERT":
					digest += checksum(r, r)
				case "UPDATE":
					digest += checksum(r, r) - checksum(m.Old[i], r)
				case "DELETE":
					digest -= checksum(r, r)
				}
			}
		}
	}
}

// toClient has Canal's client parse every row, and keep the time itself.
func (l backlog) toClient(peer *canalSetup) (s streamed) {
	address := freeAddress(l.b)
	end := l.send("canal://"+address+"/example", peer, "tcp", address)
	client := testserver.StartJava(l.b, l.classpath, "-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "Count", address, fmt.Sprint(warmChanges))
	ctx, cancel := context.WithTimeout(l.b.Context(), 3*time.Minute)
	defer cancel()
	if err := client.Wait(ctx); err != nil {
		l.b.Fatal(err)
	}
	s.sample = end()
	var timed time.Duration
	_, counts, _ := strings.Cut(client.Output(), "counted")
	if _, err := fmt.Sscan(counts, &s.changes, &s.digest, &timed, &s.value); err != nil {
		l.b.Fatal(err)
	}
	s.value = s.value * timedChanges / timed
	return s
}
