// What the page shows is in its address, so that links, reloading and the Back button work.

function route() {
  const params = new URLSearchParams(location.hash.slice(1));
  const number = (name) => (/^\d+$/.test(params.get(name)) ? Number(params.get(name)) : null);
  return {
    run: params.get('run') ?? '', task: number('task'), candidate: number('candidate'),
    tab: params.get('tab'), call: number('call'),
  };
}

function address(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value != null && value !== ''))}`;
}

const linkTo = (place, ...children) => el('a', {href: address(place)}, children);

function go(changes) {
  location.hash = address({...route(), ...changes});
}

function reveal(id) {
  document.getElementById(id)?.scrollIntoView({block: 'start'});
}

function showCandidate(id) {
  go({candidate: id});
  reveal('candidates');
}

function candidateLink(id, ...children) {
  return el('a', {href: address({...route(), candidate: id}), onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({candidate: id});
    if (!event.target.closest('#candidates')) reveal('candidates');
  }}, children.length ? children : String(id));
}
