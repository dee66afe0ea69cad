// What Gradio's own controls lack: buttons in cards, a drop on a full box, a recording's length.
(() => {
  document.addEventListener("click", ({ target }) => {
    const pressed = target.closest("[data-press]")?.dataset.press;
    if (pressed) document.getElementById(pressed).click();
  });

  const { fullUploadBox, clearUpload } = GRADIO.selectors;
  const fullBox = ({ target }) => target.closest?.(`${fullUploadBox}:has(${clearUpload})`);
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const mark = (box) => {
    document.querySelector(".dropping")?.classList.remove("dropping");
    box?.classList.add("dropping");
  };

  // A file that misses the box would be opened by the browser, in place of the page and its work.
  const over = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    mark(fullBox(event));
  };
  const drop = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    mark(null);
    const box = fullBox(event);
    if (!box || !event.dataTransfer.files.length) return;
    event.stopPropagation();
    const dropped = new DataTransfer();
    dropped.items.add(event.dataTransfer.files[0]);
    const emptied = new MutationObserver(() => {
      if (!box.querySelector("input[type=file]")) return;
      emptied.disconnect();
      // The clearing is reported first, so that the old answer is gone during the upload.
      setTimeout(() => {
        const input = box.querySelector("input[type=file]");
        input.files = dropped.files;
        input.dispatchEvent(new Event("change"));
      });
    });
    emptied.observe(box, { childList: true, subtree: true });
    box.querySelector(clearUpload).click();
  };
  document.addEventListener("dragover", over, true);
  document.addEventListener("dragleave", () => mark(null), true);
  document.addEventListener("drop", drop, true);

  // A browser's recording states no length. Seeking past its end makes the browser find it.
  const measure = ({ target: video }) => {
    if (video.duration !== Infinity || video.srcObject) return;
    video.addEventListener("seeked", () => (video.currentTime = 0), { once: true });
    video.currentTime = Number.MAX_SAFE_INTEGER;
  };
  document.addEventListener("loadedmetadata", measure, true);
})();
