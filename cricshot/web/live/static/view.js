// The parts of the Live tab, the skeleton on its preview, and its full-screen view.
const FAINTEST_JOINT = 0.3;
const SKELETON_MS = 700; // An older one would stand where the batter no longer is.
const stage = element.querySelector("#live"), preview = stage.querySelector("video"), overlay = stage.querySelector("svg");
const byAttribute = (name) => Object.fromEntries([...stage.querySelectorAll(`[${name}]`)].map((one) => [one.getAttribute(name), one]));
const controls = byAttribute("name"), parts = byAttribute("data-part");

let skeletonTimer;
const drawSkeleton = (keypoints) => {
  const { links, head, grip } = props.body, isSeen = (joint) => keypoints?.[joint][2] > FAINTEST_JOINT;
  const place = (joint) => [keypoints[joint][0] * preview.videoWidth, keypoints[joint][1] * preview.videoHeight];
  const seen = links.filter((ends) => ends.every(isSeen)), joints = [head, ...seen.flat()].filter(isSeen);
  const lines = [seen.filter(([a]) => a !== grip), seen.filter(([a]) => a === grip), joints.map((joint) => [joint, joint])];
  lines.forEach((pairs, i) => overlay.children[i].setAttribute("d", pairs.map(([a, b]) => `M${place(a)} ${place(b)}`).join("")));
  clearTimeout(skeletonTimer);
  if (keypoints) skeletonTimer = setTimeout(drawSkeleton, SKELETON_MS);
};
preview.addEventListener("resize", () => {
  overlay.setAttribute("viewBox", `0 0 ${preview.videoWidth} ${preview.videoHeight}`);
  stage.classList.toggle("upright", preview.videoHeight > preview.videoWidth);
});

// An iPhone gives only a video the whole screen, so there the stage just fills the window.
const setFull = (isFull) => {
  stage.classList.toggle("full", isFull);
  controls.full.textContent = isFull ? "Leave full screen" : "Full screen";
  if (isFull) stage.requestFullscreen?.().catch(() => {});
  else if (document.fullscreenElement === stage) document.exitFullscreen();
};
controls.full.onclick = () => setFull(!stage.classList.contains("full"));
stage.onfullscreenchange = () => document.fullscreenElement || setFull(false);

// A browser takes the lock away whenever the page is hidden.
let wakeLock;
const keepAwake = () => {
  wakeLock?.then((lock) => lock?.release());
  wakeLock = stage.dataset.state === "idle" ? null : navigator.wakeLock?.request("screen").catch(() => {});
};
document.addEventListener("visibilitychange", keepAwake);

// A state hides some controls, and the keyboard would lose its place with the one that it was on.
const keepFocus = () => {
  const focused = document.activeElement;
  if (!stage.contains(focused) || focused.offsetWidth) return;
  controls[stage.dataset.state === "idle" ? "start" : "stop"].focus({ preventScroll: true });
};

const enter = (state, status = "") => {
  stage.dataset.state = state;
  queueMicrotask(keepFocus); // A new start passes through idle first.
  parts.status.textContent = status;
  drawSkeleton(null);
  keepAwake();
};
