// The profile, and its sums for what the reader has chosen. Nothing here touches the DOM.
"use strict";

/**
 * @typedef {{name: string, inlined: boolean, in_library: number, module: ?string, file: ?string,
 *   unnamed: boolean, description: ?string, is_marker?: boolean, is_process?: boolean,
 *   in_kernel?: boolean, kernel_module?: string, shorter?: string[]}} Callable
 * @typedef {{path: string, own: number, cumulative: number, status: string, reason: string,
 *   file: ?string, debug_file: ?string, next_step: ?string}} Module
 * @typedef {{name: string, path: string, file: number, is_found: number, is_stale: number,
 *   first: number, text: string[]}} Listing
 * @typedef {{run: number, is_last: number, is_leak_check: number,
 *   time_us: number, peak_bytes: number, path: string}} Dump
 * @typedef {{idle: number, period_us: number, cores: number, length_us: number,
 *   by_ptrace: number}} Capture A file that was recorded from outside.
 *
 * @typedef {object} Data What html.c writes.
 * @property {string} program
 * @property {string} kind
 * @property {boolean} is_difference
 * @property {number} is_folded Whether --fold-unnamed was given.
 * @property {number} period_us
 * @property {?number} whole_percent
 * @property {number} lost
 * @property {string[]} remarks
 * @property {{pid: number, tid: number, name: string, count: number}[]} threads
 * @property {number} has_processes Whether the profile is one that names its processes.
 * @property {{pid: number, name: string}[]} processes
 * @property {Capture[]} captures
 * @property {Module[]} modules
 * @property {Callable[]} functions
 * @property {number[][]} lines Each is a function, a file and a line.
 * @property {number[]} function_tree A depth and a function for each node, callers first.
 * @property {number[]} line_tree The same with lines.
 * @property {Dump[]} dumps
 * @property {number[]} samples For each, the columns of Column and then its values.
 * @property {number} slot_us The length of a step of the timeline, or 0 if there are no times.
 * @property {number} type
 * @property {{name: string, unit: string}[]} types
 * @property {Listing[]} listings
 * @property {{explained: ?number, resident: ?number}} [memory]
 * @property {Backtrace[]} [backtraces] Of the crashes in a group, only its example has stacks.
 * @property {CrashGroup[]} [crash_groups]
 * @property {string} [crash_summary]
 * @property {number} [skipped_crashes]
 * @property {StackUse[]} [stack_use]
 * @property {Deadlock[]} [deadlocks]
 * @property {Deadlock[]} [lock_hazards]
 * @property {WaitData} [waits]
 * @property {{total: number, modules: Module[], whole_percent: ?number}[]} [summaries] With waits: that of the
 *   CPU samples, and that of the wait time.
 *
 * @typedef {object} Choice
 * @property {number} type
 * @property {number} thread Or -1 for all.
 * @property {?Set<number>} processes Or null for all.
 * @property {number} side One of Side.
 * @property {?number[]} range The first and last slot or dump, or null for the whole profile.
 * @property {boolean} folded
 * @property {LaneChoice} lanes
 */

const Column = {
	FUNCTION_NODE: 0,
	LINE_NODE: 1,
	THREAD: 2,
	PROCESS: 3,
	IS_BASE: 4,
	SIDE: 5,
	SLOT: 6,
	SPAN: 7,
	VALUES: 8,
};
/** Where a sample's innermost frame is. */
const Side = { BOTH: -1, USER: 0, KERNEL: 1 };
/** The values of a recording of waits that follow its CPU samples and its CPU time. */
const [WAIT_COUNT, WAIT_TIME] = [2, 3];

/** @param {number[]} indexes @param {Float64Array} figures */
function sumOf(indexes, figures) {
	return indexes.reduce((sum, index) => sum + figures[index], 0);
}

/** @param {number} bytes */
function sizeText(bytes) {
	const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10), 4);
	return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} count */
function numberText(count) {
	return count.toLocaleString("en-US");
}

/** To three digits, in the unit that suits it. @param {number} microseconds */
function durationText(microseconds) {
	const size = Math.abs(microseconds);
	if (size < 999.5) return `${Math.round(microseconds)} \u00b5s`;
	const [scale, unit] = size < 999500 ? [1e3, "ms"] : [1e6, "s"];
	const digits = Number(size < 99.95 * scale) + Number(size < 9.995 * scale);
	return `${(microseconds / scale).toFixed(digits)} ${unit}`;
}

