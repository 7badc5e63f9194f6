// Where the time goes, and the accuracy along the network.
const { layers: costliest, modules } = data.costliest;

function addSection(id, title) {
  const section = add(byId("findings"), "details");
  // In a small window it would hide the findings.
  Object.assign(section, { id, open: !data.findings.length || byId("findings").clientHeight > 360 });
  add(section, "summary", title);
  return section;
}

function addRow(parent, { name, figure, kind, text, share }, choose) {
  const row = add(parent, "button", "", "cost");
  row.title = `${name}: ${text}`;
  row.style.setProperty("--share", `${100 * share}%`);
  add(row, "code", name);
  add(row, "span", kind, "quiet");
  add(row, "span", figure);
  row.addEventListener("click", choose);
  return row;
}

function addTimes(choose) {
  byId("heat").hidden = !costliest.length;
  if (!costliest.length) return [];
  const section = addSection("times", "Where the estimated time goes");
  for (const cost of costliest) addRow(section, cost, () => choose(cost.nodes));
  if (modules.length) add(section, "h3", "By module");
  return modules.map((module, index) => addRow(section, module, () => choose(module.nodes, { module: index })));
}

const isColouredByTime = () => byId("heat").getAttribute("aria-pressed") === "true";

// From pale yellow to red, which the costliest box of the picture gets.
function colourByTime() {
  stage.classList.toggle("by-time", isColouredByTime());
  byId("heat-legend").hidden = !isColouredByTime();
  if (!isColouredByTime()) return;
  const times = new Map();
  data.nodes.forEach(({ ms }, index) => times.set(boxOf(index), (times.get(boxOf(index)) || 0) + ms));
  times.delete(null);
  const longest = Math.max(...times.values()) || 1;
  for (const [box, ms] of times) {
    const heat = Math.sqrt(ms / longest);
    box.style.setProperty("--heat", `hsl(${55 - 50 * heat} 100% ${96 - 34 * heat}%)`);
  }
}

function addShape(parent, tag, attributes, text) {
  const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  if (text) shape.textContent = text;
  return shape;
}

function addAccuracy(choose) {
  if (!data.accuracy) return;
  const { title, figures, grades, layers } = data.accuracy;
  const section = addSection("accuracy", title);
  for (const line of figures) add(section, "p", line);
  if (!layers.length) return;
  const [width, height, left] = [330, 110, 70];
  const levels = [...layers.map(({ db }) => db), ...Object.values(grades)];
  const [low, high] = [Math.min(...levels) - 3, Math.max(...levels) + 3];
  const y = (db) => (height * (high - db)) / (high - low);
  const x = (place) => left + ((width - left) * (place + 0.5)) / layers.length;
  const plot = addShape(section, "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The ratio of signal to noise after each layer" });
  for (const [grade, db] of Object.entries(grades)) {
    addShape(plot, "line", { x1: left, x2: width, y1: y(db), y2: y(db) });
    addShape(plot, "text", { x: 0, y: y(db) + 3 }, `${grade} ${db} dB`);
  }
  addShape(plot, "polyline", { points: layers.map(({ db }, place) => `${x(place)},${y(db)}`).join(" ") });
  layers.forEach((layer, place) => {
    const point = addShape(plot, "circle", { cx: x(place), cy: y(layer.db), r: layer.is_notable ? 4 : 2, class: layer.is_notable ? "notable" : "" });
    addShape(point, "title", {}, `${layer.name}: ${layer.db} dB`);
    point.addEventListener("click", () => choose([layer.node]));
  });
  add(section, "p", "Signal to noise after each layer, in order. The grades are for outputs; inner layers often fall lower.", "quiet");
  const notable = layers.filter((layer) => layer.is_notable);
  if (notable.length) add(section, "h3", "Where most is lost");
  for (const { name, db, causes, node } of notable) addRow(section, { name, figure: `${db} dB`, text: causes.join("; "), share: 0 }, () => choose([node]));
}
