// How one kernel differs from another.

const LARGEST_DIFF_TABLE = 16e6;
const DIFF_CONTEXT = 3;

// [mark, line] by the longest common subsequence. Texts too long for that are replaced whole.
function middleEdits(before, after) {
  const width = after.length + 1;
  if ((before.length + 1) * width > LARGEST_DIFF_TABLE) {
    return [...before.map((line) => ['-', line]), ...after.map((line) => ['+', line])];
  }
  const common = new Uint16Array((before.length + 1) * width);
  for (let i = before.length - 1; i >= 0; --i) {
    for (let j = after.length - 1; j >= 0; --j) {
      const at = i * width + j;
      common[at] = before[i] === after[j] ? common[at + width + 1] + 1 :
        Math.max(common[at + width], common[at + 1]);
    }
  }
  const edits = [];
  for (let i = 0, j = 0; i < before.length || j < after.length;) {
    const at = i * width + j;
    if (before[i] === after[j]) {
      edits.push([' ', before[i++]]);
      ++j;
    } else if (j === after.length || (i < before.length && common[at + width] >= common[at + 1])) {
      edits.push(['-', before[i++]]);
    } else {
      edits.push(['+', after[j++]]);
    }
  }
  return edits;
}

function lineEdits(before, after) {
  const shorter = Math.min(before.length, after.length);
  let head = 0, tail = 0;
  while (head < shorter && before[head] === after[head]) ++head;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) ++tail;
  const kept = (lines) => lines.map((line) => [' ', line]);
  return [
    ...kept(before.slice(0, head)),
    ...middleEdits(before.slice(head, before.length - tail), after.slice(head, after.length - tail)),
    ...kept(before.slice(before.length - tail)),
  ];
}

function sourceDifference(before, after) {
  const edits = lineEdits(linesOf(before), linesOf(after));
  const count = (wanted) => edits.filter(([mark]) => mark === wanted).length;
  if (count(' ') === edits.length) return hint('The source is the same.');
  const isShown = (i) =>
    edits.slice(Math.max(i - DIFF_CONTEXT, 0), i + DIFF_CONTEXT + 1).some(([mark]) => mark !== ' ');
  const lines = el('pre.edits');
  let number = 0;
  edits.forEach(([mark, line], i) => {
    if (mark !== '-') ++number;
    if (!isShown(i)) return;
    if (i > 0 && !isShown(i - 1)) lines.append(el('div.gap', `line ${number + (mark === '-')}`));
    lines.append(el({'+': 'ins', '-': 'del', ' ': 'div'}[mark], `${mark} ${line}`));
  });
  return [
    hint(`${counted(count('+'), 'line')} added, ${countText(count('-'))} removed.`),
    el('div.code', {tabIndex: 0}, lines),
  ];
}

// Of two objects, such as genomes or params.
function valueDifference(what, before, after) {
  const names = [...new Set([...Object.keys(before), ...Object.keys(after)])]
    .filter((name) => before[name] !== after[name]);
  const valueIn = (values) => (name) => String(values[name] ?? 'not set');
  return names.length > 0 && table(`changed ${what}`, [
    {name: what, kind: 'mono', cell: (name) => name},
    {name: 'Parent', kind: 'mono', cell: valueIn(before)},
    {name: 'This candidate', kind: 'mono', cell: valueIn(after)},
  ], names);
}
