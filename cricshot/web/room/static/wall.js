// Keeps the wall up to date, and passes on the speaker's buttons.
const POLL_MS = 1000;
const QUESTIONS = { close: "Close the room? Its code stops working, and all its answers are forgotten." };

document.addEventListener("click", async ({ target }) => {
  const { action } = target.dataset;
  if (action === "fullscreen") return document.documentElement.requestFullscreen();
  if (action === "windowed") return document.exitFullscreen();
  if (!action || (QUESTIONS[action] && !confirm(QUESTIONS[action]))) return;
  const query = new URLSearchParams({ network: $("select")?.value ?? "", page: location.href });
  await ask(`${action}?${query}`, "POST").then(() => complain(""), (error) => complain(error.message));
  await refresh();
  if ($("#closed") && document.fullscreenElement) document.exitFullscreen();
});

// In a tab that is not on show, the frame has no width.
for (;;) {
  if (!document.hidden && innerWidth) await refresh();
  await pause(POLL_MS);
}
