// Starts the console: chooses the view by the address, keeps it loaded, and draws it.

import { signIn } from './forms/identity.js';
import { get, now } from './lib/api.js';
import { app, worst } from './lib/app.js';
import { ignoreSecondClick } from './lib/clicks.js';
import { h, render } from './lib/dom.js';
import { clock } from './lib/format.js';
import { record } from './lib/history.js';
import { Poll } from './lib/poll.js';
import { prose } from './lib/widgets.js';
import { language, t, term } from './lib/words.js';
import { audit } from './views/audit.js';
import { cutover } from './views/cutover.js';
import { frame, pressShortcut, theme } from './views/frame.js';
import { job } from './views/job.js';
import { jobs } from './views/jobs.js';
import { overview } from './views/overview.js';
import { rejects } from './views/rejects.js';
import { schedules } from './views/schedules.js';
import { tables } from './views/tables.js';
import { trash } from './views/trash.js';

/** @import { View } from './lib/app.js' */
/** @import { Page, Pipeline } from './lib/types.js' */

/** @type {Map<string, (item: string) => View>} */
const views = new Map(Object.entries({
  pipelines: tables, jobs: (/** @type {string} */ id) => (id ? job(id) : jobs()), rejects, schedules, audit, trash, cutover,
}));

/** @type {{tab: string, item: string, view: View, poll: Poll} | null} */
let shown = null;
let lastAnswer = 0;

function open() {
  // Only what a name or an id can be gets into a path of the API.
  const [, tab = '', item = ''] = /^#\/(\w+)(?:\/((?!\.+$)[\w.-]+))?$/.exec(location.hash) ?? [];
  const view = (views.get(tab) ?? overview)(item);
  close();
  shown = { tab, item, view, poll: new Poll(async () => (document.hidden ? 0 : view.load()), 2000, 20_000) };
}

// The sign-in form takes the place of a view's filters. The view goes too, or they would stay on unseen.
function close() {
  shown?.poll.stop();
  shown = null;
}

// It goes on in a hidden tab too, for the charts and the tab's title.
async function loadStatus() {
  if (app.access === 'wanted') return;
  // After a restart the same token may mean something else.
  if (!app.access || status.error) app.access = /** @type {{token: 'full' | 'read' | 'none'}} */ (await get('access')).token;
  /** @type {Page<Pipeline>} */
  const { items } = await get('pipelines');
  app.pipelines = items;
  record(items, (lastAnswer = now()));
  if (!shown) open();
}

/** Why what is shown of the pipelines is old, if it is. */
const silence = () => status.error || (status.late ? t('freedoor is slow to answer.') : '');

function title() {
  const troubled = worst();
  if (silence() && app.access !== 'wanted') return `⚠ ${t('no answer')} · freedoor`;
  return troubled ? `⚠ ${troubled.name} ${term(troubled.state)} · freedoor` : 'freedoor';
}

function page() {
  if (app.access === 'wanted') return frame(null, h('main', {}, signIn()));
  const error = silence() || shown?.poll.error;
  return frame(shown, h('main', { key: `${shown?.tab}/${shown?.item}`, class: silence() ? 'stale' : error && 'failed' },
    error && h('p.alarm.bad', { role: 'alert' }, prose(error), ' ', silence() && lastAnswer > 0 && t('What you see is from {0}.', clock(lastAnswer))),
    shown?.view.draw()));
}

app.redraw = () => {
  if (app.access === 'wanted') close();
  document.documentElement.lang = language();
  document.documentElement.dataset.theme = theme();
  document.title = title();
  if (!document.hidden) render(/** @type {Element} */ (document.getElementById('app')), page());
};
app.refresh = () => {
  status.hurry();
  shown?.poll.hurry();
  app.redraw();
};

// The status is slow when a holder is frozen, which is no time to look less often.
const status = new Poll(loadStatus, 1000, 1000);
addEventListener('hashchange', () => {
  app.notice = null;
  if (shown) open();
  app.redraw();
  scrollTo(0, 0);
});
addEventListener('visibilitychange', app.refresh);
addEventListener('click', ignoreSecondClick, { capture: true });
addEventListener('keydown', pressShortcut);
app.redraw();
