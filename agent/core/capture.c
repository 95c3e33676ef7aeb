#include "core/capture.h"

#include <signal.h>
#include <sys/uio.h>

#include "core/goroutines.h"
#include "core/stack_cache.h"
#include "core/stack_plan.h"

/* How far past its first page a stack with no known end is read. */
#define OTHER_STACK_BYTES (4 * SYS_PAGE)
/* A lower limit is spent next to sp. */
#define LEAST_PLANNED_BYTES (8 * STACK_PLAN_LEAST_PART)
#define LEAST_CROWDED_BYTES (32u << 10)

static struct {
	struct capture_limits limits;
	struct first_stack first;
	atomic_bool alone;
	/* A scan has run out of words, as it can in an array of numbers that look like addresses.
	 */
	atomic_bool is_crowded;
} stacks;

struct scan {
	const struct snapshot *snapshot;
	struct module_table *table;
	struct stack_word *out, *out_end;
	uintptr_t sp;
	/* Values from low to low + span, usually stack addresses, are kept as they are. */
	uintptr_t low, span;
	uintptr_t code_start, code_size; /* The last module found. */
	uintptr_t code_mask;
	uintptr_t readable_page; /* The last page that was found to be readable. */
	bool outdated;
	bool is_exposed; /* Another thread may protect or unmap what follows sp's page. */
	bool has_hole, has_new_code;
	int copy_tid;
	const struct module *leaf;
	struct module_set loaded; /* The modules that this sample has found to be loaded. */
};

__attribute__((cold)) void capture_init(void)
{
	first_stack_init(&stacks.first);
}

__attribute__((cold)) void capture_configure(struct capture_limits limits,
					     uintptr_t first_stack_top)
{
	stacks.limits = limits;
	first_stack_refine(&stacks.first, first_stack_top);
}

void capture_set_alone(bool alone)
{
	stacks.alone = alone;
}

size_t capture_max_size(struct capture_limits limits)
{
	/* After the words comes room for the kernel's copy of a page, and then the plan. */
	return sizeof(struct capture) + limits.words * sizeof(struct stack_word) + SYS_PAGE +
	       sizeof(struct stack_plan);
}

uint32_t capture_hash_page(const void *page)
{
	const uint32_t *word = page;
	uint32_t hash = 0;

	for (size_t i = 0; i < SYS_PAGE / sizeof(*word); i++)
		hash = ((hash << 5 | hash >> 27) ^ word[i]) * 0x9e3779b1u;
	return hash;
}

static bool is_full(const struct module_set *set)
{
	return set->count == sizeof(set->indices) / sizeof(*set->indices);
}

static __attribute__((noinline)) bool is_library_gone(struct scan *scan,
						      const struct module *module)
{
	const uint16_t index = (uint16_t)(module - scan->table->modules);
	struct module_set *loaded = &scan->loaded;

	for (unsigned i = 0; i < loaded->count; i++)
		if (loaded->indices[i] == index)
			return false;
	if (!module_is_loaded(module))
		return scan->outdated = true;
	if (!is_full(loaded))
		loaded->indices[loaded->count++] = index;
	return false;
}

static inline bool is_gone(struct scan *scan, const struct module *module)
{
	return module->witness_count && is_library_gone(scan, module);
}

static __attribute__((noinline)) bool find_code(struct scan *scan, uintptr_t address)
{
	const struct module *module = modules_find(scan->table, address);

	if (!module || is_gone(scan, module))
		return false;
	scan->code_start = module->start;
	scan->code_size = module->end - module->start;
	return true;
}

/* Whether `value` points into an unloaded library other than the pc's. Such a value is dropped at
 * once: the library could be loaded again before the service thread checks, and the value would
 * then get that library's name. Only the pc's own code can be checked later, by its page's hash. */
static bool is_in_unloaded_caller(struct scan *scan, uintptr_t value)
{
	const struct module *module = modules_find(scan->table, value & scan->code_mask);

	return module && module != scan->leaf && is_gone(scan, module);
}

/* Also strips a pointer authentication code. */
static inline bool is_code(struct scan *scan, const struct module_table *table, uintptr_t *value)
{
#ifdef MACHINE_SIGNS_RETURNS
	*value &= scan->code_mask;
#endif
	/* The second test rules out the pointers to a file's data, which is next to its code. */
	if (!modules_may_hold(table, *value) || !modules_page_entry(table, *value))
		return false;
	return *value - scan->code_start < scan->code_size || find_code(scan, *value);
}

/* Keeps the code and stack addresses among one or more words, which came from `shift` bytes
 * further on. Returns false once the capture is full. */
