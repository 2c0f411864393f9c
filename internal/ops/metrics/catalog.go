package metrics

import "github.com/prometheus/client_golang/prometheus"

// metric is one name, with its kind and labels.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("freedoor_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{gauge(name, help, labels...).desc, prometheus.CounterValue}
}

// Of the process. A table's schema and name are two labels, since either may hold a dot.
var (
	buildInfo = gauge("build_info", "Always 1.", "version")
	stateUp   = gauge("state_up", "Whether the state database answered this scrape.")
	held      = gauge("pipeline_held", "Whether this process runs the pipeline.", "pipeline")
	hookUp    = gauge("alert_hook_up", "0 while the last message that this process sent to the hook has failed.",
		"hook")
)

// Of its streams.
var (
	streamState = gauge("stream_state", "1 for the state that the stream is in, and 0 for the others.",
		"pipeline", "source", "state")
	lag       = gauge("lag_seconds", "The age of the oldest change that the target lacks.", "pipeline", "source")
	workers   = gauge("workers", "How many large look-ups the stream may run at once now.", "pipeline", "source")
	retention = gauge("binlog_retention_seconds",
		"How long the source keeps its binlog; +Inf if it purges nothing by age.",
		"pipeline", "source")
	headroom = gauge("binlog_headroom_seconds",
		"The retention less the lag: how long until the position may be purged.",
		"pipeline", "source")
	rows = counter("rows_total", "Rows written to or deleted from the target, by source table and origin.",
		"pipeline", "source", "schema", "table", "origin")
	conflicts = counter("conflicts_total", "Changes of a two-way pair that met a write of the target's own.",
		"pipeline", "source", "schema", "table")
	spotChecked = counter("spot_checked_rows_total", "Rows that spot checks have compared with the source.",
		"pipeline", "source", "schema", "table")
	spotFailures = counter("spot_check_failures_total", "Samples that could not be compared, and were given up.",
		"pipeline", "source")
	lastChange = gauge("table_last_change_timestamp_seconds",
		"When the source logged the table's last change that this process applied.",
		"pipeline", "source", "schema", "table")
)

// From the state database.
var (
	queueKeys = gauge("queue_keys", "Keys that were asked for, by no job, and are yet to be looked up.",
		"pipeline", "source")
	queueChunks = gauge("queue_chunks", "Lists and ranges of keys that are yet to be looked up, those of jobs too.",
		"pipeline", "source")
	rejects  = gauge("rejects", "Stored rejects.", "pipeline", "source", "reason")
	jobs     = gauge("jobs", "Stored jobs.", "pipeline", "kind", "state")
	failures = gauge("job_failures", "Requests whose job has failed, and that no later job has carried out.",
		"pipeline")
	found = gauge("differences_found", "Rows that differed at the table's last verification.",
		"pipeline", "source", "schema", "table")
	remaining = gauge("differences",
		"Rows that differed at the table's last verification, and that it has not repaired.",
		"pipeline", "source", "schema", "table")
	incomplete = gauge("table_incomplete",
		"1 for each table that is known to be incomplete, by its gravest reason.",
		"pipeline", "source", "schema", "table", "reason")
	drifted = gauge("table_drifted", "1 for each table in which a spot check has found a difference.",
		"pipeline", "source", "schema", "table")
	scheduleSuccess = gauge("schedule_last_success_timestamp_seconds",
		"When a job of the schedule was last done, or 0.",
		"pipeline", "schedule")
	scheduleOverdue = gauge("schedule_overdue_timestamp_seconds",
		"The schedule's second time after its last success, by which there should be another.",
		"pipeline", "schedule")
)
