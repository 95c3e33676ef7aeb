#include "cpu/settings.h"

#include "core/environment.h"

#define MAX_FREQUENCY 4000
#define LAST_SIGNAL 64

void settings_read(struct settings *settings)
{
	uint32_t frequency = environment_number("CPUPROFILE_FREQUENCY", 1, UINT32_MAX, 100);

	*settings = (struct settings){
		.period = 1000000 / (frequency < MAX_FREQUENCY ? frequency : MAX_FREQUENCY),
		.wall_clock = environment_get("CPUPROFILE_REALTIME"),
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
		.max_size = environment_number("CPUPROFILE_MAX_SIZE", 16 << 10, UINT32_MAX, 0),
		.max_files = environment_number("CPUPROFILE_MAX_FILES", 1, 1000, 2),
	};
}
