// The page's state lives in its address, so that a link, a reload and Back all show the same thing.
// An address may be of another report, or typed: what does not fit this one is left out.
const rowOfId = new Map(data.cells.episode_id.map((id, row) => [id, row]));

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = { search: given.get("search") ?? "" };
  for (const select of byId("filters").querySelectorAll("select")) {
    const value = given.get(select.id);
    state[select.id] = [...select.options].some((option) => option.value === value) ? value : "";
  }
  const sort = given.get("sort");
  state.sort = data.columns.some(({ name }) => sort === name || sort === `-${name}`) ? sort : "";
  state.page = /^[1-9]\d*$/.test(given.get("page")) ? given.get("page") : "";
  state.episode = rowOfId.has(given.get("episode")) ? given.get("episode") : "";
  return state;
}

// With `replace`, Back skips the state that this replaces.
function writeAddress(state, replace) {
  const address = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
  if (address === (location.hash || "#")) return;
  if (replace) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
}
