package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/state"
)

// catchUpTimeout is how long a pipeline may take to catch up before it is restarted.
const catchUpTimeout = 3 * time.Second

// TargetOpener returns a pipeline's target, as open.Target does. It does no I/O.
type TargetOpener func(config.Pipeline, sink.Host) *sink.Target

// Set is a process's pipelines. A stream that fails holds up no other.
type Set struct {
	store      *state.Store
	openTarget TargetOpener
	log        *slog.Logger
	// life ends every stream.
	life context.Context
	all  atomic.Pointer[[]*Pipeline]

	// changing is held for a reload, a pause, a resume or a change of holder. It guards the fields below.
	changing sync.Mutex
	// leases is by the pipeline's name in lower case.
	leases map[string]*state.Lease
	// feeds is by the target's Space.
	feeds map[string]*sink.Feeds
}

// NewSet returns an empty set. Its pipelines will run while they are held, until life ends.
func NewSet(life context.Context, store *state.Store, openTarget TargetOpener, log *slog.Logger) *Set {
	set := &Set{
		store:      store,
		openTarget: openTarget,
		log:        log,
		life:       life,
		leases:     map[string]*state.Lease{},
		feeds:      map[string]*sink.Feeds{},
	}
	set.all.Store(new([]*Pipeline))
	return set
}

// All returns the pipelines of this moment, in the configuration's order.
func (set *Set) All() []*Pipeline { return *set.all.Load() }

// Held returns those that this process runs. One that it gains is a new Pipeline, whose tallies begin at zero.
func (set *Set) Held() []*Pipeline {
	return slices.DeleteFunc(slices.Clone(set.All()), func(p *Pipeline) bool { return !p.Held() })
}

// Holds reports whether this process runs a pipeline.
func (set *Set) Holds(name string) bool {
	p, err := set.Find(name)
	return err == nil && p.Held()
}

// HeldOrChanged reports whether this process holds a pipeline, or a reload has changed its settings.
func (set *Set) HeldOrChanged(started config.Pipeline) bool {
	p, err := set.Find(started.Name)
	return err != nil || p.Held() || !p.Configured().Equal(started)
}

// Find returns a pipeline by name.
func (set *Set) Find(name string) (*Pipeline, error) {
	var names []string
	for _, p := range set.All() {
		if strings.EqualFold(p.Name, name) {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return nil, fmt.Errorf("there is no pipeline %.64q; there is %s", name, strings.Join(names, ", "))
}

// Apply makes these the pipelines, and leaves alone those that are running with the same settings.
// After an error nothing has changed.
func (set *Set) Apply(ctx context.Context, configs []config.Pipeline) error {
	set.changing.Lock()
	defer set.changing.Unlock()
	unchanged := func(p *Pipeline) bool { return slices.ContainsFunc(configs, p.Configured().Equal) }
	ending := slices.DeleteFunc(slices.Clone(set.All()), unchanged)
	catchUp(ctx, ending)
	orders, err := set.standingOrders(ctx)
	if err != nil {
		return err
	}
	set.restart(ending, configs, orders)
	return nil
}

// Hold starts a lease's pipeline. After an error nothing has changed.
func (set *Set) Hold(ctx context.Context, lease *state.Lease) error {
	set.changing.Lock()
	defer set.changing.Unlock()
	p, err := set.Find(lease.Pipeline)
	if err != nil {
		return err
	}
	orders, err := set.standingOrders(ctx)
	if err != nil {
		return err
	}
	set.leases[strings.ToLower(p.Name)] = lease
	set.restart([]*Pipeline{p}, set.configs(), orders)
	return nil
}

// Drop undoes Hold, and returns when the pipeline has ended.
func (set *Set) Drop(lease *state.Lease) {
	set.changing.Lock()
	defer set.changing.Unlock()
	delete(set.leases, strings.ToLower(lease.Pipeline))
	if p, err := set.Find(lease.Pipeline); err == nil {
		set.restart([]*Pipeline{p}, set.configs(), standingOrders{journals: journalsOf(p)})
	}
}

// Close ends every pipeline.
func (set *Set) Close() {
	set.changing.Lock()
	defer set.changing.Unlock()
	for _, p := range set.All() {
		p.stop()
	}
}

func (set *Set) configs() (configs []config.Pipeline) {
	for _, p := range set.All() {
		configs = append(configs, p.Configured())
	}
	return configs
}

// standingOrders is what users have ordered of pipelines, and holds across restarts.
type standingOrders struct {
	paused []string
	// journals are those of the cutovers.
	journals map[string]string
}

func (set *Set) standingOrders(ctx context.Context) (orders standingOrders, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	orders.paused, err = set.store.Pipelines.Paused(ctx)
	if err == nil {
		orders.journals, err = set.store.Cutovers.All(ctx)
	}
	if err != nil {
		const format = "the state database cannot say which pipelines are paused: %w. Cure: try again when that is up"
		return orders, fmt.Errorf(format, err)
	}
	return orders, nil
}

// restart stops some pipelines, and makes one for each of configs that then has none.
func (set *Set) restart(ending []*Pipeline, configs []config.Pipeline, orders standingOrders) {
	paused := orders.paused
	// All end before any starts, since a table may have gone from one to another.
	for _, p := range ending {
		// A dump that is being loaded may have erased the record of the pause.
		if errors.Is(p.Halted(), job.ErrPipelinePaused) {
			paused = append(paused, p.Name)
		}
		p.stop()
	}
	var all, starting []*Pipeline
	for _, c := range configs {
		p, _ := set.Find(c.Name)
		if p == nil || slices.Contains(ending, p) {
			p = newPipeline(set, c, orders.journals, p)
			starting = append(starting, p)
			if p.Halted() == nil && containsName(paused, c.Name) {
				haltStreams(p, pausedError(p))
			}
		}
		all = append(all, p)
	}
	set.all.Store(&all)
	for _, p := range starting {
		p.start(set.life)
	}
}

// feedsOf returns the record that all pipelines into a target share.
func (set *Set) feedsOf(c config.Target, target *sink.Target) *sink.Feeds {
	// Messages are never repaired, so no pipeline can take another's rows for extra.
	if c.TakesMessages() {
		return &sink.Feeds{}
	}
	if set.feeds[c.Space()] == nil {
		set.feeds[c.Space()] = &sink.Feeds{Place: target.Place}
	}
	return set.feeds[c.Space()]
}

// catchUp flushes streams before a reload restarts them. Requests that were made under the old settings are then
// read under those. The new settings also never meet old changes to a table that they add, which they might be
// unable to decode.
func catchUp(ctx context.Context, pipelines []*Pipeline) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	var flushes sync.WaitGroup
	for _, p := range pipelines {
		for _, s := range p.streams {
			if s.Status().State == Retrying {
				continue
			}
			// A stream that cannot catch up in time is restarted from where it is.
			flush := func() { _ = s.flush(ctx, time.Time{}) }
			flushes.Go(func() { fault.Contain(s.log, "flush", flush) })
		}
	}
	flushes.Wait()
}

// containsName compares as the names of pipelines do, ignoring case.
func containsName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
