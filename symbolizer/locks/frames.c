#include "locks/frames.h"

#include <string.h>

#include "base/text.h"
#include "profile/naming.h"
#include "profile/processes.h"

/* In a static program, a libc's function for locks is within this many frames of the system call.
 */
#define DEEPEST_IN_LIBRARY 12

static const struct {
	const char *prefix;
	enum lock_sort sort;
} entries[] = {
	{ "pthread_mutex_", LOCK_MUTEX },
	{ "mtx_", LOCK_MUTEX },
	{ "L_lock_", LOCK_MUTEX },
	{ "pthread_rwlock_", LOCK_RWLOCK },
	{ "pthread_join", LOCK_JOIN },
	{ "pthread_clockjoin", LOCK_JOIN },
	{ "pthread_timedjoin", LOCK_JOIN },
	{ "thrd_join", LOCK_JOIN },
	{ "pthread_cond_", LOCK_CONDITION },
	{ "cnd_wait", LOCK_CONDITION },
	{ "cnd_timedwait", LOCK_CONDITION },
	{ "sem_wait", LOCK_CONDITION },
	{ "sem_timedwait", LOCK_CONDITION },
	{ "sem_clockwait", LOCK_CONDITION },
	{ "new_sem_wait", LOCK_CONDITION },
	{ "pthread_barrier_", LOCK_CONDITION },
	{ "lll_lock_wait_private", LOCK_INTERNAL },
	{ "lockfile", LOCK_INTERNAL },
};

/* What lies between those and the system call. */
static const char *const plumbing[] = {
	"futex_", "lll_",           "libc_do_syscall",        "syscall_cp", "cp_", "timedwait",
	"futex4", "syscall_cancel", "internal_syscall_cancel"
};

/* The usual ways into the kernel, which in a static program have nothing else to mark them. */
static const char *const calls[] = {
	"syscall",     "sleep",   "usleep",      "nanosleep", "clock_nanosleep",
	"read",        "write",   "pread",       "pwrite",    "readv",
	"writev",      "fsync",   "fdatasync",   "open",      "close",
	"ioctl",       "poll",    "ppoll",       "select",    "epoll_wait",
	"epoll_pwait", "recv",    "recvfrom",    "recvmsg",   "send",
	"sendto",      "sendmsg", "accept",      "connect",   "waitpid",
	"wait4",       "pause",   "sched_yield",
};

/* What languages put between the program and those. */
static const char *const wrappers[] = {
	"std::",          "<std::",         "gthread_",           "glibcxx_rwlock",
	"libcpp_",        "g_mutex_",       "g_rec_mutex_",       "g_rw_lock_",
	"boost::mutex::", "boost::posix::", "boost::unique_lock", "boost::lock_guard",
	"runtime.",       "parking_lot",    "lock_api::"
};

static const char *const libraries[] = { "libc.so",  "libc-",     "libpthread",
					 "ld-",      "libstdc++", "libc++.",
					 "librt.so", "librt-",    "libgcc_s" };

const char *lock_sort_name(enum lock_sort sort)
{
	return sort == LOCK_MUTEX    ? "mutex"
	       : sort == LOCK_RWLOCK ? "rwlock"
	       : sort == LOCK_JOIN   ? "join"
				     : "lock";
}

static void enter(struct frame_walk *walk, uint32_t stack)
{
	const struct profile *profile = walk->profile;

	walk->stack = stack;
	walk->frame = stack == NO_STACK
			      ? NULL
			      : &profile->frames.at[stack_location(profile, stack)->first_frame];
}

struct frame_walk frame_walk_from(const struct profile *profile, uint32_t stack)
{
	struct frame_walk walk = { .profile = profile };

	enter(&walk, stack);
	return walk;
}

void frame_walk_next(struct frame_walk *walk)
{
	const struct profile *profile = walk->profile;
	const struct location *location = stack_location(profile, walk->stack);

	if (++walk->frame == profile->frames.at + location->first_frame + location->frame_count)
		enter(walk, profile->stacks.at[walk->stack].caller);
}

const char *frame_walk_text(const struct frame_walk *walk, struct pool *pool)
{
	const struct frame *frame = walk->frame;
	const char *name = frame ? frame_walk_function(walk)->brief : "[unknown]";

	return frame && frame->file && frame->line
		       ? pool_format(pool, "%s at %s:%u", name, path_name(frame->file), frame->line)
		       : name;
}

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
	while (count && !starts_with(text, prefixes[count - 1]))
		count--;
	return count;
}

/* Without the prefixes of a libc's internal aliases. */
static const char *plain_name(const struct frame_walk *walk)
{
	const char *name = frame_walk_function(walk)->brief;

	name += starts_with(name, "__GI_") ? strlen("__GI_") : 0;
	return name + strspn(name, "_");
}

static const char *module_name(const struct frame_walk *walk)
{
	const uint32_t mapping = stack_location(walk->profile, walk->stack)->mapping;

	return mapping == NO_MAPPING ? "" : path_name(walk->profile->mappings.at[mapping].path);
}

static bool is_marker(const struct frame_walk *walk)
{
	return function_naming(frame_walk_function(walk)) == NAMING_MARKER;
}

static bool is_in_library(const struct frame_walk *walk)
{
	return starts_with_any(module_name(walk), libraries, COUNT_OF(libraries)) ||
	       strcmp(module_name(walk), "[vdso]") == 0;
}

