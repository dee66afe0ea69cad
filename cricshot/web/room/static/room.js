// What the phone's page and the wall share.
const $ = (selector) => document.querySelector(selector);
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
const LOST = "The room cannot be reached. It may have closed, or you may be on another network.";

const complain = (text) => Object.assign($("#problem"), { textContent: text, hidden: !text });

// The server's answer as text. A refusal is thrown, in the server's own words.
const ask = async (url, method = "GET") => {
  const reply = await fetch(url, { method }).catch(() => null);
  const text = await reply?.text().catch(() => null);
  if (reply?.ok && text !== null) return text;
  throw new Error(reply?.headers.get("content-type")?.startsWith("text/plain") ? text : LOST);
};

// Children are matched by id. One that has not changed is left alone, and so keeps moving.
const sources = new WeakMap();
const update = (parent, fresh) => {
  const old = new Map([...parent.children].map((child) => [child.id, child]));
  const children = [...fresh.children].map((child) => {
    const known = old.get(child.id);
    if ("list" in child.dataset) return update(known ?? child.cloneNode(), child);
    if (sources.get(known) === child.outerHTML) return known;
    sources.set(child, child.outerHTML);
    return child;
  });
  for (const child of old.values()) if (!children.includes(child)) child.remove();
  children.forEach((child, i) => parent.children[i] === child || parent.insertBefore(child, parent.children[i]));
  return parent;
};

// Only the newest request's answer is shown, so a slow one cannot undo what was done since.
let requests = 0;
const refresh = async (query = "") => {
  const mine = ++requests;
  try {
    const innerHTML = await ask(`state${query}`);
    if (mine !== requests) return;
    update($("main"), Object.assign(document.createElement("div"), { innerHTML }));
    if ($("#problem").textContent === LOST) complain("");
    return true;
  } catch (error) {
    complain(error.message);
  }
};
