// The heading: what the report is of, and the total of what is chosen.

/** An empty text hides the element. @param {string} id @param {string} text */
function showText(id, text) {
	byId(id).replaceChildren(...withWholeFlags(text));
	byId(id).hidden = !text;
}

class Heading {
	/** @param {Context} context @param {?Lanes} lanes */
	constructor({ model, amounts, store }, lanes) {
		this.model = model;
		this.amounts = amounts;
		this.store = store;
		this.lanes = lanes;
		byId("program").textContent = visible(fileName(model.data.program));
		byId("program").title = visible(model.data.program);
		showText("changes", model.data.changes.join(" "));
	}

	describeKernel() {
		const { model, amounts } = this;
		if (!model.kernelName || model.choice.side !== Side.BOTH) return [];
		const amount = model.isDifference
			? amounts.signed(model.kernelTotal)
			: amounts.share(model.kernelTotal);
		return [`${amount} in ${model.kernelName}`];
	}

	describeMemory() {
		const { memory, types } = this.model.data;
		if (types.some((type) => type.name === "peak_space")) return ["the heap at its peak"];
		if (!memory?.explained) return [];
		const share = memory.explained / memory.resident;
		return [
			`the last dump explains up to ${(100 * share).toFixed(0)}% of ${sizeText(memory.resident)} resident`,
		];
	}

	/** Idle time has no samples, so it cannot follow the reader's choices. */
	describeIdle() {
		const { captures, kind, types, type } = this.model.data;
		if (this.model.countsWaits()) return "";
		const sum = (/** @type {(capture: Capture) => number} */ figure) =>
			captures.reduce((total, capture) => total + figure(capture), 0);
		const idle = sum((capture) => capture.idle * (kind === "cpu" ? capture.period_us : 1));
		const capacity = sum((capture) => capture.cores * capture.length_us);
		if (!idle) return "";
		const share =
			capacity >= idle ? `, ${((100 * idle) / capacity).toFixed(0)}% of the board's time` : "";
		const amount =
			kind === "cpu"
				? `${(idle / 1e6).toFixed(2)} s idle${share}`
				: `${countText(idle, types[type].name)} on idle processors`;
		return `Left out: ${amount}`;
	}

	/** What follows the total's unit. */
	describeValue() {
		const { model } = this;
		const { data, choice } = model;
		if (data.dumps.length && data.dumps.every((dump) => dump.is_leak_check)) return " leaked";
		if (data.kind === "cpu" && !choice.type && !model.isDifference)
			return ` (${((model.total * data.period_us) / 1e6).toFixed(2)} s)`;
		if (!data.waits) return "";
		const isEstimated = model.countsWaits() && this.lanes.isEstimated;
		const words = { 1: " on the CPU", [WAIT_TIME]: " off the CPU" }[choice.type] ?? "";
		return words + (isEstimated ? ", by estimate" : "");
	}

	describeTotal() {
		const { model, amounts } = this;
		const words = this.describeValue();
		if (model.isDifference) return amounts.describe(model.cost, words);
		return amounts.withUnit(model.total) + words;
	}

	/** @param {ViewState} state */
	draw({ tab }) {
		const { model } = this;
		const { data } = model;
		const { ignored } = this.store;
		const onWaits = isOnWaits(tab);
		const { modules, whole_percent: whole } = onWaits ? data.summaries[1] : model.health;
		byId("summary").textContent = [
			...(onWaits ? [this.lanes.describe()] : [this.describeTotal(), ...this.describeKernel()]),
			...(model.isGrowth && data.is_difference ? ["between two dumps, without the base"] : []),
			...this.describeMemory(),
			...(data.captures.length && data.lost ? [`${countText(data.lost, "samples")} lost`] : []),
			...(whole === null ? [] : [`${whole.toFixed(1)}% of stacks whole`]),
			...(modules.some((module) => module.next_step)
				? ["some modules are not verified: see Health"]
				: []),
		].join(" \u00b7 ");
		showText("idle", onWaits ? "" : this.describeIdle());
		showText(
			"ignored",
			ignored.length
				? `These parts of the link do not fit this report, and are ignored: ${ignored.join(", ")}.`
				: "",
		);
	}
}
