// All that the reader has chosen, and its coding in the fragment of the page's address. The
// controls and the views are drawn from this alone. Nothing here touches the DOM.

/**
 * @typedef {object} ViewState
 * @property {string} tab
 * @property {string} search
 * @property {number} value An index in the data's types.
 * @property {?string} process The key of an Owner, or null for all. So are the next two.
 * @property {?string} pid
 * @property {?string} thread
 * @property {number} side One of Side.
 * @property {?number[]} range The first and last slot or dump, or null for the whole profile.
 * @property {boolean} fold
 * @property {string[]} flame The marks of the frames down to the one that is zoomed in on.
 * @property {string[]} inverse The same for the inverse.
 * @property {number} function The one in the side panel, or -1.
 * @property {string} sort A key of SORT_KEYS.
 * @property {boolean} reverse Whether the table is sorted against that column's usual direction.
 * @property {number} rows How many rows the tables list.
 * @property {?number[]} window The times at the two ends of the lanes, or null for all.
 * @property {number} lane The lane that the keys act on, or -1.
 * @property {?{wait?: number, lane?: number, lock?: number}} subject What the lanes' panel shows.
 * @property {string} order A key of LANE_ORDERS.
 * @property {boolean} idle Whether idle threads are listed.
 * @property {number} lanes How many lanes are listed.
 */

/**
 * A link names things, and does not number them, so it also fits a report that was made again.
 * @template T
 * @typedef {object} Field
 * @property {T} initial
 * @property {(value: T) => string} encode
 * @property {(text: string, earlier: ViewState) => T | undefined} decode Gives undefined for
 *   text that means nothing in this report. `earlier` has the fields that come before this one.
 */

const PAGE_OF_ROWS = 200;
const PAGE_OF_LANES = 100;
/** No link can make the page list more rows than this, or search for a longer text. */
const [MOST_LINKED_ROWS, LONGEST_SEARCH] = [6400, 1000];
const LONGEST_PATH = 1 << 17;

/** @template T @param {T} initial @param {T[]} values @param {(value: T) => string} [encode] @returns {Field<T>} */
function choiceField(initial, values, encode = String) {
	return { initial, encode, decode: (text) => values.find((value) => encode(value) === text) };
}

/** An index, which is written as that item's name. @param {number} count @param {(index: number) => string} nameOf */
function indexField(count, nameOf, initial = -1) {
	return choiceField(initial, [...Array(count).keys()], nameOf);
}

function flagField(isOffered = true) {
	return choiceField(false, isOffered ? [true] : [], () => "1");
}

/** @param {(earlier: ViewState) => Owner[]} offered @returns {Field<?string>} */
function ownerField(offered) {
	return {
		initial: null,
		encode: String,
		decode: (text, earlier) => offered(earlier).find(({ key }) => key === text)?.key,
	};
}

/** @param {number} initial @returns {Field<number>} */
function limitField(initial) {
	return {
		initial,
		encode: String,
		decode: (text) =>
			/^\d+$/.test(text) ? Math.min(Math.max(+text, initial), MOST_LINKED_ROWS) : undefined,
	};
}

/**
 * Two numbers in order, such as "0.25-1.5".
 * @param {(pair: number[]) => number[]} toNumbers
 * @param {(from: number, to: number) => ?number[] | undefined} toPair
 * @returns {Field<?number[]>}
 */
function spanField(toNumbers, toPair) {
	return {
		initial: null,
		encode: (pair) => toNumbers(pair).join("-"),
		decode: (text) => {
			const [, from, to] = /^(\d{1,12}(?:\.\d+)?)-(\d{1,12}(?:\.\d+)?)$/.exec(text) ?? [];
			return +from <= +to ? toPair(+from, +to) : undefined;
		},
	};
}

/** In seconds, or as the numbers of two dumps. @param {Model} model */
function rangeField(model) {
	const { dumps, slot_us: length } = model.data;
	if (dumps.length) {
		const isDump = (/** @type {number} */ number) => number - 1 in dumps;
		return spanField(
			(range) => range.map((slot) => slot + 1),
			(from, to) => (isDump(from) && isDump(to) ? [from - 1, to - 1] : undefined),
		);
	}
	return spanField(
		([first, last]) => [first, last + 1].map((slot) => (slot * length) / 1e6),
		(from, to) => {
			const times = [from, to].map((seconds) => Math.round(seconds * 1e6));
			const isInside = model.slots > 1 && times[0] < Math.min(times[1], model.slots * length);
			return isInside ? model.slotsOf(times) : undefined;
		},
	);
}

