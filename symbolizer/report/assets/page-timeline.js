// Cost over time, or memory from dump to dump, and the choice of a part of it.

/** The chart's height follows the window's, between these. One of dumps is half as high again. */
const [LOWEST_CHART, HIGHEST_CHART] = [56, 88];
/** The room above the bars for the caption, and below them for the axis. */
const [CHART_TOP, CHART_AXIS] = [20, 16];
/** The share of the width at each end of a chart of dumps, which leaves room for their marks. */
const DUMP_MARGIN = 0.01;

class Timeline {
	/** @param {Context} context @param {?LaneModel} waits */
	constructor({ model, amounts, store }, waits) {
		this.model = model;
		this.amounts = amounts;
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("chart"));
		this.from = inputById("from");
		this.to = inputById("to");
		this.from.max = this.to.max = String(model.slots - 1);
		// Dumps are placed by time, if all are from one run and have times.
		const { dumps } = model.data;
		const timed =
			dumps.length > 1 &&
			dumps.every((dump, at) => !dump.run && (!at || dump.time_us > dumps[at - 1].time_us));
		/** The times of the first and the last. */
		this.dumpTimes = timed ? [dumps[0].time_us, dumps[dumps.length - 1].time_us] : null;
		const [start, end] = this.dumpTimes ?? [];
		this.centres = Array.from({ length: model.slots }, (_, slot) =>
			timed
				? DUMP_MARGIN + ((1 - 2 * DUMP_MARGIN) * (dumps[slot].time_us - start)) / (end - start)
				: (slot + 0.5) / model.slots,
		);