/** Nodes are numbered callers first, so the subtree of `node` is all from it up to `end[node]`. */
class Tree {
	/** @param {number[]} pairs */
	constructor(pairs) {
		const count = pairs.length / 2;
		const path = [];
		this.count = count;
		this.row = new Int32Array(count);
		this.parent = new Int32Array(count);
		this.end = new Int32Array(count).fill(count);
		this.own = new Float64Array(count);
		this.total = new Float64Array(count);
		/** The node that takes the samples of each node in the data. */
		this.nodeOf = Int32Array.from({ length: count }, (_, node) => node);
		for (let node = 0; node < count; node++) {
			while (path.length > pairs[2 * node]) this.end[path.pop()] = node;
			this.row[node] = pairs[2 * node + 1];
			this.parent[node] = path.length ? path[path.length - 1] : -1;
			path.push(node);
		}
	}

	/**
	 * The tree without its unnamed functions, by the rules of fold.c.
	 * @param {(row: number) => Callable} functionOf
	 */
	folded(functionOf) {
		/** @typedef {{row: number, number: number, children: Map<number, Step>}} Step */
		const stepOf = (/** @type {Step} */ caller, /** @type {number} */ row) => {
			if (!caller.children.has(row))
				caller.children.set(row, { row, number: 0, children: new Map() });
			return caller.children.get(row);
		};
		/** @type {Step} */
		const root = { row: -1, number: -1, children: new Map() };
		/** @type {{own: Step, caller: Step, isNamed: boolean}[]} */
		const places = [];
		this.row.forEach((row, node) => {
			const above = places[this.parent[node]] ?? { own: root, caller: root, isNamed: false };
			const { unnamed, is_marker: marker, is_process: process } = functionOf(row);
			const isMarker = marker || process;
			if (unnamed) {
				places.push(above.isNamed ? above : { ...above, own: stepOf(above.own, row) });
			} else {
				const own = stepOf(isMarker ? above.own : above.caller, row);
				places.push({ own, caller: own, isNamed: !isMarker });
			}
		});
		const lastFirst = (/** @type {Step} */ a, /** @type {Step} */ b) =>
			Number(functionOf(a.row).name < functionOf(b.row).name) -
			Number(functionOf(a.row).name > functionOf(b.row).name);
		const pairs = [];
		for (const waiting = [{ step: root, depth: -1 }]; waiting.length; ) {
			const { step, depth } = waiting.pop();
			if (step !== root) step.number = pairs.push(depth, step.row) / 2 - 1;
			for (const child of [...step.children.values()].sort(lastFirst))
				waiting.push({ step: child, depth: depth + 1 });
		}
		const tree = new Tree(pairs);
		tree.nodeOf = Int32Array.from(places, (place) => place.own.number);
		return tree;
	}

	/** Adds each node's figure to all its callers'. @param {Float64Array} figures */
	accumulate(figures) {
		for (let node = this.count - 1; node >= 0; node--) {
			if (this.parent[node] >= 0) figures[this.parent[node]] += figures[node];
		}
	}

	/**
	 * Sums by key, counting recursion once. A negative key leaves a node out.
	 * @param {number} keys @param {(node: number) => number} keyOf
	 */
	sumBy(keys, keyOf, totals = this.total) {
		const own = new Float64Array(keys);
		const total = new Float64Array(keys);
		const countedTo = new Int32Array(keys);
		for (let node = 0; node < this.count; node++) {
			const key = keyOf(node);
			if (key < 0) continue;
			own[key] += this.own[node];
			if (node < countedTo[key]) continue;
			total[key] += totals[node];
			countedTo[key] = this.end[node];
		}
		return { own, total };
	}
}

class Model {
	/** @param {Data} data */
	constructor(data) {
		this.data = data;
		this.stride = Column.VALUES + data.types.length;
		this.plant(false);
		this.labels = data.functions.map((each) => each.name + (each.inlined ? " (inline)" : ""));
		this.slots = data.dumps.length;
		for (let at = 0; data.slot_us && at < data.samples.length; at += this.stride) {
			const end = data.samples[at + Column.SLOT] + data.samples[at + Column.SPAN];
			this.slots = Math.max(this.slots, end);
		}
		this.hasKernel = data.functions.some((each) => each.in_kernel);
		const hasOnlyWaits = data.waits && !data.summaries[0].total;
		this.choose({
			type: hasOnlyWaits && !this.countsWaits(data.type) ? WAIT_TIME : data.type,
			thread: -1,
			processes: null,
			side: Side.BOTH,
			range: null,
			folded: false,
			lanes: {
				window: null,
				cursor: -1,
				subject: null,
				order: "thread",
				showsIdle: false,
				limit: PAGE_OF_LANES,
			},
		});
	}

