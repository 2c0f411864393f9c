package main

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/pipeline"
)

func shardsCommand() *cobra.Command {
	var r remote
	cmd := &cobra.Command{
		Use:   "shards",
		Short: "List the removed shards that still have rows on the target",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := r.onePipeline(cmd.Context())
			if err != nil {
				return err
			}
			heading := []string{"SHARD", "TABLE", "ROWS"}
			return printList(cmd, &r, path+"/shards", "no removed shard has rows", heading, shardRow)
		},
	}
	r.bind(cmd)
	cmd.AddCommand(purgeShardsCommand())
	return cmd
}

// purgedShards is the API's answer.
type purgedShards struct {
	Items []pipeline.RemovedShard `json:"items"`
}

func purgeShardsCommand() *cobra.Command {
	var r remote
	cmd := &cobra.Command{
		Use:     "purge SHARD",
		Short:   "Delete the rows of a removed shard, or of all shards of a removed source",
		Example: "  freedoor shards purge shard-b:shop_2.orders\n  freedoor shards purge shard-b",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := r.onePipeline(cmd.Context())
			if err != nil {
				return err
			}
			body := pipeline.Purging{Shard: args[0]}
			return sendAndPrint(cmd, &r, http.MethodPost, path+"/shards/purge", body, formatPurged)
		},
	}
	r.bind(cmd)
	return cmd
}

func shardRow(s pipeline.RemovedShard) []string {
	return []string{s.Shard, s.Table, number(s.Rows)}
}

func formatPurged(purged purgedShards) string {
	var lines []string
	for _, s := range purged.Items {
		rows := fault.Count(s.Rows, "row", "rows")
		lines = append(lines, fmt.Sprintf("deleted %s of %s from %s", rows, s.Shard, s.Table))
	}
	return strings.Join(lines, "\n")
}
