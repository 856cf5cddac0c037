// The list of a task's candidates, beside the one that is chosen.

class CandidatesPanel {
  constructor(index, redraw) {
    Object.assign(this, {index, redraw, arm: '', verdict: ''});
    [this.filters, this.list] = [new Slot('div.filters'), new Slot()];
    this.chosen = new CandidateView(index);
    const jump = el('input', {
      type: 'number', min: 1, placeholder: 'Go to', ariaLabel: 'Go to a candidate',
      onchange: () => jump.value && go({candidate: jump.value}),
    });
    this.element = panel('candidates', 'Candidates', 'The candidates', el('div.browser',
      el('div', el('div.filters', this.filters.element, jump), this.list.element), this.chosen.element));
  }

  filterMenus({arms, verdicts}) {
    const filter = (field, label, choices) => menu(label, [['', label], ...choices], this[field], (value) => {
      this[field] = value;
      document.activeElement.blur();
      this.redraw();
    });
    return [
      filter('arm', 'Any emitter', [...arms].sort().map((arm) => [arm, arm])),
      filter('verdict', 'Any verdict', verdicts.map(enumWord).map((word) => [word, verdictText(word)])),
    ];
  }

  listView({arm, arms, verdict, verdicts, ms, speedup}, chosen) {
    const words = verdicts.map(enumWord);
    const rows = [...ms.keys()].filter((i) =>
      (!this.arm || arms[arm[i]] === this.arm) && (!this.verdict || words[verdict[i]] === this.verdict));
    if (rows.length === 0) return hint('There is no such candidate.');
    return table('candidate list', [
      {name: 'Id', kind: 'number', value: (i) => i, cell: (i) => candidateLink(i + 1)},
      textColumn('Emitter', (i) => arms[arm[i]]),
      {name: 'Time', kind: 'number', value: (i) => ms[i] || null,
        cell: (i) => (ms[i] ? timeText(ms[i]) : verdictBadge(words[verdict[i]]))},
      numberColumn('Speed-up', (i) => speedupOf(i + 1, speedup[i]) || null, factorText),
    ], rows, {size: 18, sort: 'Time', marked: (i) => i + 1 === chosen});
  }

  update(task, history) {
    const {columns} = history;
    const chosen = route().candidate ?? task.best?.id;
    return Promise.all([
      this.filters.show([], () => this.filterMenus(columns), columns.arms.length),
      this.list.show([`task/${this.index}`], () => this.listView(columns, chosen), this.arm, this.verdict, chosen),
      this.chosen.update(task, history),
    ]);
  }
}
