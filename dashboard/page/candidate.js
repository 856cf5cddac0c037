// One candidate: its source, its difference from its parent, its lineage, its profile or error, and
// the prompt and insights behind it.

const CANDIDATE_TABS = [
  ['source', 'Source'], ['difference', 'Difference'], ['lineage', 'Lineage'], ['profile', 'Profile'],
  ['origin', 'Prompt and insights'],
];

function candidateRow({parent, arm, arms, verdict, verdicts, ms, speedup}, id) {
  return {
    id, parent: parent[id - 1], arm: arms[arm[id - 1]], verdict: enumWord(verdicts[verdict[id - 1]]),
    ms: ms[id - 1] || null, speedup: speedup[id - 1] || null,
  };
}

// A written kernel's schedule is the start of its idea.
const repeatsIdea = ({shown, origin}) => origin.idea.startsWith(shown.schedule.replace(/\.\.\.$/, ''));

function candidateHead(task, history, id, detail) {
  const row = candidateRow(history.columns, id);
  const {shown, origin} = detail ?? {};
  const other = origin?.second_parent > 0 && [' and ', candidateLink(origin.second_parent)];
  return [
    el('h3.title', `Candidate ${id}`, verdictBadge(row.verdict),
      task.best?.id === id && badge('accent', task.finished ? 'winner' : 'best so far'),
      task.elites.some((elite) => elite.id === id) && badge('plain', 'elite'),
      origin?.carried && badge('plain', 'measured by an earlier run')),
    facts([
      ['In the search', row.ms && `${timeText(row.ms)}${shown ? ` (${timingIntervalText(shown)})` : ''}, ` +
        (id === ANCHOR_ID ? `as the search's baseline, ${rivalText(history.anchor)}` :
          `${factorText(row.speedup)} the speed of ${rivalText(history.anchor)}`)],
      task.best?.id === id && task.best.confirmed &&
        ['Measured again', `${timeText(task.best.ms)} (${timingIntervalText(task.best)}), which is the result above`],
      ['From', [row.arm, row.parent > 0 && [', out of ', candidateLink(row.parent), other]]],
      ['Idea', origin?.idea],
      ['Schedule', shown?.schedule && !repeatsIdea(detail) && el('code', shown.schedule)],
    ]),
    shown?.reason && el('pre.alarm', {tabIndex: 0}, shown.reason),
  ];
}

function sourceTab({shown, origin}) {
  const params = Object.entries(shown.params).map((param) => param.join('=')).join(' ');
  return [
    params && hint('Measured with ', el('code', params), ", in place of the header's defaults."),
    sourceView(origin.source),
  ];
}

function differenceTab(detail, parent) {
  if (!detail.shown.parent) return hint('It has no parent.');
  if (!parent) return absent('such parent');
  return [
    valueDifference('Param', parent.shown.params, detail.shown.params),
    valueDifference('Gene', parent.shown.genome, detail.shown.genome),
    sourceDifference(parent.origin.source, detail.origin.source),
  ];
}

function familyTable(key, columns, ids, chosen) {
  const change = ({ms, parent}) => {
    const before = columns.ms[parent - 1];
    return ms && before ? `${ms > before ? '+' : '-'}${fixed(100 * Math.abs(ms / before - 1), 1)}%` : '–';
  };
  return table(key, [
    {name: 'Candidate', kind: 'number', cell: ({id}) => candidateLink(id)},
    {name: 'Emitter', cell: ({arm}) => arm},
    {name: 'Time', kind: 'number', cell: ({ms, verdict}) => (ms ? timeText(ms) : verdictBadge(verdict))},
    {name: "Against its parent's", kind: 'number', cell: change},
  ], ids.map((id) => candidateRow(columns, id)), {size: 10, marked: ({id}) => id === chosen});
}

// It and its ancestors, newest first.
function lineOf({parent}, id) {
  const line = [id];
  while (parent[id - 1] > 0 && parent[id - 1] < id) line.push(id = parent[id - 1]);
  return line;
}

function lineageTab({columns}, id) {
  const line = lineOf(columns, id);
  const children = columns.parent.flatMap((parent, i) => (parent === id ? [i + 1] : []));
  return [
    el('h4', line.length > 1 ? `It and its ${counted(line.length - 1, 'ancestor')}, newest first` : 'It has no parent'),
    familyTable(`ancestors of ${id}`, columns, line, id),
    el('h4', children.length > 0 ? `Its children (${countText(children.length)})` : 'It has no children'),
    children.length > 0 && familyTable(`children of ${id}`, columns, children),
  ];
}

