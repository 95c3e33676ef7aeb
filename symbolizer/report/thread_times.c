#include "report/thread_times.h"

#include <inttypes.h>

#include "base/text.h"

static int by_demand(const void *left, const void *right)
{
	const struct thread_times *a = *(const struct thread_times *const *)left;
	const struct thread_times *b = *(const struct thread_times *const *)right;
	const uint64_t a_us = a->running_us + a->runnable_us, b_us = b->running_us + b->runnable_us;

	return a_us != b_us ? COMPARE(b_us, a_us) : COMPARE(a, b);
}

thread_times_list thread_times_rank(const struct view *view)
{
	const struct profile *profile = view->profile;
	thread_times_list list = { 0 };

	EACH (times, profile->waits.threads)
		if (times->elapsed_us && !profile->recordings.at[times->recording].is_base &&
		    view->chosen_threads[times->thread] && view->chosen_processes[times->process])
			*PUSH(list) = times;
	SORT(list, by_demand);
	return list;
}

static void print_figures(FILE *out, const struct report *report, const struct thread_times *times)
{
	const int64_t figures[] = { (int64_t)times->elapsed_us, (int64_t)times->running_us,
				    (int64_t)times->runnable_us, (int64_t)times->blocked_us };

	for (size_t i = 0; i < COUNT_OF(figures); i++)
		fprintf(out, "%9s ", report_time(report, figures[i]).text);
	fprintf(out, "%11s ", report_time(report, thread_times_unaccounted(times)).text);
}

static void print_thread(FILE *out, const struct report *report, const struct thread_times *times)
{
	const struct profile *profile = report->profile;
	const struct thread *thread = &profile->threads.at[times->thread];
	const char *process = profile->processes.at[times->process].name;

	print_figures(out, report, times);
	fprintf(out, "%8" PRIu64 " ", thread->tid);
	text_print(out, thread->name, "");
	if (profile->has_several_processes &&
	    (thread->tid != thread->pid || thread->name != process)) {
		fputs(", in ", out);
		text_print(out, process, "");
		fprintf(out, " (%" PRIu64 ")", thread->pid);
	}
	fputc('\n', out);
}

void thread_times_print(FILE *out, const struct report *report, size_t most)
{
	thread_times_list list = thread_times_rank(&report->view);
	const size_t shown = most && list.count > most + 1 ? most : list.count;
	struct thread_times rest = { 0 };

	if (list.count)
		fprintf(out, "\nEach thread's time%s:\n%9s %9s %9s %9s %11s %8s name\n",
			report->view.has_base ? ", without the base" : "", "elapsed", "running",
			"runnable", "blocked", "unaccounted", "tid");
	for (size_t i = 0; i < list.count; i++) {
		if (i < shown) {
			print_thread(out, report, list.at[i]);
			continue;
		}
		rest.elapsed_us += list.at[i]->elapsed_us;
		rest.running_us += list.at[i]->running_us;
		rest.runnable_us += list.at[i]->runnable_us;
		rest.blocked_us += list.at[i]->blocked_us;
	}
	if (shown < list.count) {
		print_figures(out, report, &rest);
		fprintf(out, "%8s %zu more threads; --nodecount=0 lists them\n", "-",
			list.count - shown);
	}
	RELEASE(list);
}
