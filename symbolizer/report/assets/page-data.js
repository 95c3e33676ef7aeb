// The data that html.c embeds in the page.
"use strict";

/**
 * @typedef {{name: string, inlined: boolean, in_library: number, module: ?string, file: ?string,
 *   unnamed: boolean, description: ?string, is_marker?: boolean, is_process?: boolean,
 *   in_kernel?: boolean, kernel_module?: string, shorter?: string[], why_unnamed?: number,
 *   full_name?: string}} Callable `why_unnamed` is an index in the reasons. There is a `full_name`
 *   if `name` is abridged.
 * @typedef {{path: string, own: number, cumulative: number, status: string, reason: string,
 *   file: ?string, debug_file: ?string, next_step: ?string}} Module
 * @typedef {{name: string, path: string, file: number, first: number, text: string[],
 *   warning: ?string}} Listing
 * @typedef {{run: number, is_last: number, is_leak_check: number,
 *   time_us: number, peak_bytes: number, path: string}} Dump
 * @typedef {{idle: number, period_us: number, cores: number, length_us: number,
 *   by_ptrace: number}} Capture A file that was recorded from outside.
 *
 * @typedef {object} Data What html.c writes.
 * @property {string} program
 * @property {string} kind
 * @property {boolean} is_difference
 * @property {string[]} changes Sentences on what the flags have filtered or changed.
 * @property {string[]} flaws Sentences on what is wrong with the data.
 * @property {number} is_folded Whether --fold-unnamed was given.
 * @property {number} period_us
 * @property {?number} whole_percent
 * @property {number} lost
 * @property {string[]} remarks
 * @property {{pid: number, tid: number, name: string, count: number}[]} threads
 * @property {number} has_processes Whether the profile is one that names its processes.
 * @property {{pid: number, name: string}[]} processes
 * @property {Capture[]} captures
 * @property {Module[]} modules
 * @property {Callable[]} functions
 * @property {number[][]} lines Each is a function, a file and a line. If the line is not known,
 *   an index in the reasons follows.
 * @property {string[]} reasons Why code has no name or no lines, and what to do about it.
 * @property {number[]} function_tree A depth and a function for each node, callers first.
 * @property {number[]} line_tree The same with lines.
 * @property {Dump[]} dumps
 * @property {number[]} samples For each, the columns of Column and then its values.
 * @property {number} slot_us The length of a step of the timeline, or 0 if there are no times.
 * @property {number} type
 * @property {{name: string, unit: string}[]} types
 * @property {Listing[]} listings
 * @property {{explained: ?number, resident: ?number}} [memory]
 * @property {Backtrace[]} [backtraces] Of the crashes in a group, only its example has stacks.
 * @property {CrashGroup[]} [crash_groups]
 * @property {string} [crash_summary]
 * @property {number} [skipped_crashes]
 * @property {StackUse[]} [stack_use]
 * @property {Deadlock[]} [deadlocks]
 * @property {Deadlock[]} [lock_hazards]
 * @property {WaitData} [waits]
 * @property {{total: number, modules: Module[], whole_percent: ?number}[]} [summaries] With waits: that of the
 *   CPU samples, and that of the wait time.
 */

const Column = {
	FUNCTION_NODE: 0,
	LINE_NODE: 1,
	THREAD: 2,
	PROCESS: 3,
	IS_BASE: 4,
	SIDE: 5,
	SLOT: 6,
	SPAN: 7,
	VALUES: 8,
};
/** Where a sample's innermost frame is. */
const Side = { BOTH: -1, USER: 0, KERNEL: 1 };
/** The values of a recording of waits that follow its CPU samples and its CPU time. */
const [WAIT_COUNT, WAIT_TIME] = [2, 3];
