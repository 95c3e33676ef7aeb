// The panel below the lanes: one wait with its stack and holders, one thread, or one lock.

/**
 * @typedef {[time: number, text: number, stack: number]} Activity Its stack may be -1.
 * @typedef {[number, number, number, number, ...Activity[]]} Holder Its time, its lane or -1 or
 *   NO_HOLDER, the text that names it or the doubt, a text of advice, and what it was doing.
 */

const NO_HOLDER = -2;
const MOST_LISTED_WAITS = 20;

/** Columns that stand side by side where there is room. @param {...HTMLElement} columns */
function sideBySide(...columns) {
	return element("div", "sides", ...columns);
}

/** @param {string} className @param {string} title @param {...Node} parts */
function titledColumn(className, title, ...parts) {
	return element("div", className, element("h3", "", title), ...parts);
}

class WaitDetails {
	/** @param {Lanes} view */
	constructor(view) {
		this.view = view;
		this.model = view.waits;
		this.data = view.waits.data;
		/** Maps a function's name to its row in the other views. */
		this.rows = new Map(
			view.model.data.functions.flatMap((each, row) =>
				each.is_process ? [] : [[`${Boolean(each.inlined)} ${each.name}`, row]],
			),
		);
	}

	/** What stands in a wait's bar. @param {Wait} wait */
	labelOf(wait) {
		const { locks, kinds } = this.data;
		const what = wait.state === State.ON_LOCK && locks[wait.lock]?.name;
		const place = this.model.placeOf(wait.stack);
		return (what || kinds[wait.kind]) + (place ? `: ${place}` : "");
	}

	/** Such as "at least 2.00 s". @param {Wait} wait */
	lengthOf(wait) {
		const isCut = wait.marks & (WaitMark.BEGAN_EARLIER | WaitMark.UNFINISHED);
		const length = laneDuration(this.model.lanes[wait.lane], wait.to - wait.from);
		return (isCut ? "at least " : "") + length;
	}

	/** @param {Wait} wait */
	summaryOf(wait) {
		const { locks, kinds, texts } = this.data;
		const isForLock = wait.lock >= 0 && !locks[wait.lock].is_join;
		const holder = wait.holders.find(([, lane]) => lane !== NO_HOLDER);
		const place = this.model.placeOf(wait.stack);
		return [
			`${laneTitle(this.model.lanes[wait.lane])}: ${this.lengthOf(wait)}`,
			(isForLock ? `for ${locks[wait.lock].text}` : kinds[wait.kind]) +
				(place ? `, in ${place}` : ""),
			...(holder && isForLock ? [`held by ${texts[holder[2]]}`] : []),
		].join(", ");
	}

	/** The one that held its lock longest comes first. @param {Wait} wait */
	holderLanes(wait) {
		return wait.holders.map(([, lane]) => lane).filter((lane) => lane >= 0);
	}

	/** @param {TraceLine} line */
	frameRow(line) {
		const [number, , name, source, module] = frameCells(line);
		const row = this.rows.get(`${Boolean(line.inlined)} ${line.name}`);
		if (row !== undefined)
			name.firstChild.replaceWith(button("link", line.name, () => this.view.showFunction(row)));
		const where = element("td", "note where", fileName(source.textContent) || module.textContent);
		where.title = [source.textContent, module.textContent].join(" ").trim();
		return element("tr", "", number, name, where);
	}

	/** The kernel's frames are folded, unless there are no others. @param {number} node */
	stackOf(node) {
		const lines = this.model.stack(node);
		const inKernel = lines.filter((line) => line.in_kernel);
		const rows = (/** @type {TraceLine[]} */ some) => [
			table(
				"trace",
				[],
				some.map((line) => this.frameRow(line)),
			),
		];
		if (!lines.length) return [element("p", "note", "No frame is left to show.")];
		if (!inKernel.length || inKernel.length === lines.length) return rows(lines);
		const count = inKernel.length > 1 ? `, under ${inKernel.length - 1} more` : "";
		return [
			foldable(`In the kernel: ${inKernel[0].name}${count}`, false, () => rows(inKernel)),
			...rows(lines.filter((line) => !line.in_kernel)),
		];
	}

