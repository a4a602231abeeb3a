// The function table. It sorts all rows and puts only the first few on the page.

const FIRST_ROWS = 25;
const VERDICT_COLUMN = 5;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {boolean} numeric
 * @property {(row: Row) => number | string} key
 * @property {(row: Row) => HTMLElement} cell
 */

class FunctionTable {
  /** @param {number} sortColumn */
  constructor(sortColumn) {
    this.sortColumn = sortColumn;
    this.descending = true;
    this.limit = FIRST_ROWS;
  }

  /**
   * @template Row
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   */
  show(columns, rows) {
    const headings = columns.map(({ title, numeric }, index) => {
      const button = element("button", "", title);
      button.onclick = () => {
        this.descending = index === this.sortColumn ? !this.descending : numeric;
        this.sortColumn = index;
        fill();
      };
      return element("th", numeric ? "number" : "", button);
    });
    const body = element("tbody", "");
    const fill = () => {
      for (const heading of headings) heading.removeAttribute("aria-sort");
      headings[this.sortColumn].setAttribute("aria-sort", this.descending ? "descending" : "ascending");
      const shown = this.sorted(rows, columns[this.sortColumn].key).slice(0, this.limit);
      body.replaceChildren();
      for (const row of shown) body.append(element("tr", "", ...columns.map(({ cell }) => cell(row))));
      byId("function-count").textContent =
        `${shown.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
      byId("more").hidden = shown.length === rows.length;
    };
    byId("more").onclick = () => {
      this.limit += Math.min(3 * this.limit, 1000);
      fill();
    };
    this.limit = FIRST_ROWS;
    byId("function-table").replaceChildren(element("thead", "", element("tr", "", ...headings)), body);
    fill();
  }

  /**
   * @template Row
   * @param {Row[]} rows
   * @param {(row: Row) => number | string} key
   */
  sorted(rows, key) {
    const sign = this.descending ? -1 : 1;
    return rows
      .map((row) => ({ row, by: key(row) }))
      .sort((a, b) => (a.by < b.by ? -sign : a.by > b.by ? sign : 0))
      .map(({ row }) => row);
  }
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} key
 * @param {(value: number) => string} format
 * @returns {Column<Row>}
 */
function numberColumn(title, key, format) {
  return { title, key, numeric: true, cell: (row) => element("td", "number", format(key(row))) };
}

/**
 * @param {(name: string) => void} find
 * @returns {Column<{name: string}>}
 */
function nameColumn(find) {
  return {
    title: "Function",
    numeric: false,
    key: (row) => row.name,
    cell({ name }) {
      const button = element("button", "", name);
      button.title = name;
      button.onclick = () => find(name);
      return element("td", "name", button);
    },
  };
}

/**
 * @param {Stacks} stacks
 * @param {string} unit
 * @param {number} whole
 * @param {(name: string) => void} find
 * @returns {Column<FunctionTotal>[]}
 */
function totalColumns(stacks, unit, whole, find) {
  /** @param {string} title @param {(row: FunctionTotal) => number} key @returns {Column<FunctionTotal>[]} */
  const valueAndShare = (title, key) => [
    numberColumn(title, key, (value) => formatValue(value, unit)),
    {
      title: `${title} %`,
      numeric: true,
      key,
      cell(row) {
        const cell = element("td", "number bar", formatShare(key(row), whole));
        cell.style.setProperty("--share", `${whole ? (100 * key(row)) / whole : 0}%`);
        return cell;
      },
    },
  ];
  return [
    ...valueAndShare("Self", (row) => row.self),
    ...valueAndShare("Total", (row) => row.total),
    nameColumn(find),
    {
      title: "Where",
      numeric: false,
      key: (row) => stacks.place(row.frame),
      cell(row) {
        const cell = element("td", "place", stacks.place(row.frame));
        cell.title = stacks.paths[stacks.fileOf[row.frame]];
        return cell;
      },
    },
  ];
}

/**
 * @param {string} unit
 * @param {(name: string) => void} find
 * @returns {Column<Change>[]}
 */
function changeColumns(unit, find) {
  /** @param {number} value */
  const plain = (value) => formatValue(value, unit);
  /** @param {number} value */
  const signed = (value) => formatChange(value, unit);
  return [
    numberColumn("Old", (row) => row.old, plain),
    numberColumn("New", (row) => row.new, plain),
    numberColumn("Change", (row) => row.new - row.old, signed),
    numberColumn("Noise", (row) => row.noise, (value) => `±${plain(value)}`),
    numberColumn("In itself", (row) => row.self_change, signed),
    {
      title: "Verdict",
      numeric: true,
      key: (row) => +Boolean(row.verdict), // ties stay as they came: the most telling first
      cell: (row) => element("td", `number ${row.new > row.old ? "worse" : "better"}`, row.verdict),
    },
    nameColumn(find),
  ];
}
