// How did the best time fall, against the baseline and the roofline?

const MOST_DOTS = 3000;
const EMITTER_HUES = {schedule: 1, tune: 2, llm: 3, recall: 4, agent: 5};
const darkScheme = matchMedia('(prefers-color-scheme: dark)');

const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Of a large run, each emitter keeps an even sample, so that a rare one is not thinned away.
function thinned(dots, most) {
  const step = Math.ceil(dots.length / most);
  return dots.filter((_, i) => i % step === 0);
}

function dotSets({columns: {arm, arms, ms}, order}) {
  const byEmitter = new Map();
  for (let turn = 0; turn < order.length; ++turn) {
    const i = order[turn] - 1;
    if (ms[i] === 0) continue;
    const emitter = arms[arm[i]].split('/')[0];
    if (!byEmitter.has(emitter)) byEmitter.set(emitter, []);
    byEmitter.get(emitter).push({x: turn + 1, y: ms[i], id: i + 1, what: arms[arm[i]]});
  }
  const radius = ms.length > 500 ? 1.8 : 3.5;
  const most = order.length > MOST_DOTS ? MOST_DOTS / byEmitter.size : MOST_DOTS;
  return [...byEmitter].map(([label, dots]) => ({
    label, data: thinned(dots, most),
    pointRadius: radius, pointHoverRadius: radius + 2, borderWidth: 0, order: 3,
    backgroundColor: themeColour(`hue-${Object.hasOwn(EMITTER_HUES, label) ? EMITTER_HUES[label] : 0}`),
  }));
}

function recordSet({columns: {ms}, order, records}) {
  const data = records.map(({id, search_seconds: seconds}) =>
    ({x: order.indexOf(id) + 1, y: ms[id - 1], id, what: id === ANCHOR_ID ? 'the baseline' :
      `a record after ${secondsText(seconds)} of search`}));
  if (data.length > 0) data.push({x: order.length, y: data.at(-1).y});
  return {
    label: 'best so far', data, showLine: true, stepped: 'before', borderColor: themeColour('ink'),
    borderWidth: 2, pointRadius: 0, pointStyle: 'line', order: 2,
  };
}

const hasPeers = (task) => task.pytorch?.peers.length > 0;

function winnerSet(task, {order}) {
  const {best, error, finished} = task;
  return best && finished && !error && {
    label: hasPeers(task) ? 'winner, timed beside PyTorch' : 'winner',
    data: [{x: order.indexOf(best.id) + 1, y: best.ms, id: best.id, what: 'the winner, measured again'}],
    pointRadius: 7, pointHoverRadius: 8, borderWidth: 2, borderColor: themeColour('good'),
    backgroundColor: 'transparent', order: 1,
  };
}

function levelsOf(task) {
  return [
    task.anchor && {name: task.anchor.name, ms: task.anchor.ms, colour: 'bad'},
    ...(task.pytorch?.peers ?? []).map(({name, ms}) => ({name, ms, colour: 'warn'})),
    task.roofline_ms && {name: 'roofline', ms: task.roofline_ms, colour: 'good', below: true},
  ].filter(Boolean);
}

// Draws each level across the chart with its name, and keeps two names from lying on each other.
const levelLines = {
  id: 'levels',
  afterDatasetsDraw({ctx, chartArea: {left, right, top, bottom}, scales, levels}) {
    const taken = [];
    for (const {name, ms, colour, below} of levels ?? []) {
      const y = scales.y.getPixelForValue(ms);
      if (y < top || y > bottom) continue;
      ctx.save();
      ctx.strokeStyle = themeColour(colour);
      ctx.setLineDash([6, 4]);
      ctx.stroke(new Path2D(`M${left} ${y}H${right}`));
      const text = `${name}  ${timeText(ms)}`;
      const line = below ? y + 14 : y - 7;
      ctx.font = `12px ${Chart.defaults.font.family}`;
      const end = Math.min(right - 4, ...taken.filter((other) => Math.abs(other.line - line) < 14)
        .map((other) => other.start - 16));
      const start = end - ctx.measureText(text).width;
      // A halo keeps it legible in a crowd of dots, and hides no whole dot as a box would.
      ctx.setLineDash([]);
      Object.assign(ctx, {strokeStyle: themeColour('card'), lineWidth: 3, lineJoin: 'round'});
      ctx.strokeText(text, start, line);
      ctx.fillStyle = themeColour(colour);
      ctx.fillText(text, start, line);
      taken.push({line, start});
      ctx.restore();
    }
  },
};

