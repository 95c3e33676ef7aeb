#include "recorder/kernel_reading.h"

#include "recorder/proc.h"
#include "runtime/allocate.h"

struct kernel_reading {
	int fd;
	struct kallsyms_joiner *core;
	struct kernel_modules modules;
	size_t held; /* The bytes of an unfinished line. */
	char text[SYS_PAGE + 2 * KERNEL_MAX_NAME];
};

struct kernel_reading *kernel_reading_open(struct kallsyms_joiner *core)
{
	const int fd = proc_open("/proc/kallsyms");

	if (fd < 0)
		return NULL;

	struct kernel_reading *reading = allocate(sizeof(*reading));

	reading->fd = fd;
	reading->core = core;
	kernel_modules_begin(&reading->modules);
	return reading;
}

static void take_line(struct kernel_reading *reading, const char *line, size_t length)
{
	struct kallsyms_symbol symbol;

	if (!length || (!reading->core && line[length - 1] != ']') ||
	    !kallsyms_parse(line, length, &symbol))
		return;
	if (symbol.module.size)
		kernel_modules_add(&reading->modules, &symbol);
	else if (reading->core)
		kallsyms_join(reading->core, &symbol);
}

bool kernel_reading_step(struct kernel_reading *reading)
{
	char *line = reading->text, *at = line + reading->held;
	const long length = sys(read, reading->fd, at, sizeof(reading->text) - reading->held);

	if (length <= 0)
		return false;
	for (const char *end = at + length; at < end; at++) {
		if (*at != '\n')
			continue;
		take_line(reading, line, (size_t)(at - line));
		line = at + 1;
	}
	reading->held = (size_t)(at - line);
	__builtin_memmove(reading->text, line, reading->held);
	return true;
}

void kernel_reading_close(struct kernel_reading *reading, struct kernel_modules *modules)
{
	sys(close, reading->fd);
	kernel_modules_end(&reading->modules);
	kernel_modules_deinit(modules);
	*modules = reading->modules;
	release(reading);
	if (!kernel_modules_update(modules))
		return;
	kernel_modules_deinit(modules);
	kernel_modules_update(modules);
}
