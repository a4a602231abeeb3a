// node page_figures.js PAGE.html...
//
// Prints a line for each report: all that it holds, read by the page's own scripts, with names in place of
// numbers and in a fixed order. Two reports show the same figures exactly if their lines are equal.

const { readFileSync } = require("node:fs");
const { join } = require("node:path");

const scripts = ["pack.js", "profile.js", "events.js"].map((name) =>
  readFileSync(join(__dirname, "../../analyzer/report/page", name), "utf8"));
const load = new Function("byId", `${scripts.join("\n")}; return { readPayload, Stacks, EventSums };`);

/** @param {string} html */
const elementsOf = (html) => (/** @type {string} */ id) => {
  const [, size, text] = html.match(`id="${id}"[^>]*data-size="(\\d+)">([^<]*)<`) ?? [];
  return { textContent: text, firstChild: text, dataset: { size } };
};

/**
 * @param {any} events
 * @param {number} group
 */
function groupText(events, group) {
  const spans = [];
  for (let nest = events.nestOf[group]; nest; nest = events.outerOfNest[nest])
    spans.push([events.spans[events.nameOfNest[nest]].name, events.durationOfNest[nest]]);
  return JSON.stringify([events.threads[events.threadOf[group]], events.labelSets[events.labelSetOf[group]],
    events.isCarried[group], spans]);
}

/**
 * @param {any} events
 * @param {any} table
 * @param {(stack: number) => string} stackText
 */
function tableFigures(events, table, stackText) {
  const sums = [];
  for (let run = 0, at = 0; run < table.runEnds.length; run++)
    for (const stack = stackText(table.runStacks[run]); at < table.runEnds[run]; at++)
      sums.push([stack, groupText(events, table.groups[at]), table.edges[table.firsts[at]], table.edges[table.lasts[at]],
        table.values[table.amounts[at]], table.counts[table.amounts[at]]].join(" "));
  return [table.recording, table.kind, [...table.peakTimes], [...table.peakBytes], sums.sort()];
}

/** @param {string} path */
async function figuresOf(path) {
  const { readPayload, Stacks, EventSums } = load(elementsOf(readFileSync(path, "utf8")));
  const payload = await readPayload();
  const { names, shortNames, paths, frames, stacks, events: columns, ...rest } = payload;
  const all = new Stacks(payload);
  /** @param {number} stack */
  const framesText = (stack) => Array.from(all.frames.subarray(all.start[stack], all.end[stack]), (frame) =>
    [all.shortNames[all.nameOf[frame]], paths[all.fileOf[frame]], paths[all.moduleOf[frame]],
      all.lineOf[frame], all.flagsOf[frame]]).join(";");
  /** @param {number} stack */
  const stackText = (stack) => `${framesText(stack)} / ${framesText(stacks.managedOf[stack])}`;
  const events = new EventSums(columns);
  return {
    ...rest,
    grain: { ...events.grain, droppedKeys: events.grain.droppedKeys.sort() },
    spans: events.spans.map((/** @type {object} */ histogram) => JSON.stringify(histogram)).sort(),
    tables: events.tables.map((/** @type {object} */ table) => tableFigures(events, table, stackText)),
  };
}

Promise.all(process.argv.slice(2).map(figuresOf)).then((pages) => {
  for (const figures of pages) console.log(JSON.stringify(figures));
});
