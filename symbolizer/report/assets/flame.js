// Zoom and search for the SVG of --flamegraph. Names are read from its titles, as text.
"use strict";
(() => {
	const WIDTH = 1200;
	const MARGIN = 10;
	const CHARACTER_WIDTH = 6.7;
	const NARROWEST_DESCRIPTION = 140;
	const SLACK = 3e-7;
	const svg = document.documentElement;
	const status = document.getElementById("status");
	const frames = Array.from(document.querySelectorAll("#frames > g"), (group) => {
		const [title, rect, label, about] = Array.from(group.children);
		const [heading, description] = title.textContent.split("\n");
		return {
			group,
			rect,
			label,
			about,
			description,
			title: description ? `${heading} \u2014 ${description}` : heading,
			name: heading.replace(/ \([^(]*\)$/, ""),
			start: Number(group.getAttribute("data-x")),
			width: Number(group.getAttribute("data-w")),
			y: Number(rect.getAttribute("y")),
		};
	});
	// Only the first frame of each name has its shorter forms.
	const shorter = new Map(
		frames
			.filter(({ group }) => group.hasAttribute("data-shorter"))
			.map(({ name, group }) => [name, group.getAttribute("data-shorter").split("\n")]),
	);
	let resting = "";

	/** @param {number} pixels */
	function roomIn(pixels) {
		const room = Math.floor((pixels - 6) / CHARACTER_WIDTH);
		return room < 3 ? 0 : room;
	}

	/** @param {typeof frames[0]} target */
	function zoom(target) {
		const end = target.start + target.width;
		const scale = (WIDTH - 2 * MARGIN) / target.width;
		for (const frame of frames) {
			const overlaps =
				frame.start < end - SLACK && frame.start + frame.width > target.start + SLACK;
			const isCaller = overlaps && frame.y < target.y;
			frame.group.classList.toggle("away", !overlaps);
			frame.group.classList.toggle("caller", isCaller);
			if (!overlaps) continue;
			const x = MARGIN + (isCaller ? 0 : frame.start - target.start) * scale;
			const pixels = (isCaller ? target.width : frame.width) * scale;
			frame.rect.setAttribute("x", x.toFixed(2));
			frame.rect.setAttribute("width", pixels.toFixed(2));
			frame.label.setAttribute("x", (x + 3).toFixed(2));
			frame.label.textContent = fittedName(frame.name, shorter.get(frame.name), roomIn(pixels));
			if (!frame.about) continue;
			const indent = (columnsOf(frame.name) + 2) * CHARACTER_WIDTH;
			frame.about.setAttribute("x", (x + 3 + indent).toFixed(2));
			frame.about.textContent =
				pixels - indent < NARROWEST_DESCRIPTION
					? ""
					: fitted(frame.description, roomIn(pixels - indent));
		}
	}

	/** Text that is not a valid regular expression is matched literally. @param {string} text */
	function matcher(text) {
		try {
			const pattern = new RegExp(text, "i");
			return (/** @type {string} */ name) => pattern.test(name) || name.includes(text);
		} catch {
			return (/** @type {string} */ name) => name.includes(text);
		}
	}

	/** @param {string} text */
	function search(text) {
		const matches = matcher(text);
		let share = 0;
		let countedTo = 0;
		// Callers come first, so a match inside another is not counted again.
		for (const frame of frames.slice(1)) {
			const found = text !== "" && matches(frame.name);
			frame.group.classList.toggle("match", found);
			if (found && frame.start >= countedTo - SLACK) {
				share += frame.width;
				countedTo = frame.start + frame.width;
			}
		}
		resting = text
			? `Matched: ${(100 * share).toFixed(1)}%`
			: "Click a frame to zoom in. Escape zooms out.";
		status.textContent = resting;
	}

	const box = document.createElementNS(svg.namespaceURI, "foreignObject");
	const input = /** @type {HTMLInputElement} */ (
		document.createElementNS("http://www.w3.org/1999/xhtml", "input")
	);
	for (const [name, value] of Object.entries({
		x: WIDTH - MARGIN - 240,
		y: 10,
		width: 240,
		height: 28,
	})) {
		box.setAttribute(name, String(value));
	}
	input.placeholder = "Search (/)";
	input.setAttribute("aria-label", "Search");
	input.addEventListener("input", () => search(input.value));
	box.append(input);
	svg.append(box);
	const height = Number(svg.getAttribute("height"));
	const fill = () => svg.setAttribute("height", String((height * window.innerWidth) / WIDTH));
	svg.setAttribute("width", "100%");
	svg.setAttribute("preserveAspectRatio", "xMinYMin");
	window.addEventListener("resize", fill);
	fill();

	for (const frame of frames) {
		frame.group.addEventListener("click", () => zoom(frame));
		frame.group.addEventListener("mouseenter", () => (status.textContent = frame.title));
		frame.group.addEventListener("mouseleave", () => (status.textContent = resting));
	}
	window.addEventListener("keydown", (event) => {
		if (event.key === "Escape") {
			zoom(frames[0]);
		} else if (event.key === "/" && event.target !== input) {
			event.preventDefault();
			input.focus();
		}
	});
	search("");
})();
