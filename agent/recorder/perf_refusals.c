#include "recorder/perf_refusals.h"

#include <asm/errno.h>

#include "core/text.h"
#include "runtime/messages.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define AS_ROOT "Run crossprof-agent as root, or as root run: echo %d >" PARANOID
#define NO_SETTING (-1000)
#define SECCOMP_FILTER 2

static int setting(const char *path)
{
	char text[16];
	const char *at = text;

	if (proc_read(text, sizeof(text), "%s", path) <= 0)
		return NO_SETTING;
	at += *text == '-';

	const int value = (int)text_parse(&at, 10);

	return *text == '-' ? -value : value;
}

static void explain(struct source_offer *offer, const char *cause, const char *remedy)
{
	text_format(offer->cause, sizeof(offer->cause), "%s", cause);
	text_format(offer->remedy, sizeof(offer->remedy), "%s", remedy);
}

void perf_explain_absence(long result, bool wants_whole_board, struct source_offer *offer)
{
	const int paranoid = setting(PARANOID);
	const bool is_filtered =
		proc_status_number((uint32_t)sys(getpid), "Seccomp", 0) == SECCOMP_FILTER;

	if (result == -EACCES && paranoid > 2) {
		text_format(offer->cause, sizeof(offer->cause),
			    "perf events are closed to this user, since perf_event_paranoid is %d",
			    paranoid);
		text_format(offer->remedy, sizeof(offer->remedy), AS_ROOT,
			    wants_whole_board ? 0 : 1);
	} else if (result == -ENOSYS && paranoid == NO_SETTING) {
		explain(offer, "this kernel has no perf events",
			"They need a kernel with CONFIG_PERF_EVENTS=y");
	} else if (result == -EINVAL || result == -ENOENT || result == -E2BIG) {
		explain(offer, "this kernel's perf events lack what the recorder needs",
			"That takes Linux 3.16 or later");
	} else {
		text_format(offer->cause, sizeof(offer->cause), "perf_event_open was refused: %s%s",
			    error_text(result),
			    is_filtered ? ". A seccomp filter is in force" : "");
		text_format(offer->remedy, sizeof(offer->remedy), "%s",
			    "Perf events need a real kernel with CONFIG_PERF_EVENTS=y, and no "
			    "seccomp filter, container or security policy that denies that call");
	}
}

/* The kernel warns once about its own record if a copy ends where user space does, and its size is
 * then no multiple of 8. That takes a 32-bit process. */
bool perf_could_panic(struct source_offer *offer)
{
	if (setting("/proc/sys/kernel/panic_on_warn") <= 0)
		return false;
	explain(offer,
		"perf events are not used, since the copy of a 32-bit stack can make the kernel "
		"warn, "
		"and panic_on_warn is set",
		"To use them, run as root: echo 0 >/proc/sys/kernel/panic_on_warn");
	return true;
}

void perf_refuse_whole_board(long result)
{
	const int paranoid = setting(PARANOID);

	if (result == -EACCES && paranoid > 0)
		say("no permission to sample the whole board, since perf_event_paranoid is %d. "
		    "--pid can still sample your own processes. " AS_ROOT,
		    paranoid, 0);
	else
		say("cannot sample the whole board: %s. Try it as root and outside any container, "
		    "or use --pid.",
		    error_text(result));
}

void perf_refuse_counter(long result, const struct recorder_settings *settings,
			 const struct perf_event_attr *attr)
{
#define MAX_RATE "/proc/sys/kernel/perf_event_max_sample_rate"
#define INSTEAD "cpu-clock and page-faults need no counter."
	const int most = setting(MAX_RATE);

	if (result == -EINVAL && attr->freq && most > 0 && attr->sample_period > (uint64_t)most)
		say("the kernel allows at most %d sample%s a second. Lower --frequency, or "
		    "raise " MAX_RATE ".",
		    most, plural((size_t)most));
	else if (result == -ENOENT || result == -ENODEV)
		say("this board has no counter for %s: the processor lacks it, or the kernel has "
		    "no "
		    "driver (CONFIG_HW_PERF_EVENTS) or no pmu node in its device tree. " INSTEAD,
		    settings->event);
	else if (result == -EOPNOTSUPP)
		say("this board cannot sample %s: its counters have no interrupt, which the pmu "
		    "node of the device tree must give, or cannot leave the kernel out, so that "
		    "only root can use them. " INSTEAD,
		    settings->event);
	else
		say("cannot sample %s: %s. " INSTEAD, settings->event, error_text(result));
}

void perf_refuse_rings(long result, size_t bytes)
{
	if (result == -EPERM)
		say("the buffers need %zu KiB of locked memory, which is more than this user may "
		    "have. Raise ulimit -l or /proc/sys/kernel/perf_event_mlock_kb, or run "
		    "crossprof-agent as root.",
		    bytes >> 10);
	else
		say("cannot get %zu KiB of buffers from the kernel: %s. Free some memory.",
		    bytes >> 10, error_text(result));
}

void perf_refuse_process(long result, uint32_t pid)
{
	if (result == -EMFILE)
		say("process %u has too many threads for the limit on open files. Raise ulimit -n, "
		    "or use --all.",
		    pid);
	else if (result == -EACCES || result == -EPERM)
		say("no permission to sample process %u, which is another user's or has changed "
		    "its "
		    "privileges. Run crossprof-agent as root.",
		    pid);
	else
		say("cannot sample process %u: %s", pid, error_text(result));
}

void perf_warn(uint64_t notes)
{
	if (sizeof(void *) == 4 && setting("/proc/sys/kernel/randomize_va_space") == 0)
		say("address randomization is off, so the kernel may log one harmless warning from "
		    "kernel/events/core.c.");
	if (notes & OUTSIDE_KERNEL_DENIED)
		say("recording user space only, since perf_event_paranoid is %d. The kernel's time "
		    "will be missing. " AS_ROOT,
		    setting(PARANOID), 1);
	if (notes & OUTSIDE_WAITS_ESTIMATED)
		say("sampling blocked threads through /proc, since %s. Counts and longest waits "
		    "will be estimates.",
		    notes & OUTSIDE_KERNEL_DENIED ? "samples of context switches need that too"
						  : "recording each wait needs Linux 4.17");
	if (notes & OUTSIDE_KALLSYMS_HIDDEN)
		say("kernel frames will have no names, since /proc/kallsyms hides its addresses. "
		    "As "
		    "root, run: echo 0 >/proc/sys/kernel/kptr_restrict");
	if (notes & OUTSIDE_NO_KALLSYMS)
		say("kernel frames will have no names, since there is no /proc/kallsyms. Give "
		    "crossprof the kernel's System.map with --kallsyms.");
	if (notes & OUTSIDE_SMALL_BUFFERS)
		say("the buffers are smaller than this rate needs, so samples may be lost. Raise "
		    "ulimit -l for more locked memory.");
}