bool frame_walk_is_at_start(const struct frame_walk *walk)
{
	struct frame_walk rest = *walk;

	if (starts_with(plain_name(walk), "libc_start_") ||
	    !strcmp(plain_name(walk), "start_thread"))
		return true;
	while (rest.frame && (is_in_library(&rest) || !strcmp(plain_name(&rest), "start")))
		frame_walk_next(&rest);
	return !rest.frame;
}

static bool is_plumbing(const struct frame_walk *walk)
{
	return starts_with_any(plain_name(walk), plumbing, COUNT_OF(plumbing));
}

static bool is_call(const struct frame_walk *walk)
{
	const char *name = plain_name(walk);

	name += starts_with(name, "libc_") ? strlen("libc_") : 0;
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		const char *rest = starts_with(name, calls[i]) ? name + strlen(calls[i]) : NULL;

		if (rest && (!*rest || !strcmp(rest, "64") || !strcmp(rest, "_time64")))
			return true;
	}
	return false;
}

static enum lock_sort sort_by_name(const struct frame_walk *walk)
{
	const char *name = plain_name(walk);

	for (size_t i = 0; i < COUNT_OF(entries); i++)
		if (starts_with(name, entries[i].prefix))
			return entries[i].sort;
	return LOCK_UNKNOWN;
}

struct frame_walk frame_walk_from_user(const struct profile *profile, uint32_t stack)
{
	struct frame_walk walk = frame_walk_from(profile, stack);

	while (walk.frame && (is_marker(&walk) ||
			      location_is_in_kernel(profile, stack_location(profile, walk.stack))))
		frame_walk_next(&walk);
	return walk.frame ? walk : frame_walk_from(profile, stack);
}

enum lock_sort frames_lock_sort(const struct profile *profile, uint32_t stack)
{
	struct frame_walk walk = frame_walk_from_user(profile, stack);
	const bool is_dynamic = walk.frame && is_in_library(&walk);
	bool is_telling = false, has_unnamed = false;

	for (size_t depth = 0; walk.frame && !is_marker(&walk) && depth < DEEPEST_IN_LIBRARY;
	     depth++, frame_walk_next(&walk)) {
		if ((is_dynamic && !is_in_library(&walk)) ||
		    location_is_in_kernel(profile, stack_location(profile, walk.stack)))
			break;

		const enum lock_sort sort = sort_by_name(&walk);
		const bool is_unnamed = frame_walk_function(&walk)->unnamed;

		if (sort == LOCK_CONDITION && has_unnamed && strstr(module_name(&walk), ".so.") &&
		    !strstr(module_name(&walk), "musl"))
			return LOCK_CONDITION_OR_MUTEX;
		if (sort)
			return sort;
		has_unnamed |= is_unnamed;
		/* The function by which a shared libc was entered is an exported one. */
		is_telling = !is_plumbing(&walk) && !(is_dynamic ? is_unnamed : has_unnamed);
	}
	return is_telling ? LOCK_OTHER : LOCK_UNKNOWN;
}

bool frames_are_of_musl(const struct profile *profile, uint32_t stack)
{
	struct frame_walk walk = frame_walk_from_user(profile, stack);

	/* glibc's file always has a version in its name. */
	if (walk.frame &&
	    (starts_with(module_name(&walk), "ld-musl") || !strcmp(module_name(&walk), "libc.so")))
		return true;
	for (; walk.frame && is_plumbing(&walk); frame_walk_next(&walk))
		if (starts_with(plain_name(&walk), "timedwait"))
			return true;
	return false;
}

/* In a static program, only a known name or the lack of lines marks the libc's frames. */
static struct frame_walk outermost_of_static_library(struct frame_walk walk)
{
	struct frame_walk last = { 0 };
	bool has_lines = false;

	for (size_t depth = 0; walk.frame && !is_marker(&walk) && depth < DEEPEST_IN_LIBRARY;
	     depth++) {
		const struct frame_walk here = walk;

		has_lines |= here.frame->file != NULL;
		frame_walk_next(&walk);
		if (sort_by_name(&here) ||
		    ((is_plumbing(&here) || is_call(&here)) && (last.frame || !depth)) ||
		    (!has_lines && walk.frame && walk.frame->file))
			last = here;
		else if (has_lines)
			break;
	}
	return last;
}

struct frame_walk frames_own(const struct profile *profile, uint32_t stack,
			     const struct function **callee)
{
	struct frame_walk walk = frame_walk_from_user(profile, stack), last = walk;
	struct frame_walk first_wrapper = { 0 };

	*callee = NULL;
	if (walk.frame && !is_in_library(&walk)) {
		const struct frame_walk library = outermost_of_static_library(walk);

		if (library.frame) {
			last = walk = library;
			*callee = frame_walk_function(&walk)->unnamed ? NULL
								      : frame_walk_function(&walk);
			frame_walk_next(&walk);
		}
	}
	for (; walk.frame && !is_marker(&walk); frame_walk_next(&walk)) {
		const struct function *function = frame_walk_function(&walk);
		const bool is_wrapper =
			starts_with_any(plain_name(&walk), wrappers, COUNT_OF(wrappers));

		if (!is_wrapper && !is_in_library(&walk))
			return walk;
		if (!is_wrapper && !function->unnamed)
			*callee = function;
		if (is_wrapper && !first_wrapper.frame)
			first_wrapper = walk;
		last = walk;
	}
	/* A runtime's own thread has no other frames, and its innermost tell the most. */
	if (first_wrapper.frame)
		return first_wrapper;
	if (last.frame && *callee == frame_walk_function(&last))
		*callee = NULL;
	return last;
}
