#include "report/deadlock_print.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/json.h"
#include "report/lock_words.h"
#include "report/trace_print.h"

#define MOST_PRINTED 20
#define MOST_FOLLOWERS_PRINTED 20
#define MOST_IN_JSON 1000

/* The first of its waits that the filters leave, or null. */
static const struct wait *first_kept(const struct report_locks *all,
				     const struct deadlock *deadlock)
{
	EACH (stuck, deadlock->members)
		if (report_locks_keep(all, stuck->wait))
			return stuck->wait;
	EACH (stuck, deadlock->behind)
		if (report_locks_keep(all, stuck->wait))
			return stuck->wait;
	return NULL;
}

void report_locks_init(struct report_locks *all, const struct report *report)
{
	const struct profile *profile = report->profile;
	size_t kept = 0;

	*all = (struct report_locks){ .report = report,
				      .is_chosen = allocate(profile->samples.count, sizeof(bool)) };
	EACH (entry, report->view.entries)
		all->is_chosen[entry->sample - profile->samples.at] = true;
	locks_build(&all->locks, profile, report->region_of, report->arg);
	all->deadlocks = deadlocks_find(&all->locks);
	EACH (deadlock, all->deadlocks) {
		if (first_kept(all, deadlock)) {
			all->deadlocks.at[kept++] = *deadlock;
		} else {
			RELEASE(deadlock->members);
			RELEASE(deadlock->behind);
		}
	}
	all->deadlocks.count = kept;
}

void report_locks_deinit(struct report_locks *all)
{
	deadlocks_deinit(&all->deadlocks);
	locks_deinit(&all->locks);
	free(all->is_chosen);
}

static void print_line(FILE *out, const char *before, const char *text, const char *after)
{
	fputs(before, out);
	text_print(out, text, "");
	fprintf(out, "%s\n", after);
}

static void print_followers(FILE *out, const struct report_locks *all, stuck_list behind,
			    struct pool *pool)
{
	const size_t shown = all->report->options->stacks
				     ? behind.count
				     : MIN(behind.count, MOST_FOLLOWERS_PRINTED);

	if (behind.count)
		fputs("\nStuck behind it:\n", out);
	for (size_t i = 0; i < shown; i++) {
		const struct function *callee;
		const struct frame_walk own =
			frames_own(all->locks.profile, behind.at[i].wait->stack, &callee);

		print_line(out, "  ",
			   pool_format(pool, "%s, in %s",
				       stuck_text(&all->locks, &behind.at[i], pool),
				       frame_walk_text(&own, pool)),
			   "");
	}
	if (shown < behind.count)
		fprintf(out, "  ... and %zu more threads, which --stacks lists\n",
			behind.count - shown);
}

static void print_deadlock(FILE *out, const struct report_locks *all,
			   const struct deadlock *deadlock)
{
	struct pool pool = { 0 };
	string_list findings = deadlock_findings(&all->locks, deadlock, &pool);

	print_line(out, "== ", deadlock_title(&all->locks, deadlock, &pool), "");
	EACH (line, findings)
		print_line(out, "", *line, "");
	EACH (member, deadlock->members) {
		const struct trace *trace = locks_trace_of(&all->locks, member->wait);

		print_line(out, "\n", stuck_text(&all->locks, member, &pool), ":");
		if (trace)
			trace_print(out, all->report, trace, false);
		else
			user_stack_print(out, all->report, member->wait->stack);
	}
	print_followers(out, all, deadlock->behind, &pool);
	RELEASE(findings);
	pool_deinit(&pool);
}

void deadlocks_print(FILE *out, const struct report_locks *all, const struct recording *recording)
{
	const struct recording *recordings = all->locks.profile->recordings.at;
	const size_t most = all->report->options->stacks ? SIZE_MAX : MOST_PRINTED;
	const char *before = recording ? "\n" : "", *after = recording ? "" : "\n";
	size_t count = 0;

	EACH (deadlock, all->deadlocks) {
		if ((recording && recording != &recordings[first_kept(all, deadlock)->recording]) ||
		    ++count > most)
			continue;
		fputs(before, out);
		print_deadlock(out, all, deadlock);
		fputs(after, out);
	}
	if (count > most)
		fprintf(out, "%s== %zu more, which --stacks lists\n%s", before, count - most,
			after);
}

