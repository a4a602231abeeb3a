// The flame graph. The canvas is as tall as its scrolling frame and shows the rows in view.

const ROW_HEIGHT = 20;
const MIN_BOX_WIDTH = 1.5;

/**
 * @typedef {object} Box
 * @property {CallNode} node
 * @property {number} x
 * @property {number} width
 * @property {number} narrow If not 0, the box stands for so many siblings too narrow to draw, of
 *     which `node` is the heaviest.
 *
 * @typedef {object} FlameView
 * @property {CallTree} tree
 * @property {Palette} palette
 * @property {Uint8Array | null} matches
 * @property {(node: CallNode) => string} describeValue
 */

class FlameGraph {
  /** @param {FlameView} view */
  constructor(view) {
    this.view = view;
    this.zoomed = this.selected = view.tree.root;
    /** @type {Box[][]} */
    this.rows = [];
    this.frame = byId("flame");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));

    this.frame.onscroll = this.frame.onfocus = this.frame.onblur = () => this.draw();
    this.frame.onkeydown = (event) => this.press(event);
    this.canvas.onmousemove = (event) => showTooltip(event, this.describeBox(this.boxAt(event)));
    this.canvas.onmouseleave = (event) => showTooltip(event, []);
    this.canvas.onclick = (event) => {
      const box = this.boxAt(event);
      if (box) this.zoom(box.node);
    };
    byId("reset").onclick = () => this.zoom(this.view.tree.root);
    addEventListener("resize", () => this.layOut());
  }

  /**
   * Keeps the zoom as far as the new tree has the same path.
   * @param {FlameView} view
   */
  show(view) {
    const sameWay = view.tree.inverted === this.view.tree.inverted;
    this.view = view;
    this.zoom(sameWay ? view.tree.follow(this.zoomed) : view.tree.root);
  }

  /** @param {CallNode} node */
  zoom(node) {
    this.zoomed = node;
    inputById("reset").disabled = !node.parent;
    this.layOut();
    this.select(node);
  }

  /** @param {CallNode} node */
  select(node) {
    this.selected = node;
    byId("selection").replaceChildren(...this.describe(node));
    const top = node.depth * ROW_HEIGHT;
    const least = top + 2 * ROW_HEIGHT - this.frame.clientHeight;
    this.frame.scrollTop = Math.min(top, Math.max(this.frame.scrollTop, least));
    this.draw();
  }

  layOut() {
    const width = this.frame.clientWidth;
    const scale = width / this.zoomed.width;
    this.rows = pathTo(this.zoomed).map((node) => [{ node, x: 0, width, narrow: 0 }]);
    for (;;) {
      const row = this.rows[this.rows.length - 1].flatMap((box) => this.boxesUnder(box, scale));
      if (!row.length) break;
      this.rows.push(row);
    }
    byId("flame-extent").style.height = `${Math.max(this.rows.length, 8) * ROW_HEIGHT}px`;
    this.draw();
  }

  /**
   * @param {Box} parent
   * @param {number} scale
   */
  boxesUnder(parent, scale) {
    /** @type {Box[]} */
    const boxes = [];
    let x = parent.x;
    for (const node of parent.narrow ? [] : this.view.tree.childrenOf(parent.node)) {
      const width = node.width * scale;
      const last = boxes[boxes.length - 1];
      if (last?.narrow) {
        last.narrow++;
        last.width += width;
      } else {
        boxes.push({ node, x, width, narrow: +(width < MIN_BOX_WIDTH) });
      }
      x += width;
    }
    return boxes;
  }

  draw() {
    const { canvas, frame } = this;
    canvas.style.height = "0";
    const height = frame.clientHeight;
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(frame.clientWidth * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";

    const style = getComputedStyle(frame);
    const theme = { text: style.color, font: `12px ${style.fontFamily}` };
    const first = Math.floor(frame.scrollTop / ROW_HEIGHT);
    this.rows.slice(first, first + height / ROW_HEIGHT + 2).forEach((row, index) => {
      const y = (first + index) * ROW_HEIGHT - frame.scrollTop;
      for (const box of row) this.drawBox(pen, box, y, theme);
    });
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Box} box
   * @param {number} y
   * @param {{text: string, font: string}} theme
   */
  drawBox(pen, box, y, theme) {
    const { node, x, narrow } = box;
    const { tree, palette, matches } = this.view;
    const width = box.width > 3 ? box.width - 1 : box.width;
    const height = ROW_HEIGHT - 1;
    const inlined = node.inlined && !narrow;
    let [hue, strength] = narrow ? [0, 0] : palette.tone(node);
    if (matches?.[tree.stacks.nameOf[node.frame]] && !narrow) [hue, strength] = [MATCH_HUE, 1];
    else if (matches) strength *= 0.12;

    pen.globalAlpha = node.depth < this.zoomed.depth ? 0.5 : 1;
    pen.fillStyle = fillColor(hue, strength, inlined);
    pen.fillRect(x, y, width, height);
    pen.globalAlpha = 1;
    if (inlined && width > 3) {
      pen.strokeStyle = `hsl(${hue} ${70 * strength}% 52%)`;
      pen.setLineDash([3, 2]);
      pen.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
      pen.setLineDash([]);
    }
    if (width > 26) {
      pen.font = (inlined ? "italic " : "") + theme.font;
      pen.fillStyle = theme.text;
      const label = narrow ? narrowLabel(box) : tree.nameOf(node);
      pen.fillText(shorten(pen, label, width - 8), x + 5, y + height / 2 + 1);
    }
    if (document.activeElement === this.frame && this.holdsSelection(box)) {
      pen.strokeStyle = theme.text;
      pen.lineWidth = 2;
      pen.strokeRect(x + 1, y + 1, Math.max(width - 2, 1), height - 2);
      pen.lineWidth = 1;
    }
  }

  /** @param {Box} box */
  holdsSelection({ node, narrow }) {
    const { selected } = this;
    return narrow ? selected.parent === node.parent && selected.width <= node.width : selected === node;
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.frame.scrollTop) / ROW_HEIGHT)];
    return row?.find((box) => offsetX >= box.x && offsetX < box.x + box.width);
  }

  /** @param {Box | undefined} box */
  describeBox(box) {
    if (!box) return [];
    return box.narrow > 1 ? [element("span", "", narrowLabel(box))] : this.describe(box.node);
  }

  /** @param {CallNode} node */
  describe(node) {
    const { tree, describeValue } = this.view;
    const notes = [node.inlined ? "inlined" : "", node.parent ? tree.stacks.place(node.frame) : ""];
    return [
      element("b", "", tree.nameOf(node)),
      element("span", "", describeValue(node)),
      element("span", "muted", notes.filter(Boolean).join(" · ")),
    ];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { tree } = this.view;
    const node = this.selected;
    const siblings = node.parent ? tree.childrenOf(node.parent) : [node];
    /** @type {Record<string, CallNode | null | undefined>} */
    const moves = {
      ArrowUp: node.parent,
      ArrowDown: tree.childrenOf(node)[0],
      ArrowLeft: siblings[siblings.indexOf(node) - 1],
      ArrowRight: siblings[siblings.indexOf(node) + 1],
    };
    if (event.key in moves) this.moveTo(moves[event.key] ?? node);
    else if (event.key === "Enter" || event.key === " ") this.zoom(node);
    else if (event.key === "Escape") this.zoom(tree.root);
    else return;
    event.preventDefault();
  }

  /**
   * Moves the zoom too, if the node would be outside it.
   * @param {CallNode} node
   */
  moveTo(node) {
    if (pathTo(node).includes(this.zoomed)) this.select(node);
    else this.zoom(node);
  }
}

/** @param {Box} box */
function narrowLabel({ narrow }) {
  return `${narrow.toLocaleString("en")} narrow frames`;
}

/**
 * Template arguments and namespaces go first, since the end of a name says the most.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} room
 */
function shorten(pen, text, room) {
  /** @param {string} candidate */
  const fits = (candidate) => pen.measureText(candidate).width <= room;
  if (fits(text)) return text;
  for (let before = ""; before !== text && !text.includes("operator");) {
    before = text;
    text = text.replace(/(?<=\w)<[^<>]*>/g, "");
  }
  const scopes = text.split("::");
  while (scopes.length > 1 && !fits(text)) {
    scopes.shift();
    text = scopes.join("::");
  }
  let shown = text;
  let length = text.length;
  for (let width; length > 0 && (width = pen.measureText(shown).width) > room;) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    shown = `${text.slice(0, length)}…`;
  }
  return shown;
}
