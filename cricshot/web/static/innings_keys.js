// Review from the keyboard. It follows innings_panel.js in the script of the stroke's card.
// A key that is pressed while the card is locked waits its turn, so it acts on the stroke after.
const MOST_WAITING = 8;
const waiting = [];
const chosenId = () => element.querySelector("form")?.dataset.stroke;

// It goes by time, since a correction may have taken the chosen stroke out of the table.
const move = (step) => {
  const rows = [...document.querySelectorAll("#strokes [data-entry]")];
  const here = element.querySelector("form")?.dataset.contact;
  const beyond = rows.filter((row) => step * (row.dataset.contact - here) > 0);
  const row = here ? beyond.at(Math.min(step, 0)) : rows[0];
  if (row) choose(idsOf(row));
};
const undo = () => {
  const step = document.querySelector("#innings-done [data-step]")?.dataset.step;
  if (step) sendLocked("undo", { step });
};
const marking = (field, value) => () => chosenId() && mark(field, value);
const ACTIONS = {
  j: () => move(1),
  k: () => move(-1),
  arrowdown: () => move(1),
  arrowup: () => move(-1),
  z: undo,
  enter: marking("shot"),
  x: marking("standing", "deleted"),
  r: marking("standing", "replay"),
};

const goOn = () => {
  while (waiting.length && !card().inert) waiting.shift()();
};

document.addEventListener("keydown", (event) => {
  const { target } = event, key = event.key?.toLowerCase();
  const isTyping = target.closest("input:not([type=checkbox]), textarea, select");
  const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  if (isTyping || isShortcut || !document.querySelector("#strokes")?.offsetParent) return;
  // The page's own controls keep Space and Enter, and the arrows scroll until a stroke is chosen.
  const row = target.closest("#strokes td > button")?.closest("tr");
  const isChosenRow = row && (card().inert || row.dataset.entry === chosenId());
  const isControl = target.closest("a, button, input, summary, video") && !isChosenRow;
  if ([" ", "enter"].includes(key) && isControl) return;
  if (/^( |enter|arrow.*)$/.test(key) && !chosenId() && !card().inert) return;
  const shot = [...document.querySelectorAll("#keys [data-key]")].find((one) => one.dataset.key === key);
  const action = shot ? marking("shot", shot.dataset.shot) : ACTIONS[key];
  if (!action && key !== " ") return;
  event.preventDefault();
  if (key === " ") {
    const video = document.querySelector("#player video");
    return video.paused ? video.play().catch(() => {}) : video.pause();
  }
  // Otherwise the next Enter would press the button that was last clicked, which may be "Undo".
  target.blur();
  // A key that is held down may run through the list, but corrects only one stroke.
  if (event.repeat && (card().inert || !/^(j|k|arrow.*)$/.test(key))) return;
  if (waiting.length < MOST_WAITING) waiting.push(action);
  goOn();
});

watch("value", () => {
  // The table and the undo button come in the same reply, and are drawn by the next frame.
  requestAnimationFrame(() => {
    const row = document.querySelector(`#strokes [data-entry="${chosenId()}"]`);
    let box = row;
    while (box && box.scrollHeight <= box.clientHeight + 1) box = box.parentElement;
    if (box?.closest("#strokes")) {
      const [inner, outer] = [row, box].map((node) => node.getBoundingClientRect());
      box.scrollTop += Math.min(inner.top - outer.top - 2 * inner.height, 0) + Math.max(inner.bottom + inner.height - outer.bottom, 0);
    }
    goOn();
  });
});
