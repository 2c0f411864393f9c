package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/ops/client"
	"github.com/freedoor/freedoor/internal/pipeline"
)

type statuses = client.List[pipeline.Status]

// pipelines describes the chosen pipeline, or all.
func (r *remote) pipelines(ctx context.Context) (statuses, error) {
	if r.pipeline == "" {
		return client.Get[statuses](ctx, r.api, "/v1/pipelines")
	}
	one, err := client.Get[pipeline.Status](ctx, r.api, pipelinePath(r.pipeline))
	return statuses{Items: []pipeline.Status{one}}, err
}

// onePipeline returns the path of the chosen pipeline, or of the only one.
func (r *remote) onePipeline(ctx context.Context) (string, error) {
	if r.pipeline != "" {
		return pipelinePath(r.pipeline), nil
	}
	all, err := r.pipelines(ctx)
	if err != nil {
		return "", err
	}
	if len(all.Items) != 1 {
		return "", errors.New("there are several pipelines: name one with --pipeline; `freedoor status` lists them")
	}
	return pipelinePath(all.Items[0].Name), nil
}

func pipelinePath(name string) string { return "/v1/pipelines/" + url.PathEscape(name) }

func statusCommand() *cobra.Command {
	var r remote
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each pipeline's state, lag, position and holder, and its incomplete or drifted tables",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := r.pipelines(cmd.Context())
			switch {
			case err != nil:
				return err
			case r.json:
				return printJSON(cmd.OutOrStdout(), all)
			default:
				return printStatus(cmd.OutOrStdout(), all.Items)
			}
		},
	}
	r.bind(cmd)
	return cmd
}

func printStatus(w io.Writer, pipelines []pipeline.Status) error {
	rows := [][]string{{"PIPELINE", "SOURCE", "STATE", "LAG", "WAITING KEYS", "POSITION", "HOLDER"}}
	var problems string
	for _, p := range pipelines {
		if p.Conflicts != nil && *p.Conflicts > 0 {
			problems += fmt.Sprintf("\n%s: conflicts: %s; retl.retl_conflict on its target has them\n", p.Name,
				number(*p.Conflicts))
		}
		for _, s := range p.Sources {
			position := "unknown"
			if s.Position != (change.Position{}) {
				position = s.Position.String()
			}
			lag := fmt.Sprintf("%.1fs", s.LagSeconds)
			row := []string{p.Name, s.Name, string(s.State), lag, number(s.WaitingKeys), position, p.Holder}
			rows = append(rows, row)
			if s.Error != "" {
				problems += fmt.Sprintf("\n%s/%s: %s\n", p.Name, s.Name, printableLines(s.Error))
			}
		}
		problems += formatCutover(p) + formatUnfollowed(p) + formatIncomplete(p) + formatDrifted(p)
	}
	if err := printTable(w, rows); err != nil {
		return err
	}
	_, err := io.WriteString(w, problems)
	return err
}

func formatUnfollowed(p pipeline.Status) string {
	if p.Follow == nil {
		return ""
	}
	return fmt.Sprintf("\n%s: does not follow (follow: false). Something else keeps its target up to date, "+
		"so this is only about its requests.\n", p.Name)
}

func waitCommand() *cobra.Command {
	var r remote
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait",
		Short: "Return when all that the sources have committed, requests too, is on the target",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			deadline := time.Now().Add(timeout)
			all, err := r.pipelines(cmd.Context())
			for i := 0; err == nil && i < len(all.Items); i++ {
				left := min(max(time.Until(deadline).Round(time.Second), time.Second), timeout)
				all.Items[i], err = client.Send[pipeline.Status](cmd.Context(), r.api, http.MethodPost,
					pipelinePath(all.Items[i].Name)+"/wait", nil, map[string]string{"timeout": left.String()})
			}
			switch {
			case err != nil:
				return err
			case r.json:
				return printJSON(cmd.OutOrStdout(), all)
			default:
				text := "caught up\n"
				for _, p := range all.Items {
					text += formatUnfollowed(p) + formatIncomplete(p) + formatDrifted(p)
				}
				_, err := io.WriteString(cmd.OutOrStdout(), text)
				return err
			}
		},
	}
	r.bind(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "give up after this long")
	return cmd
}
