// Which emitters and prompts paid, at what cost?

// A call counts for the arm that asked, also if it gave no candidate.
const armOfCall = ({label, purpose}) => `llm/${(label || purpose).split(' ')[0]}`;

function armTable(accounts, calls, oneTask) {
  const paid = calls.filter((call) => call.input_tokens > 0);
  const arms = new Set([...accounts.map(({arm}) => arm), ...paid.map(armOfCall)]);
  const rows = [...arms].map((arm) => ({
    arm, gain: 0, ...accounts.find((account) => account.arm === arm),
    ...costOf(paid.filter((call) => armOfCall(call) === arm)),
  })).sort((a, b) => b.gain - a.gain);
  if (rows.length === 0) return hint('No candidate has been evaluated yet.');
  const total = sum(rows, ({gain}) => gain);
  return table('arms', [
    textColumn('Emitter', ({arm}) => arm),
    {name: 'Share of the gain', value: ({gain}) => gain, help: 'Of the fall in the best time, on a log scale',
      cell: ({gain}) => (gain > 0 ? [meter(gain / total), gain < total / 100 ? '< 1%' : shareText(gain / total)] : '–')},
    oneTask && numberColumn('Gain', ({gain}) => (gain > 0 ? Math.exp(gain) : null),
      (speedup) => speedupText({speedup}), 'The factor by which its records cut the best time'),
    numberColumn('Records', ({records}) => records, countText, 'Candidates that beat all before them'),
    numberColumn('Elites', ({elites}) => elites),
    numberColumn('Tried', ({tried}) => tried),
    numberColumn('Correct', ({correct}) => correct),
    numberColumn('Compiling', (row) => row.compile_seconds, secondsText),
    numberColumn('On the device', (row) => row.device_seconds, secondsText),
    paid.length > 0 && numberColumn('Tokens', ({tokens}) => tokens),
    paid.length > 0 && numberColumn('Cost', ({usd}) => usd, dollarText),
  ], rows);
}

function promptCell(prompt) {
  const origins = {texts: 'The built-in texts, or your own', knowledge: 'From the knowledge base'};
  return [
    prompt.best && [badge('accent', 'best'), ' '], prompt.retired && [badge('plain', 'retired'), ' '],
    prompt.summary || origins[prompt.origin],
    disclosure(`prompt ${prompt.id}`, 'Its text', () =>
      facts(Object.entries(prompt.sections).map(([name, text]) => [name, el('div.lines', text)]))),
  ];
}

// A prompt's cost is that of the call that wrote it, and of those under it that have been scored.
function promptTable({pool, calls, prompt_of_call: promptOfCall}) {
  const rows = pool.prompts.map((prompt) => ({
    ...prompt, ...costOf(calls.filter(({id}) => id === prompt.call || promptOfCall[id] === prompt.id)),
  }));
  return table('prompts', [
    numberColumn('Prompt', ({id}) => id),
    numberColumn('Parent', ({parent}) => parent),
    {name: 'What it says', kind: 'wide', cell: promptCell},
    numberColumn('Children', ({children}) => children),
    numberColumn('Failed', ({failures}) => failures),
    numberColumn('Mean gain', (prompt) => prompt.mean_gain, (gain) => (gain < 0 ? '' : '+') + fixed(gain, 3),
      "The logarithm of a child's speed over its parent's, clamped; a failure counts as a loss"),
    numberColumn('Tokens', ({tokens}) => tokens),
    numberColumn('Cost', ({usd}) => usd, dollarText),
  ], rows, {size: 10});
}

function modelFacts({models}) {
  return facts(models.map((model) => [`${counted(model.calls, 'call')}`, [
    el('code', model.name), `: ${costText(model)}`, model.trouble && el('div.bad', `Last failed: ${model.trouble}`),
  ]]));
}

class PayoffPanel {
  // `index` is a task's, or null for the whole run.
  constructor(index) {
    this.index = index;
    [this.arms, this.prompts, this.calls, this.call] = [new Slot(), new Slot(), new Slot(), new Slot()];
    this.element = panel('payoff', 'Payoff', 'Which emitters and prompts paid',
      [this.arms, this.prompts, this.calls, this.call].map((slot) => slot.element));
  }

  update(run) {
    const whole = this.index === null;
    const own = ({calls}) => (whole ? calls : calls.filter(({task}) => task === run.tasks[this.index].folder));
    const {call} = route();
    return Promise.all([
      this.arms.show([whole ? 'ledger' : `task/${this.index}`, 'llm'],
        (source, llm) => armTable(whole ? source : source.accounts, own(llm), !whole)),
      this.prompts.show(['llm'], (llm) => run.llm && [
        el('h3', run.tasks.length > 1 ? 'Models and prompts, over all tasks' : 'Models and prompts'),
        modelFacts(run.llm), llm.pool.prompts.length > 0 && promptTable(llm),
      ]),
      this.calls.show(['llm'], (llm) => own(llm).length > 0 &&
        disclosure('call list', `Every call (${countText(own(llm).length)})`, () => callTable(run, own(llm), whole)), call),
      this.call.show(call ? [`call/${call}`] : [], (chosen) => call > 0 && [el('h3', `Call ${call}`), callView(chosen)]),
    ]);
  }
}
