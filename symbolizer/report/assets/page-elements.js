// Makes elements. Text from a profile only ever becomes a text node.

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

/** @param {string} tag @param {string} className @param {...(string|Node)} children */
function element(tag, className, ...children) {
	const made = document.createElement(tag);
	made.className = className;
	made.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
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