	countsWaits(type = this.choice.type) {
		return Boolean(this.data.waits) && type >= WAIT_COUNT;
	}

	/** What the samples on the kernel's side are in. It is empty if there are none, and for waits. */
	get kernelName() {
		if (!this.hasKernel || this.countsWaits()) return "";
		return this.data.captures.some((capture) => capture.by_ptrace) ? "system calls" : "the kernel";
	}

	/** The share of whole stacks and the modules, with the value in which their costs are. */
	get health() {
		const { data } = this;
		if (!data.summaries) return { ...data, type: data.type };
		const type = this.countsWaits() ? WAIT_TIME : 0;
		return { ...data.summaries[Number(type > 0)], type };
	}

	/** Each thread's and each process's cost in the whole profile. @param {number} type */
	wholeCosts(type) {
		const { samples, threads, processes, dumps } = this.data;
		const costs = {
			threads: new Float64Array(threads.length),
			processes: new Float64Array(processes.length),
		};
		for (let at = 0; at < samples.length; at += this.stride) {
			const isCounted = dumps[samples[at + Column.SLOT]]?.is_last ?? 1;
			const sign = samples[at + Column.IS_BASE] ? -1 : isCounted;
			const count = sign * samples[at + Column.SPAN] * samples[at + Column.VALUES + type];
			costs.threads[samples[at + Column.THREAD]] += count;
			costs.processes[samples[at + Column.PROCESS]] += count;
		}
		return costs;
	}

	/** The range that covers these times. @param {?number[]} window */
	slotsOf(window) {
		const { slot_us: length } = this.data;
		if (!window || !length || !this.slots) return null;
		return [window[0], window[1] - 1].map((time) =>
			Math.min(Math.floor(time / length), this.slots - 1),
		);
	}

	/** Makes the trees, with no counts yet. @param {boolean} folded */
	plant(folded) {
		const { data } = this;
		this.isFolded = folded;
		const calls = new Tree(data.function_tree);
		const lines = new Tree(data.line_tree);
		this.calls = folded ? calls.folded((row) => data.functions[row]) : calls;
		this.lines = folded ? lines.folded((row) => data.functions[data.lines[row][0]]) : lines;
		// In a difference, a stack is as wide as its larger side, so that what has gone shows.
		this.ownWidth = new Float64Array(this.calls.count);
		this.width = new Float64Array(this.calls.count);
	}

	/** Dumps are cumulative, so a range of them stands for the last minus the first. */
	slotSigns() {
		const { range } = this.choice;
		const { dumps } = this.data;
		if (!dumps.length) {
			return Array.from({ length: Math.max(this.slots, 1) }, (_, slot) =>
				Number(!range || (slot >= range[0] && slot <= range[1])),
			);
		}
		return dumps.map((dump, slot) => {
			if (!range) return dump.is_last;
			if (slot === range[1]) return 1;
			return slot === range[0] && dump.run === dumps[range[1]].run ? -1 : 0;
		});
	}

