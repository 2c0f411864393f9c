// A pipeline's card: its charts, its sources and, if it is in trouble, the cause and the cure.

import { askMove, askRecover, askSkip } from '../forms/streams.js';
import { send } from '../lib/api.js';
import { attempt } from '../lib/app.js';
import { chart } from '../lib/chart.js';
import { pauseButton } from '../lib/clicks.js';
import { h } from '../lib/dom.js';
import { count, duration, place, rate } from '../lib/format.js';
import { historyOf, unreached } from '../lib/history.js';
import { badge, code, facts, order, prose, table } from '../lib/widgets.js';
import { inChinese, t } from '../lib/words.js';
import { cutoverBadge } from './cutover.js';
import { driftedAlarm, driftedBadge } from './drifted.js';
import { incompleteAlarm, incompleteBadge } from './incomplete.js';

/** @import { Pipeline, Source, Stop } from '../lib/types.js' */

/**
 * @param {string} cause
 * @param {string | undefined} cure
 * @param {'en' | 'zh-CN'} lang
 */
function causeAndCure(cause, cure, lang) {
  return h('dl.trouble', {},
    h('dt', {}, t('Cause')), h('dd', {}, prose(cause, lang)),
    cure && [h('dt', {}, t('Cure')), h('dd', {}, prose(cure, lang))]);
}

/**
 * A stop's facts, and its cause and cure in the page's language. The English stays at hand, since logs and docs have it.
 * @param {Stop} stop
 */
function stopReport({ code: kind, table: name, key, position, cause, cure }) {
  const english = causeAndCure(cause.en, cure.en, 'en');
  return [
    facts([
      [t('Table'), name && code(name)],
      [t('Key'), key && code(key)],
      [t('After position'), position && code(position)],
      [t('Fault code'), code(kind)],
    ]),
    inChinese() ? causeAndCure(cause.zh, cure.zh, 'zh-CN') : english,
    inChinese() && h('details.original', {}, h('summary', {}, t('In English, as in the logs')), english),
  ];
}

/**
 * @param {string} pipeline
 * @param {Source} source
 */
function trouble(pipeline, source) {
  const { error = '', cause = error, cure, stop } = source;
  const stopped = source.state === 'stopped';
  // A wait has a stopped stream try at once. Whatever comes of it shows in the status.
  const retry = () => attempt(() => send('POST', `pipelines/${pipeline}/wait`, { timeout: '3s' }).catch(() => {}));
  return h('div.alarm', { key: source.name, class: stopped ? 'bad' : 'warn', role: 'alert' },
    h('div.bar', {}, badge(source.state), h('strong', {}, source.name), stopped && h('span.muted', {}, t('It is tried again every 10 s, and goes on by itself once the cause is gone.'))),
    // A source that is retrying has no stop, nor has one that an older process holds.
    stop ? stopReport(stop) : causeAndCure(cause, cure, 'en'),
    stopped && h('div.bar', {},
      order(t('Try again now'), retry),
      source.skippable && order(t('Skip…'), () => askSkip(pipeline, source)),
      stop?.commands?.includes('recover') && order(t('Recover…'), () => askRecover(pipeline, source))));
}

/** @param {Pipeline} pipeline */
function sources({ name, sources }) {
  return table([
    { title: t('Source'), cell: (source) => source.name },
    { title: t('State'), cell: (source) => badge(source.state) },
    { title: t('Lag'), kind: 'number', cell: (source) => (unreached(source) ? '?' : duration(source.lag_seconds)) },
    { title: t('Keys waiting'), kind: 'number', cell: (source) => (source.waiting_keys < 0 ? '?' : count(source.waiting_keys)) },
    { title: t('Position'), cell: (source) => code(place(source.position)) },
    { title: 'GTID', kind: 'wide', cell: (source) => h('code.clip.muted', { title: source.position.gtid }, source.position.gtid) },
    { title: '', kind: 'tools', cell: (source) => [order(t('Move…'), () => askMove(name, source)), order(t('Recover…'), () => askRecover(name, source))] },
  ], sources ?? [], (source) => source.name, t('No process holds this pipeline.'));
}

/** @param {Pipeline} pipeline */
export function pipelineCard(pipeline) {
  const { name, state, holder } = pipeline;
  const samples = historyOf(name);
  const troubled = (pipeline.sources ?? []).filter((source) => source.error);
  const paused = state === 'paused' || pipeline.sources?.some((source) => source.state === 'paused');
  return h('section.panel', { key: name },
    h('div.bar.head', {},
      h('h2', {}, h('a', { href: `#/pipelines/${name}` }, name)), badge(state),
      pipeline.follow === false && h('strong', {}, t('Does not follow')), driftedBadge(pipeline), incompleteBadge(pipeline), cutoverBadge(pipeline),
      h('span.muted', {}, holder ? [t('held by'), ' ', code(holder)] : t('No process holds this pipeline.')),
      pauseButton(`pipelines/${name}`, Boolean(paused), { class: 'push' })),
    pipeline.follow === false && h('p.muted', {}, t('Something else keeps this target up to date. The lag and position here are only about this pipeline’s requests.')),
    troubled.map((source) => trouble(name, source)),
    troubled.length === 0 && pipeline.error && h('p.alarm.warn', {}, prose(pipeline.error)),
    driftedAlarm(pipeline),
    incompleteAlarm(pipeline),
    h('div.charts', {},
      chart({ id: `${name} lag`, label: t('Lag'), points: samples.map(({ time, lag }) => ({ time, value: lag })), format: duration, least: 1 }),
      chart({ id: `${name} rows`, label: t('Rows a second'), points: samples.map(({ time, rate }) => ({ time, value: rate })), format: rate, least: 10 })),
    sources(pipeline));
}
