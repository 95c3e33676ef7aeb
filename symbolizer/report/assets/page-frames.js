// The frames of a flame graph or of its inverse. They are made as they come into view, so the cost
// follows the width of the window and not the size of the profile. Nothing here touches the DOM.

/**
 * @typedef {object} Frame It is also a Cost.
 * @property {number} row Its function, or -1 for the root.
 * @property {?Frame} parent
 * @property {number} level
 * @property {number} width
 * @property {number} count
 * @property {number} before
 * @property {number[]} nodes Its node. In the inverse: a leaf, and the caller reached, for each stack.
 * @property {Frame[]} [children]
 * @typedef {{frame: Frame, x: number, pixels: number}} Box
 */

/** Below the frame that is zoomed in on. */
const MOST_LEVELS = 3000;

/** A short hash (FNV-1a) that stands for a function in a path of frames. @param {string} key */
function frameMark(key) {
	let hash = 0x811c9dc5;
	for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
	return (hash >>> 0).toString(36);
}

/** It is valid until the model's sums change. */
class Frames {
	/** @param {Model} model @param {boolean} isInverse */
	constructor(model, isInverse) {
		this.model = model;
		this.isInverse = isInverse;
		/** @type {Frame} */
		this.root = {
			row: -1,
			parent: null,
			level: 0,
			width: model.totalWidth,
			...model.cost,
			nodes: [],
		};
	}

	/** @param {Frame} parent @returns {Frame[]} */
	calleesOf(parent) {
		const { calls, width, isDifference } = this.model;
		const [first, end] = parent.parent
			? [parent.nodes[0] + 1, calls.end[parent.nodes[0]]]
			: [0, calls.count];
		const children = [];
		for (let node = first; node < end; node = calls.end[node]) {
			if (!width.total[node]) continue;
			children.push({
				row: calls.row[node],
				parent,
				level: parent.level + 1,
				width: width.total[node],
				count: calls.total[node],
				before: isDifference ? calls.before.total[node] : 0,
				nodes: [node],
			});
		}
		return children;
	}

	/** @param {Frame} parent */
	callersOf(parent) {
		const { calls, width, isDifference } = this.model;
		const level = parent.level + 1;
		/** @type {Map<number, Frame>} */
		const children = new Map();
		const add = (/** @type {number} */ leaf, /** @type {number} */ node) => {
			if (node < 0 || !width.own[leaf]) return;
			const row = calls.row[node];
			if (!children.has(row))
				children.set(row, { row, parent, level, width: 0, count: 0, before: 0, nodes: [] });
			const child = children.get(row);
			child.width += width.own[leaf];
			child.count += calls.own[leaf];
			if (isDifference) child.before += calls.before.own[leaf];
			child.nodes.push(leaf, node);
		};
		for (let node = 0; !parent.parent && node < calls.count; node++) add(node, node);
		for (let at = 0; at < parent.nodes.length; at += 2)
			add(parent.nodes[at], calls.parent[parent.nodes[at + 1]]);
		return [...children.values()].sort((a, b) => b.width - a.width || a.row - b.row);
	}

	/** @param {Frame} frame @returns {Frame[]} */
	childrenOf(frame) {
		frame.children ??= this.isInverse ? this.callersOf(frame) : this.calleesOf(frame);
		return frame.children;
	}

	/** @param {Frame} frame */
	markOf(frame) {
		return frameMark(this.model.keys[frame.row]);
	}

	/** @param {Frame} frame */
	pathOf(frame) {
		const path = [];
		for (let at = frame; at.parent; at = at.parent) path.push(this.markOf(at));
		return path.reverse();
	}

	/** Follows a path for as long as its frames have any cost. @param {string[]} path */
	follow(path) {
		let frame = this.root;
		for (const mark of path) {
			const next = this.childrenOf(frame).find((child) => this.markOf(child) === mark);
			if (!next) break;
			frame = next;
		}
		return frame;
	}

	/**
	 * Gives the boxes of each level: all that leads to `zoomed`, and what is at least a pixel wide
	 * below it. `isCut` tells that there are more levels.
	 * @param {Frame} zoomed @param {number} pixels
	 */
	layOut(zoomed, pixels) {
		const scale = pixels / Math.max(zoomed.width, 1);
		/** @type {Box[][]} */
		const levels = [];
		for (let at = zoomed; at; at = at.parent) levels.push([{ frame: at, x: 0, pixels }]);
		levels.reverse();
		for (;;) {
			const next = [];
			for (const box of levels[levels.length - 1]) {
				let { x } = box;
				for (const frame of this.childrenOf(box.frame)) {
					if (frame.width * scale >= 1) next.push({ frame, x, pixels: frame.width * scale });
					x += frame.width * scale;
				}
			}
			if (!next.length || levels.length > zoomed.level + MOST_LEVELS)
				return { levels, isCut: next.length > 0 };
			levels.push(next);
		}
	}
}
