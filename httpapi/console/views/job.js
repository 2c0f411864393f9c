// One job: what was asked, how far each table is, and what a verification found.

import { askRepair } from '../forms/jobs.js';
import { get, now } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { Feed } from '../lib/feed.js';
import { count, duration, rate, selected, stamp } from '../lib/format.js';
import { Grid } from '../lib/grid.js';
import { badge, code, facts, order, panel, prose } from '../lib/widgets.js';
import { t } from '../lib/words.js';
import { sideBySide } from './differences.js';
import { controls, found, kindOf, progressBar, remaining, share, verdict } from './jobs.js';
import { tableName } from './tables.js';

/** @import { View } from '../lib/app.js' */
/** @import { Difference, Job, JobTable } from '../lib/types.js' */
/** @import { Column } from '../lib/widgets.js' */

/** @param {Job} job */
const severalSources = ({ tables }) => Boolean(tables?.some((table) => table.source !== tables[0].source));

/** @param {Job} job */
function summary(job) {
  const { request, started_at: started, finished_at: finished } = job;
  return panel(t('Job #{0}', job.id), [h('span', {}, kindOf(job)), badge(job.state), verdict(job), h('span.bar.push', {}, controls(job))],
    job.error && h('p.alarm', { class: job.state === 'failed' ? 'bad' : 'warn', role: 'alert' }, prose(job.error)),
    (job.warnings ?? []).map((warning) => h('p.alarm.warn', {}, prose(warning))),
    job.waiting && h('p.alarm', {}, t('Waiting:'), ' ', prose(job.waiting)),
    facts([
      [t('Rows'), progressBar(job)],
      [t('Pipeline'), h('a', { href: `#/pipelines/${job.pipeline}` }, job.pipeline)],
      [t('Source'), request.source],
      [t('Tables'), code(selected(request))],
      [t('Only rows where'), request.where && code(request.where)],
      [t('Time zone of that condition'), [...new Set(job.clocks?.map((clock) => clock.time_zone))].join(', ')],
      [t('Ordered by freedoor, after'), request.resync && prose(request.resync.cause)],
      [t('Created'), stamp(job.created_at)],
      [t('Time taken'), started && duration(Math.max(0, (finished ? Date.parse(finished) : now()) - Date.parse(started)) / 1000)],
      [t('Rows a second'), job.rows_per_second > 0 && rate(job.rows_per_second)],
      [t('Time left'), job.seconds_left !== undefined && duration(job.seconds_left)],
      [t('Most rows a second'), request.max_rows_per_second && count(request.max_rows_per_second)],
      [t('Only in these hours'), request.hours],
    ]));
}

/**
 * @param {Job} job
 * @returns {Column<JobTable>[]}
 */
function columns(job) {
  // A table stays at running while its job is paused, or has failed.
  const own = (/** @type {JobTable} */ table) => (table.state === 'running' ? { ...table, state: job.state } : table);
  /** @type {(title: string, figure: (table: JobTable) => number | undefined) => Column<JobTable>} */
  const tally = (title, figure) => ({ title, kind: 'number', cell: (table) => h('span', { class: !figure(table) && 'muted' }, count(figure(table) ?? 0)), sort: (table) => figure(table) ?? 0 });
  return [
    { title: t('Table'), kind: 'wide', cell: (table) => [tableName(table, severalSources(job)), table.note && h('small', {}, ' ', prose(table.note))], sort: (table) => table.table },
    { title: t('State'), cell: (table) => badge(own(table).state), sort: (table) => ['running', 'queued', 'done'].indexOf(table.state) },
    { title: t('Rows'), cell: (table) => progressBar(own(table)), sort: share },
    ...(job.kind === 'backfill' ? [{ title: t('Method'), cell: (/** @type {JobTable} */ table) => table.method }] : [
      tally(t('Missing'), (table) => table.differences?.missing),
      tally(t('Extra'), (table) => table.differences?.extra),
      tally(t('Changed'), (table) => table.differences?.changed),
      tally(t('Repaired'), (table) => table.repaired),
    ]),
  ];
}

/**
 * @param {Job} job
 * @param {Feed<Difference>} feed
 */
function differences(job, feed) {
  return panel(t('Differences'), [
    h('span.muted', {}, count(found(job))),
    found(job) > 10_000 && h('small', {}, t('The first 10,000 are listed. Repair mends them all.')),
    remaining(job) > 0 && order(t('Repair…'), () => askRepair(job), { class: 'primary push', disabled: job.state !== 'done' }),
  ], sideBySide(feed.items, severalSources(job)), feed.pager());
}

/**
 * @param {string} id
 * @returns {View}
 */
export function job(id) {
  /** @type {Grid<JobTable>} */
  const grid = new Grid();
  /** @type {Feed<Difference>} */
  const feed = new Feed(`jobs/${id}/differences`, 25);
  /** @type {Job | undefined} */
  let known;
  return {
    async load() {
      /** @type {Job} */
      const loaded = await get(`jobs/${id}`);
      if (found(loaded) > 0) await feed.load();
      known = loaded;
    },
    draw: () => known && [
      summary(known),
      found(known) > 0 && differences(known, feed),
      panel(t('Tables'), [h('span.muted', {}, t('{0} of {1} done', count(known.tables?.filter((table) => table.state === 'done').length ?? 0), count(known.tables?.length ?? 0))), grid.search()],
        grid.draw(columns(known), known.tables ?? [])),
    ],
  };
}
