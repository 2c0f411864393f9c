// What was not carried out, and why.

import { ask, note } from '../forms/dialog.js';
import { send } from '../lib/api.js';
import { attempt, tell } from '../lib/app.js';
import { h } from '../lib/dom.js';
import { Feed } from '../lib/feed.js';
import { count, stamp } from '../lib/format.js';
import { choice, code, jobLink, literal, order, panel, prose, table } from '../lib/widgets.js';
import { t, term } from '../lib/words.js';

/** @import { View } from '../lib/app.js' */
/** @import { Reject, Retried } from '../lib/types.js' */

const reasons = ['unknown_table', 'bad_type', 'bad_key', 'not_in_source', 'still_in_source', 'key_clash', 'refused', 'skipped', 'ddl_refused', 'rows_not_logged', 'target_restored', 'table_renamed'];

/** @param {{ids?: number[], pipeline?: string, reason?: string}} which */
async function retry(which) {
  /** @type {Retried} */
  const { queued, left, left_because: causes } = await send('POST', 'rejects/retry', which);
  const lines = causes.map((cause) => `${count(cause.count)}: ${cause.message}`);
  tell([t('Queued: {0}. Left: {1}. One that fails again is a reject again.', count(queued), count(left)), ...lines].join('\n'), left > 0);
}

/** @param {Record<string, string>} filters */
function askRetryAll({ pipeline, reason }) {
  ask({
    title: t('Retry rejects'),
    fields: () => [
      note(t('The rows of all these rejects, on every page, are looked up again:')),
      h('strong', {}, `${pipeline || t('All pipelines')} · ${reason ? term(reason) : t('All reasons')}`),
    ],
    verb: t('Retry them'),
    submit: () => retry({ pipeline: pipeline || undefined, reason: reason || undefined }),
  });
}

/** @returns {View} */
export function rejects() {
  /** @type {Feed<Reject>} */
  const feed = new Feed('rejects', 50);
  return {
    load: () => feed.load(),
    draw: () => panel(t('Rejects'),
      [feed.pipelineFilter(), choice(t('All reasons'), reasons, feed.filter('reason')), order(t('Retry all…'), () => askRetryAll(feed.filters), { class: 'push', disabled: !feed.items?.length })],
      table([
        { title: t('Time'), cell: (reject) => stamp(reject.time) },
        { title: t('Stream'), cell: (reject) => [`${reject.pipeline}/${reject.source} `, reject.job && jobLink(reject.job)] },
        { title: t('Table'), kind: 'value', cell: (reject) => code(reject.table) },
        { title: t('Key'), kind: 'value', cell: (reject) => h('code', {}, reject.key.split('\x01').map((part, i) => [i > 0 && h('span.muted', {}, ' · '), literal(part)])) },
        { title: t('Type'), cell: (reject) => code(reject.type) },
        { title: t('Reason'), cell: (reject) => h('span.badge.warn', { title: reject.reason }, term(reject.reason)) },
        { title: t('Message'), kind: 'wide', cell: (reject) => prose(reject.message) },
        { title: '', kind: 'tools', cell: (reject) => order(t('Retry'), () => attempt(() => retry({ ids: [reject.id] }))) },
      ], feed.items, (reject) => reject.id, t('No rejects.')),
      feed.pager()),
  };
}
