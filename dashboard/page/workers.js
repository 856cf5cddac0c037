// What are the workers doing?

function workerState({quarantine, leases}) {
  if (quarantine) return [badge('bad', 'quarantined'), ' ', quarantine.split('\n')[0]];
  return leases > 0 ? badge('good', 'busy') : badge('plain', 'idle');
}

function workerTable(workers, served) {
  const serving = workers.filter(({quarantine}) => !quarantine);
  const away = workers.length - serving.length;
  return [
    hint(`${counted(serving.length, 'worker')}, of which ${countText(serving.filter(({leases}) => leases > 0).length)} busy`,
      away > 0 && `; ${countText(away)} quarantined`, LIVE ? '.' : ', when this report was made.'),
    table('workers', [
      textColumn('Host', ({host}) => host),
      textColumn('Device', ({device}) => device.name),
      textColumn('Card', ({device}) => device.card || null, 'mono'),
      {name: 'State', value: ({quarantine, leases}) => (quarantine ? -1 : leases), cell: workerState},
      served && textColumn('Campaign', ({campaign}) => campaign || null),
      textColumn('Task', ({task}) => task || null),
      numberColumn('Leases', ({leases}) => leases, countText, 'Candidates that it holds'),
      numberColumn('Results', ({results}) => Number(results)),
    ], workers, {size: 15}),
  ];
}

function deviceTable(tasks) {
  const bound = tasks.filter(({device}) => device);
  const rows = [...new Set(bound.map(({device}) => device))].map((name) => bound.filter(({device}) => device === name));
  const rate = (field, unit) => (own) => {
    const perSecond = own[0].ceilings?.[field];
    return perSecond ? `${fixed(perSecond / 1e9, 1)} ${unit}` : '–';
  };
  return rows.length > 0 && table('devices', [
    textColumn('Device', (own) => own[0].device),
    textColumn('Driver', (own) => own[0].driver || null),
    {name: 'Copies at', kind: 'number', cell: rate('copy_bytes_per_second', 'GB/s')},
    {name: 'f32 peak', kind: 'number', cell: rate('f32_flops_per_second', 'GFLOP/s')},
    numberColumn('Evaluations', (own) => sum(own, ({evaluations}) => evaluations)),
    numberColumn('Search time', (own) => sum(own, (task) => task.search_seconds), secondsText),
  ], rows);
}

class WorkersPanel {
  constructor(served) {
    this.served = served;
    [this.workers, this.devices] = [new Slot(), new Slot()];
    this.element = panel('workers', 'Workers', 'The workers', this.workers.element, this.devices.element);
  }

  // `tasks` picks from a run those whose devices are listed; there may be no run.
  update(tasks, run) {
    const over = tasks !== null && tasks(run).every(({finished}) => finished);
    // A coordinator that is out of reach answers late, and holds up nothing else.
    this.workers.show(['status'], (status) => {
      if (status?.workers.length > 0) return workerTable(status.workers, this.served);
      if (over) return hint('The search is over.');
      return hint(status ? 'No worker has joined.' : 'None is at work, or no coordinator can be reached from here.');
    }, over);
    return this.devices.show(tasks ? ['run'] : [], () => run && deviceTable(tasks(run)));
  }
}
