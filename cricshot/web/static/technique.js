// One slider of time from contact moves every stroke's frames, and a key frame sets the slider.
(() => {
  // Beyond this from its nearest frame, a stroke's clip has not begun or is over.
  const REACH_S = 0.08;

  const show = (motion, offset) => {
    const away = (frame) => Math.abs(Number(frame.dataset.offset) - offset);
    for (const reel of motion.querySelectorAll(".reel")) {
      const frames = [...reel.querySelectorAll("img")];
      const nearest = frames.reduce((best, frame) => (away(frame) < away(best) ? frame : best));
      for (const frame of frames) frame.classList.toggle("shown", frame === nearest);
      reel.classList.toggle("beyond", away(nearest) > REACH_S);
    }
    motion.querySelector(".scrub input").value = offset;
    const side = offset < 0 ? "before" : "after";
    motion.querySelector(".scrub output").textContent =
      Math.abs(offset) < 0.02 ? "contact" : `${Math.abs(offset).toFixed(2)} s ${side}`;
  };

  document.addEventListener("input", ({ target }) => {
    if (target.matches(".scrub input")) show(target.closest(".motion"), Number(target.value));
  });
  document.addEventListener("click", ({ target }) => {
    const key = target.closest(".phases button");
    if (key) show(key.closest(".motion"), Number(key.dataset.offset));
  });
})();
