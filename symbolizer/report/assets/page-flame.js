// The flame graph and its inverse. Frames are made as they come into view, so the cost of drawing
// follows the width of the window and not the size of the profile.

/**
 * @typedef {object} Frame
 * @property {number} row Its function, or -1 for the root.
 * @property {?Frame} parent
 * @property {number} width
 * @property {number} count
 * @property {number[]} nodes Its node. In the inverse: a leaf, and the caller reached, for each stack.
 * @property {Frame[]} [children]
 * @typedef {{frame: Frame, x: number, pixels: number}} Box
 */

const FRAME_HEIGHT = 19;
const MOST_LEVELS = 400;
const MOST_CALLERS = 12;
const SHORTEST_DESCRIPTION = 20;
const FRAME_FONT = "11px 'DejaVu Sans Mono', Menlo, Consolas, monospace";

class Flame {
	/** @param {Model} model @param {(row: number) => void} pick */
	constructor(model, pick) {
		this.model = model;
		this.pick = pick;
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame"));
		this.inverse = false;
		const { functions } = model.data;
		this.colours = [
			"Orange is the program",
			"blue a library",
			...(functions.some((each) => each.in_kernel) ? ["green the kernel"] : []),
			...(functions.some((each) => each.is_process) ? ["purple a process"] : []),
			"grey unknown.",
		].join(", ");
		/** @type {boolean[]} */
		this.marked = [];
		/** @type {Box[][]} */
		this.levels = [];
		/** @type {Frame} */
		this.root =
			this.zoomed =
			this.cursor =
				{ row: -1, parent: null, width: 0, count: 0, nodes: [] };
		this.canvas.addEventListener("mousemove", (event) =>
			this.describe(this.frameAt(event) ?? this.cursor),
		);
		this.canvas.addEventListener("mouseleave", () => this.describe(this.cursor));
		this.canvas.addEventListener("click", (event) => this.enter(this.frameAt(event)));
		this.canvas.addEventListener("keydown", (event) => this.onKey(event));
		this.canvas.addEventListener("focus", () => this.draw());
	}

	/** Follows the model, and stays zoomed in as far as the same frames are there. @param {boolean} inverse */
	rebuild(inverse) {
		const path = [];
		for (let at = this.zoomed; at.parent && inverse === this.inverse; at = at.parent)
			path.unshift(at.row);
		this.inverse = inverse;
		this.root = {
			row: -1,
			parent: null,
			width: this.model.totalWidth,
			count: this.model.total,
			nodes: [],
		};
		this.zoomed = this.root;
		for (const row of path) {
			const next = this.childrenOf(this.zoomed).find((child) => child.row === row);
			if (!next) break;
			this.zoomed = next;
		}
		this.cursor = this.zoomed;
	}

	/** @param {Frame} parent */
	calleesOf(parent) {
		const { calls, width } = this.model;
		const [first, end] = parent.parent
			? [parent.nodes[0] + 1, calls.end[parent.nodes[0]]]
			: [0, calls.count];
		const children = [];
		for (let node = first; node < end; node = calls.end[node]) {
			if (!width[node]) continue;
			children.push({
				row: calls.row[node],
				parent,
				width: width[node],
				count: calls.total[node],
				nodes: [node],
			});
		}
		return children;
	}

	/** @param {Frame} parent */
	callersOf(parent) {
		const { calls, ownWidth } = this.model;
		/** @type {Map<number, Frame>} */
		const children = new Map();
		const add = (/** @type {number} */ leaf, /** @type {number} */ node) => {
			if (node < 0 || !ownWidth[leaf]) return;
			const row = calls.row[node];
			if (!children.has(row)) children.set(row, { row, parent, width: 0, count: 0, nodes: [] });
			const child = children.get(row);
			child.width += ownWidth[leaf];
			child.count += calls.own[leaf];
			child.nodes.push(leaf, node);
		};
		for (let node = 0; !parent.parent && node < calls.count; node++) add(node, node);
		for (let at = 0; at < parent.nodes.length; at += 2)
			add(parent.nodes[at], calls.parent[parent.nodes[at + 1]]);
		return [...children.values()].sort((a, b) => b.width - a.width || a.row - b.row);
	}

	/** @param {Frame} frame @returns {Frame[]} */
	childrenOf(frame) {
		frame.children ??= this.inverse ? this.callersOf(frame) : this.calleesOf(frame);
		return frame.children;
	}

	layOut() {
		const pixels = this.canvas.clientWidth;
		const scale = pixels / Math.max(this.zoomed.width, 1);
		this.levels = [];
		for (let at = this.zoomed; at; at = at.parent) {
			if (this.levels.length < MOST_CALLERS || !at.parent)
				this.levels.unshift([{ frame: at, x: 0, pixels }]);
		}
		while (this.levels.length < MOST_LEVELS) {
			const next = [];
			for (const box of this.levels[this.levels.length - 1]) {
				let { x } = box;
				for (const frame of this.childrenOf(box.frame)) {
					if (frame.width * scale >= 1) next.push({ frame, x, pixels: frame.width * scale });
					x += frame.width * scale;
				}
			}
			if (!next.length) break;
			this.levels.push(next);
		}
	}

