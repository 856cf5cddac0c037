// What does the knowledge base know about this?

function insightTable(key, insights) {
  return table(key, [
    {name: 'Technique', kind: 'wide', cell: (insight) => [
      insight.technique,
      el('div.hint', `when: ${insight.when}`),
      disclosure(`example ${key} ${insight.id}`, 'Example', () => [
        prose(insight.example.replace(' -> ', '\n-> ')),
        hint(`From ${insight.example_origin.task}, in run ${insight.example_origin.run}.`),
      ]),
    ]},
    {name: 'Gain', kind: 'number', cell: ({gain, failure_rate: failed}) => (failed === 1 ? 'none' : factorText(gain))},
    {name: '95% interval', kind: 'number', cell: ({interval, failure_rate: failed}) =>
      (failed === 1 || interval.includes(null) ? '–' : interval.map(factorText).join(' to '))},
    {name: 'Attempts', kind: 'number', cell: ({attempts}) => countText(attempts)},
    {name: 'Failed', kind: 'number', cell: ({failure_rate: failed}) => shareText(failed)},
    {name: 'Devices', cell: ({devices}) => devices.join(', ')},
  ], insights);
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
