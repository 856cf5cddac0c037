// Shows a kernel's text.

const CODE_TOKENS = new RegExp([
  /(\/\/.*|\/\*[^]*?(?:\*\/|$(?![^])))/,
  /(^[ \t]*#\s*\w+|\b(?:__global__|__device__|__shared__|__restrict__|__kernel|__global|__local|asm|break|const|constexpr|continue|do|else|extern|for|if|inline|return|static|struct|template|typedef|using|volatile|while)\b)/,
  /("(?:[^"\\\n]|\\.)*")/,
].map((part) => part.source).join('|'), 'gm');
const LONGEST_COLOURED_TEXT = 200000;

function coloured(text) {
  if (text.length > LONGEST_COLOURED_TEXT) return text;
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(CODE_TOKENS)) {
    const kind = match[1] ? 'comment' : match[2] ? 'keyword' : 'literal';
    parts.push(text.slice(end, match.index), el(`span.${kind}`, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, text.slice(end)];
}

const linesOf = (text) => text.replace(/\r?\n$/, '').split(/\r?\n/);

function sourceView(text) {
  const numbers = linesOf(text).map((_, i) => i + 1).join('\n');
  return el('div.code', {tabIndex: 0}, el('pre.gutter', numbers), el('pre.source', coloured(text)));
}

const prose = (text) => el('pre.prose', {tabIndex: 0}, text);

function saveButton(name, text) {
  return el('button', {onclick() {
    const href = URL.createObjectURL(new Blob([text], {type: 'text/plain'}));
    el('a', {href, download: name}).click();
    setTimeout(() => URL.revokeObjectURL(href), 10000);
  }}, `Save ${name}`);
}

function copyButton(label, text) {
  return navigator.clipboard && el('button', {title: text, async onclick({target}) {
    await navigator.clipboard.writeText(text);
    target.textContent = 'Copied';
    setTimeout(() => (target.textContent = label), 1500);
  }}, label);
}
