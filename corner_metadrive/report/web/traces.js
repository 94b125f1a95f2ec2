// The charts under the road. A trace has a title, a unit, the least range that it shows, and lines of values by frame.
const TRACE_MARGINS = { left: 46, right: 12, top: 8, bottom: 22 };
const FURTHEST_COMMAND = 20; // m/s²: a planner may ask for far more, which would flatten the other lines

function tracesOf({ own, ghost, commands, log, has_witness: hasWitness }) {
  const ego = (values) => ({ name: "ego", colour: colours.EGO, values });
  const other = (values) => ({ name: hasWitness ? "other" : "closest", colour: colours.WITNESS, values });
  const baseline = (values) => ({ name: "baseline", colour: themeColour("muted"), dashed: true, values });
  const asked = (values) => ({ name: "asked", colour: themeColour("asked"), dashed: true, values });
  const traces = [
    {
      key: "speed", title: "Speed", unit: "m/s", least: 2,
      lines: [ego(own.ego.speed), other(own.other.speed), baseline(ghost?.ego.speed)],
    },
    {
      key: "acceleration", title: "Acceleration", unit: "m/s²", least: 2, furthest: FURTHEST_COMMAND,
      lines: [
        ego(own.ego.acceleration), asked(commands?.acceleration), other(own.other.acceleration),
        baseline(ghost?.ego.acceleration),
      ],
    },
    {
      key: "gap", title: "Gap to the other vehicle", unit: "m", least: 1, fromZero: true,
      lines: [ego(own.gap), baseline(ghost?.gap)],
    },
    {
      key: "steering", title: "Steering", unit: "rad", least: 0.002, digits: 4, fromZero: true,
      lines: [ego(commands?.steering), asked(commands?.askedSteering)],
    },
    ...log.map(({ name, values }) => ({
      key: "log", title: name, least: 0, lines: [{ name: "logged", colour: themeColour("asked"), values }],
    })),
  ];
  return traces
    .map((trace) => ({ ...trace, lines: trace.lines.filter((line) => line.values) }))
    .filter((trace) => trace.lines.length);
}

// Adds a trace's figure to the page, and returns the function that draws it at a frame.
function addTrace(trace, lastFrame) {
  const figure = element("figure");
  const canvas = element("canvas");
  const legend = element("div", { className: "legend" });
  const readouts = trace.lines.map((line) => {
    const entry = legendEntry(`${line.name} `, line.colour, line.dashed);
    legend.append(entry);
    return entry.appendChild(element("output", { ariaLive: "off" }));
  });
  figure.dataset.trace = trace.key;
  figure.append(element("figcaption", { textContent: trace.title + (trace.unit ? ` (${trace.unit})` : "") }));
  figure.append(canvas, legend);
  byId("traces").append(figure);

  const axis = axisOf(trace, lastFrame);
  return (frame) => {
    trace.lines.forEach((line, index) => {
      readouts[index].textContent = readout(trace, line.values[frame]);
    });
    drawTrace(canvas, trace, axis, frame, lastFrame);
  };
}

function readout(trace, value) {
  if (value === null || value === undefined) return "-";
  return trace.unit ? value.toFixed(trace.digits ?? 2) : String(value);
}

// The range that is drawn, its labels, and each value's height in it. Texts and flags get a level each.
function axisOf({ lines, least, fromZero, furthest = 1e300 }, lastFrame) {
  const values = lines.flatMap((line) => line.values.slice(0, lastFrame + 1)).filter((value) => value !== null);
  if (values.some((value) => typeof value !== "number")) {
    const levels = [...new Set(values)];
    const labels = levels.length > 6 ? [] : levels.map((level, index) => [index, String(level)]);
    return { low: 0, high: Math.max(levels.length - 1, 1), labels, heightOf: (value) => levels.indexOf(value) };
  }
  const heightOf = (value) => Math.min(Math.max(value, -furthest), furthest);
  const heights = [...values.map(heightOf), ...(fromZero || !values.length ? [0] : [])];
  const range = Math.max(Math.max(...heights) - Math.min(...heights), least) || Math.abs(heights[0]) || 1;
  const step = 10 ** Math.floor(Math.log10(range / 2));
  const low = Math.floor(Math.min(...heights) / step + 1e-9) * step;
  const high = Math.ceil(Math.max(...heights, low + range) / step - 1e-9) * step;
  const clearOfTheEnds = Math.min(-low, high) > (high - low) / 6;
  const marks = clearOfTheEnds ? [low, 0, high] : [low, high];
  return { low, high, heightOf, labels: marks.map((mark) => [mark, String(Number(mark.toPrecision(12)))]) };
}

function drawTrace(canvas, trace, axis, frame, lastFrame) {
  const { pen, width, height } = surface(canvas);
  const { left, right, top, bottom } = TRACE_MARGINS;
  const x = (index) => left + (index / lastFrame) * (width - left - right);
  const y = (value) => top + ((axis.high - value) / (axis.high - axis.low)) * (height - top - bottom);
  pen.fillStyle = themeColour("muted");
  for (const [value, label] of axis.labels) {
    stroke(pen, themeColour("line"), 1, [[x(0), y(value)], [x(lastFrame), y(value)]]);
    const fitsTheMargin = pen.measureText(label).width < left - 5;
    pen.textAlign = fitsTheMargin ? "right" : "left";
    if (fitsTheMargin) pen.fillText(label, left - 5, y(value) + 4);
    else pen.fillText(label, left + 2, y(value) + (value === axis.high ? 13 : -4));
  }
  pen.textAlign = "center";
  const secondsApart = Math.ceil(40 / (x(1 / dt) - x(0)));
  for (let second = 0; second <= lastFrame * dt; second += secondsApart) {
    pen.fillText(`${second} s`, x(second / dt), height - 4);
  }
  for (const { values, colour, dashed } of trace.lines) {
    const shown = values.slice(0, lastFrame + 1);
    const points = shown.map((value, index) => (value === null ? null : [x(index), y(axis.heightOf(value))]));
    stroke(pen, colour, dashed ? 1.6 : 2, points, dashed ? [5, 3] : []);
  }
  stroke(pen, themeColour("ink"), 1, [[x(frame), y(axis.low)], [x(frame), y(axis.high)]]);
}