	/** @param {number} lock */
	lockLink(lock) {
		return button("link", this.data.locks[lock].text, () => this.view.showLock(lock));
	}

	/** @param {Wait} wait */
	factsOf(wait) {
		const lane = this.model.lanes[wait.lane];
		const has = (/** @type {number} */ mark) => Boolean(wait.marks & mark);
		const start = momentText(wait.from, Math.min((wait.to - wait.from) / 10 + 1, 1000));
		const blocked = laneDuration(lane, wait.woken - wait.from);
		const runnable = laneDuration(lane, wait.to - wait.woken);
		return [
			has(WaitMark.BEGAN_EARLIER) ? `Already under way at ${start}.` : `From ${start}.`,
			wait.call >= 0 && `System call: ${this.data.texts[wait.call]}.`,
			has(WaitMark.TIMED) && "It has a timeout.",
			wait.woken > wait.from &&
				wait.to > wait.woken &&
				`Blocked for ${blocked}, and then runnable for ${runnable}.`,
			has(WaitMark.NO_WAKE_UP) && "Its length includes any wait for a CPU after the wake-up.",
			has(WaitMark.UNFINISHED) && "Its end was not recorded.",
			lane.is_estimated && "Its start and end are estimates, and it may be several waits.",
		]
			.filter(Boolean)
			.join(" ");
	}

	/** @param {Activity} activity @param {boolean} open @param {(time: number) => string} amount */
	activityOf([time, text, stack], open, amount) {
		const title = `${amount(time)}: ${this.data.texts[text]}`;
		if (stack < 0) return element("p", "activity", title);
		return foldable(`${title}, in ${this.model.placeOf(stack)}`, open, () => this.stackOf(stack));
	}

	/** @param {Holder} holder @param {(time: number) => string} amount @param {boolean} isJoin */
	holderOf([time, lane, text, advice, ...activities], amount, isJoin) {
		const { texts } = this.data;
		if (lane === NO_HOLDER)
			return [
				element("h3", "", `${isJoin ? "Thread" : "Holder"} unknown for ${amount(time)}`),
				element("p", "", `That is because ${texts[text]}.${texts[advice]}`),
			];
		const goThere = () => this.view.show({ lane });
		const name = lane < 0 ? texts[text] : button("link to-holder", texts[text], goThere);
		return [
			element("h3", "", isJoin ? "Waiting for " : "Held by ", name, ` for ${amount(time)}`),
			...activities.map((activity, at) => this.activityOf(activity, !at, amount)),
		];
	}

	/** @param {Wait} wait */
	waitParts(wait) {
		const lane = this.model.lanes[wait.lane];
		const amount = (/** @type {number} */ time) => laneDuration(lane, time);
		const isJoin = this.data.locks[wait.lock]?.is_join;
		const rest = wait.holders.reduce((left, [time]) => left - time, wait.woken - wait.from);
		const holders = [
			...wait.holders.flatMap((holder) => this.holderOf(holder, amount, isJoin)),
			...(wait.holders.length && rest > wait.holders.length
				? [element("p", "note", `The page leaves out who held it for the other ${amount(rest)}.`)]
				: []),
		];
		return [
			element(
				"h2",
				"",
				`${laneTitle(lane)}: ${this.data.kinds[wait.kind]}, ${this.lengthOf(wait)}`,
				...(wait.lock >= 0 && !isJoin ? [", for ", this.lockLink(wait.lock)] : []),
			),
			element(
				"p",
				"facts",
				this.factsOf(wait),
				...(wait.held < 0
					? []
					: [
							" Meanwhile it held ",
							this.lockLink(wait.held),
							", which another thread waited for.",
						]),
			),
			sideBySide(
				titledColumn("stack", "Stack", ...this.stackOf(wait.stack)),
				...(wait.holders.length ? [element("div", "holders", ...holders)] : []),
			),
		];
	}

