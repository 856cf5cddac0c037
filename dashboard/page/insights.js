// What does the knowledge base know about this?

const isUnsure = ({interval: [low, high], failure_rate: failed}) =>
  failed < 1 && (low === null || high === null || (low <= 1 && high >= 1));

// What all rows share is said once, above them.
function insightTable(key, insights) {
  const shared = (value) => (insights.every((one) => value(one) === value(insights[0])) ? value(insights[0]) : null);
  const devicesOf = ({devices}) => devices.join(', ');
  const [when, devices] = [shared((insight) => insight.when), shared(devicesOf)];
  return [when && hint(`When: ${when}.`), devices && hint(`Measured on ${devices}.`), table(key, [
    {name: 'Technique', kind: 'wide', cell: (insight) => [
      insight.technique,
      when === null && el('div.hint', `when: ${insight.when}`),
      disclosure(`example ${key} ${insight.id}`, 'Example', () => [
        prose(insight.example.replace(' -> ', '\n-> ')),
        hint(`From ${insight.example_origin.task}, in run ${insight.example_origin.run}.`),
      ]),
    ]},
    {name: 'Gain', kind: 'number', help: 'Unsure where its interval includes 1', cell: (insight) =>
      [isUnsure(insight) && [badge('plain', 'unsure'), ' '], insight.failure_rate === 1 ? 'none' : factorText(insight.gain)]},
    {name: '95% interval', kind: 'number', cell: ({interval, failure_rate: failed}) =>
      (failed === 1 || interval.includes(null) ? '–' : interval.map(factorText).join(' to '))},
    {name: 'Attempts', kind: 'number', cell: ({attempts}) => countText(attempts)},
    {name: 'Failed', kind: 'number', cell: ({failure_rate: failed}) => shareText(failed)},
    devices === null && {name: 'Devices', cell: devicesOf},
  ], insights)];
}

function knowledgeView(known) {
  if (known.error) return hint(`The knowledge base cannot be read: ${known.error}`);
  if (!known.helped) {
    return howTo('No knowledge base is in use. `landrace report` and `landrace dashboard` take one with `--knowledge`.');
  }
  const lists = [['What helped', known.helped.insights], ['What did not pay', known.pitfalls.insights]]
    .filter(([, insights]) => insights.length > 0);
  if (lists.length === 0) return hint('Nothing is known of tasks like this one.');
  return [
    hint('Measured on tasks like this one, which may include this run.',
      !known.same_device && ' There is no evidence from its own model of device.'),
    lists.map(([title, insights]) => [el('h3', title), insightTable(title, insights)]),
  ];
}

// `advice` has a document for each id that a candidate followed.
function adviceView(advice) {
  if (advice.length === 0) return hint('No insight was behind it.');
  const insights = advice.flatMap((one) => one?.insights ?? []);
  const recipes = advice.filter((one) => one?.recipe);
  const lost = advice.length - insights.length - recipes.length;
  return [
    recipes.map(({recipe, schedule}) => el('p',
      `Recalled from candidate ${recipe.candidate} of ${recipe.task}, in run ${recipe.run}. `, el('code', schedule))),
    insights.length > 0 && [hint('With the evidence that the knowledge base has now.'), insightTable('advice', insights)],
    lost > 0 && hint(`It followed ${counted(lost, 'insight')} that cannot be shown: ` +
      `${advice.find((one) => one?.error)?.error ?? 'retired, or not in the knowledge base at hand'}.`),
  ];
}
