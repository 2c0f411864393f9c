package ddl_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	driver "github.com/go-sql-driver/mysql"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
	"github.com/freedoor/freedoor/internal/testserver"
)

// definitions stores effects as a follower of the binlog would.
type definitions struct {
	tables  map[change.TableName]*change.Table
	schemas map[string]string
}

func newDefinitions() definitions {
	return definitions{tables: map[change.TableName]*change.Table{}, schemas: map[string]string{}}
}

func (d definitions) Table(name change.TableName) *change.Table { return d.tables[name] }

func (d definitions) SchemaCollation(schema string) string { return d.schemas[schema] }

// apply returns the effects that leave a table unknown.
func (d definitions) apply(s ddl.Statement) (unknown []ddl.Effect) {
	if s.Kind == ddl.DropSchema || s.Kind == ddl.CreateSchema && s.RemovesRows {
		delete(d.schemas, s.Schema)
		maps.DeleteFunc(d.tables, func(name change.TableName, _ *change.Table) bool { return name.Schema == s.Schema })
	}
	if s.Kind == ddl.CreateSchema || s.Kind == ddl.AlterSchema {
		d.schemas[s.Schema] = s.SchemaCollation(d)
	}
	effects := s.Apply(d)
	for name, table := range d.tables {
		d.tables[name] = s.Repoint(table)
	}
	for _, effect := range effects {
		delete(d.tables, effect.Name)
		if effect.Table != nil {
			d.tables[effect.Name] = effect.Table
		}
		if effect.Err != nil {
			unknown = append(unknown, effect)
		}
	}
	return unknown
}

// replica runs statements on a real server and follows them through its
// binlog, since what is logged is often not what was typed.
type replica struct {
	definitions
	checked map[change.TableName]*change.Table // as of the last check
	dsn     string
	db      *sqlx.DB
	writer  *sqlx.Conn
	builder *sqlx.Conn // of twins, unlogged
	// untwinned says that the next statement's clauses are known to make another table.
	untwinned bool
	server    ddl.Server
	events    *replication.BinlogStreamer
}

// endMark is logged after each statement, however many events that one makes.
const endMark = "DROP DATABASE IF EXISTS end_mark"

func newReplica(t *testing.T) *replica {
	t.Helper()
	server := testserver.New(t, testserver.Options{})
	r := &replica{definitions: newDefinitions(), db: sqlx.NewDb(server.DB(), "mysql")}
	var err error
	r.server, err = catalog.ReadServer(t.Context(), r.db)
	must(t, err)
	r.schemas, err = catalog.SchemaCollations(t.Context(), r.db)
	must(t, err)

	login, err := driver.ParseDSN(server.DSN())
	must(t, err)
	address := netip.MustParseAddrPort(server.Addr())
	config := replication.BinlogSyncerConfig{
		ServerID: 4242, Flavor: mysql.MySQLFlavor, Host: address.Addr().String(), Port: address.Port(),
		User: login.User, Password: login.Passwd, Logger: slog.New(slog.DiscardHandler),
	}
	if server.MariaDB() {
		config.Flavor = mysql.MariaDBFlavor
	}
	_, err = r.db.ExecContext(t.Context(), "FLUSH BINARY LOGS")
	must(t, err)
	var logs []struct {
		Name string `db:"Log_name"`
	}
	must(t, r.db.Unsafe().SelectContext(t.Context(), &logs, "SHOW BINARY LOGS"))
	syncer := replication.NewBinlogSyncer(config)
	t.Cleanup(syncer.Close)
	r.events, err = syncer.StartSync(mysql.Position{Name: logs[len(logs)-1].Name, Pos: 4})
	must(t, err)
	r.dsn = server.DSN()
	r.builder = r.connect(t)
	// The scripts have zero dates and overlong VARCHARs.
	_, err = r.builder.ExecContext(t.Context(),
		"SET sql_log_bin = OFF, sql_mode = '', explicit_defaults_for_timestamp = ON")
	must(t, err)
	return r
}

func (r *replica) connect(t *testing.T) *sqlx.Conn {
	t.Helper()
	db, err := sqlx.Open("mysql", r.dsn)
	must(t, err)
	conn, err := db.Connx(t.Context())
	must(t, err)
	t.Cleanup(func() {
		must(t, conn.Close())
		must(t, db.Close())
	})
	return conn
}

