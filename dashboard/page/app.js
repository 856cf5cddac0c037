// Puts the panels together into three pages, and keeps the one in view up to date.

const POLL_MS = 1000;

function taskPage(site, index) {
  const [verdict, progress, grid, wholeGrid, knowledge] = Array.from({length: 5}, () => new Slot());
  const chart = new ProgressChart(refresh);
  const candidates = new CandidatesPanel(index, refresh);
  const payoff = new PayoffPanel(index);
  const workers = new WorkersPanel(site.campaigns !== null);
  const keys = ['run', `task/${index}`, `elites/${index}`];
  const ofTask = (view) => (run, history, elites) => view({...run.tasks[index], elites: rankedElites(elites)}, history);
  return {
    elements: [
      panel('result', 'Result', null, verdict.element),
      el('div.pair',
        panel('progress', 'Progress', 'How the best time fell', progress.element, chart.box),
        panel('kinds', 'Kinds', 'What kinds of kernel were found', grid.element)),
      el('div.annex', wholeGrid.element),
      candidates.element, payoff.element, workers.element,
      panel('knowledge', 'Knowledge', 'What the knowledge base knows', knowledge.element),
    ],
    async update(run) {
      const [, history, elites] = await Promise.all(keys.map(load));
      await Promise.all([
        verdict.show(keys, ofTask((task) => verdictView(site, run, task, history))),
        progress.show(keys, ofTask((task) => chart.draw(task, history)), chart.near, darkScheme.matches),
        grid.show(keys, ofTask(gridView)),
        wholeGrid.show(keys, ofTask(wholeGridView)),
        candidates.update({...run.tasks[index], elites}, history),
        payoff.update(run),
        workers.update(({tasks}) => [tasks[index]], run),
      ]);
      await knowledge.show([`knowledge/${index}`], knowledgeView);
    },
    close: () => chart.close(),
  };
}

function runPage(site) {
  const [summary, list] = [new Slot(), new Slot()];
  const filter = el('input', {type: 'search', placeholder: 'Filter', ariaLabel: 'Filter the tasks', oninput: refresh});
  const payoff = new PayoffPanel(null);
  const workers = new WorkersPanel(site.campaigns !== null);
  return {
    elements: [
      panel('result', 'Result', null, summary.element),
      panel('tasks', 'Tasks', null, el('div.toolbar', el('h2', 'The tasks'), filter), list.element),
      payoff.element, workers.element,
    ],
    update: (run) => Promise.all([
      summary.show(['run'], () => runSummary(site, run)),
      list.show(['run'], () => taskTable(site, run, filter.value), filter.value),
      payoff.update(run),
      workers.update(({tasks}) => tasks, run),
    ]),
  };
}

function campaignsPage() {
  const list = new Slot();
  const workers = new WorkersPanel(true);
  return {
    elements: [panel('campaigns', 'Campaigns', 'The campaigns', list.element), workers.element],
    update: () => Promise.all([list.show(['site', 'status'], campaignTable), workers.update(null)]),
  };
}

const troublePage = (message) => ({elements: [el('section', el('p.alarm', message))], update() {}});

// What the address asks for. Pages with the same trail are the same page.
async function wantedPage() {
  const {run: campaign, task} = route();
  const site = await load('site');
  const trail = [[site.name, {}]];
  if (site.campaigns && !campaign) return {trail, make: campaignsPage};
  if (campaign) trail.push([campaign, {run: campaign}]);
  const run = await load('run');
  if (!run) throw new Error(`There is no campaign ${campaign}.`);
  const index = task ?? (run.tasks.length === 1 ? 0 : null);
  if (index === null) return {trail, run, make: () => runPage(site)};
  if (!run.tasks[index]) throw new Error(`There is no task ${index}.`);
  trail.push([run.tasks[index].name, {run: campaign, task: index}]);
  return {trail, run, make: () => taskPage(site, index)};
}

let current = {};

function turnTo(name, trail, make) {
  current.page?.close?.();
  choicesMade.delete('candidate list');
  current = {name, page: make()};
  document.getElementById('page').replaceChildren(...current.page.elements);
  document.getElementById('trail').replaceChildren(linkTo({}, el('strong', 'landrace')),
    ...trail.map(([label, place]) => linkTo(place, label)));
  document.getElementById('sections').replaceChildren(...[...document.querySelectorAll('section[id]')]
    .map(({id, dataset}) => el('button', {onclick: () => reveal(id)}, dataset.label)));
  document.title = [...trail.map(([label]) => label).reverse(), 'landrace'].join(' · ');
  scrollTo(0, 0);
}

function showPulse() {
  const [tone, text] = !LIVE ? ['plain', 'report'] : server.reachable ? ['good', 'live'] : ['warn', 'disconnected'];
  const pulse = document.getElementById('pulse');
  if (pulse.textContent !== text) pulse.replaceChildren(badge(tone, text));
  pulse.title = tone === 'warn' ? 'Its server has stopped. `landrace dashboard DIR` shows the run again.' : '';
}

async function drawPage() {
  const hash = location.hash;
  try {
    const {trail, run, make} = await wantedPage();
    if (hash !== location.hash) return;
    if (current.name !== JSON.stringify(trail)) turnTo(JSON.stringify(trail), trail, make);
    await current.page.update(run);
  } catch (error) {
    if (hash !== location.hash) return;
    if (current.name !== error.message) turnTo(error.message, [], () => troublePage(error.message));
  }
}

let drawsUnderWay = 0;

async function refresh() {
  document.body.ariaBusy = 'true';
  ++drawsUnderWay;
  await drawPage();
  showPulse();
  document.body.ariaBusy = String(--drawsUnderWay > 0);
}

async function poll() {
  const start = performance.now();
  if (!document.hidden || !current.page) {
    ++server.round;
    await refresh();
  }
  if (LIVE) setTimeout(poll, Math.max(POLL_MS - (performance.now() - start), POLL_MS / 4));
}

addEventListener('hashchange', refresh);
darkScheme.addEventListener('change', refresh);
poll();
