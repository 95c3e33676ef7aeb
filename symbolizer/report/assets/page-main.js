// Draws the whole page from the view's state, whenever that changes.

/** @typedef {{model: Model, amounts: Amounts, owners: Owners, store: Store}} Context What every view is given. */

const TABS_WITH_PANEL = ["flame", "inverse", "table"];
const TABS_WITH_TIMELINE = [...TABS_WITH_PANEL, "processes"];

/** @param {Data} data @param {Owners} owners */
function tabsOf(data, owners) {
	/** @type {Record<string, unknown>} */
	const optional = {
		backtrace: data.backtraces,
		lanes: data.waits,
		locks: data.waits && (data.waits.locks[0]?.row || deadlocksOf(data).length),
		processes: owners.hasProcesses,
		"stack-use": data.stack_use,
	};
	return TABS.filter((tab) => !(tab in optional) || optional[tab]);
}

class Page {
	/** @param {Data} data */
	constructor(data) {
		const waits = data.waits ? new LaneModel(data.waits) : null;
		this.model = new Model(data);
		this.amounts = new Amounts(this.model);
		this.owners = new Owners(this.model);
		const tabs = tabsOf(data, this.owners);
		this.store = new Store(new StateCoder(this.model, this.owners, waits, tabs), () => this.draw());
		this.hasNewChoice = changeDetector();
		this.hasNewValue = changeDetector();
		this.hasNewSearch = changeDetector();
		this.lanes = waits && new Lanes(this, waits);
		this.heading = new Heading(this, this.lanes);
		this.controls = new Controls(this, tabs);
		this.timeline = new Timeline(this, waits);
		this.flame = new Flame(this);
		this.functions = new FunctionTable(this);
		this.processes = new ProcessTable(this);
		this.details = new Details(this, () => this.closeDetails());
		if (data.backtraces) drawBacktraces(data);
		if (data.stack_use) drawStackUse(data.stack_use);
		this.setUpTheme();
		window.addEventListener("resize", () => this.draw());
		window.addEventListener("keydown", (event) => this.onKey(event));
		this.draw();
	}

	setUpTheme() {
		const system = window.matchMedia("(prefers-color-scheme: dark)");
		const set = (/** @type {boolean} */ dark) => {
			document.documentElement.dataset.theme = dark ? "dark" : "light";
			byId("theme").textContent = dark ? "Light" : "Dark";
		};
		const change = (/** @type {boolean} */ dark) => {
			set(dark);
			this.draw();
		};
		set(system.matches);
		system.addEventListener("change", () => change(system.matches));
		byId("theme").addEventListener("click", () =>
			change(document.documentElement.dataset.theme !== "dark"),
		);
	}

	/** Escape closes whichever panel is open, wherever the focus is. @param {KeyboardEvent} event */
	onKey(event) {
		if (event.defaultPrevented) return;
		if (!byId("details").hidden) actOnKey(event, { Escape: () => this.closeDetails() });
		else if (!byId("wait-details").hidden)
			actOnKey(event, { Escape: () => this.lanes.input.close() });
	}

	/** The focus goes back to where the function was chosen. */
	closeDetails() {
		const hadFocus = byId("details").contains(document.activeElement);
		/** @type {?HTMLElement} */
		const link = byId("table-view").querySelector(".chosen button");
		this.store.go({ function: -1 });
		if (hadFocus)
			(this.store.state.tab === "table" ? (link ?? byId("tab-table")) : byId("flame")).focus();
	}

	/** Works out what the views need, unless the state that it depends on is as it was. @param {ViewState} state */
	follow(state) {
		const { value, process, pid, thread, side, range, fold } = state;
		if (this.hasNewChoice(value, process, pid, thread, side, String(range), fold)) {
			this.model.choose({
				type: value,
				processes: this.owners.processesIn(state),
				threads: this.owners.threadsIn(state),
				side,
				range,
				folded: fold,
			});
		}
		if (this.hasNewSearch(state.search))
			this.search = state.search ? new Search(this.model, state.search) : null;
	}

	/** @param {string} tab */
	describeMatches(tab) {
		const { model, amounts, search } = this;
		if (tab === "lanes" || tab === "processes") {
			const count =
				tab === "lanes" ? this.lanes.find(search).length : this.processes.list(search).found.length;
			return count
				? `in ${count} of the ${tab === "lanes" ? "threads" : "rows"}`
				: "Nothing matches";
		}
		if (!search.marked.includes(true)) return "Nothing matches";
		const cost = model.costOfStacks(search.marked);
		if (!hasCost(cost)) return "Nothing matches in this part of the profile";
		return model.isDifference
			? amounts.describe(cost)
			: `in ${amounts.share(cost.count)} of stacks`;
	}

	/** @param {ViewState} state */
	arrange({ tab, function: row, subject }) {
		const view = tab === "inverse" ? "flame-view" : `${tab}-view`;
		for (const section of byId("views").children)
			section.toggleAttribute("hidden", section.id !== view);
		byId("timeline").hidden = this.model.slots < 2 || !TABS_WITH_TIMELINE.includes(tab);
		byId("details").hidden = row < 0 || !TABS_WITH_PANEL.includes(tab);
		byId("wait-details").hidden = tab !== "lanes" || !subject;
		document.body.classList.toggle("lanes", tab === "lanes");
	}

	/** The text comes first, since the views get the room that it leaves. */
	draw() {
		const { state } = this.store;
		const { tab } = state;
		this.follow(state);
		const { search } = this;
		const plainly = search?.isTooSlow ? " (as plain text: the pattern could take too long)" : "";
		this.arrange(state);
		this.heading.draw(state);
		this.controls.draw(state);
		showText("matched", search ? this.describeMatches(tab) + plainly : "");
		if (!byId("timeline").hidden) this.timeline.draw();
		this.details.draw(byId("details").hidden ? -1 : state.function);
		if (tab === "flame" || tab === "inverse") this.flame.draw(state, search);
		else this.flame.leave();
		if (tab === "table") this.functions.draw(state, search);
		if (tab === "processes") this.processes.draw(state, search);
		if (tab === "lanes") this.lanes.draw(search);
		if (this.hasNewValue(state.value)) drawHealth(this);
	}
}

const page = new Page(JSON.parse(byId("data").textContent));
