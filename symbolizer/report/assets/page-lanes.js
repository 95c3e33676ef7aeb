// The lanes: which are listed, their totals, and the legend and notes around them.

/** So few idle threads hide nothing, and are simply listed last. */
const FEW_IDLE = 8;
const TOTAL_STATES = [State.RUNNING, State.RUNNABLE, State.ON_LOCK, State.BLOCKED];

/** @param {Lane} lane */
function laneTitle({ name, tid }) {
	return name ? `${name} (${tid})` : `thread ${tid}`;
}

/** @param {Lane} lane @param {number} time */
function laneDuration(lane, time) {
	return (lane.is_estimated ? "~" : "") + durationText(time);
}

/** @param {Lane} lane @param {?Search} search */
function isLaneNamed({ name, other_names: others, tid }, search) {
	return Boolean(search) && [name, ...others, String(tid)].some((each) => search.matches(each));
}

class Lanes {
	/** @param {Context} context @param {LaneModel} waits */
	constructor({ model, store }, waits) {
		this.model = model;
		this.store = store;
		this.waits = waits;
		this.isEstimated = this.waits.lanes.some((lane) => lane.is_estimated);
		/** What goes before a sum over many waits. */
		this.about = this.isEstimated || model.data.waits.is_thinned ? "~" : "";
		this.details = new WaitDetails(this);
		this.input = new LaneInput(this);
		/** Those that are listed, from the top. @type {{lane: Lane, canvas: HTMLCanvasElement}[]} */
		this.rows = [];
		this.hasNewSubject = changeDetector();
		this.hasNewCursor = changeDetector();
		/** @type {(lane: Lane, canvas: HTMLCanvasElement) => void} */
		this.paintLane = () => {};
		this.idleBox = inputById("shows-idle");
		this.idleBox.addEventListener("change", () => this.choose({ idle: this.idleBox.checked }));
		for (const order of Object.keys(LANE_ORDERS))
			byId(`order-${order}`).addEventListener("click", () => this.choose({ order }));
		byId("lanes").addEventListener("scroll", () => this.paint());
		this.swatches = this.makeLegend();
		this.writeNotes();
		drawDeadlockBanner(this);
		drawLocks(this);
	}

	get choice() {
		return this.store.state;
	}

	get window() {
		return this.choice.window ?? this.waits.whole;
	}

	/** @returns {?Wait} */
	get chosenWait() {
		return this.waits.waits[this.choice.subject?.wait] ?? null;
	}

	/**
	 * The other views follow a zoom, as nearly as their slots allow.
	 * @param {Partial<ViewState>} change @param {string} gesture As for Store's glide(), or empty.
	 */
	choose(change, gesture = "") {
		const whole =
			"window" in change ? { ...change, range: this.model.slotsOf(change.window) } : change;
		if (gesture) this.store.glide(gesture, whole);
		else this.store.go(whole);
	}

	/** Also goes to the lanes, from any tab. @param {Partial<ViewState>} change */
	show(change, gesture = "") {
		this.choose({ ...change, tab: "lanes" }, gesture);
		byId("lanes").focus();
	}

	/** Chooses a wait, and brings it into view at a size that can be seen. @param {Wait} wait */
	reveal(wait, gesture = "") {
		const [from, to] = this.window;
		const length = wait.to - wait.from;
		const span = length * 200 < to - from ? length * 20 : to - from;
		const middle = (wait.from + wait.to) / 2;
		const isInView = span === to - from && wait.to > from && wait.from < to;
		const zoom = isInView ? {} : { window: this.waits.fit(middle - span / 2, middle + span / 2) };
		this.show({ lane: wait.lane, subject: { wait: wait.index }, ...zoom }, gesture);
	}

	/** Makes the waits for a lock stand out. @param {number} lock */
	showLock(lock) {
		this.show({ subject: { lock } });
	}

	/** @param {number} row */
	showFunction(row) {
		this.store.go({ tab: "flame", function: row });
		byId("details").focus();
	}

	/** Of all lanes, whether or not they are kept singly. */
	get waitCount() {
		return Math.round(this.waits.lanes.reduce((sum, lane) => sum + lane.count, 0));
	}

	/** For the page's heading. */
	describe() {
		const { lanes, whole } = this.waits;
		const about = this.isEstimated ? "about " : "";
		const threads = countText(lanes.length, "threads");
		return `${about}${countText(this.waitCount, "waits")} of ${threads} in ${durationText(whole[1] - whole[0])}`;
	}

