// The lists of a run's tasks, and of a coordinator's campaigns.

const speedupOfTask = (task) => (bestIsBaseline(task) ? 1 : task.best?.speedup);

// Speed-ups over different kinds of baseline are never averaged.
function baselineTiles(tasks) {
  const kindOf = ({baseline: {name}}) => (/^(PyTorch|torch\.)/.test(name) ? 'PyTorch' :
    name === 'plain program' ? 'the plain program' : 'your own kernels');
  const done = tasks.filter((task) => task.finished && task.best && !task.error);
  return ['PyTorch', 'your own kernels', 'the plain program'].map((kind) => {
    const own = done.filter((task) => kindOf(task) === kind);
    return own.length > 0 && tile(`Against ${kind}`,
      factorText(Math.exp(sum(own, (task) => Math.log(speedupOfTask(task))) / own.length)),
      `The geometric mean of ${counted(own.length, 'task')}`);
  });
}

function runSummary(site, {tasks, llm, skipped}) {
  const words = tasks.map((task) => outcomeOf(task).word);
  const count = (word) => words.filter((other) => other === word).length;
  const others = ['no faster', 'failed', 'not finished', 'not begun'].filter(count)
    .map((word) => `${countText(count(word))} ${word}`);
  return [
    el('p.subject', el('strong', route().run || site.name)),
    el('h1', el(count('faster') > 0 ? 'span.good' : 'span', `${countText(count('faster'))} of ${counted(tasks.length, 'task')}`),
      ' got a faster kernel', others.length > 0 && el('span.aside', others.join(', '))),
    el('div.tiles', baselineTiles(tasks),
      tile('Evaluations', countText(sum(tasks, ({evaluations}) => evaluations)),
        `In ${secondsText(sum(tasks, (task) => task.search_seconds))} of search`),
      llm && tile('Calls to LLMs', countText(llm.calls), costText(llm))),
    skipped.length > 0 && disclosure('skipped', el('span.bad', `${counted(skipped.length, 'file')} gave no task`),
      () => facts(skipped.map(({file, error}) => [file, error]))),
  ];
}

function taskTable(site, run, filter) {
  const rows = run.tasks.map((task, index) => ({...task, index, best: task.error ? null : task.best}))
    .filter((task) => [task.name, task.folder, task.device, outcomeOf(task).word].join(' ').toLowerCase()
      .includes(filter.toLowerCase()));
  if (rows.length === 0) return hint('No task matches.');
  const sizesOf = ({dims}) => Object.entries(dims).map((dim) => dim.join('=')).join(' ');
  return table('tasks', [
    {name: 'Task', kind: 'name', value: ({name}) => name, cell: (task) =>
      [linkTo({run: route().run, task: task.index}, task.name), el('div.hint', sizesOf(task))]},
    new Set(run.tasks.map(({device}) => device).filter(Boolean)).size > 1 && textColumn('Device', ({device}) => device),
    {name: 'Outcome', value: (task) => outcomeOf(task).word,
      cell: (task) => badge(outcomeOf(task).tone, outcomeOf(task).word)},
    {name: 'Speed-up', kind: 'number', value: speedupOfTask, help: 'With its 95% interval, or the range of a few rounds',
      cell: (task) => (!task.best ? '–' : bestIsBaseline(task) ? 'the baseline' :
        [el('strong', speedupText(task.best)), el('div.hint', intervalText(task.best))])},
    textColumn('Against', ({baseline}) => baseline.name),
    numberColumn('Time', ({best}) => best?.ms, timeText),
    {name: 'Of the limit', kind: 'whole', value: ({best}) => best?.roofline_share, cell: ({best}) =>
      (best?.roofline_share ? [meter(best.roofline_share), shareText(best.roofline_share)] : '–')},
    numberColumn('Evaluations', ({evaluations}) => evaluations),
    {name: 'Kernel', kind: 'name', cell: ({best, error}) => (error ? el('span.bad', error.split('\n')[0]) :
      best?.file ? el('code', {title: best.file}, shortPath(site, run, best.file)) : '–')},
  ], rows, {size: 50});
}

function campaignTable(site, status) {
  if (site.campaigns.length === 0) return howTo('There is none yet. `landrace submit` sends one.');
  const rows = [...site.campaigns].reverse().map((name) =>
    ({name, ...status?.campaigns.find((campaign) => campaign.name === name)}));
  const inState = (tasks, wanted) => tasks.filter(({state}) => enumWord(state) === wanted).length;
  const tones = {running: 'accent', finished: 'good', failed: 'bad'};
  return table('campaigns', [
    {name: 'Campaign', kind: 'name', cell: ({name}) => linkTo({run: name}, name)},
    status && {name: 'State', cell: ({state, failure}) => state && [
      badge(tones[enumWord(state)] ?? 'plain', enumWord(state)), ' ',
      new TextDecoder().decode(Uint8Array.from(atob(failure), (byte) => byte.charCodeAt(0))),
    ]},
    status && {name: 'Tasks done', cell: ({tasks}) => tasks?.length > 0 &&
      [meter(inState(tasks, 'done') / tasks.length), `${inState(tasks, 'done')} of ${tasks.length}`]},
    status && numberColumn('Failed', ({tasks}) => tasks && inState(tasks, 'failed')),
    status && numberColumn('Evaluations', ({tasks}) => tasks && sum(tasks, (task) => Number(task.evaluations))),
    status && numberColumn('Workers', ({workers}) => workers),
  ], rows);
}
