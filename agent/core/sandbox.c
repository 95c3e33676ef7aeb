#include "core/sandbox.h"

#include "core/environment.h"
#include "core/tasks.h"

static struct {
	bool trusted, inspected;
	uint32_t inherited;
	atomic_uint most;
} sandbox;

void sandbox_init(void)
{
	sandbox.trusted = environment_is_true(environment_get("CROSSPROF_TRUST_SECCOMP"));
}

bool sandbox_inspect(int tid)
{
	struct task task;

	if (sandbox.trusted)
		return false;
	/* A program that forbids new descriptors is sandboxing itself. */
	if (!tasks_describe(tid, &task))
		return true;
	if (!sandbox.inspected)
		sandbox.inherited = task.filters;
	sandbox.inspected = true;
	if (task.filters > sandbox.most)
		sandbox.most = task.filters;
	return task.filters;
}

bool sandbox_has_filter(void)
{
	return sandbox.most;
}

bool sandbox_has_own_filter(void)
{
	return sandbox.most > sandbox.inherited;
}
