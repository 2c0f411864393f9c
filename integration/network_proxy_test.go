package integration

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
)

// network is a toxiproxy between freedoor and one server. The test's own connections go round it.
type network struct {
	t      testing.TB
	server *server
	proxy  *toxiproxy.Proxy

	// Each direction of a connection has a number. Those up to held carry nothing, not even their end.
	opened, held atomic.Int64
	// Nothing is carried once carried, in bytes, has reached limit.
	carried, limit atomic.Int64
	delay          atomic.Int64
	// All connections share a pace, in nanoseconds a byte. nextFree is when the next byte may go.
	pace     atomic.Int64
	paceMu   sync.Mutex
	nextFree time.Time
}

// valve is the only toxic, and stays in place. Taking one of toxiproxy's own off
// a connection that is blocked drops bytes from its middle, which TCP never does.
type valve struct{ *network }

func init() { toxics.Register("valve", new(valve)) }

func (v *valve) Pipe(stub *toxics.ToxicStub) {
	defer stub.Close()
	for number := v.opened.Add(1); ; {
		chunk := <-stub.Input
		for number <= v.held.Load() || v.stalled() {
			throttle(5 * time.Millisecond)
		}
		if chunk == nil {
			return
		}
		throttle(time.Duration(v.delay.Load()) + v.book(len(chunk.Data)))
		v.carried.Add(int64(len(chunk.Data)))
		stub.Output <- chunk
	}
}

func networkTo(t testing.TB, s *server) *network {
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	n := &network{t: t, server: s, proxy: toxiproxy.NewProxy(api, s.Addr(), freeAddress(t), s.Addr())}
	for _, direction := range []string{"upstream", "downstream"} {
		toxic, err := n.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": "valve", "stream": %q}`, direction)))
		if err != nil {
			t.Fatal(err)
		}
		toxic.Toxic.(*valve).network = n
	}
	n.heal()
	t.Cleanup(func() {
		n.cut()
		n.release()
	})
	return n
}

func (n *network) url() string {
	return strings.TrimSuffix(n.server.URL(), n.server.Addr()) + n.proxy.Listen
}

// cut closes every connection, and refuses new ones.
func (n *network) cut() { n.proxy.Stop() }

// stall silences every connection, new ones too.
func (n *network) stall() { n.stallAfter(0) }

func (n *network) stallAfter(bytes int) { n.limit.Store(n.carried.Load() + int64(bytes)) }

func (n *network) stalled() bool { return n.carried.Load() >= n.limit.Load() }

// strand silences the connections so far and lets new ones work, as a firewall that has lost its state does.
func (n *network) strand() {
	n.held.Store(n.opened.Load())
	n.limit.Store(math.MaxInt64)
}

// slow delays each piece of up to 32 KiB.
func (n *network) slow(delay time.Duration) { n.delay.Store(int64(delay)) }

// narrow limits what all connections carry together.
func (n *network) narrow(bytesPerSecond int64) { n.pace.Store(int64(time.Second) / bytesPerSecond) }

// book returns how long some bytes must wait for their turn.
func (n *network) book(bytes int) time.Duration {
	n.paceMu.Lock()
	defer n.paceMu.Unlock()
	wait := max(time.Until(n.nextFree), 0)
	n.nextFree = time.Now().Add(wait + time.Duration(int64(bytes)*n.pace.Load()))
	return wait
}

func (n *network) release() {
	n.held.Store(0)
	n.limit.Store(math.MaxInt64)
	n.slow(0)
}

// heal ends every fault. What was held back is delivered.
func (n *network) heal() {
	n.t.Helper()
	n.release()
	eventually(n.t, "the proxy has its port", func() bool { return n.proxy.Enabled || n.proxy.Start() == nil })
}

// followOver is follow for servers that are given by URL.
func followOver(t testing.TB, source, target, tables string) *service {
	t.Helper()
	return withURLs(t, source, target, "--tables", tables).start()
}