// Round values: 1, 2 and 5 times a power of ten, or finer or coarser steps to suit the range.
function timeTicks(least, most) {
  const ticks = [];
  if (most / least < 5) {
    const rough = (most - least) / 6;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    for (let i = Math.ceil(least / step); i * step <= most; ++i) ticks.push(i * step);
    return ticks;
  }
  for (let power = Math.floor(Math.log10(least)); 10 ** power <= most; ++power) {
    for (const multiple of most / least > 2000 ? [1] : [1, 2, 5]) ticks.push(multiple * 10 ** power);
  }
  return ticks.filter((tick) => tick >= least && tick <= most);
}

function timeRange(task, times, near) {
  const levels = levelsOf(task).map(({ms}) => ms);
  const fastest = times.reduce((a, b) => Math.min(a, b), task.best?.ms ?? Infinity);
  const least = Math.min(fastest, ...levels.filter((ms) => !near || ms > fastest / 1.5));
  const most = near ? 1.3 * fastest :
    [...times, ...levels].reduce((a, b) => Math.max(a, b), task.best?.ms ?? 0);
  const margin = Math.max((most / least) ** 0.09, 1.01);
  return {min: least / margin, max: most * margin};
}

function progressOptions(count, range) {
  const color = themeColour('faint');
  const axis = (text, ticks) => ({
    title: {display: true, text, color}, ticks: {color, ...ticks},
    grid: {color: themeColour('grid'), borderColor: themeColour('line')},
  });
  const pointOf = ({datasetIndex, index}, chart) => chart.data.datasets[datasetIndex].data[index];
  return {
    animation: false, maintainAspectRatio: false, parsing: false,
    interaction: {mode: 'nearest', intersect: false},
    scales: {
      x: {type: 'linear', min: 0, max: Math.ceil(count * 1.02), ...axis('evaluations', {precision: 0, includeBounds: false})},
      y: {
        type: 'logarithmic', ...range,
        ...axis('time in ms, on a log scale', {callback: (value) => String(Number(value.toPrecision(6)))}),
        afterBuildTicks: (scale) => (scale.ticks = timeTicks(range.min, range.max).map((value) => ({value}))),
      },
    },
    plugins: {
      legend: {position: 'bottom', labels: {color, usePointStyle: true, boxHeight: 7}},
      tooltip: {
        filter: ({raw}) => raw.id != null,
        callbacks: {label: ({raw}) => `candidate ${raw.id}, ${raw.what}: ${timeText(raw.y)}`},
      },
    },
    onClick(_, hits, chart) {
      const point = hits.map((hit) => pointOf(hit, chart)).find(({id}) => id != null);
      if (point) showCandidate(point.id);
    },
  };
}

// The chart lasts from one update to the next, so that it does not flicker.
class ProgressChart {
  constructor(redraw) {
    this.redraw = redraw;
    this.near = false;
    this.canvas = el('canvas', {role: 'img', ariaLabel: "Each candidate's time, and the best so far"});
    this.box = el('div.chart', this.canvas);
  }

  // Gives the words and buttons that go above it.
  draw(task, history) {
    const times = history.columns.ms.filter(Boolean);
    this.box.hidden = times.length === 0;
    if (this.box.hidden) return hint('No candidate has been timed yet.');
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    this.chart ??= new Chart(this.canvas, {
      type: 'scatter', plugins: [levelLines], options: {animation: false, maintainAspectRatio: false},
    });
    const hidden = this.chart.data.datasets.filter((_, i) => !this.chart.isDatasetVisible(i))
      .map(({label}) => label);
    this.chart.levels = levelsOf(task);
    this.chart.data.datasets = [recordSet(history), winnerSet(task, history), ...dotSets(history)]
      .filter(Boolean).map((set) => ({...set, hidden: hidden.includes(set.label)}));
    this.chart.options = progressOptions(history.order.length, timeRange(task, times, this.near));
    this.chart.update();
    return el('div.toolbar',
      hint(history.order.length > MOST_DOTS ? 'The dots are a sample for each emitter; the line has every record.' :
        'A dot for each correct candidate. Click one to see it.',
      hasPeers(task) && ' Compare PyTorch with the ring only.'),
      segments([[false, 'All'], [true, 'Near the best']], this.near, (near) => {
        this.near = near;
        this.redraw();
      }));
  }

  close() {
    this.chart?.destroy();
  }
}
