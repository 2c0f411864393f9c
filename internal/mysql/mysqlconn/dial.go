package mysqlconn

import (
	"bufio"
	"context"
	"net"
	"syscall"
)

// dialBuffered is for connections that read many rows. The driver itself asks the system for 4 KiB at a time.
func dialBuffered(ctx context.Context, network, address string) (net.Conn, error) {
	const bufferBytes = 64 << 10
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return bufferedConn{socket: conn.(socket), reader: bufio.NewReaderSize(conn, bufferBytes)}, nil
}

// socket is a TCP or Unix connection. The driver needs its descriptor to notice that a server has closed it.
type socket interface {
	net.Conn
	syscall.Conn
}

type bufferedConn struct {
	socket
	reader *bufio.Reader
}

func (c bufferedConn) Read(into []byte) (int, error) { return c.reader.Read(into) }
