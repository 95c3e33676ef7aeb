// Makes elements. Text from a profile only ever becomes a text node.

const TICK_SPACING = 72;

/** @param {string} id */
function byId(id) {
	return document.getElementById(id);
}

/** Shows control characters, as the other reports do. @param {string} text */
function visible(text) {
	return text.replace(
		/[^\t -~\u00a0-\uffff]/g,
		(character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`,
	);
}

/** @param {string} path */
function fileName(path) {
	return path.slice(path.lastIndexOf("/") + 1);
}

/** A browser would break a line after any dash in a flag. @param {string} text */
function withWholeFlags(text) {
	return visible(text)
		.split(/(?<![^\s(`])(--?[a-z][\w-]{0,30})/)
		.map((part, at) => (at % 2 ? element("span", "word", part) : part));
}

/** @param {string} tag @param {string} className @param {...(string|Node)} children @returns {HTMLElement} */
function element(tag, className, ...children) {
	const made = document.createElement(tag);
	made.className = className;
	for (const child of children) {
		if (typeof child !== "string") made.append(child);
		else if (tag === "p") made.append(...withWholeFlags(child));
		else made.append(visible(child));
	}
	return made;
}

/** @param {string} className @param {string} text @param {() => void} act */
function button(className, text, act) {
	const made = element("button", className, text);
	made.addEventListener("click", act);
	return made;
}

/** @param {string} className @param {HTMLElement[]} headings @param {HTMLElement[]} rows */
function table(className, headings, rows) {
	const body = element("tbody", "");
	for (const row of rows) body.append(row);
	return element("table", className, element("thead", "", element("tr", "", ...headings)), body);
}

/**
 * Adds a button below a table that shows only some of its rows.
 * @param {HTMLElement} view @param {number} rows @param {number} shown @param {() => void} showMore
 */
function offerMore(view, rows, shown, showMore) {
	if (rows <= shown) return;
	view.append(
		button("", `Show more of the other ${rows - shown}`, () => {
			showMore();
			view.querySelectorAll("tbody")[0].children[shown].querySelector("button").focus();
		}),
	);
}

/** Keys with Alt or Control are the browser's, such as Back. @param {KeyboardEvent} event @param {Record<string, () => void>} actions */
function actOnKey(event, actions) {
	if (event.ctrlKey || event.metaKey || event.altKey || !(event.key in actions)) return;
	event.preventDefault();
	actions[event.key]();
}

/** @param {string} name */
function themeColour(name) {
	return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/** Clears a canvas, and sizes it to `height`. @param {HTMLCanvasElement} canvas @param {number} height */
function prepareCanvas(canvas, height) {
	const ratio = Math.min(window.devicePixelRatio, 2);
	canvas.style.height = `${height}px`;
	canvas.width = canvas.clientWidth * ratio;
	canvas.height = height * ratio;
	const context = canvas.getContext("2d");
	context.scale(ratio, ratio);
	context.font = "12px system-ui, sans-serif";
	context.textBaseline = "middle";
	return context;
}

/**
 * Draws ticks at round times, and returns the labels that it gave them.
 * @param {CanvasRenderingContext2D} context @param {number[]} times At the two ends, in microseconds.
 * @param {{left: number, width: number, top: number, height: number}} box
 */
function drawTimeAxis(context, [from, to], { left, width, top, height }) {
	const least = Math.max(((to - from) * TICK_SPACING) / Math.max(width, 1), 1);
	const power = 10 ** Math.floor(Math.log10(least));
	const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
	const labels = [];
	for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
		const x = Math.floor(((time - from) * width) / (to - from));
		const label = momentText(time, step);
		context.fillRect(left + x, top, 1, height);
		if (x + 4 + context.measureText(label).width > width) continue;
		context.fillText(label, left + x + 4, top + height / 2);
		labels.push(label);
	}
	return labels;
}
