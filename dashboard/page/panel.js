// Parts of the page that are rebuilt only when their documents change.

let pointerIsDown = false;
addEventListener('pointerdown', () => (pointerIsDown = true));
for (const end of ['pointerup', 'pointercancel', 'change', 'blur']) {
  addEventListener(end, () => (pointerIsDown = false));
}

const sameItems = (a, b) => a?.length === b.length && b.every((item, i) => item === a[i]);

class Slot {
  constructor(kind = 'div') {
    this.element = el(kind, hint('Loading…'));
    this.turn = 0;
  }

  // `draw` takes the documents of `keys`. `choices` are whatever else it depends on.
  async show(keys, draw, ...choices) {
    const turn = ++this.turn;
    try {
      const documents = await Promise.all(keys.map(load));
      if (turn !== this.turn) return;
      const same = sameItems(this.choices, [...keys, ...choices]);
      if (same && (sameItems(this.documents, documents) || this.isInUse())) return;
      Object.assign(this, {documents, choices: [...keys, ...choices]});
      this.element.replaceChildren(...nodes(draw(...documents)));
    } catch (error) {
      if (turn !== this.turn) return;
      this.choices = null;
      this.element.replaceChildren(el('p.alarm', error.message));
    }
  }

  // New figures wait while the reader clicks, has a menu open or selects text here.
  isInUse() {
    const selection = getSelection();
    return pointerIsDown || (!selection.isCollapsed && this.element.contains(selection.anchorNode)) ||
      this.element.querySelector('select:focus') !== null;
  }
}

// `label` names it among the links at the top.
function panel(id, label, title, ...children) {
  const section = el('section', {id}, title && el('h2', title), children);
  section.dataset.label = label;
  return section;
}
