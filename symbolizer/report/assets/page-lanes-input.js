// What the pointer and the keys do on the lanes, and the status line that follows them.

/** A press that moves less than this many pixels is a click. */
const DRAG_PIXELS = 5;
/** The arrow keys pass over waits that are narrower than this, unless there are no others. */
const KEY_PIXELS = 2;

class LaneInput {
	/** @param {Lanes} view */
	constructor(view) {
		this.view = view;
		/** Where the pointer went down. @type {?{x: number, lane: ?Lane, onTrack: boolean}} */
		this.press = null;
		const area = byId("lanes");
		area.addEventListener("pointerdown", (event) => this.onPress(event));
		area.addEventListener("pointermove", (event) => this.onMove(event));
		area.addEventListener("pointerup", (event) => this.onRelease(event));
		area.addEventListener("lostpointercapture", () => this.endDrag());
		area.addEventListener("pointerleave", () => this.describeCursor());
		area.addEventListener("keydown", (event) => event.target === area && this.onKey(event));
		area.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
		byId("zoom-in").addEventListener("click", () => this.zoom(0.5));
		byId("zoom-out").addEventListener("click", () => this.zoom(2));
		byId("zoom-all").addEventListener("click", () => view.choose({ window: null }));
		byId("pan-left").addEventListener("click", () => this.pan(-0.5));
		byId("pan-right").addEventListener("click", () => this.pan(0.5));
	}

	/** The time that one pixel stands for. */
	get pixel() {
		const [from, to] = this.view.window;
		return (to - from) / Math.max(byId("axis").clientWidth, 1);
	}

	/** @param {number} x In the viewport. */
	timeAt(x) {
		const { left, width } = byId("axis").getBoundingClientRect();
		return this.view.window[0] + Math.min(Math.max(x - left, 0), width) * this.pixel;
	}

	/** @param {Event} event @returns {?Lane} */
	laneAt({ target }) {
		const row = /** @type {Element} */ (target).closest("tr");
		return this.view.waits.lanes[Number(row?.dataset.lane)] ?? null;
	}

	/** The wait that takes up most of the pixels around `x`. @param {Lane} lane @param {number} x */
	waitAt(lane, x) {
		const [from, to] = [this.timeAt(x - 1), this.timeAt(x + 1)];
		const overlap = (/** @type {Wait} */ wait) => Math.min(wait.to, to) - Math.max(wait.from, from);
		return this.view.waits.waitsIn(lane, [from, to]).sort((a, b) => overlap(b) - overlap(a))[0];
	}

	/** It keeps one moment in place: by default the chosen wait's, if that is in view. @param {number} factor */
	zoom(factor, fixed = NaN, gesture = "") {
		const { view } = this;
		const [from, to] = view.window;
		const wait = view.chosenWait;
		const moments = [fixed, wait ? (wait.from + wait.to) / 2 : NaN, (from + to) / 2];
		const at = moments.find((time) => time >= from && time <= to);
		view.choose(
			{ window: view.waits.fit(at - (at - from) * factor, at + (to - at) * factor) },
			gesture,
		);
	}

	/** @param {number} share Of the window. */
	pan(share, gesture = "") {
		const [from, to] = this.view.window;
		const step = (to - from) * share;
		this.view.choose({ window: this.view.waits.fit(from + step, to + step) }, gesture);
	}

	close() {
		this.view.show({ subject: null });
	}

