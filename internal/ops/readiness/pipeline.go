package readiness

import "github.com/freedoor/freedoor/internal/fault"

// checkPipeline refuses the kinds of pipeline that no cutover can end, with or without a way back.
func checkPipeline(f *facts, r *Result) {
	p := f.Pipeline
	switch {
	case !p.To.IsMySQL():
		r.fail(fault.Textf("its target is %s, and an application can only be switched to MySQL", p.To.Kind),
			fault.Textf("choose a pipeline that has a MySQL target"))
	case p.TwoWay.On():
		r.fail(fault.Textf("it is one of a two-way pair, in which both sides take writes"),
			fault.Textf("point the application at one side, and remove the other side's pipeline and two_way"))
	case p.NoFollow:
		r.fail(fault.Textf("it has follow: false, so freedoor cannot tell when the target has every change"),
			fault.Textf("stop the other tool, and let the pipeline follow from the position that the tool has reached"))
	}
	for _, s := range p.From {
		if s.ReadOnly && f.Fence {
			r.fail(fault.Textf("the source %s is read_only, so freedoor may not rename its tables", s.Name),
				fault.Textf("remove read_only, or stop the writes yourself and give --fence none --no-reverse"))
		}
	}
	if unread(f) {
		return
	}
	if len(f.targetSchemas()) == 0 {
		r.fail(fault.Textf("it copies no table"), fault.Textf("correct the patterns of its tables"))
	}
	for _, s := range f.sources {
		checkReplica(f, s, r)
	}
	// A user with SUPER, which triggers may need, writes to such a server all the same.
	if !f.target.variables.Writable() {
		r.fail(fault.Textf("the target has read_only on, so the application could not write to it"),
			onServer(&f.target.server, "SET GLOBAL read_only = OFF;"))
	}
}

// checkReplica finds a source whose writes come from another server. After a switch the application writes there.
func checkReplica(f *facts, s *source, r *Result) {
	switch {
	case !s.replicates || f.Back:
	case f.Fence:
		r.fail(fault.Textf("%s is a replica, and a fence there would not stop the writes on its primary", s.title),
			fault.Textf("follow the primary, or stop the writes yourself and give --fence none"))
	default:
		r.warn(fault.Textf("%s is a replica, and may lack the last writes of its primary", s.title),
			fault.Textf("let it catch up after you have stopped the writes"))
	}
}

func onServer(s *server, sql string) fault.Text { return fault.Textf("on %s, %s", s.title, sql) }
