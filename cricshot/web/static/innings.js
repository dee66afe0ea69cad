// The second click of a double one would hit whatever the first has put under the pointer.
document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest?.(":is(#review, #scan-buttons, #innings-notice) button, [data-press]");
    if (event.detail < 2 || !button || button.closest("#player, #filters")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

// Pausing the player on a stroke that was missed fills in its time.
(() => {
  const note = ({ target }) => {
    const start = target.closest("#stroke-panel")?.querySelector("[data-start]")?.dataset.start;
    const box = document.querySelector("#missed-at :is(input, textarea)");
    if (start === undefined || !box || !target.paused || !target.currentTime) return;
    const tenths = Math.round(10 * (Number(start) + target.currentTime));
    const seconds = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
    box.value = `${Math.floor(tenths / 600)}:${seconds}`;
    box.dispatchEvent(new Event("input", { bubbles: true }));
  };
  for (const name of ["pause", "seeked"]) document.addEventListener(name, note, true);
})();
