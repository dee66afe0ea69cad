// What the replay and the Innings tab's player share.
const mediaUrl = (address) => `${window[GRADIO.config].root}/${address}`;

// Plays a span of a video over and over. `failed` hears of a file that this browser cannot show.
const spanPlayer = (video, failed) => {
  let start = 0, end = Infinity, inside = false, wasPlaying = false;
  const resume = () => video.play().catch(() => {});
  const rewind = () => {
    video.currentTime = start;
    resume();
  };
  // A visitor who seeks past the span may watch on from there.
  video.addEventListener("seeking", () => (inside = video.currentTime < end));
  video.addEventListener("timeupdate", () => {
    if (inside && !video.paused && !video.seeking && video.currentTime >= end) rewind();
  });
  video.addEventListener("ended", rewind);
  video.addEventListener("error", failed);
  // A browser may play only a file's sound. It cannot seek in a recording that states no length.
  video.addEventListener("loadedmetadata", () => {
    if (!video.videoWidth || video.duration === Infinity) failed();
  });
  // It rests while another tab is shown.
  new ResizeObserver(() => {
    if (!video.offsetWidth) {
      wasPlaying ||= !video.paused;
      video.pause();
    } else if (wasPlaying) {
      wasPlaying = false;
      resume();
    }
  }).observe(video);

  // Without an address it lets go of its connection, of which a browser has only six.
  const load = (address) => {
    if (address && video.src === mediaUrl(address)) return;
    address ? (video.src = mediaUrl(address)) : video.removeAttribute("src");
    video.load();
  };
  const play = (address, span = [0, Infinity]) => {
    load(address);
    [start, end] = span;
    inside = true;
    rewind();
  };
  return { load, play };
};
