// The documents: from the server on a live page, and from the file itself in a report.

const LIVE = document.documentElement.dataset.kind === 'live';

const bundles = new Map();
const wholeFileRead = new Promise((resolve) => addEventListener('DOMContentLoaded', resolve));

function unpack(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'))).json();
}

// A large file shows its first view while the rest is being read. A bundle is whole once something
// follows it.
async function fromFile(key) {
  const find = () => document.querySelector(`script[data-holds~="${CSS.escape(key)}"]`);
  while (document.readyState === 'loading' && !find()?.nextSibling) {
    await Promise.race([wholeFileRead, new Promise((resolve) => setTimeout(resolve, 20))]);
  }
  const element = find();
  if (!element) return null;
  if (!bundles.has(element)) bundles.set(element, unpack(element));
  return (await bundles.get(element))[key];
}

const KEPT_DOCUMENTS = 200;
const server = {round: 0, reachable: true, documents: new Map()};

async function revalidate(url, held) {
  let response, body;
  try {
    response = await fetch(url, {headers: held.tag ? {'If-None-Match': held.tag} : {}});
    body = await response.text();
  } catch {
    server.reachable = false;
    if (held.tag) return held.value;
    throw new Error('The dashboard has stopped, and this page had not fetched that yet.');
  }
  server.reachable = true;
  if (response.status === 404) return null;
  if (response.ok) Object.assign(held, {tag: response.headers.get('ETag'), value: JSON.parse(body)});
  if (!held.tag) throw new Error(body);
  return held.value;
}

// Asks once in each round, and never while the last request is still out.
function fromServer(key, run) {
  const url = new URL(`data/${key}?${new URLSearchParams({run})}`, location.origin + location.pathname).href;
  const held = server.documents.get(url) ?? {};
  server.documents.delete(url);
  server.documents.set(url, held);
  if (server.documents.size > KEPT_DOCUMENTS) server.documents.delete(server.documents.keys().next().value);
  if (held.round !== server.round && !held.waiting) {
    Object.assign(held, {round: server.round, waiting: true});
    held.answer = revalidate(url, held).finally(() => (held.waiting = false));
  }
  return held.answer;
}

// Null if there is no such document. One that has not changed is the same object as before.
function load(key) {
  return LIVE ? fromServer(key, route().run) : fromFile(key);
}

const NOT_IN_REPORT = 'This report keeps the texts of the notable candidates only. ' +
  '`landrace report --candidates` keeps all, and `landrace dashboard` shows any.';
const absent = (what) => (LIVE ? hint(`There is no ${what}.`) : howTo(NOT_IN_REPORT));
