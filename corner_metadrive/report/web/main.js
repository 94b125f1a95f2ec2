// Joins the controls to the address, and the address to the table and the player.
const NO_FILTERS = { ...Object.fromEntries(Object.keys(FILTERS).map((name) => [name, ""])), page: "" };
const showEpisode = createPlayer();
const playableRows = Object.keys(tracks).map(Number);
let current; // the state that is shown, with its rows and the number of its page

function show(state, startPlaying = false) {
  const rows = selectedRows(state);
  const pages = Math.max(Math.ceil(rows.length / PAGE_LENGTH), 1);
  const page = Math.min(Number(state.page) || 1, pages);
  const episode = state.episode || data.cells.episode_id[0];
  const place = rows.indexOf(rowOfId.get(episode));
  current = { state, rows, page, place };
  for (const name of Object.keys(FILTERS)) byId(name).value = state[name];
  // Not `disabled`, which would take the keyboard's focus from a button that has just been used.
  const ends = { previous: page === 1, next: page === pages, earlier: place < 1, later: place === rows.length - 1 };
  for (const [id, atItsEnd] of Object.entries(ends)) byId(id).ariaDisabled = atItsEnd;
  drawTable(rows, page, { ...state, episode });
  showEpisode(rowOfId.get(episode), startPlaying);
}

function change(changes, { replace = false, startPlaying = false } = {}) {
  const state = { ...current.state, ...changes };
  show(state, startPlaying);
  writeAddress(state, replace);
}

function playEpisode(episode, changes = {}) {
  change({ episode, ...changes }, { startPlaying: true });
  byId("player").scrollIntoView();
}

// Lists only these episodes, and shows the first of them.
function listOnly(filters) {
  const [first] = selectedRows({ ...current.state, ...NO_FILTERS, ...filters });
  change({ ...NO_FILTERS, ...filters, episode: data.cells.episode_id[first] });
  byId("list").focus({ preventScroll: true });
  byId("list").scrollIntoView();
}

function stepThroughEpisodes(step) {
  const place = current.place + step;
  const page = Math.floor(place / PAGE_LENGTH) + 1;
  playEpisode(data.cells.episode_id[current.rows[place]], { page: page > 1 ? page : "" });
}

// Numbers go from the largest, and words from A; then the other way round; then the worst first again.
function sortBy(name) {
  const isText = data.columns.find((column) => column.name === name).digits === null;
  const orders = isText ? [name, `-${name}`, ""] : [`-${name}`, name, ""];
  change({ sort: orders[orders.indexOf(current.state.sort) + 1] ?? orders[0], page: "" });
}

async function copyCommand(button) {
  const command = button.parentElement.querySelector("pre");
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(command); // a page that is served without https has no clipboard
    button.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

const CLICKS = {
  "[data-episode]": ({ dataset }) => playEpisode(dataset.episode),
  "[data-only], [data-pattern], [data-situation]": ({ dataset }) => listOnly({ ...dataset }),
  "th[data-name]": ({ dataset }) => sortBy(dataset.name),
  "[data-copy]": copyCommand,
  "#previous": () => change({ page: current.page - 1 }),
  "#next": () => change({ page: current.page + 1 }),
  "#earlier": () => stepThroughEpisodes(-1),
  "#later": () => stepThroughEpisodes(1),
  "#clear": () => change(NO_FILTERS),
};
document.addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(CLICKS)) {
    const target = event.target.closest(selector);
    if (target && target.ariaDisabled !== "true") act(target);
  }
});
byId("filters").addEventListener("input", ({ target }) => {
  const stillTyping = target.id === "search" && current.state.search !== "";
  change({ [target.id]: target.value, page: "" }, { replace: stillTyping });
});
addEventListener("hashchange", () => show(readAddress()));

const driven = data.cells.error.filter((error) => error === null).length;
if (playableRows.length < driven) {
  byId("playing").textContent = `The worst ${playableRows.length.toLocaleString("en")} play in this page.`;
}
show(readAddress());
if (current.state.episode && performance.getEntriesByType("navigation")[0]?.type === "navigate") {
  byId("player").scrollIntoView(); // a link to an episode; after a reload, the browser scrolls back by itself
}
