"use strict";
// Users' text enters the page only through textContent.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [search, matches, canvas] = ["search", "matches", "map"].map(byId);
const MOST_MATCHES = 8;
const MARGIN = 10;

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const titleOf = (item) => data.titles[item] || data.keys[item];
const listed = data.neighbours.map((_, item) => item).sort((a, b) => data.counts[b] - data.counts[a]);
const texts = data.neighbours.map((_, item) => fold(`${data.titles[item] || ""} ${data.keys[item]}`));
let chosen = -1;
let found = [];

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function label(item) {
  const title = element("bdi", titleOf(item));
  return data.titles[item] ? [title, " ", element("small", data.keys[item])] : [title];
}

function row(item, figure) {
  const button = element("button");
  button.append(...label(item));
  button.disabled = item >= listed.length;
  button.onclick = () => choose(item);
  const line = element("li");
  line.append(button, element("small", figure));
  return line;
}

const events = (item) => `${data.counts[item].toLocaleString("en")} event${data.counts[item] === 1 ? "" : "s"}`;

function choose(item) {
  chosen = item;
  found = [];
  matches.replaceChildren();
  byId("chosen").replaceChildren(...label(item), " ", element("small", `(${events(item)})`));
  const others = data.neighbours[item].filter((other) => other >= 0);
  byId("neighbours").replaceChildren(
    ...others.map((other, place) => row(other, (data.cosines[item][place] / 100).toFixed(2))),
  );
  draw();
}

function find() {
  const query = search.value.trim();
  const words = fold(query).split(/\s+/);
  found = query ? listed.filter((item) => words.every((word) => texts[item].includes(word))) : [];
  const exactness = (item) => 2 * (data.keys[item] === query) + (data.titles[item] === query);
  found.sort((a, b) => exactness(b) - exactness(a));
  matches.replaceChildren(...found.slice(0, MOST_MATCHES).map((item) => row(item, events(item))));
  const more = found.length - MOST_MATCHES;
  if (more > 0) matches.append(element("li", `and ${more.toLocaleString("en")} more`));
  if (query && !found.length) matches.append(element("li", "No item on this page matches."));
  draw();
}

function place(item) {
  const [width, height] = [canvas.clientWidth - 2 * MARGIN, canvas.clientHeight - 2 * MARGIN];
  return [MARGIN + data.x[item] * width, MARGIN + data.y[item] * height];
}

function draw() {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = pen.strokeStyle = getComputedStyle(canvas).color;
  const circle = (item, radius) => {
    pen.beginPath();
    if (item >= 0 && item < data.x.length) pen.arc(...place(item), radius, 0, 2 * Math.PI);
  };
  data.hues.forEach((hue, item) => {
    pen.fillStyle = `hsl(${hue - (hue % 15)} 65% 50% / ${found.length ? 0.15 : 0.7})`;
    circle(item, 2);
    pen.fill();
  });
  pen.fillStyle = pen.strokeStyle;
  for (const item of found.length ? found : data.neighbours[chosen] || []) {
    circle(item, 2.5);
    pen.fill();
  }
  pen.lineWidth = 2;
  circle(chosen, 9);
  pen.stroke();
}

function pointedAt(event) {
  let [nearest, least] = [-1, 15];
  data.x.forEach((_, item) => {
    const [x, y] = place(item);
    const distance = Math.hypot(x - event.offsetX, y - event.offsetY);
    if (distance < least) [nearest, least] = [item, distance];
  });
  return nearest;
}

search.oninput = find;
search.onkeydown = (event) => {
  if (event.key === "Enter" && found.length) choose(found[0]);
};
canvas.onmousemove = (event) => {
  const item = pointedAt(event);
  byId("pointed").replaceChildren(...(item < 0 ? ["\u00a0"] : label(item)));
};
canvas.onclick = (event) => {
  const item = pointedAt(event);
  if (item >= 0) choose(item);
};
addEventListener("resize", draw);
if (listed.length) choose(listed[0]);
