// Paints a lane, the axis above the lanes, and the legend's swatches.

const LANE_HEIGHT = 20;
const AXIS_HEIGHT = 22;
/** From the bottom of a lane up. */
const STACKING = [
	State.RUNNING,
	State.RUNNABLE,
	State.ON_LOCK,
	State.BLOCKED,
	State.FILTERED,
	State.UNACCOUNTED,
];

/** Its blocked part, or all of it if it was preempted. @param {Wait} wait */
function mainPart({ from, woken, to, state }) {
	return woken > from ? { state, to: woken } : { state: State.RUNNABLE, to };
}

/** It reads the theme once, so it serves for one drawing. */
class LanePainter {
	/** @param {LaneModel} model @param {number[]} window */
	constructor(model, window) {
		this.model = model;
		this.window = window;
		this.page = themeColour("--page");
		this.text = themeColour("--text");
		this.quiet = themeColour("--quiet");
		this.fills = [
			...["--running", "--runnable", "--on-lock", "--blocked"].map(themeColour),
			this.pattern((tile) => tile.fillRect(2, 2, 2, 2)),
			this.page,
			this.pattern((tile) => {
				for (let at = 0; at < 6; at++) tile.fillRect(at, 5 - at, 1, 1);
			}),
		];
	}

	/** @param {(tile: CanvasRenderingContext2D) => void} draw */
	pattern(draw) {
		const canvas = document.createElement("canvas");
		canvas.width = canvas.height = 6;
		const tile = canvas.getContext("2d");
		tile.fillStyle = this.quiet;
		draw(tile);
		return tile.createPattern(canvas, "repeat");
	}

	/** Where two moments are, kept near the canvas. @param {number} from @param {number} to @param {number} width */
	span(from, to, width) {
		const [first, last] = this.window;
		return [from, to].map((time) =>
			Math.min(Math.max(((time - first) * width) / (last - first), -4), width + 4),
		);
	}

	/** @param {HTMLCanvasElement} canvas @param {number} state */
	swatch(canvas, state) {
		const context = prepareCanvas(canvas, 12);
		context.fillStyle = this.fills[state];
		context.fillRect(0, 0, canvas.clientWidth, 12);
	}

	/** @param {HTMLCanvasElement} canvas */
	axis(canvas) {
		const context = prepareCanvas(canvas, AXIS_HEIGHT);
		const box = { left: 0, width: canvas.clientWidth, top: 2, height: AXIS_HEIGHT - 2 };
		context.fillStyle = this.quiet;
		drawTimeAxis(context, this.window, box);
	}

	/** Each column of pixels is divided as its time was. @param {CanvasRenderingContext2D} context @param {Lane} lane @param {number} width */
	columns(context, lane, width) {
		const figures = this.model.columns(lane, this.window, width);
		const isLike = (/** @type {number} */ a, /** @type {number} */ b) =>
			STACKING.every(
				(state) => Math.abs(figures[a * STATES + state] - figures[b * STATES + state]) < 0.002,
			);
		for (let left = 0, right = 1; left < width; left = right++) {
			while (right < width && isLike(left, right)) right++;
			let y = LANE_HEIGHT;
			for (const state of STACKING) {
				const height = figures[left * STATES + state] * LANE_HEIGHT;
				y -= height;
				context.fillStyle = this.fills[state];
				if (height) context.fillRect(left, y, right - left, height);
			}
		}
	}

	/** Sets a wide wait off from its neighbours, and names it. @param {CanvasRenderingContext2D} context @param {Wait} wait @param {number} width @param {(wait: Wait) => string} labelOf */
	label(context, wait, width, labelOf) {
		const { state, to } = mainPart(wait);
		const [left, right] = this.span(wait.from, to, width);
		if (right - left < 8) return;
		context.fillStyle = this.page;
		context.fillRect(Math.round(left), 0, 1, LANE_HEIGHT * 0.3);
		const x = Math.max(left, 0) + 4;
		const room = Math.floor((Math.min(right, width) - x - 2) / context.measureText("m").width);
		if (room < 4) return;
		context.fillStyle =
			{ [State.ON_LOCK]: this.page, [State.RUNNABLE]: "black" }[state] ?? this.text;
		context.fillText(fitted(visible(labelOf(wait)), room), x, LANE_HEIGHT / 2 + 1);
	}

	/**
	 * @param {HTMLCanvasElement} canvas @param {Lane} lane
	 * @param {{labelOf: (wait: Wait) => string, isMarked: ?(wait: Wait) => boolean, chosen: ?Wait}} look
	 *   With `isMarked`, all but the marked waits are faint.
	 */
	lane(canvas, lane, { labelOf, isMarked, chosen }) {
		const context = prepareCanvas(canvas, LANE_HEIGHT);
		const width = canvas.clientWidth;
		const waits = this.model.waitsIn(lane, this.window);
		context.font = FRAME_FONT;
		context.globalAlpha = isMarked ? 0.3 : 1;
		this.columns(context, lane, width);
		context.globalAlpha = 1;
		for (const wait of isMarked ? waits.filter(isMarked) : []) {
			const { state, to } = mainPart(wait);
			const [left, right] = this.span(wait.from, to, width);
			context.fillStyle = this.fills[state];
			context.fillRect(left, 0, Math.max(right - left, 1), LANE_HEIGHT);
			context.fillStyle = this.text;
			context.fillRect(left, LANE_HEIGHT - 2, Math.max(right - left, 1), 2);
		}
		for (const wait of waits)
			if (!isMarked || isMarked(wait)) this.label(context, wait, width, labelOf);
		if (!chosen) return;
		const [left, right] = this.span(chosen.from, chosen.to, width);
		context.strokeStyle = context.fillStyle = this.text;
		context.lineWidth = 2;
		if (chosen.lane === lane.index)
			context.strokeRect(left - 1, 1, right - left + 2, LANE_HEIGHT - 2);
		else for (const x of [left, right]) context.fillRect(Math.round(x), 0, 1, LANE_HEIGHT);
	}
}
