// The forms that get a stream going again, at a price.

import { get, send } from '../lib/api.js';
import { tell } from '../lib/app.js';
import { h } from '../lib/dom.js';
import { count, place } from '../lib/format.js';
import { prose } from '../lib/widgets.js';
import { t } from '../lib/words.js';
import { amount, ask, field, input, note, pair, select } from './dialog.js';
import { starter } from './jobs.js';

/** @import { Pipeline, Position, Skipped, Source } from '../lib/types.js' */

const reasonField = () => field(t('Why, for the record'), input('reason', { required: true, maxlength: 500 }));

/** @param {Skipped} skipped */
function rowsOf({ tables = [] }) {
  return tables.filter(({ rows }) => rows > 0).map(({ table, rows }) => `${table}: ${count(rows)}`).join(', ');
}

/**
 * @param {string} pipeline
 * @param {Source} source
 */
export function askSkip(pipeline, { name, error = '' }) {
  const path = `pipelines/${pipeline}/skip`;
  let counts = t('Counting the rows that would be left out…');
  const redraw = ask({
    title: t('Skip what stops {0}', `${pipeline}/${name}`),
    fields: () => [
      h('p.alarm', {}, prose(error)),
      note(t('The target goes without all that it refuses of this transaction or request, not only what is named above. Each is recorded as a reject.')),
      counts && h('p.alarm.warn', {}, counts),
      reasonField(),
    ],
    verb: t('Skip it'),
    grave: true,
    async submit(values) {
      // The stream may have gone on, and stopped at something else, while the form was open.
      /** @type {Pipeline} */
      const present = await get(`pipelines/${pipeline}`);
      if (!present.sources?.some((source) => source.name === name && source.error === error)) throw new Error(t('The stream is no longer stopped at this. Close the form, and look again.'));
      const rows = rowsOf(await send('POST', path, { source: name, reason: values.text('reason') }));
      tell(rows ? t('Skipped. Rows that were left out: {0}', rows) : t('Skipped. Rejects lists it once the stream has passed it.'));
    },
  });
  // The form does without counts that cannot be had.
  send('POST', path, { source: name, dry_run: true }).then(rowsOf, () => '').then((rows) => {
    counts = rows && t('Rows that would be left out: {0}', rows);
    redraw();
  });
}

/**
 * @param {string} pipeline
 * @param {Source} source
 */
export function askRecover(pipeline, { name }) {
  const start = starter(`pipelines/${pipeline}/recover`);
  ask({
    title: t('Recover {0}', `${pipeline}/${name}`),
    fields: () => [
      note(t('The stream gives up its position and jumps to the present. Then every table of the pipeline is verified and repaired.')),
      field(t('Most rows to delete'), amount('max_deletes', undefined, t('no limit')), t('If more rows than this are extra, none is deleted.')),
    ],
    verb: t('Jump and repair'),
    grave: true,
    submit: (values) => start({ source: name, max_deletes: values.number('max_deletes') }),
  });
}

/**
 * @param {string} pipeline
 * @param {Source} source
 */
export function askMove(pipeline, { name, position }) {
  ask({
    title: t('Move the position of {0}', `${pipeline}/${name}`),
    fields: (values) => [
      note(t('Changes that are jumped over are not copied. Every table is resynced afterwards, unless the target takes messages.')),
      field(t('Place'), select('by', [['file', t('In a binlog file')], ['gtid', t('After a GTID set')], ['time', t('At a time')]])),
      {
        gtid: field(t('GTID set'), input('gtid', { key: 'gtid', class: 'mono', required: true, placeholder: position.gtid })),
        time: field(t('Time, with its zone'), input('time', { key: 'time', class: 'mono', required: true, placeholder: '2026-01-05 10:00:00+08:00' })),
        file: pair(field(t('File'), input('file', { class: 'mono', required: true, placeholder: position.file })), field(t('Offset'), amount('position', undefined, '4'))),
      }[values.raw('by')],
      reasonField(),
    ],
    verb: t('Move'),
    grave: true,
    async submit(values) {
      const by = values.raw('by');
      /** @type {{to: Position}} */
      const { to } = await send('PUT', `pipelines/${pipeline}/position`, { source: name, [by]: values.text(by), position: values.number('position'), reason: values.text('reason') });
      tell(t('Moved to {0}.', place(to) || to.gtid));
    },
  });
}
