// The rows that a pipeline's target has lost wholesale, and still keeps.

import { ask, field, input, note } from '../forms/dialog.js';
import { send } from '../lib/api.js';
import { app, tell } from '../lib/app.js';
import { h } from '../lib/dom.js';
import { Feed } from '../lib/feed.js';
import { count, stamp } from '../lib/format.js';
import { code, order, panel, table, when } from '../lib/widgets.js';
import { t } from '../lib/words.js';

/** @import { View } from '../lib/app.js' */

/**
 * @typedef {object} Entry
 * @property {number} id
 * @property {string} table
 * @property {string} cause
 * @property {number} rows
 * @property {boolean} [estimated]
 * @property {string} kept_in
 * @property {string} removed_at
 * @property {string} expires_at
 */

/** @param {Entry} entry */
const rowsOf = (entry) => (entry.estimated ? t('about {0}', count(entry.rows)) : count(entry.rows));

/**
 * @param {string} path
 * @param {Entry} entry
 */
function askRestore(path, entry) {
  ask({
    title: t('Restore the rows of {0}', entry.table),
    fields: () => [
      note(t('They are copied back on the target. No row that is there is changed.')),
      field(t('Into another table'), input('into', { class: 'mono', placeholder: entry.table })),
    ],
    verb: t('Restore them'),
    async submit(values) {
      /** @type {{table: string, restored: number, left: number, note?: string}} */
      const done = await send('POST', `${path}/${entry.id}/restore`, { into: values.text('into') });
      const text = t('Restored into {0}: {1}. Left in the trash: {2}.', done.table, count(done.restored), count(done.left));
      tell([text, done.note].join('\n').trim(), done.left > 0);
    },
  });
}

/**
 * @param {string} path
 * @param {Entry} entry
 */
function askPurge(path, entry) {
  ask({
    title: t('Purge the rows of {0}', entry.table),
    fields: () => [note(t('These rows are deleted for good: {0}.', rowsOf(entry)))],
    verb: t('Purge them'),
    grave: true,
    async submit() {
      /** @type {{note?: string}} */
      const done = await send('POST', `${path}/purge`, { ids: [entry.id] });
      tell([t('Purged.'), done.note].join('\n').trim());
    },
  });
}

/**
 * @param {string} wanted The pipeline, or nothing for the first.
 * @returns {View}
 */
export function trash(wanted) {
  const name = wanted || app.pipelines[0].name;
  const path = `pipelines/${name}/trash`;
  /** @type {Feed<Entry>} */
  const feed = new Feed(path, 50);
  /** @param {{name: string}} pipeline */
  const link = (pipeline) => {
    const current = pipeline.name.toLowerCase() === name.toLowerCase();
    return h('a', { key: pipeline.name, href: `#/trash/${pipeline.name}`, 'aria-current': current && 'page' }, pipeline.name);
  };
  /** @param {Entry} entry */
  const tools = (entry) => [order(t('Restore…'), () => askRestore(path, entry)), order(t('Purge…'), () => askPurge(path, entry))];
  return {
    load: () => feed.load(),
    draw: () => [
      app.pipelines.length > 1 && h('nav.chips', { 'aria-label': t('Pipeline') }, app.pipelines.map(link)),
      panel(t('Trash'), null,
        table([
          { title: t('Time'), cell: (entry) => stamp(entry.removed_at) },
          { title: t('Table'), kind: 'value', cell: (entry) => code(entry.table) },
          { title: t('Rows'), kind: 'number', cell: rowsOf },
          { title: t('Removed by'), kind: 'wide', cell: (entry) => code(entry.cause) },
          { title: t('Kept in'), kind: 'value', cell: (entry) => code(entry.kept_in) },
          { title: t('Expires'), cell: (entry) => when(entry.expires_at) },
          { title: '', kind: 'tools', cell: tools },
        ], feed.items, (entry) => entry.id, t('The trash is empty. A MySQL target keeps dropped and truncated rows here.')),
        feed.pager()),
    ],
  };
}
