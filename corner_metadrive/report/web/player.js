// Plays one episode from above, with the ego's traces. An episode's fields are those of report/playback.py.
function createPlayer(colours, dt) {
  const byId = (id) => document.getElementById(id);
  const slider = byId("time");
  const DASH = 6, DASH_PERIOD = 18; // m
  let episode, tracks, request = null;

  const summed = (steps, unit, total = 0) => steps.map((step) => (total += step) * unit);

  function surface(canvas) {
    const width = canvas.clientWidth, height = canvas.clientHeight;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    return [pen, width, height];
  }

  function fill(pen, colour, x, y, width, height, radius = 0) {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(x, y, width, height, radius);
    pen.fill();
  }

  function stroke(pen, colour, width, points) {
    [pen.strokeStyle, pen.lineWidth] = [colour, width];
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.stroke();
  }

  function drawRoad(frame) {
    const [pen, width, height] = surface(byId("road"));
    const { edges, reach: [behind, ahead] } = episode;
    const right = edges[0], left = edges.at(-1);
    const scale = Math.min(width / (behind + ahead), height / (left - right + 7));
    const centre = tracks[0].x[frame] + (ahead - behind) / 2, span = width / scale, low = centre - span / 2;
    fill(pen, colours.GRASS, 0, 0, width, height);
    fill(pen, "white", 12, height - 8, 10 * scale, 2);
    pen.fillText("10 m", 18 + 10 * scale, height - 4);

    pen.translate(width / 2, height / 2); // from here on in metres, with y to the left
    pen.scale(scale, -scale);
    pen.translate(-centre, -(left + right) / 2);
    fill(pen, colours.ASPHALT, low, right - 1.5, span, left - right + 3);
    for (const y of [right, left]) fill(pen, colours.MARKING, low, y - 0.12, span, 0.24);
    for (let x = Math.floor(low / DASH_PERIOD) * DASH_PERIOD; x < low + span; x += DASH_PERIOD)
      for (const y of edges.slice(1, -1)) fill(pen, colours.MARKING, x, y - 0.07, DASH, 0.14);

    for (const { x, y, colour } of tracks.filter((track) => track.colour !== colours.OTHER))
      stroke(pen, colour, 0.15, x.slice(0, frame + 1).map((value, index) => [value, y[index]]));
    for (const { x, y, heading, colour, size: [length, breadth], braking } of [...tracks].reverse()) {
      pen.save();
      pen.translate(x[frame], y[frame]);
      pen.rotate(heading[frame]);
      fill(pen, colour, -length / 2, -breadth / 2, length, breadth, 0.35);
      fill(pen, colours.GLASS, length / 2 - 1.7, -0.4 * breadth, 0.6, 0.8 * breadth, 0.15);
      if (braking[frame] === "1") fill(pen, colours.BRAKE_LIGHT, -length / 2, -0.45 * breadth, 0.35, 0.9 * breadth);
      pen.restore();
    }
    const dot = (colour, [x, y], radius) => fill(pen, colour, x - radius, y - radius, 2 * radius, 2 * radius, radius);
    if (episode.shared_point) dot(colours.SHARED_POINT, episode.shared_point, 0.55);
    if (episode.contact && frame === +slider.max) {
      dot("white", episode.contact, 0.85);
      dot(colours.CONTACT, episode.contact, 0.65);
    }
  }

  function drawTrace(figure, frame) {
    const { trace, unit, least } = figure.dataset, values = episode.traces[trace];
    figure.querySelector("output").textContent = `${values[frame].toFixed(2)} ${unit}`;
    const [pen, width, height] = surface(figure.querySelector("canvas"));
    const low = Math.floor(Math.min(...values, trace === "speed" ? Infinity : 0));
    const high = Math.ceil(Math.max(...values, low + Number(least)));
    const x = (index) => 28 + (index / slider.max) * (width - 34);
    const y = (value) => 7 + ((high - value) / (high - low)) * (height - 28);
    [pen.fillStyle, pen.textAlign] = ["#5d6877", "right"];
    for (const value of new Set([low, high, Math.min(Math.max(0, low), high)])) {
      stroke(pen, "#dde2e8", 1, [[x(0), y(value)], [x(slider.max), y(value)]]);
      pen.fillText(value, 22, y(value) + 4);
    }
    pen.textAlign = "center";
    for (let second = 0; second <= slider.max * dt; second++) pen.fillText(`${second} s`, x(second / dt), height - 4);
    stroke(pen, trace === "gap" ? colours.WITNESS : colours.EGO, 2, values.map((value, index) => [x(index), y(value)]));
    stroke(pen, "#1d2530", 1, [[x(frame), y(low)], [x(frame), y(high)]]);
  }

  function draw() {
    const frame = slider.valueAsNumber;
    byId("clock").textContent = `${(frame * dt).toFixed(2)} s`;
    drawRoad(frame);
    for (const figure of byId("traces").children) drawTrace(figure, frame);
  }

  function pause() {
    cancelAnimationFrame(request);
    request = null;
    byId("play").textContent = "Play";
  }

  function play() {
    const first = slider.value === slider.max ? 0 : slider.valueAsNumber, start = performance.now();
    byId("play").textContent = "Pause";
    (function advance() {
      slider.value = first + Math.floor((performance.now() - start) / 1000 / dt);
      draw();
      if (slider.value === slider.max) pause();
      else request = requestAnimationFrame(advance);
    })();
  }

  slider.addEventListener("input", () => { pause(); draw(); });
  byId("play").addEventListener("click", () => (request === null ? play() : pause()));
  addEventListener("resize", () => episode && draw());

  // Shows an episode, or hides the player if there is none. Unless it starts, it rests on the encounter.
  return function load(chosen, start) {
    pause();
    episode = chosen;
    byId("playback").hidden = !episode;
    if (!episode) return;
    tracks = episode.vehicles.map((vehicle) => ({
      ...vehicle, x: summed(vehicle.x, 0.01), y: summed(vehicle.y, 0.01), heading: summed(vehicle.heading, 0.001),
    }));
    slider.max = tracks[0].x.length - 1;
    slider.value = start ? 0 : episode.encounter_frame;
    if (start) play();
    else draw();
  };
}
