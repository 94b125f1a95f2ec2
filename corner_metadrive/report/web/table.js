// The table of episodes. Only one page of rows is in the document, so 100,000 sort and filter as quickly as 100.
// A row is a number, and row 0 is the worst. The fields of `data` are those of report/table.py.
const PAGE_LENGTH = 15;
const allRows = data.cells.episode_id.map((_, row) => row);

// In lower case, and with a space before every word, so that "cut-in" finds "cut_in", and "at" does not find "rate".
const spaced = (text) => ` ${text.toLowerCase().replace(/[-_\s,:()]+/g, " ")}`;

const searchTexts = [];
function searchTextOf(row) {
  const names = ["episode_id", "request", "outcome", "situation", "threat_size", "error"];
  const outcomes = Object.values(data.outcomes).filter(({ marks }) => marks[row] === "1");
  const texts = [...names.map((name) => data.cells[name]?.[row] ?? ""), ...outcomes.map(({ words }) => words)];
  return spaced(`${texts.join(" ")} `);
}

// Words find those that begin with them, and a plural its singular. But 0.9 is not 0.99, nor is "not at fault" at fault.
function searchPattern(words) {
  const singular = spaced(words).replace(/(?<=[a-z]{2})s$/, "");
  const literal = singular.replace(/[.*+?^${}|[\]\\]/g, "\\$&");
  const endsInAValue = /[.=]\d+$/.test(words);
  return new RegExp(`(?<! not)${literal}${endsInAValue ? "(?![\\d.])" : ""}`);
}

// For each filter: given its value, the test of a row.
const FILTERS = {
  only: (key) => (row) => data.outcomes[key].marks[row] === "1",
  pattern: (number) => (row) => data.patterns[number - 1][row] === "1",
  situation: (kind) => (row) => data.cells.situation[row] === kind,
  request: (label) => (row) => data.cells.request[row] === label,
  band(choice) {
    const [trait, number] = choice.split(":");
    return (row) => data.bands[trait][row] === number;
  },
  search(text) {
    const phrase = text.replace(/\s*=\s*/g, "=").trim();
    const has = (pattern) => (row) => pattern.test((searchTexts[row] ??= searchTextOf(row)));
    // As a phrase if any row has that, and otherwise word by word.
    if (allRows.some(has(searchPattern(phrase)))) return has(searchPattern(phrase));
    const tests = phrase.split(/\s+/).map((word) => has(searchPattern(word)));
    return (row) => tests.every((test) => test(row));
  },
};

// `state.sort` is a column's name, with a minus for descending. Missing values come last either way.
function selectedRows(state) {
  const tests = Object.keys(FILTERS).filter((name) => state[name]).map((name) => FILTERS[name](state[name]));
  const rows = allRows.filter((row) => tests.every((test) => test(row)));
  if (!state.sort) return rows;
  const sign = state.sort.startsWith("-") ? -1 : 1;
  const values = data.cells[state.sort.replace("-", "")];
  const order = (a, b) => (a === null) - (b === null) || sign * ((a > b) - (a < b));
  return rows.sort((a, b) => order(values[a], values[b]));
}

function cellText({ name, digits }, row) {
  const value = data.cells[name][row];
  if (value === null) return "";
  if (name === "rarity" && data.rarity_is_bound[row] === "1") return `over ${value}`;
  return digits === null ? value : value.toFixed(digits);
}

function tableLine(row) {
  const id = data.cells.episode_id[row];
  const line = element("tr");
  line.dataset.episode = id;
  for (const column of data.columns) {
    line.append(element("td", { textContent: cellText(column, row), className: column.digits === null ? "text" : "" }));
  }
  line.cells[0].replaceChildren(element("button", { className: "link", textContent: id }));
  return line;
}

function drawTable(rows, page, { sort, episode }) {
  const body = byId("rows").tBodies[0];
  const first = (page - 1) * PAGE_LENGTH;
  const shown = rows.slice(first, first + PAGE_LENGTH);
  // Lines that stay are not made anew, or the keyboard's focus would go with them.
  if (body.dataset.rows !== shown.join()) body.replaceChildren(...shown.map(tableLine));
  body.dataset.rows = shown.join();
  for (const line of body.rows) line.classList.toggle("chosen", line.dataset.episode === episode);
  for (const head of byId("rows").tHead.rows[0].cells) {
    const { name } = head.dataset;
    head.ariaSort = sort === name ? "ascending" : sort === `-${name}` ? "descending" : null;
  }
  const range = `${first + 1} to ${first + shown.length} of ${rows.length.toLocaleString("en")}`;
  byId("count").textContent = rows.length ? range : "No episode matches.";
}
