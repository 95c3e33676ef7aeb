// What each thread was doing at each moment. Nothing here touches the DOM. Times are in
// microseconds since the recording began.

/**
 * @typedef {object} LaneData
 * @property {number} group
 * @property {number} tid
 * @property {string} name Its last.
 * @property {string[]} other_names
 * @property {number[]} threads In Data's list, which has one for each name.
 * @property {number} from_us
 * @property {number} to_us
 * @property {number[]} totals By State.
 * @property {number} count Of its waits, whether or not they are kept singly.
 * @property {boolean} [is_idle]
 * @property {boolean} [is_estimated]
 * @property {WaitRow[]} waits The singly kept ones, in order.
 * @property {number[][]} shares They divide the time between those waits. Each has its end, and
 *   then the thousandths of each State.
 *
 * @typedef {object} WaitData What html_waits.c writes.
 * @property {number} from_us
 * @property {number} to_us
 * @property {number} omitted_lanes
 * @property {number} omitted_locks
 * @property {boolean} is_thinned
 * @property {string[]} kinds
 * @property {string[]} texts
 * @property {{pid: number, name: string, file: ?string}[]} groups
 * @property {LockData[]} locks
 * @property {LaneData[]} lanes The busiest first.
 * @property {TraceLine[]} frames
 * @property {number[]} stacks For each node: its caller or -1, its frame, and the frame that
 *   stands for the whole stack. Callers come first.
 *
 * @typedef {[from: number, blocked: number, runnable: number, kind: number, call: number,
 *   marks: number, stack: number, held?: number, lock?: number, holders?: Holder[]]} WaitRow
 *   `held` is a lock that its own thread held meanwhile. An index is -1 if there is no such thing.
 * @typedef {ReturnType<typeof decodeWait>} Wait
 * @typedef {Omit<LaneData, "waits"> & {index: number, waits: Wait[]}} Lane
 */

const State = {
	RUNNING: 0,
	RUNNABLE: 1,
	ON_LOCK: 2,
	BLOCKED: 3,
	FILTERED: 4,
	ABSENT: 5,
	UNACCOUNTED: 6,
};
const STATE_NAMES = [
	"running",
	"runnable",
	"blocked on a lock",
	"blocked otherwise",
	"filtered out",
	"not alive or not watched",
	"unaccounted",
];
const STATES = STATE_NAMES.length;
/** The shares of a stretch that is all in one state. */
const PURE_SHARES = STATE_NAMES.map((_, state) => STATE_NAMES.map((_, at) => Number(at === state)));
/** As in html_waits.c. */
const WaitMark = { ON_LOCK: 1, BEGAN_EARLIER: 2, UNFINISHED: 4, NO_WAKE_UP: 8, TIMED: 16 };
const SHORTEST_WINDOW = 20;

/** @type {Record<string, (totals: number[]) => number>} */
const LANE_ORDERS = {
	thread: () => 0,
	running: (totals) => totals[State.RUNNING],
	runnable: (totals) => totals[State.RUNNABLE],
	lock: (totals) => totals[State.ON_LOCK],
	blocked: (totals) => totals[State.BLOCKED],
};

/** @param {WaitRow} row @param {number} lane @param {number} index */
function decodeWait(row, lane, index) {
	const [from, blocked, runnable, kind, call, marks, stack, held = -1, lock = -1, holders = []] =
		row;
	const [woken, to] = [from + blocked, from + blocked + runnable];
	const state = marks & WaitMark.ON_LOCK ? State.ON_LOCK : State.BLOCKED;
	return { index, lane, from, woken, to, state, kind, call, marks, stack, held, lock, holders };
}

/**
 * The index of the first item for which `isPast` holds. It must hold for all that follow.
 * @template T @param {T[]} items @param {(item: T) => boolean} isPast
 */
function firstWhere(items, isPast) {
	let [low, high] = [0, items.length];
	while (low < high) {
		const middle = (low + high) >> 1;
		if (isPast(items[middle])) high = middle;
		else low = middle + 1;
	}
	return low;
}

class LaneModel {
	/** @param {WaitData} data */
	constructor(data) {
		this.data = data;
		this.whole = [data.from_us, Math.max(data.to_us, data.from_us + SHORTEST_WINDOW)];
		/** @type {Wait[]} */
		this.waits = [];
		/** @type {Lane[]} */
		this.lanes = data.lanes.map((lane, index) => {
			const first = this.waits.length;
			for (const row of lane.waits) this.waits.push(decodeWait(row, index, this.waits.length));
			return { ...lane, index, waits: this.waits.slice(first) };
		});
	}

