package alert

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/freedoor/freedoor/internal/state"
)

// The kinds of alert.
const (
	stateDown   = "state_down"
	stopped     = "stopped"
	fenceOpen   = "fence_open"
	binlogPurge = "binlog_purge"
	lagging     = "lag"
	jobFailed   = "job_failed"
	incomplete  = "incomplete"
	drift       = "drift"
	differences = "differences"
	quiet       = "quiet_table"
	testAlert   = "test"
)

// bySeverity decides what a chat message keeps when it cannot hold everything.
var bySeverity = []string{
	fenceOpen, stateDown, stopped, binlogPurge, lagging, jobFailed, drift, incomplete, differences, quiet,
}

// The statuses of a notice.
const statusFiring, statusResolved = "firing", "resolved"

// notice is the beginning or the end of an alert. Its JSON form is what a plain hook gets.
type notice struct {
	// ID is the same in both of an alert's notices, and in one that is sent again.
	ID       string     `json:"id"`
	Status   string     `json:"status"`
	Kind     string     `json:"kind"`
	Pipeline string     `json:"pipeline,omitempty"`
	Source   string     `json:"source,omitempty"`
	Subject  string     `json:"subject,omitempty"`
	Message  string     `json:"message"`
	Began    time.Time  `json:"began_at"`
	Ended    *time.Time `json:"ended_at,omitempty"`
}

// noticesOf returns what a hook has not yet been sent about alerts.
func noticesOf(alerts ...state.Alert) (notices []notice) {
	for _, a := range alerts {
		n := notice{
			// With the time, since a server may use an id again after a restart.
			ID:       strconv.FormatInt(a.Began.UnixMicro(), 36) + "-" + strconv.FormatInt(a.ID, 36),
			Status:   statusFiring,
			Kind:     a.Kind,
			Pipeline: a.Pipeline,
			Source:   a.Source,
			Subject:  a.Subject,
			Message:  a.Message,
			Began:    a.Began.UTC(),
		}
		if !a.Announced {
			notices = append(notices, n)
		}
		if a.Ended != nil {
			n.Status = statusResolved
			n.Message = a.Outcome
			n.Ended = new(a.Ended.UTC())
			notices = append(notices, n)
		}
	}
	return notices
}

const (
	// chatBytes is WeCom's limit, the lowest of the four.
	chatBytes = 2048
	// lineBytes lets the two most severe notices through, however long their errors are.
	lineBytes = 850
)

// chatText puts notices into one message for people, a line each.
func chatText(label string, notices []notice) string {
	notices = slices.Clone(notices)
	slices.SortStableFunc(notices, func(a, b notice) int {
		return cmp.Compare(slices.Index(bySeverity, a.Kind), slices.Index(bySeverity, b.Kind))
	})
	text := strings.TrimSpace("freedoor " + plainText(label))
	for i, n := range notices {
		line := fmt.Sprintf("\nALERT %s: ", n.Began.Format("2006-01-02 15:04:05 MST"))
		if n.Ended != nil {
			line = fmt.Sprintf("\nRESOLVED after %s: ", n.Ended.Sub(n.Began).Round(time.Second))
		}
		line += shorten(plainText(n.Message), lineBytes)
		const more = "\n... and %d more, which freedoor's log has"
		if len(text)+len(line)+len(more)+10 > chatBytes {
			return text + fmt.Sprintf(more, len(notices)-i)
		}
		text += line
	}
	return text
}

// lookalikes stand in for what the services read as a mention, a tag or a link, even in plain text.
var lookalikes = strings.NewReplacer("@", "＠", "<", "＜", ">", "＞", "](", "] (")

// plainText keeps names and errors from being anything but text on one line.
func plainText(text string) string {
	return lookalikes.Replace(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text))
}

// shorten cuts out the middle, since an error's cure is at its end.
func shorten(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	half := bytes/2 - 3
	return strings.ToValidUTF8(text[:half]+" ... "+text[len(text)-half:], "")
}