function counterFacts(counters) {
  const shares = [
    ['DRAM', 'dram_share'], ['SM', 'sm_share'], ['Achieved occupancy', 'achieved_occupancy'],
    ['L2 hits', 'l2_hit_share'], ['Coalesced', 'coalesced_share'],
    ['Bank conflicts', 'bank_conflict_share'], ['Active lanes', 'active_lane_share'],
  ];
  return [el('h4', "Nsight Compute's counters"), facts([
    ...shares.map(([name, field]) => [name, [meter(counters[field]), shareText(counters[field])]]),
    ['Most stalls on', counters.top_stall],
  ])];
}

function profileTab(task, history, {shown}) {
  const {profile} = shown;
  if (!profile) return hint(shown.reason ? 'It has no profile; its error is above.' : 'It has no profile.');
  const rate = (perSecond, unit, share) => share != null &&
    [meter(share), `${fixed(perSecond / 1e9, 1)} ${unit} (${shareText(share)} of the ceiling)`];
  return [facts([
    ['Bound by', [el('strong', spaced(profile.bottleneck)), `: ${profile.evidence}`]],
    ['Bandwidth', rate(profile.bytes_per_second, 'GB/s', profile.bandwidth_share)],
    ['Arithmetic', rate(profile.flops_per_second, 'GFLOP/s', profile.compute_share)],
    ['Occupancy', profile.occupancy != null && [meter(profile.occupancy), shareText(profile.occupancy)]],
    ['Waves', profile.waves != null && fixed(profile.waves, 1)],
    ['Launches', String(profile.launches)],
    ['Registers', profile.registers != null && `${profile.registers}, with ${countText(profile.spill_bytes)} B spilled`],
    ['Shared memory', `${countText(profile.shared_bytes)} B`],
    ['Cell', shown.cell && kindText(task, history, shown.cell)],
    ['Checked on', shown.all_families ? 'every input family' : 'the first input family only, as it did not lead'],
    ['It took', `${secondsText(shown.compile_seconds)} to compile, and ${secondsText(shown.device_seconds)} on the device`],
  ]), profile.counters && counterFacts(profile.counters)];
}

function originTab({columns}, {shown, origin}, call, advice) {
  const written = lineOf(columns, shown.id).slice(1)
    .find((id) => columns.arms[columns.arm[id - 1]].startsWith('llm/'));
  return [
    el('h4', origin.prompt > 0 ? `Written under prompt ${origin.prompt}` : 'Prompt'),
    origin.call > 0 ? callView(call) : hint(`It came from ${armText(shown)}, with no prompt.`,
      written && [' It descends from candidate ', candidateLink(written), ', which a model wrote.']),
    el('h4', 'Insights'), adviceView(advice),
  ];
}

class CandidateView {
  constructor(index) {
    this.index = index;
    [this.head, this.tabs, this.body] = [new Slot(), new Slot(), new Slot('div.tab')];
    this.element = el('div.candidate', this.head.element, this.tabs.element, this.body.element);
  }

  async update(task, history) {
    const id = this.id = route().candidate ?? task.best?.id ?? 1;
    const tab = route().tab ?? 'source';
    const key = `candidate/${this.index}/${id}`;
    const exists = id >= 1 && id <= history.columns.ms.length;
    this.tabs.element.hidden = this.body.element.hidden = !exists;
    if (!exists) return this.head.show([], () => hint(`There is no candidate ${id}.`), id);
    return Promise.all([
      this.head.show([key], (detail) => candidateHead(task, history, id, detail), task.best?.id, task.best?.ms,
        task.finished, task.elites.some((elite) => elite.id === id)),
      this.tabs.show([], () => segments(CANDIDATE_TABS, tab, (chosen) => go({candidate: id, tab: chosen})), id, tab),
      this.showTab(task, history, id, key, tab),
    ]);
  }

  async showTab(task, history, id, key, tab) {
    if (tab === 'lineage') return this.body.show([`task/${this.index}`], () => lineageTab(history, id), id, tab);
    const detail = await load(key).catch(() => null);
    if (id !== this.id || tab !== (route().tab ?? 'source')) return;
    const show = (more, draw) =>
      this.body.show([key, ...more], (own, ...others) => (own ? draw(own, ...others) : absent('such candidate')), tab);
    if (!detail) return show([], () => null);
    const {shown: {parent}, origin: {call, advice}} = detail;
    if (tab === 'difference') return show(parent ? [`candidate/${this.index}/${parent}`] : [], differenceTab);
    if (tab === 'profile') return show([], (own) => profileTab(task, history, own));
    if (tab !== 'origin') return show([], sourceTab);
    const keys = advice.filter((one) => /^[\w:]+$/.test(one)).map((one) => `advice/${one}`);
    return show(call > 0 ? [...keys, `call/${call}`] : keys,
      (own, ...others) => originTab(history, own, others[keys.length], others.slice(0, keys.length)));
  }
}
