// Runs the Live tab: its camera or file, its connection, and its session. See connection.py.
const RETRY_MS = 2000, MOST_RETRIES = 15, SILENCE_MS = 20000, REVIEW_MS = 2000, KEEP_MS = 60000;
const FEWEST_FPS = 12;
const NO_CAMERA = "No camera was found. Connect one, or play a video.";
const PROBLEMS = {
  NotAllowedError: "The camera was refused. Allow it in the browser's settings for this page, and start it again.",
  NotFoundError: NO_CAMERA,
  OverconstrainedError: NO_CAMERA,
  NotReadableError: "The camera could not be opened. Close any other program that uses it.",
  insecure: "A browser gives its camera only to a page on HTTPS or on localhost. A video can be played here all the same.",
  old: "This browser is too old for the Live tab. Bring it up to date.",
  unplugged: "The camera has stopped giving pictures.",
  unplayable: "This browser cannot play that video. The Classify and Innings tabs take more kinds.",
  strokeless: "No stroke was seen in that video. The Classify and Innings tabs look more closely.",
  unreachable: "The server cannot be reached. Check that it is running, and that any proxy passes WebSockets on.",
  lost: "The connection to the server was lost. Start the camera again to go on.",
};
const INVITATION = parts.verdict.innerHTML;

// A run lasts from Start to Stop, and a session until it is saved or discarded.
let run, socket, sender, session = "";
const mirrored = new Map(); // The user's own choice, by camera.
const hasStrokes = () => parts.tally.childElementCount > 0;
const say = (problem) => (parts.problem.textContent = problem);

const stopSending = () => {
  clearInterval(run?.timer);
  sender ? sender.stop() : socket?.close();
  sender = null;
};

// The socket stays open for the last stroke, and the server closes it.
const stop = (problem = "") => {
  if (run) stopSending();
  run = null;
  preview.srcObject?.getTracks().forEach((track) => track.stop());
  URL.revokeObjectURL(preview.src);
  preview.srcObject = null;
  preview.removeAttribute("src");
  preview.load();
  enter("idle");
  say(problem);
};

const start = (status) => {
  stop();
  if (!preview.requestVideoFrameCallback || !window.OffscreenCanvas) return void say(PROBLEMS.old);
  enter("starting", status);
  return (run = { retries: 0, tally: parts.tally.textContent });
};

const startCamera = async (deviceId) => {
  if (!navigator.mediaDevices) return say(PROBLEMS.insecure);
  const started = start("Waiting for the camera…");
  if (!started) return;
  try {
    const size = { width: props.side, height: (props.side * 9) / 16, frameRate: 30 };
    const stream = await navigator.mediaDevices.getUserMedia({ video: { ...size, deviceId: deviceId && { exact: deviceId } } });
    const [track] = stream.getVideoTracks(), settings = track.getSettings();
    if (run !== started) return track.stop();
    track.onended = () => stop(PROBLEMS.unplugged);
    preview.srcObject = stream;
    const cameras = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
    controls.camera.replaceChildren(...cameras.map((camera) => new Option(camera.label || "Camera", camera.deviceId)));
    controls.camera.value = settings.deviceId;
    controls.mirror.checked = mirrored.get(controls.camera.value) ?? settings.facingMode === "user";
    await preview.play();
  } catch (error) {
    controls.camera.replaceChildren();
    if (run === started) stop(PROBLEMS[error.name] ?? PROBLEMS.NotReadableError);
  }
};

const startFile = (file) => {
  if (!start("Opening the video…")) return;
  controls.mirror.checked = false;
  preview.src = URL.createObjectURL(file);
};

// A phone that is turned gives pictures of another size, which need a run of their own.
preview.onloadedmetadata = preview.onresize = () => {
  const size = `${preview.videoWidth}x${preview.videoHeight}`;
  if (!run || !preview.readyState || run.size === size) return;
  run.size = size;
  preview.videoWidth ? connect("Getting ready…") : stop(PROBLEMS.unplayable);
};
preview.onerror = () => run && stop(PROBLEMS.unplayable);
preview.onended = () => {
  if (preview.srcObject || !run) return;
  const { socket: own, tally } = run;
  stop();
  // The last stroke may be named until the socket closes.
  own?.addEventListener("close", () => {
    if (socket === own && !run && parts.tally.textContent === tally) say(parts.problem.textContent || PROBLEMS.strokeless);
  });
};

