// Puts sentences in place of the messages of Gradio's client, which has no hook for them.
// It runs as a gr.HTML's js_on_load, so `props.value` is the notice.
const POLL_MS = 2000;
const LOST = /^(Connection (errored|to the server)|Server stopped|Could not parse server|HTTP 50[234])/;
const REWORDED = [
  [/^HTTP \d+: (.*)/s, "$1"],
  [
    /^File\(s\) exceed the maximum allowed size of ([\d.]+) (\w)b.*/s,
    "The file is larger than the limit of $1 $2B. Trim it, or send a smaller copy.",
  ],
  [/^$/, "Something went wrong on the server, and its log says what. Try again, or reload the page."],
];
const NOTICE = `
  <section class="card error" role="alert">
    <h2>The server cannot be reached</h2>
    <p>The connection was lost, or the server has stopped. Check your network, or start the server
       again. This page will notice when it is back.</p>
  </section>`;
const BACK = `
  <section class="card shot" role="status">
    <h2>The server is back</h2>
    <p>What you last asked for may not have been done. Ask again.</p>
    <button data-press="">Close</button>
  </section>`;

let waiting = false;
const awaitServer = async () => {
  if (waiting) return;
  waiting = true;
  props.value = NOTICE;
  const { root, api_prefix, app_id } = window.gradio_config;
  for (let server; waiting; ) {
    await new Promise((resume) => setTimeout(resume, POLL_MS));
    server = await fetch(`${root}${api_prefix}/app_id`).then((reply) => reply.json()).catch(() => null);
    waiting = !server?.app_id;
    // A server that was started again holds nothing of this page's.
    if (!waiting && server.app_id !== app_id) location.reload();
  }
  props.value = BACK;
};
element.addEventListener("click", ({ target }) => {
  if (target.matches("button")) props.value = "";
});

const reword = () => {
  for (const message of document.querySelectorAll(".toast-body.error .toast-message-text")) {
    const text = message.textContent.trim();
    const [pattern, sentence] = REWORDED.find(([known]) => known.test(text)) ?? [];
    if (LOST.test(text)) {
      const toast = message.closest(".toast-body");
      if (toast.style.display === "none") continue;
      toast.style.display = "none";
      toast.querySelector(".toast-close").click();
      awaitServer();
    } else if (pattern) {
      message.textContent = text.replace(pattern, sentence);
    }
  }
};
new MutationObserver(reword).observe(document.body, { childList: true, subtree: true });
