// Gradio runs this for each panel that can be clicked, with its `element` and `trigger`.
element.addEventListener("click", (event) => {
  const { entry, clip } = event.target.closest("[data-entry], [data-clip]")?.dataset ?? {};
  const line = event.target.closest(".innings-line");
  if (entry || clip) {
    trigger("click", entry ? { entry } : { clip });
  } else if (line) {
    const { left, width } = line.getBoundingClientRect();
    trigger("click", { time: (line.dataset.length * Math.max(0, event.clientX - left)) / width });
  } else {
    return;
  }
  document.querySelector("#player").scrollIntoView({ block: "nearest", behavior: "smooth" });
});
