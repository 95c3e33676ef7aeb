// Ties the controls to the model and the views.

const TABS = [
	"backtrace",
	"lanes",
	"locks",
	"flame",
	"inverse",
	"table",
	"processes",
	"stack-use",
	"health",
];
const WAIT_VALUE_NAMES = ["CPU samples", "CPU time", "Number of waits", "Wait time"];

class Page {
	/** @param {Data} data */
	constructor(data) {
		this.model = new Model(data);
		this.flame = new Flame(this.model, (row) => this.pick(row));
		this.tables = new Tables(this.model, (row) => {
			this.pick(row);
			byId(row < 0 ? `tab-${this.tab}` : "details").focus();
			this.drawFlame();
		});
		this.timeline = new Timeline(this.model, (range) => this.chooseRange(range));
		this.processes = new Processes(
			this.model,
			(change) => this.choose(change),
			() => {
				this.show("flame");
				byId("process").focus();
			},
		);
		/** @type {?Choice} */
		this.wanted = null;
		this.lanes = data.waits && this.makeLanes();
		/** @type {Record<string, unknown>} */
		const optional = {
			backtrace: data.backtraces,
			lanes: data.waits,
			locks: data.waits && (data.waits.locks[0]?.row || deadlocksOf(data).length),
			processes: this.processes.isUseful,
			"stack-use": data.stack_use,
		};
		this.tabs = TABS.filter((tab) => !(tab in optional) || optional[tab]);
		this.search = /** @type {HTMLInputElement} */ (byId("search"));
		this.tab = this.tabs[0];
		this.picked = -1;
		/** @type {?boolean[]} */
		this.marked = null;
		byId("program").textContent = visible(data.program.replace(/.*\//, ""));
		byId("program").title = visible(data.program);
		this.setUpPickers();
		this.setUpTabs();
		this.setUpTheme();
		this.tables.drawHealth();
		if (data.backtraces) drawBacktraces(data);
		if (data.stack_use) drawStackUse(data.stack_use);
		this.search.addEventListener("input", () => this.draw());
		window.addEventListener("resize", () => this.draw());
		window.addEventListener("keydown", (event) => {
			if (event.key !== "/" || event.target === this.search || byId("controls").hidden) return;
			event.preventDefault();
			this.search.focus();
		});
		this.show(this.tab);
	}

	makeLanes() {
		return new Lanes(this.model, {
			latest: () => this.wanted ?? this.model.choice,
			choose: (change) => this.choose(change),
			showLanes: () => {
				if (this.tab !== "lanes") this.show("lanes");
				byId("lanes").focus();
			},
			showFunction: (row) => {
				this.picked = row;
				this.show("flame");
				byId("details").focus();
			},
		});
	}

	setUpPickers() {
		const { data } = this.model;
		const sides = /** @type {HTMLSelectElement} */ (byId("side"));
		const values = /** @type {HTMLSelectElement} */ (byId("value"));
		const fold = /** @type {HTMLInputElement} */ (byId("fold"));
		const names = data.waits ? WAIT_VALUE_NAMES : data.types.map((type) => visible(type.name));
		for (const name of names) values.add(new Option(name));
		values.selectedIndex = this.model.choice.type;
		byId("fold-label").hidden =
			Boolean(data.is_folded) || !data.functions.some((each) => each.unnamed);
		fold.checked = false;
		fold.addEventListener("change", () => this.choose({ folded: fold.checked }));
		sides.selectedIndex = 0;
		sides.addEventListener("change", () => this.choose({ side: Side.BOTH + sides.selectedIndex }));
		values.addEventListener("change", () => this.choose({ type: values.selectedIndex }));
	}

	setUpTabs() {
		for (const tab of TABS) {
			byId(`tab-${tab}`).addEventListener("click", () => this.show(tab));
			byId(`tab-${tab}`).hidden = !this.tabs.includes(tab);
		}
		byId("tabs").addEventListener("keydown", (event) => {
			const step = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
			if (!step) return;
			const { tabs } = this;
			this.show(tabs[(tabs.indexOf(this.tab) + step + tabs.length) % tabs.length]);
			byId(`tab-${this.tab}`).focus();
		});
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

	/** During a drag, only the last choice per animation frame is computed. @param {Partial<Choice>} change */
	choose(change) {
		if (!this.wanted) {
			requestAnimationFrame(() => {
				this.model.choose(this.wanted);
				this.wanted = null;
				this.show(this.tab);
			});
		}
		this.wanted = { ...(this.wanted ?? this.model.choice), ...change };
	}

	/** The lanes zoom in on it too. @param {?number[]} range */
	chooseRange(range) {
		const { slot_us: length } = this.model.data;
		this.choose({ range });
		if (!this.lanes) return;
		const window = range && this.lanes.waits.fit(range[0] * length, (range[1] + 1) * length);
		this.choose({ lanes: { ...this.lanes.choice, window } });
	}

	/** Whether the tab is one that shows waits, and not sums by function. */
	get isOnWaits() {
		return this.tab === "lanes" || this.tab === "locks";
	}

	/** @param {number} row */
	pick(row) {
		this.picked = row;
		this.tables.drawDetails(this.isOnWaits ? -1 : row);
	}

	/** Each tab has only the controls that it follows. */
	showControls() {
		const { model, tab, isOnWaits } = this;
		const hasOneValue = ["cpu", "backtrace"].includes(model.data.kind) && !this.lanes;
		byId("controls").hidden = ["backtrace", "stack-use", "locks"].includes(tab);
		byId("timeline").hidden = model.slots < 2 || isOnWaits;
		byId("side-label").hidden = !model.kernelName || isOnWaits;
		byId("value-label").hidden = hasOneValue || isOnWaits;
		byId("wait-details").hidden = tab !== "lanes" || !this.lanes.choice.subject;
		document.body.classList.toggle("lanes", tab === "lanes");
	}

	/** @param {string} chosen */
	show(chosen) {
		this.tab = chosen;
		for (const tab of TABS) {
			byId(`tab-${tab}`).setAttribute("aria-selected", String(tab === chosen));
			byId(`tab-${tab}`).tabIndex = tab === chosen ? 0 : -1;
		}
		byId("flame-view").hidden = chosen !== "flame" && chosen !== "inverse";
		for (const tab of TABS)
			if (tab !== "flame" && tab !== "inverse") byId(`${tab}-view`).hidden = chosen !== tab;
		this.showControls();
		this.processes.followValue();
		this.flame.rebuild(byId("flame-view").hidden ? this.flame.inverse : chosen === "inverse");
		this.pick(this.picked);
		this.draw();
	}

	/** Text that is not a valid regular expression is matched literally. */
	find() {
		const text = this.search.value;
		let pattern = /$./;
		try {
			pattern = new RegExp(text, "i");
		} catch {
			// It may be half typed.
		}
		/** @type {?(label: string) => boolean} */
		this.matches = text ? (label) => label.includes(text) || pattern.test(label) : null;
		this.marked = text ? this.model.labels.map(this.matches) : null;
		this.flame.marked = this.marked ?? [];
		byId("matched").textContent = text
			? `in ${this.model.percent(this.model.widthOf(this.marked))} of stacks`
			: "";
	}

	drawFlame() {
		if (!byId("flame-view").hidden) this.flame.draw();
	}

	describeKernel() {
		const { model } = this;
		if (!model.kernelName || model.choice.side !== Side.BOTH) return [];
		const amount = model.isDifference
			? model.amount(model.kernelTotal)
			: model.percent(model.kernelTotal);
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
		if (this.model.countsWaits() || this.isOnWaits) return "";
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
				: `${idle.toLocaleString("en-US")} ${types[type].name} on idle processors`;
		return `Left out: ${amount}`;
	}

	describeTotal() {
		const { model } = this;
		const { data, choice } = model;
		const amount = model.amountWithUnit(model.total);
		if (data.dumps.length && data.dumps.every((dump) => dump.is_leak_check))
			return `${amount} leaked`;
		if (data.kind === "cpu" && !choice.type)
			return `${amount} (${((model.total * data.period_us) / 1e6).toFixed(2)} s)`;
		if (!data.waits) return amount;
		const isEstimated = model.countsWaits() && this.lanes.isEstimated;
		const words = { 1: " on the CPU", [WAIT_TIME]: " off the CPU" }[choice.type] ?? "";
		return amount + words + (isEstimated ? ", by estimate" : "");
	}

	draw() {
		const { model } = this;
		const { data } = model;
		const { modules, whole_percent: whole } = this.isOnWaits ? data.summaries[1] : model.health;
		byId("summary").textContent = [
			...(this.isOnWaits
				? [this.lanes.describe()]
				: [this.describeTotal(), ...this.describeKernel()]),
			...this.describeMemory(),
			...(data.captures.length && data.lost
				? [`${data.lost.toLocaleString("en-US")} samples lost`]
				: []),
			...(whole === null ? [] : [`${whole.toFixed(1)}% of stacks whole`]),
			...(modules.some((module) => module.next_step)
				? ["some modules are not verified: see Health"]
				: []),
		].join(" \u00b7 ");
		byId("idle").textContent = visible(this.describeIdle());
		byId("idle").hidden = !byId("idle").textContent;
		this.find();
		this.timeline.draw();
		this.drawFlame();
		if (this.tab === "lanes") this.lanes.draw(this.matches);
		if (this.tab === "health") this.tables.drawHealth();
		if (this.tab === "processes") this.processes.drawTable(this.matches);
		if (this.tab === "table") this.tables.drawFunctions(this.marked);
	}
}

const page = new Page(JSON.parse(byId("data").textContent));
