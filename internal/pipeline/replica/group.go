// Package replica spreads the pipelines over the freedoor processes that share one state database, and relays API
// calls between those processes. It has nothing to do with MySQL's replicas.
//
// The processes know each other only through the state database, so none needs an address or a certificate for the
// others. There is no leader: each reads the same facts, and computes the same assignment.
//
// Start reading at Group.Run. The balancer takes and gives up leases, and the relay carries the calls.
// The leases themselves are in package state, and package pipeline runs what this process holds.
package replica

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// heartbeatPeriod is how often a process shows that it is alive, and looks at the others.
	heartbeatPeriod = 250 * time.Millisecond
	// gracePeriod is how long the others have to reacquire their leases after
	// an outage, and to take a pipeline that is assigned to them.
	gracePeriod = 3 * time.Second
	// goneRetention is how long a process that is gone keeps its row and its messages.
	goneRetention = time.Minute
)

// Group is this process's membership among the others.
type Group struct {
	// Name is this process's: its host, its process id, and a random word in case that id is reused.
	Name string

	pipelines *pipeline.Set
	log       *slog.Logger
	// view is written by the balancer, and read by everybody.
	view     *atomic.Pointer[view]
	balancer *balancer
	relay    *relay
}

// Join enters the group, and takes the pipelines that are assigned to this process.
// acquired is called whenever the process has taken a pipeline.
func Join(
	ctx context.Context, store *state.Store, pipelines *pipeline.Set, acquired func(), log *slog.Logger,
) (*Group, error) {
	name := newProcessName()
	presence := store.Presence(name)
	if _, err := presence.Renew(ctx); err != nil {
		presence.Close()
		return nil, err
	}
	current := newViewPointer(&view{})
	leases := &leaseSet{presence: presence, pipelines: pipelines, acquired: acquired, log: log, held: leaseMap{}}
	g := &Group{
		Name:      name,
		pipelines: pipelines,
		log:       log,
		view:      current,
		balancer:  &balancer{processes: store.Processes, presence: presence, view: current, log: log, leases: leases},
		relay:     newRelay(name, store.Messages, current, log),
	}
	log.Info("joined", "process", name)
	g.Reloaded(ctx)
	return g, nil
}

var notInNames = regexp.MustCompile(`[^\w.-]+`)

func newProcessName() string {
	host, _ := os.Hostname() // The name is unique without it.
	host = notInNames.ReplaceAllString(host, "")
	return strings.ToLower(fmt.Sprintf("%.100s-%d-%.4s", host, os.Getpid(), rand.Text()))
}

// Alone returns a group for a process that has joined none. It answers questions, and must not be run.
func Alone() *Group {
	current := newViewPointer(&view{cluster: state.Cluster{Holders: map[string]string{}}})
	return &Group{view: current, relay: newRelay("", nil, current, nil)}
}

// Run keeps this process's share of the pipelines, and answers the other processes, until ctx ends.
func (g *Group) Run(ctx context.Context) {
	var all sync.WaitGroup
	defer all.Wait()
	all.Go(func() {
		fault.Supervise(ctx, g.log, "relay", func(ctx context.Context) { g.relay.receive(ctx, &all) })
	})
	// The heartbeat has its own goroutine, so that no slow statement or stream makes the process seem frozen.
	all.Go(func() { fault.Supervise(ctx, g.log, "presence", g.balancer.heartbeat) })
	wait.Every(ctx, heartbeatPeriod, func() {
		fault.Contain(g.log, "sharing pipelines", func() { g.balancer.tick(ctx) })
	})
}

// Leave gives up every pipeline. They must have ended.
func (g *Group) Leave() { g.balancer.close() }

// Reloaded tells the others that this process has just read its settings, and acts on those settings.
func (g *Group) Reloaded(ctx context.Context) { g.balancer.reload(ctx, g.describe) }

func (g *Group) describe() state.Process {
	self := state.Process{Name: g.Name, Pipelines: map[string]state.Digests{}}
	for _, p := range g.pipelines.All() {
		self.Pipelines[strings.ToLower(p.Name)] = digests(p.Configured())
	}
	return self
}

// Offer lets the other processes call a method. It must be called before Run.
func (g *Group) Offer(name string, method Method) { g.relay.methods[name] = method }

// Call runs a method in another process. It waits for the answer until that process is gone or ctx ends.
func (g *Group) Call(ctx context.Context, process, method string, request json.RawMessage) (json.RawMessage, error) {
	return g.relay.call(ctx, process, method, request)
}
