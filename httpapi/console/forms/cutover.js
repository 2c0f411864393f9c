// The orders that move an application's writes from one side to the other.

import { send } from '../lib/api.js';
import { tell } from '../lib/app.js';
import { t } from '../lib/words.js';
import { ask, field, input, note, select } from './dialog.js';

/** @import { Cutover } from '../lib/types.js' */

/**
 * Only the answer has the SQL, so a notice with that stays until it is closed.
 * @param {string} text
 * @param {Cutover} done
 */
function report(text, { drop_sql: sql }) {
  tell(sql ? [text, t('The fenced tables are kept. Drop them when you no longer need them:'), sql].join('\n') : text, Boolean(sql));
}

/**
 * @param {string} pipeline
 * @param {boolean} back
 * @param {string} [fence] That of the last switch.
 */
export function askSwitch(pipeline, back, fence) {
  ask({
    title: back ? t('Switch {0} back to the source', pipeline) : t('Switch {0} to the target', pipeline),
    fields: () => [
      note(t('Writes to these tables fail from now on, until the application uses the other side.')),
      field(t('Fence'), select('fence', [['rename', t('Rename the tables')], ['none', t('None: I have stopped the writes')]], fence)),
      field(t('Longest pause'), input('max_pause', { placeholder: '5s' }), t('Past this, the switch is undone.')),
      !back && field(t('Way back'), select('reverse', [['', t('Keep one')], ['no', t('Without a way back')]])),
    ],
    verb: t('Switch now'),
    grave: true,
    async submit(values) {
      const body = { fence: values.text('fence'), max_pause: values.text('max_pause'), no_reverse: values.text('reverse') ? true : undefined };
      /** @type {Cutover} */
      const done = await send('POST', `pipelines/${pipeline}/cutover${back ? '/back' : ''}`, body);
      report(t('Switched. Point the application at {0}.', done.address ?? ''), done);
    },
  });
}

/** @param {string} pipeline */
export function askFinish(pipeline) {
  ask({
    title: t('Finish the cutover of {0}', pipeline),
    fields: () => [note(t('The fenced tables get no more changes, so there will be no way back.'))],
    verb: t('Finish it'),
    grave: true,
    async submit() {
      report(t('The cutover is finished. Nothing is copied any more.'), await send('POST', `pipelines/${pipeline}/cutover/finish`));
    },
  });
}