	/** Moves a window so that it lies in the recording. Null if it covers all. @param {number} from @param {number} to */
	fit(from, to) {
		const [first, last] = this.whole;
		const length = Math.max(Math.round(to - from), SHORTEST_WINDOW);
		if (length >= last - first) return null;
		const start = Math.min(Math.max(Math.round((from + to - length) / 2), first), last - length);
		return [start, start + length];
	}

	/** Those that overlap a window. @param {Lane} lane @param {number[]} window */
	waitsIn({ waits }, [from, to]) {
		return waits.slice(
			firstWhere(waits, (wait) => wait.to > from),
			firstWhere(waits, (wait) => wait.from >= to),
		);
	}

	/**
	 * Divides a window into pieces, and gives each with the share of every State in it.
	 * @param {Lane} lane @param {number[]} window
	 * @param {(from: number, to: number, shares: number[]) => void} take
	 */
	eachPiece(lane, window, take) {
		let at = window[0];
		let cell = firstWhere(lane.shares, ([end]) => end > at);
		const reach = (/** @type {number} */ time, /** @type {number[]} */ shares) => {
			const to = Math.min(time, window[1]);
			if (to > at) take(at, to, shares);
			at = Math.max(at, to);
		};
		const fillGap = (/** @type {number} */ to) => {
			for (; at < Math.min(to, window[1]) && cell < lane.shares.length; cell++) {
				const [end, ...thousandths] = lane.shares[cell];
				const known = thousandths.reduce((sum, each) => sum + each, 0);
				const shares = STATE_NAMES.map((_, state) => (thousandths[state] ?? 0) / 1000);
				shares[State.UNACCOUNTED] = Math.max(1000 - known, 0) / 1000;
				reach(Math.min(end, to), shares);
				if (end > to) break;
			}
		};
		reach(lane.from_us, PURE_SHARES[State.ABSENT]);
		for (const wait of this.waitsIn(lane, window)) {
			fillGap(wait.from);
			reach(wait.woken, PURE_SHARES[wait.state]);
			reach(wait.to, PURE_SHARES[State.RUNNABLE]);
		}
		fillGap(lane.to_us);
		reach(window[1], PURE_SHARES[State.ABSENT]);
	}

	/**
	 * Cuts a window into equal columns, and gives the share of every State in each.
	 * @param {Lane} lane @param {number[]} window @param {number} count
	 */
	columns(lane, window, count) {
		const figures = new Float64Array(count * STATES);
		const scale = count / (window[1] - window[0]);
		this.eachPiece(lane, window, (from, to, shares) => {
			const [left, right] = [(from - window[0]) * scale, (to - window[0]) * scale];
			for (let column = Math.floor(left); column < Math.min(right, count); column++) {
				const part = Math.min(right, column + 1) - Math.max(left, column);
				for (let state = 0; state < STATES; state++)
					figures[column * STATES + state] += part * shares[state];
			}
		});
		return figures;
	}

	/** The time in each State. @param {Lane} lane @param {?number[]} window Null for all. */
	totals(lane, window) {
		if (!window) return lane.totals;
		return [...this.columns(lane, window, 1)].map((share) => share * (window[1] - window[0]));
	}

	/** Its frames, innermost first. @param {number} node */
	stack(node) {
		const { stacks, frames } = this.data;
		const lines = [];
		for (let at = node; at >= 0; at = stacks[3 * at])
			lines.push({ ...frames[stacks[3 * at + 1]], number: lines.length });
		return lines;
	}

	/** The function that best says what a stack is doing, and any that it is inlined in. @param {number} node */
	placeOf(node) {
		const { stacks, frames } = this.data;
		const own = stacks[3 * node + 2];
		if (!frames[own]?.inlined) return frames[own]?.name ?? "";
		let at = node;
		while (at >= 0 && stacks[3 * at + 1] !== own) at = stacks[3 * at];
		while (at >= 0 && frames[stacks[3 * at + 1]].inlined) at = stacks[3 * at];
		return frames[own].name + (at < 0 ? "" : ` < ${frames[stacks[3 * at + 1]].name}`);
	}

	/** For each node, whether its stack has a function or a module that matches. @param {Search} search */
	markStacks(search) {
		const { stacks, frames } = this.data;
		const found = frames.map(({ name, module }) => search.matches(name) || search.inModule(module));
		/** @type {boolean[]} */
		const marks = [];
		for (let at = 0; at < stacks.length; at += 3)
			marks.push(found[stacks[at + 1]] || Boolean(marks[stacks[at]]));
		return marks;
	}
}
