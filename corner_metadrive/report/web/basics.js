// What the other scripts share: the page's data, and drawing on a canvas.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { colours, dt } = data;

const element = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);
const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// A cleared canvas, as sharp as the screen: its pen, and its size in CSS pixels.
function surface(canvas) {
  const width = canvas.clientWidth;
  const height = canvas.clientHeight;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return { pen, width, height };
}

function fill(pen, colour, x, y, width, height, radius = 0) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(x, y, width, height, radius);
  pen.fill();
}

function dot(pen, colour, [x, y], radius) {
  fill(pen, colour, x - radius, y - radius, 2 * radius, 2 * radius, radius);
}

// A null among the points breaks the line.
function stroke(pen, colour, width, points, dashes = []) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.setLineDash(dashes);
  pen.beginPath();
  points.forEach((point, index) => {
    if (point && points[index - 1]) pen.lineTo(...point);
    else if (point) pen.moveTo(...point);
  });
  pen.stroke();
}

function legendEntry(words, colour, dashed = false) {
  const sample = element("i", { className: dashed ? "dashed" : "" });
  sample.style.color = colour;
  const entry = element("span");
  entry.append(sample, words);
  return entry;
}