		// The lanes zoom in on the range too.
		const choose = (/** @type {string} */ gesture, /** @type {number[]} */ range) => {
			const { slot_us: length } = model.data;
			const window = waits?.fit(range[0] * length, (range[1] + 1) * length) ?? null;
			store.glide(gesture, { range, window });
		};
		let anchor = -1;
		const drag = (/** @type {PointerEvent} */ event) => {
			const slot = this.slotAt(event.offsetX / this.canvas.clientWidth);
			anchor = anchor < 0 ? slot : anchor;
			choose("chart", [Math.min(anchor, slot), Math.max(anchor, slot)]);
		};
		this.canvas.addEventListener("pointerdown", (event) => {
			this.canvas.setPointerCapture(event.pointerId);
			drag(event);
		});
		this.canvas.addEventListener("pointermove", (event) => {
			if (anchor >= 0) drag(event);
			this.canvas.title = this.describeSlot(this.slotAt(event.offsetX / this.canvas.clientWidth));
		});
		this.canvas.addEventListener("lostpointercapture", () => (anchor = -1));
		this.from.addEventListener("input", () =>
			choose("from", [+this.from.value, Math.max(+this.from.value, +this.to.value)]),
		);
		this.to.addEventListener("input", () =>
			choose("to", [Math.min(+this.from.value, +this.to.value), +this.to.value]),
		);
		byId("reset").addEventListener("click", () => store.go({ range: null, window: null }));
	}

	/** @param {number} share */
	slotAt(share) {
		const distances = this.centres.map((centre) => Math.abs(centre - share));
		return distances.indexOf(Math.min(...distances));
	}

	/** @param {number} slot */
	nameOf(slot) {
		const dump = this.model.data.dumps[slot];
		const name = visible(fileName(dump.path));
		return dump.time_us ? `${name} (${(dump.time_us / 1e6).toFixed(1)} s)` : name;
	}

	/** @param {number} first @param {number} last */
	describeTimes(first, last) {
		const { slot_us: length } = this.model.data;
		const moment = (/** @type {number} */ slot) => momentText(slot * length, Math.min(length, 1e4));
		return `${moment(first)} to ${moment(last + 1)}`;
	}

	/** @param {number} slot */
	describeSlot(slot) {
		const { model, amounts } = this;
		const when = model.data.dumps.length ? this.nameOf(slot) : this.describeTimes(slot, slot);
		return `${when}: ${amounts.withUnit(model.bySlot[slot])}`;
	}

	/** @param {number} first @param {number} last */
	describe(first, last) {
		const { data, choice, isGrowth } = this.model;
		if (!data.dumps.length)
			return this.describeTimes(first, last) + (choice.range ? "" : " (drag to choose)");
		if (!choice.range) return "The last dump. Click another, or drag for the growth between two.";
		return isGrowth
			? `Growth from ${this.nameOf(first)} to ${this.nameOf(last)}${data.is_difference ? ", without the base" : ""}`
			: this.nameOf(last);
	}

	/** @param {CanvasRenderingContext2D} context @param {number} peak @param {(slot: number) => number[]} pointOf */
	drawDumps(context, peak, pointOf) {
		const { model, amounts } = this;
		const { dumps, types } = model.data;
		context.strokeStyle = context.fillStyle;
		context.lineWidth = 2;
		context.beginPath();
		dumps.forEach((dump, slot) => {
			const [x, y] = pointOf(slot);
			if (slot === dump.run) context.moveTo(x, y);
			else context.lineTo(x, y);
			context.fillRect(x - 3, y - 3, 6, 6);
		});
		context.stroke();
		const [x, y] = pointOf(peak);
		context.strokeStyle = themeColour("--text");
		context.beginPath();
		context.arc(x, y, 7, 0, 2 * Math.PI);
		context.stroke();
		const between = Math.max(...dumps.map((dump) => dump.peak_bytes));
		const isHigher =
			types[model.choice.type].name === "inuse_space" && between > model.bySlot[peak];
		return `Peak: ${amounts.withUnit(model.bySlot[peak])} in ${this.nameOf(peak)}${isHigher ? `; ${amounts.plain(between)} between dumps` : ""}`;
	}

	/** Returns its caption. @param {CanvasRenderingContext2D} context @param {number} floor @param {(slot: number) => number[]} pointOf */
	drawBars(context, floor, pointOf) {
		const { model, amounts } = this;
		const [first, last] = model.choice.range ?? [0, model.slots - 1];
		const step = this.canvas.clientWidth / model.slots;
		const width = Math.max(step - 1, 1);
		const [userColour, kernelColour] = [context.fillStyle, themeColour("--kernel")];
		for (let slot = 0; slot < model.slots; slot++) {
			const [x, y] = pointOf(slot);
			const share = model.kernelName ? model.kernelBySlot[slot] / (model.bySlot[slot] || 1) : 0;
			const border = floor - share * (floor - y);
			context.globalAlpha = slot >= first && slot <= last ? 1 : 0.3;
			context.fillStyle = userColour;
			context.fillRect(x - step / 2, y, width, border - y);
			context.fillStyle = kernelColour;
			context.fillRect(x - step / 2, border, width, floor - border);
		}
		const most = amounts.withUnit(Math.max(...model.bySlot));
		return [
			`Up to ${most} in each step of ${durationText(model.data.slot_us)}.`,
			...(model.kernelName ? [`Green is in ${model.kernelName}.`] : []),
			...(model.data.is_difference ? ["The bars leave out the base."] : []),
		].join(" ");
	}

	/** Dumps that have no times are numbered. Returns the labels. @param {CanvasRenderingContext2D} context @param {number} top */
	drawAxis(context, top) {
		const { data, slots } = this.model;
		const pixels = this.canvas.clientWidth;
		const left = data.dumps.length ? DUMP_MARGIN * pixels : 0;
		const times = data.dumps.length ? this.dumpTimes : [0, slots * data.slot_us];
		context.fillRect(0, top, pixels, 1);
		if (times)
			return drawTimeAxis(context, times, {
				left,
				width: pixels - 2 * left,
				top,
				height: CHART_AXIS,
			});
		const every = Math.ceil((TICK_SPACING * slots) / pixels);
		return this.centres.flatMap((centre, slot) => {
			if (slot % every) return [];
			const label = `dump ${slot + 1}`;
			context.fillRect(Math.floor(centre * pixels), top, 1, CHART_AXIS);
			context.fillText(label, centre * pixels + 4, top + CHART_AXIS / 2);
			return [label];
		});
	}

	draw() {
		const { model } = this;
		const hasDumps = model.data.dumps.length > 0;
		const usual = Math.min(Math.max(window.innerHeight / 10, LOWEST_CHART), HIGHEST_CHART);
		const height = Math.round(hasDumps ? 1.5 * usual : usual);
		const context = prepareCanvas(this.canvas, height);
		const pixels = this.canvas.clientWidth;
		const most = Math.max(...model.bySlot);
		const [first, last] = model.choice.range ?? [hasDumps ? model.slots - 1 : 0, model.slots - 1];
		const floor = height - CHART_AXIS;
		const room = floor - CHART_TOP - (hasDumps ? 8 : 0);
		const pointOf = (/** @type {number} */ slot) => [
			this.centres[slot] * pixels,
			floor - (room * model.bySlot[slot]) / Math.max(most, 1),
		];
		context.fillStyle = `rgb(${themeColour("--heat")})`;
		const caption = hasDumps
			? this.drawDumps(context, model.bySlot.indexOf(most), pointOf)
			: this.drawBars(context, floor, pointOf);
		const half = hasDumps ? 6 : pixels / model.slots / 2;
		const left = pointOf(first)[0] - half;
		context.globalAlpha = 0.18;
		context.fillStyle = themeColour("--accent");
		if (model.choice.range) context.fillRect(left, 0, pointOf(last)[0] + half - left, floor);
		context.globalAlpha = 1;
		context.fillStyle = themeColour("--quiet");
		context.fillText(caption, 6, CHART_TOP / 2);
		this.canvas.setAttribute("aria-label", caption);
		// A canvas's own text is for screen readers.
		this.canvas.textContent = `Axis: ${this.drawAxis(context, floor).join(", ")}`;
		this.from.value = String(first);
		this.to.value = String(last);
		byId("reset").setAttribute("aria-disabled", String(!model.choice.range));
		byId("range").textContent = byId("range").title = this.describe(first, last);
	}
}
