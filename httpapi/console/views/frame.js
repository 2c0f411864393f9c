// What stands around every view: the tabs, the orders that start work, and notices.

import { askName, signOut } from '../forms/identity.js';
import { askBackfill, askVerify } from '../forms/jobs.js';
import { askKeys } from '../forms/keys.js';
import { credentials } from '../lib/api.js';
import { app, worst } from '../lib/app.js';
import { h } from '../lib/dom.js';
import { badge, button, order, prose } from '../lib/widgets.js';
import { language, switchLanguage, t } from '../lib/words.js';

/** @import { Child } from '../lib/dom.js' */

const prefersDark = matchMedia('(prefers-color-scheme: dark)');

export const theme = () => localStorage.getItem('theme') ?? (prefersDark.matches ? 'dark' : 'light');

/** @param {() => void} change */
const andRedraw = (change) => () => {
  change();
  app.redraw();
};

/** @param {{tab: string, item: string}} route */
function navigation({ tab, item }) {
  const tabs = [['', t('Overview')], ['pipelines', t('Tables')], ['jobs', t('Jobs')], ['rejects', t('Rejects')], ['schedules', t('Schedules')], ['audit', t('Audit log')],
    ['trash', t('Trash')], ['cutover', t('Cutover')]];
  const scope = { pipeline: (tab === 'pipelines' && item) || app.pipelines[0].name };
  const troubled = worst();
  return [
    h('nav', {}, tabs.map(([name, label], i) => h('a', { href: `#/${name}`, 'aria-current': name === tab && 'page', 'aria-keyshortcuts': i + 1 }, label))),
    troubled && h('a', { href: `#/pipelines/${troubled.name}` }, troubled.name, ' ', badge(troubled.state)),
    h('span.bar.push', {},
      order(t('Backfill…'), () => askBackfill(scope), { 'aria-keyshortcuts': 'b' }),
      order(t('Verify…'), () => askVerify(scope), { 'aria-keyshortcuts': 'v' }),
      order(t('Send keys…'), () => askKeys(scope), { 'aria-keyshortcuts': 'k' })),
  ];
}

/** @param {boolean} inside */
function settings(inside) {
  const dark = theme() === 'dark';
  return h('span.bar.settings', { class: !inside && 'push' },
    app.access === 'read' && h('span.badge.warn', {}, t('read-only')),
    inside && button(credentials.user || t('Your name'), askName),
    inside && app.access !== 'none' && button(t('Sign out'), signOut),
    button(language() === 'en' ? '中文' : 'English', andRedraw(switchLanguage)),
    button(dark ? t('Light') : t('Dark'), andRedraw(() => localStorage.setItem('theme', dark ? 'light' : 'dark'))));
}

function shortcuts() {
  const keys = [['1–8', t('Tabs')], ['/', t('Filter')], ['b', t('Backfill')], ['v', t('Verify')], ['k', t('Send keys')]];
  return h('footer.bar', {}, keys.map(([key, label]) => h('small', {}, h('kbd', {}, key), label)),
    h('small.push', {}, t('Times are in {0}', Intl.DateTimeFormat().resolvedOptions().timeZone)));
}

/**
 * @param {{tab: string, item: string} | null} route Null until the visitor is let in.
 * @param {Child} content
 */
export function frame(route, content) {
  const { notice } = app;
  return [
    h('header.bar', {}, h('a.brand', { href: '#/' }, h('img', { src: 'console/icon.svg', alt: '' }), 'freedoor'), route && navigation(route), settings(route !== null)),
    content,
    route && shortcuts(),
    h('div.notices', { role: 'status' }, notice && h('div.alarm.bar', { class: notice.bad ? 'warn' : 'good' },
      prose(notice.text), button(t('Close'), andRedraw(() => { app.notice = null; }), { class: 'push' }))),
  ];
}

/**
 * Presses the control that has a key as its shortcut.
 * @param {KeyboardEvent} event
 */
export function pressShortcut(event) {
  const typing = event.target instanceof Element && event.target.matches('input, textarea, select');
  if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog')) return;
  const control = [...document.querySelectorAll('[aria-keyshortcuts]')].find((each) => each.getAttribute('aria-keyshortcuts') === event.key);
  if (!(control instanceof HTMLElement)) return;
  event.preventDefault();
  control.focus();
  control.click();
}
