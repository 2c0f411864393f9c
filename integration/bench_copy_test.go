package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// The ways to copy a schema into an empty server, and to mend it.

// intoEmpty times a copy into a new server.
func (r rig) intoEmpty(name string, fill func(target *server) *service) side {
	return side{name, func() sample {
		target := benchServer(r.b)
		defer target.close()
		var ours *service
		s := r.timed(target, func() { ours = fill(target) })
		if r.expectCopy(target); ours != nil {
			s = s.ended(ours)
		}
		return s
	}}
}

// backfill counts from freedoor's first start, with its checks and the creating of tables.
func (r rig) backfill(name, method string) side {
	return r.intoEmpty(name, func(target *server) *service { return r.fill(target, method) })
}

func (r rig) fill(target *server, method string) *service {
	s := r.follower(target)
	s.must("backfill", benchSchema+".*", "--method", method)
	return s
}

// backfillJob is a default backfill without freedoor's first start, whose time it prints.
func (r rig) backfillJob(name string) side {
	return side{name, func() sample {
		target := benchServer(r.b)
		defer target.close()
		began := time.Now()
		ours := r.follower(target)
		fmt.Printf("%s: the first start took %s\n", name, brief(time.Since(began)))
		s := r.timed(target, func() { ours.must("backfill", benchSchema+".*") })
		r.expectCopy(target)
		return s.ended(ours)
	}}
}

// byLoadData is a default backfill into a target that allows LOAD DATA LOCAL.
func (r rig) byLoadData() side {
	return r.intoEmpty("freedoor, with `local_infile`", func(target *server) *service {
		target.exec("SET GLOBAL local_infile = ON")
		return r.fill(target, "auto")
	})
}

func (r rig) mydumper() side {
	r.tool("mydumper") // installs it, which is not to be timed
	return r.intoEmpty("mydumper + myloader", func(target *server) *service { r.load(target); return nil })
}

// load cuts tables into parts, without which one table would get one thread.
func (r rig) load(target *server) {
	dir := filepath.Join(r.b.TempDir(), "dump")
	defer os.RemoveAll(dir)
	r.run(r.tool("mydumper", append(r.source.login(clientLogin), "--database="+benchSchema, "--outputdir="+dir, "--threads=4", fmt.Sprint("--rows=", r.rows/4+r.rows/100))...))
	r.run(r.tool("myloader", append(target.login(clientLogin), "--directory="+dir, "--threads=4", "--enable-binlog")...))
}

func (r rig) mysqldump() side {
	r.tool("mysqldump")
	return r.intoEmpty(`mysqldump \| mysql`, func(target *server) *service {
		dump := r.tool("mysqldump", append([]string{"--no-defaults", "--single-transaction", "--set-gtid-purged=OFF", "--databases", benchSchema}, r.source.login(clientLogin)...)...)
		load := r.tool("mysql", append([]string{"--no-defaults"}, target.login(clientLogin)...)...)
		var err error
		if load.Stdin, err = dump.StdoutPipe(); err == nil {
			err = dump.Start()
		}
		if err == nil {
			r.run(load)
			err = dump.Wait()
		}
		if err != nil {
			r.b.Fatal(err)
		}
		return nil
	})
}

// copied returns a target that freedoor has filled. It has stopped since.
func (r rig) copied() *server {
	target := benchServer(r.b)
	r.roundTrip = 0
	s := r.follower(target)
	s.must("backfill", benchSchema+".*", "--method", "range")
	s.stop()
	return target
}

// damage changes 60 rows, deletes 20 and adds 20, spread evenly over sysbench's tables.
func (r rig) damage(target *server) {
	each := r.rows / sysbenchTables
	for n := range 100 {
		table, id := fmt.Sprintf("%s.sbtest%d", benchSchema, n%sysbenchTables+1), n*(each/100)+17
		switch n % 5 {
		case 0:
			target.exec("DELETE FROM %s WHERE id = %d", table, id)
		case 1:
			target.exec("INSERT INTO %s VALUES (%d, 1, 'extra', 'extra')", table, each+id)
		default:
			target.exec("UPDATE %s SET c = REVERSE(c) WHERE id = %d", table, id)
		}
	}
}

func (r rig) repair(name string, target *server) side {
	return side{name, func() sample {
		r.damage(target)
		ours := r.follower(target)
		ours.wait()
		s := r.timed(target, func() { ours.must("verify", benchSchema+".*", "--repair") })
		r.expectCopy(target)
		return s.ended(ours)
	}}
}

func (r rig) verify(name string, target *server) side {
	return side{name, func() sample {
		ours := r.follower(target)
		ours.wait()
		return r.timed(target, func() { ours.must("verify", benchSchema+".*") }).ended(ours)
	}}
}

func (r rig) tableSync(target *server) side {
	return side{"pt-table-sync", func() sample {
		const dsn = "h=127.0.0.1,P=%s,u=root,p=%s"
		r.damage(target)
		cmd := r.tool("pt-table-sync", "--execute", "--no-check-slave", "--databases", benchSchema, r.source.login(dsn)[0], target.login(dsn)[0])
		s := r.timed(target, func() {
			const foundDifferences = 2
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != foundDifferences {
				r.b.Fatalf("pt-table-sync: %v\n%s", cmd.ProcessState, out)
			}
		})
		r.expectCopy(target)
		return s
	}}
}
