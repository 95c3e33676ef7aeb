#include "report/stops_json.h"

#include <inttypes.h>

#include "report/accesses.h"
#include "report/deadlock_print.h"
#include "report/json.h"
#include "report/lock_words.h"
#include "report/signals.h"
#include "report/stop_words.h"
#include "report/trace_print.h"

struct writer {
	FILE *out;
	const struct report *report;
	struct locks locks;
	struct pool pool;
};

static void print_signal(struct writer *writer, const struct recording *recording)
{
	const struct stop_record *record = &recording->stop.record;
	const bool has_code = record->flags & STOP_HAS_CODE;
	FILE *out = writer->out;

	json_text(out, ",\"signal\":{", "name", signal_words(record->signal).name);
	json_number(out, "number", true, (int64_t)record->signal);
	json_number(out, "code", has_code, (int32_t)record->code);
	json_text(out, ",", "code_name",
		  has_code ? signal_code_words(record->signal, (int32_t)record->code).name : NULL);
	json_text(out, ",", "address",
		  record->flags & STOP_HAS_ADDRESS
			  ? trace_address(recording, record->address, &writer->pool)
			  : NULL);
	json_number(out, "sender", record->flags & STOP_HAS_SENDER, (int64_t)record->sender);
	json_flag(out, "stack_overflow", record->flags & STOP_AT_STACK_END);
	fputc('}', out);
}

static void print_lock(struct writer *writer, const struct trace *trace)
{
	const struct locks *locks = &writer->locks;
	const struct wait *wait = locks_wait_of_trace(locks, trace);
	const struct lock *lock = wait ? locks_lock_of(locks, wait) : NULL;
	FILE *out = writer->out;
	uint64_t unused;

	fputs(lock ? ",\"lock\":{" : ",\"lock\":null", out);
	if (!lock)
		return;

	const struct hold hold = locks_main_holder(locks, wait, &unused);

	lock_print_json(out, locks, lock, &writer->pool);
	json_number(out, "holder", !hold.doubt, (int64_t)hold.tid);
	json_flag(out, "holder_ended", hold.has_ended);
	json_text(out, ",", "unknown", holder_doubt_text(hold.doubt));
	json_flag(out, "timed", wait->flags & WAIT_TIMED);
	json_text(out, ",", "text", lock_wait_text(locks, wait, &writer->pool));
	fputc('}', out);
}

static void print_trace(struct writer *writer, const struct stop *stop, const struct trace *trace)
{
	const struct profile *profile = writer->report->profile;
	const struct thread *thread = &profile->threads.at[trace->thread];
	FILE *out = writer->out;

	fprintf(out, "{\"tid\":%" PRIu64, thread->tid);
	json_text(out, ",", "name", thread->name);
	json_text(out, ",", "heading", stop_heading(profile, stop, trace, &writer->pool));
	if (trace->role == TRACE_THREAD) {
		json_flag(out, "crashed", trace == stop->crashed);
		json_text(out, ",", "state",
			  profile_label_text(profile, trace->labels, LABEL_STATE));
		json_text(out, ",", "system_call",
			  trace_system_call(profile, trace, &writer->pool));
		print_lock(writer, trace);
	} else {
		fprintf(out, ",\"earlier_us\":%" PRIu64, trace->time_us);
	}
	trace_print_json(out, writer->report, trace);
	fputc('}', out);
}

static void print_role(struct writer *writer, const struct stop *stop, const char *key,
		       const struct trace *trace)
{
	fprintf(writer->out, ",\n\"%s\":%s", key, trace ? "" : "null");
	if (trace)
		print_trace(writer, stop, trace);
}

static void print_access(struct writer *writer, const struct stop *stop, bool with_stacks)
{
	const struct invalid_access_record *access = &stop->recording->stop.access;
	FILE *out = writer->out;

	json_text(out, ",\"access\":{", "kind", access_kind_name(access));
	json_text(out, ",", "way", access_way_name(access));
	json_text(out, ",", "address",
		  trace_address(stop->recording, access->address, &writer->pool));
	json_text(out, ",", "block",
		  access->block ? trace_address(stop->recording, access->block, &writer->pool)
				: NULL);
	json_number(out, "size", access->block, (int64_t)access->size);
	json_number(out, "offset", access->block, access_offset(access));
	json_number(out, "interval", access->interval, (int64_t)access->interval);
	print_role(writer, stop, "allocation", with_stacks ? stop->allocation : NULL);
	print_role(writer, stop, "free", with_stacks ? stop->release : NULL);
	fputc('}', out);
}

