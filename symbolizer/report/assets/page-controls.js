// The search box, the menus and the tabs. Each changes the view's state, and shows only that.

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

/** Whether the tab is one that shows waits, and not sums by function. @param {string} tab */
function isOnWaits(tab) {
	return tab === "lanes" || tab === "locks";
}

/** @param {string} id */
function inputById(id) {
	return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {string} id */
function menuById(id) {
	return /** @type {HTMLSelectElement} */ (byId(id));
}

/** A menu of processes or of threads, whose first item stands for all. */
class OwnerMenu {
	/** @param {string} id @param {(key: ?string) => void} choose */
	constructor(id, choose) {
		this.menu = menuById(id);
		/** @type {?string[]} */
		this.keys = [];
		this.menu.addEventListener("change", () => choose(this.keys[this.menu.selectedIndex]));
	}

	/** @param {Owner[]} owners @param {Tally} costs @param {Context} context */
	list(owners, costs, { model, amounts }) {
		const { is_difference: isDifference } = model.data;
		const ranked = owners
			.map((owner) => ({ ...owner, cost: costs.sumOf(owner.members) }))
			.sort((a, b) => largestFirst(a.cost, b.cost));
		const all = owners.reduce((sum, { members }) => sum + members.length, 0);
		this.keys = [null, ...ranked.map(({ key }) => key)];
		this.menu.replaceChildren(new Option(all > 1 && !isDifference ? `All ${all}` : "All"));
		for (const { name, about, cost } of ranked) {
			const change = isDifference && cost.before ? `, ${changeText(cost)}` : "";
			const amount = amounts.signed(cost.count, isDifference) + change;
			this.menu.add(new Option(`${visible(name)}${about && ` (${about})`}: ${amount}`));
		}
	}

	/** @param {?string} key */
	show(key) {
		this.menu.selectedIndex = this.keys.indexOf(key);
	}
}

class Controls {
	/** @param {Context} context @param {string[]} tabs Those that this report has. */
	constructor(context, tabs) {
		const { model, store } = context;
		const { data } = model;
		this.context = context;
		this.hasNewValue = changeDetector();
		this.hasNewMembers = changeDetector();
		this.processes = new OwnerMenu("process", (process) =>
			store.go({ process, pid: null, thread: null }),
		);
		this.pids = new OwnerMenu("pid", (pid) => store.go({ pid, thread: null }));
		this.threads = new OwnerMenu("thread", (thread) => store.go({ thread }));
		const names = data.waits ? WAIT_VALUE_NAMES : data.types.map((type) => visible(type.name));
		for (const name of names) menuById("value").add(new Option(name));
		/** @type {Record<string, () => Partial<ViewState>>} */
		const changes = {
			value: () => ({ value: menuById("value").selectedIndex }),
			side: () => ({ side: Side.BOTH + menuById("side").selectedIndex }),
			fold: () => ({ fold: inputById("fold").checked }),
		};
		for (const [id, change] of Object.entries(changes))
			byId(id).addEventListener("change", () => store.go(change()));
		byId("reset-all").addEventListener("click", () => store.go(store.whole));
		// Otherwise the browser puts back what they once held, after Back or a reload.
		for (const control of document.querySelectorAll("input, select"))
			control.setAttribute("autocomplete", "off");
		this.setUpSearch();
		this.setUpTabs(tabs);
	}

	setUpSearch() {
		const { store } = this.context;
		const box = inputById("search");
		box.maxLength = LONGEST_SEARCH;
		box.addEventListener("input", () =>
			box.value ? store.glide("search", { search: box.value }) : store.go({ search: "" }),
		);
		window.addEventListener("keydown", (event) => {
			if (event.target !== box && !byId("controls").hidden)
				actOnKey(event, { "/": () => box.focus() });
		});
	}

	/** @param {string[]} tabs */
	setUpTabs(tabs) {
		const { store } = this.context;
		for (const tab of TABS) {
			byId(`tab-${tab}`).addEventListener("click", () => store.go({ tab }));
			byId(`tab-${tab}`).hidden = !tabs.includes(tab);
		}
		const move = (/** @type {number} */ step) => {
			const tab = tabs.at((tabs.indexOf(store.state.tab) + step) % tabs.length);
			store.go({ tab });
			byId(`tab-${tab}`).focus();
		};
		byId("tabs").addEventListener("keydown", (event) =>
			actOnKey(event, { ArrowLeft: () => move(-1), ArrowRight: () => move(1) }),
		);
	}

	/** The menus give the costs in the whole profile, in the value that is shown. @param {ViewState} state */
	drawOwners(state) {
		const { context } = this;
		const { model, owners } = context;
		if (this.hasNewValue(state.value)) {
			this.costs = model.wholeCosts();
			this.processes.list(
				owners.hasProcesses ? owners.processes : [],
				this.costs.processes,
				context,
			);
		}
		if (this.hasNewMembers(state.value, state.process, state.pid)) {
			this.pids.list(owners.pidsOf(state.process), this.costs.processes, context);
			this.threads.list(owners.threadsOf(state), this.costs.threads, context);
		}
		this.processes.show(state.process);
		this.pids.show(state.pid);
		this.threads.show(state.thread);
		byId("process-label").hidden = !owners.hasProcesses;
		byId("pid-label").hidden = this.pids.keys.length < 2;
		byId("thread-label").hidden = !owners.hasThreads;
	}

	/** Each tab has only the controls that it follows. @param {ViewState} state */
	draw(state) {
		const { model, store } = this.context;
		const onWaits = isOnWaits(state.tab);
		this.drawOwners(state);
		// Setting it moves the caret.
		if (inputById("search").value !== state.search) inputById("search").value = state.search;
		inputById("fold").checked = state.fold;
		menuById("side").selectedIndex = state.side - Side.BOTH;
		menuById("value").selectedIndex = state.value;
		byId("reset-all").setAttribute("aria-disabled", String(store.isWhole));
		byId("controls").hidden = ["backtrace", "stack-use", "locks"].includes(state.tab);
		byId("fold-label").hidden = !model.canFold || onWaits;
		byId("side-label").hidden = !model.kernelName || onWaits;
		byId("value-label").hidden = model.offeredTypes.length < 2 || onWaits;
		for (const tab of TABS) {
			byId(`tab-${tab}`).setAttribute("aria-selected", String(tab === state.tab));
			byId(`tab-${tab}`).tabIndex = tab === state.tab ? 0 : -1;
		}
	}
}
