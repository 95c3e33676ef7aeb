#include "report/html_locks.h"

#include <inttypes.h>
#include <string.h>

#include "report/json.h"
#include "report/lock_summary.h"
#include "report/lock_words.h"

#define MOST_ROWS 200u
/* Of holders, of what each was doing, and of the places that wait. */
#define MOST_IN_A_WAIT 3u
#define MOST_IN_A_ROW 8u
/* Thousands of threads can wait through the same millions of events. Past this many, a wait that
 * has more than a few gets only its first holder. */
#define MOST_STEPS 20000000
#define FEW_STEPS 200
#define NO_HOLDER (-2)

int64_t wait_writer_text(struct wait_writer *writer, const char *text)
{
	if (!text)
		return -1;
	text = pool_intern(&writer->pool, text);

	union map_value *number = map_slot(&writer->text_numbers, (uintptr_t)text, 0);

	if (!number->number) {
		*PUSH(writer->texts) = text;
		number->number = writer->texts.count;
	}
	return (int64_t)number->number - 1;
}

int64_t wait_writer_lock(struct wait_writer *writer, const struct lock *lock)
{
	if (!lock)
		return -1;

	union map_value *number = map_slot(&writer->lock_numbers, (uintptr_t)lock, 0);

	if (!number->number) {
		*PUSH(writer->listed) = lock;
		number->number = writer->listed.count;
	}
	return (int64_t)number->number - 1;
}

void wait_writer_init(struct wait_writer *writer, FILE *out, const struct report *report)
{
	*writer = (struct wait_writer){ .out = out,
					.locks = &writer->all.locks,
					.stacks.view = &report->view };
	report_locks_init(&writer->all, report);
	lanes_build(&writer->lanes, &writer->all);
	lock_rows_build(&writer->rows, &writer->all);
	for (size_t i = 0; i < MIN(writer->rows.list.count, MOST_ROWS); i++)
		wait_writer_lock(writer, writer->rows.list.at[i].lock);
}

static int64_t advice_for(struct wait_writer *writer, enum holder_doubt doubt)
{
	struct memory_stream stream;

	lock_advice_print(memory_stream_open(&stream), 1u << doubt, false);
	memory_stream_end(&stream);
	for (char *at = stream.text; (at = strchr(at, '\n'));)
		*at = ' ';

	const int64_t text = wait_writer_text(writer, stream.text);

	free(stream.text);
	return text;
}

/* It leaves the array open for the activities. */
static void print_holder(struct wait_writer *writer, const struct hold *who, uint32_t recording,
			 double us)
{
	const ptrdiff_t lane = who->doubt ? NO_HOLDER
			       : who->thread == NO_THREAD
				       ? -1
				       : lanes_find(&writer->lanes, recording, who->thread);
	const int64_t text = wait_writer_text(
		writer, who->doubt ? holder_doubt_text(who->doubt)
				   : holder_text(writer->locks, who, &writer->pool));

	fprintf(writer->out, "[%.0f,%td,%" PRId64 ",%" PRId64, us, lane, text,
		who->doubt ? advice_for(writer, who->doubt) : -1);
}

static bool can_afford(struct wait_writer *writer, const struct wait *wait)
{
	const struct locks *locks = writer->locks;
	const struct lock_word *word = locks_word_of(locks, wait);
	const size_t allowed = writer->steps < MOST_STEPS ? MOST_STEPS : FEW_STEPS;
	const uint64_t woken_us = wait_woken_us(wait);
	size_t steps = 0;

	for (size_t i = MAX(RANK(word->holds, wait->start_us), 1) - 1;
	     i < word->holds.count && word->holds.at[i].from_us < woken_us && steps <= allowed;
	     i++) {
		const struct hold *hold = &word->holds.at[i];
		const struct lock_thread *thread = locks_thread(locks, wait->recording, hold->tid);
		const uint64_t from_us = MAX(hold->from_us, wait->start_us);
		const uint64_t to_us = MAX(MIN(hold->to_us, woken_us), from_us);

		steps++;
		if (thread)
			steps += locks_waits_begun(locks, thread, to_us) -
				 locks_waits_begun(locks, thread, from_us) +
				 MIN(thread->moments.count,
				     (to_us - from_us) / MAX(locks->profile->period_us, 1));
	}
	writer->steps += steps;
	return steps <= allowed;
}

static void print_activity(struct wait_writer *writer, const struct places_of_stacks *places,
			   const struct activity *activity, double scale)
{
	const int64_t stack =
		activity->place == NO_PLACE
			? -1
			: page_stacks_add(&writer->stacks, places->list.at[activity->place].stack);
	const char *text = activity->place == NO_PLACE
				   ? activity_text(&writer->rows, activity, &writer->pool)
				   : activity_state_text(&writer->rows, activity, &writer->pool);

	fprintf(writer->out, ",[%.0f,%" PRId64 ",%" PRId64 "]", activity->us / scale,
		wait_writer_text(writer, text), stack);
}