	/** @param {Wait[]} waits @param {boolean} withThreads */
	longestOf(waits, withThreads) {
		const rows = [...waits]
			.sort((a, b) => b.to - b.from - (a.to - a.from))
			.slice(0, MOST_LISTED_WAITS)
			.map((wait) =>
				element(
					"tr",
					"",
					element("td", "number", this.lengthOf(wait)),
					element("td", "number note", `at ${momentText(wait.from, 1000)}`),
					...(withThreads ? [element("td", "", laneTitle(this.model.lanes[wait.lane]))] : []),
					element(
						"td",
						"",
						button("link", this.labelOf(wait), () => this.view.reveal(wait)),
					),
				),
			);
		return titledColumn(
			"longest",
			"Longest waits",
			rows.length ? table("", [], rows) : element("p", "note", "None was kept singly."),
		);
	}

	/** @param {Lane} lane */
	laneParts(lane) {
		const { name, pid } = this.data.groups[lane.group];
		const life = lane.to_us - lane.from_us;
		const rows = [...lane.totals.keys()]
			.filter((state) => lane.totals[state] || state <= State.BLOCKED)
			.map((state) =>
				element(
					"tr",
					"",
					element("td", "number", laneDuration(lane, lane.totals[state])),
					element("td", "number note", `${((100 * lane.totals[state]) / (life || 1)).toFixed(1)}%`),
					element("td", "", STATE_NAMES[state]),
				),
			);
		const facts = [
			`Of ${name} (pid ${pid}).`,
			lane.other_names.length && `Also called ${lane.other_names.join(", ")}.`,
			`Watched from ${momentText(lane.from_us, 1000)} to ${momentText(lane.to_us, 1000)}.`,
			`Waits: ${lane.is_estimated ? "about " : ""}${numberText(lane.count)}.`,
			lane.count > lane.waits.length &&
				`The page has ${numberText(lane.waits.length)} singly, and the rest as shares.`,
		];
		return [
			element("h2", "", laneTitle(lane)),
			element("p", "facts", facts.filter(Boolean).join(" ")),
			sideBySide(
				titledColumn("", "Over the whole recording", table("totals", [], rows)),
				this.longestOf(lane.waits, false),
			),
		];
	}

	/** @param {number} lock */
	lockParts(lock) {
		const { text, row } = this.data.locks[lock];
		const waits = this.model.waits.filter((wait) => wait.lock === lock);
		const heading = element("h2", "", `Waits for ${text}`);
		if (!row) return [heading, this.longestOf(waits, true)];
		const { about } = this.view;
		const amount = (/** @type {number} */ time) => about + durationText(time);
		const sites = row.sites.map((site) =>
			element(
				"tr",
				"",
				element("td", "number", amount(site.us)),
				element("td", "number note", `${about}${numberText(site.count)} \u00d7`),
				element("td", "", site.place),
			),
		);
		return [
			heading,
			element("p", "facts", "These times are summed over the threads that waited."),
			sideBySide(
				titledColumn("", "From", table("sites", [], sites), this.longestOf(waits, true)),
				element(
					"div",
					"holders",
					...row.holders.flatMap((holder) => this.holderOf(holder, amount, false)),
				),
			),
		];
	}

	/** @param {ViewState["subject"]} subject */
	draw(subject) {
		const panel = byId("wait-details");
		if (!subject) return panel.replaceChildren();
		const hadFocus = panel.contains(document.activeElement);
		panel.replaceChildren(button("close", "Close", () => this.view.input.close()));
		if ("wait" in subject) panel.append(...this.waitParts(this.model.waits[subject.wait]));
		if ("lane" in subject) panel.append(...this.laneParts(this.model.lanes[subject.lane]));
		if ("lock" in subject) panel.append(...this.lockParts(subject.lock));
		panel.scrollTop = 0;
		if (hadFocus) panel.focus();
	}
}
