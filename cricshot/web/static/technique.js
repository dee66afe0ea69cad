// A feedback card is saved with the coach's note, which the browser draws.
// One slider of time from contact moves every stroke's frames, and a key frame sets the slider.
(() => {
  // Beyond this from its nearest frame, a stroke's clip has not begun or is over.
  const REACH_S = 0.3;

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

  const MARGIN = 48, LINE = 42, FONT = "32px system-ui, sans-serif";

  // A line ends between words, or between letters in a word that is too long for one.
  const wrap = (pen, text, width) => {
    const fits = (line) => pen.measureText(line).width <= width;
    const parts = (whole, granularity) =>
      Array.from(new Intl.Segmenter(undefined, { granularity }).segment(whole), (s) => s.segment);
    const lines = [""];
    for (const word of parts(text.replace(/\s+/g, " "), "word"))
      for (const part of fits(word) ? [word] : parts(word, "grapheme"))
        if (fits(lines.at(-1) + part)) lines[lines.length - 1] += part;
        else lines.push(part.trimStart());
    return lines;
  };

  const save = async (card) => {
    const image = Object.assign(new Image(), { src: card.dataset.image });
    await image.decode();
    const canvas = document.createElement("canvas"), pen = canvas.getContext("2d");
    const note = card.querySelector("textarea").value.trim();
    pen.font = FONT;
    const lines = note ? ["COACH'S NOTE", ...wrap(pen, note, image.width - 2 * MARGIN)] : [];
    canvas.width = image.width;
    canvas.height = image.height + lines.length * LINE + (note ? MARGIN : 0);
    pen.fillStyle = "white";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.drawImage(image, 0, 0);
    lines.forEach((line, row) => {
      [pen.font, pen.fillStyle] = row ? [FONT, "#0f172a"] : [FONT.replace("32", "26"), "#475569"];
      pen.fillText(line, MARGIN, image.height + row * LINE + 20);
    });
    Object.assign(document.createElement("a"), { href: canvas.toDataURL(), download: "card.png" }).click();
  };

  document.addEventListener("input", ({ target }) => {
    if (target.matches(".scrub input")) show(target.closest(".motion"), Number(target.value));
  });
  document.addEventListener("click", ({ target }) => {
    const key = target.closest(".phases button");
    if (target.matches(".feedback button")) save(target.closest(".feedback"));
    if (key) show(key.closest(".motion"), Number(key.dataset.offset));
  });
})();
