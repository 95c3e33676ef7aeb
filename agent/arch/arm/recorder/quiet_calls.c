/* ARM and aarch64. */
#include "recorder/quiet_calls.h"

static const struct quiet_call arm[] = {
	{ 0, QUIET_ALWAYS },       /* restart_syscall */
	{ 3, QUIET_READ },         /* read */
	{ 29, QUIET_ALWAYS },      /* pause */
	{ 114, QUIET_ALWAYS },     /* wait4 */
	{ 142, QUIET_SELECT },     /* _newselect */
	{ 162, QUIET_BY_RESTART }, /* nanosleep */
	{ 168, QUIET_BY_RESTART }, /* poll */
	{ 179, QUIET_ALWAYS },     /* rt_sigsuspend */
	{ 240, QUIET_FUTEX },      /* futex */
	{ 265, QUIET_BY_RESTART }, /* clock_nanosleep */
	{ 277, QUIET_ALWAYS },     /* mq_timedreceive */
	{ 280, QUIET_ALWAYS },     /* waitid */
	{ 302, QUIET_ALWAYS },     /* msgrcv */
	{ 335, QUIET_SELECT },     /* pselect6 */
	{ 336, QUIET_POLL },       /* ppoll */
	{ 407, QUIET_BY_RESTART }, /* clock_nanosleep_time64 */
	{ 413, QUIET_SELECT },     /* pselect6_time64 */
	{ 414, QUIET_POLL },       /* ppoll_time64 */
	{ 419, QUIET_ALWAYS },     /* mq_timedreceive_time64 */
	{ 422, QUIET_FUTEX },      /* futex_time64 */
	{ 0, QUIET_END },
};

static const struct quiet_call aarch64[] = {
	{ 63, QUIET_READ },        /* read */
	{ 72, QUIET_SELECT },      /* pselect6 */
	{ 73, QUIET_POLL },        /* ppoll */
	{ 95, QUIET_ALWAYS },      /* waitid */
	{ 98, QUIET_FUTEX },       /* futex */
	{ 101, QUIET_BY_RESTART }, /* nanosleep */
	{ 115, QUIET_BY_RESTART }, /* clock_nanosleep */
	{ 128, QUIET_ALWAYS },     /* restart_syscall */
	{ 133, QUIET_ALWAYS },     /* rt_sigsuspend */
	{ 183, QUIET_ALWAYS },     /* mq_timedreceive */
	{ 188, QUIET_ALWAYS },     /* msgrcv */
	{ 260, QUIET_ALWAYS },     /* wait4 */
	{ 0, QUIET_END },
};

const struct quiet_call *quiet_calls_of(unsigned word_size)
{
	return word_size == 8 ? aarch64 : arm;
}
