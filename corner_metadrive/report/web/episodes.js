// The table of episodes. Only one page of rows is in the document, so 100,000 sort and filter as quickly as 100.
{
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  const { cells, columns } = data;
  const PAGE = 20;
  const load = createPlayer(data.colours, data.dt);
  const all = cells.episode_id.map((_, row) => row); // worst first
  const FILTERS = {
    all: () => true,
    playable: (row) => Object.hasOwn(data.playable, cells.episode_id[row]),
    collision: (row) => (cells.collision[row] ?? "none") !== "none",
    at_fault: (row) => cells.at_fault[row],
    avoidable: (row) => cells.avoidable[row],
    preventable: (row) => cells.preventable[row],
    off_road: (row) => cells.off_road[row],
    hard_brake: (row) => cells.hard_brake[row],
    missed: (row) => cells.request_met[row] === false,
    failed: (row) => cells.status[row] !== "ok",
  };
  let shown = all, page = 0, sort = null, chosen = null;

  function show(column, row) {
    const value = cells[column.name][row];
    if (value === null) return "";
    if (column.name === "rarity" && cells.rarity_is_bound[row]) return `over ${Math.floor(value)}`;
    if (typeof value === "boolean") return value ? "yes" : "·";
    return value === "none" ? "·" : typeof value === "number" ? value.toFixed(column.digits) : value;
  }

  function drawPage() {
    const body = byId("rows").tBodies[0], first = page * PAGE;
    body.replaceChildren();
    for (const row of shown.slice(first, first + PAGE)) {
      const line = body.insertRow();
      line.classList.toggle("chosen", row === chosen);
      line.addEventListener("click", () => choose(row, true));
      for (const column of columns) {
        const cell = line.insertCell();
        cell.textContent = show(column, row);
        cell.classList.toggle("text", column.digits === null);
      }
      const button = Object.assign(document.createElement("button"), { className: "link" });
      button.textContent = (FILTERS.playable(row) ? "▶ " : "") + cells.episode_id[row];
      line.cells[0].replaceChildren(button);
    }
    const end = Math.min(first + PAGE, shown.length), total = shown.length.toLocaleString("en");
    byId("count").textContent = shown.length ? `${first + 1} to ${end} of ${total}` : "No episode matches.";
    byId("previous").disabled = page === 0;
    byId("next").disabled = end === shown.length;
  }

  function select() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const texts = columns.filter((column) => column.digits === null).map((column) => cells[column.name]);
    const has = (row, word) => texts.some((text) => typeof text[row] === "string" && text[row].includes(word));
    const request = byId("request").value, keep = FILTERS[byId("only").value];
    shown = all.filter(
      (row) => keep(row) && (!request || cells.request[row] === request) && words.every((word) => has(row, word)),
    );
    if (sort) {
      const values = cells[sort.name]; // missing values come last either way
      const order = (a, b) => (a === null) - (b === null) || sort.sign * (a < b ? -1 : a > b ? 1 : 0);
      shown.sort((a, b) => order(values[a], values[b]));
    }
    page = 0;
    drawPage();
  }

  function choose(row, clicked) {
    chosen = row;
    const id = cells.episode_id[row], episode = FILTERS.playable(row) ? data.playable[id] : null;
    byId("chosen").textContent = id;
    byId("story").textContent = episode?.story ?? cells.error[row] ?? "Only the worst episodes are stored in this page.";
    byId("replay").textContent = data.replay.join(id);
    byId("render").textContent = data.render.join(id);
    byId("render").hidden = cells.status[row] !== "ok";
    load(episode, clicked);
    drawPage();
    if (clicked) byId("player").scrollIntoView({ block: "nearest" });
  }

  for (const head of byId("rows").tHead.rows[0].cells)
    head.addEventListener("click", () => {
      // Ascending, descending, then worst first again.
      const { name } = head.dataset;
      sort = sort?.name !== name ? { name, sign: 1 } : sort.sign > 0 ? { name, sign: -1 } : null;
      for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
      if (sort) head.setAttribute("aria-sort", sort.sign > 0 ? "ascending" : "descending");
      select();
    });
  for (const id of ["search", "request", "only"]) byId(id).addEventListener("input", select);
  for (const [id, step] of [["previous", -1], ["next", 1]])
    byId(id).addEventListener("click", () => { page += step; drawPage(); });
  for (const button of document.querySelectorAll("[data-episode]"))
    button.addEventListener("click", () => choose(cells.episode_id.indexOf(button.dataset.episode), true));

  choose(Math.max(all.findIndex(FILTERS.playable), 0), false);
}
