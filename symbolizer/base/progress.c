#include "base/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

#define TICKS_PER_SECOND 4
#define WIPE "\r\033[K"

/* This avoids stdio, since a child that is forked meanwhile would inherit a held lock. */
static void show(const char *text)
{
	file_write_all(STDERR_FILENO, (struct bytes){ (const uint8_t *)text, strlen(text) });
}

static void draw(struct progress *progress, unsigned seconds)
{
	char line[160], count[64] = "";

	if (progress->unit)
		snprintf(count, sizeof(count), ", %" PRIu64 " %s", (uint64_t)progress->count,
			 progress->unit);
	snprintf(line, sizeof(line), WIPE "crossprof: %s%s (%u s)", progress->stage, count,
		 seconds);
	show(line);
}

static void *tick(void *arg)
{
	struct progress *progress = arg;
	struct timespec next;
	unsigned ticks = 0;

	clock_gettime(CLOCK_REALTIME, &next);
	pthread_mutex_lock(&progress->lock);
	while (!progress->stopping) {
		next.tv_nsec += 1000000000 / TICKS_PER_SECOND;
		next.tv_sec += next.tv_nsec / 1000000000;
		next.tv_nsec %= 1000000000;
		if (pthread_cond_timedwait(&progress->wake, &progress->lock, &next) &&
		    ++ticks >= TICKS_PER_SECOND)
			draw(progress, ticks / TICKS_PER_SECOND);
	}
	pthread_mutex_unlock(&progress->lock);
	if (ticks >= TICKS_PER_SECOND)
		show(WIPE);
	return NULL;
}

void progress_stage(struct progress *progress, const char *stage, const char *unit)
{
	if (!progress || !isatty(STDERR_FILENO))
		return;
	if (!progress->running) {
		*progress = (struct progress){ .lock = PTHREAD_MUTEX_INITIALIZER,
					       .wake = PTHREAD_COND_INITIALIZER };
		progress->running = pthread_create(&progress->thread, NULL, tick, progress) == 0;
	}
	pthread_mutex_lock(&progress->lock);
	snprintf(progress->stage, sizeof(progress->stage), "%s", stage);
	progress->unit = unit;
	pthread_mutex_unlock(&progress->lock);
}

void progress_stop(struct progress *progress)
{
	if (!progress || !progress->running)
		return;
	pthread_mutex_lock(&progress->lock);
	progress->stopping = true;
	pthread_cond_signal(&progress->wake);
	pthread_mutex_unlock(&progress->lock);
	pthread_join(progress->thread, NULL);
	progress->running = false;
}
