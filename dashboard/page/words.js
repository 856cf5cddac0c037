// Figures and names as text, with the digits that `landrace show` gives them.

// As printf, which rounds an exact half to the even digit.
function fixed(value, digits) {
  const exact = value.toFixed(digits + 30);
  const kept = exact.slice(0, -30).replace(/\.$/, '');
  return /50{29}$/.test(exact) && kept.at(-1) % 2 === 0 ? kept : value.toFixed(digits);
}

function fourDigits(value) {
  const magnitude = value > 0 ? Math.floor(Math.log10(value)) : 0;
  return fixed(value, Math.min(Math.max(3 - magnitude, 0), 9));
}

const countText = (count) => Number(count).toLocaleString('en-US');
const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? '' : 's'}`;
const timeText = (ms) => `${fourDigits(ms)} ms`;
const shareText = (share) => `${fixed(100 * share, 0)}%`;
const secondsText = (seconds) => (seconds >= 1000 ? `${countText(Math.round(seconds))} s` :
  `${fixed(seconds, seconds < 1 ? 2 : 1)} s`);
const dollarText = (usd) => `$${fixed(usd, usd < 1 ? 4 : 2)}`;
const factorText = (factor) => `${fixed(factor, 2)}x`;

// A figure of the best kernel's speed-up, which has another digit where that is near 1.
const speedupText = (best, value = best.speedup) =>
  `${fixed(value, Math.abs(best.speedup - 1) < 0.1 ? 3 : 2)}x`;
const intervalText = (best) => best.speedup_low != null &&
  `${speedupText(best, best.speedup_low)} to ${speedupText(best, best.speedup_high)}`;
const timingIntervalText = (timing) =>
  `${timing.bounds ?? '95% interval'} ${fourDigits(timing.low_ms)} to ${fourDigits(timing.high_ms)}`;

// The search's baseline. It is timed against itself, so its speed-up is only noise.
const ANCHOR_ID = 1;
const speedupOf = (id, measured) => (id === ANCHOR_ID && measured ? 1 : measured);
const bestIsBaseline = ({best, baseline, anchor}) => best?.id === ANCHOR_ID && baseline.name === anchor.name;

const rivalText = (name) => (/^(PyTorch|torch\.)/.test(name) ? name : `the ${name}`);
const armText = (candidate) => [candidate.emitter, candidate.arm].filter(Boolean).join('/');

// 'VERDICT_COMPILE_ERROR' gives 'compile_error'.
const enumWord = (name) => name.slice(name.indexOf('_') + 1).toLowerCase();
const spaced = (word) => word.replaceAll('_', ' ');

const verdictText = (word) => (word === 'unspecified' ? 'waiting' : spaced(word));
const verdictBadge = (word) =>
  badge({correct: 'good', unspecified: 'plain'}[word] ?? 'bad', verdictText(word));

const STOP_REASONS = {
  budget: 'the time budget is spent',
  evals: 'the number of evaluations is reached',
  space_used_up: 'no untried schedule or legal value of the params was found',
  roofline: "the best kernel reached 98% of the device's measured limit",
};

const sum = (rows, value) => rows.reduce((total, row) => total + value(row), 0);