static void print_stop(struct writer *writer, const struct stop *stop, bool with_stacks)
{
	static const char *const causes[] = { [STOP_REQUEST] = "request",
					      [STOP_SIGNAL] = "signal",
					      [STOP_INVALID_ACCESS] = "invalid access" };
	const struct stop_facts *facts = &stop->recording->stop;
	string_list findings = stop_findings(writer->report->profile, stop, &writer->pool);
	FILE *out = writer->out;

	json_text(out, "{", "file", stop->recording->path);
	json_text(out, ",", "process", stop->name);
	fprintf(out, ",\"pid\":%" PRIu64, stop->recording->pid);
	json_number(out, "time", stop->recording->unix_time_us, stop_time(stop));
	json_number(out, "modified", facts->modified, facts->modified);
	json_text(out, ",", "cause",
		  facts->record.cause < COUNT_OF(causes) ? causes[facts->record.cause] : NULL);
	json_flag(out, "intact",
		  !facts->is_cut && !facts->is_damaged &&
			  !(facts->record.flags & STOP_CORE_IS_CUT));
	json_text(out, ",", "title", stop_title(stop, &writer->pool));
	json_texts(out, "findings", findings);
	if (stop_is_crash(stop) && facts->record.signal)
		print_signal(writer, stop->recording);
	if (facts->access.kind)
		print_access(writer, stop, with_stacks);
	fputs(",\n\"threads\":[", out);
	for (size_t i = 0; with_stacks && i < stop->threads.count; i++) {
		fputs(json_comma((ptrdiff_t)i), out);
		print_trace(writer, stop, stop->threads.at[i]);
	}
	fputs("]}", out);
	RELEASE(findings);
}

static void print_group(struct writer *writer, const struct stops *stops,
			const struct stop_group *group)
{
	FILE *out = writer->out;

	fprintf(out, "{\"count\":%zu,\"example\":%td", group->members.count,
		group->example - stops->list.at);
	json_text(out, ",", "first",
		  group->first ? stop_time_text(group->first, &writer->pool) : NULL);
	json_text(out, ",", "last",
		  group->last ? stop_time_text(group->last, &writer->pool) : NULL);
	json_text(out, ",", "caveat", group_caveat(group));
	fputs(",\"members\":[", out);
	EACH (member, group->members)
		fprintf(out, "%s%td", member == group->members.at ? "" : ",",
			*member - stops->list.at);
	fputs("]}", out);
}

void stops_print_json(FILE *out, const struct report *report, bool only_examples)
{
	struct writer writer = { .out = out, .report = report };
	struct stops stops;

	stops_build(&stops, report);
	locks_build(&writer.locks, report->profile, report->region_of, report->arg);

	bool *is_example = allocate(stops.list.count, sizeof(*is_example));

	json_text(out, ",\n", "crash_summary", stops_summary(&stops, &writer.pool));
	fprintf(out, ",\"skipped_crashes\":%" PRIu64 ",\"crash_groups\":[", stops.skipped);
	EACH (group, stops.groups) {
		is_example[group->example - stops.list.at] = true;
		fputs(json_comma(group - stops.groups.at), out);
		print_group(&writer, &stops, group);
	}
	fputs("],\n\"backtraces\":[", out);
	EACH (stop, stops.list) {
		fputs(json_comma(stop - stops.list.at), out);
		print_stop(&writer, stop,
			   !only_examples || !stop_is_crash(stop) ||
				   is_example[stop - stops.list.at]);
	}
	fputc(']', out);
	free(is_example);
	locks_deinit(&writer.locks);
	stops_deinit(&stops);
	pool_deinit(&writer.pool);
}