void lock_print_json(FILE *out, const struct locks *locks, const struct lock *lock,
		     struct pool *pool)
{
	json_text(out, "", "name", lock->name.text);
	json_flag(out, "named", lock->name.is_symbol);
	json_text(out, ",", "kind", lock_sort_name(lock->sort));
	json_flag(out, "inherits_priority", lock->type == FUTEX_PRIORITY_MUTEX);
	json_text(out, ",", "address",
		  trace_address(&locks->profile->recordings.at[lock->recording], lock->name.address,
				pool));
	json_text(out, ",", "module", lock->name.module);
	fprintf(out, ",\"pid\":%" PRIu64, lock->pid);
}

static void print_stuck_json(FILE *out, const struct report_locks *all, const char *key,
			     stuck_list waits, struct pool *pool)
{
	const struct locks *locks = &all->locks;

	fprintf(out, ",\"%s\":[", key);
	EACH (stuck, waits) {
		const struct thread *thread = &locks->profile->threads.at[stuck->wait->thread];
		const struct trace *trace = locks_trace_of(locks, stuck->wait);

		fprintf(out, "%s{\"pid\":%" PRIu64 ",\"tid\":%" PRIu64,
			json_comma(stuck - waits.at), thread->pid, thread->tid);
		json_text(out, ",", "name", thread->name);
		json_text(out, ",", "heading", stuck_text(locks, stuck, pool));
		fputs(!stuck->is_refused ? ",\"lock\":{" : ",\"lock\":null", out);
		if (!stuck->is_refused) {
			lock_print_json(out, locks, locks_lock_of(locks, stuck->wait), pool);
			fputc('}', out);
		}
		json_number(out, "holder", stuck->holder, (int64_t)stuck->holder);
		json_flag(out, "timed", stuck->wait->flags & WAIT_TIMED);
		if (trace)
			trace_print_json(out, all->report, trace);
		else
			user_stack_print_json(out, all->report, stuck->wait->stack);
		fputc('}', out);
	}
	fputc(']', out);
}

static void print_deadlock_json(FILE *out, const struct report_locks *all,
				const struct deadlock *deadlock)
{
	static const char *const kinds[] = { [DEADLOCK_CYCLE] = "cycle",
					     [DEADLOCK_REFUSED] = "refused",
					     [DEADLOCK_ABANDONED] = "abandoned",
					     [DEADLOCK_UNPROVEN] = "unproven" };
	const bool has_times = !all->locks.traces.count;
	struct pool pool = { 0 };
	string_list findings = deadlock_findings(&all->locks, deadlock, &pool);

	json_text(out, "{", "kind", kinds[deadlock->kind]);
	json_text(out, ",", "title", deadlock_title(&all->locks, deadlock, &pool));
	json_texts(out, "findings", findings);
	json_text(out, ",", "file",
		  all->locks.profile->recordings.at[deadlock->members.at->wait->recording].path);
	json_flag(out, "timed", deadlock->is_timed);
	json_flag(out, "unfinished", deadlock->is_unfinished);
	json_number(out, "times", true, (int64_t)deadlock->times);
	json_number(out, "from_us", has_times, (int64_t)deadlock->from_us);
	json_number(out, "to_us", has_times, (int64_t)deadlock->to_us);
	print_stuck_json(out, all, "threads", deadlock->members, &pool);
	print_stuck_json(out, all, "behind", deadlock->behind, &pool);
	fputc('}', out);
	RELEASE(findings);
	pool_deinit(&pool);
}

static void print_list_json(FILE *out, const struct report_locks *all, const char *key,
			    bool are_proven)
{
	ptrdiff_t count = 0;

	fprintf(out, ",\n\"%s\":[", key);
	EACH (deadlock, all->deadlocks) {
		if ((deadlock->kind <= DEADLOCK_REFUSED) != are_proven || count == MOST_IN_JSON)
			continue;
		fputs(json_comma(count++), out);
		print_deadlock_json(out, all, deadlock);
	}
	fputc(']', out);
}

void deadlocks_print_json(FILE *out, const struct report_locks *all)
{
	print_list_json(out, all, "deadlocks", true);
	print_list_json(out, all, "lock_hazards", false);
}
