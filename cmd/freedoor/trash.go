package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink/trash"
)

func trashCommand() *cobra.Command {
	var r remote
	var p paging
	cmd := &cobra.Command{
		Use:   "trash",
		Short: "List the dropped and truncated rows that the target still keeps, newest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := r.onePipeline(cmd.Context())
			if err != nil {
				return err
			}
			heading := []string{"ID", "TABLE", "ROWS", "REMOVED", "EXPIRES", "KEPT IN", "CAUSE"}
			path += "/trash" + p.query(map[string]string{})
			return printList(cmd, &r, path, "the trash is empty", heading, trashRow)
		},
	}
	r.bind(cmd)
	p.bind(cmd)
	cmd.AddCommand(trashRestoreCommand(), trashPurgeCommand())
	return cmd
}

func trashRow(e trash.Entry) []string {
	rows := number(e.Rows)
	if e.Estimated {
		rows = "about " + rows
	}
	removed, expires := e.RemovedAt.Local().Format(time.DateTime), e.ExpiresAt.Local().Format(time.DateTime)
	return []string{number(e.ID), e.Table, rows, removed, expires, e.KeptIn, e.Cause}
}

func trashRestoreCommand() *cobra.Command {
	var r remote
	var body struct {
		Into string `json:"into,omitempty"`
	}
	cmd := &cobra.Command{
		Use:   "restore ID",
		Short: "Copy an entry's rows back into their table on the target, but over no row that is there",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ids, err := trashIDs(args)
			if err != nil {
				return err
			}
			path, err := r.onePipeline(cmd.Context())
			if err != nil {
				return err
			}
			path += fmt.Sprintf("/trash/%d/restore", ids[0])
			return sendAndPrint(cmd, &r, http.MethodPost, path, body, formatRestored)
		},
	}
	cmd.Flags().StringVar(&body.Into, "into", "",
		"another table on the target, as schema.table; it is created if it is missing")
	r.bind(cmd)
	return cmd
}

func formatRestored(r trash.Restored) string {
	text := fmt.Sprintf("%s restored into %s on the target", fault.Count(r.Restored, "row", "rows"), r.Table)
	if r.Left > 0 {
		text += fmt.Sprintf(
			"\n%d left in the trash: the table has their key or a unique value already, or does not admit them", r.Left)
	}
	return strings.TrimSpace(text + "\n" + r.Note)
}

func trashPurgeCommand() *cobra.Command {
	var r remote
	var body struct {
		IDs []int64 `json:"ids,omitempty"`
		All bool    `json:"all,omitempty"`
	}
	cmd := &cobra.Command{
		Use:   "purge ID... | --all",
		Short: "Delete entries of the trash for good",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			body.IDs, err = trashIDs(args)
			if err != nil {
				return err
			}
			path, err := r.onePipeline(cmd.Context())
			if err != nil {
				return err
			}
			return sendAndPrint(cmd, &r, http.MethodPost, path+"/trash/purge", body, func(p trash.Purged) string {
				return strings.TrimSpace(fmt.Sprintf("%d purged\n%s", len(p.Entries), p.Note))
			})
		},
	}
	cmd.Flags().BoolVar(&body.All, "all", false, "every entry of the pipeline")
	r.bind(cmd)
	return cmd
}

func trashIDs(args []string) (ids []int64, err error) {
	for _, arg := range args {
		id, err := strconv.ParseInt(arg, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%.40q is no id of the trash: `freedoor trash` lists them", arg)
		}
		ids = append(ids, id)
	}
	return ids, nil
}
