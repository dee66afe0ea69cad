// The guide's `replay_area`. A shot's chip opens an entry, and the visitor's own clip closes it.
let wanted, isChosen;
const reveal = () => requestAnimationFrame(() => element.scrollIntoView({ block: "nearest", behavior: "smooth" }));
const open = (shot) => {
  wanted = shot;
  // The last entry stays until the next is there, so that the chips do not move.
  if (!element.querySelector(".guide")) show(props.busy);
  element.classList.add("waiting");
  props.value = "";
  trigger("choose", { shot });
};
const close = () => {
  wanted = undefined;
  show("");
};
// A reply may come after the guide was closed.
watch("value", () => {
  if (!wanted) return close();
  element.classList.remove("waiting");
  // An entry is taller than the card that held its place.
  if (isChosen && props.value) reveal();
});

const controls = document.querySelector("#clip-controls");
for (const name of ["change", "drop"]) controls.addEventListener(name, close, true);
document.addEventListener("click", ({ target }) => {
  const shot = target.closest(".known-shots [data-shot]")?.dataset.shot;
  if (shot) {
    isChosen = true;
    open(shot);
    reveal();
  } else if (target.closest("#webcam")) {
    close();
  } else if (target.closest(".guide [data-press]")) {
    controls.querySelector("#upload input[type=file]")?.click();
    controls.scrollIntoView({ block: "nearest" });
  }
});
if (props.opening) open(props.opening);
