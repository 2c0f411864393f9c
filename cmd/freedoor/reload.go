package main

import (
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/httpapi"
)

func reloadCommand() *cobra.Command {
	var r remote
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have the running freedoor read its file again, as SIGHUP does",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if r.pipeline != "" {
				return errors.New("a reload takes the whole file: leave out --pipeline")
			}
			return tell(cmd, &r, http.MethodPost, "/v1/reload", struct{}{}, func(result httpapi.Reloaded) string {
				if len(result.Changes) == 0 {
					return "nothing has changed"
				}
				var lines []string
				for _, c := range result.Changes {
					lines = append(lines, c.String())
				}
				return strings.Join(append(lines, result.Notes...), "\n")
			})
		},
	}
	r.bind(cmd)
	return cmd
}
