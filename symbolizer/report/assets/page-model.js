// The profile's sums for what the reader has chosen. Nothing here touches the DOM.

/**
 * @typedef {object} Choice The part of the view's state that the sums depend on.
 * @property {number} type
 * @property {?Set<number>} threads Or null for all.
 * @property {?Set<number>} processes Or null for all.
 * @property {number} side One of Side.
 * @property {?number[]} range The first and last slot or dump, or null for the whole profile.
 * @property {boolean} folded
 *
 * @typedef {{count: number, before: number}} Cost In a difference, `count` is the change from
 *   `before`. Otherwise `before` is 0.
 * @typedef {{own: (key: number) => Cost, total: (key: number) => Cost}} Costs
 */

/** In a difference, what has not changed has a cost too. @param {Cost} cost */
function hasCost({ count, before }) {
	return Boolean(count || before);
}

/** Orders costs by size, or in a difference by the size of the change. @param {Cost} a @param {Cost} b */
function largestFirst(a, b) {
	return Math.abs(b.count) - Math.abs(a.count) || b.before - a.before;
}

/** The costs of numbered things, such as threads. */
class Tally {
	/** @param {number} size */
	constructor(size) {
		this.counts = new Float64Array(size);
		this.before = new Float64Array(size);
	}

	/** @param {number} index @param {number} count @param {number} before */
	add(index, count, before) {
		this.counts[index] += count;
		this.before[index] += before;
	}

	/** @param {number[]} indexes @returns {Cost} */
	sumOf(indexes) {
		const sum = (/** @type {Float64Array} */ figures) =>
			indexes.reduce((total, index) => total + figures[index], 0);
		return { count: sum(this.counts), before: sum(this.before) };
	}
}

