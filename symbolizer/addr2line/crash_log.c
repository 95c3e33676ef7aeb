#include "addr2line/crash_log.h"

#include "addr2line/placement.h"

/* The lines of one call that hold the last frames of the backtrace. */
typedef VECTOR(struct address_query *) waiting_list;

static void place_waiting(struct crash_log *log, struct files *files, waiting_list *waiting)
{
	if (!waiting->count)
		return;

	struct address_query *placed = allocate(waiting->count, sizeof(*placed));

	placement_place(files, &log->facts, (struct backtrace){ log->frames.at, log->frames.count },
			log->frames.count - waiting->count, placed);
	for (size_t i = 0; i < waiting->count; i++)
		*waiting->at[i] = placed[i];
	waiting->count = 0;
	free(placed);
}

/* Each process has its own load addresses, so frames count as one backtrace only if they must be.
 * glog puts one line between the pc and its callers. */
static bool starts_backtrace(const struct crash_log *log, const struct address_query *frame)
{
	if (frame->number == UNNUMBERED)
		return log->lines_since_frame > (log->last_number == 0);
	return log->last_number == UNNUMBERED || frame->number != log->last_number + 1;
}

/* glog lists the interrupted pc again, among the return addresses. */
static bool repeats_pc(const struct crash_log *log, const struct address_query *frame)
{
	return frame->number == UNNUMBERED && log->frames.count && log->frames.at->number == 0 &&
	       (log->frames.at->offset ^ frame->offset) <= 1;
}

void crash_log_read(struct crash_log *log, struct files *files, string_list lines,
		    struct address_query *queries)
{
	struct pool *pool = &files->search->pool;
	waiting_list waiting = { 0 };

	/* A memory map may follow the backtrace that it explains, so all facts are read first. */
	for (size_t i = 0; i < lines.count; i++) {
		struct address_query *query = &queries[i];

		*query = query_parse(lines.at[i], pool);
		if (!query->is_frame && query->kind == QUERY_NOTHING)
			log_facts_read(&log->facts, lines.at[i], pool);
		if (query->is_frame && query->module && !query->build_id.size)
			query->build_id = log_facts_build_id(&log->facts, query->module);
		query->crash = log->facts.crashes;
		query->command = query->is_from_kernel ? log->facts.command : NULL;
	}
	for (struct address_query *query = queries; query < queries + lines.count; query++) {
		if (!query->is_frame) {
			log->lines_since_frame++;
			continue;
		}
		if (starts_backtrace(log, query) || log->frames.count == MAX_LOG_FRAMES) {
			place_waiting(log, files, &waiting);
			log->frames.count = 0;
		}
		if (log->follows_signal || repeats_pc(log, query))
			query->is_from_backtrace = false;
		log->follows_signal = query->is_signal_handler;
		log->last_number = query->number;
		log->lines_since_frame = 0;
		if (query->kind == QUERY_RUN_TIME) {
			*PUSH(log->frames) = *query;
			*PUSH(waiting) = query;
		}
	}
	place_waiting(log, files, &waiting);
	RELEASE(waiting);
}

void crash_log_deinit(struct crash_log *log)
{
	log_facts_deinit(&log->facts);
	RELEASE(log->frames);
}
