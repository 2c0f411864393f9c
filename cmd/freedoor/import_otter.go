package main

import (
	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/fromotter"
)

func importOtterCommand() *cobra.Command {
	var options fromotter.Options
	var to importOutput
	cmd := &cobra.Command{
		Use:   "otter URL",
		Short: "Turn an Otter manager's database and saved positions into a freedoor.yaml, and list what is not carried over",
		Long: "URL is the MySQL server of the manager's database, and may end in its name if that is not otter. It is only read.\n" +
			"Cursors are read from ZooKeeper. To place one exactly, the source is asked for one binlog event, with Otter's account.",
		Example: "  freedoor import otter mysql://reader:password@manager-db:3306/otter\n" +
			"  freedoor import otter mysql://reader:password@manager-db --channel orders --offline -o -",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := fromotter.Import(cmd.Context(), args[0], options)
			if err != nil {
				return err
			}
			return to.deliver(cmd, result)
		},
	}
	to.addFlags(cmd)
	cmd.Flags().StringArrayVar(&options.Channels, "channel", nil, "import only the channel of this name or id; may be repeated")
	cmd.Flags().BoolVar(&options.Offline, "offline", false, "connect to the manager's database alone: neither to ZooKeeper nor to a source")
	return cmd
}
