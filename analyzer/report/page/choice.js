// What the user has chosen, in words and as the options of `top`.

/**
 * @typedef {object} Choice It is never changed, only replaced.
 * @property {string | null} phase
 * @property {number} fromNs 0 for no limit.
 * @property {number} toNs Exclusive; Infinity for no limit.
 * @property {number[]} pids Any of these may hold,
 * @property {string[]} threads and any of these names and pools,
 * @property {number[]} tids or of these.
 * @property {string[]} labels All must hold.
 * @property {string | null} span
 * @property {number} slowerNs -1 for any.
 * @property {string} state Empty for any.
 *
 * @typedef {(change: Partial<Choice>) => void} Chooser
 */

/** @type {Choice} */
const WHOLE_RUN = {
  phase: null, fromNs: 0, toNs: Infinity, pids: [], threads: [], tids: [], labels: [], span: null, slowerNs: -1, state: "",
};
const ANY_TIME = { phase: null, fromNs: 0, toNs: Infinity };

const NS_IN_UNIT = new Map([["ns", 1], ["us", 1e3], ["µs", 1e3], ["ms", 1e6], ["s", 1e9], ["m", 6e10], ["min", 6e10], ["h", 3.6e12]]);

/**
 * A time with all its digits, as the command line takes it.
 * @param {number} ns
 * @param {string} space Goes before the unit.
 */
function exactTime(ns, space = "") {
  const [unit, digits] = ns >= 1e9 || ns === 0 ? ["s", 9] : ns >= 1e6 ? ["ms", 6] : [space ? "µs" : "us", 3];
  return `${(ns / 10 ** digits).toFixed(digits).replace(/\.?0+$/, "")}${space}${unit}`;
}

/**
 * Such as 1.5, 250 ms or 2m30s. NaN if it is no time.
 * @param {string} text
 */
function parseTime(text) {
  let ns = 0;
  const rest = text.trim().replace(/(\d+\.?\d*|\.\d+)\s*([a-zµ]+\s*|$)/gy, (_, number, unit) => {
    ns += number * (NS_IN_UNIT.get(unit.trim() || "s") ?? NaN);
    return "";
  });
  return rest || !text.trim() || ns > Number.MAX_SAFE_INTEGER ? NaN : Math.round(ns);
}

/** @param {Choice} choice */
function hasRange({ fromNs, toNs }) {
  return fromNs > 0 || toNs < Infinity;
}

/**
 * Equal for choices that differ only in their time.
 * @param {Choice} choice
 */
function filterKey(choice) {
  return JSON.stringify({ ...choice, ...ANY_TIME });
}

/**
 * Empty for the whole run.
 * @param {Choice} choice
 */
function describeChoice(choice) {
  const { phase, fromNs, toNs, pids, threads, tids, labels, span, slowerNs, state } = choice;
  return [
    phase !== null && `phase ${phase}`,
    hasRange(choice) && `${exactTime(fromNs, " ")} to ${toNs < Infinity ? exactTime(toNs, " ") : "the end"}`,
    pids.length && `process ${pids.join(" or ")}`,
    threads.length + tids.length && `thread ${[...threads, ...tids].join(" or ")}`,
    ...labels,
    span !== null && `spans ${span}${slowerNs < 0 ? "" : ` slower than ${formatValue(slowerNs, "ns")}`}`,
    state && `${state} time`,
  ].filter(Boolean).join(", ");
}

/** @param {string} word */
function quoteForShell(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * The options for a choice within the filter that the page was made with.
 * @param {Choice} choice
 * @param {Narrowed} narrowed
 * @param {boolean} hasStates Whether the kind has.
 */
function filterOptions(choice, narrowed, hasStates) {
  const fromNs = Math.max(choice.fromNs, narrowed.fromNs ?? 0);
  const toNs = Math.min(choice.toNs, narrowed.toNs ?? Infinity);
  const slowerNs = Math.max(choice.slowerNs, narrowed.slowerNs ?? -1);
  /** @type {[string, (string | number | null | undefined | false)[]][]} */
  const options = [
    ["--host", narrowed.hosts],
    ["--tag", narrowed.tags],
    ["--phase", [choice.phase ?? narrowed.phase]],
    ["--from", [fromNs > 0 && exactTime(fromNs)]],
    ["--to", [toNs < Infinity && exactTime(toNs)]],
    ["--last", [narrowed.lastNs !== undefined && exactTime(narrowed.lastNs)]],
    ["--pid", choice.pids.length ? choice.pids : narrowed.pids],
    ["--thread", choice.threads.length ? choice.threads : narrowed.threads],
    ["--label", [...new Set([...narrowed.labels, ...choice.labels])]],
    ["--span", [choice.span ?? narrowed.span]],
    ["--slower-than", [slowerNs >= 0 && exactTime(slowerNs)]],
    ["--state", [(hasStates && (choice.state || narrowed.state)) || null]],
  ];
  return options.flatMap(([option, values]) =>
    values.flatMap((value) => (value || value === "" ? [option, `${value}`] : [])));
}

/**
 * The command that prints a scene's figures.
 * @param {Choice} choice
 * @param {Narrowed} narrowed
 * @param {Scene} scene
 */
function topCommand(choice, narrowed, { kind, hasStates, options }) {
  const idle = !options.withIdle ? "without" : narrowed.idle || "with";
  const usualIdle = (choice.span ?? narrowed.span) === undefined ? "without" : "with";
  return [
    "stackreel", "top", narrowed.path, "--kind", kind.name,
    ...filterOptions(choice, narrowed, hasStates),
    ...(hasStates && idle !== usualIdle ? ["--idle", idle] : []),
    ...(options.managedOnly ? ["--frames", "managed"] : []),
    ...(options.ownCode ? ["--charge", "own"] : []),
  ].map(quoteForShell).join(" ");
}
