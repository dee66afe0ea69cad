// Sends a clip, waits for its answer, and passes on the sender's choice about the wall.
const IDLE_MS = 10000;
const UNSENT = "Your clip did not get through. Check that you are on the room's network, and send it again.";
const form = $("#send");

// A video's length, if the browser can tell it quickly. The server checks it too.
const secondsOf = async (file) => {
  const video = Object.assign(document.createElement("video"), { preload: "metadata", src: URL.createObjectURL(file) });
  await Promise.race([pause(1000), new Promise((done) => (video.onloadedmetadata = video.onerror = done))]);
  URL.revokeObjectURL(video.src);
  return Number.isFinite(video.duration) ? video.duration : 0;
};

// fetch does not report an upload's progress.
const upload = (file) =>
  new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.upload.onprogress = ({ loaded, total }) => ($("#sending progress").value = loaded / total);
    request.onloadend = () => {
      const refused = request.getResponseHeader("content-type")?.startsWith("text/plain");
      request.status === 202 ? resolve() : reject(new Error(refused ? request.responseText : LOST));
    };
    request.open("POST", "clip");
    request.send(file);
  });

const awaitAnswer = async () => {
  form.disabled = true;
  while ($("#pending")) (await refresh("?wait")) || (await pause(1000));
  form.disabled = false;
};

form.addEventListener("change", async ({ target: input }) => {
  const [file] = input.files;
  if (!file) return;
  complain("");
  form.disabled = true;
  $("#sending").hidden = false;
  $("#sending progress").value = 0;
  try {
    const [seconds] = await Promise.all([secondsOf(file), ask(`clip?bytes=${file.size}`)]);
    if (seconds > Number(form.dataset.seconds) + 0.5) throw new Error(form.dataset.tooLong);
    await upload(file);
  } catch (error) {
    // LOST would be taken down as soon as the room answers again, and the clip would still be unsent.
    complain(error.message === LOST ? UNSENT : error.message);
  }
  await refresh();
  input.value = "";
  $("#sending").hidden = true;
  await awaitAnswer();
});

// The box shows what the server holds, so a choice that did not arrive is undone.
$("main").addEventListener("change", async ({ target: box }) => {
  box.disabled = true;
  try {
    await ask(`wall/${box.dataset.answer}`, box.checked ? "PUT" : "DELETE");
    complain("");
    sources.delete(box.closest("article"));
    await refresh();
  } catch (error) {
    box.checked = !box.checked;
    complain(error.message);
  }
  box.disabled = false;
});

// The speaker may have cleared the wall, or the page may have been reloaded during a wait.
for (;;) {
  if (!form.disabled && !document.hidden && (await refresh()) && !form.disabled) await awaitAnswer();
  await pause(IDLE_MS);
}
