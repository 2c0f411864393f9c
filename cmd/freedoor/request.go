package main

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/httpapi"
	"github.com/freedoor/freedoor/internal/job/runner"
)

func requestCommand() *cobra.Command {
	var r remote
	var request runner.KeyRequest
	var keys []string
	var file keysFlag
	cmd := &cobra.Command{
		Use:   "request TABLE {--keys FILE | --key COLUMN=VALUE,...}",
		Short: "Send chosen keys through the free door",
		Long: "Send chosen keys through the free door. TABLE is a source's, or a merged table.\n" +
			"A file's good keys are sent, and its bad ones are listed by line. The exit code is then 1.",
		Example: "  freedoor request shop.order_line --keys lines.csv\n" +
			"  mysql -e 'SELECT id FROM shop.orders WHERE paid' | freedoor request shop.orders --keys -\n" +
			"  freedoor request shop.order_line --key order_id=7,line_no=2 --key order_id=7,line_no=3",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Pipeline = r.pipeline
			request.Table = args[0]
			switch {
			case file.given(cmd) == (len(keys) > 0):
				return errors.New("give either --keys FILE, or --key COLUMN=VALUE for each key")
			case file.given(cmd):
				return requestFile(cmd, &r, request, file)
			default:
				return requestKeys(cmd, &r, request, keys)
			}
		},
	}
	file.bind(cmd, "a file of keys")
	cmd.Flags().StringArrayVar(&keys, "key", nil,
		`one key; put a part that holds a comma in double quotes, as in "name=a,b",n=1`)
	cmd.Flags().StringVar(&request.Type, "type", "U", "I, U or D, as in retl_buffer")
	cmd.Flags().StringVar(&request.Source, "source", "", "the source, where several have the table")
	r.bind(cmd)
	return cmd
}

func requestKeys(cmd *cobra.Command, r *remote, request runner.KeyRequest, keys []string) error {
	for _, text := range keys {
		key, err := parseKey(text)
		if err != nil {
			return err
		}
		request.Keys = append(request.Keys, key)
	}
	return sendAndPrint(cmd, r, http.MethodPost, "/v1/requests", request, formatReceipt)
}

func requestFile(cmd *cobra.Command, r *remote, request runner.KeyRequest, file keysFlag) error {
	query := map[string]string{
		"table": request.Table, "type": request.Type, "pipeline": request.Pipeline, "source": request.Source,
	}
	answer, err := uploadKeys[httpapi.KeyFileReceipt](cmd, r, keyUpload{file: file, path: "/v1/requests", query: query})
	if err != nil {
		return err
	}
	if r.json {
		err = printJSON(cmd.OutOrStdout(), answer)
	} else {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n%s\n",
			formatReading(answer.KeyFileSummary), formatReceipt(answer.Receipt))
	}
	return cmp.Or(err, badKeys(answer.KeyFileSummary))
}

func formatReceipt(receipt runner.Receipt) string {
	if receipt.Keys == 1 {
		const format = "1 key of %s is queued; `freedoor wait` returns when it is on the target"
		return fmt.Sprintf(format, printable(receipt.Table))
	}
	return fmt.Sprintf("%d keys of %s are queued; `freedoor wait` returns when they are on the target",
		receipt.Keys, printable(receipt.Table))
}

func parseKey(text string) (map[string]string, error) {
	parts, err := csv.NewReader(strings.NewReader(text)).Read()
	key := map[string]string{}
	for _, part := range parts {
		if column, value, ok := strings.Cut(part, "="); ok {
			key[strings.TrimSpace(column)] = value
		}
	}
	if err != nil || len(key) != len(parts) {
		return nil, fmt.Errorf("--key %.100q: write it like order_id=7,line_no=2", text)
	}
	return key, nil
}
