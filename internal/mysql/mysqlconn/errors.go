package mysqlconn

import (
	"crypto/tls"
	"errors"
	"fmt"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"github.com/freedoor/freedoor/internal/fault"
)

// Number returns the server's error number, or 0 if err did not come from a server.
func Number(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	if e, ok := errors.AsType[*gomysql.MyError](err); ok {
		return e.Code
	}
	return 0
}

// Contended reports whether a statement lost a race for locks.
func Contended(err error) bool {
	number := Number(err)
	return number == gomysql.ER_LOCK_DEADLOCK || number == gomysql.ER_LOCK_WAIT_TIMEOUT
}

// Denied reports whether the user lacks a grant.
func Denied(err error) bool {
	switch Number(err) {
	case gomysql.ER_ACCESS_DENIED_ERROR, gomysql.ER_DBACCESS_DENIED_ERROR, gomysql.ER_TABLEACCESS_DENIED_ERROR,
		gomysql.ER_COLUMNACCESS_DENIED_ERROR, gomysql.ER_SPECIFIC_ACCESS_DENIED_ERROR:
		return true
	}
	return false
}

// Explain makes a fault of a refusal, with the given cure unless a grant is
// missing. It leaves other errors as they are.
func Explain(err error, cure fault.Phrase, args ...any) error {
	switch {
	case fault.Is(err) || !Refused(err):
		return err
	case Denied(err):
		return fault.AccessDenied.Wrap(err).Cure("run `freedoor doctor`, which prints the missing GRANT")
	default:
		return fault.StatementRefused.Wrap(err).Cure(cure, args...)
	}
}

func explainConnect(err error, cfg *mysql.Config) error {
	const secureTransportRequired = 3159
	cause := fault.Errorf("cannot connect to %s as %s: %w", cfg.Addr, cfg.User, err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return fault.TLSFailed.Wrap(cause).
			Cure("set tls.ca to the certificate that signed the server's, and tls.server_name to a name in it")
	case errors.Is(err, mysql.ErrNoTLS):
		return fault.TLSFailed.Wrap(cause).Cure("switch TLS on at the server, or take it out of freedoor's settings")
	case Number(err) == secureTransportRequired:
		return fault.TLSFailed.Wrap(cause).
			Cure("take tls=false out of its URL, or connect to a port on which the server offers TLS")
	case errors.Is(err, mysql.ErrOldPassword), Number(err) == gomysql.ER_SERVER_IS_IN_SECURE_AUTH_MODE:
		return fault.LoginRefused.
			Cause("the password of %s on %s is stored in the unsafe form of MySQL 4.0", cfg.User, cfg.Addr).
			Cure("set it again, which changes no other account: " +
				"SET SESSION old_passwords = 0; SET PASSWORD FOR 'user'@'host' = PASSWORD('…');")
	case OverLimit(err):
		return fmt.Errorf("%w. Cure: allow more connections there, "+
			"with ALTER USER … WITH MAX_USER_CONNECTIONS, max_user_connections or max_connections", cause)
	case Refused(err):
		return fault.LoginRefused.Wrap(cause).
			Cure("check the user and password in the URL, that the user may connect from this host, " +
				"and whether it requires TLS")
	default:
		return fmt.Errorf("%w. Cure: start the server, or correct the host and port in its URL", cause)
	}
}
