// Cost over time, or memory from dump to dump, and the choice of a part of it.

const CHART_HEIGHT = 72;
const CHART_TOP = 18;

class Timeline {
	/** @param {Model} model @param {(range: ?number[]) => void} choose */
	constructor(model, choose) {
		this.model = model;
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("chart"));
		this.from = /** @type {HTMLInputElement} */ (byId("from"));
		this.to = /** @type {HTMLInputElement} */ (byId("to"));
		this.from.max = this.to.max = String(model.slots - 1);
		// Dumps are placed by time, if all are from one run and have times.
		const { dumps } = model.data;
		const timed =
			dumps.length > 1 &&
			dumps.every((dump, at) => !dump.run && (!at || dump.time_us > dumps[at - 1].time_us));
		const start = timed ? dumps[0].time_us : 0;
		this.centres = Array.from({ length: model.slots }, (_, slot) =>
			timed
				? 0.01 + (0.98 * (dumps[slot].time_us - start)) / (dumps[dumps.length - 1].time_us - start)
				: (slot + 0.5) / model.slots,
		);

		let anchor = -1;
		const drag = (/** @type {PointerEvent} */ event) => {
			const slot = this.slotAt(event.offsetX / this.canvas.clientWidth);
			anchor = anchor < 0 ? slot : anchor;
			choose([Math.min(anchor, slot), Math.max(anchor, slot)]);
		};
		this.canvas.addEventListener("pointerdown", (event) => {
			this.canvas.setPointerCapture(event.pointerId);
			drag(event);
		});
		this.canvas.addEventListener("pointermove", (event) => anchor >= 0 && drag(event));
		this.canvas.addEventListener("lostpointercapture", () => (anchor = -1));
		this.from.addEventListener("input", () =>
			choose([+this.from.value, Math.max(+this.from.value, +this.to.value)]),
		);
		this.to.addEventListener("input", () =>
			choose([Math.min(+this.from.value, +this.to.value), +this.to.value]),
		);
		byId("reset").addEventListener("click", () => choose(null));
	}

	/** @param {number} share */
	slotAt(share) {
		const distances = this.centres.map((centre) => Math.abs(centre - share));
		return distances.indexOf(Math.min(...distances));
	}

	/** @param {number} slot */
	nameOf(slot) {
		const dump = this.model.data.dumps[slot];
		const name = visible(dump.path.replace(/.*\//, ""));
		return dump.time_us ? `${name} (${(dump.time_us / 1e6).toFixed(1)} s)` : name;
	}

	/** @param {number} first @param {number} last */
	describe(first, last) {
		const { data, choice } = this.model;
		const seconds = (/** @type {number} */ slot) => ((slot * data.slot_us) / 1e6).toFixed(2);
		if (!data.dumps.length)
			return `${seconds(first)} s to ${seconds(last + 1)} s. Drag over the chart to choose.`;
		if (!choice.range) return "The last dump. Click another, or drag for the growth between two.";
		const isGrowth = first < last && data.dumps[first].run === data.dumps[last].run;
		return isGrowth
			? `Growth from ${this.nameOf(first)} to ${this.nameOf(last)}`
			: this.nameOf(last);
	}

	/** @param {CanvasRenderingContext2D} context @param {number} peak @param {(slot: number) => number[]} pointOf */
	drawDumps(context, peak, pointOf) {
		const { model } = this;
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
		return `Peak: ${model.plainAmount(model.bySlot[peak])} in ${this.nameOf(peak)}${isHigher ? `; ${model.plainAmount(between)} between dumps` : ""}`;
	}

	draw() {
		const { model } = this;
		if (byId("timeline").hidden) return;
		const { dumps } = model.data;
		const height = dumps.length ? CHART_HEIGHT + 40 : CHART_HEIGHT;
		const context = prepareCanvas(this.canvas, height);
		const pixels = this.canvas.clientWidth;
		const most = Math.max(...model.bySlot);
		const [first, last] = model.choice.range ?? [
			dumps.length ? model.slots - 1 : 0,
			model.slots - 1,
		];
		const half = dumps.length ? 6 : pixels / model.slots / 2;
		const floor = dumps.length ? height - 5 : height;
		const pointOf = (/** @type {number} */ slot) => [
			this.centres[slot] * pixels,
			floor - ((floor - CHART_TOP - 10) * model.bySlot[slot]) / Math.max(most, 1),
		];
		let caption = `Up to ${model.plainAmount(most)}${model.unitSuffix()} in ${model.data.slot_us / 1000} ms`;
		if (model.kernelName) caption += `. Green is in ${model.kernelName}.`;
		const [userColour, kernelColour] = [`rgb(${themeColour("--heat")})`, themeColour("--kernel")];
		context.fillStyle = userColour;
		if (dumps.length) caption = this.drawDumps(context, model.bySlot.indexOf(most), pointOf);
		for (let slot = 0; !dumps.length && slot < model.slots; slot++) {
			const [x, y] = pointOf(slot);
			context.globalAlpha = slot >= first && slot <= last ? 1 : 0.3;
			const share = model.kernelName ? model.kernelBySlot[slot] / (model.bySlot[slot] || 1) : 0;
			const [width, border] = [Math.max(2 * half - 1, 1), height - share * (height - y)];
			context.fillStyle = userColour;
			context.fillRect(x - half, y, width, border - y);
			context.fillStyle = kernelColour;
			context.fillRect(x - half, border, width, height - border);
		}
		context.globalAlpha = 0.18;
		context.fillStyle = themeColour("--accent");
		const left = pointOf(first)[0] - half;
		if (model.choice.range) context.fillRect(left, 0, pointOf(last)[0] + half - left, height);
		context.globalAlpha = 1;
		context.fillStyle = themeColour("--quiet");
		context.fillText(caption, 6, CHART_TOP / 2 + 1);
		this.canvas.setAttribute("aria-label", caption);
		this.from.value = String(first);
		this.to.value = String(last);
		byId("range").textContent = this.describe(first, last);
	}
}
