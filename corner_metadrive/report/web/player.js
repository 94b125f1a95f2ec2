// Shows one episode: its story, the road, its traces and its commands.
const GHOST_DRIVES_ON = 4; // s after the planner's episode has ended
const NOT_HELD = "This page had no room for this episode's tracks. The commands below work all the same.";
const NO_VIEW = "This page had no room for what the planner commanded, planned, logged and saw here. A video has it.";

function createPlayer() {
  const slider = byId("time");
  let episode = null;
  let shownRow = null;
  let traceDrawers = [];
  let animation = null;

  function draw() {
    if (!episode) return;
    const frame = slider.valueAsNumber;
    byId("clock").textContent = `${(frame * dt).toFixed(2)} s`;
    drawRoad(episode, frame);
    for (const drawTraceAt of traceDrawers) drawTraceAt(frame);
  }

  function pause() {
    cancelAnimationFrame(animation);
    animation = null;
    byId("play").textContent = "Play";
  }

  function play() {
    const first = slider.value === slider.max ? 0 : slider.valueAsNumber;
    const start = performance.now();
    function advance() {
      slider.value = first + Math.floor((performance.now() - start) / 1000 / dt);
      draw();
      if (slider.value === slider.max) pause();
      else animation = requestAnimationFrame(advance);
    }
    byId("play").textContent = "Pause";
    advance();
  }

  function layOut() {
    if (!episode) return;
    const entries = [
      ["ego", colours.EGO, true],
      ["the other vehicle: the one in contact, or else the threat or the witness", colours.WITNESS, episode.has_witness],
      ["the baseline, as a ghost", themeColour("muted"), episode.ghost, true],
      ["the planner's waypoints", colours.PLAN, episode.plans.length],
      ["as its sensors saw them", colours.SENSED, episode.sightings.length],
      ["shared point", colours.SHARED_POINT, episode.shared_point],
      ["contact", colours.CONTACT, episode.own.contact || episode.ghost?.contact],
    ];
    const present = entries.filter(([, , isThere]) => isThere);
    byId("key").replaceChildren(...present.map(([words, colour, , dashed]) => legendEntry(words, colour, dashed)));
    byId("traces").replaceChildren();
    traceDrawers = tracesOf(episode).map((trace) => addTrace(trace, Number(slider.max)));
    draw();
  }

  function tell(row) {
    const id = data.cells.episode_id[row];
    const error = data.cells.error[row];
    const paragraphs = episode ? [...episode.story, ...(episode.lacksView ? [NO_VIEW] : [])] : [error ?? NOT_HELD];
    byId("chosen").textContent = id;
    byId("summary").textContent = episode?.summary ?? "";
    byId("story").replaceChildren(...paragraphs.map((text) => element("p", { textContent: text })));
    byId("replay").textContent = data.commands.replay.join(id);
    byId("render").textContent = data.commands.render.join(id);
    byId("render").parentElement.hidden = error !== null;
    byId("playback").hidden = !episode;
  }

  slider.addEventListener("input", () => {
    pause();
    draw();
  });
  byId("play").addEventListener("click", () => (animation === null ? play() : pause()));
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", layOut);

  // Unless it is to start, the episode rests on its encounter.
  return async function show(row, start) {
    if (row === shownRow && !start) return;
    shownRow = row;
    const unpacked = await unpackedEpisode(row);
    if (row !== shownRow) return; // another was chosen meanwhile
    pause();
    episode = unpacked;
    tell(row);
    if (!episode) return;
    const { own, ghost } = episode;
    const drivesOn = ghost?.vehicles.length > 1;
    slider.max = drivesOn ? Math.min(ghost.last, own.last + Math.round(GHOST_DRIVES_ON / dt)) : own.last;
    slider.value = start ? 0 : episode.encounter_frame;
    layOut();
    if (start) play();
  };
}
