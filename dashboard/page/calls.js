// Calls to LLMs, and what they cost.

// `usd` is null where no call has a price.
function costOf(calls) {
  const priced = calls.filter(({usd, input_tokens: tokens}) => usd != null && tokens > 0);
  return {
    tokens: calls.length > 0 ? sum(calls, (call) => call.input_tokens + call.output_tokens) : null,
    usd: priced.length > 0 ? sum(priced, ({usd}) => usd) : null,
  };
}

function costText(cost) {
  return `${countText(cost.input_tokens)} tokens in and ${countText(cost.output_tokens)} out` +
    `${cost.estimated > 0 ? ' (estimated)' : ''}, ${cost.usd == null ? 'no price' : dollarText(cost.usd)}`;
}

function callView(call) {
  if (!call) return absent('such call');
  const part = (name, text, open) => text !== '' && disclosure(`call's ${name}`,
    `${name} (${counted(text.length, 'character')})`, () => prose(text), open);
  return [
    facts([
      ['Call', `${call.id}, for ${call.label || call.purpose}: ${spaced(call.state)}`],
      ['Model', call.model],
      ['Cost', call.input_tokens > 0 && `${costText(call)}, ${secondsText(call.seconds)}`],
      ['Trouble', call.detail],
    ]),
    part('System prompt', call.system), part('Prompt', call.prompt, true),
    part('Reasoning', call.reasoning), part('Reply', call.reply),
  ];
}

function callTable(run, calls, withTasks) {
  const taskOf = ({task}) => run.tasks.findIndex(({folder}) => folder === task);
  const candidateOf = (call) => (withTasks ?
    linkTo({run: route().run, task: taskOf(call), candidate: call.candidate}, String(call.candidate)) :
    candidateLink(call.candidate));
  return table('calls', [
    {name: 'Call', kind: 'number', value: ({id}) => id, cell: ({id}) => linkTo({...route(), call: id}, String(id))},
    withTasks && textColumn('Task', (call) => run.tasks[taskOf(call)]?.name ?? call.task),
    textColumn('For', (call) => call.label || call.purpose),
    textColumn('State', ({state}) => spaced(state)),
    numberColumn('Tokens', (call) => costOf([call]).tokens || null),
    numberColumn('Cost', (call) => costOf([call]).usd, dollarText),
    {name: 'Candidate', cell: (call) => call.candidate && [candidateOf(call), ' ', verdictBadge(call.verdict)]},
    {name: 'Outcome', kind: 'wide', cell: (call) => call.outcome ?? call.detail},
  ], calls, {size: 10, marked: ({id}) => id === route().call});
}
