// The Innings tab's player. Its value is a `Cue`, which session.py describes.
const [video, download] = ["video", "button"].map((tag) => element.querySelector(tag));
let whole, cued;

const player = spanPlayer(video, () => {
  if (!whole || video.src !== mediaUrl(whole)) return;
  whole = undefined;
  cue();
  trigger("retry");
});
const cue = (next) => {
  cued = next;
  download.hidden = !next;
  if (next) return player.play(next.src, next.span);
  video.pause();
  player.load(whole);
};

document.addEventListener("innings-choice", ({ detail: span }) => cue(whole && span && { src: whole, span, zero_s: 0 }));
const follow = () => {
  const next = props.value || {};
  whole = next.whole;
  if (!next.src) return cue();
  // The server only repeats what a click has started, unless the table had no span for it.
  const isOvertaken = cued && next.ticket < Number(document.querySelector("#chosen").dataset.wanted);
  if (!isOvertaken && `${next.src} ${next.span}` !== `${cued?.src} ${cued?.span}`) cue(next);
};
watch("value", follow);
follow();
download.onclick = () => trigger("download");

// Pausing on a stroke that was missed fills in its time.
const note = () => {
  const zero = cued ? cued.zero_s : 0;
  if (zero === null || !video.paused || video.ended || !video.currentTime || !video.offsetWidth) return;
  const box = document.querySelector("#missed-at :is(input, textarea)");
  const tenths = Math.round(10 * (zero + video.currentTime));
  box.value = `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
  box.dispatchEvent(new Event("input", { bubbles: true }));
};
for (const name of ["pause", "seeked"]) video.addEventListener(name, note);
