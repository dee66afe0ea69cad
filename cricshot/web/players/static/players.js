// Gradio runs this for each panel of the tab, with its `element`, `props`, `trigger` and `watch`.
// Each event carries the ids that were drawn into the panel, so it acts on what was on screen.
const send = (node, fields) => {
  const { event, confirm: question, ...own } = node.dataset;
  if (question && !confirm(question)) return;
  trigger(event, { message: { ...node.closest("[data-player]")?.dataset, ...own, ...fields } });
};

element.addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-event]");
  if (!button) return;
  if (button.dataset.stroke) {
    for (const other of button.parentNode.children) other.ariaPressed = other === button;
  }
  send(button);
});

element.addEventListener("submit", (event) => {
  event.preventDefault();
  send(event.target, Object.fromEntries(new FormData(event.target)));
});

// A card's note is stored at each pause in the typing, even if the card has gone by then.
const PAUSE_MS = 400;
let typing;
element.addEventListener("input", ({ target }) => {
  if (!target.matches(".feedback textarea")) return;
  const message = { ...target.closest("[data-stroke]").dataset, text: target.value };
  clearTimeout(typing);
  typing = setTimeout(() => trigger("input", { message }), PAUSE_MS);
});

// Progress and a card come into view once, and do not pull the page back as they change.
element.style.scrollMargin = "10px";
let last;
watch("value", () => {
  // A card that was being made when its player was left, or deleted, is not shown.
  const owner = element.querySelector("section[data-player]")?.dataset.player;
  if (owner && !document.querySelector(`#player div[data-player="${owner}"]`)) props.value = "";
  // Gradio patches the old forms, whose fields would keep what was typed for another player.
  for (const form of element.querySelectorAll("form")) form.reset();
  for (const note of element.querySelectorAll("textarea")) note.value = note.defaultValue;
  const news = element.querySelector(".card.working") ? "working" : element.querySelector(".news")?.textContent;
  if (news && news !== last) element.scrollIntoView({ block: "nearest", behavior: "smooth" });
  last = news;
});
