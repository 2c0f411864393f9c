// Package journal is the stored record of a pipeline's cutover: which side is live, and the switch that is under way.
// It does no I/O. Package ops/cutover makes the switches.
//
// Start reading at Journal, and then at Journal.Direct, which makes a pipeline's settings copy away from the live side.
package journal

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/objects"
)

// Side is the sources or the target, as the user's settings call them.
type Side string

// The sides.
const Source, Target Side = "source", "target"

// Other returns the opposite side.
func (s Side) Other() Side {
	if s == Target {
		return Source
	}
	return Target
}

// Fence is how writers are kept from the side that is left.
type Fence string

// The fences.
const ByRename, NoFence Fence = "rename", "none"

// Step is how far a switch has come. It decides what a recovery does.
type Step string

// The steps, in order.
const (
	// Fencing is undone. The old side may be fenced, and the new side may have triggers.
	Fencing Step = "fencing"
	// Opening is for a new side that is fenced, and its RENAME decides. If that has run, the switch is made.
	Opening Step = "opening"
	// Tidying is completed. The new side is live, and the streams that have ended are yet to be forgotten.
	Tidying Step = "tidying"
)

// Journal is empty for a pipeline that has never begun a cutover. Its JSON form is part of the state format.
type Journal struct {
	// Token marks the pipeline's own statements and connections.
	Token string `json:"token"`
	// Switches counts those that were made. After an odd number the target is live.
	Switches int `json:"switches"`
	// Finished says that nothing is to be copied any more.
	Finished bool `json:"finished,omitempty"`
	// Last is the last switch that was made, and Next the one that is being tried.
	Last Switch `json:"last,omitzero"`
	Next Switch `json:"next,omitzero"`
	// Step is empty unless something is under way.
	Step Step `json:"step,omitempty"`
	// Ended are the sources whose streams are to be forgotten in the step Tidying.
	Ended []string `json:"ended,omitempty"`

	Since time.Time `json:"since"`
	// Error says why the last attempt was undone, or what holds up the present step.
	Error string `json:"error,omitempty"`
	// Breach tells of tables that have been created under the names that the last switch has fenced.
	Breach string `json:"breach,omitempty"`
	// Untold are the hooks that have yet to hear of the last switch.
	Untold []string `json:"untold,omitempty"`
}

// Switch takes the application from the servers that a pipeline reads to the one that it writes.
type Switch struct {
	Fence   Fence `json:"fence"`
	Reverse bool  `json:"reverse"`
	From    []Old `json:"from"`
	To      New   `json:"to"`
	// Hooks are to be told of it.
	Hooks []string `json:"hooks,omitempty"`
	// At is when it was made, and Pause how long neither side took writes.
	At    time.Time     `json:"at,omitzero"`
	Pause time.Duration `json:"pause,omitempty"`
}

// Server is one of the pipeline's sources, or its target.
type Server struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

// Old is a server that the application leaves.
type Old struct {
	Server
	Moves []Move `json:"moves"`
	// Triggers are dropped before the way back writes to their tables.
	Triggers []objects.Trigger `json:"triggers,omitempty"`
}

// Move is a table, by the names that the application uses.
type Move struct {
	From change.TableName `json:"from"`
	To   change.TableName `json:"to"`
}

// New is the server that the application goes to.
type New struct {
	Server
	// Fenced says that its tables have their fenced names until the switch.
	Fenced bool `json:"fenced,omitempty"`
	// Triggers are created by the switch.
	Triggers []objects.Trigger `json:"triggers,omitempty"`
	// Others are its own tables beside the moved ones, which the way back leaves alone.
	Others []change.TableName `json:"others,omitempty"`
	// Start is where its binlog stood when the two sides were equal.
	Start change.Position `json:"start,omitzero"`
}

// Parse reads a stored journal, or none.
func Parse(text string) (j Journal, err error) {
	if text == "" {
		return j, nil
	}
	if err := json.Unmarshal([]byte(text), &j); err != nil {
		return j, fault.StateUnreadable.
			Cause("the journal of a cutover cannot be read: %w", err).
			Cure("restore retl.retl_cutover in the state database from a backup")
	}
	return j, nil
}

// Of returns a pipeline's journal from those of state.Cutovers.All. Its rename may be yet to reach the state.
func Of(p config.Pipeline, stored map[string]string) (Journal, error) {
	return Parse(cmp.Or(stored[strings.ToLower(p.Name)], stored[strings.ToLower(p.RenamedFrom)]))
}

// Text returns the stored form.
func (j Journal) Text() string {
	if j.Token == "" {
		return ""
	}
	text, _ := json.Marshal(j) // Plain data always marshals.
	return string(text)
}

// Live returns the side that the application is to use.
func (j Journal) Live() Side {
	if j.Switches%2 == 1 {
		return Target
	}
	return Source
}

// Undecided reports whether a switch has begun, and is neither made nor undone.
func (j Journal) Undecided() bool { return j.Step == Fencing || j.Step == Opening }

// Copies reports whether the pipeline's streams may start.
func (j Journal) Copies() bool { return j.Step == "" && !j.Finished }

// Comment is in each RENAME of the pipeline's cutovers, so that its streams know them. It is empty before the first.
func (j Journal) Comment() string {
	if j.Token == "" {
		return ""
	}
	return "/* freedoor cutover " + j.Token + " */"
}
