// Holds the view's state, and keeps the address and the browser's history in step with it.

/** Browsers ignore or refuse over 100 changes of the address in 10 s, so a long drag makes few. */
const [FREE_WRITES, WRITE_PERIOD_MS, WRITE_DELAY_MS] = [50, 10000, 300];

class Store {
	/** @param {StateCoder} coder @param {() => void} draw */
	constructor(coder, draw) {
		this.coder = coder;
		this.draw = draw;
		/** What made the last step, if more of the same is to be part of it. */
		this.gesture = "";
		/** The times of the latest changes of the address. @type {number[]} */
		this.writes = [];
		this.writeTimer = 0;
		this.frameRequest = 0;
		this.read();
		window.addEventListener("popstate", () => {
			this.read();
			this.drawNow();
		});
		// A page that comes back from the browser's cache may have had its controls changed.
		window.addEventListener("pageshow", (event) => event.persisted && this.drawNow());
		window.addEventListener("pointerdown", () => this.endGesture(), { capture: true });
		window.addEventListener("pointerup", () => this.flush());
		window.addEventListener("keyup", () => this.flush());
		window.addEventListener("keydown", ({ key }) => {
			if (key === "Enter" || key === "Tab") this.endGesture();
		});
	}

	read() {
		const { state, ignored } = this.coder.decode(location.hash.slice(1));
		/** It is replaced, and never changed. */
		this.state = state;
		/** The fields of the address that did not fit this report. */
		this.ignored = ignored;
		this.fragment = this.coder.encode(state);
		clearTimeout(this.writeTimer);
		this.writeTimer = 0;
		this.gesture = "";
	}

	/** Takes one step, and draws it at once. @param {Partial<ViewState>} change */
	go(change) {
		this.endGesture();
		this.change(change, "");
		this.drawNow();
	}

	/**
	 * For a drag or for typing. Successive changes by one gesture make one step, and are drawn at
	 * most once in an animation frame.
	 * @param {string} gesture @param {Partial<ViewState>} change
	 */
	glide(gesture, change) {
		this.change(change, gesture);
		this.frameRequest ||= requestAnimationFrame(() => this.drawNow());
	}

	/** The state that shows the whole profile. The tab and the value narrow nothing, so they stay. */
	get whole() {
		return { ...this.coder.initial, tab: this.state.tab, value: this.state.value };
	}

	get isWhole() {
		return this.fragment === this.coder.encode(this.whole);
	}

	endGesture() {
		this.flush();
		this.gesture = "";
	}

	drawNow() {
		cancelAnimationFrame(this.frameRequest);
		this.frameRequest = 0;
		this.draw();
	}

	/** @param {Partial<ViewState>} change @param {string} gesture */
	change(change, gesture) {
		const state = { ...this.state, ...change };
		const fragment = this.coder.encode(state);
		if (fragment === this.fragment && !this.ignored.length) return;
		const isNewStep = !gesture || gesture !== this.gesture;
		if (isNewStep) this.flush();
		Object.assign(this, { state, fragment, gesture, ignored: [] });
		this.writes = this.writes.filter((time) => time > performance.now() - WRITE_PERIOD_MS);
		if (isNewStep || this.writes.length < FREE_WRITES) this.write(isNewStep);
		else this.writeTimer ||= setTimeout(() => this.flush(), WRITE_DELAY_MS);
	}

	/** Writes any change that was put off. */
	flush() {
		if (this.writeTimer) this.write(false);
	}

	/** @param {boolean} isNewStep */
	write(isNewStep) {
		clearTimeout(this.writeTimer);
		this.writeTimer = 0;
		this.writes.push(performance.now());
		const address = location.href.split("#")[0] + (this.fragment && `#${this.fragment}`);
		try {
			history[isNewStep ? "pushState" : "replaceState"](null, "", address);
		} catch {
			// A sandboxed frame, such as a mail program's, may not change it. The views still work.
		}
	}
}

/** Makes a test of whether its arguments differ from those of the call before. */
function changeDetector() {
	/** @type {?unknown[]} */
	let last = null;
	return (/** @type {unknown[]} */ ...values) => {
		const isChanged = !last || values.some((value, at) => value !== last[at]);
		last = values;
		return isChanged;
	};
}
