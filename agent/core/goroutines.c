#include "core/goroutines.h"

#include <sys/uio.h>

#include "core/emulation.h"
#include "core/machine.h"

/* The alternate stack that Go allocates for a thread, in its heap. */
#define SIGNAL_STACK_BYTES (32u << 10)
/* Go calls a thread an `m`. Its fields move from release to release, so they are recognized by
 * their values: the first words point to each of its `g`, and a later pair is vdsoSP and vdsoPC. */
#define THREAD_G_WORDS 32
#define THREAD_WORDS 256

/* The start of a `g`, which describes a stack. Go 1.25 has dropped a word before the link. */
struct g {
	uintptr_t low, top, unused[4], thread;
	uintptr_t sp, pc, self, context, links[2];
};

void goroutines_leave_handler(struct snapshot *snapshot, const stack_t *alternate)
{
	const ucontext_t *context = (const ucontext_t *)snapshot->registers[MACHINE_CONTEXT_IN];

	if ((uintptr_t)context == snapshot->sp + MACHINE_CONTEXT_AT &&
	    (uintptr_t)&context->uc_sigmask - (uintptr_t)alternate->ss_sp < alternate->ss_size &&
	    context->uc_stack.ss_sp == alternate->ss_sp)
		machine_read_context(context, snapshot);
}

static bool fetch(const struct go_stacks *stacks, uintptr_t address, void *to, size_t size)
{
	const uintptr_t end = regions_end(address);
	const int tid = stacks->thread->copy_tid;
	struct iovec local = { to, size }, remote = { (void *)address, size };

	/* The main thread's `m` is static, and may run from the file's pages into anonymous ones.
	 */
	if (!end || !regions_end(address + size - 1))
		return false;
	if (!emulation_is_active() && (tid || end != stacks->heap_end))
		return tid && sys(process_vm_readv, tid, &local, 1, &remote, 1) == (long)size;
	return sys_readable(address) && sys_readable(address + size - 1) &&
	       __builtin_memcpy(to, remote.iov_base, size);
}

static bool holds(const struct g *g, uintptr_t sp)
{
	return sp - g->low < g->top - g->low;
}

static void park_goroutine(struct go_stacks *stacks, const struct g *goroutine)
{
	const uintptr_t *saved = &goroutine->sp;

	stacks->header[GO_PARKED_KIND] = GO_PARKED_GOROUTINE;
	for (size_t i = THREAD_WORDS - 1; i-- > THREAD_G_WORDS;) {
		if (holds(goroutine, stacks->scratch[i])) {
			stacks->header[GO_PARKED_KIND] = GO_PARKED_FOR_VDSO;
			saved = &stacks->scratch[i];
		}
	}
	if (!holds(goroutine, saved[0]))
		return;
	stacks->parked_sp = saved[0];
	stacks->parked_top = goroutine->top;
	stacks->header[GO_PARKED_PC] = saved[1];
	stacks->header[GO_PARKED_LINK] = goroutine->links[0] ?: goroutine->links[1];
}

/* An `m` is this thread's if it has a `g` for this thread's alternate stack. Its first `g` is for
 * the system stack, and any other is its goroutine's. */
static bool read_thread(struct go_stacks *stacks, uintptr_t thread)
{
	uintptr_t *words = stacks->scratch;
	struct g system, goroutine, g;
	bool is_ours = false;

	if (!fetch(stacks, thread, words, THREAD_WORDS * sizeof(*words)) ||
	    !fetch(stacks, *words, &system, sizeof(system)) || system.thread != thread)
		return false;
	goroutine.thread = 0;
	for (size_t i = 1; i < THREAD_G_WORDS; i++) {
		if (words[i] == *words || !fetch(stacks, words[i], &g, sizeof(g)) ||
		    g.thread != thread)
			continue;
		if (g.low == stacks->signal_stack)
			is_ours = true;
		else if (g.self == words[i]) /* In Go 1.26, a `p` has its thread there too. */
			goroutine = g;
	}
	if (!is_ours)
		return false;
	stacks->thread->go_thread = thread;
	stacks->top = system.top;
	stacks->header[GO_PARKED_KIND] = GO_PARKED_NOTHING;
	stacks->header[GO_PARKED_BASE] = system.sp;
	if (!goroutine.thread)
		return true;
	if (!holds(&goroutine, stacks->sp)) {
		park_goroutine(stacks, &goroutine);
		return true;
	}
	stacks->top = goroutine.top;
	stacks->parked_sp = system.sp;
	stacks->parked_top = system.top;
	stacks->header[GO_PARKED_KIND] = GO_PARKED_SYSTEM;
	return true;
}

static bool read_thread_of(struct go_stacks *stacks, uintptr_t address)
{
	struct g g;

	return fetch(stacks, address, &g, sizeof(g)) && read_thread(stacks, g.thread);
}

/* C code has its own uses for Go's register, but the call to C has left its `g` near the top. */
static bool search_stack(struct go_stacks *stacks, uintptr_t top)
{
	const uintptr_t low = top - stacks->sp < SYS_PAGE ? stacks->sp : top - SYS_PAGE;

	if (!top || !stacks->heap_end || !sys_readable(low) || !sys_readable(top - 1))
		return false;
	for (const uintptr_t *at = (uintptr_t *)(top & -sizeof(top)); (uintptr_t)--at >= low;)
		if (regions_end(*at) == stacks->heap_end && read_thread_of(stacks, *at))
			return true;
	return false;
}

bool goroutines_find(struct go_stacks *stacks, const struct capture *capture,
		     const stack_t *alternate, struct capture_thread *thread, uintptr_t top,
		     uintptr_t *scratch)
{
	*stacks = (struct go_stacks){ .sp = capture->snapshot.sp,
				      .signal_stack = (uintptr_t)alternate->ss_sp,
				      .scratch = scratch,
				      .thread = thread };
	if (alternate->ss_size == SIGNAL_STACK_BYTES)
		stacks->heap_end = regions_end(stacks->signal_stack);
	if (!read_thread(stacks, thread->go_thread) &&
	    !read_thread_of(stacks, capture->snapshot.registers[MACHINE_GO_G]) &&
	    !search_stack(stacks, top))
		return false;
	if (stacks->header[GO_PARKED_KIND] == GO_PARKED_SYSTEM)
		return true;
	if (top)
		stacks->top = 0;
	/* Go knows the top of a stack that it has allocated. But C code may be on a coroutine's. */
	return top || stacks->top - stacks->sp < SIGNAL_STACK_BYTES;
}
