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
