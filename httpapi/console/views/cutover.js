// A pipeline's cutover: its phase, its checklist, and what does not move with the tables.

import { askFinish, askSwitch } from '../forms/cutover.js';
import { get } from '../lib/api.js';
import { app, messageOf } from '../lib/app.js';
import { h } from '../lib/dom.js';
import { clock, count } from '../lib/format.js';
import { button, code, facts, order, panel, prose, when } from '../lib/widgets.js';
import { inChinese, t, term } from '../lib/words.js';

/** @import { View } from '../lib/app.js' */
/** @import { Cutover, Pipeline } from '../lib/types.js' */

/**
 * @typedef {{en: string, zh: string}} Translation
 * @typedef {{name: string, state: string, problems?: {cause: Translation, cure: Translation}[], more?: number}} Check
 * @typedef {{kind: string, source: string, name: string, state: string, note: Translation, sql?: string, source_sql?: string}} Item
 * @typedef {{ready: boolean, checks: Check[], objects: Item[]}} Report
 */

const shownObjects = 200;

/** @type {Record<string, string>} */
const tones = {
  ok: 'good', warning: 'warn', failed: 'bad', to_create: 'warn', to_decide: 'warn', present: 'good',
  switching: 'warn', undone: 'warn', switched: 'good', switched_back: 'good',
};

/** @param {string} state */
const stateBadge = (state) => h('span.badge', { class: tones[state] }, term(state));

/** @param {Translation} text */
const translated = (text) => (inChinese() ? prose(text.zh, 'zh-CN') : prose(text.en));

/** @returns {Record<string, string>} What each check wants, by its name. */
const demands = () => ({
  pipeline: t('The pipeline is of a kind that can be switched'),
  running: t('Every source is running'),
  complete: t('No table is incomplete or set aside'),
  verified: t('Every table has been verified'),
  drift: t('No table has drifted'),
  rejects: t('No reject is open'),
  jobs: t('No job is at work'),
  lag: t('The lag is low'),
  structure: t('The structure is equal'),
  grants: t('The user has the grants'),
  triggers: t('The triggers will work after the switch'),
  reversible: t('The copy can be reversed'),
  binlog: t('The way back can read the binlog'),
  readers: t('No other pipeline follows these tables'),
  objects: t('The other side has the views, routines, events and accounts'),
  names: t('The names for the fence are free'),
});

/** @param {Pipeline} pipeline */
export function cutoverBadge({ name, cutover: now }) {
  return now && h('a', { href: `#/cutover/${name}` }, t('Cutover'), ' ', stateBadge(now.phase));
}

/** @param {Cutover} now */
function phase(now) {
  const meanings = {
    switching: t('A switch is under way. It will be finished or undone.'),
    switched: t('The target takes the writes, and they flow back into the fenced tables of the source.'),
    switched_back: t('The source takes the writes again, and they flow into the fenced tables of the target.'),
    finished: t('The cutover is finished. Nothing is copied any more.'),
    undone: t('The switch was undone, and all is as before.'),
  };
  return [
    h('p.alarm', { class: tones[now.phase] }, meanings[now.phase]),
    now.error && h('p.alarm.warn', { role: 'alert' }, prose(now.error)),
    facts([
      [t('Live side'), [now.live === 'target' ? t('Target') : t('Source'), ' ', code(now.address ?? '')]],
      [t('Tables'), now.tables && count(now.tables)],
      [t('Pause in writes'), now.pause_seconds && `${count(Math.round(now.pause_seconds * 1000))} ms`],
      [t('Since'), now.since && when(now.since)],
    ]),
  ];
}

/** @param {Pipeline} pipeline */
function orders({ name, cutover: now }) {
  if (now?.phase === 'finished' || now?.phase === 'switching') return null;
  const back = now?.live === 'target';
  return h('span.bar.push', {},
    order(back ? t('Switch back…') : t('Switch…'), () => askSwitch(name, back, now?.fence)),
    now && now.phase !== 'undone' && order(t('Finish…'), () => askFinish(name)));
}

