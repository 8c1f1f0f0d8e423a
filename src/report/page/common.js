/* What the profile report and the coverage pages share. Users' text reaches a page only as text nodes, never as
 * markup. */
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/* A count that a JavaScript number would round arrives as a string. */
const countFormat = new Intl.NumberFormat("en-US");
const formatCount = (count) => countFormat.format(BigInt(count));
const formatShare = (share) => `${(100 * share).toFixed(2)}%`;
const shareOf = (part, whole) => (Number(whole) ? Number(part) / Number(whole) : 0);

const wordsOf = (query) => query.split(/\s+/).filter(Boolean);
const wordPattern = (word, flags) => new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);

/* Returns a test for names that hold every word of the query, in any case. */
function matcher(query) {
  const patterns = wordsOf(query).map((word) => wordPattern(word, "i"));
  return (name) => patterns.every((pattern) => pattern.test(name.full));
}

/* Calls `actions[key]` when that key is pressed, unless the user is typing or holds a modifier. */
function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches(event.key === "Escape" ? "input" : "input, select");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}