static __attribute__((noinline)) bool scan_words(struct scan *scan, const uintptr_t *at,
						 const uintptr_t *end, uintptr_t shift)
{
	const struct module_table *table = scan->table;
	const uintptr_t low = scan->low, span = scan->span;
	struct stack_word *out = scan->out;

	do {
		uintptr_t value = *at++;

		if (value - low > span && !is_code(scan, table, &value))
			continue;
		if (out == scan->out_end) {
			scan->out = out;
			return false;
		}
		*out++ = (struct stack_word){ (uintptr_t)(at - 1) + shift, value };
	} while (at < end);
	scan->out = out;
	return true;
}

static bool is_readable(struct scan *scan, uintptr_t address)
{
	if (page_of(address) != scan->readable_page && !sys_readable(address))
		return false;
	scan->readable_page = page_of(address);
	return true;
}

/* Scans a part of one page, which the kernel copies first so that the read cannot fault. */
static __attribute__((noinline)) bool scan_copy(struct scan *scan, uintptr_t at, uintptr_t end)
{
	const size_t size = end - at;
	struct iovec to = { scan->out_end, size }, from = { (void *)at, size };

	if (sys(process_vm_readv, scan->copy_tid, &to, 1, &from, 1) == (long)size)
		return scan_words(scan, to.iov_base, (uintptr_t *)to.iov_base + size / sizeof(at),
				  at - (uintptr_t)to.iov_base);
	scan->has_hole = true;
	return true;
}

/* Where the reading of a stack with no known top ends. While a coroutine has no frame, sp points
 * past its stack, perhaps into a device. Only the byte below sp is sure to be the stack's. */
static uintptr_t other_stack_end(uintptr_t sp)
{
	uintptr_t least = page_of(sp - 1) + SYS_PAGE, end = regions_end(sp - 1);

	return !end ? least : end - least > OTHER_STACK_BYTES ? least + OTHER_STACK_BYTES : end;
}

/* Returns false once the capture is full. Past a hole, it goes on only if `skips_holes` is set.
 * `at` must be aligned to a word. */
static __attribute__((noinline)) bool scan_range(struct scan *scan, uintptr_t at, uintptr_t end,
						 bool skips_holes)
{
	end -= end % sizeof(end);
	for (uintptr_t stop; at < end && (skips_holes || !scan->has_hole); at = stop) {
		const bool is_exposed = scan->is_exposed && page_of(at) != page_of(scan->sp);
		bool fits = true;

		stop = end - page_of(at) > SYS_PAGE ? page_of(at) + SYS_PAGE : end;
		if (is_exposed && scan->copy_tid)
			fits = scan_copy(scan, at, stop);
		else if (is_exposed || !is_readable(scan, at))
			scan->has_hole = true;
		else
			fits = scan_words(scan, (const uintptr_t *)at, (const uintptr_t *)stop, 0);
		if (!fits)
			return false;
	}
	return true;
}

/* Scans the likeliest parts of a stack. Returns false if it filled the capture. */
static __attribute__((noinline, cold)) bool scan_parts(struct scan *scan, uintptr_t top)
{
	struct stack_plan *plan = (struct stack_plan *)((char *)scan->out_end + SYS_PAGE);
	struct stack_word *first = scan->out, *word = first;
	bool fits = true;

	stack_plan_begin(plan, scan->table, scan->snapshot, top, stacks.limits.bytes);
	for (uintptr_t start, end; fits && stack_plan_next(plan, &start, &end);)
		for (fits = scan_range(scan, start, end, true); word < scan->out; word++)
			stack_plan_follow(plan, *word);
	stack_plan_sort((struct stack_words){ first, (size_t)(word - first) });
	scan->has_new_code = plan->met_new_code;
	return fits;
}

/* Scans from sp up to `top`, which is 0 if unknown. Returns the flag of the limit that it reached,
 * if any. */
static uint32_t scan_stack(struct scan *scan, uintptr_t top)
{
	uintptr_t at = scan->sp, end = top ? top : other_stack_end(at);
	bool cut = end - at > stacks.limits.bytes;

	if (at % sizeof(at))
		return 0;
	if ((cut || (end - at > LEAST_CROWDED_BYTES && stacks.is_crowded)) && top &&
	    stacks.limits.bytes >= LEAST_PLANNED_BYTES)
		return scan_parts(scan, top) && cut ? SAMPLE_CUT_BYTES : SAMPLE_CUT_WORDS;
	/* Beyond a guard page in the thread's own stack, there can be frames again. */
	if (!scan_range(scan, at, cut ? at + stacks.limits.bytes : end, top))
		return SAMPLE_CUT_WORDS;
	return cut && top ? SAMPLE_CUT_BYTES : 0;
}

