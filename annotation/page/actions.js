// Gradio runs this for each panel that has controls, with its `element`, `trigger` and `watch`.
const send = (control, fields = {}) =>
  trigger("click", { action: { ...JSON.parse(control.dataset.action), ...fields } });

element.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  // By the second click of a double click, the button may stand for something else.
  if (event.detail > 1) return event.preventDefault();
  if (button.dataset.action) send(button);
  if ("frame" in button.dataset) {
    const video = element.querySelector("video");
    video.pause();
    button.form.elements.contact_s.value = video.currentTime.toFixed(2);
  }
});

element.addEventListener("submit", (event) => {
  event.preventDefault();
  const filled = [...new FormData(event.target)].filter(([, value]) => value);
  send(event.target, Object.fromEntries(filled));
  event.target.reset();
});

// Gradio patches a panel in place, which would carry a choice over to the next clip.
let source;
watch("value", () => {
  const now = element.querySelector("video")?.src;
  if (now === source) return;
  element.querySelector("form")?.reset();
  if (source && now) element.scrollIntoView({ block: "nearest", behavior: "smooth" });
  source = now;
});
