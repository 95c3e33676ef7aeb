// The table of functions, the details of one, and the health of the profile.

const PAGE_OF_ROWS = 200;
const MOST_NEIGHBOURS = 50;

/** @param {Callable} callable */
function placeOf({ module, kernel_module: kernelModule }) {
	return [module, kernelModule].filter(Boolean).join(" ");
}

class Tables {
	/** @param {Model} model @param {(row: number) => void} pick */
	constructor(model, pick) {
		this.model = model;
		this.pick = pick;
		this.order = { column: "Own", descending: true };
		this.limit = PAGE_OF_ROWS;
	}

	/** @param {number} count */
	costCells(count) {
		return [
			element("td", "number", this.model.amount(count)),
			element("td", "number note", this.model.percent(count)),
		];
	}

	/** @param {number} row */
	nameCell(row) {
		return element(
			"td",
			this.model.data.functions[row].unnamed ? "word" : "",
			button("link", this.model.labels[row], () => this.pick(row)),
		);
	}

	/** @param {string} tag @param {number} row */
	descriptionOf(tag, row) {
		const { description } = this.model.data.functions[row];
		return description ? [element(tag, "about", description)] : [];
	}

	/** @param {string} column @param {?boolean[]} marked */
	heading(column, marked) {
		const isCost = column === "Own" || column === "Total";
		const sort = button("link", column, () => {
			this.order = {
				column,
				descending: this.order.column === column ? !this.order.descending : isCost,
			};
			this.drawFunctions(marked);
			byId(sort.id).focus();
		});
		const cell = element("th", isCost ? "number" : "", sort);
		sort.id = `sort-${column.toLowerCase()}`;
		if (isCost) cell.setAttribute("colspan", "2");
		if (column === this.order.column)
			cell.setAttribute("aria-sort", this.order.descending ? "descending" : "ascending");
		return cell;
	}

