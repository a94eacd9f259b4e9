// Numbers and marks, put into words.

const SIGNS = { added: "+", removed: "−", changed: "~", unseen: "?" };
const MARK_WORDS = { added: "added", removed: "removed", changed: "changed", unseen: "not compared" };
const TONES = { same: "added", allowed: "added", passed: "added", incomplete: "changed" };

// A format object takes longer to make than the rest of the page takes to start.
const exact = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

// 1,774,464 is 1.77M.
function rounded(count) {
  const [size, letter] = [
    [1e12, "T"],
    [1e9, "B"],
    [1e6, "M"],
    [1e3, "K"],
  ].find(([size]) => count >= size * 0.9995) ?? [1, ""];
  return `${Number((count / size).toPrecision(3))}${letter}`;
}

const countOf = (count, noun, write = exact) => `${write(count)} ${noun}${count === 1 ? "" : "s"}`;

// An old and a new number, written once if they read the same.
function beforeAndAfter([before, after], write) {
  return write(before) !== write(after) ? `${write(before)} → ${write(after)}` : write(after);
}

const countsOf = (pair, noun, write = exact) =>
  `${beforeAndAfter(pair, write)} ${noun}${largest(pair) === 1 ? "" : "s"}`;

// A fact is a text, or an old text, a new one, and whether that is a change.
const latest = (fact) => (Array.isArray(fact) ? fact[1] : fact);

// The verdict is a headline's first word.
function headlineParts({ headline, verdict }) {
  if (!verdict) return headline;
  const [word] = headline.match(/^\w*/);
  return [html("b", { class: TONES[verdict] ?? "removed" }, word), headline.slice(word.length)];
}
