// Undoes report/playback.py: from an episode's packed parts to a value for every frame.
const tracks = JSON.parse(byId("tracks").textContent);

async function inflated(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// The values of which `steps` are the differences, taken `order` times.
function summed(steps, unit = 1, order = 1) {
  let total = 0;
  const sums = steps.map((step) => (total += step));
  return order > 1 ? summed(sums, unit, order - 1) : sums.map((sum) => sum * unit);
}

const eachFrame = (last, valueAt) => Array.from({ length: last + 1 }, (_, frame) => valueAt(frame));

// Values are kept at every `stride` frames, and at the last.
function filledIn(kept, last) {
  return eachFrame(last, (frame) => {
    const before = Math.min(Math.floor(frame / data.stride), kept.length - 2);
    const start = before * data.stride;
    const share = (frame - start) / Math.min(data.stride, last - start);
    return kept[before] + share * (kept[before + 1] - kept[before]);
  });
}

const isOn = (switches, frame) => switches.filter((each) => each <= frame).length % 2 === 1;

function speedAndAcceleration([speed, acceleration]) {
  return { speed: summed(speed, data.units.trace), acceleration: summed(acceleration, data.units.trace) };
}

// One planner's drive. Its first vehicle is the ego, and its second the one that matters most.
function unpackedTake(take, sizes) {
  const units = [data.units.position, data.units.position, data.units.heading];
  const vehicles = take.poses.map((pose, index) => {
    const [x, y, heading] = pose.map((steps, axis) => filledIn(summed(steps, units[axis], 2), take.last));
    return { x, y, heading, size: index ? sizes[index] : take.size, braking: take.braking[index] };
  });
  return {
    vehicles,
    last: take.last,
    contact: take.contact,
    gap: summed(take.gap, data.units.trace, 2),
    ego: speedAndAcceleration(take.ego),
    other: take.other && speedAndAcceleration(take.other),
  };
}

function unpackedCommands([acceleration, askedSteering, steering]) {
  // A command is shown in the frame that it led to, as the acceleration is. None led to the first.
  const shown = (steps, unit) => [null, ...summed(steps, unit)];
  return {
    acceleration: shown(acceleration, data.units.trace),
    askedSteering: shown(askedSteering, data.units.steering),
    steering: shown(steering, data.units.steering),
  };
}

function unpackedPlans({ plan_frames: frames, plan_starts: starts, waypoints }) {
  const [x, y] = waypoints.map((steps) => summed(steps, data.units.plan, 2));
  const points = x.map((value, index) => [value, y[index]]);
  return frames.map((frame, index) => ({ frame, points: points.slice(starts[index], starts[index + 1]) }));
}

function unpackedLog({ name, frames, values }, last) {
  const changes = summed(frames);
  return { name, values: eachFrame(last, (frame) => values[changes.findLastIndex((at) => at <= frame)] ?? null) };
}

// For each vehicle but the ego: when it was seen, and by how much its position was off.
function unpackedSightings({ seen, errors }) {
  return seen.map((switches, index) => {
    const [x, y] = errors[index].map((steps) => summed(steps, data.units.plan));
    return { switches, x, y };
  });
}

// The episode in a row of the table, or null if the page does not hold it.
async function unpackedEpisode(row) {
  if (!tracks[row]) return null;
  const motion = await inflated(tracks[row].motion);
  const view = tracks[row].view ? await inflated(tracks[row].view) : {};
  return {
    ...motion,
    own: unpackedTake(motion.own, motion.sizes),
    ghost: motion.ghost && unpackedTake(motion.ghost, motion.sizes),
    lacksView: motion.has_view && !tracks[row].view,
    commands: view.commands && unpackedCommands(view.commands),
    plans: view.waypoints ? unpackedPlans(view) : [],
    log: (view.log ?? []).map((entries) => unpackedLog(entries, motion.own.last)),
    sightings: view.seen ? unpackedSightings(view) : [],
  };
}
