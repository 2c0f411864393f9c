// Who asked for which change, and what came of it.

import { h, valueOf } from '../lib/dom.js';
import { Feed } from '../lib/feed.js';
import { stamp } from '../lib/format.js';
import { choice, code, jobLink, panel, table } from '../lib/widgets.js';
import { t, term } from '../lib/words.js';

/** @import { View } from '../lib/app.js' */
/** @import { AuditEntry } from '../lib/types.js' */

const actions = [
  'backfill', 'verify', 'repair', 'request', 'retry-rejects', 'dismiss-rejects', 'run-schedule', 'pause-job', 'resume-job', 'cancel-job', 'pace-job',
  'pause', 'resume', 'skip', 'position', 'recover', 'reload', 'restore-trash', 'purge-trash',
  'cutover', 'cutover-back', 'cutover-finish', 'cutover-recovery', 'purge-shards',
];

const shortText = 38;

/** @param {string} text JSON or a message, of which a long one shows its start until it is opened. */
function folded(text) {
  if (text.length <= shortText) return h('div.muted', {}, code(text));
  return h('details.fold', {}, h('summary.muted', {}, h('span', {}, code(`${text.slice(0, shortText)}…`))), code(text));
}

/** @param {AuditEntry} entry */
const verdict = ({ status }) => (status ? h('span.badge', { class: status < 400 ? 'good' : 'bad' }, status) : h('span.badge.warn', {}, t('no answer yet')));

/** @param {AuditEntry} entry */
function result({ outcome }) {
  const job = /^\/v1\/jobs\/(\d+)$/.exec(outcome);
  return job ? jobLink(Number(job[1])) : folded(outcome);
}

/** @returns {View} */
export function audit() {
  /** @type {Feed<AuditEntry>} */
  const feed = new Feed('audit', 50);
  const oninput = (/** @type {Event} */ event) => feed.filter('user')(valueOf(event).trim());
  return {
    load: () => feed.load(),
    draw: () => panel(t('Audit log'),
      [choice(t('All actions'), actions, feed.filter('action')), h('input', { type: 'search', placeholder: t('Exact name'), 'aria-label': t('Exact name'), 'aria-keyshortcuts': '/', oninput })],
      table([
        { title: t('Time'), cell: (entry) => stamp(entry.time) },
        { title: t('User'), kind: 'value', cell: (entry) => (entry.user ? code(entry.user) : h('span.muted', {}, '–')) },
        { title: t('Token'), cell: (entry) => term(entry.token) },
        { title: t('Address'), kind: 'value', cell: (entry) => code(entry.address) },
        { title: t('Action'), cell: (entry) => h('strong', {}, term(entry.action)) },
        { title: t('Request'), kind: 'half', cell: (entry) => [code(entry.path), entry.body !== '{}' && folded(entry.body)] },
        { title: t('Outcome'), cell: verdict },
        { title: '', kind: 'half', cell: result },
      ], feed.items, (entry) => entry.id, t('No entries.')),
      feed.pager()),
  };
}
