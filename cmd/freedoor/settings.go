package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/config"
)

const tokenVariable = "FREEDOOR_TOKEN"

// settings are the flags that run and doctor share.
type settings struct {
	file  string
	flags config.Flags
	// overrides are those of the fileFlags that the command reads itself, and takes beside a file.
	overrides []string
}

func (s *settings) bind(cmd *cobra.Command) {
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&s.flags.Source, "source", "",
		"the server to follow, as mysql://user:password@host:3306, or $FREEDOOR_SOURCE")
	f.StringVar(&s.flags.Target, "target", "", "the server to write to, or $FREEDOOR_TARGET")
	f.StringArrayVar(&s.flags.Tables, "tables", nil, "the tables to copy, such as 'shop.*'; may be repeated")
	f.StringArrayVar(&s.flags.Except, "except", nil, "tables to leave out; may be repeated")
	f.StringVar(&s.flags.Name, "name", "",
		"the pipeline's name; each on one target needs its own (default \"default\")")
	f.StringVar(&s.flags.RenamedFrom, "renamed-from", "",
		"the pipeline's earlier name, whose position and jobs it takes over")
	f.StringVar(&s.flags.ReadOnly, "read-only", "",
		"write nothing to the source; --read-only=false lets a source that is a replica be written to")
	f.Lookup("read-only").NoOptDefVal = "true"
	f.StringVar(&s.flags.Into, "into", "", "the target's name for a table, such as 'copy.{table}' (default: the same)")
	f.StringVar(&s.flags.KeyOrder, "key-order", "",
		"the order of a key's parts in PK_DATA: index (default), or column as in Otter")
	f.StringVar(&s.flags.DDL, "ddl", "", "what a schema change does to the target: apply (default), stop or ignore")
	f.StringVar(&s.flags.OnError, "on-error", "",
		"for a change that cannot be applied: stop (default), reject it and go on, or isolate its table")
	f.StringVar(&s.flags.MaxDeletes, "max-deletes", "",
		"the most rows that a resync may delete, or unlimited (default 1000)")
	f.StringVar(&s.flags.TrashRetention, "trash-retention", "",
		"how long dropped and truncated rows are kept; 0 for none (default 72h)")
	f.StringVar(&s.flags.MaxWorkers, "max-workers", "",
		"the most large look-ups at once; freedoor finds the best number up to it (default 16)")
	f.StringVar(&s.flags.SpotChecks, "spot-checks", "",
		"compare a sample of the written rows with the source; --spot-checks=false does not (default true)")
	f.Lookup("spot-checks").NoOptDefVal = "true"
	f.StringArrayVar(&s.flags.Allow, "allow", nil,
		"losses to accept: rounding, triggers or key_collation; may be repeated")
	f.StringVar(&s.flags.Follow, "follow", "", "--follow=false copies no live changes, since something else does")
	f.Lookup("follow").NoOptDefVal = "true"
	f.StringVar(&s.flags.LagWait, "lag-wait", "", "with --follow=false, how long to wait for that tool (default 1m)")
	f.StringVar(&s.flags.AssumeLag, "assume-lag", "",
		"with --follow=false, your word that the tool is never further behind (default: it must be shown)")
	f.StringVar(&s.flags.IgnoreReplicas, "ignore-replicas", "",
		"with --follow=false, mend a replica though that will not reach its own replicas")
	f.Lookup("ignore-replicas").NoOptDefVal = "true"
	f.StringVar(&s.flags.Start, "start", "",
		"where a first start begins: file:position, a GTID set or a time (default: now)")
	f.StringVar(&s.flags.State, "state", "",
		"the server for freedoor's own tables, or $FREEDOOR_STATE (default: the target)")
	f.StringVar(&s.flags.Listen, "listen", "", "the address of the REST API (default "+config.DefaultListen+")")
	f.StringVar(&s.flags.TLSCert, "tls-cert", "",
		"the PEM file of a certificate, to serve the API and the console over HTTPS")
	f.StringVar(&s.flags.TLSKey, "tls-key", "", "the PEM file of that certificate's key")
	f.StringVar(&s.flags.AuditRetention, "audit-retention", "", "how long the audit log keeps an entry (default 365d)")
	f.StringVar(&s.flags.RejectRetention, "reject-retention", "", "how long a reject is kept (default 90d)")
	f.StringVarP(&s.file, "config", "c", "", "a freedoor.yaml, in place of the flags above")
	cmd.Args = noStrayWords
}

// noStrayWords does not quote the word back, since it may be half of a URL.
func noStrayWords(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return errors.New("an argument belongs to no flag: " +
			"quote patterns and URLs, and repeat --tables for each pattern")
	}
	return nil
}

// fileFlags are the flags for settings that a configuration file has too.
var fileFlags = []string{
	"source", "target", "tables", "except", "name", "renamed-from", "read-only", "into", "key-order", "ddl", "on-error",
	"max-deletes", "trash-retention", "allow", "start", "state", "listen", "tls-cert", "tls-key", "audit-retention",
	"reject-retention", "spot-checks", "follow", "lag-wait", "assume-lag", "ignore-replicas", "max-workers",
}

func (s *settings) load(cmd *cobra.Command) (*config.Config, error) {
	if s.file == "" {
		s.flags.Token = os.Getenv(tokenVariable)
		return config.FromFlags(s.flags)
	}
	for _, name := range fileFlags {
		if cmd.Flags().Changed(name) && !slices.Contains(s.overrides, name) {
			return nil, fmt.Errorf("--%s cannot be combined with --config: put it in the file", name)
		}
	}
	return config.Load(s.file)
}