	makeLegend() {
		const { lanes, whole } = this.waits;
		const occurs = (/** @type {number} */ state) =>
			state <= State.BLOCKED ||
			lanes.some((lane) => lane.totals[state]) ||
			(state === State.ABSENT &&
				lanes.some((lane) => lane.from_us > whole[0] || lane.to_us < whole[1]));
		return [...STATE_NAMES.keys()].filter(occurs).map((state) => {
			const canvas = /** @type {HTMLCanvasElement} */ (element("canvas", "swatch"));
			byId("lane-legend").append(element("span", "", canvas, STATE_NAMES[state]));
			return { state, canvas };
		});
	}

	writeNotes() {
		const { data, lanes, waits } = this.waits;
		const count = this.waitCount;
		const { isEstimated } = this;
		const notes = [
			!isEstimated &&
				count > waits.length &&
				`Of ${countText(count, "waits")}, this page has ${numberText(waits.length)} singly: each ` +
					"thread's longest of each kind. The rest are summed per time slot, and drawn as " +
					"shares of a lane's height.",
			data.is_thinned &&
				"Threads switched so often that only some waits were recorded singly. The others " +
					"were summed on the board, and are divided between locks and other causes by estimate.",
			data.omitted_lanes &&
				`There is no lane for ${numberText(data.omitted_lanes)} of the least busy threads. ` +
					"Choose threads with --process or --thread.",
			waits.some((wait) => wait.marks & WaitMark.NO_WAKE_UP) &&
				"Where the time of a wake-up was not recorded, blocked time includes the wait for a CPU " +
					"that followed.",
			lanes.some((lane) => lane.totals[State.FILTERED]) &&
				"The filters apply to waits. Running time is shown in full.",
			this.model.data.is_difference && "The lanes show the new profile, without the base.",
			"On locks and Other together are the time that --waits calls blocked.",
			"Runnable is waiting for a CPU. A column of pixels is divided as its time was. Drag to " +
				"zoom, and click a wait or a name. Keys: arrows choose a lane and a wait, Enter goes to " +
				"the details, H to the holder, + and - zoom, Shift and an arrow pans, 0 shows all, and " +
				"Escape closes the details.",
		];
		byId("lane-notes").append(...notes.filter(Boolean).map((text) => element("p", "note", text)));
		byId("lanes-estimated").hidden = !isEstimated;
	}

	/** @param {?Search} search @returns {?(wait: Wait) => boolean} */
	marker(search) {
		const lock = this.choice.subject?.lock;
		if (lock !== undefined) return (wait) => wait.lock === lock;
		if (!search) return null;
		const stacks = this.waits.markStacks(search);
		return (wait) => stacks[wait.stack] || search.matches(this.details.labelOf(wait));
	}

	/** The lanes that the menus and the search leave. @param {?Search} search */
	find(search) {
		const { threads, processes } = this.model.choice;
		const { groups } = this.waits.data;
		const pids = new Set([...(processes ?? [])].map((each) => this.model.data.processes[each].pid));
		const isMarked = this.marker(search);
		return this.waits.lanes.filter(
			(lane) =>
				(!threads || lane.threads.some((thread) => threads.has(thread))) &&
				(!processes || pids.has(groups[lane.group].pid)) &&
				(!search || isLaneNamed(lane, search) || lane.waits.some(isMarked)),
		);
	}

	/** Sorts and cuts the list, and then brings the lanes of each process together. @param {Lane[]} lanes */
	arrange(lanes) {
		const { order, window, lanes: limit, lane: cursor } = this.choice;
		const sizeOf = (/** @type {Lane} */ lane) =>
			order === "thread" ? 0 : LANE_ORDERS[order](this.waits.totals(lane, window));
		const ranked = (/** @type {Lane[]} */ list) =>
			list
				.map((lane) => ({ lane, size: sizeOf(lane) }))
				.sort((a, b) => b.size - a.size || a.lane.index - b.lane.index)
				.map(({ lane }) => lane);
		// Whatever hides them, the reader must see the thread in question and its holder.
		const wait = this.chosenWait;
		const needed = [cursor, wait?.lane, ...(wait ? this.details.holderLanes(wait) : [])]
			.map((index) => this.waits.lanes[index])
			.filter(Boolean);
		/** @type {Map<number, Lane[]>} */
		const groups = new Map();
		for (const lane of ranked([...new Set([...ranked(lanes).slice(0, limit), ...needed])])) {
			if (!groups.has(lane.group)) groups.set(lane.group, []);
			groups.get(lane.group).push(lane);
		}
		return groups;
	}

