package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/testserver"
)

const otherTransactions = "restored from a backup, or its binlog was reset"

// withAndWithoutGTIDs gives a test a source of its own that has plainTable.
func withAndWithoutGTIDs(t *testing.T, test func(t *testing.T, source, target *server)) {
	for _, name := range []string{"GTID", "file"} {
		t.Run(name, func(t *testing.T) {
			source := ownServer(t, testserver.Options{NoGTID: name == "file", Args: thrifty})
			source.exec(plainTable)
			test(t, source, sharedServer(t, "target"))
		})
		if strings.Contains(sharedServer(t, "target").text("SELECT VERSION()"), "MariaDB") {
			return // it always has GTIDs
		}
	}
}

// insertSingly writes a transaction for each row.
func (s *server) insertSingly(first, last int) {
	s.t.Helper()
	conn := s.session()
	defer conn.end()
	for id := first; id <= last; id++ {
		conn.exec("INSERT INTO shop.t VALUES (%d, 0)", id)
	}
}

// whileDown runs do between a shutdown and the next start.
func (s *server) whileDown(do func() error) {
	s.t.Helper()
	err := s.Stop()
	if err == nil {
		err = do()
	}
	if err == nil {
		err = s.Restart(s.t.Context())
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

// snapshot copies the server's disk, and returns the way back to that copy.
func (s *server) snapshot() (restore func()) {
	disk, kept := s.text("SELECT @@datadir"), filepath.Join(s.t.TempDir(), "disk")
	s.whileDown(func() error { return os.CopyFS(kept, os.DirFS(disk)) })
	return func() {
		s.whileDown(func() error {
			if err := os.RemoveAll(disk); err != nil {
				return err
			}
			return os.CopyFS(disk, os.DirFS(kept))
		})
	}
}

func (s *server) resetBinlog() {
	s.t.Helper()
	if !s.MariaDB() && s.AtLeast(8, 2, 0) {
		s.exec("RESET BINARY LOGS AND GTIDS")
	} else {
		s.exec("RESET MASTER")
	}
}

// purgeBinlog leaves only the file that is being written.
func (s *server) purgeBinlog() {
	s.t.Helper()
	file, _ := s.position()
	eventually(s.t, "the old files are purged", func() bool {
		s.exec("PURGE BINARY LOGS TO '%s'", file)
		return len(s.rows("SHOW BINARY LOGS")) == 1
	})
}

func TestARestoredSourceStopsTheStreamUntilRecover(t *testing.T) {
	withAndWithoutGTIDs(t, func(t *testing.T, source, target *server) {
		s := follow(t, source, target, "shop.*")
		messages := newMessageFile(t)
		publisher := withURLs(t, source.URL(), messages.target(), "--tables", "shop.*", "--state", sharedServer(t, "second").URL())
		publisher.start()
		restore := source.snapshot()
		source.insertSingly(1, 20)
		s.wait()
		publisher.wait()
		publisher.stop() // it is down throughout
		sent := len(messages.read())

		restore()
		s.stopsWith("freedoor recover")
		source.insertSingly(101, 200)
		s.stopsWith(otherTransactions, "freedoor recover")
		s.kill()
		s.launch().await("/healthz").stopsWith(otherTransactions)
		target.expect("SELECT MAX(id) FROM shop.t", "20")
		publisher.launch().await("/healthz").stopsWith(otherTransactions)
		if now := len(messages.read()); now != sent {
			t.Errorf("%d messages were sent from the restored source", now-sent)
		}

		s.must("recover")
		s.kill()
		source.insertSingly(201, 201)
		s.start().wait()
		expectEqual(t, source, target, "shop.t")
	})
}

func TestOnlyAResetOfTheBinlogStopsTheStream(t *testing.T) {
	withAndWithoutGTIDs(t, func(t *testing.T, source, target *server) {
		s := follow(t, source, target, "shop.*")
		for i, ordinary := range []func(){
			func() { source.exec("FLUSH BINARY LOGS") },
			func() { source.whileDown(func() error { return nil }) },
			func() { source.exec("CREATE TABLE shop.u LIKE shop.t") },
		} {
			source.insertSingly(i, i)
			s.wait()
			s.kill()
			ordinary()
			s.start().wait()
		}
		// The purge takes the last transaction that was read.
		source.exec("FLUSH BINARY LOGS")
		file, _ := source.position()
		eventually(t, "the position is in the new file", func() bool {
			s.wait()
			return target.text("SELECT binlog_file FROM retl.retl_position") == file
		})
		s.kill()
		source.purgeBinlog()
		s.start().wait()
		expectEqual(t, source, target, "shop.t")

		for range 2 { // the second time, the new binlog has the old one's files too
			source.insertSingly(10, 10)
			s.wait()
			s.stop()
			source.resetBinlog()
			source.insertSingly(101, 200)
			for range 4 {
				source.exec("FLUSH BINARY LOGS; UPDATE shop.t SET v = v + 1")
			}
			s.launch().await("/healthz").stopsWith("freedoor recover")
			s.must("recover")
			expectEqual(t, source, target, "shop.t")
			source.exec("DELETE FROM shop.t")
		}
	})
}

// The stream reads no transaction, and so knows only the file that it began in.
func TestARestoredSourceIsNoticedBeforeItsFirstChange(t *testing.T) {
	source, target := ownServer(t, testserver.Options{Args: thrifty}), sharedServer(t, "target")
	source.exec(plainTable)
	restore := source.snapshot()
	source.insertSingly(1, 5)
	s := withSource(t, "read_only: true, url: "+source.URL(), target).start()
	s.must("backfill", "shop.t")
	s.stop()
	restore()
	source.insertSingly(101, 120)
	s.launch().await("/healthz").stopsWith(otherTransactions)
}

func TestAResetUnderARunningStreamStopsIt(t *testing.T) {
	withAndWithoutGTIDs(t, func(t *testing.T, source, target *server) {
		s := follow(t, source, target, "shop.*")
		source.insertSingly(1, 5)
		s.wait()
		s.freeze()            // so that it sees the new binlog only once that has passed its position
		if source.MariaDB() { // which lets no binlog be reset while it is read
			for _, id := range source.rows("SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump'") {
				source.exec("KILL " + id)
			}
		}
		source.resetBinlog()
		source.insertSingly(101, 200)
		s.thaw()
		s.stopsWith("freedoor recover")
		target.expect("SELECT MAX(id) FROM shop.t", "5")
	})
}

// This is how a replica of the restored source looks.
func TestAnotherServerWithOtherTransactionsUnderTheSameGTIDsStopsTheStream(t *testing.T) {
	r, target := replicate(t, readerGrants, false), sharedServer(t, "target")
	r.primary.exec(plainTable)
	r.catchUp()
	r.promote()
	s := withSource(t, "read_only: true, url: "+syncURL(r.primary.Addr()), target).start()
	r.primary.insertSingly(1, 1)
	s.wait()
	s.stop()

	sameGTID := "SET server_id = " + r.primary.text("SELECT @@server_id")
	if !r.primary.MariaDB() {
		executed := r.primary.text("SELECT @@global.gtid_executed")
		sameGTID = "SET gtid_next = '" + r.replica.text("SELECT GTID_SUBTRACT('%s', @@global.gtid_executed)", executed) + "'"
	}
	r.replica.exec("%s; SET timestamp = %d; INSERT INTO shop.t VALUES (2, 0)", sameGTID, time.Now().Add(time.Minute).Unix())
	s.edit(r.primary.Addr(), r.replica.Addr()).launch().await("/healthz").stopsWith(otherTransactions)
}
