#include "launcher/core_settings.h"

#include <errno.h>
#include <fcntl.h>

#include "recorder/crash_handler.h"
#include "recorder/proc.h"
#include "runtime/messages.h"
#include "runtime/strings.h"
#include "runtime/system.h"

#define STANDARD_OUTPUT 1
/* The kernel gives no file to a crash while this many others are being handled. */
#define PIPE_LIMIT 256

/* In the order in which they are set. The kernel warns if the last comes before the pattern. */
static const struct {
	const char *path, *usual, *purpose;
} rows[CRASH_SETTINGS] = {
	[SETTING_PIPE_LIMIT] = { "/proc/sys/kernel/core_pipe_limit", "0",
				 ", so that a process stays until its stacks are read" },
	[SETTING_PATTERN] = { "/proc/sys/kernel/core_pattern", "core", "" },
	[SETTING_SUID_DUMPABLE] = { "/proc/sys/fs/suid_dumpable", "0",
				    ", so that programs that change their user are caught too" },
};

static long read_value(enum crash_setting setting, char value[CORE_PATTERN_SIZE])
{
	char text[CORE_PATTERN_SIZE + 1];
	const long length = proc_read(text, sizeof(text), "%s", rows[setting].path);

	text_copy(value, CORE_PATTERN_SIZE, text, length > 0 ? (size_t)length - 1 : 0);
	return length;
}

/* With a null value, it only finds out whether it may. */
static long write_value(enum crash_setting setting, const char *value)
{
	const int fd = sys_open(SYS_CWD, rows[setting].path, O_WRONLY);
	const char *line = value ? text_join(value, "\n", NULL) : "";

	if (fd < 0)
		return fd;

	const long result = sys_write_all(fd, line, text_length(line));

	sys(close, fd);
	return result;
}

static bool refuse(enum crash_setting setting, long result)
{
	const char *remedy = "Run crossprof-agent as root, outside any container";
	struct sys_file file;

	if (result == -ENOENT)
		remedy = sys_stat(SYS_CWD, "/proc/self", &file)
				 ? "Mount /proc, with: mount -t proc proc /proc"
				 : "Use a kernel with CONFIG_COREDUMP and CONFIG_ELF_CORE";
	say("cannot change %s: %s. %s.", rows[setting].path, error_text(result), remedy);
	return false;
}

bool core_settings_read(struct core_settings *settings)
{
	const long result = write_value(SETTING_PATTERN, NULL);

	if (result)
		return refuse(SETTING_PATTERN, result);
	for (enum crash_setting i = 0; i < CRASH_SETTINGS; i++) {
		const long length = read_value(i, settings->before[i]);

		if (length < 0)
			return refuse(i, length);
	}
	return true;
}

static bool is_changed(const struct core_settings *settings, enum crash_setting setting)
{
	return !text_equal(settings->before[setting], settings->after[setting]);
}

bool core_settings_apply(struct core_settings *settings, const char *pattern)
{
	const char *limit = settings->before[SETTING_PIPE_LIMIT];

	__builtin_memcpy(settings->after, settings->before, sizeof(settings->after));
	if (text_parse(&limit, 10) < PIPE_LIMIT)
		text_format(settings->after[SETTING_PIPE_LIMIT], CORE_PATTERN_SIZE, "%u",
			    PIPE_LIMIT);
	text_copy(settings->after[SETTING_PATTERN], CORE_PATTERN_SIZE, pattern, SIZE_MAX);
	if (*settings->after[SETTING_SUID_DUMPABLE] == '0')
		*settings->after[SETTING_SUID_DUMPABLE] = '2';
	for (enum crash_setting i = 0; i < CRASH_SETTINGS; i++) {
		const long result =
			is_changed(settings, i) ? write_value(i, settings->after[i]) : 0;

		if (result) {
			core_settings_restore(settings);
			return refuse(i, result);
		}
	}
	return true;
}

void core_settings_restore(const struct core_settings *settings)
{
	for (enum crash_setting i = CRASH_SETTINGS; i--;)
		if (is_changed(settings, i))
			write_value(i, settings->before[i]);
}

static void print_command(enum crash_setting setting, const char *value)
{
	/* Shells differ in what echo makes of these. */
	const bool is_plain = !text_find(value, '\\') && *value != '-';

	print(STANDARD_OUTPUT, "    %s %s >%s\n", is_plain ? "echo" : "printf '%s\\n'",
	      text_quote(value), rows[setting].path);
}

static void print_undoing(const struct crash_memory *memory)
{
	const bool is_known = memory->known >> SETTING_PATTERN & 1;

	print(STANDARD_OUTPUT, "%s\n",
	      is_known ? "To undo this, restart the board or run:"
		       : "The values from before the first --catch-crashes are not known. To "
			 "undo this, restart\nthe board, or set the kernel's defaults:");
	for (enum crash_setting i = CRASH_SETTINGS; i--;) {
		if (memory->known >> i & 1)
			print_command(i, memory->replaced[i]);
		else if (!is_known)
			print_command(i, rows[i].usual);
	}
}

void core_settings_report(const struct core_settings *settings, struct crash_memory *memory)
{
	const bool was_ours =
		text_contains(settings->before[SETTING_PATTERN], " " CRASH_HANDLER_FLAG);

	for (enum crash_setting i = 0; i < CRASH_SETTINGS; i++) {
		const char *name = text_find_last(rows[i].path, '/') + 1;

		if (is_changed(settings, i) && !(i == SETTING_PATTERN && was_ours)) {
			__builtin_memcpy(memory->replaced[i], settings->before[i],
					 CORE_PATTERN_SIZE);
			memory->known |= 1u << i;
		}
		if (is_changed(settings, i))
			print(STANDARD_OUTPUT, "%s was %s, and is now %s%s.\n", name,
			      text_quote(settings->before[i]), text_quote(settings->after[i]),
			      rows[i].purpose);
		else if (i == SETTING_PATTERN)
			print(STANDARD_OUTPUT, "%s was already %s.\n", name,
			      text_quote(settings->after[i]));
	}
	if (memory->known >> SETTING_PATTERN & 1 && *memory->replaced[SETTING_PATTERN] == '|')
		print(STANDARD_OUTPUT, "The earlier handler, %s, gets no more crashes.\n",
		      text_quote(memory->replaced[SETTING_PATTERN] + 1));
	print_undoing(memory);
}
