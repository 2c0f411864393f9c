package integration

import (
	"fmt"
	"net"
	"slices"
	"time"
)

// The ways to follow a source's changes.

const sysbenchTables = 4

// backlogTransactions are of four changes each.
func backlogTransactions() int { return *benchRows / 20 }

func (r rig) sysbench(args ...string) {
	common := append(r.source.login("--mysql-host=127.0.0.1 --mysql-port=%s --mysql-user=root --mysql-password=%s"),
		"--mysql-db="+benchSchema, fmt.Sprint("--tables=", sysbenchTables), fmt.Sprint("--table-size=", r.rows/sysbenchTables), "--rand-seed=1", "--threads=4")
	r.run(r.tool("sysbench", slices.Concat([]string{"oltp_write_only"}, common, args)...))
}

// copier keeps a target up with the source while it is on.
type copier struct {
	name   string
	target *server
	// on returns when it has caught up. off returns freedoor's peak.
	on  func()
	off func() (mib int)
}

// ours has no process while it is off, so on includes the start, with its checks and its lease.
func (r rig) ours(name string) copier {
	target := r.copied()
	s := r.follower(target)
	s.stop()
	var running bool
	return copier{name, target, func() {
		if !running {
			s.start()
		}
		running = true
		s.wait()
	}, func() int {
		running = false
		return sample{}.ended(s).mib
	}}
}

// unsyncedReplica shows how much of a replica's time depends on the disk. It would not outlive a power cut.
func (r rig) unsyncedReplica() copier {
	c := r.replica()
	c.name += ", without syncs"
	c.target.exec("SET GLOBAL innodb_flush_log_at_trx_commit = 0, GLOBAL sync_binlog = 0")
	return c
}

func (r rig) replica() copier {
	target := benchServer(r.b)
	r.load(target)
	host, port, _ := net.SplitHostPort(r.source.PeerAddr())
	file, offset := r.source.position()
	target.exec("CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%s, %s, SOURCE_LOG_FILE='%s', SOURCE_LOG_POS=%s; CHANGE REPLICATION FILTER REPLICATE_WILD_DO_TABLE = ('%s.%%')",
		host, port, r.source.login("SOURCE_USER='root',SOURCE_PASSWORD='%[2]s',GET_SOURCE_PUBLIC_KEY=1")[0], file, offset, benchSchema)
	return copier{"MySQL's replication", target, func() {
		file, offset := r.source.position()
		target.exec("START REPLICA")
		target.expect(fmt.Sprintf("SELECT SOURCE_POS_WAIT('%s', %s, 600) >= 0", file, offset), "1")
	}, func() int { target.exec("STOP REPLICA"); return 0 }}
}

// writeBacklog spares the source its syncs meanwhile. That is fair to a replica, since MySQL 8.4 works out which
// transactions a replica may apply together from their rows.
func (r rig) writeBacklog(transactions int) {
	r.source.exec("SET GLOBAL innodb_flush_log_at_trx_commit = 0, GLOBAL sync_binlog = 0")
	r.sysbench(fmt.Sprint("--events=", transactions), "--time=0", "run")
	r.source.exec("SET GLOBAL innodb_flush_log_at_trx_commit = 1, GLOBAL sync_binlog = 1; FLUSH ENGINE LOGS, BINARY LOGS")
}

// catchUp has every copier take the same backlogs.
func (r rig) catchUp(copiers ...copier) (sides []side) {
	for i, c := range copiers {
		sides = append(sides, side{c.name, func() sample {
			if i == 0 {
				r.writeBacklog(backlogTransactions())
			}
			s := r.timed(c.target, c.on)
			s.mib = c.off()
			r.expectCopy(c.target)
			c.target.settle()
			return s
		}})
	}
	return sides
}

// lags commits a row, waits for it on the target and rests, until work returns.
// A lag counts from the commit's answer. They are returned in order of size.
func (r rig) lags(target *server, work func()) (lags []time.Duration) {
	done := make(chan struct{})
	go func() { defer close(done); work() }()
	writer := r.source.session()
	defer writer.end()
	for {
		beat := time.Now().UnixNano()
		writer.exec("REPLACE INTO %s.beat VALUES (1, %d)", benchSchema, beat)
		committed := time.Now()
		for target.text("SELECT COUNT(*) FROM %s.beat WHERE n = %d", benchSchema, beat) == "0" {
			throttle(max(200*time.Microsecond, time.Since(committed)/20))
		}
		lags = append(lags, time.Since(committed))
		select {
		case <-done:
			return slices.Sorted(slices.Values(lags))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// steadyLag gives the 99th percentile over 15 s.
func (r rig) steadyLag(c copier) side {
	return side{c.name, func() sample {
		c.on()
		var lags []time.Duration
		s := r.timed(c.target, func() { lags = r.lags(c.target, func() { r.sysbench("--rate=200", "--time=15", "run") }) })
		c.on()
		s.value, s.mib = lags[len(lags)*99/100], c.off()
		r.expectCopy(c.target)
		return s
	}}
}

// door asks for every row by hand, in one transaction. One run gives two sides: the worst lag, and the time.
func (r rig) door(name string) []side {
	var last sample
	worstLag := side{name + "'s worst lag", func() sample {
		target := benchServer(r.b)
		defer target.close()
		ours := r.follower(target)
		asker := r.source.session()
		defer asker.end()
		asker.exec("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN")
		for n := 1; n <= sysbenchTables; n++ {
			table := fmt.Sprintf("%s.sbtest%d", benchSchema, n)
			asker.exec(askSQL(table, "I", "id", table))
		}
		asker.exec("COMMIT")
		var lags []time.Duration
		sourceCPU, targetCPU, began := r.source.cpu(), target.cpu(), time.Now()
		lags = r.lags(target, ours.wait)
		last = sample{value: time.Since(began), source: r.source.cpu() - sourceCPU, target: target.cpu() - targetCPU}.ended(ours)
		r.expectCopy(target)
		r.source.exec("TRUNCATE retl.retl_buffer")
		return sample{lags[len(lags)-1], last.source, last.target, last.mib}
	}}
	lookUps := side{name + "'s time for the look-ups", func() sample { return last }}
	return []side{worstLag, lookUps}
}
