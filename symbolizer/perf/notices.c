#include "perf/notices.h"

#include <inttypes.h>

#define NOTABLE_PERCENT 1

static void tell_of_stop(const char *path, const struct perf_header *header,
			 const struct perf_survey *survey, struct notices *notices)
{
	const size_t at = survey->stopped_at, unread = header->records.bytes.size - at;

	if (survey->stop == PERF_STOP_CUT && header->is_pipe)
		notice_damage(
			notices,
			"%s: the file is cut short inside a record at byte %zu. What comes before "
			"it is reported",
			path, at);
	else if (survey->stop &&
		 !(survey->stop == PERF_STOP_CUT && (header->is_cut || header->is_unfinished)))
		notice_damage(
			notices,
			"%s: the %srecord at byte %zu is damaged, so the %zu bytes from there on "
			"cannot be read. What comes before it is reported",
			path, survey->stop == PERF_STOP_BAD_ZSTD ? "compressed " : "", at, unread);
}

void perf_tell_of_damage(const char *path, const struct perf_header *header,
			 const struct perf_survey *survey, struct notices *notices)
{
	const char *cost = "The build ids come last, so without them files are matched by path and "
			   "layout only";

	if (header->is_unfinished)
		notice_damage(
			notices,
			"%s: perf was killed, or is still recording. What it wrote is reported. %s",
			path, cost);
	else if (header->is_cut)
		notice_damage(notices,
			      "%s: the file is cut short, after %zu bytes. Copy it again. %s", path,
			      header->records.bytes.size, cost);
	else if (header->has_lost_parts)
		notice_damage(notices,
			      "%s: the file is cut short or damaged after its last sample, so it "
			      "may have "
			      "lost build ids and the names of events. Copy it again",
			      path);
	else if (!header->build_ids.count && survey->has_samples)
		notice(notices,
		       "%s: it has no build ids, as perf leaves them out with -z, -B or a pipe, so "
		       "files are matched by path and layout only. On Linux 5.12 or later, record "
		       "with --buildid-mmap",
		       path);
	tell_of_stop(path, header, survey, notices);
	if (survey->damaged_records)
		notice_damage(notices, "%s: %" PRIu64 " damaged record%s left out", path,
			      survey->damaged_records,
			      survey->damaged_records == 1 ? " is" : "s are");
	if (survey->lost)
		notice(notices,
		       "%s: what perf lost may include records of new processes and libraries, so "
		       "some samples may have no names, or those of the code that was there before",
		       path);
}

static void tell_of_events(const char *path, const struct perf_events *events,
			   const struct perf_event *event, struct notices *notices)
{
	const char *others = perf_events_list(events, false);
	size_t chosen = 0;

	EACH (each, events->list)
		chosen += each->is_chosen;
	if (*others || chosen > 1)
		notice(notices, "%s: the report is of %s%s%s", path, perf_events_list(events, true),
		       *others ? ". --event=NAME chooses another: " : "", others);
	if (event->excludes_kernel)
		notice(notices,
		       "%s: %s samples only user code, so the kernel's share is in no figure. perf "
		       "adds :u by itself unless it runs as root, or kernel.perf_event_paranoid "
		       "is at most 1",
		       path, event->name);
	else if (event->excludes_user)
		notice(notices, "%s: %s samples only the kernel, so user code is in no figure",
		       path, event->name);
}

void perf_tell_of_contents(const char *path, const struct perf_header *header,
			   const struct perf_event *event, const struct perf_sampler *sampler)
{
	struct notices *notices = sampler->reading->notices;

	tell_of_events(path, &header->events, event, notices);
	if (header->machine && !sampler->machine)
		notice(notices,
		       "%s: it is from a machine of the type %s, whose stacks crossprof cannot "
		       "follow or check",
		       path, header->machine);
	else if (sampler->has_unusable_copies && !sampler->machine)
		notice(notices,
		       "%s: nothing in it proves which processor it is from, so its stack copies "
		       "are not unwound",
		       path);
	else if (sampler->has_unusable_copies)
		notice(notices,
		       "%s: some stack copies cannot be unwound, since their registers are not all "
		       "there, or are those of 32-bit x86. Record with a perf of the kernel's own "
		       "word size, and without --user-regs",
		       path);
	if (sampler->has_deferred_chains)
		notice(notices,
		       "%s: crossprof does not read deferred call chains, so those samples have no "
		       "user callers. Record with --call-graph dwarf, or with fp and no `defer`",
		       path);
	if (sampler->guest_samples)
		notice(notices,
		       "%s: %" PRIu64 " of the samples are of a virtual machine or its hypervisor. "
		       "They are counted, but have no stacks",
		       path, sampler->guest_samples);
	if (100 * sampler->unnamed_vdso_samples > NOTABLE_PERCENT * sampler->samples)
		notice(notices,
		       "%s: a perf.data has no copy of the vdso, so samples in it may have no "
		       "callers. %s",
		       path,
		       sampler->vdso.size || !header->build_ids.count
			       ? "crossprof-agent records it"
			       : "If the board has perf's ~/.debug, copy that beside the file");
	if (header->build_ids.doubtful_path)
		notice(notices,
		       "%s: %s was replaced while perf recorded, or differs between containers. "
		       "perf keeps one build id for each path, so some of its mappings have none. "
		       "Record with --buildid-mmap",
		       path, header->build_ids.doubtful_path);
	if (sampler->tasks->has_too_many_mappings)
		notice(notices,
		       "%s: it has more than %d mappings of code in a process or %u in all, which "
		       "are the limits, so some samples have no names",
		       path, MAX_MAPPINGS, PERF_MAX_MAPPINGS);
}
