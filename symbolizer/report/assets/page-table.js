// The table of functions.

/** @typedef {(model: Model, row: number) => number | string} SortKey */

/** @param {Callable} callable */
function placeOf({ module, kernel_module: kernelModule }) {
	return [module, kernelModule].filter(Boolean).join(" ");
}

/** The largest come first. @param {"own" | "total"} part @returns {Record<string, SortKey>} */
function costKeys(part) {
	/** @type {(measure: (cost: Cost) => number) => SortKey} */
	const by = (measure) => (model, row) => -measure(model.byFunction[part](row));
	return {
		[part]: by(({ count }) => Math.abs(count)),
		[`${part}-before`]: by(({ before }) => before),
		[`${part}-after`]: by(({ count, before }) => before + count),
		[`${part}-percent`]: by(({ count, before }) => count && count / before),
	};
}

/** Each column's usual order is that of rising keys. @type {Record<string, SortKey>} */
const SORT_KEYS = {
	...costKeys("own"),
	...costKeys("total"),
	function: (model, row) => model.labels[row],
	module: (model, row) => fileName(placeOf(model.data.functions[row])),
	description: (model, row) => model.data.functions[row].description ?? "",
};

/** A function's name, which opens the side panel. @param {Context} context @param {number} row */
function functionCell({ model, store }, row) {
	const open = () => {
		store.go({ function: row });
		byId("details").focus();
	};
	const className = model.data.functions[row].unnamed ? "function word" : "function";
	return element("td", className, button("link", model.labels[row], open));
}

/** @param {string} tag @param {Callable} callable */
function descriptionParts(tag, { description }) {
	return description ? [element(tag, "about", description)] : [];
}

/**
 * Marks cells that give way to the others when the table is narrow.
 * @param {HTMLElement[]} cells @param {boolean} isCrowded Whether they must go sooner.
 */
function spare(cells, isCrowded = false) {
	for (const cell of cells) cell.classList.add(isCrowded ? "spare-first" : "spare");
	return cells;
}

class FunctionTable {
	/** @param {Context} context */
	constructor(context) {
		this.context = context;
		this.model = context.model;
		this.view = byId("table-view");
		this.hasNewRows = changeDetector();
		this.hasNewOrder = changeDetector();
		this.hasNewFunction = changeDetector();
		this.hasDescriptions = this.model.data.functions.some((each) => each.description);
	}

	/** The columns of a difference are gone when a range of dumps is given up. @param {ViewState} state */
	sortOf({ sort }) {
		return this.model.isDifference ? sort : sort.split("-")[0];
	}

	/** @param {string} title @param {string} key @param {ViewState} state */
	heading(title, key, state, columns = 1) {
		const isCost = /^(own|total)/.test(key);
		const isSorted = key === this.sortOf(state);
		const sort = button("link", title, () => {
			this.context.store.go({ sort: key, reverse: isSorted && !state.reverse });
			byId(sort.id).focus();
		});
		const cell = element("th", isCost ? "number" : "", sort);
		sort.id = `sort-${key}`;
		cell.setAttribute("colspan", String(columns));
		if (isSorted)
			cell.setAttribute("aria-sort", isCost === state.reverse ? "ascending" : "descending");
		return cell;
	}

	/** @param {ViewState} state @param {HTMLElement[]} lines */
	tableOf(state, lines) {
		const names = [
			this.heading("Function", "function", state),
			...spare(
				[
					this.heading("Module", "module", state),
					...(this.hasDescriptions ? [this.heading("Description", "description", state)] : []),
				],
				this.model.isDifference,
			),
		];
		if (!this.model.isDifference) {
			const costs = [
				this.heading("Own", "own", state, 2),
				this.heading("Total", "total", state, 2),
			];
			return table("", [...costs, ...names], lines);
		}
		const changes = (/** @type {string} */ part) => {
			const keys = [`${part}-before`, `${part}-after`, part, `${part}-percent`];
			return changeHeadings((title, at) => this.heading(title, keys[at], state));
		};
		const span = (/** @type {string} */ className, title = "", columns = 2) => {
			const cell = element("th", className, title);
			cell.setAttribute("colspan", String(columns));
			return cell;
		};
		const over = (/** @type {string} */ title) => [span("side"), span("over", title)];
		const made = table("", [...changes("own"), ...spare(changes("total")), ...names], lines);
		made
			.querySelector("thead")
			.prepend(
				element("tr", "", ...over("Own"), ...spare(over("Total")), span("", "", names.length)),
			);
		return made;
	}

	/** @param {number} row */
	lineOf(row) {
		const { model, amounts } = this.context;
		const callable = model.data.functions[row];
		const total = amounts.cells(model.byFunction.total(row));
		const line = element(
			"tr",
			"",
			...amounts.cells(model.byFunction.own(row)),
			...(model.isDifference ? spare(total) : total),
			functionCell(this.context, row),
			...spare(
				[
					element("td", "note word", fileName(placeOf(callable))),
					...descriptionParts("td", callable),
				],
				model.isDifference,
			),
		);
		line.dataset.row = String(row);
		return line;
	}

	/** @param {ViewState} state @param {?Search} search */
	list(state, search) {
		const { model, amounts, store } = this.context;
		const { labels, data } = model;
		const keyOf = SORT_KEYS[this.sortOf(state)];
		const compare = (/** @type {number|string} */ a, /** @type {number|string} */ b) =>
			Number(a > b) - Number(a < b);
		const direction = state.reverse ? -1 : 1;
		const rows = [...labels.keys()]
			.filter((row) => model.isPresent(row) && !data.functions[row].is_process)
			.filter((row) => !search || search.marked[row])
			.map((row) => ({ row, key: keyOf(model, row), total: SORT_KEYS.total(model, row) }))
			.sort(
				(a, b) =>
					direction * compare(a.key, b.key) ||
					compare(a.total, b.total) ||
					compare(labels[a.row], labels[b.row]),
			);
		const lines = rows.slice(0, state.rows).map(({ row }) => this.lineOf(row));
		const whyNone = search && model.totalWidth ? "Nothing matches the search" : amounts.nothing;
		this.view.replaceChildren(this.tableOf(state, lines));
		if (!rows.length) this.view.append(element("p", "note", `${whyNone}.`));
		offerMore(this.view, rows.length, state.rows, () => store.go({ rows: 2 * state.rows }));
	}

	/** @param {ViewState} state @param {?Search} search */
	draw(state, search) {
		if (this.hasNewRows(this.model.choice, search, state.sort, state.reverse, state.rows))
			this.list(state, search);
		if (this.hasNewOrder(search, state.sort, state.reverse)) this.view.scrollTop = 0;
		const chosen = this.view.querySelector(`[data-row="${state.function}"]`);
		this.view.querySelector(".chosen")?.classList.remove("chosen");
		chosen?.classList.add("chosen");
		if (this.hasNewFunction(state.function)) chosen?.scrollIntoView({ block: "nearest" });
	}
}