/** Such as "1f3k.9z_2000", where the second frame repeats 2,000 times. @param {Model} model @returns {Field<string[]>} */
function pathField(model) {
	return {
		initial: [],
		encode: (marks) => {
			const runs = [];
			for (let first = 0, end = 1; first < marks.length; first = end++) {
				while (marks[end] === marks[first]) end++;
				runs.push(end - first > 1 ? `${marks[first]}_${end - first}` : marks[first]);
			}
			return runs.join(".");
		},
		decode: (text) => {
			const known = new Set(model.keys.map(frameMark));
			const runs = text.split(".").map((run) => /^([^_]+)(?:_(\d{1,6}))?$/.exec(run) ?? []);
			const length = runs.reduce((sum, [, , count = 1]) => sum + +count, 0);
			if (length > LONGEST_PATH || !runs.every(([, mark]) => known.has(mark))) return undefined;
			return runs.flatMap(([, mark, count = 1]) => Array(+count).fill(mark));
		},
	};
}

/** @param {?LaneModel} waits */
function laneFields(waits) {
	const lanes = waits?.lanes ?? [];
	const all = waits?.waits ?? [];
	const locks = waits?.data.locks ?? [];
	const laneKey = (/** @type {number} */ at) => `${lanes[at].group}.${lanes[at].tid}`;
	/** @type {Record<string, Field<number>>} */
	const subjects = {
		lane: indexField(lanes.length, laneKey),
		wait: indexField(all.length, (at) => `${laneKey(all[at].lane)}.${all[at].from}`),
		lock: indexField(locks.length, (at) => `${at}.${locks[at].name}`),
	};
	return {
		window: spanField(
			(window) => window.map((time) => time / 1e6),
			(from, to) =>
				waits && from * 1e6 < waits.whole[1] ? waits.fit(from * 1e6, to * 1e6) : undefined,
		),
		lane: subjects.lane,
		/** @type {Field<ViewState["subject"]>} */
		subject: {
			initial: null,
			encode: (subject) => {
				const [[kind, index]] = Object.entries(subject);
				return `${kind}.${subjects[kind].encode(index)}`;
			},
			decode: (text, earlier) => {
				const [, kind, key] = /^(lane|wait|lock)\.(.*)$/s.exec(text) ?? [];
				const index = subjects[kind]?.decode(key, earlier);
				return index === undefined ? undefined : { [kind]: index };
			},
		},
		order: choiceField("thread", Object.keys(LANE_ORDERS)),
		idle: flagField(),
		lanes: limitField(PAGE_OF_LANES),
	};
}

class StateCoder {
	/** @param {Model} model @param {Owners} owners @param {?LaneModel} waits @param {string[]} tabs */
	constructor(model, owners, waits, tabs) {
		const { types } = model.data;
		const sides = model.hasKernel ? [Side.USER, Side.KERNEL] : [];
		/** @type {{[Name in keyof ViewState]: Field<ViewState[Name]>}} */
		const fields = {
			tab: choiceField(tabs[0], tabs),
			search: {
				initial: "",
				encode: String,
				// The box cannot show a line break.
				decode: (text) =>
					text.length <= LONGEST_SEARCH && !/[\r\n]/.test(text) ? text : undefined,
			},
			value: choiceField(model.firstType, model.offeredTypes, (type) => types[type].name),
			process: ownerField(() => (owners.hasProcesses ? owners.processes : [])),
			pid: ownerField(({ process }) => owners.pidsOf(process)),
			thread: ownerField((earlier) => (owners.hasThreads ? owners.threadsOf(earlier) : [])),
			side: choiceField(Side.BOTH, sides, (side) => ["user", "kernel"][side]),
			range: rangeField(model),
			fold: flagField(model.canFold),
			flame: pathField(model),
			inverse: pathField(model),
			function: indexField(model.keys.length, (row) => model.keys[row]),
			sort: choiceField("own", Object.keys(SORT_KEYS)),
			reverse: flagField(),
			rows: limitField(PAGE_OF_ROWS),
			...laneFields(waits),
		};
		this.fields = /** @type {[keyof ViewState, Field<unknown>][]} */ (Object.entries(fields));
		this.initial = /** @type {ViewState} */ (
			Object.fromEntries(this.fields.map(([name, field]) => [name, field.initial]))
		);
	}

	/** Only what differs from the initial state is written. @param {ViewState} state */
	encode(state) {
		const changed = this.fields.filter(
			([name, { initial }]) => JSON.stringify(state[name]) !== JSON.stringify(initial),
		);
		return String(
			new URLSearchParams(changed.map(([name, field]) => [name, field.encode(state[name])])),
		);
	}

	/** Any text gives a valid state. `ignored` names the fields that did not fit. @param {string} text */
	decode(text) {
		const texts = new URLSearchParams(text);
		const state = { ...this.initial };
		const ignored = [];
		for (const [name, field] of this.fields.filter(([name]) => texts.has(name))) {
			const value = field.decode(texts.get(name), state);
			if (value === undefined) ignored.push(name);
			else Object.assign(state, { [name]: value });
		}
		return { state, ignored };
	}
}
