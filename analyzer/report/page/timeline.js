// One recording over time: a lane for each kind, with the phases as buttons behind the lanes.

/** @typedef {{title: string, hue: number, format: (value: number) => string}} LaneStyle */

/**
 * @param {number} value
 * @param {string} noun
 */
function formatAverage(value, noun) {
  const number = threeDigits(+value.toFixed(2));
  return `${number} ${noun}${number === "1" ? "" : "s"}`;
}

/** @type {Map<string, LaneStyle>} */
const LANE_STYLES = new Map([
  ["cpu", { title: "CPU", hue: 27, format: (value) => formatAverage(value, "core") }],
  ["alloc", { title: "Live heap", hue: 150, format: (value) => formatValue(value, "bytes") }],
  ["mutex", { title: "Lock waits", hue: 350, format: (value) => formatAverage(value, "thread") }],
  ["block", { title: "Blocked", hue: 262, format: (value) => formatAverage(value, "thread") }],
]);

/**
 * @param {Lane} lane
 * @returns {LaneStyle}
 */
function laneStyle({ kind }) {
  return LANE_STYLES.get(kind) ?? { title: kind, hue: 208, format: (value) => `${threeDigits(value)}/s` };
}

/** @param {Lane} lane */
function drawLane(lane) {
  const { title, hue, format } = laneStyle(lane);
  const highest = Math.max(0, ...lane.values);
  const steps = lane.values.map((value) => `V${100 - (98 * value) / (highest || 1)}h1`);

  const namespace = "http://www.w3.org/2000/svg";
  const path = document.createElementNS(namespace, "path");
  path.setAttribute("d", `M0 100${steps.join("")}V100`);
  const chart = document.createElementNS(namespace, "svg");
  chart.setAttribute("viewBox", `0 0 ${lane.values.length} 100`);
  chart.setAttribute("preserveAspectRatio", "none");
  chart.setAttribute("aria-hidden", "true");
  chart.style.setProperty("--hue", `${hue}`);
  chart.append(path);

  const name = [element("div", "", title), element("div", "muted", `max ${format(highest)}`)];
  return element("div", "lane", element("div", "lane-name", ...name), chart);
}

/**
 * Round times to label, at most ten.
 * @param {number} duration
 */
function tickTimes(duration) {
  const power = 10 ** Math.floor(Math.log10(duration / 10));
  const step = power * ([1, 2, 5].find((factor) => duration / (power * factor) <= 10) ?? 10);
  return Array.from({ length: Math.ceil((0.96 * duration) / step) }, (_, index) => index * step);
}

class Timeline {
  /**
   * @param {Payload} payload
   * @param {(phase: string | null) => void} choosePhase
   */
  constructor({ recordings, phases }, choosePhase) {
    this.phases = new Set(phases);
    this.recordings = recordings.filter((recording) => recording.lanes.length);
    this.choosePhase = choosePhase;
    /** @type {string | null} */
    this.phase = null;
    /** @type {HTMLButtonElement[]} */
    this.bands = [];

    byId("timeline").hidden = this.recordings.length === 0;
    byId("recording-choice").hidden = recordings.length < 2;
    setOptions("recording", this.recordings.map((r, i) => `${i + 1}. ${r.host}: ${r.command}`));
    byId("recording").onchange = () => this.draw(this.recordings[+inputById("recording").value]);
    byId("bands").onmouseleave = (event) => showTooltip(event, []);
    if (this.recordings.length) this.draw(this.recordings[0]);
  }

  /** @param {Recording} recording */
  draw(recording) {
    const { durationNs, completeFromNs, spans, lanes } = recording;
    /** @template {HTMLElement} Part @param {Part} part @param {number} from @param {number} [to] */
    const place = (part, from, to) => {
      part.style.left = `${(100 * from) / durationNs}%`;
      if (to !== undefined) part.style.width = `${(100 * (to - from)) / durationNs}%`;
      return part;
    };
    this.bands = spans.map(({ name, startNs, endNs }) => {
      const band = element("button", "", name);
      band.disabled = !this.phases.has(name);
      band.onclick = () => this.choosePhase(name === this.phase ? null : name);
      return place(band, startNs, endNs);
    });
    const overwritten = completeFromNs ? [place(element("div", "overwritten"), 0, completeFromNs)] : [];
    byId("bands").replaceChildren(...this.bands, ...overwritten);
    byId("bands").onmousemove = (event) => showTooltip(event, this.describe(recording, event));
    byId("lanes").replaceChildren(...lanes.map(drawLane));
    byId("axis").replaceChildren(
      ...tickTimes(durationNs).map((time) => place(element("span", "", formatValue(time, "ns")), time)),
    );
    this.highlight(this.phase);
  }

  /** @param {string | null} phase */
  highlight(phase) {
    this.phase = phase;
    for (const band of this.bands) band.setAttribute("aria-pressed", `${band.textContent === phase}`);
  }

  /**
   * @param {Recording} recording
   * @param {MouseEvent} event
   */
  describe({ durationNs, completeFromNs, spans, lanes }, event) {
    const { left, width } = byId("bands").getBoundingClientRect();
    const share = Math.min(Math.max((event.clientX - left) / width, 0), 0.9999);
    const time = share * durationNs;
    const notes = [
      formatValue(time, "ns"),
      spans.find((span) => span.startNs <= time && time < span.endNs)?.name,
      time < completeFromNs && "overwritten in the log",
    ];
    const readings = lanes.map((lane) => {
      const { title, format } = laneStyle(lane);
      return element("span", "", `${title}: ${format(lane.values[Math.floor(share * lane.values.length)])}`);
    });
    return [element("b", "", notes.filter(Boolean).join(" · ")), ...readings];
  }
}
