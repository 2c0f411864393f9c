package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/freedoor/freedoor/internal/ops/client"
	"github.com/freedoor/freedoor/internal/ops/cutover"
	"github.com/freedoor/freedoor/internal/ops/readiness"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
)

var errNotReady = errors.New("not ready for a cutover")

// cutoverFlags are those of the command cutover.
type cutoverFlags struct {
	remote
	check, sql, back, finish, yes bool

	fence     string
	noReverse bool
	maxPause  time.Duration
}

type cutoverBody struct {
	Fence     string `json:"fence,omitempty"`
	NoReverse bool   `json:"no_reverse,omitempty"`
	MaxPause  string `json:"max_pause"`
}

func cutoverCommand() *cobra.Command {
	var c cutoverFlags
	cmd := &cobra.Command{
		Use:   "cutover",
		Short: "Move the application's writes to the target, with a way back",
		Example: "  freedoor cutover --check\n" +
			"  freedoor cutover --yes && ./point-the-application-at-the-target\n" +
			"  freedoor cutover --back\n" +
			"  freedoor cutover --finish",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	f := cmd.Flags()
	f.BoolVar(&c.check, "check", false, "say what is ready for the next switch and what is not; change nothing")
	f.BoolVar(&c.sql, "sql", false, "with --check: print only the SQL of what does not move by itself")
	f.BoolVar(&c.back, "back", false, "make the source the live side again")
	f.BoolVar(&c.finish, "finish", false, "end the way back; the fenced tables stay")
	f.BoolVar(&c.yes, "yes", false, "do not ask")
	f.StringVar(&c.fence, "fence", "",
		"rename, or none if you have stopped the writes yourself (default: as in the last switch, or else rename)")
	f.BoolVar(&c.noReverse, "no-reverse", false, "keep no way back")
	f.DurationVar(&c.maxPause, "max-pause", cutover.DefaultMaxPause, "undo the switch if writes pause for longer")
	for _, other := range []string{"check", "back", "fence", "no-reverse", "max-pause"} {
		cmd.MarkFlagsMutuallyExclusive("finish", other)
	}
	c.bind(cmd)
	return cmd
}

func (c *cutoverFlags) run(cmd *cobra.Command) error {
	if fence := journal.Fence(c.fence); fence != "" && fence != journal.ByRename && fence != journal.NoFence {
		return fmt.Errorf("--fence is %.40q; write rename or none", c.fence)
	}
	if c.sql && (!c.check || c.json) {
		return errors.New("--sql goes with --check, and not with --json")
	}
	path, err := c.onePipeline(cmd.Context())
	if err != nil {
		return err
	}
	path += "/cutover"
	switch {
	case c.check:
		return c.printCheck(cmd, path)
	case c.finish:
		if err := c.confirm(cmd, "This ends the way back for good."); err != nil {
			return err
		}
		return sendAndPrint(cmd, &c.remote, http.MethodPost, path+"/finish", struct{}{}, formatFinished)
	case c.back:
		return c.switchSides(cmd, path+"/back", "This moves the application's writes back to the source.")
	default:
		return c.switchSides(cmd, path, "This moves the application's writes to the target.")
	}
}

func (c *cutoverFlags) printCheck(cmd *cobra.Command, path string) error {
	query := url.Values{"no_reverse": {strconv.FormatBool(c.noReverse)}, "max_pause": {c.maxPause.String()}}
	if c.fence != "" {
		query.Set("fence", c.fence)
	}
	report, err := client.Get[readiness.Report](cmd.Context(), c.api, path+"/check?"+query.Encode())
	if err != nil {
		return err
	}
	if c.sql {
		_, err := io.WriteString(cmd.OutOrStdout(), report.Script())
		return err
	}
	if c.json {
		err = printJSON(cmd.OutOrStdout(), report)
	} else {
		var text strings.Builder
		report.Write(&text)
		_, err = io.WriteString(cmd.OutOrStdout(), printableWithTabs(text.String()))
	}
	if err == nil && !report.Ready {
		return errNotReady
	}
	return err
}

// printableWithTabs is printableLines for a text with SQL, which may be indented so.
func printableWithTabs(text string) string {
	parts := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\t")
	for i, part := range parts {
		parts[i] = printableLines(part)
	}
	return strings.Join(parts, "\t")
}

func (c *cutoverFlags) switchSides(cmd *cobra.Command, path, warning string) error {
	if c.noReverse {
		warning += " There will be no way back."
	}
	if err := c.confirm(cmd, warning); err != nil {
		return err
	}
	body := cutoverBody{Fence: c.fence, NoReverse: c.noReverse, MaxPause: c.maxPause.String()}
	err := sendAndPrint(cmd, &c.remote, http.MethodPost, path, body, formatSwitched)
	if _, answered := errors.AsType[*huma.ErrorModel](err); err != nil && !answered {
		return fmt.Errorf("%w\nA switch that had begun is completed or undone by freedoor. "+
			"`freedoor status` shows which side is live", err)
	}
	return err
}

func (c *cutoverFlags) confirm(cmd *cobra.Command, warning string) error {
	if c.yes {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("nothing was changed: there is no terminal to ask. " + warning + " To do that, add --yes")
	}
	fmt.Fprint(cmd.ErrOrStderr(), warning+" Go on? [y/N] ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is a no.
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was changed")
}

func formatSwitched(s journal.CutoverStatus) string {
	text := fmt.Sprintf("Switch the application to the %s now: %s.\n", s.Live, s.Address)
	text += fmt.Sprintf("Tables moved: %d. Writes paused for %.3fs.\n", s.Tables, s.PauseSeconds)
	switch {
	case s.Phase == journal.Finished:
		return text + formatFinished(s)
	case s.Live == journal.Target:
		return text + "Writes flow back to the source. `freedoor cutover --back` goes back, and `--finish` ends that."
	default:
		return text + "Writes flow to the target. `freedoor cutover` switches again, and `--finish` ends that."
	}
}

func formatFinished(s journal.CutoverStatus) string {
	text := fmt.Sprintf("The cutover is finished. The %s is live, and nothing is copied any more.", s.Live)
	if s.DropSQL == "" {
		return text
	}
	return text + " When you no longer need the fenced tables:\n" + s.DropSQL
}

// formatCutover is a pipeline's part of the status.
func formatCutover(p pipeline.Status) string {
	c := p.Cutover
	if c == nil {
		return ""
	}
	text := fmt.Sprintf("\n%s: cutover %s since %s. ", p.Name, c.Phase, c.Since.Local().Format(time.DateTime))
	if c.Phase == journal.Switching {
		text += "Which side is live is yet to be decided.\n"
	} else {
		text += fmt.Sprintf("The %s is live: %s.\n", c.Live, c.Address)
	}
	if c.Error != "" {
		text += "  Trouble: " + c.Error + "\n"
	}
	return printableLines(text)
}
