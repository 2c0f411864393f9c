// The forms that start and steer jobs.

import { send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { code, prose } from '../lib/widgets.js';
import { t } from '../lib/words.js';
import { amount, ask, field, input, note, pair, select, stayOpen } from './dialog.js';
import { KeyEntry } from './keys.js';
import { scopeFields } from './scope.js';

/** @import { Values } from './dialog.js' */
/** @import { Scope } from './scope.js' */
/** @import { Job, JobRequest, KeyFileSummary, Pace, Plan } from '../lib/types.js' */

const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

/**
 * Makes a function that starts a job and shows it. Calling that again, after an answer was lost, starts no second job.
 * @param {string} path
 */
export function starter(path) {
  const key = randomKey();
  return async (body = {}) => {
    /** @type {Job} */
    const job = await send('POST', path, body, { 'Idempotency-Key': key });
    location.hash = `#/jobs/${job.id}`;
  };
}

/** @param {Pace} pace */
const paceFields = (pace) => [
  pair(
    field(t('Most rows a second'), amount('max_rows_per_second', pace.max_rows_per_second, t('no limit'))),
    field(t('Only in these hours'), input('hours', { value: pace.hours, placeholder: '01:00-06:00 Asia/Shanghai' }))),
  pair(
    field(t('Wait while more threads run'), amount('max_threads_running', pace.max_threads_running, '32')),
    field(t('Wait while the lag is above, in seconds'), amount('max_lag_seconds', pace.max_lag_seconds, '5'))),
];

/**
 * @param {Values} values
 * @returns {Pace} Zero and the empty string ask for the default.
 */
const paceOf = (values) => ({
  max_rows_per_second: values.number('max_rows_per_second') ?? 0,
  hours: values.text('hours') ?? '',
  max_threads_running: values.number('max_threads_running') ?? 0,
  max_lag_seconds: values.number('max_lag_seconds') ?? 0,
});

const foldedPace = () => h('details', {}, h('summary', {}, t('Pace')), h('div.fields', {}, paceFields({})));

/** @param {Scope} scope */
const selectionFields = (scope, required = true) => [
  field(t('Tables'), input('tables', { class: 'mono', required, autofocus: true, value: scope.table, placeholder: 'shop.*, crm.orders_[0-15]' }),
    t('Patterns of source tables, with commas between them. *.* is every table.')),
  field(t('Only rows where'), input('where', { class: 'mono', placeholder: "created_at >= '2026-01-01'" })),
  field(t('Time zone of that condition'), input('time_zone', { placeholder: t('that of the source, or one such as +08:00') })),
];

/**
 * @param {Values} values
 * @returns {JobRequest}
 */
const requestOf = (values) => ({
  pipeline: values.text('pipeline'),
  source: values.text('source'),
  tables: (values.raw('tables').match(/(?:`[^`]*`|[^,])+/g) ?? []).map((pattern) => pattern.trim()).filter(Boolean),
  where: values.text('where'),
  time_zone: values.text('time_zone'),
  ...Object.fromEntries(Object.entries(paceOf(values)).filter(([, value]) => value)),
});

/** @param {Plan} plan */
const planned = (plan) => h('div.fields', {},
  h('strong', {}, t('Tables: {0}. Rows: about {1}. Nothing has been written.', count(plan.tables.length), count(plan.rows_total))),
  plan.tables.filter((table) => table.note).slice(0, 5).map((table) => h('small', {}, code(table.table), ' ', prose(table.note ?? ''))),
  (plan.warnings ?? []).map((warning) => h('p.alarm.warn', {}, prose(warning))),
  h('pre', { tabindex: 0 }, plan.sql));

/** @param {Scope} scope */
export function askBackfill(scope) {
  const start = starter('backfills');
  const bodyOf = (/** @type {Values} */ values) => ({ ...requestOf(values), method: values.text('method') });
  /** @type {{body: string, plan: Plan} | undefined} */
  let preview;
  ask({
    title: t('Backfill'),
    fields: (values) => [
      scopeFields(values, scope, t('All sources')),
      selectionFields(scope),
      field(t('Method'), select('method', [
        ['auto', t('auto: buffer for up to 100,000 rows or beside Otter, else range')],
        ['buffer', t('buffer: keys go through retl_buffer on the source')],
        ['range', t('range: key ranges are read directly')],
      ])),
      foldedPace(),
      preview?.body === JSON.stringify(bodyOf(values)) && planned(preview.plan),
    ],
    trial: {
      verb: t('Preview SQL'),
      async run(values) {
        preview = { body: JSON.stringify(bodyOf(values)), plan: await send('POST', 'backfills', { ...bodyOf(values), dry_run: true }) };
      },
    },
    verb: t('Start the backfill'),
    submit: (values) => start(bodyOf(values)),
  });
}

const defaultMaxDeletes = 1000;

/** @param {number | undefined} value */
const deletesField = (value) => field(t('Most rows to delete'), amount('max_deletes', value, String(defaultMaxDeletes)), t('If more rows than this are extra, none is deleted.'));

/** @param {Scope} scope */
export function askVerify(scope) {
  const start = starter('verifications');
  const entry = new KeyEntry(scope, () => redraw());
  const byKeys = (/** @type {Values} */ values) => values.text('rows') === 'keys';
  let key = randomKey();
  let started = 0;

  /** @param {Values} values */
  async function startForKeys(values) {
    const settings = { repair: String(Boolean(values.text('repair'))), structure: String(Boolean(values.text('structure'))), max_deletes: values.number('max_deletes'), ...paceOf(values) };
    started = 0;
    /** @type {Job & KeyFileSummary} */
    const job = await entry.send('verifications', values, settings, { 'Idempotency-Key': key });
    key = randomKey(); // the corrected keys are another job
    started = job.id;
    location.hash = `#/jobs/${job.id}`;
    return job.bad_keys > 0 ? stayOpen : undefined;
  }

  const redraw = ask({
    title: t('Verify'),
    fields: (values) => [
      field(t('Which rows'), select('rows', [['', t('All, or those that meet a condition')], ['keys', t('Only listed keys')]])),
      scopeFields(values, scope, t('All sources')),
      // Both stay in the form, so that neither loses what was entered.
      h('div.fields', { hidden: byKeys(values) }, selectionFields(scope, !byKeys(values))),
      h('div.fields', { hidden: !byKeys(values) }, entry.fields(values, { required: byKeys(values) })),
      h('label.check', {}, input('repair', { type: 'checkbox' }), t('Repair what differs')),
      values.text('repair') && deletesField(undefined),
      h('label.check', {}, input('structure', { type: 'checkbox' }), t('Count differences of structure')),
      foldedPace(),
      byKeys(values) && [started > 0 && h('p.alarm.good', {}, t('Job #{0} verifies the good keys.', started)), entry.badKeys()],
    ],
    verb: t('Start the verification'),
    submit: (values) => (byKeys(values)
      ? startForKeys(values)
      : start({ ...requestOf(values), repair: Boolean(values.text('repair')), structure: Boolean(values.text('structure')), max_deletes: values.number('max_deletes') })),
  });
}

/**
 * @param {number} extra
 * @param {number} limit
 */
function deletesOutlook(extra, limit) {
  if (extra === 0) return null;
  if (extra <= limit) return h('p.alarm.bad', {}, t('Rows that will be deleted from the target: {0}.', count(extra)));
  return h('p.alarm.warn', {}, t('No row will be deleted, because the limit is {1}. If the source is right, raise it to {0}.', count(extra), count(limit)));
}

/** @param {Job} job */
export function askRepair({ id, request, remaining: left = { missing: 0, changed: 0, extra: 0 } }) {
  const limitOf = (/** @type {Values} */ values) => values.number('max_deletes') ?? defaultMaxDeletes;
  ask({
    title: t('Repair what job #{0} found', id),
    fields: (values) => [
      note(t('Each row is read from the source again, and the target is made to match.')),
      note(t('Left to repair: {0} missing, {1} changed, and {2} extra.', count(left.missing), count(left.changed), count(left.extra))),
      deletesField(request.max_deletes ?? defaultMaxDeletes),
      deletesOutlook(left.extra, limitOf(values)),
    ],
    verb: t('Repair the target'),
    grave: left.extra > 0,
    submit: (values) => send('POST', `jobs/${id}/repair`, { max_deletes: limitOf(values) }),
  });
}

/** @param {Job} job */
export function askPace({ id, request }) {
  ask({ title: t('The pace of job #{0}', id), fields: () => paceFields(request), verb: t('Save'), submit: (values) => send('PATCH', `jobs/${id}`, paceOf(values)) });
}

/** @param {Job} job */
export function askCancel({ id }) {
  ask({
    title: t('Cancel job #{0}', id),
    fields: () => note(t('It ends for good. What it has written stays.')),
    verb: t('Cancel the job'),
    grave: true,
    submit: () => send('POST', `jobs/${id}/cancel`),
  });
}
