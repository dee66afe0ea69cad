// Gradio runs this for each panel of the tab, with its `element`, `trigger` and `watch`.
// Each event carries the ids that were drawn into the panel, so it acts on what was on screen.
const card = () => document.querySelector("#chosen");
const idsOf = (node) => ({ ...node.closest("[data-list-id]")?.dataset, ...node.dataset });

// The card is locked from a click on a stroke, or a save, until the reply has redrawn it.
// Every panel's events leave in the order of their tickets.
const sendLocked = (name, what, delayMs = 0) => {
  const ticket = Number(card().dataset.wanted ?? 0) + 1;
  card().dataset.wanted = ticket;
  card().inert = true;
  const due = new Promise((done) => setTimeout(done, delayMs));
  card().sent = Promise.all([card().sent, due]).then(() => trigger(name, { message: { ...what, ticket } }));
};

// The player is told first. A stroke in the table carries its span, and so needs no reply to play.
// It gets a head start, since the request and its redrawing would double its wait.
const HEAD_START_MS = 80;
const choose = (what) => {
  const span = document.querySelector(`#strokes [data-entry="${what.entry}"]`)?.dataset.span;
  document.dispatchEvent(new CustomEvent("innings-choice", { detail: span && JSON.parse(span) }));
  sendLocked("click", what, span ? HEAD_START_MS : 0);
};

const mark = (field, value) => sendLocked("apply", { ...idsOf(element.querySelector("form")), field, value });

// The field's picture has the striker at 0, and the boundary 100 away.
const landingAt = ({ clientX, clientY }, svg) => {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
  const direction_deg = (Math.round((Math.atan2(x, -y) * 180) / Math.PI) + 360) % 360;
  return { direction_deg, distance: Math.min(100, Math.round(Math.hypot(x, y))) / 100 };
};

element.addEventListener("click", (event) => {
  const target = event.target.closest("[data-event], [data-entry], [data-clip], [data-field], #landing svg, .innings-line");
  if (!target || target.closest("[inert]")) return;
  if (target.dataset.event) {
    trigger(target.dataset.event, { message: idsOf(target) });
  } else if (target.dataset.field) {
    mark(target.dataset.field, target.dataset.value);
  } else if (target.matches("svg")) {
    mark("landing", landingAt(event, target));
  } else if (target.matches(".innings-line")) {
    const { left, width } = target.getBoundingClientRect();
    const share = Math.min(1, Math.max(0, (event.clientX - left) / width));
    const time = Number(target.dataset.first) + share * target.dataset.length;
    choose({ ...idsOf(target), time });
  } else {
    choose(idsOf(target));
  }
});

let focused;
element.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.closest("[inert]")) return;
  const shown = [...document.querySelectorAll("#strokes [data-entry]")].map((row) => row.dataset.entry);
  focused = document.activeElement;
  sendLocked("submit", { ...idsOf(form), ...Object.fromEntries(new FormData(form)), shown });
});

// A shot is either chosen or confirmed.
element.addEventListener("change", ({ target }) => {
  if (target.name === "shot") target.form.elements.confirmed.checked = false;
  if (target.name === "confirmed") target.form.elements.shot.value = "";
});

// What is new comes into view.
element.style.scrollMargin = "10px";
let last;
if (element.closest("#chosen")) {
  watch("value", () => {
    const { ticket, serial } = element.querySelector("[data-ticket]")?.dataset ?? {};
    card().inert = Number(ticket) < Number(card().dataset.wanted);
    if (card().inert) return;
    // Locking took the focus away.
    if (document.activeElement === document.body) focused?.focus({ preventScroll: true });
    focused = undefined;
    if (serial === last) return;
    last = serial;
    // Gradio patches the old form, whose fields would keep what was typed for another stroke.
    element.querySelector("form")?.reset();
    if (!serial) return;
    const player = document.querySelector("#player").getBoundingClientRect();
    const below = Math.max(0, card().getBoundingClientRect().bottom + 10 - innerHeight);
    scrollBy({ top: Math.min(below, player.top - 10), behavior: "smooth" });
  });
} else {
  watch("value", () => {
    // Only its start, so that a search which is still adding to it does not pull the page back.
    const news = element.querySelector(".news")?.textContent.trim().slice(0, 40);
    if (news && news !== last) element.scrollIntoView({ block: "nearest", behavior: "smooth" });
    last = news;
  });
}

// Another page may have corrected the list meanwhile.
if (element.closest("#innings-timeline")) {
  addEventListener("focus", () => element.checkVisibility?.() && trigger("focus"));
}
