// The Health tab: whole stacks, lost samples, and what is known of each module.

/** Maps a module's path, or null, to the reasons why its code has no names. @param {Data} data */
function namingGaps({ functions, reasons }) {
	/** @type {Map<?string, Map<number, string[]>>} */
	const modules = new Map();
	for (const { module, name, why_unnamed: reason, is_marker: isMarker } of functions) {
		if (reason === undefined || isMarker) continue;
		if (!modules.has(module)) modules.set(module, new Map());
		const names = modules.get(module);
		if (!names.has(reason)) names.set(reason, []);
		names.get(reason).push(name);
	}
	const describe = (/** @type {[number, string[]]} */ [reason, [first, ...others]]) =>
		`Unnamed: ${first}${others.length ? ` and ${numberText(others.length)} more` : ""}. ${reasons[reason]}`;
	return new Map([...modules].map(([path, names]) => [path, [...names].map(describe)]));
}

/** @param {Context} context */
function drawHealth({ model, amounts }) {
	const { data } = model;
	const { modules, type, whole_percent: whole } = model.health;
	const gaps = namingGaps(data);
	const paragraphs = (/** @type {string} */ className, /** @type {string[]} */ texts) =>
		texts.filter(Boolean).map((text) => element("p", className, text));
	const lines = modules.map((module) => {
		const files = [module.file, module.debug_file].filter(Boolean).join(", with ");
		const unnamed = gaps.get(module.path) ?? [];
		const isRepeated = unnamed.some((text) => text.includes(module.next_step));
		return element(
			"tr",
			"",
			element("td", "function", module.path),
			...[module.own, module.cumulative].map((count) =>
				element(
					"td",
					"number",
					(data.is_difference && count > 0 ? "+" : "") + amounts.plain(count, type),
				),
			),
			element("td", module.next_step ? "word warning" : "word", module.status),
			element(
				"td",
				"",
				...paragraphs("note", [files, module.reason, isRepeated ? "" : module.next_step]),
				...paragraphs("why", unnamed),
			),
		);
	});
	const headings = ["Module", "Own", "Total", "File", "Why, and what to do"].map((text, at) =>
		element("th", at === 1 || at === 2 ? "number" : "", text),
	);
	const listed = new Set(modules.map(({ path }) => path));
	const unlisted = [...gaps].flatMap(([path, texts]) => (listed.has(path) ? [] : texts));
	const lost = `Lost ${data.kind === "heap" ? "allocations" : "samples"}: ${data.lost}`;
	byId("health-view").replaceChildren(
		element(
			"p",
			"",
			whole === null
				? "The profile does not say how many of its stacks are whole."
				: `${whole.toFixed(1)}% of stacks are whole. Any others start at [incomplete].`,
		),
		element("p", data.lost ? "warning" : "", data.backtraces ? "" : lost),
		...paragraphs("warning", data.flaws),
		element("h3", "", `Modules, over the whole profile${data.is_difference ? ", as changes" : ""}`),
		table("modules", headings, lines),
		...paragraphs("why", unlisted),
		element("h3", "", data.remarks.length ? "What crossprof reported" : ""),
		...paragraphs("", data.remarks),
	);
}
