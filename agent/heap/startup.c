#include "heap/startup.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/environment.h"
#include "core/log.h"
#include "heap/allocator.h"
#include "heap/control.h"
#include "heap/dispatch.h"
#include "heap/guard_signal.h"
#include "heap/mapping_hooks.h"
#include "heap/roots.h"
#include "heap/settings.h"
#include "heap/thread.h"
#include "heap/worker.h"

static struct {
	atomic_bool found_allocator, loaded;
	bool constructing, hiding;
	bool bypassed; /* The program's calls do not come to us. */
} startup;

static bool is_set(const char *name)
{
	const char *value = environment_get(name);

	return value && *value;
}

static bool is_asked_for(void)
{
	return is_set("HEAPPROFILE") || is_set("HEAPCHECK") || is_set("HEAP_GUARD");
}

static void find_functions(void)
{
	allocator_find_functions();
	mapping_hooks_find_functions();
	guard_signal_find_functions();
}

static __attribute__((noinline)) void load(void)
{
	int saved = errno;

	this_thread.inside = true;
	if (!startup.found_allocator) {
		roots_init();
		find_functions();
		startup.found_allocator = true;
	}
	/* The loader can allocate before libc has been given the environment. */
	if ((environ || startup.constructing) && !atomic_exchange(&startup.loaded, true)) {
		control_open();
		/* gperftools' tcmalloc, or a second copy of this agent, would act on the variables
		 * too. */
		startup.hiding = is_asked_for() && allocator_has_profiler();
		if (startup.hiding)
			settings_hide(true);
	}
	this_thread.inside = false;
	errno = saved;
}

void startup_load(void)
{
	if (!atomic_load_explicit(&startup.loaded, memory_order_acquire) && !this_thread.inside)
		load();
}

static void explain_bypass(void)
{
	log_problem("the heap is not recorded: another malloc comes before the agent's. Put "
		    "libheapprofiler.so first in LD_PRELOAD. For an allocator that is part of the "
		    "program, see heapprofiler.objcopy");
	worker_print();
}

/* Finds out whether the program's calls come to the agent, by making one. */
static void probe(void)
{
	void (*volatile release)(void *) = free;

	startup.constructing = true;
	if (!startup.loaded)
		release(NULL);
	if (startup.loaded)
		return;
	this_thread.inside = true;
	find_functions();
	allocator_find_operators();
	dispatch_open();
	this_thread.inside = false;
	startup.loaded = startup.bypassed = true;
	log_init();
}

void startup_construct(void)
{
	probe();
	if (startup.hiding)
		settings_hide(false);
	if (startup.bypassed && is_asked_for())
		explain_bypass();
}

bool startup_is_constructed(void)
{
	return startup.constructing;
}

bool startup_is_in_front(void)
{
	probe();
	if (startup.bypassed)
		explain_bypass();
	return !startup.bypassed;
}
