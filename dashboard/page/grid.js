// What kinds of kernel were found? The archive's grid, as a heat map for each pair of axes.

// The least share of the fastest elite's speed for each shade.
const HEAT_STEPS = [0, 0.3, 0.6, 0.85, 0.95];

function axisPairs(rank, every) {
  if (rank === 1) return [[0, null]];
  const pairs = [];
  for (let down = 0; down < rank; ++down) {
    for (let across = down + 1; across < rank; ++across) {
      const neighbours = across === down + 1 && (down % 2 === 0 || (rank % 2 === 1 && across === rank - 1));
      if (every || neighbours) pairs.push([down, across]);
    }
  }
  return pairs;
}

const kindText = (task, history, cell) =>
  cell.map((level, axis) => `${task.axes[axis]}: ${history.levels[axis][level]}`).join(', ');

const rankedElites = (elites) => elites.map((elite) => ({...elite, speedup: speedupOf(elite.id, elite.speedup)}))
  .sort((a, b) => b.speedup - a.speedup);

// Elites come fittest first.
function heatCell(task, history, elites) {
  if (elites.length === 0) return el('td.empty');
  const [elite] = elites;
  const shade = HEAT_STEPS.findLastIndex((step) => elite.speedup / task.elites[0].speedup >= step);
  const link = candidateLink(elite.id, elite.speedup < 100 ? factorText(elite.speedup) : `${fixed(elite.speedup, 0)}x`);
  link.title = `candidate ${elite.id}, ${timeText(elite.ms)}\n${kindText(task, history, elite.cell)}` +
    (elites.length > 1 ? `\nThe fastest of ${elites.length} elites in this square` : '');
  return el(`td.heat-${shade}`, link);
}

function heatMap(task, history, [down, across]) {
  const columns = across === null ? [''] : history.levels[across];
  const rows = history.levels[down].map((name, row) => el('tr', el('th', {scope: 'row'}, name),
    columns.map((_, column) => heatCell(task, history, task.elites.filter(
      ({cell}) => cell[down] === row && (across === null || cell[across] === column))))));
  return el('table.heat',
    el('tr', el('td'), el('th.axis', {colSpan: columns.length}, task.axes[across] ?? '')),
    el('tr', el('th.axis.down', task.axes[down]), columns.map((name) => el('th', {scope: 'col'}, name))),
    rows);
}

function heatLegend() {
  return el('div.legend', 'Of the fastest:', HEAT_STEPS.map((step, shade) =>
    el(`span.heat-${shade}`, step === 0 ? `< ${shareText(HEAT_STEPS[1])}` : `${shareText(step)}+`)));
}

function gridView(task, history) {
  if (task.elites.length === 0) return hint('No cell is filled yet.');
  return [
    hint(`${counted(task.cells, 'cell')} filled. Speed-ups over ${rivalText(history.anchor)}:`),
    axisPairs(task.axes.length, false).map((pair) => heatMap(task, history, pair)),
    heatLegend(),
  ];
}

function wholeGridView(task, history) {
  return task.elites.length > 0 && disclosure('elites', 'Every elite, and every pair of axes', () => [
    table('elite table', [
      {name: 'Elite', kind: 'number', value: ({id}) => id, cell: ({id}) => candidateLink(id)},
      numberColumn('Time', ({ms}) => ms, timeText),
      numberColumn('Speed-up', ({speedup}) => speedup, factorText),
      textColumn('Bound by', ({profile}) => profile && spaced(profile.bottleneck)),
      ...task.axes.map((name, axis) =>
        ({name, value: ({cell}) => cell[axis], cell: ({cell}) => history.levels[axis][cell[axis]]})),
    ], task.elites),
    el('div.maps', axisPairs(task.axes.length, true).map((pair) => heatMap(task, history, pair))),
  ]);
}