void wait_writer_holders(struct wait_writer *writer, const struct wait *wait)
{
	/* A place has the first stack that came to it, which must be one from during this wait. */
	struct places_of_stacks places = { .profile = writer->locks->profile };
	uint32_t index = (uint32_t)(wait - writer->locks->waits);
	holder_list holders = { 0 };

	if (can_afford(writer, wait)) {
		holders = holder_tallies_of(writer->locks, &places, (wait_indexes){ &index, 1, 1 });
	} else {
		size_t unused;
		const struct hold first = locks_first_hold(writer->locks, wait, &unused);

		*PUSH(holders) = (struct holder_tally){
			.who = first, .us = (double)(first.to_us - first.from_us) * wait->scale
		};
	}
	fputc('[', writer->out);
	for (size_t i = 0; i < MIN(holders.count, MOST_IN_A_WAIT); i++) {
		const struct holder_tally *holder = &holders.at[i];

		fputs(i ? "," : "", writer->out);
		print_holder(writer, &holder->who, wait->recording, holder->us / wait->scale);
		for (size_t j = 0; j < MIN(holder->activities.count, MOST_IN_A_WAIT); j++)
			print_activity(writer, &places, &holder->activities.at[j], wait->scale);
		fputc(']', writer->out);
	}
	fputc(']', writer->out);
	holder_tallies_deinit(&holders);
	places_release(&places);
}

static void print_row_holder(struct wait_writer *writer, const struct lock_row *row,
			     const struct holder_tally *holder)
{
	print_holder(writer, &holder->who, row->lock->recording, holder->us);
	for (size_t i = 0; i < MIN(holder->activities.count, MOST_IN_A_WAIT); i++) {
		const struct activity *activity = &holder->activities.at[i];
		const char *text = activity_text(&writer->rows, activity, &writer->pool);

		fprintf(writer->out, ",[%.0f,%" PRId64 ",-1]", activity->us,
			wait_writer_text(writer, text));
	}
	fputc(']', writer->out);
}

static void print_row(struct wait_writer *writer, struct lock_row *row)
{
	FILE *out = writer->out;

	lock_row_fill(&writer->rows, row);

	string_list summary = lock_summary(&writer->rows, row, &writer->pool);

	fprintf(out, ",\"row\":{\"us\":%.0f,\"count\":%.0f,\"longest_us\":%" PRIu64, row->total.us,
		row->total.count, row->total.longest_us);
	json_texts(out, "summary", summary);
	fputs(",\"sites\":[", out);
	for (size_t i = 0; i < MIN(row->sites.count, MOST_IN_A_ROW); i++) {
		const struct lock_site *site = &row->sites.at[i];

		fprintf(out, "%s{\"us\":%.0f,\"count\":%.0f", i ? "," : "", site->total.us,
			site->total.count);
		json_text(out, ",", "place",
			  lock_place_text(&writer->rows, site->place, true, &writer->pool));
		fputc('}', out);
	}
	fputs("],\"holders\":[", out);
	for (size_t i = 0; i < MIN(row->holders.count, MOST_IN_A_ROW); i++) {
		fputs(i ? "," : "", out);
		print_row_holder(writer, row, &row->holders.at[i]);
	}
	fputs("]}", out);
	RELEASE(summary);
}

static void print_locks(struct wait_writer *writer)
{
	const size_t rows = MIN(writer->rows.list.count, MOST_ROWS);
	FILE *out = writer->out;

	fprintf(out, ",\n\"omitted_locks\":%zu,\"locks\":[", writer->rows.list.count - rows);
	for (size_t i = 0; i < writer->listed.count; i++) {
		const struct lock *lock = writer->listed.at[i];

		fprintf(out, "%s{\"pid\":%" PRIu64, json_comma((ptrdiff_t)i), lock->pid);
		json_text(out, ",", "name", lock->name.text);
		json_text(out, ",", "text", lock_text(lock, &writer->pool));
		json_flag(out, "is_join", lock->sort == LOCK_JOIN);
		if (i < rows)
			print_row(writer, &writer->rows.list.at[i]);
		fputc('}', out);
	}
	fputc(']', out);
}

void wait_writer_finish(struct wait_writer *writer)
{
	print_locks(writer);
	page_stacks_print(writer->out, &writer->stacks);
	json_texts(writer->out, "texts", writer->texts);
	lock_rows_deinit(&writer->rows);
	lanes_deinit(&writer->lanes);
	page_stacks_deinit(&writer->stacks);
	RELEASE(writer->texts);
	RELEASE(writer->listed);
	map_deinit(&writer->text_numbers);
	map_deinit(&writer->lock_numbers);
	pool_deinit(&writer->pool);
	report_locks_deinit(&writer->all);
}
