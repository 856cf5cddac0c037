// Builds elements. A string always becomes a text node, and is never read as markup.

// `kind` is a tag with any classes: 'td.number'. A first child that is a plain object gives
// properties. Children that are null, undefined or false are left out.
function el(kind, ...children) {
  const [tag, ...classes] = kind.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...nodes(children));
  return element;
}

function nodes(children) {
  return [children].flat(Infinity).filter((child) => child != null && child !== false);
}

const hint = (...children) => el('p.hint', children);
// For the page's own words, in which backticks mark a command.
const howTo = (text) => hint(text.split('`').map((part, i) => (i % 2 === 1 ? el('code', part) : part)));
const badge = (tone, text) => el(`span.badge.${tone}`, text);

// Of [name, value] pairs; those without a value are left out.
function facts(pairs) {
  const given = pairs.filter((pair) => pair && pair[1] != null && pair[1] !== false && pair[1] !== '');
  return el('dl.facts', given.map(([name, value]) => [el('dt', name), el('dd', value)]));
}

function meter(share) {
  const fill = el('span');
  fill.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  return el('span.meter', fill);
}

// A row of buttons, of which one is pressed. `choices` are [value, label].
function segments(choices, chosen, choose) {
  return el('div.segments', choices.map(([value, label]) => el('button', {
    ariaPressed: String(value === chosen), onclick: () => choose(value),
  }, label)));
}

function menu(label, choices, chosen, choose) {
  const options = choices.map(([value, text]) => el('option', {value, selected: value === chosen}, text));
  return el('select', {ariaLabel: label, onchange: (event) => choose(event.target.value)}, options);
}

// What the reader has opened, sorted or paged, which outlasts the rebuilding of a live page.
const choicesMade = new Map();

// Its content is made when it is first opened.
function disclosure(key, summary, content, open = false) {
  const details = el('details', el('summary', summary));
  const fill = () => {
    if (details.open && details.children.length === 1) details.append(el('div', content()));
  };
  details.open = choicesMade.get(key) ?? open;
  details.ontoggle = () => {
    choicesMade.set(key, details.open);
    fill();
  };
  fill();
  return details;
}

function pager(view, count, size, redraw) {
  const first = view.page * size;
  const turn = (label, step, disabled) => el('button', {disabled, onclick() {
    view.page += step;
    redraw();
  }}, label);
  return el('div.pager',
    el('span', `${countText(first + 1)} to ${countText(Math.min(first + size, count))} of ${countText(count)}`),
    turn('Previous', -1, first === 0), turn('Next', 1, first + size >= count));
}

// Rows without a value come last either way.
function sortedRows(rows, value, descending) {
  const keyed = rows.map((row) => [value(row), row]);
  const sign = descending ? -1 : 1;
  keyed.sort(([a], [b]) => (a == null) - (b == null) || (a < b ? -sign : a > b ? sign : 0));
  return keyed.map(([, row]) => row);
}

// A column has a `name` and a `cell(row)`, and may have a `kind` of cell, a `help` and a
// `value(row)` to sort by. A column that is false is left out.
function table(key, allColumns, rows, {size = 25, sort = null, marked = () => false} = {}) {
  const columns = allColumns.filter(Boolean);
  if (!choicesMade.has(key)) choicesMade.set(key, {sort, descending: false, page: 0});
  const view = choicesMade.get(key);
  const box = el('div.table');
  let sorted;

  function head({name, kind = '', help = '', value}) {
    const cell = el(`th.${kind}`, {title: help}, !value ? name : el('button', {onclick() {
      Object.assign(view, {descending: view.sort === name && !view.descending, sort: name, page: 0});
      sorted = null;
      draw();
    }}, name));
    if (view.sort === name) cell.ariaSort = view.descending ? 'descending' : 'ascending';
    return cell;
  }

  function draw() {
    const by = columns.find((column) => column.name === view.sort);
    sorted ??= by ? sortedRows(rows, by.value, view.descending) : rows;
    if (view.page * size >= rows.length) view.page = 0;
    const lines = sorted.slice(view.page * size, (view.page + 1) * size).map((row) => el(
      marked(row) ? 'tr.marked' : 'tr', columns.map(({kind = '', cell}) => el(`td.${kind}`, cell(row)))));
    box.replaceChildren(...nodes([
      el('div.scrolls', el('table', el('thead', el('tr', columns.map(head))), el('tbody', lines))),
      rows.length > size && pager(view, rows.length, size, draw),
    ]));
  }

  draw();
  return box;
}

function numberColumn(name, value, text = countText, help = '') {
  return {name, kind: 'number', help, value, cell: (row) => (value(row) == null ? '–' : text(value(row)))};
}

function textColumn(name, value, kind = '') {
  return {name, kind, value, cell: (row) => value(row) ?? '–'};
}