static bool may_use_cache(struct scan *scan, uintptr_t top)
{
	const size_t size = top - scan->sp, most = STACK_CACHE_WORDS * sizeof(top);
	const uintptr_t low = top - (size < most ? size : most);

	return size <= stacks.limits.bytes && (top | scan->sp) % sizeof(top) == 0 &&
	       !scan->is_exposed && is_readable(scan, low) &&
	       (page_of(low) == page_of(top - 1) || sys_readable(top - 1));
}

/* Like scan_stack, for the thread's own stack. It takes the unchanged outer part from the cache. */
static uint32_t scan_changes(struct scan *scan, uintptr_t top, struct words_lineage *lineage)
{
	struct stack_cache *cache =
		may_use_cache(scan, top) ? stack_cache_claim(top, scan->table->generation) : NULL;
	struct stack_word *first = scan->out;

	if (!cache)
		return scan_stack(scan, top);

	const uintptr_t unchanged = stack_cache_compare(cache, scan->sp);
	uint32_t limit = unchanged == scan->sp ? 0 : scan_stack(scan, unchanged);
	struct stack_words kept = stack_cache_kept(cache),
			   scanned = { first, (size_t)(scan->out - first) };

	if (kept.count > (size_t)(scan->out_end - scan->out)) {
		kept.count = (size_t)(scan->out_end - scan->out);
		limit = SAMPLE_CUT_WORDS;
	}
	__builtin_memcpy(scan->out, kept.at, kept.count * sizeof(*kept.at));
	scan->out += kept.count;
	for (unsigned i = 0; i < cache->modules.count; i++)
		is_gone(scan, &scan->table->modules[cache->modules.indices[i]]);
	cache->modules = scan->loaded;
	if (limit || scan->outdated || scan->has_hole || is_full(&scan->loaded)) {
		cache->top = 0;
	} else {
		stack_cache_learn(cache, scan->sp, scanned);
		*lineage = (struct words_lineage){ cache->use, cache->use - STACK_CACHE_STEP,
						   kept.count };
	}
	stack_cache_release(cache);
	return limit;
}

/* Returns the registers that hold a code or stack address. */
static __attribute__((noinline)) uint32_t scan_registers(struct scan *scan, uintptr_t *at)
{
	const struct module_table *table = scan->table;
	const uintptr_t low = scan->sp, span = scan->span;
	uint32_t known = 0;

	for (uintptr_t *const first = at; at != first + MACHINE_REGISTERS; at++) {
		uintptr_t value = *at;

		if (value - low > span && !is_code(scan, table, &value))
			continue;
		*at = value;
		known |= 1u << (at - first);
	}
	return known;
}

static __attribute__((cold)) uint32_t take_unfiltered(struct capture *capture, struct scan *scan,
						      uintptr_t top)
{
	struct snapshot *snapshot = &capture->snapshot;
	const uintptr_t page = page_of(snapshot->pc);

	scan->low = SYS_PAGE;
	scan->span = UINTPTR_MAX - SYS_PAGE;
	scan->out = capture->words;
	scan->leaf = modules_find(scan->table, snapshot->pc);

	uint32_t limit = scan_stack(scan, top);

	for (struct stack_word *word = capture->words; word < scan->out; word++)
		if (is_in_unloaded_caller(scan, word->value))
			word->value = 0;
	for (unsigned i = 0; i < MACHINE_REGISTERS; i++)
		if (is_in_unloaded_caller(scan, snapshot->registers[i]))
			snapshot->registers[i] = 0;
	capture->page_hash = sys_readable(page) ? capture_hash_page((const void *)page) : 0;
	return limit;
}

static __attribute__((noinline)) uintptr_t own_top(struct capture_thread *thread, uintptr_t sp)
{
	return extent_top(&thread->extent, &stacks.first, sp);
}