	/** @param {Lane} lane @param {boolean} isHolder */
	rowOf(lane, isHolder) {
		const canvas = /** @type {HTMLCanvasElement} */ (element("canvas", "lane"));
		const totals = this.waits.totals(lane, this.choice.window);
		const name = element("td", "name", lane.name, element("span", "note", ` ${lane.tid}`));
		const row = element(
			"tr",
			[lane.index === this.choice.lane ? "cursor" : "", isHolder ? "holder" : ""].join(" "),
			name,
			element("td", "", canvas),
			...TOTAL_STATES.map((state) =>
				element("td", "number", totals[state] >= 0.5 ? laneDuration(lane, totals[state]) : ""),
			),
		);
		name.title = visible(laneTitle(lane));
		row.dataset.lane = String(lane.index);
		canvas.width = 0;
		this.rows.push({ lane, canvas });
		return row;
	}

	/** @param {Lane[]} lanes */
	list(lanes) {
		const { groups } = this.waits.data;
		const [holder] = this.chosenWait ? this.details.holderLanes(this.chosenWait) : [];
		const isJoin = this.waits.data.locks[this.chosenWait?.lock]?.is_join;
		const body = byId("lane-rows");
		this.rows = [];
		body.replaceChildren();
		for (const [group, members] of this.arrange(lanes)) {
			const { name, pid, file } = groups[group];
			const heading = wideCell("", `${name} (pid ${pid})${file ? ` in ${file}` : ""}`, 6);
			if (groups.length > 1) body.append(element("tr", "process", heading));
			for (const lane of members) body.append(this.rowOf(lane, !isJoin && lane.index === holder));
		}
	}

	/** @param {number} idle How many are hidden. @param {number} others How many are not. */
	offerRest(idle, others) {
		const { lanes: limit } = this.choice;
		const offer = (/** @type {string} */ text, /** @type {Partial<ViewState>} */ change) =>
			button("", text, () => this.show(change));
		const more = byId("more-lanes");
		more.replaceChildren();
		if (!this.rows.length && !idle) more.append(element("p", "note", "No thread is left to show."));
		if (others > limit)
			more.append(offer(`Show more of the other ${others - limit}`, { lanes: 2 * limit }));
		if (idle) more.append(offer(`Show ${countText(idle, "idle threads")}`, { idle: true }));
	}

	/** Only the lanes near the screen have any pixels. */
	paint() {
		const { top, bottom } = byId("lanes").getBoundingClientRect();
		const near = this.rows.map(({ canvas }) => {
			const box = canvas.getBoundingClientRect();
			return box.bottom > top - 200 && box.top < bottom + 200;
		});
		this.rows.forEach(({ lane, canvas }, at) => {
			if (!near[at]) canvas.width = 0;
			else if (!canvas.width) this.paintLane(lane, canvas);
		});
	}

	drawControls() {
		const { window, order, idle } = this.choice;
		const [from, to] = this.window;
		const moment = (/** @type {number} */ time) => momentText(time, (to - from) / 100);
		byId("window").textContent = `${moment(from)} to ${moment(to)} (${durationText(to - from)})`;
		for (const id of ["zoom-out", "zoom-all", "pan-left", "pan-right"])
			byId(id).setAttribute("aria-disabled", String(!window));
		for (const each of Object.keys(LANE_ORDERS)) {
			const sort = each === order && each !== "thread" ? "descending" : "none";
			byId(`order-${each}`).parentElement.setAttribute("aria-sort", sort);
		}
		this.idleBox.checked = idle;
	}

	/** @param {?Search} search */
	draw(search) {
		const { choice } = this;
		const isMarked = this.marker(search);
		const lanes = this.find(search);
		const idle = lanes.filter((lane) => lane.is_idle).length;
		const canFold = !search && idle > FEW_IDLE && idle < lanes.length;
		const folds = canFold && !choice.idle;
		byId("shows-idle").parentElement.hidden = !canFold;
		this.drawControls();
		this.list(lanes.filter((lane) => !folds || !lane.is_idle));
		this.offerRest(folds ? idle : 0, lanes.length - (folds ? idle : 0));
		if (this.hasNewSubject(choice.subject)) this.details.draw(choice.subject);
		if (this.hasNewCursor(choice.lane, choice.subject))
			byId("lane-rows").querySelector(".cursor")?.scrollIntoView({ block: "nearest" });

		const painter = new LanePainter(this.waits, this.window);
		const labelOf = (/** @type {Wait} */ wait) => this.details.labelOf(wait);
		this.paintLane = (lane, canvas) =>
			painter.lane(canvas, lane, {
				labelOf,
				isMarked: isLaneNamed(lane, search) ? null : isMarked,
				chosen: this.chosenWait,
			});
		painter.axis(/** @type {HTMLCanvasElement} */ (byId("axis")));
		for (const { canvas, state } of this.swatches) painter.swatch(canvas, state);
		this.paint();
		this.input.describeCursor();
	}
}
