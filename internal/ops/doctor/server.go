package doctor

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/source/binlog"
)

// server is a server that answered. The checks of a nil server do nothing.
type server struct {
	out       reporter
	db        *sqlx.DB
	address   string
	variables mysqlconn.Server
	// account is the user as GRANT spells it.
	account string
	// filter says which schemas a source logs. It is set by checkBinlog.
	filter binlog.Filter
	// onSchemas has the answers of hasOnSchema.
	onSchemas map[schemaPrivilege]bool
}

// connect returns nil, and reports why, if the server does not answer.
func connect(ctx context.Context, out reporter, at endpoint.Endpoint) *server {
	s := &server{out: out, address: at.Addr, db: mysqlconn.Open(at, 2), onSchemas: map[schemaPrivilege]bool{}}
	if s.out.failed(s.describe(ctx)) {
		s.close()
		return nil
	}
	s.out.add(OK, "", "%s is version %s%s", at, s.variables["version"], s.encryption(ctx))
	return s
}

// connectToWrite is connect for a target or the state database. It also returns nil for a server that is too old.
func connectToWrite(ctx context.Context, out reporter, at endpoint.Endpoint) *server {
	s := connect(ctx, out, at)
	if s != nil && out.failed(s.variables.CheckHoldsData(at.Addr)) {
		s.close()
		return nil
	}
	return s
}

func (s *server) describe(ctx context.Context) (err error) {
	s.variables, err = mysqlconn.Describe(ctx, s.db)
	if err != nil {
		return err
	}
	s.account, err = mysqlconn.Account(ctx, s.db)
	return err
}

func (s *server) close() {
	if s != nil {
		_ = s.db.Close()
	}
}

// hasFollowed reports whether the state database has seen a stream follow its source, under its present or
// earlier name.
func (s *server) hasFollowed(ctx context.Context, p config.Pipeline, from config.Source) (known bool) {
	if s == nil {
		return false
	}
	const query = "SELECT EXISTS (SELECT 1 FROM retl.retl_table_history" +
		" WHERE pipeline IN (?, ?) AND source IN (?, ?))"
	err := s.db.GetContext(ctx, &known, query, p.Name, p.RenamedFrom, from.Name, from.RenamedFrom)
	// Before the first start the table does not exist, so the server refuses the query.
	if !mysqlconn.Refused(err) {
		s.out.failed(err)
	}
	return known
}