/** It has no sums until choose() is called. */
class Model {
	/** @param {Data} data */
	constructor(data) {
		this.data = data;
		this.stride = Column.VALUES + data.types.length;
		this.labels = data.functions.map((each) => each.name + (each.inlined ? " (inline)" : ""));
		/** Unlike the labels, these tell a process from a function of the same name. */
		this.keys = this.labels.map((label, row) =>
			data.functions[row].is_process ? `[process] ${label}` : label,
		);
		this.slots = data.dumps.length;
		for (let at = 0; data.slot_us && at < data.samples.length; at += this.stride) {
			const end = data.samples[at + Column.SLOT] + data.samples[at + Column.SPAN];
			this.slots = Math.max(this.slots, end);
		}
		this.hasKernel = data.functions.some((each) => each.in_kernel);
		const hasOnlyWaits = data.waits && !data.summaries[0].total;
		this.firstType = hasOnlyWaits && !this.countsWaits(data.type) ? WAIT_TIME : data.type;
		/** The values that the reader can choose. CPU time would only repeat the number of samples. */
		this.offeredTypes =
			["cpu", "backtrace"].includes(data.kind) && !data.waits
				? [data.type]
				: [...data.types.keys()];
		this.canFold = !data.is_folded && data.functions.some((each) => each.unnamed);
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

	/** Each thread's and each process's cost in the whole profile. */
	wholeCosts() {
		const { samples, threads, processes, dumps } = this.data;
		const costs = { threads: new Tally(threads.length), processes: new Tally(processes.length) };
		for (let at = 0; at < samples.length; at += this.stride) {
			const isBase = samples[at + Column.IS_BASE];
			const sign = isBase ? -1 : (dumps[samples[at + Column.SLOT]]?.is_last ?? 1);
			const value = samples[at + Column.SPAN] * samples[at + Column.VALUES + this.choice.type];
			costs.threads.add(samples[at + Column.THREAD], sign * value, isBase * value);
			costs.processes.add(samples[at + Column.PROCESS], sign * value, isBase * value);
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
		const calls = new Tree(data.function_tree);
		const lines = new Tree(data.line_tree);
		this.calls = folded ? calls.folded((row) => data.functions[row]) : calls;
		this.lines = folded ? lines.folded((row) => data.functions[data.lines[row][0]]) : lines;
		/** In a difference, a stack is as wide as its larger side, so that what has gone shows. */
		this.width = {
			own: new Float64Array(this.calls.count),
			total: new Float64Array(this.calls.count),
		};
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

	/** Views tell that the sums have changed by `choice` being another object. @param {Choice} choice */
	choose(choice) {
		if (choice.folded !== this.choice?.folded) this.plant(choice.folded);
		this.choice = choice;
		const { calls, lines, width } = this;
		const signs = this.slotSigns();
		/** Whether one dump is compared with another. */
		this.isGrowth = signs.includes(-1);
		this.isDifference = this.data.is_difference || this.isGrowth;
		const cleared = [
			calls,
			lines,
			width,
			...(this.isDifference ? [calls.before, lines.before] : []),
		];
		for (const figures of cleared) figures.own.fill(0);
		this.addSamples(signs);
		this.totalWidth = 0;
		for (let node = 0; node < calls.count; node++) {
			width.own[node] = Math.max(width.own[node], width.own[node] - calls.own[node]);
			this.totalWidth += width.own[node];
		}
		calls.accumulate(width);
		this.accumulate(calls);
		this.byFunction = this.costsBy(calls, this.labels.length, (node) => calls.row[node]);
	}

	/** @param {number[]} signs How each slot counts. */
	addSamples(signs) {
		const { calls, lines, width, data, choice } = this;
		const signsBefore = [0];
		signs.forEach((sign, slot) => signsBefore.push(signsBefore[slot] + sign));
		const chosenSide = this.kernelName ? choice.side : Side.BOTH;
		const baseSign = this.isGrowth ? 0 : -1;
		this.bySlot = new Float64Array(this.slots);
		this.kernelBySlot = new Float64Array(this.slots);
		/** These follow only the range and the value, so that they can guide the other choices. */
		this.byProcess = {
			all: new Tally(data.processes.length),
			kernel: new Tally(data.processes.length),
		};
		this.total = 0;
		this.totalBefore = 0;
		this.kernelTotal = 0;
		for (let at = 0, { samples } = data; at < samples.length; at += this.stride) {
			const slot = this.slots ? samples[at + Column.SLOT] : 0;
			const value = samples[at + Column.VALUES + choice.type];
			const process = samples[at + Column.PROCESS];
			const side = samples[at + Column.SIDE];
			const isBase = samples[at + Column.IS_BASE];
			const span = samples[at + Column.SPAN];
			let times = this.slots ? signsBefore[slot + span] - signsBefore[slot] : span;
			if (isBase) times = data.dumps.length ? baseSign : -times;
			const count = times * value;
			const before = times < 0 ? -count : 0;
			this.byProcess.all.add(process, count, before);
			if (side) this.byProcess.kernel.add(process, count, before);
			if (choice.threads && !choice.threads.has(samples[at + Column.THREAD])) continue;
			if (choice.processes && !choice.processes.has(process)) continue;
			if (chosenSide !== Side.BOTH && side !== chosenSide) continue;
			for (let each = slot; !isBase && each < slot + span; each++) {
				this.bySlot[each] += value;
				this.kernelBySlot[each] += side * value;
			}
			this.kernelTotal += side * count;
			const node = calls.nodeOf[samples[at + Column.FUNCTION_NODE]];
			const line = lines.nodeOf[samples[at + Column.LINE_NODE]];
			calls.own[node] += count;
			lines.own[line] += count;
			width.own[node] += Math.max(count, 0);
			this.total += count;
			if (!before) continue;
			calls.before.own[node] += before;
			lines.before.own[line] += before;
			this.totalBefore += before;
		}
	}

	/** @param {Tree} tree */
	accumulate(tree) {
		tree.accumulate(tree);
		if (this.isDifference) tree.accumulate(tree.before);
	}

	/** As Tree's sumBy(). @param {Tree} tree @param {number} keys @param {(node: number) => number} keyOf @returns {Costs} */
	costsBy(tree, keys, keyOf) {
		const counts = tree.sumBy(keys, keyOf, tree);
		const before = this.isDifference ? tree.sumBy(keys, keyOf, tree.before) : null;
		return {
			own: (key) => ({ count: counts.own[key], before: before?.own[key] ?? 0 }),
			total: (key) => ({ count: counts.total[key], before: before?.total[key] ?? 0 }),
		};
	}

	/** Of all that is chosen. @returns {Cost} */
	get cost() {
		return { count: this.total, before: this.totalBefore };
	}

	/** Whether the function has any cost in what is chosen. @param {number} row */
	isPresent(row) {
		return hasCost(this.byFunction.own(row)) || hasCost(this.byFunction.total(row));
	}

	/** @param {number} row */
	neighbours(row) {
		const { calls } = this;
		const above = (/** @type {number} */ node) =>
			calls.parent[node] < 0 ? -1 : calls.row[calls.parent[node]];
		const keys = this.labels.length;
		return {
			callers: this.costsBy(calls, keys, (node) =>
				calls.row[node] === row && above(node) !== row ? above(node) : -1,
			).total,
			callees: this.costsBy(calls, keys, (node) =>
				above(node) === row && calls.row[node] !== row ? calls.row[node] : -1,
			).total,
		};
	}

	/** The lines of a function that have any cost. @param {number} row */
	linesOf(row) {
		const { lines, data } = this;
		this.accumulate(lines);
		const costs = this.costsBy(lines, data.lines.length, (node) => lines.row[node]);
		return data.lines.flatMap(([owner, file, line, reason], at) => {
			if (owner !== row) return [];
			const [own, total] = [costs.own(at), costs.total(at)];
			return hasCost(own) || hasCost(total) ? [{ file, line, reason, own, total }] : [];
		});
	}

	/** The cost of the stacks that hold a marked function. @param {boolean[]} marked */
	costOfStacks(marked) {
		const { calls } = this;
		return this.costsBy(calls, 1, (node) => (marked[calls.row[node]] ? 0 : -1)).total(0);
	}
}
