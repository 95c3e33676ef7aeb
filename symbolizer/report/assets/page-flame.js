// The flame graph and its inverse. The canvas is no higher than the window, and shows the levels
// that are scrolled into view.

const FRAME_HEIGHT = 19;
/** So many levels are kept in view on each side of the cursor. */
const CURSOR_MARGIN = 2;
const SHORTEST_DESCRIPTION = 20;
const FRAME_FONT = "11px 'DejaVu Sans Mono', Menlo, Consolas, monospace";

class Flame {
	/** @param {Context} context */
	constructor({ model, amounts, store }) {
		this.model = model;
		this.amounts = amounts;
		this.store = store;
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame"));
		this.scroller = byId("flame-scroller");
		this.hasNewFrames = changeDetector();
		this.hasNewZoom = changeDetector();
		this.hasNewRoom = changeDetector();
		/** @type {boolean[]} */
		this.marked = [];
		/** @type {Box[][]} */
		this.levels = [];
		/** @type {?Frame} */
		this.zoomed = null;
		/** The frame that the keys act on. @type {?Frame} */
		this.cursor = null;
		this.canvas.addEventListener("mousemove", (event) => {
			const frame = this.frameAt(event);
			this.describe(frame ?? this.cursor);
			this.canvas.title = frame ? byId("status").textContent : "";
		});
		this.canvas.addEventListener("mouseleave", () => this.describe(this.cursor));
		this.canvas.addEventListener("click", (event) => this.enter(this.frameAt(event)));
		this.canvas.addEventListener("keydown", (event) => this.onKey(event));
		this.canvas.addEventListener("focus", () => this.paint());
		this.scroller.addEventListener("scroll", () => this.paint());
	}

	/** @param {ViewState} state @param {?Search} search */
	draw(state, search) {
		const isInverse = state.tab === "inverse";
		const path = isInverse ? state.inverse : state.flame;
		if (this.hasNewFrames(this.model.choice, isInverse))
			this.frames = new Frames(this.model, isInverse);
		if (this.hasNewZoom(this.frames, path)) this.zoomed = this.cursor = this.frames.follow(path);
		const { levels, isCut } = this.frames.layOut(this.zoomed, this.canvas.clientWidth);
		this.levels = levels;
		this.marked = search?.marked ?? [];
		if (!this.neighboursOf(this.cursor).includes(this.cursor)) this.cursor = this.zoomed;
		byId("flame-levels").style.height = `${levels.length * FRAME_HEIGHT}px`;
		byId("flame-note").textContent = this.noteOn(path, isCut);
		byId("legend").textContent = this.legend();
		if (this.hasNewRoom(this.zoomed, this.scroller.clientHeight)) this.revealCursor();
		this.paint();
		this.describe(this.cursor);
	}

	/** A hidden view can lose its scrolling, so the next drawing must find the cursor again. */
	leave() {
		this.hasNewRoom = changeDetector();
	}

	/** @param {string[]} path @param {boolean} isCut */
	noteOn(path, isCut) {
		const { nothing } = this.amounts;
		if (!this.zoomed.width) return `${nothing}.`;
		if (this.zoomed.level < path.length)
			return `${nothing} in the frame that you zoomed in on, so the zoom ends above it.`;
		return isCut ? "The stacks go on. Click a frame in the last row to see deeper ones." : "";
	}