// begin gives the test a session of its own, in an empty schema named a.
func (r *replica) begin(t *testing.T) {
	t.Helper()
	r.writer = r.connect(t)
	for _, sql := range []string{
		"DROP DATABASE IF EXISTS b", "DROP DATABASE IF EXISTS a", "CREATE DATABASE a CHARACTER SET latin1", "USE a",
	} {
		_, err := r.run(t, sql)
		must(t, err)
	}
}

// logged is a statement as it came out of the binlog.
type logged struct {
	ddl.Statement
	sql     string
	session ddl.Session
	unknown []ddl.Effect
}

// run executes sql and applies all that it logged. The error is the server's.
func (r *replica) run(t *testing.T, sql string) ([]logged, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, refusal := r.writer.ExecContext(ctx, sql)
	_, err := r.db.ExecContext(ctx, endMark)
	must(t, err)
	var all []logged
	for {
		event, err := r.events.GetEvent(ctx)
		must(t, err)
		query, ok := event.Event.(*replication.QueryEvent)
		if !ok {
			continue
		}
		l := logged{sql: string(query.Query), session: ddl.ReadSession(string(query.Schema), query.StatusVars)}
		if l.sql == endMark {
			return all, refusal
		}
		l.session.UsedTemporaryTable = event.Header.Flags&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0
		l.session.HasGTID = true
		l.Statement = ddl.Parse(l.sql, l.session, r.server)
		l.unknown = r.apply(l.Statement)
		all = append(all, l)
	}
}

// check compares all definitions with the server's. It then adopts those, so
// that one fault is reported once.
func (r *replica) check(t *testing.T, statements []logged, wantUnknown bool) {
	t.Helper()
	entries, err := catalog.Tables(t.Context(), r.db)
	must(t, err)
	var names []change.TableName
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	tables, err := catalog.Load(t.Context(), r.db, names)
	must(t, err)
	schemas, err := catalog.SchemaCollations(t.Context(), r.db)
	must(t, err)

	var (
		text    string
		unknown []error
		named   []change.TableName
	)
	for _, s := range statements {
		text += fmt.Sprintln(s.sql)
		named = append(named, s.Tables...)
		for _, effect := range s.unknown {
			unknown = append(unknown, effect.Err)
			r.tables[effect.Name] = tables[effect.Name]
		}
	}
	if wantUnknown != (len(unknown) > 0) {
		t.Errorf("%swant a table to become unknown: %t; got %v", text, wantUnknown, unknown)
	}
	for name, want := range tables {
		// HiddenColumns may stay set. On MariaDB it may also be set needlessly.
		got, before := r.tables[name], r.checked[name]
		if got != nil && got.HiddenColumns && (r.server.MariaDB || before != nil && before.HiddenColumns) {
			want.HiddenColumns = true
		}
		if got != nil && admits(got.Uniques, want.Uniques) {
			want.Uniques = got.Uniques
		}
		if !cmp.Equal(before, want, cmpopts.IgnoreFields(change.ForeignKey{}, "Parent", "ParentColumns")) &&
			!slices.Contains(named, name) {
			t.Errorf("%schanged %s, but its Tables are %v", text, name, named)
		}
	}
	notInCatalog := cmpopts.IgnoreFields(change.ForeignKey{}, "Doubtful")
	diff := cmp.Diff(tables, r.tables, notInCatalog) + cmp.Diff(schemas, r.schemas)
	if diff != "" {
		t.Errorf("%s(-server +ddl):\n%s", text, diff)
	}
	r.tables, r.schemas, r.checked = tables, schemas, maps.Clone(tables)
}

// admits reports whether the server's unique indexes are among the outcomes
// that ours leave open.
func admits(ours, theirs []change.Unique) bool {
	if len(ours) == 0 {
		return len(theirs) == 0
	}
	u := ours[0]
	for i, other := range theirs {
		named := u.Name == other.Name || u.Unnamed && (u.Doubtful || strings.HasPrefix(other.Name, u.Name+"_"))
		if named && u.Hash == other.Hash && slices.Equal(u.Parts, other.Parts) &&
			admits(ours[1:], slices.Concat(theirs[:i], theirs[i+1:])) {
			return true
		}
	}
	return u.Doubtful && admits(ours[1:], theirs)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
