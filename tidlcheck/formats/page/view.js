// The picture on the stage, and how it is panned and zoomed.
const byId = (id) => document.getElementById(id);
const stage = byId("stage");
const LEGIBLE = 0.8; // the smallest scale at which labels are easy to read
// `fitted` is the smallest scale that a refit may use; null once the user has moved the picture.
const view = { picture: null, x: 0, y: 0, scale: 1, fitted: LEGIBLE, size: null };
let placeInWhole = null;

function move(changes) {
  Object.assign(view, { fitted: null }, changes);
  stage.firstElementChild.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
}

function pan(dx, dy) {
  move({ x: view.x + dx, y: view.y + dy });
}

function zoom(factor, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  const scale = Math.min(4, Math.max(0.01, view.scale * factor));
  const ratio = scale / view.scale;
  move({ scale, x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio });
}

function fit(smallest) {
  const { width, height } = stage.firstElementChild;
  const [across, down] = [width.baseVal.value, height.baseVal.value];
  const scale = Math.max(smallest, Math.min(1.3, stage.clientWidth / across, stage.clientHeight / down));
  const x = (stage.clientWidth - across * scale) / 2;
  move({ scale, x, y: Math.max(0, (stage.clientHeight - down * scale) / 2), fitted: smallest });
  // Of a picture that is too wide, the middle of the top may be empty.
  const boxes = x < 0 ? [...stage.querySelectorAll(".node")].map((box) => box.getBoundingClientRect()) : [];
  const top = boxes.sort((first, second) => first.top - second.top)[0];
  if (top) move({ x: view.x + offsetToCentre(top)[0], fitted: smallest });
}

function offsetToCentre(box) {
  const frame = stage.getBoundingClientRect();
  return [(frame.left + frame.right - box.left - box.right) / 2, (frame.top + frame.bottom - box.top - box.bottom) / 2];
}

function reveal(element) {
  const [box, frame] = [element.getBoundingClientRect(), stage.getBoundingClientRect()];
  const isInSight = box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom;
  if (!isInSight) pan(...offsetToCentre(box));
}

function makeLegible() {
  if (view.scale < LEGIBLE) zoom(1 / view.scale);
}

// Panels come and go, so a view is kept with the size of the stage that it was made for.
function adaptToStage() {
  const [width, height] = [stage.clientWidth, stage.clientHeight];
  if (view.fitted !== null) fit(view.fitted);
  else if (view.size) pan((width - view.size[0]) / 2, (height - view.size[1]) / 2);
  view.size = [width, height];
}

function showPicture(picture) {
  if (picture !== view.picture) {
    if (view.picture === "whole") placeInWhole = { ...view };
    stage.replaceChildren(byId("picture-" + picture).content.querySelector("svg").cloneNode(true));
    // Graphviz makes a link of each tooltip, which Tab would stop at.
    for (const link of stage.querySelectorAll("a")) link.tabIndex = -1;
    Object.assign(view, (picture === "whole" && placeInWhole) || { fitted: LEGIBLE }, { picture });
  }
  adaptToStage();
}

new ResizeObserver(() => {
  if (view.size?.[0] === stage.clientWidth && view.size[1] === stage.clientHeight) return;
  adaptToStage();
  const chosen = stage.querySelector(".chosen");
  if (chosen) reveal(chosen);
}).observe(stage);

let drag = null;
stage.addEventListener("pointerdown", (event) => {
  drag = { x: event.clientX, y: event.clientY, from: { ...view }, moved: false };
});
window.addEventListener("pointermove", (event) => {
  if (!drag || !event.buttons) return;
  const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
  drag.moved ||= Math.hypot(dx, dy) > 4;
  if (drag.moved) move({ x: drag.from.x + dx, y: drag.from.y + dy });
});
window.addEventListener("pointerup", () => setTimeout(() => (drag = null)));
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  const frame = stage.getBoundingClientRect();
  if (event.ctrlKey || event.metaKey) zoom(Math.exp(-event.deltaY / 300), event.clientX - frame.left, event.clientY - frame.top);
  else pan(-event.deltaX, -event.deltaY);
}, { passive: false });
