#include "cpu/settings.h"

#include "core/environment.h"
#include "core/log.h"
#include "core/text.h"

#define LEAST_PERIOD 250
#define LAST_SIGNAL 64

static enum sampling_clock read_clock(void)
{
	const char *name = environment_get("CPUPROFILE_CLOCK");
	const bool wall = environment_get("CPUPROFILE_REALTIME");

	if (name && text_equal(name, "user")) {
		if (wall)
			log_problem("CPUPROFILE_REALTIME is ignored: CPUPROFILE_CLOCK=user is set");
		return SAMPLING_USER;
	}
	if (name && *name && !text_equal(name, "cpu"))
		log_problem("CPUPROFILE_CLOCK=%s is ignored: it takes cpu or user", name);
	return wall ? SAMPLING_WALL : SAMPLING_CPU;
}

void settings_read(struct settings *settings)
{
	uint64_t frequency = environment_size("CPUPROFILE_FREQUENCY", 1, UINT64_MAX, 100);
	/* With the frequency capped first, gcc would link libgcc's signed division too. */
	uint32_t period = frequency >> 32 ? 0 : 1000000u / (uint32_t)frequency;

	*settings = (struct settings){
		.period = period > LEAST_PERIOD ? period : LEAST_PERIOD,
		.clock = read_clock(),
		.timer_signal =
			(int)environment_number("CPUPROFILE_TIMER_SIGNAL", 1, LAST_SIGNAL, 0),
		.toggle_signal = (int)environment_number("CPUPROFILESIGNAL", 1, LAST_SIGNAL, 0),
		.limits.bytes =
			environment_number("CPUPROFILE_STACK_BYTES", 256, 256 << 20, 128 << 10),
		.limits.words =
			environment_number("CPUPROFILE_STACK_WORDS", 8, JOURNAL_MAX_WORDS, 2048),
		.delay = environment_duration("CPUPROFILE_DELAY"),
		.duration = environment_duration("CPUPROFILE_DURATION"),
		.sync_interval = environment_duration("CPUPROFILE_SYNC"),
		.exit_wait = environment_duration("CPUPROFILE_EXIT_WAIT"),
		.max_size =
			environment_size("CPUPROFILE_MAX_SIZE", 16 << 10, ENVIRONMENT_ANY_SIZE, 0),
		.max_files = environment_number("CPUPROFILE_MAX_FILES", 1, 1000, 2),
	};
	if (!settings->exit_wait)
		settings->exit_wait = SECONDS(1);
}
