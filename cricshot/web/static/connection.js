// Puts sentences in place of the messages of Gradio's client, which has no hook for them.
// It runs as a gr.HTML's js_on_load, so `props.value` is the notice.
const POLL_MS = 2000;
const { selectors, messages } = GRADIO;
const LOST = [...messages.lost, messages.unreadable, ...[502, 503, 504].map((code) => messages.status + code)];

// Our sentence for one of Gradio's messages, if it needs one.
const reworded = (text) => {
  const after = (start, pattern) => text.startsWith(start) && text.slice(start.length).match(pattern);
  const size = after(messages.tooLarge, /^([\d.]+) (\w)b/);
  if (size) return `The file is larger than the limit of ${size[1]} ${size[2]}B. Trim it, or send a smaller copy.`;
  if (!text) return "Something went wrong on the server, and its log says what. Try again, or reload the page.";
  return after(messages.status, /^\d+: (.*)/s)?.[1];
};

let waiting = false;
const awaitServer = async () => {
  if (waiting) return;
  waiting = true;
  props.value = props.lost;
  const { root, api_prefix, app_id } = window[GRADIO.config];
  for (let server; waiting; ) {
    await new Promise((resume) => setTimeout(resume, POLL_MS));
    server = await fetch(`${root}${api_prefix}/app_id`).then((reply) => reply.json()).catch(() => null);
    waiting = !server?.app_id;
    // A server that was started again holds nothing of this page's.
    if (!waiting && server.app_id !== app_id) location.reload();
  }
  props.value = props.back;
};
element.addEventListener("click", ({ target }) => {
  if (target.matches("button")) props.value = "";
});

const reword = () => {
  for (const message of document.querySelectorAll(selectors.errorText)) {
    const text = message.textContent.trim();
    if (LOST.some((start) => text.startsWith(start))) {
      const toast = message.closest(selectors.toast);
      if (toast.style.display === "none") continue;
      toast.style.display = "none";
      toast.querySelector(selectors.closeToast).click();
      awaitServer();
    } else if (reworded(text)) {
      message.textContent = reworded(text);
    }
  }
};
new MutationObserver(reword).observe(document.body, { childList: true, subtree: true });

// An idle page holds no connection open, so the server has to be told that it has gone.
// "Back" can bring the same page out of the browser's cache, and it then needs its session again.
const tell = (what) => navigator.sendBeacon(`${window[GRADIO.config].root}/${what}/${window[GRADIO.session]}`);
addEventListener("pagehide", () => tell("leave"));
addEventListener("pageshow", ({ persisted }) => persisted && tell("return"));
