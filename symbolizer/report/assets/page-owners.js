// The processes and threads that the reader can choose. Two runs share no ids, so in a difference
// each stands with its namesakes on the other side. Nothing here touches the DOM.

/**
 * @typedef {object} Owner Some processes, or some threads.
 * @property {string} key What the view's state calls it.
 * @property {string} name
 * @property {string} about Its id, or how many it stands for. It may be empty.
 * @property {number[]} members Indexes in the data's processes or threads.
 */

/** As bits: the sides of a difference on which something has samples. */
const [BEFORE, AFTER] = [1, 2];
/** The kernel cuts a program's name to this length for its threads. */
const THREAD_NAME_LENGTH = 15;

/** @param {number[]} indexes @param {(index: number) => string} nameOf */
function groupByName(indexes, nameOf) {
	/** @type {Map<string, number[]>} */
	const groups = new Map();
	for (const index of indexes) {
		const name = nameOf(index);
		if (!groups.has(name)) groups.set(name, []);
		groups.get(name).push(index);
	}
	return [...groups];
}

/** Says how many there are on each side, unless that is one. @param {number[]} members @param {Uint8Array} sides @param {string} things */
function describeSides(members, sides, things) {
	const [before, after] = [BEFORE, AFTER].map(
		(side) => members.filter((each) => sides[each] & side).length,
	);
	const most = Math.max(before, after);
	const count = most > 1 ? `${most} ${things}` : "";
	if (before === after) return count;
	if (before && after) return `${things}: ${before} before, ${after} after`;
	return [count, `only ${before ? "before" : "after"}`].filter(Boolean).join(", ");
}

/** If each side has just one of these names, both become "OLD → NEW". @param {string[][]} names Of each side. */
function pairNames(names) {
	const [before, after] = names.map((each) => [...new Set(each)]);
	const isPair = before.length === 1 && after.length === 1 && before[0] !== after[0];
	return (/** @type {string} */ name) =>
		isPair && (name === before[0] || name === after[0]) ? `${before[0]} \u2192 ${after[0]}` : name;
}

class Owners {
	/** @param {Model} model */
	constructor({ data, stride }) {
		this.data = data;
		this.threadSides = new Uint8Array(data.threads.length);
		this.processSides = new Uint8Array(data.processes.length);
		this.threadsByProcess = data.processes.map(() => /** @type {Set<number>} */ (new Set()));
		for (let at = 0, { samples } = data; at < samples.length; at += stride) {
			const [thread, process] = [samples[at + Column.THREAD], samples[at + Column.PROCESS]];
			const side = samples[at + Column.IS_BASE] ? BEFORE : AFTER;
			this.threadSides[thread] |= side;
			this.processSides[process] |= side;
			this.threadsByProcess[process].add(thread);
		}
		/** The names of each side's processes. */
		this.programs = [BEFORE, AFTER].map((side) => [
			...new Set(
				data.processes.filter((_, at) => this.processSides[at] & side).map(({ name }) => name),
			),
		]);
		/** One for each name. */
		this.processes = this.groupProcesses();
		const choices = data.is_difference ? this.processes : data.processes;
		this.hasProcesses = Boolean(data.has_processes) && choices.length > 1;
		this.hasThreads = data.threads.some((thread) => thread.tid);
		this.threadName = this.pairThreadNames();
	}

	/** @returns {Owner[]} */
	groupProcesses() {
		const { processes, is_difference: isDifference } = this.data;
		const paired = pairNames(this.programs);
		const count = (/** @type {number[]} */ members) =>
			members.length > 1 ? `${members.length} processes` : String(processes[members[0]].pid);
		return groupByName([...processes.keys()], (at) => paired(processes[at].name)).map(
			([name, members]) => ({
				key: name,
				name,
				about: isDifference
					? describeSides(members, this.processSides, "processes")
					: count(members),
				members,
			}),
		);
	}

	/** A thread has its program's name until it takes another, so a renamed program's has changed. */
	pairThreadNames() {
		const { threads } = this.data;
		if (this.programs.some((names) => names.length !== 1)) return pairNames([[], []]);
		const [before, after] = [BEFORE, AFTER].map((side) =>
			threads.filter((_, at) => this.threadSides[at] & side),
		);
		const inherited = (/** @type {Data["threads"]} */ own, others = own, program = "") => {
			const taken = new Set(others.map(({ name }) => name));
			return own
				.filter(
					({ pid, tid, name }) => tid === pid || name === program.slice(0, THREAD_NAME_LENGTH),
				)
				.map(({ name }) => name)
				.filter((name) => !taken.has(name));
		};
		return pairNames([
			inherited(before, after, this.programs[0][0]),
			inherited(after, before, this.programs[1][0]),
		]);
	}

	/** @param {?string} key */
	process(key) {
		return this.processes.find((each) => each.key === key);
	}

	/** The single processes of a name, if there is a choice. @param {?string} process @returns {Owner[]} */
	pidsOf(process) {
		const members = this.process(process)?.members ?? [];
		return (members.length < 2 || this.data.is_difference ? [] : members).map((member) => {
			const key = String(this.data.processes[member].pid);
			return { key, name: key, about: "", members: [member] };
		});
	}

	/** Null for all. @param {Pick<ViewState, "process" | "pid">} state */
	processesIn({ process, pid }) {
		const owner = this.pidsOf(process).find(({ key }) => key === pid) ?? this.process(process);
		return owner ? new Set(owner.members) : null;
	}

	/** Those of the chosen processes. @param {Pick<ViewState, "process" | "pid">} state @returns {Owner[]} */
	threadsOf(state) {
		const { threads, is_difference: isDifference } = this.data;
		const processes = this.processesIn(state);
		const shown = processes
			? [...new Set([...processes].flatMap((each) => [...this.threadsByProcess[each]]))]
			: [...threads.keys()];
		if (isDifference) return this.namesakes(shown);
		const hasPids = shown.some((thread) => threads[thread].pid !== threads[shown[0]].pid);
		return shown.map((thread) => {
			const { name, pid, tid } = threads[thread];
			const about = `${hasPids ? `${pid}/` : ""}${tid}`;
			return { key: `${pid}.${tid}.${name}`, name, about, members: [thread] };
		});
	}

	/** A main thread that shares its name can also be chosen alone. @param {number[]} shown @returns {Owner[]} */
	namesakes(shown) {
		const { threads } = this.data;
		const owner = (/** @type {string} */ key, name = "", members = shown) => ({
			key,
			name,
			about: describeSides(members, this.threadSides, "threads"),
			members,
		});
		return groupByName(shown, (at) => this.threadName(threads[at].name)).flatMap(([name, all]) => {
			const main = all.filter((at) => threads[at].tid === threads[at].pid);
			const shownName = name || "[unnamed]";
			const isShared = main.length && main.length < all.length;
			return [
				owner(`all.${name}`, shownName, all),
				...(isShared ? [owner(`main.${name}`, `${shownName}, main thread`, main)] : []),
			];
		});
	}

	/** Null for all. @param {ViewState} state */
	threadsIn(state) {
		if (state.thread === null) return null;
		return new Set(this.threadsOf(state).find(({ key }) => key === state.thread).members);
	}
}
