// Gradio runs this for each `replay_area`. It paints what explain/overlay.py has worked out.
const INSIDE_S = 0.004; // Just inside a frame, so that rounding never shows the one before.
const LAST_FRAME_S = 0.2;
const HEAT_SIDE = 96;
const bytes = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
const rgb = (colour) => `rgb(${colour})`;
const surface = (width, height) => new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });

// Gives the picture of a shot's Grad-CAM at a place among the frames that the model saw.
const heatPainter = ({ grid: [rows, columns], maps, heat }) => {
  const colours = new Uint32Array(bytes(heat.colours).buffer), levels = {};
  const coarse = surface(columns, rows), fine = surface(HEAT_SIDE, HEAT_SIDE), cells = rows * columns;
  fine.globalCompositeOperation = "copy";
  fine.imageSmoothingQuality = "high";
  return (shot, place) => {
    const map = (levels[shot] ??= bytes(maps[shot])), grey = new ImageData(columns, rows);
    const [low, high, share] = [Math.floor(place) * cells, Math.ceil(place) * cells, place % 1];
    for (let i = 0; i < cells; i++) grey.data.set([map[low + i] * (1 - share) + map[high + i] * share, 0, 0, 255], 4 * i);
    coarse.putImageData(grey, 0, 0);
    // The levels are enlarged before they are coloured, which keeps the edges sharp.
    fine.drawImage(coarse.canvas, 0, 0, HEAT_SIDE, HEAT_SIDE);
    const picture = fine.getImageData(0, 0, HEAT_SIDE, HEAT_SIDE), pixels = new Uint32Array(picture.data.buffer);
    for (let i = 0; i < pixels.length; i++) pixels[i] = colours[picture.data[4 * i]];
    fine.putImageData(picture, 0, 0);
    return fine.canvas;
  };
};

// A layer that is turned off stays off for the next stroke.
const hidden = new Set();

const startReplay = (replay) => {
  const data = JSON.parse(replay.dataset.replay), { frames } = data;
  const [video, canvas, form] = ["video", "canvas", "form"].map((tag) => replay.querySelector(tag));
  const keys = [...element.querySelectorAll(".strip button")], layers = [...form.querySelectorAll("[name=layers]")];
  const heatAt = data.grid && heatPainter(data);

  // The canvas shows `region` of the clip.
  const paint = (target, [left, top, right], { heat, lines = [], caption } = {}) => {
    const pen = target.getContext("2d"), zoom = target.width / (right - left);
    const placed = (x, y) => [(x - left) * zoom, (y - top) * zoom];
    pen.clearRect(0, 0, target.width, target.height);
    if (heat && !hidden.has(data.heat.layer)) {
      const [place, [x0, y0, x1, y1]] = heat;
      pen.drawImage(heatAt(form.shot.value, place), ...placed(x0, y0), (x1 - x0) * zoom, (y1 - y0) * zoom);
    }
    for (const [layer, colour, lineWidth, paths] of lines) {
      if (hidden.has(layer)) continue;
      Object.assign(pen, { strokeStyle: rgb(colour), lineWidth: lineWidth + 1, lineCap: "round" }).beginPath();
      // A canvas leaves out a line of no length.
      for (const path of paths) path.forEach(([x, y], i) => pen[i ? "lineTo" : "moveTo"](...placed(x + i / 100, y)));
      pen.stroke();
    }
    if (!caption) return;
    Object.assign(pen, { font: "24px system-ui", fillStyle: "#0f172a" });
    pen.fillRect(12, 12, pen.measureText(caption[0]).width + 20, 38);
    Object.assign(pen, { fillStyle: rgb(caption[1]) }).fillText(caption[0], 22, 40);
  };

  const span = [frames[0].at, frames.at(-1).at + LAST_FRAME_S];
  let shown;
  const follow = (_, { mediaTime }) => {
    video.requestVideoFrameCallback(follow);
    const time = mediaTime + INSIDE_S, number = frames.findLastIndex(({ at }) => at <= time);
    shown = time < span[1] ? frames[number] : undefined;
    if (!video.paused) form.frame.value = number;
    if (video.playbackRate !== (shown?.rate ?? 1)) video.playbackRate = shown?.rate ?? 1;
    paint(canvas, data.region, shown);
    const lit = shown?.heat && keys.findLast((key) => key.dataset.moment <= time);
    for (const key of keys) key.classList.toggle("playing", key === lit);
  };
  video.requestVideoFrameCallback(follow);

  const repaint = () => {
    paint(canvas, data.region, shown);
    for (const target of element.querySelectorAll("[data-marks]")) {
      const marks = JSON.parse(target.dataset.marks);
      paint(target, marks.region, marks);
    }
    const [question] = form.shot.selectedOptions;
    replay.dataset.question = question?.defaultSelected ? "" : ` · ${question?.text ?? ""}`;
    for (const bar of element.querySelectorAll("[data-label]")) {
      bar.classList.toggle("explained", bar.dataset.label === form.shot.value);
    }
  };
  for (const box of layers) {
    box.checked = !hidden.has(box.value);
    box.onchange = () => hidden[box.checked ? "delete" : "add"](box.value);
  }
  form.onchange = repaint;
  form.enlarge.hidden = !document.fullscreenEnabled;
  form.enlarge.onclick = () => (document.fullscreenElement ? document.exitFullscreen() : replay.requestFullscreen());
  replay.onfullscreenchange = () => (form.enlarge.textContent = document.fullscreenElement ? "Leave full screen" : "Full screen");
  form.download?.addEventListener("click", () => {
    trigger("download", { shot: form.shot.value, layers: new FormData(form).getAll("layers") });
  });

  const hold = (time) => {
    video.pause();
    video.currentTime = time + INSIDE_S;
  };
  video.onclick = form.pause.onclick = () => (video.paused ? video.play().catch(() => {}) : video.pause());
  video.onplay = video.onpause = () => video.ended || (form.pause.textContent = video.paused ? "Play" : "Pause");
  form.frame.oninput = () => hold(frames[form.frame.value].at);
  // A replay that was paused outside the stroke would show nothing of the reason that is asked for.
  form.shot.onchange = () => {
    const hot = frames.filter(({ heat }) => heat);
    if (!video.paused || shown?.heat || !hot.length) return;
    form.frame.value = frames.indexOf(hot[hot.length >> 1]);
    form.frame.oninput();
  };
  for (const key of keys) {
    key.onclick = () => {
      hold(Number(key.dataset.moment));
      form.frame.value = frames.findLastIndex(({ at }) => at <= video.currentTime);
      video.scrollIntoView({ block: "nearest", behavior: "smooth" });
    };
  }

  const player = spanPlayer(video, () => data.isSource && video.isConnected && trigger("retry"));
  player.play(data.src, span);
  repaint();
  return player;
};

let playing;
const show = (html) => {
  playing?.load();
  element.querySelector(".replay-area").innerHTML = html ?? "";
  const replay = element.querySelector("[data-replay]");
  playing = replay && startReplay(replay);
};
watch("value", () => show(props.value));
show(props.value);