/* Appends a Go thread's other stack, as shared/go_stacks.h describes. Go never unmaps a stack. */
static __attribute__((noinline, cold)) uint32_t
scan_parked(struct scan *scan, struct capture_thread *thread, const struct go_stacks *go)
{
	const uintptr_t header = -(uintptr_t)GO_PARKED_SPACE, sp = go->parked_sp;
	const uintptr_t shift = header + sizeof(go->header) - sp;
	uintptr_t size = go->parked_top - sp;

	if (scan->out_end - scan->out < GO_PARKED_WORDS)
		return SAMPLE_CUT_WORDS;
	for (size_t i = 0; i < GO_PARKED_WORDS; i++)
		*scan->out++ = (struct stack_word){ header + i * sizeof(sp), go->header[i] };
	if (go->header[GO_PARKED_KIND] == GO_PARKED_SYSTEM)
		size = (own_top(thread, sp) ?: go->parked_top) - sp;
	if ((intptr_t)size <= 0 || !sp)
		return 0;
	if (size > GO_PARKED_SPACE - SYS_PAGE)
		size = GO_PARKED_SPACE - SYS_PAGE;
	scan->sp = scan->low = sp;
	scan->span = size = size < stacks.limits.bytes ? size : stacks.limits.bytes;

	struct stack_word *word = scan->out;
	const uint32_t limit = scan_stack(scan, sp + size);

	for (; word < scan->out; word++) {
		word->address += shift;
		word->value += word->value - sp <= size ? shift : 0;
	}
	return limit;
}

void capture_take(struct capture *capture, const void *context, struct capture_thread *thread)
{
	const stack_t *alternate = &((const ucontext_t *)context)->uc_stack;
	struct snapshot *snapshot = &capture->snapshot;
	const bool may_be_go = goroutines_are_likely(alternate);
	struct go_stacks go;
	bool is_go = false, is_own = false;
	uint32_t flags = 0;
	uintptr_t top;

	machine_read_context(context, snapshot);
	if (may_be_go)
		goroutines_leave_handler(snapshot, alternate);
	capture->is_exposed = capture->on_goroutine = false;
	if (snapshot->sp - (uintptr_t)alternate->ss_sp < alternate->ss_size) {
		top = (uintptr_t)alternate->ss_sp + alternate->ss_size;
		flags = SAMPLE_OTHER_STACK;
	} else {
		top = own_top(thread, snapshot->sp);
		is_go = may_be_go &&
			goroutines_find(&go, capture, alternate, thread, top,
					(uintptr_t *)(capture->words + stacks.limits.words));
		if (is_go && go.top) {
			top = go.top;
			capture->on_goroutine = true;
		}
		if (!top)
			flags = SAMPLE_OTHER_STACK;
		if (!top || thread->has_protected_page)
			capture->is_exposed = true;
		is_own = top && !is_go;
	}

	/* An initializer would take twice as long, since it also clears the list of modules. */
	struct scan scan;

	scan.snapshot = snapshot;
	scan.table = modules_current();
	scan.out = capture->words;
	scan.out_end = capture->words + stacks.limits.words;
	scan.sp = scan.low = snapshot->sp;
	scan.span = top ? top - snapshot->sp : SYS_PAGE + OTHER_STACK_BYTES;
	scan.code_start = scan.code_size = 0;
	scan.code_mask = machine_code_mask();
	scan.readable_page = page_of((uintptr_t)context);
	scan.outdated = scan.has_hole = scan.has_new_code = false;
	scan.copy_tid = atomic_load_explicit(&thread->copy_tid, memory_order_relaxed);
	scan.loaded.count = 0;
	capture->lineage.number = 0;
	scan.is_exposed = capture->is_exposed && !stacks.alone;
	capture->is_exposed |= may_be_go;
	capture->generation = scan.table->generation;
	capture->stack_top = scan.sp + scan.span;
	capture->pc_is_unknown = !find_code(&scan, snapshot->pc);
	snapshot->system_call = capture->pc_is_unknown ? 0 : machine_system_call(snapshot);

	const uint32_t known = scan_registers(&scan, snapshot->registers);
	uint32_t limit = 0;

	if (!capture->pc_is_unknown && !scan.outdated)
		limit = is_own ? scan_changes(&scan, top, &capture->lineage)
			       : scan_stack(&scan, top);
	capture->unfiltered = capture->pc_is_unknown | scan.outdated;
	if (capture->unfiltered)
		limit = take_unfiltered(capture, &scan, top);
	capture->has_new_code = scan.has_new_code;
	if (!capture->unfiltered) {
		snapshot->known &= known;
		if (is_go)
			limit |= scan_parked(&scan, thread, &go);
		if (limit & SAMPLE_CUT_WORDS)
			stacks.is_crowded = true;
	}
	if (scan.has_hole) {
		flags = SAMPLE_OTHER_STACK;
		if (top)
			thread->has_protected_page = capture->is_exposed = true;
	}
	snapshot->flags |= limit | flags;
	capture->word_count = (size_t)(scan.out - capture->words);
}
