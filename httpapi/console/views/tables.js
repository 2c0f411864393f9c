// One pipeline, with what has happened to each of its tables.

import { askBackfill, askVerify } from '../forms/jobs.js';
import { askKeys } from '../forms/keys.js';
import { typedName } from '../forms/scope.js';
import { askPurgeShard } from '../forms/shards.js';
import { get } from '../lib/api.js';
import { app, attempt } from '../lib/app.js';
import { h } from '../lib/dom.js';
import { count, rate } from '../lib/format.js';
import { Grid } from '../lib/grid.js';
import { code, order, panel, when } from '../lib/widgets.js';
import { t } from '../lib/words.js';
import { pipelineCard } from './card.js';
import { explanation, reasonBadge } from './incomplete.js';

/** @import { View } from '../lib/app.js' */
/** @import { Page, Table } from '../lib/types.js' */
/** @import { Column } from '../lib/widgets.js' */

/** @typedef {Table & {rate: number | null}} Rated */

const rateWindow = 30_000;
/** In milliseconds. A long list is fetched less often, since it may pass through the state database. */
const restPerTable = 5;

/** @returns {(tables: Table[]) => Rated[]} Adds each table's changes a second, over the loads of the last half minute. */
function rater() {
  const id = (/** @type {Table} */ table) => `${table.source} ${table.quoted}`;
  /** @type {{time: number, live: Map<string, number>}[]} */
  const past = [];
  return (tables) => {
    const time = performance.now();
    while (past.length > 1 && time - past[1].time > rateWindow) past.shift();
    // A new holder, or a reload, counts from zero again.
    if (tables.some((table) => table.rows.live < (past.at(-1)?.live.get(id(table)) ?? 0))) past.length = 0;
    const [first] = past;
    past.push({ time, live: new Map(tables.map((table) => [id(table), table.rows.live])) });
    return tables.map((table) => ({ ...table, rate: first ? ((table.rows.live - (first.live.get(id(table)) ?? 0)) * 1000) / (time - first.time) : null }));
  };
}

/**
 * @param {string} title
 * @param {(table: Rated) => number | null} figure
 * @returns {Column<Rated>}
 */
function figureColumn(title, figure, format = count) {
  const cell = (/** @type {number | null} */ n) => (n ? format(n) : h('span.muted', {}, n ?? '–'));
  return { title, kind: 'number', cell: (table) => cell(figure(table)), sort: (table) => figure(table) ?? 0 };
}

/**
 * @param {string} title
 * @param {'last_change' | 'last_backfilled' | 'last_verified'} field
 * @param {string} [otherwise]
 * @returns {Column<Rated>}
 */
function timeColumn(title, field, otherwise) {
  return { title, kind: 'number', cell: (table) => when(table[field], otherwise), sort: (table) => Date.parse(table[field] ?? '') || 0 };
}

/**
 * @param {{source: string, table: string, into: string}} table
 * @param {boolean} severalSources
 */
export const tableName = ({ source, table, into }, severalSources) => [
  severalSources && h('span.muted', {}, `${source}: `), code(table), into !== table && h('span.muted', {}, ' → ', code(into)),
];

/**
 * @param {string} pipeline
 * @param {boolean} severalSources
 * @returns {Column<Rated>[]}
 */
const columns = (pipeline, severalSources) => [
  {
    title: t('Table'),
    kind: 'wide',
    cell: (table) => [tableName(table, severalSources), table.incomplete && explanation(table.incomplete)],
    sort: (table) => table.table,
  },
  timeColumn(t('Last change'), 'last_change'),
  figureColumn(t('Changes a second'), (table) => table.rate, rate),
  figureColumn(t('Changes'), (table) => table.rows.live),
  figureColumn(t('Looked up'), ({ rows }) => rows.requested + rows.backfilled + rows.repaired),
  timeColumn(t('Last backfill'), 'last_backfilled', t('never')),
  timeColumn(t('Last verification'), 'last_verified', t('never')),
  {
    title: t('Incomplete'),
    kind: 'number',
    cell: ({ incomplete }) => (incomplete ? reasonBadge(incomplete) : h('span.muted', {}, '–')),
    sort: ({ incomplete }) => incomplete?.reason ?? '',
  },
  {
    title: '',
    kind: 'tools',
    cell(table) {
      const scope = { pipeline, source: table.source, table: typedName(table) };
      return [order(t('Backfill'), () => askBackfill(scope)), order(t('Verify'), () => askVerify(scope)), order(t('Keys'), () => askKeys(scope))];
    },
  },
];

/**
 * @param {string} wanted The pipeline, or nothing for the first.
 * @returns {View}
 */
export function tables(wanted) {
  const name = wanted || app.pipelines[0].name;
  const withRates = rater();
  /** @type {Grid<Rated>} */
  const grid = new Grid();
  /** @type {Rated[] | undefined} */
  let items;
  return {
    async load() {
      /** @type {Page<Table>} */
      const page = await get(`pipelines/${name}/tables`);
      items = withRates(page.items);
      return items.length * restPerTable;
    },
    draw() {
      const pipeline = app.pipelines.find((each) => each.name.toLowerCase() === name.toLowerCase());
      const link = (/** @type {{name: string}} */ each) => h('a', { key: each.name, href: `#/pipelines/${each.name}`, 'aria-current': each === pipeline && 'page' }, each.name);
      return [
        app.pipelines.length > 1 && h('nav.chips', { 'aria-label': t('Pipeline') }, app.pipelines.map(link)),
        pipeline && pipelineCard(pipeline),
        pipeline && panel(t('Tables'),
          [h('span.muted', {}, items && count(items.length)), grid.search(), h('small.push', {}, t('Changes and look-ups count from when the holder took the pipeline.')),
            order(t('Removed shards…'), () => attempt(() => askPurgeShard(pipeline.name)))],
          grid.draw(columns(pipeline.name, (pipeline.sources?.length ?? 0) > 1), items)),
      ];
    },
  };
}
