#include "recorder/quiet_calls.h"

#include <asm/unistd.h>

static const struct quiet_call calls[] = {
	{ __NR_read, QUIET_READ },
	{ __NR_futex, QUIET_FUTEX },
	{ __NR_ppoll, QUIET_POLL },
	{ __NR_select, QUIET_SELECT },
	{ __NR_pselect6, QUIET_SELECT },
	{ __NR_poll, QUIET_BY_RESTART },
	{ __NR_nanosleep, QUIET_BY_RESTART },
	{ __NR_clock_nanosleep, QUIET_BY_RESTART },
	{ __NR_restart_syscall, QUIET_ALWAYS },
	{ __NR_pause, QUIET_ALWAYS },
	{ __NR_rt_sigsuspend, QUIET_ALWAYS },
	{ __NR_wait4, QUIET_ALWAYS },
	{ __NR_waitid, QUIET_ALWAYS },
	{ __NR_msgrcv, QUIET_ALWAYS },
	{ __NR_mq_timedreceive, QUIET_ALWAYS },
	{ 0, QUIET_END },
};

const struct quiet_call *quiet_calls_of(unsigned word_size)
{
	return word_size == 8 ? calls : calls + sizeof(calls) / sizeof(*calls) - 1;
}
