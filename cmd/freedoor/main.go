// Freedoor keeps copies of MySQL tables right.
//
// This package has only flags, output and wiring. Start with process.run in run.go, which starts every part of a
// running process. The commands compare, doctor, import, alerts and schema work alone. The others call the REST API
// of a running process, through the flags in remote.go.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // for zones by name in a container that has none

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor"
)

// The exit codes beside 0.
const exitDifferences, exitError = 1, 2

func main() {
	hidePasswords()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		if !errors.Is(err, errLogged) {
			fmt.Fprintln(os.Stderr, "freedoor:", printableLines(err.Error()))
		}
		if errors.Is(err, errDifferences) || errors.Is(err, errBadKeys) || errors.Is(err, errNotReady) {
			os.Exit(exitDifferences)
		}
		os.Exit(exitError)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "freedoor",
		Short:         "Keep copies of MySQL tables right",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), doctorCommand(), schemaCommand(), importCommand(), alertsCommand(), versionCommand())
	root.AddCommand(compareCommand())
	root.AddCommand(statusCommand(), waitCommand(), processesCommand(), auditCommand(), reloadCommand())
	root.AddCommand(pauseCommand(), resumeCommand(), skipCommand(), positionCommand(), rejectsCommand())
	root.AddCommand(backfillCommand(), requestCommand(), verifyCommand(), recoverCommand())
	root.AddCommand(jobsCommand(), schedulesCommand(), shardsCommand(), trashCommand(), cutoverCommand())
	addCompletions(root)
	return root
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the SQL that creates the retl schema",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), freedoor.Schema)
			return err
		},
	}
}
