// Ties the key frames to the replay: a click seeks to a frame, and playing lights each in turn.
(() => {
  // Just inside the frame, so that rounding never shows the one before.
  const INSIDE_S = 0.02;
  const LIT_S = 0.2;

  document.addEventListener("click", (event) => {
    const button = event.target.closest(".strip button");
    const replay = button?.closest(".evidence").querySelector("video");
    if (!replay) return;
    replay.pause();
    replay.currentTime = Number(button.dataset.moment) + INSIDE_S;
    replay.scrollIntoView({ block: "nearest", behavior: "smooth" });
  });

  const light = ({ target }) => {
    for (const button of target.closest(".evidence")?.querySelectorAll(".strip button") ?? []) {
      const distance = Math.abs(target.currentTime - Number(button.dataset.moment));
      button.classList.toggle("playing", distance < LIT_S);
    }
  };
  document.addEventListener("timeupdate", light, true);
})();