	/** @param {WheelEvent} event */
	onWheel(event) {
		if (!event.ctrlKey) return;
		event.preventDefault();
		this.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.timeAt(event.clientX), "wheel");
	}

	/** @param {PointerEvent} event */
	onPress(event) {
		const lane = this.laneAt(event);
		const onTrack = event.target instanceof HTMLCanvasElement;
		if (event.button || (!lane && !onTrack)) return;
		this.press = { x: event.clientX, lane, onTrack };
		byId("lanes").setPointerCapture(event.pointerId);
	}

	/** The times that a drag covers, or null if this is none. @param {PointerEvent} event */
	dragged({ clientX }) {
		const { press } = this;
		if (!press?.onTrack || Math.abs(clientX - press.x) < DRAG_PIXELS) return null;
		return [press.x, clientX].map((x) => this.timeAt(x)).sort((a, b) => a - b);
	}

	/** @param {PointerEvent} event */
	onMove(event) {
		const range = this.dragged(event);
		const lane = this.laneAt(event);
		const band = byId("band");
		band.hidden = !range;
		if (range) {
			const { top, height } = byId("lanes").getBoundingClientRect();
			const { left } = byId("axis").getBoundingClientRect();
			Object.assign(band.style, {
				top: `${top}px`,
				height: `${height}px`,
				left: `${left + (range[0] - this.view.window[0]) / this.pixel}px`,
				width: `${(range[1] - range[0]) / this.pixel}px`,
			});
			this.say(`Zoom in on ${durationText(range[1] - range[0])}`);
		} else if (lane && event.target instanceof HTMLCanvasElement) {
			const wait = this.waitAt(lane, event.clientX);
			event.target.style.cursor = wait ? "pointer" : "";
			this.describePoint(lane, wait, event.clientX);
		} else if (lane) {
			this.describeLane(lane);
		}
	}

	/** @param {PointerEvent} event */
	onRelease(event) {
		const { view, press } = this;
		const range = this.dragged(event);
		if (range) {
			view.choose({ window: view.waits.fit(range[0], range[1]) });
		} else if (press?.lane) {
			const wait = press.onTrack && this.waitAt(press.lane, press.x);
			const lane = press.lane.index;
			view.choose({ lane, subject: wait ? { wait: wait.index } : { lane } });
		}
		this.endDrag();
	}

	endDrag() {
		this.press = null;
		byId("band").hidden = true;
	}

	/** @param {number} step */
	moveCursor(step) {
		const { rows, choice } = this.view;
		const at = rows.findIndex(({ lane }) => lane.index === choice.lane);
		const row = rows[Math.min(Math.max(at + step, 0), rows.length - 1)];
		if (row) this.view.choose({ lane: row.lane.index }, "lane keys");
	}

	/** In another lane than the chosen wait's, it starts from what was under way then. @param {number} step */
	moveWait(step) {
		const { view } = this;
		const lane = view.waits.lanes[view.choice.lane] ?? view.rows[0]?.lane;
		const chosen = view.chosenWait;
		const [from, to] = chosen ? [chosen.from, chosen.to] : view.window;
		const ahead = (lane?.waits ?? []).filter(
			(wait) => wait !== chosen && (step > 0 ? wait.to > from : wait.from < to),
		);
		if (step < 0) ahead.reverse();
		const least = KEY_PIXELS * this.pixel;
		const next = ahead.find((wait) => wait.to - wait.from >= least) ?? ahead[0];
		if (next) view.reveal(next, "wait keys");
	}

	enter() {
		const { view } = this;
		const { lane } = view.choice;
		if (lane < 0) return;
		view.choose(view.chosenWait?.lane === lane ? {} : { subject: { lane } });
		byId("wait-details").focus();
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const { view } = this;
		const sideways = (/** @type {number} */ step) =>
			event.shiftKey ? this.pan(step / 4, "pan keys") : this.moveWait(step);
		const toHolder = () => {
			const [lane] = view.chosenWait ? view.details.holderLanes(view.chosenWait) : [];
			if (lane !== undefined) view.choose({ lane });
		};
		/** @type {Record<string, () => void>} */
		const actions = {
			ArrowUp: () => this.moveCursor(-1),
			ArrowDown: () => this.moveCursor(1),
			ArrowLeft: () => sideways(-1),
			ArrowRight: () => sideways(1),
			Enter: () => this.enter(),
			Escape: () => (view.choice.subject ? this.close() : view.choose({ window: null })),
			"+": () => this.zoom(0.5),
			"=": () => this.zoom(0.5),
			"-": () => this.zoom(2),
			0: () => view.choose({ window: null }),
			h: toHolder,
			H: toHolder,
		};
		actOnKey(event, actions);
	}

	/** @param {string} text */
	say(text) {
		byId("lane-status").textContent = visible(text);
	}

	/** @param {Lane} lane @param {?Wait} wait @param {number} x */
	describePoint(lane, wait, x) {
		const { view, pixel } = this;
		const time = this.timeAt(x);
		if (wait && wait.to - wait.from >= pixel) return this.say(view.details.summaryOf(wait));
		const shares = [...view.waits.columns(lane, [time - pixel / 2, time + pixel / 2], 1)]
			.map((share, state) => ({ percent: Math.round(100 * share), name: STATE_NAMES[state] }))
			.filter(({ percent }) => percent)
			.map(({ percent, name }) => (percent < 100 ? `${percent}% ${name}` : name));
		this.say(`${laneTitle(lane)} around ${momentText(time, pixel)}: ${shares.join(", ")}`);
	}

	/** @param {Lane} lane */
	describeLane(lane) {
		const { view } = this;
		const parts = view.waits
			.totals(lane, view.choice.window)
			.flatMap((time, state) =>
				time >= 0.5 && state !== State.ABSENT
					? [`${laneDuration(lane, time)} ${STATE_NAMES[state]}`]
					: [],
			);
		this.say(`${laneTitle(lane)}: ${parts.join(", ") || STATE_NAMES[State.ABSENT]}`);
	}

	describeCursor() {
		const { view } = this;
		const lane = view.waits.lanes[view.choice.lane];
		const wait = view.chosenWait;
		if (wait && wait.lane === lane?.index) this.say(view.details.summaryOf(wait));
		else if (lane) this.describeLane(lane);
		else this.say("Click a wait for its stack, or drag to zoom.");
	}
}
