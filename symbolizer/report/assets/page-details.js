// The side panel: one function's cost, source, callers and callees.

const MOST_NEIGHBOURS = 50;

/** @typedef {ReturnType<Model["linesOf"]>[number]} LineCost */

class Details {
	/** @param {Context} context @param {() => void} close */
	constructor(context, close) {
		this.context = context;
		this.model = context.model;
		this.amounts = context.amounts;
		this.close = close;
		this.isChanged = changeDetector();
	}

	/** @param {string} title @param {(row: number) => Cost} costOf */
	neighbourParts(title, costOf) {
		const { model, amounts } = this;
		const rows = [...model.labels.keys()]
			.filter((row) => hasCost(costOf(row)))
			.sort((a, b) => largestFirst(costOf(a), costOf(b)));
		const lines = rows
			.slice(0, MOST_NEIGHBOURS)
			.map((row) =>
				element(
					"tr",
					"",
					...amounts.cells(costOf(row)),
					functionCell(this.context, row),
					...spare(descriptionParts("td", model.data.functions[row])),
				),
			);
		const headings = model.isDifference ? [...changeHeadings(), element("th", "")] : [];
		const rest = rows.length - lines.length;
		return [
			element("h3", "", title),
			rows.length ? table(title.toLowerCase(), headings, lines) : element("p", "note", "None"),
			element("p", "note", rest ? `and ${rest} more` : ""),
		];
	}

	/** @param {Listing} listing @param {LineCost[]} costs @param {LineCost} hottest */
	listingParts(listing, costs, hottest) {
		const byLine = new Map(costs.map((cost) => [cost.line, cost]));
		const most = Math.max(Math.abs(hottest.total.count), 1);
		const numbers = new Set([...listing.text.map((_, at) => listing.first + at), ...byLine.keys()]);
		const amount = (/** @type {?Cost} */ cost) => {
			if (!cost || !hasCost(cost)) return element("td", "number");
			const cell = element("td", "number", this.amounts.signed(cost.count));
			cell.title = this.amounts.describe(cost);
			return cell;
		};
		const lines = [...numbers]
			.sort((a, b) => a - b)
			.map((number) => {
				const cost = byLine.get(number);
				const line = element(
					"tr",
					cost === hottest ? "hottest" : "",
					amount(cost?.own),
					amount(cost?.total),
					element("td", "number note", String(number)),
					element("td", "", listing.text[number - listing.first] ?? ""),
				);
				if (cost)
					line.style.background = `rgb(var(--heat) / ${0.08 + (0.4 * Math.abs(cost.total.count)) / most})`;
				return line;
			});
		const headings = [
			...["Own", "Total", "Line"].map((text) => element("th", "number", text)),
			element("th", "note", fileName(listing.path)),
		];
		return [element("p", "note", listing.path), table("source", headings, lines)];
	}

	/** Its lines, and why any are missing. `box` is null if it has none. @param {number} row */
	sourceOf(row) {
		const { data } = this.model;
		const costs = this.model.linesOf(row);
		const known = costs.filter((cost) => cost.line);
		const [hottest] = [...known].sort(
			(a, b) => largestFirst(a.total, b.total) || largestFirst(a.own, b.own),
		);
		const inFile = (/** @type {Listing} */ { file }) => known.filter((cost) => cost.file === file);
		const listings = data.listings.filter(
			(listing) => listing.name === data.functions[row].name && inFile(listing).length,
		);
		const tables = listings.flatMap((each) => this.listingParts(each, inFile(each), hottest));
		const box = tables.length ? element("div", "listing", ...tables) : null;
		const whyNone = (/** @type {number} */ reason) =>
			reason === data.functions[row].why_unnamed
				? "No lines are known, for the same reason."
				: data.reasons[reason];
		const reasons = costs
			.filter((cost) => !cost.line)
			.map(({ total, reason }) =>
				box ? `Without a line: ${this.amounts.describe(total)}.` : whyNone(reason),
			);
		const warnings = listings.map((listing) => listing.warning).filter(Boolean);
		const parts = [
			element("h3", "", "Source"),
			...[...new Set(warnings)].map((text) => element("p", "warning", text)),
			...(box ? [box] : []),
			...[...new Set(reasons)].map((text) => element("p", "note", text)),
		];
		return { box, parts };
	}

	/** @param {number} row */
	costParts(row) {
		const { model, amounts } = this;
		const { is_process: isProcess, is_marker: isMarker } = model.data.functions[row];
		const { callers, callees } = model.neighbours(row);
		const neighbours = [
			...(isProcess ? [] : this.neighbourParts("Callers", callers)),
			...this.neighbourParts("Callees", callees),
		];
		const { box, parts } = isProcess || isMarker ? { box: null, parts: [] } : this.sourceOf(row);
		return [
			element("p", "", `Own: ${amounts.describe(model.byFunction.own(row))}`),
			element("p", "", `Total: ${amounts.describe(model.byFunction.total(row))}`),
			...(box ? [...parts, ...neighbours] : [...neighbours, ...parts]),
		];
	}

	/** For a function that the reader's choices leave no cost. @param {number} row */
	absenceParts(row) {
		const { model, amounts, store } = this.context;
		const { threads, processes, side, range, folded } = model.choice;
		const limits = [
			processes && "process",
			threads && "thread",
			side !== Side.BOTH && model.kernelName && "part of the code",
			(range || model.data.dumps.length > 1) && (model.data.dumps.length ? "dump" : "time range"),
			model.offeredTypes.length > 1 && "value",
		].filter(Boolean);
		const causes = [
			limits.length && `It has no cost in the chosen ${new Intl.ListFormat("en").format(limits)}.`,
			folded &&
				model.data.functions[row].unnamed &&
				"Fold unnamed charges unnamed functions to their named callers.",
		];
		const isNarrowed = processes || threads || side !== Side.BOTH || range || folded;
		const widen = () => {
			store.go({ ...store.whole, function: row });
			byId("details").focus();
		};
		return [
			element("p", "warning absent", [`${amounts.nothing}.`, ...causes].filter(Boolean).join(" ")),
			...(isNarrowed ? [element("p", "", button("", "Show it in the whole profile", widen))] : []),
		];
	}

	/** @param {number} row */
	draw(row) {
		const { model } = this;
		const panel = byId("details");
		if (!this.isChanged(row, model.choice) || row < 0) return;
		const callable = model.data.functions[row];
		const whyUnnamed = model.data.reasons[callable.why_unnamed];
		const lead = callable.unnamed ? "This function's name is not known. " : "";
		const body = element(
			"div",
			"panel-body",
			element("p", "note", callable.is_process ? "The processes of this name" : placeOf(callable)),
			...(callable.full_name ? [element("p", "note", `In full: ${callable.full_name}`)] : []),
			...descriptionParts("p", callable),
			...(whyUnnamed ? [element("p", "why", lead + whyUnnamed)] : []),
			...(model.isPresent(row) ? this.costParts(row) : this.absenceParts(row)),
		);
		const title = element("h2", "", model.labels[row]);
		panel.replaceChildren(
			element("div", "panel-head", title, button("close", "Close", this.close)),
			body,
		);
		const hottest = body.querySelector(".hottest");
		if (!hottest) return;
		const box = hottest.closest(".listing");
		const offset = hottest.getBoundingClientRect().top - box.getBoundingClientRect().top;
		box.scrollTop = offset - box.clientHeight / 2;
		body.scrollTop = box.getBoundingClientRect().bottom - body.getBoundingClientRect().bottom;
	}
}