	/** @param {?boolean[]} marked The functions that the search found, or null with no search. */
	drawFunctions(marked) {
		const { labels, byFunction, data } = this.model;
		const modules = data.functions.map((each) => placeOf(each).replace(/.*\//, ""));
		/** @type {Record<string, ArrayLike<number|string>>} */
		const columns = {
			Own: byFunction.own,
			Total: byFunction.total,
			Function: labels,
			Module: modules,
		};
		if (data.functions.some((each) => each.description))
			columns.Description = data.functions.map((each) => each.description ?? "");
		const keys = columns[this.order.column];
		const compare = (/** @type {number|string} */ a, /** @type {number|string} */ b) =>
			Number(a > b) - Number(a < b);
		const rows = [...labels.keys()]
			.filter((row) => (byFunction.own[row] || byFunction.total[row]) && (!marked || marked[row]))
			.filter((row) => !data.functions[row].is_process)
			.sort(
				(a, b) =>
					compare(keys[a], keys[b]) * (this.order.descending ? -1 : 1) ||
					compare(labels[a], labels[b]),
			);
		const lines = rows
			.slice(0, this.limit)
			.map((row) =>
				element(
					"tr",
					"",
					...this.costCells(byFunction.own[row]),
					...this.costCells(byFunction.total[row]),
					this.nameCell(row),
					element("td", "note word", modules[row]),
					...this.descriptionOf("td", row),
				),
			);
		const view = byId("table-view");
		view.replaceChildren(
			table(
				"",
				Object.keys(columns).map((column) => this.heading(column, marked)),
				lines,
			),
		);
		if (!rows.length) view.append(element("p", "note", "No function is left to show."));
		offerMore(view, rows.length, this.limit, () => {
			this.limit *= 2;
			this.drawFunctions(marked);
		});
	}

	/** @param {string} title @param {Float64Array} counts */
	neighbourTable(title, counts) {
		const rows = [...counts.keys()]
			.filter((row) => counts[row])
			.sort((a, b) => Math.abs(counts[b]) - Math.abs(counts[a]));
		const lines = rows
			.slice(0, MOST_NEIGHBOURS)
			.map((row) =>
				element(
					"tr",
					"",
					...this.costCells(counts[row]),
					this.nameCell(row),
					...this.descriptionOf("td", row),
				),
			);
		const rest = rows.length - lines.length;
		return [
			element("h3", "", title),
			rows.length ? table(title.toLowerCase(), [], lines) : element("p", "note", "None"),
			element("p", "note", rest ? `and ${rest} more` : ""),
		];
	}

	/** @param {Listing} listing @param {ReturnType<Model["linesOf"]>} costs */
	sourceTable(listing, costs) {
		const byLine = new Map(costs.map((cost) => [cost.line, cost]));
		const most = costs.reduce((largest, cost) => Math.max(largest, Math.abs(cost.total)), 1);
		const numbers = new Set([...listing.text.map((_, at) => listing.first + at), ...byLine.keys()]);
		const amount = (/** @type {number} */ count) =>
			element("td", "number", count ? this.model.amount(count) : "");
		const lines = [...numbers]
			.sort((a, b) => a - b)
			.map((number) => {
				const cost = byLine.get(number);
				const line = element(
					"tr",
					"",
					amount(cost?.own),
					amount(cost?.total),
					element("td", "number note", String(number)),
					element("td", "", listing.text[number - listing.first] ?? ""),
				);
				if (cost)
					line.style.background = `rgb(var(--heat) / ${0.08 + (0.4 * Math.abs(cost.total)) / most})`;
				return line;
			});
		let warning = listing.is_stale
			? "This file is newer than the build, so these may be the wrong lines."
			: "";
		if (!listing.is_found)
			warning = "This file was not found. Give crossprof its directory with --source-path.";
		else if (!listing.text.length)
			warning = "Its text was left out, to keep the HTML report small. See it with --list.";
		const headings = [
			...["Own", "Total", "Line"].map((text) => element("th", "number", text)),
			element("th", ""),
		];
		return [
			element("p", "note", listing.path),
			element("p", "warning", warning),
			table("source", headings, lines),
		];
	}

	/** @param {number} row Or -1 for none. */
	drawDetails(row) {
		const { model } = this;
		const details = byId("details");
		details.hidden = row < 0;
		if (row < 0) return;
		const callable = model.data.functions[row];
		const { name, unnamed } = callable;
		const { callers, callees } = model.neighbours(row);
		const costs = model.linesOf(row);
		const source = model.data.listings.flatMap((listing) => {
			const own = listing.name === name ? costs.filter((cost) => cost.file === listing.file) : [];
			return own.length ? this.sourceTable(listing, own) : [];
		});
		const cost = (/** @type {number} */ count) =>
			`${model.amountWithUnit(count)} (${model.percent(count)})`;
		details.replaceChildren(
			button("close", "Close", () => this.pick(-1)),
			element("h2", "", model.labels[row]),
			element("p", "note", callable.is_process ? "The processes of this name" : placeOf(callable)),
			...(unnamed ? [element("p", "", "This function's name is not known.")] : []),
			...this.descriptionOf("p", row),
			element(
				"p",
				"",
				`Own: ${cost(model.byFunction.own[row])}. Total: ${cost(model.byFunction.total[row])}.`,
			),
			...(callable.is_process ? [] : this.neighbourTable("Callers", callers)),
			...this.neighbourTable("Callees", callees),
		);
		if (callable.is_process) return;
		const whyNone = callable.in_kernel
			? "The profile has the names of the kernel's functions, but not their lines."
			: "No lines are known. Build with -g, or give crossprof the debug file.";
		details.append(
			element("h3", "", "Source"),
			...(source.length ? source : [element("p", "note", whyNone)]),
		);
	}

	drawHealth() {
		const { model } = this;
		const { data } = model;
		const { modules, type, whole_percent: whole } = model.health;
		const lines = modules.map((module) => {
			const files = [module.file, module.debug_file].filter(Boolean).join(", with ");
			const about = [files, module.reason, module.next_step]
				.filter(Boolean)
				.map((text) => element("p", "", text));
			return element(
				"tr",
				"",
				element("td", "", module.path),
				...[module.own, module.cumulative].map((count) =>
					element("td", "number", model.plainAmount(count, type)),
				),
				element("td", module.next_step ? "word warning" : "word", module.status),
				element("td", "note", ...about),
			);
		});
		const headings = ["Module", "Own", "Total", "Status", "Why"].map((text, at) =>
			element("th", at === 1 || at === 2 ? "number" : "", text),
		);
		byId("health-view").replaceChildren(
			element(
				"p",
				"",
				whole === null
					? "The profile does not say how many of its stacks are whole."
					: `${whole.toFixed(1)}% of stacks are whole. Any others start at [incomplete].`,
			),
			element(
				"p",
				data.lost ? "warning" : "",
				data.backtraces
					? ""
					: `Lost ${data.kind === "heap" ? "allocations" : "samples"}: ${data.lost}`,
			),
			element("h3", "", "Modules, over the whole profile"),
			table("modules", headings, lines),
			element("h3", "", data.remarks.length ? "What crossprof reported" : ""),
			...data.remarks.map((remark) => element("p", "", remark)),
		);
	}
}
