package journal

import (
	"cmp"
	"strings"
	"time"
)

// Phase is how far a cutover has come, for users.
type Phase string

// The phases.
const (
	Undone       Phase = "undone"
	Switching    Phase = "switching"
	Switched     Phase = "switched"
	SwitchedBack Phase = "switched_back"
	Finished     Phase = "finished"
)

// CutoverStatus describes a cutover.
type CutoverStatus struct {
	Phase        Phase     `json:"phase" enum:"undone,switching,switched,switched_back,finished"`
	Live         Side      `json:"live" enum:"source,target" doc:"The side that the application is to use, as the settings call it."`
	Address      string    `json:"address" doc:"That side's."`
	Fence        Fence     `json:"fence" enum:"rename,none"`
	Tables       int       `json:"tables" doc:"How many the switch has moved."`
	Since        time.Time `json:"since" doc:"When the phase began."`
	PauseSeconds float64   `json:"pause_seconds,omitempty" doc:"How long neither side took writes during the last switch."`
	Error        string    `json:"error,omitempty" doc:"Why the last attempt was undone, what holds up this one, or what has opened the fence."`
	DropSQL      string    `json:"drop_sql,omitempty" doc:"Drops the fenced tables. Only the answer that finishes a cutover has it."`
}

// Status is nil for an empty journal.
func (j Journal) Status() *CutoverStatus {
	if j.Token == "" {
		return nil
	}
	shown, address := j.Last, j.Last.To.Address
	if j.Switches == 0 {
		shown, address = j.Next, j.Next.oldAddresses()
	}
	status := &CutoverStatus{
		Phase:        j.phase(),
		Live:         j.Live(),
		Address:      address,
		Fence:        shown.Fence,
		Since:        j.Since,
		PauseSeconds: j.Last.Pause.Round(time.Millisecond).Seconds(),
		Error:        j.Error,
	}
	if j.Copies() {
		status.Error = cmp.Or(j.Breach, j.Error)
	}
	for _, old := range shown.From {
		status.Tables += len(old.Moves)
	}
	return status
}

func (j Journal) phase() Phase {
	switch {
	case j.Undecided():
		return Switching
	case j.Finished:
		return Finished
	case j.Switches == 0:
		return Undone
	case j.Live() == Target:
		return Switched
	default:
		return SwitchedBack
	}
}

func (s Switch) oldAddresses() string {
	var addresses []string
	for _, old := range s.From {
		addresses = append(addresses, old.Address)
	}
	return strings.Join(addresses, ", ")
}
