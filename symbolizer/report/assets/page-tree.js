// A call tree in flat arrays.

/** @typedef {{own: Float64Array, total: Float64Array}} Figures */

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
		/** In a difference, `own` and `total` are changes, and these are the earlier costs. */
		this.before = { own: new Float64Array(count), total: new Float64Array(count) };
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

	/** Works out the totals from the own figures. @param {Figures} figures */
	accumulate({ own, total }) {
		total.set(own);
		for (let node = this.count - 1; node >= 0; node--) {
			if (this.parent[node] >= 0) total[this.parent[node]] += total[node];
		}
	}

	/**
	 * Sums by key, counting recursion once. A negative key leaves a node out.
	 * @param {number} keys @param {(node: number) => number} keyOf @param {Figures} figures
	 * @returns {Figures}
	 */
	sumBy(keys, keyOf, figures) {
		const own = new Float64Array(keys);
		const total = new Float64Array(keys);
		const countedTo = new Int32Array(keys);
		for (let node = 0; node < this.count; node++) {
			const key = keyOf(node);
			if (key < 0) continue;
			own[key] += figures.own[node];
			if (node < countedTo[key]) continue;
			total[key] += figures.total[node];
			countedTo[key] = this.end[node];
		}
		return { own, total };
	}
}
