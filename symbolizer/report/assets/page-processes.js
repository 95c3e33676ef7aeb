// The table of processes. It has every process, whichever is chosen.

class ProcessTable {
	/** @param {Context} context */
	constructor(context) {
		this.context = context;
		this.isChanged = changeDetector();
	}

	/** @param {Owner} owner */
	figuresOf(owner) {
		const { all, kernel } = this.context.model.byProcess;
		const cost = all.sumOf(owner.members);
		const inKernel = kernel.sumOf(owner.members).count;
		const parts = [cost.count - inKernel, inKernel];
		return { owner, cost, parts, size: Math.abs(parts[0]) + Math.abs(parts[1]) };
	}

	/** @param {ReturnType<ProcessTable["figuresOf"]>} figures @param {number} whole @param {number} largest */
	lineOf({ owner, cost, parts }, whole, largest) {
		const { model, amounts, store } = this.context;
		const bars = ["user", "kernel"].map((className, at) => {
			const made = element("span", className);
			made.style.width = `${(100 * Math.abs(parts[at])) / largest}%`;
			return made;
		});
		const choose = () => {
			store.go({ tab: "flame", process: owner.key, pid: null, thread: null });
			byId("process").focus();
		};
		return element(
			"tr",
			owner.key === store.state.process ? "chosen" : "",
			...amounts.cells(cost, whole),
			...(model.kernelName ? parts : []).map((part) =>
				element("td", "number", amounts.signed(part)),
			),
			element("td", "bars", element("div", "", ...bars)),
			element("td", "function", button("link", owner.name, choose)),
			element("td", "note word", owner.about),
		);
	}

	/** @param {?Search} search */
	list(search) {
		const { model, owners } = this.context;
		const { processes } = model.data;
		const isFound = (/** @type {Owner} */ { name, members }) =>
			!search ||
			search.matches(name) ||
			members.some((each) => search.matches(String(processes[each].pid)));
		const all = owners.processes
			.map((owner) => this.figuresOf(owner))
			.filter(({ size, cost }) => size || hasCost(cost));
		return {
			found: all.filter(({ owner }) => isFound(owner)).sort((a, b) => largestFirst(a.cost, b.cost)),
			whole: all.reduce((sum, { size }) => sum + size, 0),
		};
	}

	/** @param {ViewState} state @param {?Search} search */
	draw(state, search) {
		const { model, amounts, store } = this.context;
		if (!this.isChanged(model.choice, search, state.rows)) return;
		const { found, whole } = this.list(search);
		const largest = found.reduce((most, { size }) => Math.max(most, size), 1);
		const numbers = (/** @type {string[]} */ titles) =>
			titles.map((title) => element("th", "number", title));
		const headings = [
			...(model.isDifference ? changeHeadings() : numbers(["Total", ""])),
			...numbers(model.kernelName ? ["User", "Kernel"] : []),
			...["", "Process", model.data.is_difference ? "" : "Pid"].map((text) =>
				element("th", "", text),
			),
		];
		const lines = found.slice(0, state.rows).map((each) => this.lineOf(each, whole, largest));
		const view = byId("processes-view");
		const whyNone = search && whole ? "Nothing matches the search" : amounts.nothing;
		view.replaceChildren(table("", headings, lines));
		if (!found.length) view.append(element("p", "note", `${whyNone}.`));
		offerMore(view, found.length, state.rows, () => store.go({ rows: 2 * state.rows }));
	}
}