const connect = (status) => {
  stopSending();
  enter("starting", status);
  const own = (socket = new WebSocket(mediaUrl(`live?session=${session}`).replace(/^http/, "ws")));
  run.socket = own;
  own.onmessage = ({ data }) => {
    if (socket === own) for (const [key, value] of Object.entries(JSON.parse(data))) RECEIVERS[key](value);
  };
  own.onclose = () => run?.socket === own && reconnect();
};

const reconnect = () => {
  stopSending();
  socket.close();
  if (!run.heardAt || run.retries++ >= MOST_RETRIES) return stop(run.heardAt ? PROBLEMS.lost : PROBLEMS.unreachable);
  const status = "The connection was lost. Trying again…";
  if (!preview.srcObject) preview.pause();
  enter("starting", status);
  run.socket = null;
  run.timer = setTimeout(connect, RETRY_MS, status);
};

// A browser can take minutes to notice that its network has gone.
const review = () => {
  if (sender.unanswered && performance.now() - run.heardAt > SILENCE_MS) return reconnect();
  run.fps = Math.max(0, Math.round(((run.taken - run.reviewed) * 1000) / REVIEW_MS));
  run.reviewed = run.taken;
  showStatus(run);
};
const showStatus = ({ fps, seesNobody }) => {
  const slow = `Too slow: only ${fps} frame${fps === 1 ? "" : "s"} a second`;
  parts.status.textContent = fps < FEWEST_FPS ? slow : seesNobody ? "Looking for a batter" : "Live";
};

const isCurrent = () => run?.socket === socket;
const RECEIVERS = {
  session(id) {
    if (id !== session && hasStrokes()) forget(props.gone);
    session = id;
    if (!isCurrent()) return;
    Object.assign(run, { taken: 0, reviewed: 0, heardAt: performance.now(), timer: setInterval(review, REVIEW_MS) });
    sender = new FrameSender(preview, socket);
    preview.play().catch(() => {});
    enter("running", "Live");
  },
  taken(count) {
    if (!isCurrent()) return;
    sender.unanswered--;
    Object.assign(run, { retries: 0, taken: count, heardAt: performance.now() });
  },
  skeleton(keypoints) {
    if (!isCurrent()) return;
    run.seesNobody = !keypoints;
    if (keypoints) showStatus(run);
    drawSkeleton(keypoints);
  },
  verdict(html) {
    if (isCurrent()) say(""); // That an earlier session has gone is old news by now.
    parts.verdict.innerHTML = html;
    stage.querySelector(".replay video")?.pause();
    stage.classList.add("awaits-replay");
  },
  replay(html) {
    show(html);
    stage.classList.remove("awaits-replay");
  },
  tally: (html) => (parts.tally.innerHTML = html),
  problem: (text) => (isCurrent() ? stop(text) : say(text)),
};

const tell = (method) => fetch(mediaUrl(`live/${session}`), { method, keepalive: true }).catch(() => {});
const forget = (problem = "") => {
  session = parts.tally.innerHTML = "";
  parts.verdict.innerHTML = INVITATION;
  show("");
  say(problem);
};
const endSession = () => {
  stop();
  socket?.close();
  socket = null;
  if (session) tell("DELETE");
  forget();
};

controls.start.onclick = () => startCamera(controls.camera.value || undefined);
controls.camera.onchange = controls.start.onclick;
controls.mirror.onchange = () => preview.srcObject && mirrored.set(controls.camera.value, controls.mirror.checked);
controls.choose.onclick = () => controls.file.click();
controls.file.onchange = ({ target }) => {
  if (target.files.length) startFile(target.files[0]);
  target.value = "";
};
controls.stop.onclick = () => stop();
controls.discard.onclick = () => confirm("Discard this session's strokes? They cannot be brought back.") && endSession();
controls.save.onclick = () => {
  setFull(false);
  stage.inert = true;
  trigger("save", { session });
};
for (const name of ["saved", "unsaved"]) stage.addEventListener(name, () => (stage.inert = false));
stage.addEventListener("saved", () => {
  session = ""; // The server has let go of it.
  endSession();
});

// The camera does not stay on behind another of the page's tabs.
new ResizeObserver(() => run && !stage.offsetWidth && stop()).observe(stage);
addEventListener("beforeunload", (event) => hasStrokes() && event.preventDefault());
addEventListener("pagehide", endSession);
setInterval(async () => {
  const asked = session;
  if (asked && (await tell("PUT"))?.status === 404 && asked === session && hasStrokes()) forget(props.gone);
}, KEEP_MS);
