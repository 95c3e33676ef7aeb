// Single stacks: those of crashes and backtraces, and the deepest of each thread.

/**
 * @typedef {{number: number, bytes: number, name: string, folded?: number, address?: ?string,
 *   file?: ?string, line?: number, module?: ?string, offset?: ?string, inlined?: boolean,
 *   tail_call?: boolean, signal_frame?: boolean, in_kernel?: boolean}} TraceLine
 * @typedef {{frames: TraceLine[], reason: ?string}} Trace
 * @typedef {Trace & {heading: string, crashed?: boolean, lock?: ?{text: string}}} HeadedTrace
 * @typedef {{file: string, title: string, findings: string[], threads: HeadedTrace[],
 *   access?: {allocation: ?HeadedTrace, free: ?HeadedTrace}}} Backtrace
 * @typedef {{count: number, example: number, first: ?string, last: ?string,
 *   caveat: ?string, members: number[]}} CrashGroup
 * @typedef {Partial<Trace> & {pid: number, tid: number, name: string, size: ?number,
 *   touched: ?number, at_most: boolean, at_least: boolean, deepest: ?number,
 *   warning: ?string}} StackUse
 */

const OPEN_THREADS = 8;

/** Its contents are made when it is first opened. @param {string} title @param {boolean} open @param {() => Node[]} make */
function foldable(title, open, make) {
	const made = /** @type {HTMLDetailsElement} */ (
		element("details", "", element("summary", "", title))
	);
	const fill = () => made.children.length === 1 && made.append(...make());
	made.open = open;
	made.addEventListener("toggle", fill);
	if (open) fill();
	return made;
}

/** @param {TraceLine} line */
function frameCells(line) {
	const marks = [
		line.inlined ? " (inline)" : "",
		line.tail_call && !line.inlined ? " (tail call)" : "",
		line.signal_frame ? " <signal handler called>" : "",
	];
	const module = (line.module ?? "").replace(/^[^[].*\//, "");
	return [
		element("td", "number note", `#${line.number}`),
		element("td", "word note address", line.address ?? ""),
		element("td", "", line.name, element("span", "note", marks.join(""))),
		element("td", "", line.file ? line.file + (line.line ? `:${line.line}` : "") : ""),
		element("td", "word note", module + (line.offset ? `+${line.offset}` : "")),
	];
}

/** @param {string} className @param {string} text */
function wideCell(className, text, columns = 5) {
	const cell = element("td", className, text);
	cell.setAttribute("colspan", String(columns));
	return cell;
}

/** @param {Partial<Trace>} trace @param {boolean} withBytes */
function traceTable({ frames, reason }, withBytes) {
	const bytes = (/** @type {number} */ count) =>
		withBytes ? [element("td", "number", count ? `${count.toLocaleString("en-US")} B` : "")] : [];
	const rows = frames.map((line) =>
		element(
			"tr",
			"",
			...bytes(line.bytes),
			...(line.folded ? [wideCell("note", `... ${line.name}`)] : frameCells(line)),
		),
	);
	if (reason)
		rows.push(element("tr", "", ...bytes(0), wideCell("warning", `[incomplete] ${reason}`)));
	return table("trace", [], rows);
}

/** @param {Backtrace} backtrace @param {boolean} opensAll */
function backtraceParts({ title, file, findings, threads, access }, opensAll) {
	const cause = [...threads.filter((each) => each.crashed), access?.allocation, access?.free];
	const others = threads.filter((each) => !each.crashed);
	const stack = (/** @type {HeadedTrace} */ trace, /** @type {boolean} */ open) =>
		foldable(trace.heading + (trace.lock ? ` ${trace.lock.text}` : ""), open, () => [
			traceTable(trace, false),
		]);
	return [
		element("h2", "", title),
		element("p", "note", file),
		...findings.map((text) => element("p", "", text)),
		...cause.filter(Boolean).map((trace) => stack(trace, true)),
		...others.map((trace, at) => stack(trace, opensAll && at < OPEN_THREADS)),
	];
}

/** @param {Data} data @param {CrashGroup} group @param {number} at */
function groupPart({ backtraces }, { count, example, first, last, caveat, members }, at) {
	const times = count > 1 && first ? `, first at ${first}, last at ${last}` : "";
	// Every abort ends in the same library code, so the first frame that has a line says more.
	const frames = backtraces[example].threads.find((each) => each.crashed)?.frames ?? [];
	const known = frames.find((line) => line.file) ?? frames[0];
	const where = known ? ` ${known === frames[0] ? "in" : "under"} ${known.name}` : "";
	const made = foldable(
		`Group ${at + 1}: ${count} ${count === 1 ? "crash" : "crashes"}${where}${times}`,
		!at,
		() => [
			...(caveat ? [element("p", "warning", caveat)] : []),
			...backtraceParts(backtraces[example], false),
			foldable("The group's files", false, () => [
				table(
					"files",
					[],
					members.map((member) =>
						element(
							"tr",
							"",
							element("td", "", backtraces[member].file),
							element("td", "note", backtraces[member].title),
						),
					),
				),
			]),
		],
	);
	made.className = "group";
	return made;
}

/** @param {Data} data */
function drawBacktraces(data) {
	const view = byId("backtrace-view");
	const grouped = new Set(data.crash_groups.flatMap((group) => group.members));
	const isGrouped = grouped.size > 1;
	view.append(...deadlockParts(data));
	if (isGrouped || data.skipped_crashes) view.append(element("p", "", data.crash_summary));
	if (isGrouped) data.crash_groups.forEach((group, at) => view.append(groupPart(data, group, at)));
	data.backtraces.forEach((backtrace, at) => {
		if (isGrouped && grouped.has(at)) return;
		const part = element("section", "group");
		for (const child of backtraceParts(backtrace, true)) part.append(child);
		view.append(part);
	});
}

/** @param {StackUse} row */
function stackUseRow(row) {
	const size = (/** @type {?number} */ bytes, bound = "") =>
		element("td", "number", bytes === null ? "?" : bound + sizeText(bytes));
	const share = (/** @type {?number} */ bytes) =>
		element(
			"td",
			"number note",
			row.size && bytes !== null ? `${((100 * bytes) / row.size).toFixed(1)}%` : "",
		);
	const bound = ["", "\u2264 ", "\u2265 ", "~"][Number(row.at_most) + 2 * Number(row.at_least)];
	return element(
		"tr",
		"",
		size(row.size),
		size(row.touched, bound),
		share(row.touched),
		size(row.deepest, row.size === null && row.touched === null ? "\u2265 " : ""),
		share(row.deepest),
		element("td", "number note", String(row.tid)),
		element("td", "", row.name),
	);
}

/** @param {StackUse[]} rows */
function drawStackUse(rows) {
	const headings = ["Size", "Touched", "", "Deepest", "", "Tid", "Thread"].map((text, at) =>
		element("th", at < 6 ? "number" : "", text),
	);
	const chain = (/** @type {StackUse} */ row, /** @type {number} */ at) =>
		foldable(`The deepest sample of thread ${row.tid} "${row.name}"`, !at, () => [
			traceTable(row, true),
		]);
	byId("stack-use-view").append(
		...rows.filter((row) => row.warning).map((row) => element("p", "warning", row.warning)),
		table("stack-use", headings, rows.map(stackUseRow)),
		...rows.filter((row) => row.frames).map(chain),
	);
}