	legend() {
		const { functions } = this.model.data;
		const colours = [
			"Orange is the program",
			"blue a library",
			...(functions.some((each) => each.in_kernel) ? ["green the kernel"] : []),
			...(functions.some((each) => each.is_process) ? ["purple a process"] : []),
			"grey unknown.",
		];
		return [
			this.frames.isInverse
				? "The top row is where the cost is; below each frame are its callers."
				: "Below each frame is what it calls.",
			this.model.isDifference ? "Red has grown and blue has shrunk." : colours.join(", "),
			"Click or Enter zooms in, and Escape zooms out. The arrow keys, Home and End move.",
		].join(" ");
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

	/** How far the canvas is from the first level, in pixels. */
	get scrolled() {
		const { top } = byId("flame-levels").getBoundingClientRect();
		return Math.round(this.canvas.getBoundingClientRect().top - top);
	}

	paint() {
		const height = Math.min(this.levels.length * FRAME_HEIGHT, this.scroller.clientHeight);
		const context = prepareCanvas(this.canvas, height);
		const { scrolled } = this;
		const first = Math.floor(scrolled / FRAME_HEIGHT);
		const end = Math.ceil((scrolled + height) / FRAME_HEIGHT);
		const dark = document.documentElement.dataset.theme === "dark";
		const text = themeColour("--text");
		context.font = FRAME_FONT;
		context.strokeStyle = text;
		context.lineWidth = 2;
		const characterWidth = context.measureText("m").width;
		for (const { frame, x, pixels } of this.levels.slice(first, end).flat()) {
			const y = frame.level * FRAME_HEIGHT - scrolled;
			context.fillStyle = this.colourOf(frame, dark);
			context.fillRect(x, y, pixels - (pixels > 3 ? 1 : 0), FRAME_HEIGHT - 1);
			if (frame === this.cursor && (frame.parent || document.activeElement === this.canvas))
				context.strokeRect(x + 1, y + 1, pixels - 3, FRAME_HEIGHT - 3);
			context.fillStyle = text;
			this.label(context, frame, [x + 4, y + FRAME_HEIGHT / 2], pixels - 7, characterWidth);
		}
		const [top, bottom, all] = [first + 1, end, this.levels.length].map(numberText);
		const isAll = !first && end >= this.levels.length;
		byId("depth").textContent = isAll ? "" : `Rows ${top} to ${bottom} of ${all}`;
	}

	/**
	 * @param {CanvasRenderingContext2D} context @param {Frame} frame @param {number[]} start
	 * @param {number} pixels @param {number} characterWidth
	 */
	label(context, frame, [x, y], pixels, characterWidth) {
		const room = Math.floor(pixels / characterWidth);
		if (room < 3) return;
		const name = this.nameOf(frame);
		const shorter = this.model.data.functions[frame.row]?.shorter;
		context.fillText(fittedName(name, shorter, room), x, y);
		const description = this.descriptionOf(frame);
		const indent = name.length + 2;
		if (!description || room - indent < SHORTEST_DESCRIPTION) return;
		context.save();
		context.font = `italic ${FRAME_FONT}`;
		context.globalAlpha = 0.75;
		context.fillText(fitted(description, room - indent), x + indent * characterWidth, y);
		context.restore();
	}

	/** @param {Frame} frame */
	describe(frame) {
		const description = this.descriptionOf(frame);
		byId("status").replaceChildren(
			`${this.amounts.describe(frame)}: ${this.nameOf(frame)}`,
			...(description ? [element("span", "about", ` \u2014 ${description}`)] : []),
		);
	}

	/** @param {MouseEvent} event */
	frameAt({ offsetX, offsetY }) {
		const boxes = this.levels[Math.floor((offsetY + this.scrolled) / FRAME_HEIGHT)] ?? [];
		return boxes.find((box) => offsetX >= box.x && offsetX < box.x + box.pixels)?.frame;
	}

	/** @param {Frame} [frame] */
	enter(frame) {
		if (!frame) return;
		const path = this.frames.pathOf(frame);
		this.cursor = frame;
		this.store.go({ [this.frames.isInverse ? "inverse" : "flame"]: path, function: frame.row });
	}

	revealCursor() {
		const { scroller } = this;
		const y = this.cursor.level * FRAME_HEIGHT;
		const spare = Math.max(scroller.clientHeight - FRAME_HEIGHT, 0);
		const margin = Math.min(CURSOR_MARGIN * FRAME_HEIGHT, spare / 2);
		scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, y + margin - spare), y - margin);
	}

	/** The frames that are drawn on its level, or on one further down. @param {Frame} frame */
	neighboursOf(frame, below = 0) {
		return (this.levels[frame.level + below] ?? []).map((box) => box.frame);
	}

	/** The frame so many levels above the cursor, or below it by way of the widest. @param {number} levels */
	frameFromCursor(levels) {
		let frame = this.cursor;
		for (let step = 0; step > levels && frame.parent; step--) frame = frame.parent;
		for (let step = 0; step < levels; step++) {
			const children = this.neighboursOf(frame, 1).filter((each) => each.parent === frame);
			if (!children.length) break;
			frame = children.reduce((widest, each) => (each.width > widest.width ? each : widest));
		}
		return frame;
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const frames = this.neighboursOf(this.cursor);
		const page = Math.floor(this.scroller.clientHeight / FRAME_HEIGHT);
		const move = (/** @type {Frame} */ frame = this.cursor) => {
			this.cursor = frame;
			this.revealCursor();
			this.paint();
			this.describe(frame);
		};
		/** @type {Record<string, () => void>} */
		const actions = {
			ArrowUp: () => move(this.frameFromCursor(-1)),
			ArrowDown: () => move(this.frameFromCursor(1)),
			PageUp: () => move(this.frameFromCursor(-page)),
			PageDown: () => move(this.frameFromCursor(page)),
			Home: () => move(this.frames.root),
			End: () => move(this.frameFromCursor(Infinity)),
			ArrowLeft: () => move(frames[frames.indexOf(this.cursor) - 1]),
			ArrowRight: () => move(frames[frames.indexOf(this.cursor) + 1]),
			Enter: () => this.enter(this.cursor),
			Escape: () => {
				move(this.frames.root);
				this.enter(this.frames.root);
			},
		};
		actOnKey(event, actions);
	}
}
