package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/ops/client"
)

// flagChoices are by a flag's name, or by its command's and its own where the name has several meanings.
var flagChoices = map[string][]string{
	"ddl":        {"apply", "stop", "ignore"},
	"on-error":   {"stop", "reject", "isolate"},
	"key-order":  {"index", "column"},
	"log-format": {"text", "json"},
	"method":     {"auto", "buffer", "range"},
	"type":       {"I", "U", "D"},
	"jobs state": {"queued", "running", "paused", "done", "failed", "cancelled"},
}

var flagFiles = map[string][]string{
	"config":   {"yaml", "yml"},
	"keys":     nil,
	"report":   {"json", "csv", "html"},
	"tls-cert": nil,
	"tls-key":  nil,
}

// addCompletions teaches the shell the values of a command and of those below it.
func addCompletions(cmd *cobra.Command) {
	cmd.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	// Each of these refuses only a flag that the command does not have.
	for name, choices := range flagChoices {
		complete := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
		_ = cmd.RegisterFlagCompletionFunc(strings.TrimPrefix(name, cmd.Name()+" "), complete)
	}
	for name, extensions := range flagFiles {
		directive := cobra.ShellCompDirectiveFilterFileExt
		if extensions == nil {
			directive = cobra.ShellCompDirectiveDefault
		}
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(extensions, directive))
	}
	if cmd.Flags().Lookup("server") != nil {
		_ = cmd.RegisterFlagCompletionFunc("pipeline", fromServer(pipelineNames))
		_ = cmd.RegisterFlagCompletionFunc("source", fromServer(sourceNames))
	}
	_, takes, _ := strings.Cut(cmd.Use, " ")
	switch {
	case takes == "ID" || takes == "[ID]":
		cmd.ValidArgsFunction = firstArgument(fromServer(jobIDs))
	case takes == "PATTERN...":
		cmd.ValidArgsFunction = fromServer(tableNames)
	case strings.HasPrefix(takes, "TABLE"):
		cmd.ValidArgsFunction = firstArgument(fromServer(tableNames))
	case strings.HasSuffix(cmd.CommandPath(), " schedules run"):
		cmd.ValidArgsFunction = firstArgument(fromServer(scheduleNames))
	case strings.HasSuffix(takes, "[HOOK...]"):
		cmd.ValidArgsFunction = completeHooks
	}
	for _, below := range cmd.Commands() {
		addCompletions(below)
	}
}

// firstArgument is for a command that takes one argument.
func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// plainWord needs no quoting, in a shell or in a pattern. A description may follow it.
var plainWord = regexp.MustCompile(`^[\pL\pN_.-]+(\t[a-z, ]+)?$`)

// fromServer asks the running freedoor. If that does not answer soon, there is nothing to offer.
func fromServer(ask func(context.Context, *remote) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		var r remote
		r.bind(&cobra.Command{})
		r.api.Server = cmd.Flag("server").Value.String()
		r.pipeline = cmd.Flag("pipeline").Value.String()
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		unwanted := func(word string) bool { return !plainWord.MatchString(word) || !strings.HasPrefix(word, typed) }
		words := slices.DeleteFunc(ask(ctx, &r), unwanted)
		slices.Sort(words)
		return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
	}
}

// listed returns a word for each item of a list.
func listed[T any](ctx context.Context, r *remote, path string, word func(T) string) (words []string) {
	list, _ := client.Get[client.List[T]](ctx, r.api, path)
	for _, item := range list.Items {
		words = append(words, word(item))
	}
	return words
}

type named struct{ Name string }

func pipelineNames(ctx context.Context, r *remote) []string {
	return listed(ctx, r, "/v1/pipelines", func(p named) string { return p.Name })
}

func scheduleNames(ctx context.Context, r *remote) []string {
	return listed(ctx, r, "/v1/schedules?runs=0", func(s named) string { return s.Name })
}

func jobIDs(ctx context.Context, r *remote) []string {
	return listed(ctx, r, "/v1/jobs?limit=20", func(j job.Job) string {
		return number(j.ID) + "\t" + kindOf(j) + ", " + string(j.State)
	})
}

func sourceNames(ctx context.Context, r *remote) (names []string) {
	all, _ := r.pipelines(ctx)
	for _, p := range all.Items {
		for _, s := range p.Sources {
			names = append(names, s.Name)
		}
	}
	return names
}

func tableNames(ctx context.Context, r *remote) (names []string) {
	all, _ := r.pipelines(ctx)
	for _, p := range all.Items {
		tableName := func(t struct{ Table string }) string { return t.Table }
		names = append(names, listed(ctx, r, pipelinePath(p.Name)+"/tables", tableName)...)
	}
	return names
}

func completeHooks(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	cfg, err := config.Load(cmd.Flag("config").Value.String())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return hookNames(cfg.Alerts.Hooks), cobra.ShellCompDirectiveNoFileComp
}
