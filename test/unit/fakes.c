#include "fakes.h"

#include <stdarg.h>

#include "core/log.h"
#include "core/output.h"
#include "core/priority.h"
#include "core/process.h"
#include "core/service_fork.h"
#include "core/text.h"
#include "heap/settings.h"
#include "heap/worker.h"

char logged_line[1024];
bool (*fake_service_call)(service_step *step, int request);
void (*before_service_enter)(void);
struct settings settings;

void log_problem(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text_vformat(logged_line, sizeof(logged_line), format, args);
	va_end(args);
}

void service_enter(void)
{
	void (*hook)(void) = before_service_enter;

	if (hook) {
		before_service_enter = NULL;
		hook();
	}
}

void service_leave(void)
{
}

bool service_call(service_step *step, int request)
{
	if (fake_service_call)
		return fake_service_call(step, request);
	step(request);
	return true;
}

bool service_alive(void)
{
	return true;
}

int service_tid(void)
{
	return 0;
}

bool service_is_forking(void)
{
	return false;
}

/* So that a test has threads of both kinds, with no real-time policy. */
bool priority_is_real_time(int tid)
{
	return tid % 2;
}

enum process_state process_follow(uint64_t now)
{
	(void)now;
	return PROCESS_RUNS;
}

void output_location_close(struct output_location *location)
{
	(void)location;
}

static uint32_t idle(uint64_t now)
{
	(void)now;
	return WORKER_PAUSE;
}

static void do_nothing(void)
{
}

__attribute__((constructor)) static void start_worker(void)
{
	worker_init(idle, do_nothing);
}
