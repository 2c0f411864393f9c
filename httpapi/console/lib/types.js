// The API's bodies, as far as the console reads them. /openapi.json has them whole.

/**
 * @template T
 * @typedef {{items: T[], next: string | null}} Page
 */

/**
 * @typedef {{file: string, offset: number, gtid: string, by_gtid: boolean}} Position
 *
 * @typedef {{en: string, zh: string}} Translation
 *
 * @typedef {object} Stop
 * @property {string} code
 * @property {string} [table]
 * @property {string} [key]
 * @property {string} [position]
 * @property {Translation} cause
 * @property {Translation} cure
 * @property {string[]} [commands]
 *
 * @typedef {object} Source
 * @property {string} name
 * @property {string} state
 * @property {number} lag_seconds
 * @property {number} rows
 * @property {number} waiting_keys
 * @property {Position} position
 * @property {string} [error]
 * @property {string} [cause]
 * @property {string} [cure]
 * @property {boolean} [skippable]
 * @property {Stop} [stop]
 *
 * @typedef {{source: string, table: string, reason: string, other_reasons?: string[], message: string, cure: string, refusal?: {cause: Translation, cure: Translation}}} Incomplete
 *
 * @typedef {{source: string, table: string, cure: string, evidence: Difference[], last_seen: string}} Drifted
 *
 * @typedef {object} Pipeline
 * @property {string} name
 * @property {string} state
 * @property {string} [holder]
 * @property {number} lag_seconds
 * @property {number} rows
 * @property {string} [error]
 * @property {boolean} [follow]
 * @property {Source[] | null} sources
 * @property {Incomplete[]} [incomplete_tables]
 * @property {number} [incomplete_count]
 * @property {Drifted[]} [drifted_tables]
 * @property {number} [drifted_count]
 * @property {Cutover} [cutover]
 *
 * @typedef {object} Cutover
 * @property {'switching' | 'switched' | 'switched_back' | 'finished' | 'undone'} phase
 * @property {'source' | 'target'} live
 * @property {string} [address]
 * @property {string} [fence]
 * @property {number} [tables]
 * @property {string} [since]
 * @property {number} [pause_seconds]
 * @property {string} [error]
 * @property {string} [drop_sql]
 *
 * @typedef {{tables?: {table: string, rows: number}[]}} Skipped
 *
 * @typedef {object} Table
 * @property {string} source
 * @property {string} table
 * @property {string} quoted
 * @property {string} into
 * @property {string[]} key
 * @property {string | null} last_change
 * @property {string | null} last_backfilled
 * @property {string | null} last_verified
 * @property {{live: number, requested: number, backfilled: number, repaired: number}} rows
 * @property {Incomplete} [incomplete]
 *
 * @typedef {{max_rows_per_second?: number, hours?: string, max_threads_running?: number, max_lag_seconds?: number}} Pace
 * @typedef {{pipeline?: string, source?: string, schema?: string, tables?: string[], where?: string, time_zone?: string}} Selection
 * @typedef {Selection & Pace & {method?: string, repair?: boolean, structure?: boolean, max_deletes?: number, keys?: {count: number}, resync?: {cause: string}}} JobRequest
 * @typedef {{bad_keys: number, bad?: {line: number, message: string}[]}} KeyFileSummary
 * @typedef {{missing: number, extra: number, changed: number}} Counts
 * @typedef {{differences?: Counts, remaining?: Counts, repaired?: number}} Findings
 * @typedef {Findings & {state: string, rows_done: number, rows_total: number}} Progress
 * @typedef {Progress & {source: string, table: string, into: string, method?: string, note?: string}} JobTable
 *
 * @typedef {{into: string, part: string, name?: string, kind: 'missing' | 'extra' | 'changed' | 'unread', on_source?: string, on_target?: string, sql?: string, loses_data?: boolean, note?: string}} StructureDifference
 *
 * @typedef {object} JobFacts
 * @property {number} id
 * @property {string} kind
 * @property {string} pipeline
 * @property {JobRequest} request
 * @property {{source: string, time_zone: string, now: string}[]} [clocks]
 * @property {string[]} [warnings]
 * @property {{count: number, differences: StructureDifference[]}} [structure]
 * @property {JobTable[] | null} tables
 * @property {{table: string, indexes: string[]}[]} [deferred_indexes]
 * @property {number} rows_per_second
 * @property {number} [seconds_left]
 * @property {string} [waiting]
 * @property {string} [error]
 * @property {string} created_at
 * @property {string} [started_at]
 * @property {string} [finished_at]
 * @typedef {Progress & JobFacts} Job
 *
 * @typedef {{name: string, answered: boolean, holds: string[] | null, outdated: string[] | null}} Process
 * @typedef {{pipeline: string, rows_total: number, tables: JobTable[], sql: string, warnings?: string[]}} Plan
 * @typedef {{name: string, source: string | null, target: string | null}} ColumnValues
 * @typedef {{id: number, source: string, table: string, kind: string, key: Record<string, string>, key_columns: string[], columns: ColumnValues[] | null, repaired: boolean}} Difference
 * @typedef {{id: number, time: string, pipeline: string, source: string, job?: number, buffer_id: number, table: string, table_id?: number, type: string, key: string, reason: string, message: string, retries?: number}} Reject
 * @typedef {{queued: number, left: number, left_because: {count: number, message: string}[], put_right: number, failed_again: number, failed_because: {count: number, reason: string, message: string}[], waiting: number}} Retried
 * @typedef {{dismissed: number, left: number, left_because: {count: number, message: string}[]}} Dismissed
 * @typedef {{at: string, cause: string, job: number, skipped: boolean, state: string, differences_left?: number}} Run
 * @typedef {{name: string, cron: string, kind: string, request: JobRequest, next_run: string, last_runs: Run[] | null}} Schedule
 * @typedef {{id: number, time: string, token: string, address: string, user: string, action: string, path: string, body: string, status: number, outcome: string}} AuditEntry
 */

export {};
