// The colours of frames: by module in a report, by change in a comparison.

const MODULE_HUES = [27, 208, 150, 262, 50, 182];
const MATCH_HUE = 318;
const WORSE_HUE = 4;
const BETTER_HUE = 214;

function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/**
 * @param {number} hue
 * @param {number} strength From 0, grey, to 1.
 * @param {boolean} pale
 */
function fillColor(hue, strength, pale = false) {
  const lightness = isDark() ? 25 + 11 * strength : 88 - 15 * strength;
  const towardsCard = pale ? (isDark() ? -0.5 * (lightness - 12) : 0.58 * (100 - lightness)) : 0;
  return `hsl(${hue} ${(isDark() ? 58 : 88) * Math.sqrt(strength)}% ${lightness + towardsCard}%)`;
}

/**
 * @typedef {object} Palette
 * @property {(node: CallNode) => [hue: number, strength: number]} tone
 * @property {[label: string, hue: number, strength: number][]} legend
 */

/**
 * The modules that are in the most frames get a hue each, and keep it in every view.
 * @param {Stacks} stacks
 * @returns {Palette}
 */
function modulePalette(stacks) {
  const uses = new Float64Array(stacks.paths.length);
  for (const module of stacks.moduleOf) if (stacks.paths[module]) uses[module]++;
  /** @param {number} module */
  const isLibrary = (module) => +/\.so\b|^\[/.test(baseName(stacks.paths[module]));
  const modules = [...uses.keys()]
    .filter((module) => uses[module])
    .sort((a, b) => isLibrary(a) - isLibrary(b) || uses[b] - uses[a]);
  const colored = modules.slice(0, MODULE_HUES.length);

  /** @type {Palette["legend"]} */
  const legend = colored.map((module, rank) => [baseName(stacks.paths[module]), MODULE_HUES[rank], 0.9]);
  if (modules.length > colored.length) legend.push(["others", 0, 0]);
  return {
    legend,
    tone({ frame }) {
      if (frame < 0 || stacks.flagsOf[frame] & FRAME_SYNTHETIC) return [0, 0];
      const rank = modules.length ? colored.indexOf(stacks.moduleOf[frame]) : 0;
      const variation = (stacks.nameOf[frame] * 0.618) % 1;
      return rank < 0 ? [0, 0] : [MODULE_HUES[rank] - 5 + 10 * variation, 0.75 + 0.25 * variation];
    },
  };
}

/**
 * Grey unless the function's change is beyond noise, and this frame changed the same way.
 * @param {Stacks} stacks
 * @param {Comparison} comparison
 * @param {boolean} showsOld
 * @returns {Palette}
 */
function changePalette(stacks, { functions }, showsOld) {
  const directions = new Map(
    functions.filter((row) => row.verdict).map((row) => [row.name, Math.sign(row.new - row.old)]),
  );
  return {
    legend: [["grew", WORSE_HUE, 1], ["shrank", BETTER_HUE, 1], ["within noise", 0, 0]],
    tone({ frame, value, other }) {
      const change = showsOld ? other - value : value - other;
      if (frame < 0 || directions.get(stacks.names[stacks.nameOf[frame]]) !== Math.sign(change))
        return [0, 0];
      const share = Math.min(1, Math.abs(change) / Math.max(Math.abs(value), Math.abs(other)));
      return [change > 0 ? WORSE_HUE : BETTER_HUE, 0.2 + 0.8 * share];
    },
  };
}
