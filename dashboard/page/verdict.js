// Did I get a faster kernel, against what, how sure, and where is it?

// `task` is an entry of the tasks of `show --json`.
function outcomeOf(task) {
  if (task.error) return {tone: 'bad', word: 'failed'};
  if (!task.finished) return {tone: 'plain', word: task.evaluations > 0 ? 'not finished' : 'not begun'};
  return task.best?.faster_than_baseline ? {tone: 'good', word: 'faster'} : {tone: 'warn', word: 'no faster'};
}

// As the user named the run's folder.
function shortPath(site, run, file) {
  const folder = [site.folder.replace(/\/+$/, ''), route().run].filter(Boolean).join('/');
  return folder + file.slice(run.folder.replace(/\/+$/, '').length);
}

function headline(task) {
  const {best, baseline, error, finished} = task;
  if (error) return el('h1.bad', 'This task failed');
  if (!best) return el('h1', 'No kernel has passed every check yet');
  const soFar = finished ? '' : ', so far';
  const rival = rivalText(baseline.name);
  if (best.faster_than_baseline) {
    return el('h1', el('span.good', `${speedupText(best)} faster`), ` than ${rival}${soFar}`);
  }
  const why = bestIsBaseline(task) ? 'it is still the best itself' :
    `${speedupText(best)} its speed${best.speedup > 1 ? ', which is within the noise' : ''}`;
  return el('h1', el('span.warn', 'No faster'), ` than ${rival}${soFar}`, el('span.aside', why));
}

function tile(label, figure, ...remarks) {
  return el('div.tile', el('div.label', label), el('div.figure', figure), el('div.remark', remarks));
}

function limitTile({best, roofline_ms: limit}) {
  if (limit == null) return tile('Share of the limit', '–', 'No limit is known for this task');
  const share = best.roofline_share;
  return tile('Share of the limit', [shareText(share), meter(share)],
    `Measured roofline: ${timeText(limit)}`,
    share > 1.1 && ', without tensor cores or caches');
}

function verdictTiles(task) {
  const {best, baseline} = task;
  return el('div.tiles',
    tile('Best kernel', timeText(best.ms), timingIntervalText(best)),
    tile('Baseline', timeText(baseline.ms), baseline.name),
    bestIsBaseline(task) ? tile('Speed-up, 95% interval', '–', 'The best kernel is the baseline') :
      tile(`Speed-up, ${best.speedup_bounds ?? '95% interval'}`, intervalText(best) || '–',
        best.confirmed ? 'Measured again, in turn with the baseline' : 'Not yet measured again'),
    limitTile(task));
}

function whereItIs(site, run, task, history) {
  const {best} = task;
  const name = task.target === 'cuda' ? 'best.cu' : 'best.cl';
  return el('span.actions',
    best.file ? el('code', shortPath(site, run, best.file)) : 'Not on file here.',
    el('span', 'candidate ', candidateLink(best.id)),
    best.file && copyButton('Copy full path', best.file),
    history.best_text != null && saveButton(name, history.best_text));
}

function checksText({best, pytorch}) {
  return [
    'Passed every input family that gives a verdict.',
    best.sanitizer && `Sanitizer: ${best.sanitizer}.`,
    pytorch?.agrees && 'PyTorch agrees with the exported module.',
  ].filter(Boolean).join(' ');
}

function searchText(task) {
  const verdicts = Object.entries(task.verdicts).filter(([, count]) => count > 0)
    .map(([word, count]) => `${countText(count)} ${verdictText(word)}`).join(', ');
  const end = !task.finished ? 'Not finished.' :
    !task.error && `Stopped as ${STOP_REASONS[task.stop_reason] ?? spaced(task.stop_reason ?? 'it ended')}.`;
  return `${counted(task.evaluations, 'evaluation')} in ${fixed(task.search_seconds, 1)} s` +
    `${verdicts && `: ${verdicts}`}. ${end || ''}`;
}

function notesOn(task) {
  const bounds = Object.entries(task.tolerance ?? {}).map((bound) => bound.join(' '));
  return [
    task.baseline.name === 'plain program' &&
      'The plain program has one kernel for each operator. This is not a comparison with PyTorch.',
    bounds.length > 0 && `The task replaces the default bounds on errors: ${bounds.join(', ')}.`,
    ...task.best?.notes ?? [], ...task.notes,
  ].filter(Boolean);
}

function verdictView(site, run, task, history) {
  const sizes = Object.entries(task.dims).map((dim) => dim.join(' = ')).join(', ');
  const best = task.best;
  return [
    el('p.subject', el('strong', task.name), task.device && ` on ${task.device} (${task.target})`,
      sizes && el('span.sizes', sizes)),
    headline(task),
    task.error && el('pre.alarm', task.error),
    best && !task.error && verdictTiles(task),
    facts([
      best && ['Kernel', whereItIs(site, run, task, history)],
      best && !task.error && ['Checks', checksText(task)],
      ['PyTorch', task.pytorch?.peers.map((peer) => `${peer.name} ${timeText(peer.ms)}`).join('; ')],
      ['Search', searchText(task)],
      ...notesOn(task).map((note) => ['Note', note]),
    ]),
  ];
}
