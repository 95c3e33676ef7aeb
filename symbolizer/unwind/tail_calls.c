/* The functions that a call can reach by jumps form a graph. One that lies on every path to the
 * callee has certainly run. A jump that may lead anywhere counts as a path straight to the callee,
 * so nothing beyond it is restored unless it is needed on that path too. */
#include "unwind/tail_calls.h"

#include <string.h>

#include "base/text.h"
#include "elf/stubs.h"
#include "unwind/call_targets.h"

#define MAX_NODES 62
/* Where an edge leads, if not to a node. */
#define CALLEE MAX_NODES
#define ANYWHERE (MAX_NODES + 1)
#define NODE(number) (1ull << (number))

struct node {
	struct place place;
	uint64_t next; /* A bit for each place that it can jump to. */
};

struct edge {
	unsigned from, to;
	uint64_t after;
};

struct graph {
	struct destination to; /* Its callee is null for the allocator. */
	bool goes_anywhere;    /* With no callee, the destination is a pc in no code instead. */
	struct node nodes[MAX_NODES];
	unsigned count;
	VECTOR(struct edge) edges;
};

static unsigned node_for(struct graph *graph, struct place place)
{
	if (place.kind == PLACE_OF_CALLEE)
		return CALLEE;
	for (unsigned i = 0; i < graph->count; i++)
		if (graph->nodes[i].place.region == place.region &&
		    graph->nodes[i].place.start == place.start)
			return i;
	if (place.kind == PLACE_NOT_KNOWN || graph->count == MAX_NODES)
		return ANYWHERE;
	graph->nodes[graph->count].place = place;
	return graph->count++;
}

static void add_edge(struct graph *graph, unsigned from, unsigned to, uint64_t after)
{
	graph->nodes[from].next |= NODE(to);
	*PUSH(graph->edges) = (struct edge){ from, to, after };
}

static void add_edges(struct graph *graph, unsigned from)
{
	const struct place place = graph->nodes[from].place;
	exit_list exits = { 0 };

	if (place.kind == PLACE_OF_IMPORT ||
	    !code_add_exits(place.region->code, place.entry, &exits))
		add_edge(graph, from, ANYWHERE, 0);
	EACH (exit, exits) {
		const struct place target = place_of_target(place.region, *exit, graph->to);

		add_edge(graph, from, node_for(graph, target), exit->after);
	}
	RELEASE(exits);
}

/* The nodes from which one of `ends` can be reached without passing `avoided`, and those ends. */
static uint64_t leading_to(const struct graph *graph, uint64_t ends, uint64_t avoided)
{
	for (uint64_t before = 0; ends != before;) {
		before = ends;
		for (unsigned i = graph->count; i--;)
			if (graph->nodes[i].next & ends)
				ends |= NODE(i) & ~avoided;
	}
	return ends;
}

/* The address after the one jump by which `from` can have gone on, or 0 if there are several. */
static uint64_t only_jump(const struct graph *graph, unsigned from, uint64_t useful)
{
	uint64_t after = 0;

	EACH (edge, graph->edges) {
		if (edge->from != from || !(useful & NODE(edge->to)))
			continue;
		if (!edge->after || (after && after != edge->after))
			return 0;
		after = edge->after;
	}
	return after;
}

static const char *symbol_at(const struct region *region, uint64_t start)
{
	const struct symbol *symbol =
		symbols_starting_at(module_symbols(region->code->module), start);

	return symbol ? symbol->name : "";
}

/* Whether the source lacks this step: it is a linker's veneer, or leads from a function to its own
 * cold part or clone, such as parse.part.0. */
static bool is_made_up(const char *name, const char *next)
{
	const char *suffix = strchr(next, '.');
	const size_t stem = strcspn(name, ".");

	if (starts_with(name, "__") &&
	    (ends_with(name, "_veneer") || ends_with(name, "_from_arm") ||
	     ends_with(name, "_from_thumb") || strstr(name, "Thunk_")))
		return true;
	return suffix && stem && stem == (size_t)(suffix - next) && !memcmp(name, next, stem) &&
	       (strstr(suffix, ".cold") || strstr(suffix, ".part.") || strstr(suffix, ".isra.") ||
		strstr(suffix, ".constprop.") || strstr(suffix, ".localalias"));
}

/* Where every function has a symbol, a branch with none is a linker's workaround for an erratum. */
static bool is_lone_branch(const struct place *place, uint64_t after)
{
	return after - place->entry == 4 &&
	       module_symbols(place->region->code->module)->has_statics;
}

static struct unwound_frame frame_for(const struct place *place, uint64_t after)
{
	const struct arch *arch = module_file(place->region->code->module)->arch;
	const uint64_t vaddr = after ? after : place->entry;

	return (struct unwound_frame){ .pc = code_address(arch, vaddr) + place->region->bias,
				       .region = place->region,
				       .address_id = NO_ADDRESS_ID,
				       .is_return = after,
				       .thumb = mode_of(arch, vaddr) == MODE_THUMB,
				       .is_restored = true };
}

