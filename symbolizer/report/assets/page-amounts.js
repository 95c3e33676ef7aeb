// Costs and times as text.

/** @param {number} bytes */
function sizeText(bytes) {
	const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10), 4);
	return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} count */
function numberText(count) {
	return count.toLocaleString("en-US");
}

/** The form of a noun that follows this count. @param {number} count @param {string} plural */
function nounFor(count, plural) {
	return Math.abs(count) === 1 ? plural.replace(/(?<=ss|ch)es$|(?<!s)s$/, "") : plural;
}

/** Such as "1 wait" or "1,200 waits". @param {number} count @param {string} plural */
function countText(count, plural) {
	return `${numberText(count)} ${nounFor(count, plural)}`;
}

/** To three digits, in the unit that suits it. @param {number} microseconds */
function durationText(microseconds) {
	const size = Math.abs(microseconds);
	if (size < 999.5) return `${Math.round(microseconds)} \u00b5s`;
	const [scale, unit] = size < 999500 ? [1e3, "ms"] : [1e6, "s"];
	const digits = Number(size < 99.95 * scale) + Number(size < 9.995 * scale);
	return `${(microseconds / scale).toFixed(digits)} ${unit}`;
}

/** A moment, with enough digits to tell it from one that is `step` away. @param {number} time @param {number} step */
function momentText(time, step) {
	const decimals = Math.min(Math.max(6 - Math.floor(Math.log10(step)), 0), 6);
	return `${(time / 1e6).toFixed(decimals)} s`;
}

/** A change as a percentage of the earlier cost. @param {Cost} cost */
function changeText({ count, before }) {
	if (!before) return count ? "new" : "";
	const percent = (100 * count) / Math.abs(before);
	return `${count > 0 ? "+" : ""}${percent.toFixed(1)}%`;
}

/** Words the model's costs, in the value that is shown. */
class Amounts {
	/** @param {Model} model */
	constructor(model) {
		this.model = model;
	}

	/** @param {number} count */
	plain(count, type = this.model.choice.type) {
		const { unit } = this.model.data.types[type];
		if (unit === "microseconds") return durationText(count);
		return unit === "bytes" ? sizeText(count) : numberText(count);
	}

	/** In a difference, a rise has its sign. @param {number} count */
	signed(count, isDifference = this.model.isDifference) {
		return (isDifference && count > 0 ? "+" : "") + this.plain(count);
	}

	/** An amount with its unit, which a size or a time has already. @param {number} count */
	withUnit(count, isDifference = false) {
		const amount = this.signed(count, isDifference);
		const { name, unit } = this.model.data.types[this.model.choice.type];
		if (unit === "bytes" || unit === "microseconds") return amount;
		const things = unit === "count" ? name.replace(/^.*_objects$/, "objects") : unit;
		return `${amount} ${nounFor(count, things)}`;
	}

	/** @param {number} count */
	share(count, whole = this.model.totalWidth) {
		return `${(whole ? (100 * count) / whole : 0).toFixed(1)}%`;
	}

	/**
	 * Such as "30 samples, 12.5%", or "-46 samples, -92.0% (before 50, after 4)".
	 * @param {Cost} cost @param {string} words They follow the unit.
	 */
	describe(cost, words = "") {
		const { count, before } = cost;
		const amount = this.withUnit(count, this.model.isDifference) + words;
		if (!this.model.isDifference) return `${amount}, ${this.share(count)}`;
		if (!hasCost(cost)) return amount;
		const sides = `before ${this.plain(before)}, after ${this.plain(before + count)}`;
		return `${amount}, ${changeText(cost)} (${sides})`;
	}

	/** An amount and its share, or in a difference the cells of CHANGE_HEADINGS. @param {Cost} cost */
	cells(cost, whole = this.model.totalWidth) {
		const { count, before } = cost;
		const amount = element("td", "number", this.signed(count));
		if (!this.model.isDifference)
			return [amount, element("td", "number note", this.share(count, whole))];
		return [
			element("td", "number note side", this.plain(before)),
			element("td", "number note side", this.plain(before + count)),
			amount,
			element("td", `number ${count > 0 ? "grown" : count ? "shrunk" : ""}`, changeText(cost)),
		];
	}

	/** What to say where the reader's choices leave no cost. */
	get nothing() {
		const { model } = this;
		if (model.countsWaits()) return "No waits here";
		return model.data.kind === "heap" ? "No allocations here" : "No samples here";
	}
}

const CHANGE_HEADINGS = ["Before", "After", "Change", "%"];

/**
 * A narrow table leaves out the two sides of a change, before and after.
 * @param {(title: string, at: number) => HTMLElement} make
 */
function changeHeadings(make = (title) => element("th", "number", title)) {
	const cells = CHANGE_HEADINGS.map(make);
	for (const cell of cells.slice(0, 2)) cell.classList.add("side");
	return cells;
}
