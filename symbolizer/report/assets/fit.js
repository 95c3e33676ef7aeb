// Fits text into a number of columns of a monospace font, as fit.c does.
"use strict";

const CUT_MARK = "..";
const FEWEST_SCOPE_COLUMNS = 8;
const FIRST_WIDE_CHARACTER = "\u3000";

/** @param {string} text */
function columnsOf(text) {
	let columns = 0;
	for (const character of text) columns += character < FIRST_WIDE_CHARACTER ? 1 : 2;
	return columns;
}

/** Cuts off the end of the text if it is too long. @param {string} text @param {number} room */
function fitted(text, room) {
	if (columnsOf(text) <= room) return text;
	let kept = "";
	let left = room - CUT_MARK.length;
	for (const character of text) {
		left -= columnsOf(character);
		if (left < 0) break;
		kept += character;
	}
	return kept ? kept + CUT_MARK : "";
}

/**
 * The longest form of a name that fits. `shorter` holds the other forms, from short_names.c.
 * @param {string} name @param {string[]|undefined} shorter @param {number} room
 */
function fittedName(name, shorter, room) {
	if (columnsOf(name) <= room) return name;
	for (const form of shorter ?? []) {
		const [head, tail] = form.split("\t");
		const left = room - columnsOf(tail ?? "");
		if (columnsOf(head) <= left || (tail !== undefined && left >= FEWEST_SCOPE_COLUMNS))
			return fitted(head, left) + (tail ?? "");
	}
	return fitted(shorter?.at(-1) ?? name, room);
}