/* Stores the nodes that lie on every path, innermost first, and returns how many they are. */
static unsigned list_certain(const struct graph *graph, unsigned order[MAX_NODES])
{
	const uint64_t ends = NODE(CALLEE) | NODE(ANYWHERE);
	unsigned count = 0;

	/* The nodes were numbered breadth first, so these come in their order on every path. */
	for (unsigned i = graph->count; i--;)
		if (!(leading_to(graph, ends, NODE(i)) & NODE(0)))
			order[count++] = i;
	return count;
}

static const struct tail_frames *restore(struct address_cache *cache, const struct graph *graph)
{
	const struct address_info *callee = graph->to.callee;
	const uint64_t useful = leading_to(graph, NODE(CALLEE) | NODE(ANYWHERE), 0);
	const char *next =
		callee && callee->function ? symbol_at(callee->region, callee->function) : "";
	unsigned order[MAX_NODES];

	/* An unknown jump may be the allocator's own, if that is linked into the program. */
	if (!((callee || graph->goes_anywhere ? useful : leading_to(graph, NODE(CALLEE), 0)) &
	      NODE(0)))
		return NULL;

	const unsigned count = list_certain(graph, order);
	struct tail_frames *frames =
		pool_allocate(&cache->pool, sizeof(*frames) + count * sizeof(*frames->at));

	for (unsigned i = 0; i < count; i++) {
		const struct place *place = &graph->nodes[order[i]].place;
		const char *name = symbol_at(place->region, place->start);
		const uint64_t after = only_jump(graph, order[i], useful);

		if (is_made_up(name, next) || (!*name && is_lone_branch(place, after)))
			continue;
		frames->at[frames->count++] = frame_for(place, after);
		next = name;
	}
	return frames->count ? frames : NULL;
}

static const struct tail_frames *search_graph(struct address_cache *cache, struct place first,
					      struct graph *graph)
{
	node_for(graph, first);
	for (unsigned i = 0; i < graph->count; i++)
		add_edges(graph, i);

	const struct tail_frames *frames = restore(cache, graph);

	RELEASE(graph->edges);
	return frames;
}

static const struct tail_frames *search(struct address_cache *cache, struct place first,
					struct destination to)
{
	if (first.kind == PLACE_OF_CALLEE || first.kind == PLACE_NOT_KNOWN)
		return NULL;

	struct graph graph = { .to = to };

	return search_graph(cache, first, &graph);
}

const struct tail_frames *tail_calls_between(struct address_cache *cache,
					     const struct address_space *space,
					     const struct address_info *caller,
					     struct address_info *callee)
{
	/* Go's compiler makes no tail calls, and its runtime makes up some return addresses. */
	if (caller->sigreturn || callee->go.role || !caller->region->code ||
	    !module_binary(caller->region->code->module))
		return NULL;

	const struct destination to = { space, callee };
	const struct code_exit call = { caller->call == CALL_DIRECT ? caller->call_target : 0,
					caller->query.vaddr + 1 };
	bool is_new;
	union map_value *known =
		map_insert(&cache->tail_calls, (uintptr_t)caller, (uintptr_t)callee, &is_new);

	if (is_new)
		known->pointer =
			(void *)search(cache, place_of_target(caller->region, call, to), to);
	return known->pointer;
}

const struct tail_frames *tail_calls_to_allocator(struct address_cache *cache,
						  const struct address_info *site)
{
	const struct code *code = site->region->code;
	const struct elf_file *binary = code ? module_binary(code->module) : NULL;

	if (!binary)
		return NULL;

	const struct destination to = { 0 };
	struct code_exit call = { .after = site->query.vaddr + binary->arch->direct_call_size +
					   (site->query.mode == MODE_THUMB) };
	bool is_new;
	union map_value *known = map_insert(&cache->tail_calls, (uintptr_t)site, 0, &is_new);

	if (is_new && elf_call_before(binary, call.after, &call.target) == CALL_DIRECT)
		known->pointer = (void *)search(cache, place_of_target(site->region, call, to), to);
	return known->pointer;
}

/* With no callee, an import counts as the destination, as its stub may jump anywhere too. */
bool tail_calls_to_anywhere(struct address_cache *cache, const struct address_info *caller,
			    const struct tail_frames **frames)
{
	struct graph graph = { .goes_anywhere = true };
	const struct code_exit call = { caller->call_target, caller->query.vaddr + 1 };
	const struct place first = place_of_target(caller->region, call, graph.to);

	*frames = NULL;
	if (first.kind == PLACE_OF_CALLEE || first.kind == PLACE_NOT_KNOWN)
		return true;
	*frames = search_graph(cache, first, &graph);
	return leading_to(&graph, NODE(CALLEE) | NODE(ANYWHERE), 0) & NODE(0);
}
