// What the text in the search box matches. Nothing here touches the DOM.

const SEARCH_TIME_MS = 2000;
/** A pattern may have this many ways to match at one place in a name of the usual length. */
const [MOST_ROUTES, USUAL_NAME_LENGTH] = [500000, 50];

/**
 * A search can come from a link, and a regular expression cannot be interrupted. So this refuses
 * the forms that can take exponential time for one name.
 * @param {string} text
 */
function isQuickPattern(text) {
	const bare = text.replace(/\\\D|\[(?:\\.|[^\\\]])*\]/gs, "x");
	const count = (/** @type {string} */ part, /** @type {RegExp} */ marks) =>
		part.match(marks)?.length ?? 0;
	const routes = (/** @type {string} */ part) =>
		part
			.split("(")
			.slice(1)
			.reduce((product, group) => product * (count(group, /\|/g) + 1), 1) *
		2 ** count(part, /\?/g) *
		USUAL_NAME_LENGTH ** count(part, /[*+{]/g);
	const branches = bare.includes("(") ? [bare] : bare.split("|");
	const hasRepeatedGroup = /\)[*+{]|\\\d/.test(bare);
	return !hasRepeatedGroup && branches.every((branch) => routes(branch) <= MOST_ROUTES);
}

/** Null if the text is no regular expression, as when it is half typed. @param {string} text */
function patternOf(text) {
	try {
		return new RegExp(text, "i");
	} catch {
		return null;
	}
}

/** A name matches if it holds the text, or if the text is a regular expression that finds it. */
class Search {
	/** @param {Model} model @param {string} text It is not empty. */
	constructor({ data, labels }, text) {
		this.text = text.toLowerCase();
		this.pattern = patternOf(text);
		/** Whether it is a regular expression, but is only looked for as plain text. */
		this.isTooSlow = Boolean(this.pattern) && !isQuickPattern(text);
		const deadline = performance.now() + SEARCH_TIME_MS;
		const mark = () =>
			data.functions.map(({ module, kernel_module: kernelModule, full_name: fullName }, row) => {
				this.isTooSlow ||= performance.now() > deadline;
				const names = fullName ? [labels[row], fullName] : [labels[row]];
				return (
					names.some((name) => this.matches(name)) ||
					this.inModule(module) ||
					this.inModule(kernelModule)
				);
			});
		const wasTooSlow = this.isTooSlow;
		/** For each function, whether it or its module matches. */
		this.marked = mark();
		if (this.isTooSlow !== wasTooSlow) this.marked = mark();
	}

	/** @param {string} name */
	matches(name) {
		return (
			name.toLowerCase().includes(this.text) ||
			(!this.isTooSlow && Boolean(this.pattern?.test(name)))
		);
	}

	/** Its directory counts only if the text has a slash. @param {?string} path */
	inModule(path) {
		return Boolean(path) && this.matches(this.text.includes("/") ? path : fileName(path));
	}
}
