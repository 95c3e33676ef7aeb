// The choice of a process: its menus, and the table of processes.

/** @typedef {{name: string, members: number[]}} Group The processes of one name. */

class Processes {
	/** @param {Model} model @param {(change: Partial<Choice>) => void} choose @param {() => void} leave */
	constructor(model, choose, leave) {
		this.model = model;
		this.choose = choose;
		this.leave = leave;
		this.names = /** @type {HTMLSelectElement} */ (byId("process"));
		this.pids = /** @type {HTMLSelectElement} */ (byId("pid"));
		this.threads = /** @type {HTMLSelectElement} */ (byId("thread"));
		this.limit = PAGE_OF_ROWS;
		/** The menus give the costs in the whole profile, in this value. */
		this.type = model.choice.type;
		this.costs = model.wholeCosts(this.type);
		const { data } = model;
		/** @type {Map<string, Group>} */
		const groups = new Map();
		data.processes.forEach(({ name }, process) => {
			if (!groups.has(name)) groups.set(name, { name, members: [] });
			groups.get(name).members.push(process);
		});
		this.groups = [...groups.values()];
		this.isUseful = Boolean(data.has_processes) && data.processes.length > 1;
		byId("process-label").hidden = !this.isUseful;
		byId("thread-label").hidden = !data.threads.some((thread) => thread.tid);
		this.names.addEventListener("change", () => this.pickName(this.names.selectedIndex - 1));
		this.pids.addEventListener("change", () => this.pickMembers());
		this.threads.addEventListener("change", () => choose({ thread: Number(this.threads.value) }));
		this.listNames();
		this.listPids();
		this.listThreads(null);
	}

	/** Writes the menus again if another value is shown, and keeps what is chosen in them. */
	followValue() {
		const { model } = this;
		if (this.type === model.choice.type) return;
		const group = this.groups[this.names.selectedIndex - 1];
		const pid = this.pids.selectedIndex;
		this.type = model.choice.type;
		this.costs = model.wholeCosts(this.type);
		this.listNames();
		this.names.selectedIndex = this.groups.indexOf(group) + 1;
		this.listPids();
		this.pids.selectedIndex = pid;
		this.listThreads(model.choice.processes);
		this.threads.value = String(model.choice.thread);
	}

	listNames() {
		this.groups = this.ranked(this.groups, this.costs.processes);
		this.names.replaceChildren(new Option(`All ${this.model.data.processes.length}`));
		for (const group of this.isUseful ? this.groups : []) {
			const cost = this.menuAmount(sumOf(group.members, this.costs.processes));
			this.names.add(new Option(`${visible(group.name)} (${this.pidsOf(group)}): ${cost}`));
		}
	}

	/** @param {Group[]} groups @param {Float64Array} costs */
	ranked(groups, costs) {
		return groups
			.map((group) => ({ group, size: Math.abs(sumOf(group.members, costs)) }))
			.sort((a, b) => b.size - a.size)
			.map(({ group }) => group);
	}

	/** @param {number} count */
	menuAmount(count) {
		const { data } = this.model;
		return (data.is_difference && count > 0 ? "+" : "") + this.model.plainAmount(count, this.type);
	}

	/** @param {Group} group */
	pidsOf({ members }) {
		return members.length > 1
			? `${members.length} processes`
			: String(this.model.data.processes[members[0]].pid);
	}

	/** Empty if no name is chosen. */
	get members() {
		return this.groups[this.names.selectedIndex - 1]?.members ?? [];
	}

	listPids() {
		const { members } = this;
		byId("pid-label").hidden = members.length < 2;
		this.pids.replaceChildren(new Option(`All ${members.length}`));
		for (const process of members) {
			const { pid } = this.model.data.processes[process];
			this.pids.add(new Option(`${pid}: ${this.menuAmount(this.costs.processes[process])}`));
		}
	}

	/** @param {?Set<number>} processes */
	listThreads(processes) {
		const { threads } = this.model.data;
		const costs = this.costs.threads;
		const shown = processes ? this.model.threadsOf(processes) : [...threads.keys()];
		const hasPids = shown.some((thread) => threads[thread].pid !== threads[shown[0]].pid);
		this.threads.replaceChildren(
			new Option(shown.length > 1 ? `All ${shown.length}` : "All", "-1"),
		);
		for (const thread of shown.sort((a, b) => costs[b] - costs[a])) {
			const { name, pid, tid } = threads[thread];
			const text = `${visible(name)} (${hasPids ? `${pid}/` : ""}${tid}): ${this.menuAmount(costs[thread])}`;
			this.threads.add(new Option(text, String(thread)));
		}
	}

	/** @param {number} index In `groups`, or -1 for all. */
	pickName(index) {
		this.names.selectedIndex = index + 1;
		this.listPids();
		this.pickMembers();
	}

	pickMembers() {
		const { members } = this;
		const one = this.pids.selectedIndex - 1;
		const processes = members.length ? new Set(one < 0 ? members : [members[one]]) : null;
		this.listThreads(processes);
		this.choose({ processes, thread: -1 });
	}

	/** @param {Group} group @param {number} whole @param {number} largest */
	lineOf(group, whole, largest) {
		const { model } = this;
		const count = sumOf(group.members, model.byProcess.all);
		const kernel = sumOf(group.members, model.byProcess.kernel);
		const bar = (/** @type {string} */ className, /** @type {number} */ part) => {
			const made = element("span", className);
			made.style.width = `${(100 * Math.abs(part)) / largest}%`;
			return made;
		};
		const parts = model.kernelName ? [count - kernel, kernel] : [];
		return element(
			"tr",
			group === this.groups[this.names.selectedIndex - 1] ? "chosen" : "",
			element("td", "number", model.amount(count)),
			element("td", "number note", `${((100 * count) / whole).toFixed(1)}%`),
			...parts.map((part) => element("td", "number", model.amount(part))),
			element("td", "bars", element("div", "", bar("user", count - kernel), bar("kernel", kernel))),
			element(
				"td",
				"",
				button("link", group.name, () => {
					this.pickName(this.groups.indexOf(group));
					this.leave();
				}),
			),
			element("td", "note word", this.pidsOf(group)),
		);
	}

	/** It has every process, whichever is chosen. @param {?(text: string) => boolean} matches */
	drawTable(matches) {
		const { byProcess, data, kernelName } = this.model;
		const sizeOf = (/** @type {Group} */ { members }) => {
			const kernel = sumOf(members, byProcess.kernel);
			return Math.abs(sumOf(members, byProcess.all) - kernel) + Math.abs(kernel);
		};
		const isFound = (/** @type {Group} */ { name, members }) =>
			!matches ||
			matches(name) ||
			members.some((each) => matches(String(data.processes[each].pid)));
		const groups = this.ranked(this.groups.filter(sizeOf).filter(isFound), byProcess.all);
		const largest = groups.reduce((most, group) => Math.max(most, sizeOf(group)), 0);
		const whole = this.groups.reduce((sum, group) => sum + sizeOf(group), 0);
		const headings = [
			...["Total", "", ...(kernelName ? ["User", "Kernel"] : [])].map((text) =>
				element("th", "number", text),
			),
			...["", "Process", "Pid"].map((text) => element("th", "", text)),
		];
		const lines = groups.slice(0, this.limit).map((group) => this.lineOf(group, whole, largest));
		const view = byId("processes-view");
		view.replaceChildren(table("", headings, lines));
		if (!groups.length) view.append(element("p", "note", "No process is left to show."));
		offerMore(view, groups.length, this.limit, () => {
			this.limit *= 2;
			this.drawTable(matches);
		});
	}
}
