// The form that deletes the rows of a shard which is no longer copied.

import { get, send } from '../lib/api.js';
import { tell } from '../lib/app.js';
import { count } from '../lib/format.js';
import { t } from '../lib/words.js';
import { ask, field, note, select } from './dialog.js';

/** @typedef {{shard: string, table: string, rows: number}} RemovedShard */

/** @param {RemovedShard[]} shards */
const rowsOf = (shards) => count(shards.reduce((sum, { rows }) => sum + rows, 0));

/** @param {string} pipeline */
export async function askPurgeShard(pipeline) {
  /** @type {{items: RemovedShard[]}} */
  const { items } = await get(`pipelines/${pipeline}/shards`);
  if (items.length === 0) {
    tell(t('No removed shard has rows on the target.'));
    return;
  }
  const names = [...new Set(items.map(({ shard }) => shard))];
  /** @param {string} name */
  const label = (name) => t('{0} (rows: {1})', name, rowsOf(items.filter(({ shard }) => shard === name)));
  ask({
    title: t('Purge a removed shard of {0}', pipeline),
    fields: () => [
      note(t('No pipeline copies these shards any more. A purge deletes their rows from the target.')),
      field(t('Shard'), select('shard', names.map((name) => [name, label(name)]))),
    ],
    verb: t('Delete its rows'),
    grave: true,
    async submit(values) {
      /** @type {{items: RemovedShard[]}} */
      const purged = await send('POST', `pipelines/${pipeline}/shards/purge`, { shard: values.raw('shard') });
      tell(t('Rows deleted: {0}.', rowsOf(purged.items)));
    },
  });
}
