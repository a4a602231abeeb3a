// The profile that the page carries, written by analyzer/report/: JSON, and packs of stacks and events.

/**
 * @typedef {object} Series What a selection leaves of one kind, as parallel arrays. A stack may repeat.
 * @property {ArrayLike<number>} stacks
 * @property {ArrayLike<number>} managed The same stacks with their managed frames alone, with `frameChoice`.
 * @property {ArrayLike<number>} values
 * @property {ArrayLike<number>} counts
 *
 * @typedef {object} Kind
 * @property {string} name
 * @property {string} unit
 * @property {number} unitNs The nanoseconds in a unit of time; 0 for any other.
 * @property {string} meaning Empty for a program's own kind.
 * @property {string} sampling This and the next are as in the table `kind`.
 * @property {string} shape
 * @property {number} period
 * @property {string} [source] The kind whose events a log has for this one.
 * @property {Series[]} [series] Only from `diff`: new, then old.
 *
 * @typedef {object} Recording
 * @property {string} host
 * @property {string} command
 * @property {number} hasTimes 0 for an import.
 * @property {number} startUnixMs 0 if unknown.
 * @property {number} durationNs 0 if unknown.
 * @property {number} completeFromNs
 * @property {{name: string, startNs: number, endNs: number}[]} phases
 *
 * @typedef {object} Process
 * @property {number} recording
 * @property {number} pid
 * @property {string} title
 * @property {number} [endNs]
 * @property {number[]} resident Two numbers for each reading: its time, and the bytes.
 *
 * @typedef {object} Narrowed The options that the page was made with.
 * @property {string} path
 * @property {string[]} hosts
 * @property {string[]} tags
 * @property {string} [phase]
 * @property {number} [fromNs]
 * @property {number} [toNs]
 * @property {number} [lastNs]
 * @property {number[]} pids
 * @property {string[]} threads
 * @property {string[]} labels
 * @property {string} [span]
 * @property {number} [slowerNs]
 * @property {string} state Empty for any.
 * @property {"" | "only" | "without"} idle
 *
 * @typedef {object} Gap Something missing or inexact.
 * @property {string} subject
 * @property {string} extent
 * @property {string} meaning
 *
 * @typedef {object} Change
 * @property {string} name
 * @property {number} old
 * @property {number} new
 * @property {number} self_change
 * @property {number} noise
 * @property {string} verdict Empty when the change is within noise.
 *
 * @typedef {object} Comparison
 * @property {string} per What the values are divided by; may be empty.
 * @property {string[]} summary
 * @property {number} regressions
 * @property {Change[]} functions
 *
 * @typedef {object} Payload
 * @property {string} title
 * @property {string} [filter] What the page was narrowed to, in words.
 * @property {number} [chargesOwnCode] 1 if that switch is on at first.
 * @property {number} [showsIdle] 1 if idle time is in the view at first.
 * @property {"all" | "managed"} [frameChoice] The frames that are shown at first, if some are managed.
 * @property {Narrowed} narrowed Not from `diff`.
 * @property {Recording[]} recordings
 * @property {Process[]} processes
 * @property {number} [residentStepNs] If only the highest reading in each such step was kept.
 * @property {string[]} phases
 * @property {Kind[]} kinds
 * @property {Gap[]} gaps
 * @property {Comparison} [comparison]
 * @property {string[]} names Of functions.
 * @property {string[]} shortNames For each name, a form to read that no other has; empty if it is the name.
 * @property {string[]} paths Of source files and modules.
 * @property {SourceFile[]} [sources] With `--source`.
 * @property {number[]} frames Five numbers each: name, file, module, flags, line (0 if unknown).
 * @property {ReturnType<typeof readStacks>} stacks
 * @property {PackedColumn[]} events For EventSums; none from `diff`.
 */

const FRAME_INLINED = 1;
const FRAME_SYNTHETIC = 2;
const FRAME_ORIGIN_SHIFT = 2;
const ORIGINS = ["native", "kernel", "jit", "python"];
/** Code of a standard library, whose cost can be charged to the first caller without this flag. */
const FRAME_LIBRARY = 16;
/** A stack of wall time ends in a synthetic frame, whose flags have one of STATES from this bit on. */
const FRAME_STATE_SHIFT = 5;
const STATES = ["", "running", "runnable", "blocked", "idle"];

/** Stacks and frames, unpacked into typed arrays. */
class Stacks {
  /** @param {Payload} payload */
  constructor({ names, shortNames, paths, frames, stacks }) {
    this.names = names;
    this.shortNames = shortNames.map((short, name) => short || names[name]);
    this.paths = paths;
    /** @param {number} field */
    const column = (field) =>
      Int32Array.from({ length: frames.length / 5 }, (_, frame) => frames[5 * frame + field]);
    this.nameOf = column(0);
    this.fileOf = column(1);
    this.moduleOf = column(2);
    this.flagsOf = column(3);
    this.lineOf = column(4);

    /** Stack s is frames[start[s]] up to frames[end[s]], root first. */
    this.frames = stacks.frames;
    this.start = stacks.start;
    this.end = stacks.end;
  }

  /** @param {number} frame */
  origin(frame) {
    return ORIGINS[(this.flagsOf[frame] >> FRAME_ORIGIN_SHIFT) & 3];
  }

  /** @param {number} frame */
  moduleName(frame) {
    return baseName(this.paths[this.moduleOf[frame]]);
  }

  /** @param {number} frame */
  place(frame) {
    const isKernel = this.origin(frame) === "kernel" && this.moduleName(frame) !== "[kernel]";
    const parts = [baseName(this.paths[this.fileOf[frame]]), this.moduleName(frame), isKernel && "[kernel]"];
    return parts.filter(Boolean).join(" · ");
  }
}

/**
 * Undoes pack_stacks of report/graph.c.
 * @param {PackedColumn[]} columns
 */
function readStacks([sizes, sharedCounts, ownCounts, callees, newCallees, managedForms]) {
  const start = new Int32Array(sizes.next());
  const end = new Int32Array(start.length);
  const managedOf = new Int32Array(start.length);
  const frames = new Int32Array(sizes.next());
  /** @type {number[][]} By caller plus one. */
  const known = [];
  for (let stack = 0, used = 0; stack < start.length; stack++) {
    start[stack] = used;
    for (let left = sharedCounts.next(), from = left && start[stack - 1]; left > 0; left--) frames[used++] = frames[from++];
    for (let left = ownCounts.next(); left > 0; left--) {
      const caller = used > start[stack] ? frames[used - 1] + 1 : 0;
      while (known.length <= caller) known.push([]);
      const place = callees.next() || known[caller].push(newCallees.next());
      frames[used++] = known[caller][place - 1];
    }
    end[stack] = used;
    managedOf[stack] = (managedForms.next() || stack + 1) - 1;
  }
  return { frames, start, end, managedOf };
}

/** @returns {Promise<Payload>} */
async function readPayload() {
  const [profile, stacks, events] = await Promise.all([
    inflate(fromBase64(byId("payload").textContent ?? "")).json(),
    readPack("packed-stacks").then(readStacks),
    byId("packed-events").firstChild ? readPack("packed-events") : [],
  ]);
  return { recordings: [], phases: [], ...profile, stacks, events };
}
