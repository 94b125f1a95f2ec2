// Draws one frame of an episode from above. Past `followEgo`, lengths are in metres and y points left.
const DASH = 6;
const DASH_PERIOD = 18;
const SHOULDER = 1.5;
const VERGE = 3.5;
const SMALLEST_SCALE = 4; // pixels a metre: a vehicle that is too far off for that comes into view later

const poseOf = (vehicle, frame) => [vehicle.x[frame], vehicle.y[frame], vehicle.heading[frame]];

function drawRoad(episode, frame) {
  const { own, ghost } = episode;
  // Once the planner's episode has ended, the picture goes on with the baseline's.
  const ended = frame > own.last;
  const lead = ended ? ghost : own;
  const ownFrame = Math.min(frame, own.last);
  const { pen, width, height } = surface(byId("road"));
  fill(pen, colours.GRASS, 0, 0, width, height);

  pen.save();
  const { scale, from, to } = followEgo(pen, width, height, episode, frame);
  drawLanes(pen, episode.edges, from, to);
  const witnessColour = episode.has_witness ? colours.WITNESS : colours.OTHER;
  drawTrail(pen, own.vehicles[0], ownFrame, colours.EGO);
  if (episode.has_witness) drawTrail(pen, lead.vehicles[1], frame, witnessColour);
  lead.vehicles.slice(1).forEach((vehicle, index) => {
    drawVehicle(pen, vehicle, frame, index === 0 ? witnessColour : colours.OTHER);
  });
  drawVehicle(pen, own.vehicles[0], ownFrame, colours.EGO);
  if (ghost) drawGhost(pen, ghost, frame);
  if (!ended) drawPlannersView(pen, episode, frame);
  if (episode.shared_point) dot(pen, colours.SHARED_POINT, episode.shared_point, 0.55);
  for (const take of [own, ghost]) {
    if (!take?.contact || frame < take.last) continue;
    dot(pen, "white", take.contact, 0.85);
    dot(pen, colours.CONTACT, take.contact, 0.65);
  }
  pen.restore();

  fill(pen, "white", 12, height - 9, 10 * scale, 2);
  pen.fillText("10 m", 18 + 10 * scale, height - 4);
  if (ended) pen.fillText("The planner's episode is over. The baseline drives on.", 12, 16);
}

// Puts the pen into metres, and returns the scale with the stretch of road that is in view.
function followEgo(pen, width, height, { edges, reach: [behind, ahead], own, ghost }, frame) {
  const breadth = edges.at(-1) - edges[0];
  const scale = Math.min(Math.max(width / (behind + ahead), SMALLEST_SCALE), height / (breadth + 2 * VERGE));
  const span = width / scale;
  const travelled = frame > own.last ? ghost.vehicles[0].x[frame] - ghost.vehicles[0].x[own.last] : 0;
  const egoX = own.vehicles[0].x[Math.min(frame, own.last)] + travelled;
  const from = egoX - span * Math.min(Math.max(behind / (behind + ahead), 0.2), 0.8);
  pen.translate(0, height / 2);
  pen.scale(scale, -scale);
  pen.translate(-from, -(edges[0] + breadth / 2));
  return { scale, from, to: from + span };
}

function drawLanes(pen, edges, from, to) {
  const [right, left] = [edges[0], edges.at(-1)];
  fill(pen, colours.ASPHALT, from, right - SHOULDER, to - from, left - right + 2 * SHOULDER);
  for (const y of [right, left]) fill(pen, colours.MARKING, from, y - 0.12, to - from, 0.24);
  for (let x = Math.floor(from / DASH_PERIOD) * DASH_PERIOD; x < to; x += DASH_PERIOD) {
    for (const y of edges.slice(1, -1)) fill(pen, colours.MARKING, x, y - 0.07, DASH, 0.14);
    dot(pen, colours.MARKING, [x, right - SHOULDER - 0.5], 0.2); // posts show motion on a single lane too
  }
}

function drawTrail(pen, { x, y }, frame, colour) {
  stroke(pen, colour, 0.15, eachFrame(frame, (each) => [x[each], y[each]]));
}

// Calls `draw` with the pen at a pose.
function atPose(pen, [x, y, heading], draw) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(heading);
  draw();
  pen.restore();
}

function drawVehicle(pen, vehicle, frame, colour) {
  const [length, width] = vehicle.size;
  atPose(pen, poseOf(vehicle, frame), () => {
    fill(pen, colour, -length / 2, -width / 2, length, width, 0.35);
    fill(pen, colours.GLASS, length / 2 - Math.min(1.7, length / 2), -0.4 * width, 0.6, 0.8 * width, 0.15);
    if (isOn(vehicle.braking, frame)) fill(pen, colours.BRAKE_LIGHT, -length / 2, -0.45 * width, 0.35, 0.9 * width);
  });
}

function drawOutline(pen, pose, [length, width], colour, dashes) {
  const corners = [[1, 1], [1, -1], [-1, -1], [-1, 1], [1, 1]];
  const points = corners.map(([ahead, left]) => [(ahead * length) / 2, (left * width) / 2]);
  atPose(pen, pose, () => stroke(pen, colour, 0.18, points, dashes));
}

function drawGhost(pen, ghost, frame) {
  const ego = ghost.vehicles[0];
  const now = Math.min(frame, ghost.last);
  pen.globalAlpha = 0.35;
  drawTrail(pen, ego, now, colours.GHOST);
  drawVehicle(pen, ego, now, colours.GHOST);
  pen.globalAlpha = 1;
  drawOutline(pen, poseOf(ego, now), ego.size, colours.GHOST, [0.5, 0.3]);
}

function drawPlannersView(pen, { own, plans, sightings }, frame) {
  sightings.forEach((sighting, index) => {
    if (!isOn(sighting.switches, frame)) return;
    const vehicle = own.vehicles[index + 1];
    const [x, y, heading] = poseOf(vehicle, frame);
    drawOutline(pen, [x + sighting.x[frame], y + sighting.y[frame], heading], vehicle.size, colours.SENSED);
  });
  const points = plans.findLast((plan) => plan.frame <= frame)?.points ?? [];
  stroke(pen, colours.PLAN, 0.12, points);
  for (const point of points) dot(pen, colours.PLAN, point, 0.25);
}