	/** @param {Frame} frame @param {boolean} dark */
	colourOf(frame, dark) {
		const callable = this.model.data.functions[frame.row];
		const tint = (/** @type {number} */ hue, /** @type {number} */ strength) =>
			`hsl(${hue} ${strength * (dark ? 55 : 85)}% ${dark ? 30 + 4 * strength : 88 - 18 * strength}%)`;
		if (this.marked[frame.row]) return tint(300, 1);
		if (callable && this.model.isDifference) {
			return tint(frame.count > 0 ? 5 : 215, Math.sqrt(Math.abs(frame.count) / frame.width));
		}
		if (callable?.is_process) return tint(262, 0.6);
		if (callable?.in_kernel) return tint(130 + ((frame.row * 7) % 26), dark ? 0.75 : 0.55);
		if (!callable || callable.name.startsWith("[")) return tint(0, 0);
		return tint(
			(callable.in_library ? 195 : 20) + ((frame.row * 7) % 26),
			callable.inlined ? 0.65 : 1,
		);
	}

	/** @param {Frame} frame */
	nameOf(frame) {
		return frame.row < 0 ? "all" : visible(this.model.labels[frame.row]);
	}

	/** @param {Frame} frame */
	descriptionOf(frame) {
		return visible(this.model.data.functions[frame.row]?.description ?? "");
	}

	draw() {
		this.layOut();
		const context = prepareCanvas(this.canvas, this.levels.length * FRAME_HEIGHT);
		const dark = document.documentElement.dataset.theme === "dark";
		const text = themeColour("--text");
		context.font = FRAME_FONT;
		context.strokeStyle = text;
		context.lineWidth = 2;
		const characterWidth = context.measureText("m").width;
		this.levels.forEach((boxes, level) => {
			const y = level * FRAME_HEIGHT;
			for (const { frame, x, pixels } of boxes) {
				context.fillStyle = this.colourOf(frame, dark);
				context.fillRect(x, y, pixels - (pixels > 3 ? 1 : 0), FRAME_HEIGHT - 1);
				if (frame === this.cursor && (frame.parent || document.activeElement === this.canvas)) {
					context.strokeRect(x + 1, y + 1, pixels - 3, FRAME_HEIGHT - 3);
				}
				const room = Math.floor((pixels - 7) / characterWidth);
				if (room < 3) continue;
				const name = this.nameOf(frame);
				context.fillStyle = text;
				const shorter = this.model.data.functions[frame.row]?.shorter;
				context.fillText(fittedName(name, shorter, room), x + 4, y + FRAME_HEIGHT / 2);
				const description = this.descriptionOf(frame);
				const indent = name.length + 2;
				if (!description || room - indent < SHORTEST_DESCRIPTION) continue;
				context.save();
				context.font = `italic ${FRAME_FONT}`;
				context.globalAlpha = 0.75;
				context.fillText(
					fitted(description, room - indent),
					x + 4 + indent * characterWidth,
					y + FRAME_HEIGHT / 2,
				);
				context.restore();
			}
		});
		this.describe(this.cursor);
		byId("legend").textContent = [
			this.inverse
				? "The top row is where the cost is; below each frame are its callers."
				: "Below each frame is what it calls.",
			this.model.isDifference ? "Red has grown and blue has shrunk." : this.colours,
			"Click or Enter zooms in, Escape zooms out, and the arrow keys move.",
			this.levels.length === MOST_LEVELS ? "Zoom in to see deeper frames." : "",
		].join(" ");
	}

	/** @param {Frame} frame */
	describe(frame) {
		const { model } = this;
		const cost = `${model.amountWithUnit(frame.count)}, ${model.percent(frame.count)}`;
		const description = this.descriptionOf(frame);
		byId("status").replaceChildren(
			`${cost}: ${this.nameOf(frame)}`,
			...(description ? [element("span", "about", ` \u2014 ${description}`)] : []),
		);
	}

	/** @param {MouseEvent} event */
	frameAt({ offsetX, offsetY }) {
		const boxes = this.levels[Math.floor(offsetY / FRAME_HEIGHT)] ?? [];
		return boxes.find((box) => offsetX >= box.x && offsetX < box.x + box.pixels)?.frame;
	}

	/** @param {Frame} [frame] */
	enter(frame) {
		if (!frame) return;
		this.zoomed = this.cursor = frame;
		this.pick(frame.row);
		this.draw();
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const level = this.levels.findIndex((boxes) => boxes.some((box) => box.frame === this.cursor));
		const frames = (this.levels[level] ?? []).map((box) => box.frame);
		const below = (this.levels[level + 1] ?? []).map((box) => box.frame);
		/** @type {Record<string, Frame>} */
		const moves = {
			ArrowUp:
				frames.length === 1
					? (this.levels[level - 1]?.find((box) => box.frame === this.cursor.parent)?.frame ??
						this.root)
					: this.cursor.parent,
			ArrowDown: below
				.filter((frame) => frame.parent === this.cursor || below.length === 1)
				.sort((a, b) => b.width - a.width)[0],
			ArrowLeft: frames[frames.indexOf(this.cursor) - 1],
			ArrowRight: frames[frames.indexOf(this.cursor) + 1],
		};
		if (event.key === "Enter" || event.key === "Escape") {
			this.enter(event.key === "Enter" ? this.cursor : this.root);
		} else if (event.key in moves) {
			this.cursor = moves[event.key] ?? this.cursor;
			this.draw();
			const views = byId("views");
			const y = level * FRAME_HEIGHT;
			views.scrollTop = Math.min(
				Math.max(views.scrollTop, y + 4 * FRAME_HEIGHT - views.clientHeight),
				y - FRAME_HEIGHT,
			);
		} else {
			return;
		}
		event.preventDefault();
	}
}