/** @param {Check} check */
function checkItem({ name, state, problems = [], more }) {
  return h('div.alarm.item', { key: name, class: tones[state] },
    h('div.bar', {}, stateBadge(state), code(name), demands()[name]),
    problems.map(({ cause, cure }) => h('dl.trouble', {},
      h('dt', {}, t('Cause')), h('dd', {}, translated(cause)),
      h('dt', {}, t('Cure')), h('dd', {}, translated(cure)))),
    more && h('p.muted', {}, t('and {0} more', count(more))));
}

/** @param {Item} item */
function objectItem(item) {
  return h('div.alarm.object', { class: tones[item.state] },
    h('div.bar', {}, stateBadge(item.state), term(item.kind), code(item.name), h('span.muted', {}, translated(item.note))),
    item.source_sql && h('details', {}, h('summary', {}, t('SQL for {0}', item.source)), h('pre', {}, item.source_sql)),
    item.sql && h('details', {}, h('summary', {}, t('SQL for the other side')), h('pre', {}, item.sql)));
}

/** @param {Item[]} items */
function objects(items) {
  const shown = items.slice(0, shownObjects);
  return items.length > 0 && panel(t('What does not move with the tables'), [
    h('span.muted', {}, count(items.length)),
    shown.length < items.length && h('small', {}, t('The first {0} are listed.', count(shown.length))),
    h('small', {}, prose(t('`freedoor cutover --check --sql` prints all the SQL, in order.'))),
  ], shown.map(objectItem));
}

/**
 * @param {string} wanted The pipeline, or nothing for the first.
 * @returns {View}
 */
export function cutover(wanted) {
  const name = wanted || app.pipelines[0].name;
  const find = () => app.pipelines.find((each) => each.name.toLowerCase() === name.toLowerCase());
  /** @type {{report?: Report, error?: string, time: number} | undefined} */
  let last;
  /** @type {string | undefined} The phase in which it was checked. A check reads every table, so it is not polled. */
  let checkedIn;
  let noReverse = false;
  const isCheckable = () => !['finished', 'switching'].includes(find()?.cutover?.phase ?? '');

  function checkAgain() {
    checkedIn = undefined;
    last = undefined;
    app.refresh();
  }

  function checklist() {
    const report = last?.report;
    const onchange = () => {
      noReverse = !noReverse;
      checkAgain();
    };
    return [
      panel(t('Checklist'), [
        report && h('span.badge', { class: report.ready ? 'good' : 'bad' }, report.ready ? t('Ready') : t('Not ready')),
        h('span.muted', {}, last ? clock(last.time) : h('span.loading', {}, t('Loading…'))),
        h('label.check.push', {}, h('input', { type: 'checkbox', name: 'no_reverse', disabled: !last, onchange }), t('Without a way back')),
        button(t('Check again'), checkAgain, { disabled: !last }),
      ], last?.error && h('p.alarm.bad', { role: 'alert' }, prose(last.error)), report?.checks.map(checkItem)),
      report && objects(report.objects),
    ];
  }

  return {
    async load() {
      const now = find()?.cutover?.phase ?? '';
      if (checkedIn === now || !isCheckable()) return;
      checkedIn = now;
      last = await get(`pipelines/${name}/cutover/check`, { no_reverse: noReverse ? 'true' : '' }).then(
        (report) => ({ report, time: Date.now() }),
        (error) => ({ error: messageOf(error), time: Date.now() }));
    },
    draw() {
      const pipeline = find();
      const link = (/** @type {Pipeline} */ each) => h('a', { key: each.name, href: `#/cutover/${each.name}`, 'aria-current': each === pipeline && 'page' }, each.name);
      return [
        app.pipelines.length > 1 && h('nav.chips', { 'aria-label': t('Pipeline') }, app.pipelines.map(link)),
        pipeline && panel(t('Cutover'), [pipeline.cutover && stateBadge(pipeline.cutover.phase), orders(pipeline)],
          pipeline.cutover ? phase(pipeline.cutover) : h('p.alarm', {}, t('No switch has been made. The source takes the writes.'))),
        isCheckable() && checklist(),
      ];
    },
  };
}
