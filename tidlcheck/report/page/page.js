"use strict";
// Names from the model reach the page only through textContent.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const stage = byId("stage");
const view = { picture: null, x: 0, y: 0, scale: 1 };
const tour = { nodes: [], at: 0 }; // the nodes of a finding or of a search
let placeInWhole = null;

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text) element.textContent = text;
  if (className) element.className = className;
  return element;
}

function addLabelled(parent, label, text) {
  const line = add(parent, "p");
  add(line, "strong", label + " ");
  line.append(text);
}

// Pan and zoom

function move(changes) {
  Object.assign(view, changes);
  stage.firstElementChild.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
}

function zoom(factor, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  const scale = Math.min(4, Math.max(0.01, view.scale * factor));
  const ratio = scale / view.scale;
  move({ scale, x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio });
}

function fit(smallest) {
  const { width, height } = stage.firstElementChild;
  const [across, down] = [width.baseVal.value, height.baseVal.value];
  const whole = Math.min(1.3, stage.clientWidth / across, stage.clientHeight / down);
  const scale = Math.max(whole, Math.min(smallest, stage.clientWidth / across));
  move({ scale, x: (stage.clientWidth - across * scale) / 2, y: Math.max(0, (stage.clientHeight - down * scale) / 2) });
}

function centre(element) {
  if (view.scale < 0.8) zoom(1 / view.scale);
  const [box, frame] = [element.getBoundingClientRect(), stage.getBoundingClientRect()];
  move({
    x: view.x + frame.left + frame.width / 2 - box.left - box.width / 2,
    y: view.y + frame.top + frame.height / 2 - box.top - box.height / 2,
  });
}

function show(picture) {
  if (picture === view.picture) return;
  if (view.picture === "whole") placeInWhole = { ...view };
  stage.replaceChildren(byId("picture-" + picture).content.querySelector("svg").cloneNode(true));
  view.picture = picture;
  byId("back").hidden = picture === "whole";
  if (picture === "whole" && placeInWhole) move(placeInWhole);
  else fit(0.8);
  markTour();
}

// Nodes

function boxOf(index) {
  return byId("node" + index) || byId(data.nodes[index].run);
}

function describe(index) {
  const node = data.nodes[index];
  const panel = byId("node");
  panel.replaceChildren();
  panel.hidden = false;
  add(panel, "button", "Close").onclick = () => (panel.hidden = true);
  add(panel, "h2", node.title);
  add(add(panel, "p"), "code", node.name);
  addLabelled(panel, node.place, node.macs ? `(${node.macs})` : "");
  if (node.time) addLabelled(panel, "Time:", node.time);
  for (const [rule, text, remedy] of node.reasons) {
    add(panel, "h3", rule);
    add(panel, "p", text);
    addLabelled(panel, "Fix:", remedy);
  }
  for (const finding of data.findings) {
    if (finding.nodes.includes(index) && !node.reasons.some(([rule]) => rule === finding.rule)) {
      add(panel, "h3", finding.rule);
      add(panel, "p", finding.title);
      addLabelled(panel, "Fix:", finding.remedy);
    }
  }
  for (const part of ["inputs", "outputs", "attributes"]) {
    if (node[part].length) add(panel, "h3", part);
    for (const [name, value] of node[part]) {
      const line = add(panel, "p");
      add(line, "code", name);
      line.append(": " + value);
    }
  }
  for (const old of stage.querySelectorAll(".chosen")) old.classList.remove("chosen");
  boxOf(index).classList.add("chosen");
}

function markTour() {
  for (const old of stage.querySelectorAll(".match")) old.classList.remove("match");
  for (const index of tour.nodes) boxOf(index)?.classList.add("match");
}

function step(by) {
  const count = tour.nodes.length;
  if (!count) return;
  tour.at = (tour.at + by + count) % count;
  const index = tour.nodes[tour.at];
  show(data.nodes[index].run || "whole");
  describe(index);
  centre(boxOf(index));
  byId("position").textContent = `${tour.at + 1} of ${count}`;
}

function startTour(nodes, otherwise) {
  Object.assign(tour, { nodes, at: 0 });
  byId("position").textContent = otherwise;
  byId("previous").hidden = byId("next").hidden = nodes.length < 2;
  markTour();
  step(0);
}

// Findings

function addFinding(finding) {
  const card = add(byId("findings"), "section", "", "finding " + finding.severity);
  const number = finding.number ? `[${finding.number}] ` : "";
  add(card, "code", `${number}${finding.severity} ${finding.rule}`);
  add(add(card, "p"), "strong", finding.title);
  for (const line of finding.details) add(card, "p", line);
  addLabelled(card, "Fix:", finding.remedy);
  if (finding.gain) addLabelled(card, "Gain", finding.gain);
  if (!finding.nodes.length) return;
  card.tabIndex = 0;
  card.onclick = () => {
    byId("findings").querySelector(".chosen")?.classList.remove("chosen");
    card.classList.add("chosen");
    startTour(finding.nodes, "");
  };
  card.onkeydown = (event) => event.key === "Enter" && card.click();
}

function addCost(cost) {
  const row = add(byId("findings"), "button", "", "cost");
  add(row, "code", cost.name);
  add(row, "meter").value = cost.share;
  add(row, "span", cost.text);
  row.onclick = () => startTour(cost.node === null ? [] : [cost.node], "");
}

// Wiring

let drag = null;
stage.onpointerdown = (event) => (drag = { x: event.clientX, y: event.clientY, from: { ...view }, moved: false });
window.onpointermove = (event) => {
  if (!drag || !event.buttons) return;
  const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
  drag.moved ||= Math.hypot(dx, dy) > 4;
  if (drag.moved) move({ x: drag.from.x + dx, y: drag.from.y + dy });
};
window.onpointerup = () => setTimeout(() => (drag = null));
stage.onclick = (event) => {
  const id = event.target.closest(".node")?.id || "";
  if (drag?.moved) return;
  if (id.startsWith("run")) show(id);
  else if (id.startsWith("node")) describe(Number(id.slice("node".length)));
};
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  const frame = stage.getBoundingClientRect();
  if (event.ctrlKey || event.metaKey) zoom(Math.exp(-event.deltaY / 300), event.clientX - frame.left, event.clientY - frame.top);
  else move({ x: view.x - event.deltaX, y: view.y - event.deltaY });
}, { passive: false });

byId("search").oninput = (event) => {
  const wanted = event.target.value.trim().toLowerCase();
  const words = (node) => [node.title, node.name, ...node.outputs.map(([name]) => name)].join("\n").toLowerCase();
  const found = data.nodes.flatMap((node, index) => (wanted && words(node).includes(wanted) ? [index] : []));
  startTour(found, wanted ? "No match" : "");
};
byId("search").onkeydown = (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1);
byId("next").onclick = () => step(1);
byId("previous").onclick = () => step(-1);
byId("back").onclick = () => show("whole");
byId("zoom-in").onclick = () => zoom(1.3);
byId("zoom-out").onclick = () => zoom(1 / 1.3);
byId("fit").onclick = () => fit(0);

byId("verdict").textContent = data.verdict;
byId("verdict").className = data.passed ? "" : "failed";
byId("time").textContent = data.time;
byId("target").textContent = data.target;
for (const line of data.cautions) add(byId("findings"), "strong", line);
if (!data.findings.length) add(byId("findings"), "p", "No findings.", "quiet");
data.findings.forEach(addFinding);
for (const command of data.commands) add(byId("findings"), "code", command);
if (data.costliest.length) add(byId("findings"), "h2", "Where the estimated time goes");
data.costliest.forEach(addCost);
show("whole");
