// Deadlocks, in a recording of waits or in a backtrace, and the table of locks.

/**
 * @typedef {{us: number, count: number, longest_us: number, summary: string[], holders: Holder[],
 *   sites: {us: number, count: number, place: string}[]}} LockRow
 * @typedef {{pid: number, name: string, text: string, is_join: boolean, row?: LockRow}} LockData
 * @typedef {HeadedTrace & {pid: number, tid: number}} StuckThread
 * @typedef {{title: string, findings: string[], file: string, from_us: ?number, to_us: ?number,
 *   threads: StuckThread[], behind: StuckThread[]}} Deadlock
 */

/** With the cycles that are not proven, and the locks whose owner has ended. @param {Data} data */
function deadlocksOf(data) {
	return [...(data.deadlocks ?? []), ...(data.lock_hazards ?? [])];
}

/** @param {Deadlock} deadlock @param {boolean} open @param {boolean} withFile */
function deadlockPart({ title, findings, file, threads, behind }, open, withFile) {
	const stack = (/** @type {StuckThread} */ thread, /** @type {boolean} */ isOpen) =>
		foldable(thread.heading, isOpen, () => [traceTable(thread, false)]);
	const made = foldable(withFile ? `${title} (${file})` : title, open, () => [
		...findings.map((text) => element("p", "", text)),
		...threads.map((thread, at) => stack(thread, at < OPEN_THREADS)),
		...(behind.length
			? [
					foldable(`Stuck behind it: ${behind.length}`, false, () =>
						behind.map((each) => stack(each, false)),
					),
				]
			: []),
	]);
	made.className = "group deadlock";
	return made;
}

/** @param {Data} data */
function deadlockParts(data) {
	const withFiles = new Set(data.backtraces?.map((each) => each.file)).size > 1;
	return deadlocksOf(data).map((deadlock, at) => deadlockPart(deadlock, !at, withFiles));
}

/** It is above every tab, and leads to the waits in the lanes. @param {Lanes} view */
function drawDeadlockBanner(view) {
	const { lanes, data } = view.waits;
	const threadLink = (/** @type {Deadlock} */ deadlock, /** @type {StuckThread} */ thread) => {
		const wait = lanes
			.filter((lane) => lane.tid === thread.tid && data.groups[lane.group].pid === thread.pid)
			.flatMap((lane) => view.waits.waitsIn(lane, [deadlock.from_us, deadlock.from_us + 1]))[0];
		return element(
			"li",
			"",
			wait ? button("link", thread.heading, () => view.reveal(wait)) : thread.heading,
		);
	};
	const banner = byId("deadlocks");
	for (const deadlock of deadlocksOf(view.model.data))
		banner.append(
			element("h3", "warning", deadlock.title),
			element("ul", "", ...deadlock.threads.map((thread) => threadLink(deadlock, thread))),
		);
	banner.hidden = !banner.children.length;
}

/** @param {Lanes} view */
function drawLocks(view) {
	const { locks, groups, omitted_locks: omitted } = view.waits.data;
	const rows = locks.flatMap(({ name, pid, row }, lock) => {
		if (!row) return [];
		const figures = [durationText(row.us), numberText(row.count), durationText(row.longest_us)];
		return element(
			"tr",
			"",
			...figures.map((figure) => element("td", "number", view.about + figure)),
			element(
				"td",
				"lock",
				button("link", name, () => view.showLock(lock)),
				element("span", "note", groups.length > 1 ? ` (pid ${pid})` : ""),
			),
			element("td", "", ...row.summary.map((text) => element("p", "", text))),
		);
	});
	const headings = ["Waited", "Waits", "Longest", "Lock", "Who waited, and why"].map((text, at) =>
		element("th", at < 3 ? "number" : "", text),
	);
	const rest = omitted ? ` --locks has the other ${numberText(omitted)}.` : "";
	byId("locks-view").append(
		...deadlockParts(view.model.data),
		table("locks", headings, rows),
		element("p", "note", `Over the whole recording. Click a lock to see it in the lanes.${rest}`),
	);
}