	/** @param {Choice} choice */
	choose(choice) {
		const [before, after] = [this.choice, choice].map((each) => Object.entries(each ?? {}));
		this.choice = choice;
		// No sum depends on the choices in the lanes.
		if (after.every(([key, value], at) => key === "lanes" || value === before[at]?.[1])) return;
		if (choice.folded !== this.isFolded) this.plant(choice.folded);
		const { calls, lines, ownWidth, width, data } = this;
		const signs = this.slotSigns();
		const signsBefore = [0];
		signs.forEach((sign, slot) => signsBefore.push(signsBefore[slot] + sign));
		const chosenSide = this.kernelName ? choice.side : Side.BOTH;
		const baseSign = signs.includes(-1) ? 0 : -1;
		this.isDifference = data.is_difference || signs.includes(-1);
		this.bySlot = new Float64Array(this.slots);
		this.kernelBySlot = new Float64Array(this.slots);
		/** These follow only the range and the value, so that they can guide the other choices. */
		this.byProcess = {
			all: new Float64Array(data.processes.length),
			kernel: new Float64Array(data.processes.length),
		};
		this.total = 0;
		this.kernelTotal = 0;
		this.totalWidth = 0;
		for (const figures of [calls.own, lines.own, ownWidth]) figures.fill(0);
		for (let at = 0, { samples } = data; at < samples.length; at += this.stride) {
			const slot = this.slots ? samples[at + Column.SLOT] : 0;
			const value = samples[at + Column.VALUES + choice.type];
			const process = samples[at + Column.PROCESS];
			const side = samples[at + Column.SIDE];
			const isBase = samples[at + Column.IS_BASE];
			const span = samples[at + Column.SPAN];
			let count = value * (this.slots ? signsBefore[slot + span] - signsBefore[slot] : span);
			if (isBase) count = data.dumps.length ? value * baseSign : -count;
			this.byProcess.all[process] += count;
			this.byProcess.kernel[process] += side * count;
			if (choice.thread >= 0 && samples[at + Column.THREAD] !== choice.thread) continue;
			if (choice.processes && !choice.processes.has(process)) continue;
			if (chosenSide !== Side.BOTH && side !== chosenSide) continue;
			for (let each = slot; !isBase && each < slot + span; each++) {
				this.bySlot[each] += value;
				this.kernelBySlot[each] += side * value;
			}
			this.kernelTotal += side * count;
			const node = calls.nodeOf[samples[at + Column.FUNCTION_NODE]];
			calls.own[node] += count;
			lines.own[lines.nodeOf[samples[at + Column.LINE_NODE]]] += count;
			ownWidth[node] += Math.max(count, 0);
			this.total += count;
		}
		for (let node = 0; node < calls.count; node++) {
			ownWidth[node] = Math.max(ownWidth[node], ownWidth[node] - calls.own[node]);
			this.totalWidth += ownWidth[node];
		}
		width.set(ownWidth);
		calls.accumulate(width);
		calls.total.set(calls.own);
		calls.accumulate(calls.total);
		this.byFunction = calls.sumBy(this.labels.length, (node) => calls.row[node]);
	}

	/** The threads that have samples of these processes, in order. @param {Set<number>} processes */
	threadsOf(processes) {
		/** @type {Set<number>} */
		const threads = new Set();
		for (let at = 0, { samples } = this.data; at < samples.length; at += this.stride) {
			if (processes.has(samples[at + Column.PROCESS])) threads.add(samples[at + Column.THREAD]);
		}
		return [...threads].sort((a, b) => a - b);
	}

	/** @param {number} row */
	neighbours(row) {
		const { calls } = this;
		const above = (/** @type {number} */ node) =>
			calls.parent[node] < 0 ? -1 : calls.row[calls.parent[node]];
		const keys = this.labels.length;
		return {
			callers: calls.sumBy(keys, (node) =>
				calls.row[node] === row && above(node) !== row ? above(node) : -1,
			).total,
			callees: calls.sumBy(keys, (node) =>
				above(node) === row && calls.row[node] !== row ? calls.row[node] : -1,
			).total,
		};
	}

	/** The lines of a function that have any cost. @param {number} row */
	linesOf(row) {
		const { lines, data } = this;
		lines.total.set(lines.own);
		lines.accumulate(lines.total);
		const sums = lines.sumBy(data.lines.length, (node) => lines.row[node]);
		return data.lines.flatMap(([owner, file, line], at) =>
			owner === row && (sums.own[at] || sums.total[at])
				? [{ file, line, own: sums.own[at], total: sums.total[at] }]
				: [],
		);
	}

	/** The width of the stacks that hold a marked function. @param {boolean[]} marked */
	widthOf(marked) {
		return this.calls.sumBy(1, (node) => (marked[this.calls.row[node]] ? 0 : -1), this.width)
			.total[0];
	}

	/** @param {number} count */
	amount(count, type = this.choice.type) {
		const sign = this.isDifference && count > 0 ? "+" : "";
		return sign + this.plainAmount(count, type);
	}

	/** @param {number} count */
	plainAmount(count, type = this.choice.type) {
		const { unit } = this.data.types[type];
		if (unit === "microseconds") return durationText(count);
		return unit === "bytes" ? sizeText(count) : numberText(count);
	}

	/** What follows an amount. A size or a time has its unit already. */
	unitSuffix() {
		const { name, unit } = this.data.types[this.choice.type];
		if (unit === "bytes" || unit === "microseconds") return "";
		return ` ${unit === "count" ? name.replace(/^.*_objects$/, "objects") : unit}`;
	}

	/** @param {number} count */
	amountWithUnit(count) {
		return this.amount(count) + this.unitSuffix();
	}

	/** @param {number} count */
	percent(count) {
		return `${(this.totalWidth ? (100 * count) / this.totalWidth : 0).toFixed(1)}%`;
	}
}
