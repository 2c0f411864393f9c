package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/httpapi"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job/runner"
	"github.com/freedoor/freedoor/internal/job/schedule"
	"github.com/freedoor/freedoor/internal/ops/cutover"
	"github.com/freedoor/freedoor/internal/ops/doctor"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/replica"
	"github.com/freedoor/freedoor/internal/pipeline/roster"
	"github.com/freedoor/freedoor/internal/sink/open"
	"github.com/freedoor/freedoor/internal/state"
)

func runCommand() *cobra.Command {
	var s settings
	var l logs
	var backfill bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Follow the sources, serve the free door, and answer the REST API",
		Example: "  export FREEDOOR_SOURCE=mysql://sync:secret@db:3306 " +
			"FREEDOOR_TARGET=mysql://sync:secret@copy:3306\n" +
			"  freedoor run --tables 'shop.*'\n" +
			"  freedoor run -c freedoor.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			// SIGHUP is caught from the start, since it would otherwise end the process.
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			cfg, err := l.load(cmd, &s)
			if err != nil {
				return l.end(err)
			}
			go tuneCollector(cmd.Context())
			p := process{file: s.file, backfill: backfill, hangups: hangups, logs: &l}
			err = p.run(cmd.Context(), cfg)
			if cmd.Context().Err() != nil {
				return nil //nolint:nilerr // a signal asked for the end
			}
			return l.end(err)
		},
	}
	s.bind(cmd)
	l.bind(cmd)
	cmd.Flags().BoolVar(&backfill, "backfill", false,
		"copy the rows that exist already; once, however often run is started so")
	return cmd
}

// process is what run needs beside its configuration.
type process struct {
	// file is empty in the flag form.
	file     string
	backfill bool
	hangups  <-chan os.Signal
	logs     *logs
}

func (p process) run(ctx context.Context, cfg *config.Config) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf(
			"cannot serve the REST API: %w. Cure: end what uses that address, or choose another with listen", err)
	}
	defer listener.Close()

	// Once the settings have worked, a failure may be one server's outage, which
	// must not keep the other streams down. Each stream reports its own.
	report := doctor.Examine(ctx, cfg)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	p.logs.findings(ctx, report)
	if report.Has(doctor.Failure) && !report.Resumes {
		return errors.New("not started, because of the failures above")
	}
	store, err := state.Open(ctx, cfg.State)
	if err != nil {
		return err
	}
	defer store.Close()
	admission := roster.Admission{Store: store, Undecided: cfg.Pipelines}
	if err := admission.Check(ctx); err != nil {
		return fmt.Errorf("not started: %w", err)
	}

	log := p.logs.logger()
	defer log.Info("ended")
	group, ctx := fault.NewGroup(ctx)
	pipelines := pipeline.NewSet(ctx, store, open.Target, log)
	if err := pipelines.Apply(ctx, cfg.Pipelines); err != nil {
		return err
	}
	jobs := runner.New(pipelines.ForJobs(), runner.StoreOf(store), log)
	replicas, err := replica.Join(ctx, store, pipelines, jobs.Wake, log)
	if err != nil {
		return err
	}
	defer replicas.Leave()
	defer pipelines.Close()
	schedules := &schedule.Scheduler{Store: store, Holds: pipelines.Holds, Wake: jobs.Wake, Log: log}
	schedules.Replace(cfg.Schedules)
	monitor := newMonitor(cfg, pipelines, replicas, store, log)
	cutovers := cutover.New(ctx, pipelines, func() config.Alerts { return monitor.config.Load().Alerts }, log)
	file := &reloader{
		file:      p.file,
		pipelines: pipelines,
		replicas:  replicas,
		jobs:      jobs,
		schedules: schedules,
		monitor:   monitor,
		log:       log,
		current:   cfg,
	}
	api := httpapi.Service{
		Pipelines:      pipelines,
		Store:          store,
		Replicas:       replicas,
		Jobs:           jobs,
		Schedules:      schedules,
		Cutovers:       cutovers,
		Reload:         file.reload,
		Metrics:        monitor.metrics,
		Token:          cfg.Token,
		ReadToken:      cfg.ReadToken,
		AuditRetention: cfg.AuditRetention,
		Log:            log,
	}.Handler()
	supervise := func(name string, task func(context.Context)) {
		group.Go(func() error {
			fault.Supervise(ctx, log, name, task)
			return nil
		})
	}
	supervise("replicas", replicas.Run)
	supervise("reload", func(ctx context.Context) { file.listen(ctx, p.hangups) })
	supervise("jobs", jobs.Run)
	supervise("expire rejects", func(ctx context.Context) { jobs.ExpireRejects(ctx, cfg.RejectRetention) })
	supervise("cutovers", cutovers.Run)
	supervise("schedules", schedules.Run)
	supervise("alerts", monitor.alerts.Run)
	group.Go(func() error { return admission.Watch(ctx, pipelines.HeldOrChanged) })
	if p.backfill {
		supervise("first backfill", jobs.BackfillOnce)
	}
	group.Go(func() error {
		listener, address := httpapi.Secure(listener, cfg.TLS, log)
		log.Info("serving the REST API and the console", "address", address)
		return serve(ctx, listener, log, api)
	})
	return group.Wait()
}

// serve answers until ctx ends, which also ends the requests under way.
func serve(ctx context.Context, listener net.Listener, log *slog.Logger, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		return server.Shutdown(grace)
	}
}
